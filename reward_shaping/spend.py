"""Holds the mean spend of an episode at a target, with a multiplier on prices."""

import math
from dataclasses import dataclass

AIM = 0.98
"""The share of the target to steer for, so that noise leaves the spend under it."""

_PROPORTIONAL, _INTEGRAL = 1.0, 60.0


@dataclass
class SpendControl:
    """A Lagrange multiplier under proportional and integral control (Stooke et al. 2020).

    It acts on the logarithm of the price, so it needs no tuning to the task's units, and it never
    makes anything cheaper than it is.
    """

    target: float
    integral: float = 0.0
    error: float = 0.0

    @property
    def multiplier(self) -> float:
        return math.exp(max(self.integral + _PROPORTIONAL * self.error, 0))

    def update(self, spend: float, share_of_run: float) -> None:
        """Take in the mean spend of a rollout that made up `share_of_run`."""
        self.error = min(spend / (AIM * self.target) - 1, 1)
        step = min(_INTEGRAL * share_of_run, 0.2) * self.error
        self.integral = min(max(self.integral + step, 0), 20)
