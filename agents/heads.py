"""Distributions over a role's choices.

A head turns a network's outputs, [..., size], into choices, [..., width], which are kept as
float32 whatever their kind. It samples in NumPy, where small batches are cheap, and scores in
torch, where the gradients are.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from lookout.envs.arrays import Floats
from lookout.envs.compiled import kernel

RULED_OUT = -1e4
"""The logit of a choice that is not allowed. Finite, since 0 * infinity would poison entropies."""


class Head(nn.Module):
    size: int
    width: int

    def sample(self, outputs: Floats, rng: np.random.Generator | None) -> Floats:
        """Draw a choice for each row; without `rng`, take the most likely one."""
        raise NotImplementedError

    def score(self, outputs: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of each choice and the entropy of its distribution, [...] each."""
        raise NotImplementedError


class Categorical(Head):
    """One of `options`."""

    def __init__(self, options: int) -> None:
        super().__init__()
        self.size, self.width = options, 1

    def sample(self, outputs: Floats, rng: np.random.Generator | None) -> Floats:
        if rng is None:
            return outputs.argmax(axis=1, keepdims=True).astype(np.float32)
        return _draw_categories(np.ascontiguousarray(outputs), rng.random(len(outputs)))

    def score(self, outputs: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        # Options go first: torch is several times slower along a short last axis.
        log_probs = outputs.movedim(-1, 0).contiguous().log_softmax(0)
        chosen = log_probs.gather(0, choice.movedim(-1, 0).long())[0]
        return chosen, -(log_probs.exp() * log_probs).sum(0)


class Bernoulli(Head):
    """Yes or no to each of `count` questions."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.size = self.width = count

    def sample(self, outputs: Floats, rng: np.random.Generator | None) -> Floats:
        threshold = 0.5 if rng is None else rng.random(outputs.shape, np.float32)
        return np.greater(expit(outputs), threshold).astype(np.float32)

    def score(self, outputs: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        return _ScoreBernoulli.apply(outputs, choice)  # type: ignore[no-untyped-call, no-any-return]


class _ScoreBernoulli(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, choice):  # type: ignore
        probability = logits.sigmoid()
        normaliser = logits.clamp(min=0) - torch.maximum(probability, 1 - probability).log()
        ctx.save_for_backward(logits, choice, probability)
        ones = logits.new_ones(logits.shape[-1])
        return (logits * choice - normaliser) @ ones, (normaliser - logits * probability) @ ones

    @staticmethod
    def backward(ctx, d_log_prob, d_entropy):  # type: ignore
        logits, choice, probability = ctx.saved_tensors
        return d_log_prob[..., None] * (choice - probability) - d_entropy[..., None] * (logits * probability * (1 - probability)), None


class Gaussian(Head):
    """`count` real numbers, each with a learned spread that is the same in every state."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.size = self.width = count
        self.log_std = nn.Parameter(torch.full((count,), -0.5))

    def sample(self, outputs: Floats, rng: np.random.Generator | None) -> Floats:
        if rng is None:
            return outputs.copy()
        std: Floats = np.exp(self.log_std.numpy(force=True))
        return outputs + std * rng.standard_normal(outputs.shape, np.float32)

    def score(self, outputs: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        deviation = (choice - outputs) * (-self.log_std).exp()
        log_scale = (self.log_std + 0.5 * math.log(2 * math.pi)).sum()
        log_prob = -0.5 * deviation.square().sum(-1) - log_scale
        return log_prob, (log_scale + 0.5 * self.size).expand_as(log_prob)


class Product(Head):
    """Independent choices, side by side."""

    def __init__(self, parts: Sequence[Head]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)
        self.size, self.width = sum(p.size for p in parts), sum(p.width for p in parts)
        outputs, choices = _spans([p.size for p in parts]), _spans([p.width for p in parts])
        self._layout = list(zip(parts, outputs, choices, strict=True))

    def sample(self, outputs: Floats, rng: np.random.Generator | None) -> Floats:
        return np.hstack([part.sample(outputs[:, own], rng) for part, own, _ in self._layout])

    def score(self, outputs: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        scores = [part.score(outputs[..., o], choice[..., c]) for part, o, c in self._layout]
        log_probs, entropies = zip(*scores, strict=True)
        return torch.stack(log_probs).sum(0), torch.stack(entropies).sum(0)


def _spans(lengths: list[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise([0, *accumulate(lengths)])]


@kernel
def _draw_categories(logits: Floats, uniform: Floats) -> Floats:
    """Invert each row's cumulative distribution: [B, options], [B] -> [B, 1]."""
    choice = np.empty((len(logits), 1), np.float32)
    cumulative = np.empty(logits.shape[1])
    for row in range(len(logits)):
        highest, total = logits[row, 0], 0.0
        for option in range(logits.shape[1]):
            highest = max(highest, logits[row, option])
        for option in range(logits.shape[1]):
            total += np.exp(logits[row, option] - highest)
            cumulative[option] = total
        option = 0
        while option < len(cumulative) - 1 and cumulative[option] <= uniform[row] * total:
            option += 1
        choice[row, 0] = option
    return choice
