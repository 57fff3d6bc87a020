"""The policies that a solve compares, and how it chooses among them."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from lookout.app.config.resolution import Layer
from lookout.app.sweeps.specs import RunSpec
from lookout.envs.base.arrays import Floats
from lookout.evaluation.episode_stats import EpisodeStats
from lookout.evaluation.records import LEARNERS
from lookout.evaluation.statistics import FIGURES, advantage

KINDS = ("nothing", "subset", "schedule", "rule", "tree", "stopping", *LEARNERS, "network")
"""The simplest first."""

_NEGLIGIBLE = 0.005  # A net return, as a share of what the better pair spends


@dataclass(frozen=True)
class Played:
    """A pair's episodes, [N] each, its mean `orders` in one, and the steps of the `longest`."""

    task_return: Floats
    cost: Floats
    net_return: Floats
    outcomes: Mapping[str, Floats]
    orders: Mapping[str, float]
    longest: int = 1

    @classmethod
    def of(cls, stats: EpisodeStats) -> Self:
        """Only what choosing needs."""
        outcomes = {outcome.name: stats.values_of(outcome) for outcome in stats.outcomes}
        names, means = stats.spec.catalogue.measurement_names, stats.orders.mean(axis=0).tolist()
        orders = dict(zip(names, means, strict=True))
        longest = int(stats.length.max())
        return cls(stats.task_return, stats.cost, stats.net_return, outcomes, orders, longest)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """The inverse of `as_json`."""
        figures = {name: np.array(saved[name]) for name in FIGURES}
        outcomes = {name: np.array(values, float) for name, values in saved["outcomes"].items()}
        return cls(**figures, outcomes=outcomes, orders=saved["orders"], longest=saved["longest"])

    def as_json(self) -> dict[str, Any]:
        """With None where an episode lacks an outcome."""
        figures = {n: getattr(self, n).tolist() for n in FIGURES}
        outcomes = {
            name: [value if math.isfinite(value) else None for value in values.tolist()]
            for name, values in self.outcomes.items()
        }
        return figures | {"outcomes": outcomes, "orders": self.orders, "longest": self.longest}

    @property
    def bought(self) -> frozenset[str]:
        """What it ever ordered."""
        return frozenset(name for name, mean in self.orders.items() if mean)

    @property
    def readings(self) -> float:
        """Its mean number of orders in an episode."""
        return sum(self.orders.values())


@dataclass(frozen=True)
class Candidate:
    """A run that may become the answer.

    Attributes:
        kind: One of `KINDS`.
        steps: With those of the runs that it started from.
        design: The settings of its networks and rollouts, which a run that starts from it keeps.
        reference: "sighted" or "blind", if it is one.
        competes: False for a reference that is let off the problem's limits.
        is_usual: It is the run that `train` would make.
    """

    kind: str
    description: str
    run: RunSpec
    steps: int
    design: Layer = field(default_factory=dict)
    reference: str = ""
    competes: bool = True
    is_usual: bool = False


@dataclass(frozen=True, eq=False)
class Scored:
    """A candidate and its episodes. Choices rest on `validation`, and figures on `untouched`.

    Attributes:
        within_bounds: 2 if it is shown to keep the target spend and the requirements, 0 if it is
            shown to break one, or else 1.
        concession: The share of another's net return beyond which one standard error is enough to
            trail it. It is for episodes that are too few to show even a large loss clearly.
    """

    candidate: Candidate
    validation: Played
    untouched: Played
    within_bounds: int
    concession: float = math.inf

    def trails(self, other: "Scored") -> bool:
        """Whether it keeps the bounds less surely, or else earns clearly less."""
        if self.within_bounds != other.within_bounds:
            return self.within_bounds < other.within_bounds
        loss, error = advantage(other.validation.net_return, self.validation.net_return)
        is_large = loss > self.concession * abs(float(other.validation.net_return.mean()))
        return (is_large and loss > error) or clearly_worse(self.validation, other.validation)


def clearly_worse(one: Played, other: Played) -> bool:
    """In net return on the same episodes: by two standard errors, and by more than a trifle."""
    loss, error = advantage(other.net_return, one.net_return)
    spend = float(np.mean(other.task_return - other.net_return))
    return loss > max(2 * error, _NEGLIGIBLE * spend)


def best_of(entries: Iterable[Scored]) -> Scored:
    """By net return, of those that keep the bounds best. If all break one, a network is nearest."""

    def merit(entry: Scored) -> tuple[int, bool, float]:
        has_tried = not entry.within_bounds and entry.candidate.kind == "network"
        return entry.within_bounds, has_tried, float(entry.validation.net_return.mean())

    return max(entries, key=merit)


def simplest_of(entries: Collection[Scored], spare: Collection[str] = ()) -> Scored:
    """Of those that do not trail the best. Within a kind, no `spare` test and then the fewest."""
    best = best_of(entries)

    def complexity(entry: Scored) -> tuple[int, bool, int, float]:
        bought, net_return = entry.validation.bought, float(entry.validation.net_return.mean())
        rank = KINDS.index(entry.candidate.kind)
        return rank, not bought.isdisjoint(spare), len(bought), -net_return

    if not best.within_bounds:
        return best
    return min((entry for entry in entries if not entry.trails(best)), key=complexity)


def contenders(entries: Collection[Scored], spare: Collection[str] = ()) -> list[Scored]:
    """Those that do not trail the best, the likeliest answers first.

    Where episodes are noisy, the length of training says more than the rank of a mean.
    """
    best = best_of(entries)
    able = [entry for entry in entries if not entry.trails(best)]
    able.sort(key=lambda entry: -entry.validation.net_return.mean())
    by_kind = [best_of(e for e in able if e.candidate.kind == one.candidate.kind) for one in able]
    by_training = sorted(able, key=lambda entry: -entry.candidate.run.settings.steps)
    firsts = [simplest_of(entries, spare), best, *by_training[:2], *by_kind]
    return list(dict.fromkeys(firsts + by_training))
