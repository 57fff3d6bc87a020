"""Sweeps: many runs, evaluated on the same episodes. Start reading at `sweeping.py`."""
