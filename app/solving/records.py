"""The solver for records: the networks meet fitted policies, and few cases are cross-validated."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from lookout.app.solving.candidates import Candidate, Played, Scored, best_of, simplest_of
from lookout.app.solving.effort import Effort
from lookout.app.solving.priced import NETWORK, PricedSolver
from lookout.app.solving.record import Round
from lookout.app.solving.record_questions import Fit, OtherFold, Refit
from lookout.app.solving.solver import PendingError
from lookout.app.sweeps.specs import Setup
from lookout.app.sweeps.study import TrialSpec
from lookout.envs.records.cases import Cases
from lookout.envs.records.settings import FOLDS
from lookout.evaluation.statistics import describe, describe_share

_FEW_CASES = 1000
_MOST_HEATS, _MOST_REFITTED = 4, 8
_MINUTES_FOR_SLOW_MODELS = 3  # One that wins is fitted anew without each test, and for each fold.
_OVERHEAD_SECONDS = 8.0  # A trial fits its teacher first.


class RecordsSolver(PricedSolver):
    """A log goes through all the stages of a simulator. A table has no schedules to try."""

    concession = 0.2

    def __init__(self, setup: Setup, rounds: Sequence[Round], effort: Effort) -> None:
        super().__init__(setup, rounds, effort)
        effort.overhead = _OVERHEAD_SECONDS
        # By the names of runs: how each was fitted, which miss a test, and their other folds
        self._recipes: dict[str, dict[str, Any]] = {}
        self._trailing: set[str] = set()
        self._folds: dict[str, list[Played]] = {}

    def proceed(self) -> Sequence[Scored]:
        with self.meanwhile():
            self._enter_fitted()
        finalists = super().proceed() if self._cases.is_log else self._solve_table()
        if self._cross_validates:
            self._cross_validate(finalists[0])
        return finalists

    def begin(self, stage: str, share: float, work: float) -> int:
        """Where other folds may have to be trained, each stage leaves them some of its time."""
        return super().begin(stage, share * (0.6 if self._cross_validates else 1), work)

    def matters(self, with_it: Scored, without: Scored) -> bool:
        return without.candidate.run.name in self._trailing or without.trails(with_it)

    def cross_validation(self, answer: Scored) -> dict[str, Any] | None:
        if not (others := self._folds.get(answer.candidate.run.name)):
            return None
        folds = [answer.untouched, *others]
        found = {"folds": len(folds), "cases": sum(len(fold.cost) for fold in folds)}
        figures: dict[str, Any] = {
            "loss": describe(-np.concatenate([fold.net_return for fold in folds])),
            "cost": describe(np.concatenate([fold.cost for fold in folds])),
        }
        for outcome in answer.untouched.outcomes:
            values = np.concatenate([fold.outcomes[outcome] for fold in folds])
            if len(values := values[np.isfinite(values)]):
                figures[outcome] = (describe if self._cases.is_log else describe_share)(values)
        return found | figures

    @property
    def _cases(self) -> Cases:
        assert self.setup.task.cases is not None
        return self.setup.task.cases

    @property
    def _cross_validates(self) -> bool:
        """Unless the user has said which cases are for the test."""
        settings = self.setup.settings
        return len(self._cases) < _FEW_CASES and settings.fold is None and not settings.split

    def _solve_table(self) -> Sequence[Scored]:
        self.spare, cores = frozenset(), self.round.cores
        count = min(max(cores - self.round.is_lean, 1), _MOST_HEATS)
        steps = self.begin("the simple policies and the networks", 0.35, count + 0.5)
        for number, design in enumerate(islice(self._designs(), count)):
            self.enter("network", NETWORK, steps, design=design, offset=number)
        with self.meanwhile():
            self._weigh_fitted()
        entries = self.everything()
        self.has_weighed = True
        if not (networks := [entry for entry in entries if entry.candidate.kind == "network"]):
            return [simplest_of(entries)]
        self.enter("network", NETWORK, self.begin("the best network", 0.55, 1), best_of(networks))
        if (leader := simplest_of(self.everything())).candidate.kind == "network":
            self.worth = {}
            self._weigh_measurements(leader)
        self._train_on()
        entries = self.everything()
        return [simplest_of(entries, self.spare), self._best_network(entries)]

    def _enter_fitted(self) -> None:
        """A table's references are fitted too, which leaves all the time to its networks."""
        self.stage = "the simple policies"
        terms = self._run({"observer": "none", "player": "random", "steps": 1})
        fit = Fit(len(self._cases) < _FEW_CASES and self.round.minutes >= _MINUTES_FOR_SLOW_MODELS)
        self._trials.append(trial := TrialSpec(terms, fit, "fitting the simple policies"))
        if self._results.awaits(trial):
            raise PendingError
        if not (fitted := self._results.answer(trial)):
            return
        is_table = not self._cases.is_log
        for policy in fitted["policies"]:
            is_blind = is_table and policy is fitted["policies"][0]
            self._enter_policy(policy, not policy["trails"], "blind" * is_blind)
        if is_table:
            # It does not compete: the best subset is chosen among its tests, on more evidence.
            sighted: dict[str, Any] = {"observer": "full", "player": fitted["sighted"]}
            sighted |= {"budget": None, "step_budget": None}
            self.enter("subset", "every test", 1, competes=False, reference="sighted", **sighted)

    def _enter_policy(
        self, policy: dict[str, Any], competes: bool, reference: str = ""
    ) -> Candidate:
        roles = {role: policy[role] for role in ("observer", "player")}
        kind, described = policy["kind"], policy["description"]
        earlier = list(self._entered)
        entered = self.enter(kind, described, 1, competes=competes, reference=reference, **roles)
        if any(each.run.name == entered.run.name for each in earlier):
            self._entered = earlier  # It came out the same as another, and must not replace that.
        self._recipes.setdefault(entered.run.name, policy)
        return entered

    def _weigh_fitted(self) -> None:
        """Fit the best simple policy anew without each of the tests that it spends most on."""
        scored = self.results([each for each in self._entered if each.run.name in self._recipes])
        if not (entries := [entry for entry in scored if entry.candidate.competes]):
            return
        leader = simplest_of(entries)
        recipe, orders = self._recipes[leader.candidate.run.name], leader.validation.orders
        spend = {name: orders[name] * self.setup.prices[name] for name in leader.validation.bought}
        names = tuple(sorted(spend, key=lambda name: (-spend[name], name))[:_MOST_REFITTED])
        question = Refit(recipe["kind"], recipe["error_cost"], names)
        if not (names and (refitted := self.ask(leader, question, "fitting without each test"))):
            return
        entered = [
            self._enter_policy(refitted[name] | {"description": f"the same without {name}"}, False)
            for name in names
        ]
        for name, candidate in zip(names, entered, strict=True):
            for without in self.results([candidate]):
                self.worth[name] = leader, without
                self._trailing |= {candidate.run.name} if refitted[name]["trails"] else set()

    def _weigh_measurements(self, leader: Scored) -> Scored:
        """Only a network can adapt to a loss by training on."""
        learns = leader.candidate.run.learns
        return super()._weigh_measurements(
            leader if learns else self._best_network(self.everything())
        )

    def _cross_validate(self, answer: Scored) -> None:
        """A policy of the answer's kind is made anew for each other fold."""
        recipe = self._recipes.get(answer.candidate.run.name, {"kind": None, "error_cost": []})
        if answer.candidate.kind == "tree" and not recipe["kind"]:
            return  # It imitates a network that was trained on the other folds' test cases.
        steps = super().begin("the other folds", 0.8, (FOLDS - 1) * self.round.cores)
        steps = min(steps, answer.candidate.steps)
        made = recipe["kind"], recipe["error_cost"], steps, tuple(self.setup.settings.withhold)
        questions = [OtherFold(fold, *made) for fold in range(1, FOLDS)]
        for question in questions:  # So that one job answers them all
            with self.meanwhile():
                self.ask(answer, question, "cross-validating")
        answers = [self.ask(answer, question, "cross-validating") for question in questions]
        if len(played := [Played.from_json(each) for each in answers if each]) == len(questions):
            self._folds[answer.candidate.run.name] = played
