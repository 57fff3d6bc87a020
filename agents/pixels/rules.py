"""The baselines of a task with a frame: a window at random, or one that stays where it is."""

from dataclasses import dataclass

import numpy as np

from lookout.agents.pair import Observer, Order
from lookout.agents.pixels.masking import WindowOrder
from lookout.agents.policy import Context, Rows
from lookout.agents.rules import rule_observer
from lookout.envs.arrays import Floats
from lookout.envs.domain import Domain
from lookout.envs.errors import InputError
from lookout.envs.knowledge import Knowledge
from lookout.envs.pixels.screen import Screen
from lookout.envs.terms import Terms


@dataclass
class WindowRule(Observer):
    """Orders with set chances, [M], of which the windows' add up to 1 at most.

    Attributes:
        centre: The row and column of the window's centre. With None, every place is as likely.
    """

    screen: Screen
    chances: Floats
    centre: tuple[float, float] | None = None

    def order(self, known: Knowledge, context: Context, rows: Rows) -> Order:
        screen, rng, chances = self.screen, context.rng, np.full(known.prices.shape, self.chances)
        request = rng.random(chances.shape) < chances
        window = np.searchsorted(self.chances[screen.windows].cumsum(), rng.random(len(known)))
        request[:, screen.windows] = window[:, None] == np.arange(len(screen.windows))
        aim = rng.uniform(-1, 1, (len(known), 2))
        for index in range(len(screen.windows)) if self.centre else ():
            aim[window == index] = screen.aim_at(index, self.centre or ())
        return WindowOrder(request, lambda: chances, aim=aim)


def window_rule(text: str, domain: Domain, terms: Terms) -> Observer:
    """The observer that `--observer` names. Those that know no windows look at the middle."""
    screen, count = terms.screen, len(terms.catalogue.measurements)
    assert screen is not None
    kind, _, argument = (part.strip() for part in text.partition(":"))
    if kind == "window" and text not in domain.observers:
        chances = np.ones(count)
        chances[screen.windows[1:]] = 0
        return WindowRule(screen, chances, _centre(text, argument, screen))
    usual = rule_observer(text, domain, terms.catalogue)
    if kind != "random" or text in domain.observers:
        return usual
    chances = np.full(count, float(argument or 0.5))
    chances[screen.windows] = float(argument or 1) / max(len(screen.windows), 1)
    return WindowRule(screen, chances)


def _centre(text: str, argument: str, screen: Screen) -> tuple[float, float]:
    height, width, _ = screen.frame.shape
    try:
        row, column = map(float, argument.split(",")) if argument else (height / 2, width / 2)
    except ValueError:
        row = column = np.nan
    if not (0 <= row <= height and 0 <= column <= width):
        raise InputError(
            f"observer {text!r}: window:ROW,COLUMN needs a centre in the frame, which is {height} "
            f"pixels high and {width} wide."
        )
    return row, column
