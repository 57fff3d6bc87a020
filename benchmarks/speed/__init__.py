"""Lookout beside Stable-Baselines3. `python -m benchmarks.speed` prints the figures."""
