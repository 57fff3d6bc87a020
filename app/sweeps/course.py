"""Takes a plan to its end: starts whatever can be done next, until nothing is left."""

from lookout.app.display.console import say
from lookout.app.interruption import StopRequest
from lookout.app.sweeps.agenda import TRIALS, Agenda
from lookout.app.sweeps.arms import Arm, Arms
from lookout.app.sweeps.jobs import LOG, RUN, Workforce
from lookout.app.sweeps.plan import Plan
from lookout.app.sweeps.questions import Score
from lookout.app.sweeps.results import Scored
from lookout.evaluation.study import Condition, Trial

_POLL_SECONDS = 0.2


class Course:
    """Some arms wait for others, so each job that ends may bring new ones.

    Args:
        inputs: Digests of the files that scores depend on.
    """

    def __init__(self, plan: Plan, agenda: Agenda, inputs: list[str]) -> None:
        self._plan, self._agenda, self._inputs = plan, agenda, inputs
        self._arms = [(cond, Arms(plan, setup, agenda)) for cond, setup in plan.conditions]

    def review(self) -> list[Scored]:
        """Every trial as it stands. Afterwards the agenda wants what they lack."""
        self._agenda.wanted.clear()
        self._agenda.used.clear()
        return [
            self._trial(condition, arm, seed, arms.setup.settings.workers)
            for condition, arms in self._arms
            for arm in arms
            for seed in self._plan.seeds
        ]

    def run(self, workforce: Workforce, stop: StopRequest, quiet: bool) -> None:
        agenda, running = self._agenda, set[str]()
        while stop.signal_number is None:
            trials = [trial for trial, _ in self.review()]
            over = sum(trial.status != "missing" for trial in trials)
            progress = f"[{over}/{len(trials)} trials]"
            for name, job in agenda.wanted.items():
                if name not in running and workforce.has_room():
                    if not quiet and not job.is_trained and job.recipe.learns:
                        say(f"{progress} Training {_title(name, trials)}")
                    workforce.start(job)
                    running.add(name)
            if not running:
                return
            while not (endings := workforce.wait(_POLL_SECONDS)):
                if stop.signal_number is not None:
                    return
            for job, error in endings:
                running.remove(name := job.recipe.name)
                if error and stop.signal_number is None:  # A scheduler signals the workers too.
                    agenda.errors[name] = error
                    say(f"Failed: {_title(name, trials)}. {error} Its log is {job.folder / LOG}")

    def _trial(self, condition: Condition, arm: Arm, seed: int, workers: int) -> Scored:
        trial = Trial(
            condition=condition.name, arm=arm.name, seed=seed, kind=arm.kind, removed=arm.removed
        )
        answer, trial.error = None, arm.error
        if design := arm.design:
            recipe = design.recipe.with_seed(seed)
            options = self._plan.evaluation | {"price": design.price, "workers": workers}
            answer = self._agenda.ask(recipe, Score(options, self._inputs))
            trial.description, trial.billed_price = design.description, design.price
            trial.run = f"{TRIALS}/{recipe.name}/{RUN}"
            trial.steps = recipe.settings.steps * recipe.learns
            trial.error = None if answer else self._agenda.errors.get(recipe.name)
        trial.status = "done" if answer else "failed" if trial.error else "missing"
        return trial, answer


def _title(name: str, trials: list[Trial]) -> str:
    """The run of this name in words, by the first trial that it is for."""
    for trial in trials:
        if trial.run == f"{TRIALS}/{name}/{RUN}":
            return f"{trial.arm}, {trial.condition}, seed {trial.seed} ({name})"
    return f"a candidate baseline ({name})"
