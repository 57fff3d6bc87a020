"""The heads of `lookout.agents.heads`: log-probabilities and entropies, with their slopes."""

import math

import numpy as np
from numpy import float32

from lookout.agents.heads import BERNOULLI, CATEGORICAL, LOG_STD_RANGE, LOG_STD_START
from lookout.envs.arrays import Floats, Ints
from lookout.envs.compiled import kernel

ONE = float32(1)
_HALF_LOG_TAU = 0.5 * math.log(math.tau)


@kernel
def score(layout: Ints, outputs: Floats, choice: Floats) -> tuple[Floats, Floats]:
    """Give scores, [2, N] (log-probability, entropy), and their slopes by the outputs, [2, N, size].

    `layout` has a row for each part of the head: its kind, first output, size and first choice.
    """
    scores = np.zeros((2, len(outputs)), float32)
    slopes = np.zeros((2, len(outputs), outputs.shape[1]), float32)
    for part in range(len(layout)):
        kind, first, size, column = layout[part, 0], layout[part, 1], layout[part, 2], layout[part, 3]
        if kind == CATEGORICAL:
            _categorical(scores, slopes, outputs, choice, first, size, column)
        elif kind == BERNOULLI:
            _bernoulli(scores, slopes, outputs, choice, first, size, column)
        else:
            _gaussian(scores, slopes, outputs, choice, first, size, column)
    return scores, slopes


@kernel
def _categorical(
    scores: Floats, slopes: Floats, logits: Floats, choice: Floats, first: int, size: int, column: int
) -> None:
    for row in range(len(logits)):
        highest, total, weighted = logits[row, first], float32(0), float32(0)
        for k in range(first, first + size):
            highest = max(highest, logits[row, k])
        for k in range(first, first + size):
            odds = slopes[0, row, k] = np.exp(logits[row, k] - highest)
            total += odds
            weighted += odds * (logits[row, k] - highest)
        log_total, chosen = np.log(total), first + int(choice[row, column])
        scores[0, row] += logits[row, chosen] - highest - log_total
        scores[1, row] += log_total - weighted / total
        for k in range(first, first + size):
            probability = slopes[0, row, k] / total
            slopes[0, row, k] = float32(k == chosen) - probability
            slopes[1, row, k] = probability * (weighted / total - (logits[row, k] - highest))


@kernel
def _bernoulli(
    scores: Floats, slopes: Floats, logits: Floats, choice: Floats, first: int, size: int, column: int
) -> None:
    for row in range(len(logits)):
        for k in range(size):
            logit, yes = logits[row, first + k], choice[row, column + k]
            odds = np.exp(-abs(logit))  # Of the less likely answer
            probability = (ONE if logit > 0 else odds) / (ONE + odds)
            softplus = max(logit, float32(0)) + np.log(ONE + odds)
            scores[0, row] += yes * logit - softplus
            scores[1, row] += softplus - probability * logit
            slopes[0, row, first + k] = yes - probability
            slopes[1, row, first + k] = -logit * probability * (ONE - probability)


@kernel
def _gaussian(
    scores: Floats, slopes: Floats, outputs: Floats, choice: Floats, first: int, size: int, column: int
) -> None:
    count, (lowest, highest) = size // 2, LOG_STD_RANGE
    for row in range(len(outputs)):
        for k in range(count):
            mean, spread = first + k, first + count + k
            share = 1 / (1 + np.exp(-outputs[row, spread] - LOG_STD_START))
            log_std = lowest + (highest - lowest) * share
            stretch = (highest - lowest) * share * (1 - share)
            precision = np.exp(-log_std)
            deviation = (choice[row, column + k] - outputs[row, mean]) * precision
            scores[0, row] -= 0.5 * deviation**2 + log_std + _HALF_LOG_TAU
            scores[1, row] += log_std + _HALF_LOG_TAU + 0.5
            slopes[0, row, mean] = deviation * precision
            slopes[0, row, spread] = (deviation**2 - 1) * stretch
            slopes[1, row, spread] = stretch
