"""The questions that a tree may ask. Each reads only `Knowledge`, and says itself in words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from lookout.envs.arrays import Array, Floats
from lookout.envs.catalogue import Catalogue
from lookout.envs.knowledge import Knowledge
from lookout.envs.terms import Terms

NEVER = 1e18
"""As a threshold on an age, it asks whether something never happened."""

_MOST_OF_A_KIND = 24  # Measurements, features or actions. A small tree could not use more.


@dataclass(frozen=True)
class Clue:
    """A number that the observer knows. A question is whether it exceeds a threshold.

    Attributes:
        read: Gives it, [B]. A reading that is not there yet is -inf, so the answer is no.
        ask: Words the question for a threshold.
        whole: It takes whole values, and so do its thresholds.
    """

    read: Callable[[Knowledge], Array]
    ask: Callable[[float], str]
    whole: bool = False


def clues_for(
    terms: Terms, orders: Floats, last_action: bool, action_names: Mapping[int, str] | None = None
) -> list[Clue]:
    """The plainest first, for an observer that places so many `orders` of each measurement, [M]."""
    catalogue = terms.catalogue
    bought = [int(m) for m in np.argsort(-orders, kind="stable")[:_MOST_OF_A_KIND] if orders[m]]
    revealed = dict.fromkeys(f for m in bought for owner, f in catalogue.links if owner == m)
    free = np.flatnonzero(catalogue.free).tolist()
    low, high = terms.price_bounds

    clues = [Clue(lambda known: known.step, _ask_step, whole=True)]
    clues += [_order_age(catalogue, m) for m in bought]
    for feature in [*list(revealed)[:_MOST_OF_A_KIND], *free[:_MOST_OF_A_KIND]]:
        clues += _readings(catalogue, feature)
    clues += [_price(catalogue, m) for m in bought if low[m] < high[m]]
    if terms.budget is not None:
        ask = "Is more than {:.12g} of the budget left?".format
        clues.append(Clue(lambda known: known.budget_left, ask))
    if last_action:
        clues += _last_actions(terms.action_space, action_names or {})
    return clues


def read_all(clues: Sequence[Clue], known: Knowledge) -> Floats:
    """[B, clues]"""
    return np.array([clue.read(known) for clue in clues], np.float64).reshape(-1, len(known)).T


def _ask_step(threshold: float) -> str:
    return f"Is it past {f'step {threshold:.0f}' if threshold else 'the first step'}?"


def _order_age(catalogue: Catalogue, index: int) -> Clue:
    name = catalogue.measurement_names[index]

    def ask(threshold: float) -> str:
        if threshold >= NEVER:
            return f"Has {name} never been ordered?"
        if threshold == 0:
            return f"Is {name} yet to be ordered in this step?"
        return f"Was {name} last ordered {threshold + 1:.0f} or more steps ago, or never?"

    return Clue(lambda known: known.order_age[:, index], ask, whole=True)


def _readings(catalogue: Catalogue, index: int) -> Iterator[Clue]:
    feature = catalogue.features[index]
    subject = f"Is {feature.name}" if feature.free else f"Was the last {feature.name}"

    def clue(transform: Callable[[Floats], Floats], words: str, sign: int = 1) -> Clue:
        def read(known: Knowledge) -> Floats:
            present = np.isfinite(known.held_age[:, index])
            return np.where(present, transform(known.held[:, index]), -np.inf)

        def ask(threshold: float) -> str:
            if threshold == -np.inf:
                return f"Is there a reading of {feature.name} yet?"
            amount = f"{sign * threshold + 0.0:,.12g} {feature.unit}".rstrip()
            return f"{subject} {words.format(amount)}?"

        return Clue(read, ask, whole=bool(feature.categories))

    yield clue(np.positive, "above {}")
    yield clue(np.negative, "below {}", sign=-1)
    yield clue(np.abs, "more than {} from zero")


def _price(catalogue: Catalogue, index: int) -> Clue:
    name = catalogue.measurement_names[index]
    return Clue(
        lambda known: known.prices[:, index], lambda price: f"Does {name} cost over {price:.12g}?"
    )


def _last_actions(space: gym.Space[Any], names: Mapping[int, str]) -> Iterator[Clue]:
    if isinstance(space, gym.spaces.Discrete) and space.n <= _MOST_OF_A_KIND:
        for action in range(space.start, space.start + space.n):
            yield _action_equal_to(action, names)
    parts, whole = int(np.prod(space.shape or ())), not isinstance(space, gym.spaces.Box)
    for index in range(min(parts, _MOST_OF_A_KIND)):
        name = "the last action" if parts == 1 else f"part {index} of the last action"
        yield _action_part(index, name, whole, names)


def _action_equal_to(action: int, names: Mapping[int, str]) -> Clue:
    def read(known: Knowledge) -> Array:
        return (known.step > 0) & np.equal(known.last_action, action)

    which = _any_of([names[action]]) if names else action
    return Clue(read, lambda _: f"Was the last action {which}?", whole=True)


def _action_part(index: int, name: str, whole: bool, names: Mapping[int, str]) -> Clue:
    def read(known: Knowledge) -> Array:
        values = known.last_action.reshape(len(known), -1)[:, index]
        return np.where(known.step > 0, values, -np.inf)

    def ask(threshold: float) -> str:
        if threshold == -np.inf:
            return _ask_step(0)
        if not names:
            return f"Was {name} above {threshold:.12g}?"
        # A reader does not know the order of named actions, so the shorter side is spelt out.
        above = [text for action, text in names.items() if action > threshold]
        rest = [text for action, text in names.items() if action <= threshold]
        which = f"other than {_any_of(rest)}" if 0 < len(rest) < len(above) else _any_of(above)
        return f"Was {name} {which}?"

    return Clue(read, ask, whole)


def _any_of(names: list[str]) -> str:
    return " or ".join(f'"{name}"' for name in names)
