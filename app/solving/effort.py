"""Turns the time that is left into the steps of a stage's trials."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from lookout.agents.networks.compute import single_threaded
from lookout.app.config.resolution import cycles_for
from lookout.app.runs.building import make_pair
from lookout.app.solving.record import Round
from lookout.app.sweeps.specs import Setup
from lookout.app.training.runner import make_trainer
from lookout.envs.base.seeds import Purpose
from lookout.envs.sensing.env import SensingEnv
from lookout.evaluation.evaluator import usual_cases

PLAYER_ONLY = 0.65
"""The work of a trial in which only the player learns, beside one in which both do."""

_TIMED_SECONDS, _TIMED_ROLLOUTS, _TIMED_ROWS = 1.0, 40, 32
_CROWDED = 0.75  # The speed with every core at work and validation included, beside that alone
_CALIBRATING = 0.55  # The same for a run that ends by training copies up to its requirements
_OVERHEAD_SECONDS, _FEWEST_STEPS = 1.5, 2048
_RICH = 40  # First cycles that a round must afford in all, or it is lean
_COMPARED = {True: 1 / 250, False: 1 / 400}  # Of a round's steps, by whether the task is batched
_PLAYING = {True: 2.0, False: 0.8}  # The steps compared in the time of one that is trained
_MOST_EPISODES = {True: 10_000, False: 2000}
_MOST_IN_A_PLAY_OFF = 100_000
_USUAL_LENGTH = 200


class Pace(NamedTuple):
    """First guesses at `Effort.speed`, and at the steps of an episode."""

    speed: float
    length: float


@dataclass
class Effort:
    """Shares out a solve's time.

    Attributes:
        seconds_left: Until training has to end.
        speed: Steps a second on one core, where both roles learn.
        most_steps: For any one trial.
        overhead: The seconds of a trial before its first step and after its last.
    """

    seconds_left: Callable[[], float]
    speed: float
    cores: int
    most_steps: float = math.inf
    overhead: float = _OVERHEAD_SECONDS

    def new_round(
        self, setup: Setup, minutes: float, length: float, earlier: Sequence[Round]
    ) -> Round:
        """Sized to all the time that is left, for episodes of about that `length`."""
        task, settings = setup.task, setup.settings
        steps = min(self.seconds_left() * self.speed * self.cores, _RICH * self.most_steps)
        episodes = min(_COMPARED[task.batched] * steps / length, _MOST_EPISODES[task.batched])
        if task.cases:  # All of them. A solve plays half as many untouched ones as it asks for.
            purposes = Purpose.VALIDATION, Purpose.EVALUATION
            most = max(usual_cases(task.cases, purpose) for purpose in purposes)
            episodes = 2.2 * min(most, _MOST_EPISODES[True])
        fewest = max(min(settings.eval_episodes, 256), 2, *(each.episodes for each in earlier))
        beside_usual = max(steps - settings.steps, steps / 2)
        return Round(
            minutes=minutes,
            cores=self.cores,
            episodes=max(_rounded(episodes), fewest),
            is_lean=beside_usual < _RICH * cycles_for(task, settings).get("first_cycle", 0),
        )

    def note(self, steps: int, seconds: float) -> None:
        """Take in how long a trial took in which both roles learned."""
        if seconds > 3 * self.overhead:
            self.speed = (self.speed + 2 * steps / (seconds - self.overhead)) / 3

    def steps(self, now: Round, stage: str, share: float, work: float) -> int:
        """Those of one trial, where `work` such trials are to take a `share` of the time left."""
        if stage not in now.steps:
            seconds = share * self.seconds_left() * min(self.cores / work, 1)
            seconds = max(seconds - self.overhead, seconds / 2)
            steps = max(_rounded(seconds * self.speed), _FEWEST_STEPS)
            now.steps[stage] = int(min(steps, self.most_steps))
        return now.steps[stage]


def episodes_within(setup: Setup, steps: int, length: int) -> int:
    """Those of a comparison that takes as long as training for so many steps."""
    return min(_rounded(_PLAYING[setup.task.batched] * steps / length), _MOST_IN_A_PLAY_OFF)


def timed_pace(setup: Setup) -> Pace:
    """From a second or two of training. It also compiles the kernels."""
    settings = setup.settings
    # One whole rollout of a slow environment may take minutes, but few rows understate a quick one.
    rows = settings.envs if setup.task.batched else min(settings.envs, _TIMED_ROWS)
    speed, longest = _timed(setup, rows)
    if rows < settings.envs < speed * _TIMED_SECONDS / settings.rollout:
        speed, _ = _timed(setup, settings.envs)
    speed *= _CROWDED * (_CALIBRATING if settings.require else 1)
    length = min(2 * longest or math.inf, _USUAL_LENGTH)  # A trained pair may last longer.
    return Pace(speed, setup.spec.max_episode_steps or length)


def _timed(setup: Setup, rows: int) -> tuple[float, float]:
    """The steps in a second, and the highest of the rollouts' mean lengths of an episode."""
    task, spec = setup.task, setup.spec
    brief = {"envs": rows, "device": "cpu", "opening": 0, "require": []}
    settings = setup.settings.model_copy(update=brief)
    speeds, lengths = list[float](), list[float]()
    with single_threaded(), SensingEnv(task, spec, rows, settings.workers) as sensing:
        trainer = make_trainer(settings, make_pair(settings, task, spec), sensing, {})
        trainer.iterate()
        began = time.monotonic()
        while len(speeds) < _TIMED_ROLLOUTS and time.monotonic() - began < _TIMED_SECONDS:
            steps, start = trainer.steps, time.monotonic()
            trainer.cycle.end = steps + rows * settings.rollout
            lengths.append(trainer.iterate().get("length", 0))
            speeds.append((trainer.steps - steps) / (time.monotonic() - start))
    return median(speeds[len(speeds) // 2 :]), max(lengths)  # SAC's first rollouts learn nothing.


def _rounded(amount: float) -> int:
    return int(float(f"{amount:.2g}"))
