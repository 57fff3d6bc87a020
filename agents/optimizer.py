"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

A policy's inputs and hidden units are strongly correlated, so plain Adam crawls along the few
directions that tell a stale reading from a fresh one. Rotating them apart costs little when the
matrices are this small.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.99, 1e-8
_REFRESH_EVERY = (
    20  # Steps between eigendecompositions, and those over which the step size ramps up
)
_LARGEST_ROTATED = 300  # A longer side of a matrix keeps its own axes.


class Soap:
    """Makes the modules' weights and gradients views of two flat vectors, and steps them as one."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        parameters = [parameter for module in modules for parameter in module.parameters()]
        self._weights = torch.cat([parameter.detach().flatten() for parameter in parameters])
        flat = self._weights.new_zeros(5, len(self._weights))
        self._gradient, self._rotated, self._mean, self._square, self._change = flat
        self._steps = 0
        # CUDA loads its solvers on first use, and fails if two threads get there together.
        torch.linalg.eigh(self._weights.new_ones(2, 2))
        sizes = [parameter.numel() for parameter in parameters]
        self._matrices = []
        pieces = zip(parameters, self._weights.split(sizes), flat.split(sizes, 1), strict=True)
        for parameter, weights, (gradient, *others) in pieces:
            parameter.data, parameter.grad = weights.view_as(parameter), gradient.view_as(parameter)
            shape = (-1, *torch.atleast_2d(parameter).shape[-2:])
            self._matrices.append(_Matrices(*(part.view(shape) for part in (gradient, *others))))
        self._by_module = self._gradient.split(
            [sum(parameter.numel() for parameter in module.parameters()) for module in modules]
        )

    def step(self, learning_rate: float, max_grad_norm: float) -> bool:
        """Clip each module's gradient, apply it and clear it. If one is not finite, apply none."""
        norms = [float(torch.linalg.vector_norm(gradient)) for gradient in self._by_module]
        if finite := math.isfinite(sum(norms)):
            for gradient, norm in zip(self._by_module, norms, strict=True):
                if norm > max_grad_norm:
                    gradient.mul_(max_grad_norm / norm)
            self._descend(learning_rate)
        self._gradient.zero_()
        return finite

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps, "tensors": [t.numpy(force=True) for t in self._tensors()]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._steps = saved["steps"]
        for tensor, array in zip(self._tensors(), saved["tensors"], strict=True):
            tensor.copy_(torch.as_tensor(array))

    def _descend(self, learning_rate: float) -> None:
        self._steps = steps = self._steps + 1
        for matrices in self._matrices:
            matrices.rotate(refresh=steps <= 3 or steps % _REFRESH_EVERY == 1)
        self._mean.lerp_(self._rotated, 1 - _MEAN_DECAY)
        self._square.lerp_(self._rotated.square_(), 1 - _SQUARE_DECAY)
        torch.div(self._mean, self._square.sqrt().add_(_EPSILON), out=self._change)
        for matrices in self._matrices:
            matrices.rotate_back()
        unbiased = math.sqrt(1 - _SQUARE_DECAY**steps) / (1 - _MEAN_DECAY**steps)
        ramp = min(steps / _REFRESH_EVERY, 1)
        self._weights.sub_(self._change, alpha=learning_rate * unbiased * ramp)

    def _tensors(self) -> list[Tensor]:
        sides = [side for matrices in self._matrices for side in matrices.sides if side]
        return [self._mean, self._square, *(t for s in sides for t in (s.covariance, s.basis))]


class _Side:
    """The covariance of the gradients' rows (or columns), and its eigenvectors, [K, n, n] each."""

    def __init__(self, like: Tensor, size: int) -> None:
        self.covariance = like.new_zeros(len(like), size, size)
        self.basis = self.covariance + torch.eye(size, device=like.device)

    def observe(self, gradient: Tensor) -> None:
        self.covariance.baddbmm_(gradient, gradient.mT, beta=_SQUARE_DECAY)

    def refresh(self, mean: Tensor, square: Tensor) -> None:
        """Find the eigenvectors anew, and carry Adam's moments, [K, n, ...], over to them."""
        basis = torch.linalg.eigh(self.covariance.double()).eigenvectors.float()
        overlap = basis.mT @ self.basis
        mean.copy_(overlap @ mean)
        square.copy_(overlap.square() @ square)
        self.basis.copy_(basis)


class _Matrices:
    """One parameter's views of the flat vectors, as a stack of K matrices."""

    def __init__(
        self, gradient: Tensor, rotated: Tensor, mean: Tensor, square: Tensor, change: Tensor
    ) -> None:
        self._gradient, self._rotated, self._change = gradient, rotated, change
        self._mean, self._square = mean, square
        self.sides = [
            _Side(gradient, size) if 1 < size <= _LARGEST_ROTATED else None
            for size in gradient.shape[1:]
        ]

    def rotate(self, refresh: bool) -> None:
        (rows, columns), gradient = self.sides, self._gradient
        rotated = gradient
        if rows:
            rows.observe(gradient)
            if refresh:
                rows.refresh(self._mean, self._square)
            rotated = rows.basis.mT.bmm(rotated)
        if columns:
            columns.observe(gradient.mT)
            if refresh:
                columns.refresh(self._mean.mT, self._square.mT)
            rotated = rotated.bmm(columns.basis)
        self._rotated.copy_(rotated)

    def rotate_back(self) -> None:
        (rows, columns), change = self.sides, self._change
        change = rows.basis.bmm(change) if rows else change
        self._change.copy_(change.bmm(columns.basis.mT) if columns else change)
