"""Adam (Kingma and Ba 2015) on one flat vector, so that a step is a handful of operations."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


class FlatAdam:
    """Makes the parameters and their gradients views of `weights` and `gradient`."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        parameters = list(parameters)
        self.weights = torch.cat([parameter.detach().flatten() for parameter in parameters])
        self.gradient, self._mean, self._square = self.weights.new_zeros(3, len(self.weights))
        self._steps = 0
        sizes = [parameter.numel() for parameter in parameters]
        pieces = zip(parameters, self.weights.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, weights, gradient in pieces:
            parameter.data, parameter.grad = weights.view_as(parameter), gradient.view_as(parameter)

    def step(self, learning_rate: float) -> None:
        """Apply the gradient, and clear it."""
        self._steps += 1
        gradient = self.gradient
        self._mean.lerp_(gradient, 1 - _MEAN_DECAY)
        self._square.lerp_(gradient.mul_(gradient), 1 - _SQUARE_DECAY)
        spread = torch.sqrt(self._square, out=gradient).add_(_EPSILON)
        unbiased = math.sqrt(1 - _SQUARE_DECAY**self._steps) / (1 - _MEAN_DECAY**self._steps)
        self.weights.addcdiv_(self._mean, spread, value=-learning_rate * unbiased)
        gradient.zero_()

    def state_dict(self) -> dict[str, Any]:
        mean, square = self._mean.numpy(force=True), self._square.numpy(force=True)
        return {"steps": self._steps, "mean": mean, "square": square}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._steps = saved["steps"]
        self._mean.copy_(torch.as_tensor(saved["mean"]))
        self._square.copy_(torch.as_tensor(saved["square"]))
