"""What the ways to solve share: they enter candidates, and wait for results.

A solver is written as a plain procedure. Each time the study is asked, the procedure runs again
from its start on the cached results, until it needs one that is still to come.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from lookout.app.config.pricing import spec_for
from lookout.app.config.resolution import Layer, cycles_for, sizes_for_short_run
from lookout.app.config.settings import ROLES, Settings
from lookout.app.solving.candidates import Candidate, Played, Scored
from lookout.app.solving.effort import Effort
from lookout.app.solving.questions import Play
from lookout.app.solving.record import Round
from lookout.app.sweeps.questions import Answer, Question
from lookout.app.sweeps.schedules import Schedule
from lookout.app.sweeps.specs import RunSpec, Setup, digest_of
from lookout.app.sweeps.study import ResultCache, TrialSpec
from lookout.app.training.cycles import shortened_to
from lookout.envs.base.errors import TaskError
from lookout.evaluation.conditions import still_mandatory
from lookout.evaluation.statistics import clearly_positive
from lookout.evaluation.verdict.checks import Finding, Progress

_BRIEF_VALIDATION = {"evaluations": 3, "eval_episodes": 128}  # The study compares the runs itself.
_NEXT_SEED = 1000


class PendingError(Exception):
    """A result is still to come."""


class Solver(ABC):
    """A `Study` whose attributes, after `propose`, hold all that it has found so far.

    Attributes:
        stage: What it is at, for the user.
        has_weighed: It got far enough to advise dropping a measurement.
        is_finished: It got to the end of its last round.
        scored: This round's candidates that have results, by the names of their runs.
        played_off: Those of them that played again, on more episodes. No other competes then.
        worth: By measurement, two pairs that had the same chance: with it, and without.
        progress: How much the last training of the best network gained.
    """

    figure = "net_return"
    """That in which a measurement's worth is given."""
    concession = math.inf
    """That of each `Scored`. A simulator can always play more episodes."""

    def __init__(self, setup: Setup, rounds: Sequence[Round], effort: Effort) -> None:
        self.setup, self.rounds, self.effort = setup, rounds, effort
        spec = setup.spec
        self.on_sale = tuple(n for n in spec.catalogue.measurement_names if n not in spec.withheld)
        self.mandatory = frozenset(still_mandatory(spec.withholding(self.on_sale)))
        self.stage, self.has_weighed, self.is_finished = "", False, False
        self.scored: dict[str, Scored] = {}
        self.played_off: list[Scored] = []
        self.worth: dict[str, tuple[Scored, Scored]] = {}
        self.progress: Progress | None = None
        self._runs: dict[str, RunSpec] = {}
        self._played: dict[tuple[str, int], tuple[Played, Played]] = {}

    @property
    def competitors(self) -> list[Scored]:
        """Those of `scored` that may become the answer."""
        return self.played_off or [e for e in self.scored.values() if e.candidate.competes]

    @abstractmethod
    def proceed(self) -> Sequence[Scored]:
        """One round. Gives its finalists, which are entered for any next one."""

    @abstractmethod
    def answer(self) -> Scored | None:
        """The best so far."""

    def kept(self, answer: Scored) -> dict[str, Any] | None:
        """The summary's key `keep`."""
        return None

    def cross_validation(self, answer: Scored) -> dict[str, Any] | None:
        """That key of the summary's `records`."""
        return None

    def findings(self, answer: Scored) -> list[Finding]:
        """What the verdict cannot find out from the answer alone."""
        return []

    def matters(self, with_it: Scored, without: Scored) -> bool:
        """Whether a measurement is shown to be needed."""
        return without.trails(with_it)

    def propose(self, results: ResultCache) -> Iterable[TrialSpec]:
        """Go through the rounds as far as the results allow. Gives every trial named on the way."""
        self._results, self.is_finished = results, False
        self._trials: list[TrialSpec] = []
        self._entered: list[Candidate] = []
        finalists: Sequence[Scored] = ()
        earlier_worth: dict[str, tuple[Scored, Scored]] = {}
        with suppress(PendingError):
            for number, now in enumerate(self.rounds):
                self._number, self.round = number, now
                earlier_worth = self.worth if finalists else {}
                self._entered, self.played_off, self.worth, self.progress = [], [], {}, None
                for entry in finalists:
                    self._enter(entry.candidate)
                finalists = self.proceed()
                self.results(self._entered)
            self.is_finished = True
        entries: Iterable[Scored] = filter(None, map(self._scored, self._entered))
        if not self.is_finished:
            self.worth = earlier_worth | self.worth
            if not all(self._scored(entry.candidate) for entry in finalists):
                entries = finalists  # A new round takes over only once it has scored these.
        self.scored = {entry.candidate.run.name: entry for entry in (*entries, *self.played_off)}
        return self._trials

    def begin(self, stage: str, share: float, work: float) -> int:
        """The steps of a trial in a stage with so much `work`, and a `share` of the time left."""
        self.stage = stage
        return self.effort.steps(self.round, stage, share, work)

    def enter(
        self,
        kind: str,
        description: str,
        steps: int,
        parent: Scored | None = None,
        design: Layer | None = None,
        competes: bool = True,
        reference: str = "",
        offset: int = 0,
        **changes: Any,
    ) -> Candidate:
        """A run with the user's settings and these `changes`. It starts from any `parent`.

        Args:
            offset: Of its seed, which tells it from a run that is otherwise the same.
        """
        origin = parent.candidate if parent else None
        design = dict(origin.design if origin else design or {})
        seed = origin.run.settings.seed + _NEXT_SEED if origin else self.setup.settings.seed
        seed += offset + self._number * _NEXT_SEED**2
        chosen = {"seed": seed, "steps": steps} | design | changes
        chosen["withhold"] = sorted({*changes.get("withhold", ()), *self.setup.spec.withheld})
        given = {"observer": "learned", "player": self.setup.settings.player} | changes
        roles = {role for role in ROLES if given[role] == "learned"}
        if origin and roles.intersection(origin.run.settings.learned):
            chosen["init"] = str(self._results.path(origin.run))
        if (key := digest_of(chosen)) not in self._runs:
            self._runs[key] = self._run(chosen)
        trained = steps + (origin.steps if origin and "init" in chosen else 0) if roles else 0
        run = self._runs[key]
        return self._enter(Candidate(kind, description, run, trained, design, reference, competes))

    def enter_usual(self, description: str, steps: int) -> Candidate:
        """The run that `train` would make, as far as the steps allow."""
        usual = self.setup.settings
        if (cut := shortened_to(usual, steps)) is None:
            return self.enter("network", description, steps)
        run = replace(self.setup, settings=usual.model_copy(update={"steps": cut})).run_spec()
        return self._enter(Candidate("network", description, run, cut, is_usual=True))

    def enter_schedule(
        self, schedule: Schedule, steps: int, parent: Scored | None, **changes: Any
    ) -> Candidate:
        """With a player of its own. What it leaves out is withheld, so the networks still fit."""
        names = tuple(self.setup.spec.catalogue.measurement_names)
        observer, _ = replace(schedule, subset=names).as_observer(names)
        kind = "subset" if observer == "full" else "schedule"
        withhold = set(names).difference(schedule.subset)
        described = schedule.describe(names)
        return self.enter(
            kind, described, steps, parent, observer=observer, withhold=withhold, **changes
        )

    def enter_references(self, steps: int, **changes: Any) -> tuple[Candidate, Candidate]:
        """The blind player, and the sighted one, which has no budget and feels no cost."""
        free = {"player_cost_share": 0.0, "budget": None, "step_budget": None}
        blind: Layer = {"observer": "none", "reference": "blind"} | changes
        sighted: Layer = {"observer": "full", "reference": "sighted"} | free | changes
        sighted["competes"] = not self.setup.spec.has_budget
        return (
            self.enter("nothing", "measuring nothing", steps // 2, **blind),
            self.enter("subset", "everything at every step", steps, **sighted),
        )

    def results(self, candidates: Collection[Candidate]) -> list[Scored]:
        """Of those that did not fail, once all are done."""
        if any(self._results.awaits(self._play(candidate)) for candidate in candidates):
            raise PendingError
        return list(filter(None, map(self._scored, candidates)))

    def required(self, candidates: Sequence[Candidate]) -> list[Scored]:
        """The same, where the solve cannot go on without any."""
        if not (entries := self.results(candidates)):
            error = self._results.errors[candidates[0].run.name]
            raise TaskError(f"Training {candidates[0].description} failed. {error}")
        return entries

    def play_off(self, entries: Sequence[Scored], episodes: int) -> list[Scored]:
        """Compare these anew, on more episodes than all the candidates could be given."""
        trials = [self._play(entry.candidate, episodes) for entry in entries]
        self._trials += trials
        if any(map(self._results.awaits, trials)):
            raise PendingError
        self.played_off = list(filter(None, (self._scored(e.candidate, episodes) for e in entries)))
        return self.played_off

    def ask(self, entry: Scored, question: Question, title: str) -> Answer | None:
        """None if it failed."""
        self._trials.append(trial := TrialSpec(entry.candidate.run, question, title))
        if self._results.awaits(trial):
            raise PendingError
        return self._results.answer(trial)

    @contextmanager
    def meanwhile(self) -> Iterator[None]:
        """A side branch: what follows goes on while this waits."""
        with suppress(PendingError):
            yield

    def everything(self) -> list[Scored]:
        """The round's competitors so far, once all are done."""
        if any(map(self._results.awaits, self._trials)):
            raise PendingError
        return [entry for entry in self.results(self._entered) if entry.candidate.competes]

    def reference(self, name: str) -> Scored | None:
        """The "sighted" or the "blind" one, if it has results."""
        found = (entry for entry in self.scored.values() if entry.candidate.reference == name)
        return max(found, key=lambda entry: entry.validation.task_return.mean(), default=None)

    def _enter(self, candidate: Candidate) -> Candidate:
        self._entered.append(candidate)
        self._trials.append(self._play(candidate))
        return candidate

    def _play(self, candidate: Candidate, episodes: int | None = None) -> TrialSpec:
        question = Play(episodes or self.round.episodes)
        return TrialSpec(candidate.run, question, candidate.description)

    def _scored(self, candidate: Candidate, episodes: int | None = None) -> Scored | None:
        if (answer := self._results.answer(self._play(candidate, episodes))) is None:
            return None
        settings = candidate.run.settings
        if settings.first_cycle:  # It found its own length.
            candidate = replace(candidate, steps=answer["steps"])
        if (key := (candidate.run.name, episodes or self.round.episodes)) not in self._played:
            self._played[key] = (
                Played.from_json(answer["validation"]),
                Played.from_json(answer["untouched"]),
            )
            if "observer" in settings.algos and not episodes:
                self.effort.note(answer["steps"], answer["seconds"])
        validation, untouched = self._played[key]
        target = self.setup.settings.target_spend
        overspends = target is not None and clearly_positive(validation.cost - target)
        within_bounds = answer["within_bounds"] * (not overspends)
        return Scored(candidate, validation, untouched, within_bounds, self.concession)

    def _run(self, chosen: Layer) -> RunSpec:
        """A default run, cut to one cycle of its own length. The user's choices all stand."""
        setup, usual = self.setup, self.setup.settings
        own = {name: min(getattr(usual, name), most) for name, most in _BRIEF_VALIDATION.items()}
        opening = cycles_for(setup.task, usual).get("opening", 0) * ("init" not in chosen)
        own |= {"first_cycle": None, "opening": min(opening, chosen["steps"] // 2)}
        if chosen.get("observer", "learned") != "learned":
            fields = Settings.model_fields
            chosen = {n: fields[n].default for n in Settings.tagged("observer_only")} | chosen
        settings = usual.model_copy(update=_unless(own, setup.chosen) | chosen)
        settings = settings.model_copy(update=_unless(sizes_for_short_run(settings), setup.chosen))
        return replace(setup, settings=settings, spec=spec_for(setup.task, settings)[0]).run_spec()


def _unless(suggested: Layer, chosen: Layer) -> Layer:
    return {name: value for name, value in suggested.items() if name not in chosen}
