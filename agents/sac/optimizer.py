"""PPO's optimiser, made cheap enough for an update every few steps."""

import math

import numpy as np
from torch import nn

from lookout.agents.fused.constants import MEAN_DECAY, SQUARE_DECAY
from lookout.agents.optimizer import Soap

_LARGEST_ROTATED = 129  # 128 units and a bias. Rotating more costs as much as the gradient does.
_RAMP_STEPS, _REFRESH_EVERY = 20, 100


class FrugalSoap(Soap):
    """It leaves the long sides of a matrix unrotated, as Adam does, and seldom finds new bases."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__([module])
        for stack in self._stacks:
            _, rows, columns = stack.gradient.shape
            stack.left = stack.left if rows <= _LARGEST_ROTATED else None
            stack.right = stack.right if columns <= _LARGEST_ROTATED else None
        # Every step decays all covariances, so those that are left move closer together.
        sides = [side for stack in self._stacks for side in (stack.left, stack.right) if side]
        room = sum(side.basis.numel() for side in sides)
        self._covariances, self._bases = self._weights.new_zeros(2, room)
        used = 0
        for side in sides:
            span = slice(used, used := used + side.basis.numel())
            side.start, side.covariance = span.start, self._covariances[span].view_as(side.basis)
            side.basis = self._bases[span].view_as(side.basis).copy_(side.basis)
        self._table = np.array([row for stack in self._stacks for row in stack.table()], np.int64)

    def _descend(self, learning_rate: float) -> None:
        self._steps = steps = self._steps + 1
        self._observe()
        if steps <= 3 or steps % (_RAMP_STEPS if steps < 200 else _REFRESH_EVERY) == 1:
            for stack in self._stacks:
                stack.refresh()
        self._find_change()
        unbiased = math.sqrt(1 - SQUARE_DECAY**steps) / (1 - MEAN_DECAY**steps)
        ramp = min(steps / _RAMP_STEPS, 1)
        self._weights.sub_(self._change, alpha=learning_rate * unbiased * ramp)
