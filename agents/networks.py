"""The actor, which decides, and the critic, which only training uses."""

import math

import torch
from torch import Tensor, nn

from lookout.agents.heads import Head
from lookout.agents.memory import MemoryKind, make_memory


class Actor(nn.Module):
    """inputs -> embedding -> memory -> features -> the head's outputs."""

    def __init__(self, input_size: int, head: Head, hidden: int, memory: MemoryKind) -> None:
        super().__init__()
        self.embed = _linear(input_size, hidden)
        self.memory = make_memory(memory, hidden)
        self.decide = _linear(hidden, hidden)
        self.emit = _linear(hidden, head.size, gain=0.01)  # All choices start equally likely.
        self.head = head

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        """[T, B, D], [T, B], [B, S] -> outputs [T, B, size], features [T, B, H], state [B, S]"""
        embedded = _rectified(self.embed, inputs)
        remembered, state = self.memory(embedded, starts, state)
        features = embedded + remembered
        return self.emit(_rectified(self.decide, features)), features, state


class Critic(nn.Module):
    """A role's value, from its inputs, its actor's features and, if given, the true state."""

    def __init__(self, input_size: int, hidden: int) -> None:
        super().__init__()
        self.embed = _linear(input_size, hidden, gain=1.0)
        self.recall = _linear(hidden, hidden, gain=1.0)
        self.judge = _linear(hidden, hidden)
        self.emit = _linear(hidden, 1, gain=0.1)

    def forward(self, inputs: Tensor, features: Tensor) -> Tensor:
        """[..., D], [..., H] -> [...], in standardised units of return"""
        embedded = (self.embed(inputs) + self.recall(features)).relu_()
        value: Tensor = self.emit(_rectified(self.judge, embedded))
        return value.squeeze(-1)

    @torch.no_grad()
    def restate(self, gain: float, shift: float) -> None:
        """Change the units of the output to `gain * value + shift`, and nothing else."""
        self.emit.weight.mul_(gain)
        self.emit.bias.mul_(gain).add_(shift)


def _linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def _rectified(layer: nn.Linear, inputs: Tensor) -> Tensor:
    # On the flat product, since autograd copies the whole of a view that is changed in place.
    flat = torch.addmm(layer.bias, inputs.flatten(0, -2), layer.weight.T).relu_()
    return flat.unflatten(0, inputs.shape[:-1])  # type: ignore[no-untyped-call, no-any-return]
