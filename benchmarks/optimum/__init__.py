"""Exact optima of the suite's tasks. `python -m benchmarks.optimum` prints them."""

from benchmarks.optimum.solution import SUITE, Solution, solve

__all__ = ["SUITE", "Solution", "solve"]
