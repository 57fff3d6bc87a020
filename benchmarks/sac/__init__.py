"""The figures in docs/sac.md."""
