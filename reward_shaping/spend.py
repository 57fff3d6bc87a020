"""Holds the mean spend of an episode at a target, with a multiplier on prices."""

import math
import os
from dataclasses import dataclass

AIM = 0.98
"""The share of the target to steer for, so that noise leaves the spend under it."""

X = lambda k, d: float(os.environ.get(k, d))


@dataclass
class SpendControl:
    """A Lagrange multiplier under proportional and integral control (Stooke et al. 2020).

    It acts on the logarithm of the price, so it needs no tuning to the task's units, and it never
    makes anything cheaper than it is.
    """

    target: float
    integral: float = 0.0
    error: float = 0.0
    length: float = 0.0  # The mean of the episodes that ended last

    @property
    def multiplier(self) -> float:
        return math.exp(max(self.integral + X("KP", 1) * self.error, 0))

    def update(self, cost_per_step: float, length: float | None, share_of_run: float) -> None:
        """Take in a rollout. Its cost per step tells of a change sooner than ended episodes do."""
        self.length = length or self.length
        if self.length:
            self.error = min(cost_per_step * self.length / (AIM * self.target) - 1, 1)
            step = min(X("KI", 60) * share_of_run, 0.2) * self.error
            self.integral = min(max(self.integral + step, 0), 20)
