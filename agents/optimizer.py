"""Adam on one flat vector of weights.

For networks this small, the per-tensor bookkeeping of `torch.optim` costs more than the arithmetic,
and its first use imports the compiler stack, which takes longer than a short run trains.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

_BETAS, _EPSILON = (0.9, 0.999), 1e-8


class FlatAdam:
    """Makes the modules' weights and gradients views of two vectors, and steps them as one."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        parameters = [parameter for module in modules for parameter in module.parameters()]
        self.weights = torch.cat([parameter.detach().flatten() for parameter in parameters])
        self.gradient, self.mean, self.square = (torch.zeros_like(self.weights) for _ in range(3))
        self.steps = 0
        sizes = [parameter.numel() for parameter in parameters]
        views = zip(parameters, self.weights.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, weights, gradient in views:
            parameter.data, parameter.grad = weights.view_as(parameter), gradient.view_as(parameter)
        self._by_module = self.gradient.split(
            [sum(parameter.numel() for parameter in module.parameters()) for module in modules]
        )

    def step(self, learning_rate: float, max_grad_norm: float) -> bool:
        """Clip each module's gradient, apply it and clear it. If one is not finite, apply none."""
        norms = [float(torch.linalg.vector_norm(gradient)) for gradient in self._by_module]
        finite = math.isfinite(sum(norms))
        if finite:
            for gradient, norm in zip(self._by_module, norms, strict=True):
                if norm > max_grad_norm:
                    gradient.mul_(max_grad_norm / norm)
            self.steps += 1
            self.mean.lerp_(self.gradient, 1 - _BETAS[0])
            self.square.lerp_(self.gradient.square(), 1 - _BETAS[1])
            spread = (self.square / (1 - _BETAS[1] ** self.steps)).sqrt_().add_(_EPSILON)
            step_size = learning_rate / (1 - _BETAS[0] ** self.steps)
            self.weights.addcdiv_(self.mean, spread, value=-step_size)
        self.gradient.zero_()
        return finite

    def state_dict(self) -> dict[str, Any]:
        moments = {name: getattr(self, name).numpy(force=True) for name in ("mean", "square")}
        return {"steps": self.steps, **moments}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.steps = saved["steps"]
        self.mean.copy_(torch.as_tensor(saved["mean"]))
        self.square.copy_(torch.as_tensor(saved["square"]))
