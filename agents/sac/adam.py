"""Adam (Kingma and Ba 2015) on one flat vector, so that a step is one loop."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy import float32
from torch import Tensor

from lookout.envs.arrays import Floats
from lookout.envs.compiled import kernel

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


class FlatAdam:
    """Makes the parameters and their gradients views of `weights` and `gradient`."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        parameters = list(parameters)
        self.weights = torch.cat([parameter.detach().flatten() for parameter in parameters])
        self.gradient = torch.zeros_like(self.weights)
        self._moments = np.zeros((2, len(self.weights)), float32)
        self._steps = 0
        sizes = [parameter.numel() for parameter in parameters]
        pieces = zip(parameters, self.weights.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, weights, gradient in pieces:
            parameter.data, parameter.grad = weights.view_as(parameter), gradient.view_as(parameter)

    def step(self, learning_rate: float) -> None:
        """Apply the gradient, and clear it."""
        self._steps += 1
        unbiased = math.sqrt(1 - _SQUARE_DECAY**self._steps) / (1 - _MEAN_DECAY**self._steps)
        weights, gradient = self.weights.numpy(force=True), self.gradient.numpy(force=True)
        _descend(weights, gradient, self._moments, learning_rate * unbiased)
        if not self.weights.is_cpu:  # The arrays were copies.
            self.weights.copy_(torch.from_numpy(weights))
            self.gradient.zero_()

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps, "moments": self._moments}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._steps, self._moments[:] = saved["steps"], saved["moments"]


@kernel
def _descend(weights: Floats, gradient: Floats, moments: Floats, step_size: float) -> None:
    mean, square, size = moments[0], moments[1], float32(step_size)
    for i in range(len(weights)):
        slope, gradient[i] = gradient[i], 0
        first = mean[i] + float32(1 - _MEAN_DECAY) * (slope - mean[i])
        second = square[i] + float32(1 - _SQUARE_DECAY) * (slope * slope - square[i])
        mean[i], square[i] = first, second
        weights[i] -= size * first / (np.sqrt(second) + float32(_EPSILON))
