"""Reward scaling, so that learning is the same whatever the units of reward and price."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

_SMALLEST_WEIGHT = 0.05  # The statistics follow about the last twenty rollouts.


@dataclass
class ReturnScale:
    """A running mean and spread of returns, in whose units a critic learns.

    This is PopArt (van Hasselt et al. 2016): when the units move, the critic's last layer moves
    with them, so that its estimates stay as they were.
    """

    mean: float = 0.0
    std: float = 0.0
    updates: int = 0

    def update(self, returns: NDArray[Any]) -> tuple[float, float]:
        """Take in returns; give the gain and shift that restate old units in the new ones."""
        old_mean, old_std = self.mean, self.std
        self.updates += 1
        weight = max(1 / self.updates, _SMALLEST_WEIGHT)
        shift = float(returns.mean()) - self.mean
        variance = (1 - weight) * (self.std**2 + weight * shift**2) + weight * float(returns.var())
        self.mean += weight * shift
        self.std = max(math.sqrt(variance), 1e-4 * abs(self.mean), 1e-30)
        if self.updates == 1:  # An untrained critic has no estimates to keep.
            return 1.0, 0.0
        return old_std / self.std, (old_mean - self.mean) / self.std

    def standardized(self, returns: NDArray[Any]) -> NDArray[Any]:
        return (returns - self.mean) / self.std

    def restored(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.astype(float) * self.std + self.mean
