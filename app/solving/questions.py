"""What a solve asks of its trained runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lookout.agents.acting.pair import Pair
from lookout.agents.acting.rules import ChanceObserver
from lookout.agents.acting.tree_files import as_setting
from lookout.agents.acting.trees import leaves
from lookout.agents.networks.compute import single_threaded
from lookout.app.display.console import warn
from lookout.app.runs.folder import RunFolder
from lookout.app.runs.logs import read_metrics
from lookout.app.runs.restoring import SavedPair
from lookout.app.solving.candidates import Played, clearly_worse
from lookout.app.sweeps.questions import Answer, Question
from lookout.app.sweeps.schedules import Schedule, best_schedules
from lookout.app.sweeps.specs import Names
from lookout.envs.base.seeds import Purpose
from lookout.envs.sensing.env import SensingEnv
from lookout.envs.spec.problem import ProblemSpec
from lookout.evaluation.episode_stats import EpisodeStats
from lookout.evaluation.episodes import total
from lookout.evaluation.evaluator import sensing_for
from lookout.evaluation.paired import PairedEvaluator, with_observer
from lookout.evaluation.requirements.audit import audit

_SEED = 2**32  # Of episodes that no run's own validation, and no `eval`, is likely to have played
_SPANS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, 200)
_LONGEST_OPENING, _MOST_SUBSETS, _MOST_SCREENED = 12, 16, 32


@dataclass(frozen=True)
class Play(Question):
    """Validation episodes, half as many untouched ones, and whether the pair keeps its bounds."""

    KIND = "play"
    episodes: int

    def answer(self, run: Path, live_task: Any) -> Answer:
        began = time.monotonic()
        with opened(run, live_task) as saved:
            validation = _episodes(saved, saved.pair, saved.spec, self.episodes)
            fewer = max(self.episodes // 2, 2)
            untouched = _episodes(saved, saved.pair, saved.spec, fewer, Purpose.EVALUATION)
            within = _within_bounds(saved, validation)
        # Its last evaluation follows its last rollout, and its summary took about as long as this.
        last = read_metrics(run)[-2:]
        timings = [line["timing"] for line in last]
        seconds = sum(t.get("seconds", 0) + t.get("evaluation_seconds", 0) for t in timings)
        return {
            "validation": Played.of(validation).as_json(),
            "untouched": Played.of(untouched).as_json(),
            "within_bounds": within,
            "steps": max((line["step"] for line in last), default=0),
            "seconds": seconds + 2 * (time.monotonic() - began),
        }


@dataclass(frozen=True)
class Screen(Question):
    """What the pair loses, with no retraining, when it is refused each measurement that it buys.

    Its answer has that `reliance`, and the `idle` ones that it can do without all at once.
    """

    KIND = "screen"
    episodes: int

    def answer(self, run: Path, live_task: Any) -> Answer:
        with opened(run, live_task) as saved:

            @cache
            def without(names: frozenset[str]) -> Played:
                spec = saved.spec.withholding(names)
                return Played.of(_episodes(saved, saved.pair, spec, self.episodes))

            own = without(frozenset())
            bought = sorted(own.bought, key=own.orders.__getitem__)
            reliance = {
                name: float(np.mean(own.net_return - without(frozenset([name])).net_return))
                for name in bought[-_MOST_SCREENED:]
            }
            idle = frozenset[str]()
            rare = [bought[:-_MOST_SCREENED]]
            for names in rare + [[name] for name in sorted(reliance, key=reliance.__getitem__)]:
                if not any(
                    clearly_worse(without(base | {*names}), own) for base in (frozenset(), idle)
                ):
                    idle |= {*names}
        return {"reliance": reliance, "idle": sorted(idle | (own.orders.keys() - own.bought))}


@dataclass(frozen=True)
class FindSchedules(Question):
    """The best subset to buy always, every few steps and at the start, as this player scores them.

    Attributes:
        ranking: The measurements that may be bought, the most promising first.
    """

    KIND = "schedules"
    episodes: int
    ranking: Names

    def answer(self, run: Path, live_task: Any) -> Answer:
        with (
            opened(run, live_task) as saved,
            _sensing(saved, saved.spec, self.episodes) as sensing,
        ):

            @cache
            def score(schedule: Schedule) -> float:
                pair = with_observer(saved.pair, ChanceObserver(schedule.chances))
                played = total(pair, sensing, self.episodes, _SEED, Purpose.VALIDATION)
                return float(played.net_return.mean())

            names = tuple(saved.spec.catalogue.measurement_names)
            spans = [k for k in _SPANS if k < (saved.spec.max_episode_steps or np.inf)]
            families = [
                [Schedule()],
                [Schedule(period=k) for k in spans[1:]],
                [Schedule(first=k) for k in spans if k <= _LONGEST_OPENING],
            ]
            found = [self._best(names, timings, score) for timings in families if timings]
            found.sort(key=score, reverse=True)
        return {"schedules": [asdict(schedule) for schedule in found]}

    def _best(
        self, names: Names, timings: list[Schedule], score: Callable[[Schedule], float]
    ) -> Schedule:
        """Choose the timing for the likeliest measurement, the subset, and the timing again."""

        def retimed(subset: Names) -> Schedule:
            return max((replace(timing, subset=subset) for timing in timings), key=score)

        def timed_alike(subset: Names) -> Schedule | None:
            return replace(start, subset=subset) if subset else None

        start = retimed(self.ranking[:1])
        best = best_schedules(names, self.ranking, timed_alike, score, _MOST_SUBSETS)[0]
        return retimed(best.subset)


@dataclass(frozen=True)
class Distil(Question):
    """A small tree that imitates the observer, as the value of the setting `observer`."""

    KIND = "tree"
    episodes: int

    def answer(self, run: Path, live_task: Any) -> Answer:
        from lookout.evaluation.trees.distilling import distil  # It brings in scikit-learn.

        with opened(run, live_task) as saved:
            evaluator = PairedEvaluator(saved.pair, saved.task, saved.spec, self.episodes, _SEED)
            tree = distil(evaluator, saved.folder.settings.last_action)
        return {"observer": as_setting(tree.trees, "observer"), "leaves": len(leaves(tree.root))}


@contextmanager
def opened(run: Path, live_task: Any) -> Iterator[SavedPair]:
    """The run's pair, to be played on one thread."""
    with single_threaded():
        yield SavedPair.load(RunFolder.open(run), warn, live_task, stepping=False)


def _sensing(saved: SavedPair, spec: ProblemSpec, episodes: int) -> SensingEnv:
    return sensing_for(saved.task, spec, episodes, saved.folder.settings.workers)


def _episodes(
    saved: SavedPair,
    pair: Pair,
    spec: ProblemSpec,
    count: int,
    purpose: Purpose = Purpose.VALIDATION,
) -> EpisodeStats:
    with _sensing(saved, spec, count) as sensing:
        return total(pair, sensing, count, _SEED, purpose, outcomes=saved.task.domain.outcomes)


def _within_bounds(saved: SavedPair, played: EpisodeStats) -> int:
    """2 where it is shown to meet all requirements, 0 where it is shown to break one, or else 1."""
    if not (require := saved.folder.settings.require):
        return 2
    options: dict[str, Any] = {"purpose": Purpose.VALIDATION, "seed": _SEED}
    found = audit(saved.pair, saved.task, saved.spec, require, fewest=len(played), **options)
    return min(("not met", "unclear", "met").index(each.status()) for each in found.standings)
