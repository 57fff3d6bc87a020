"""The training loop: iterate, log, evaluate and save, until the run is done or told to stop."""

import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lookout.agents.acting.pair import Modes, Pair
from lookout.agents.networks.compute import single_threaded
from lookout.app.config.settings import Settings
from lookout.app.display.console import ProgressDisplay, warn
from lookout.app.runs.checkpoints import Checkpoints, State
from lookout.app.runs.folder import RunFolder
from lookout.app.runs.logs import Dashboard, Logs, TensorBoard, WeightsAndBiases, import_wandb
from lookout.app.training.calibration import Calibration
from lookout.app.training.cycles import cycle_ends, first_cycle
from lookout.app.training.interruption import Interrupted, StopRequest
from lookout.app.training.preflight import (
    rehearse_turns,
    require_memory_for_training,
    validation_rows,
)
from lookout.app.training.selection import Selection
from lookout.app.training.trainer import NativeTrainer, Trainer
from lookout.app.training.validation import USUAL_MODES, Validator
from lookout.envs.base.errors import TaskError
from lookout.envs.loading.load import expecting
from lookout.envs.records.replay import for_learning
from lookout.envs.sensing.env import SensingEnv
from lookout.envs.spec.domain import Outcome
from lookout.envs.spec.problem import ProblemSpec
from lookout.envs.spec.task import Task
from lookout.evaluation.episode_stats import EpisodeStats
from lookout.reward_shaping.payoff import Shaping

CHECKPOINT_SECONDS = 30.0
LONG_SECONDS = 10.0
"""A checkpoint follows a rollout this long, and precedes an evaluation after this much training."""
PROMISED_SECONDS = 60.0

_VALIDATED = 0.1  # An evaluation's steps, as a share of those trained since the last
_NEGLIGIBLE = 0.02  # A cycle's gain, as a share of what its pair spends


@contextmanager
def open_runner(
    settings: Settings, task: Task, spec: ProblemSpec, pair: Pair, shaping: Mapping[str, Shaping]
) -> Iterator["Runner"]:
    """A loop at step 0, with its environments. Whatever refuses the input does so in here."""
    require_memory_for_training(settings, task, spec, pair)
    if settings.wandb:
        import_wandb()
    learned_on = for_learning(task) if settings.algos else task
    steps = first_cycle(settings).end if settings.algos else 0
    with single_threaded(), ExitStack() as environments:
        training, validation = (
            environments.enter_context(SensingEnv(played, spec, rows, settings.workers))
            for played, rows in (
                (expecting(learned_on, steps, unpaired=True), settings.envs),
                (
                    expecting(task, _VALIDATED * steps, unpaired=True),
                    validation_rows(settings, task),
                ),
            )
        )
        rehearse_turns(pair, validation)
        trainer = make_trainer(settings, pair, training, shaping, task.domain.outcomes)
        yield Runner(trainer, validation, environments.close)


def make_trainer(
    settings: Settings,
    pair: Pair,
    sensing: SensingEnv,
    shaping: Mapping[str, Shaping],
    outcomes: Sequence[Outcome] = (),
) -> Trainer:
    """That of the settings' engine. SB3 is imported only where it is used."""
    if settings.engine == "native":
        return NativeTrainer(settings, pair, sensing, shaping, outcomes)
    from lookout.app.training.sb3_trainer import SB3Trainer

    return SB3Trainer(settings, pair, sensing, shaping, outcomes)


@dataclass(frozen=True)
class _Session:
    """What one process trains with, and no checkpoint holds."""

    path: Path
    logs: Logs
    checkpoints: Checkpoints
    display: ProgressDisplay
    stop: StopRequest


class Runner:
    """`close` ends its environments early. `saved_step` is that of its latest checkpoint.

    Attributes:
        requirement_costs: Those that the latest `Calibration` found.
    """

    def __init__(self, trainer: Trainer, validation: SensingEnv, close: Callable[[], None]) -> None:
        self.trainer, self.validation, self.close = trainer, validation, close
        settings = trainer.settings
        self._validator = Validator(
            validation, settings.eval_episodes, settings.seed, trainer.outcomes, trainer.constraints
        )
        self._selection = Selection()
        self._best: State | None = None
        self._evaluated_at: int | None = None
        self._evaluation_due = False
        self._metrics_size = 0
        self._seconds = 0.0
        self._saved_at = time.monotonic()
        self.saved_step = 0
        self.requirement_costs: dict[str, Any] = {}

    @property
    def finished(self) -> bool:
        """Not at the end of a cycle whose evaluation has yet to say whether another follows."""
        trainer = self.trainer
        is_open = self._evaluation_due and trainer.steps < trainer.settings.steps
        return trainer.finished and not is_open

    @property
    def best(self) -> State:
        """The best "pair", its "step" and its "modes"; before any evaluation, the current one."""
        return self._best or self._current(USUAL_MODES)

    def state_dict(self) -> State:
        """A full checkpoint: the trainer, the best pair so far, and where validation stands."""
        return {
            "step": self.trainer.steps,
            "trainer": self.trainer.state_dict(),
            "best": self.best,
            "evaluated_at": self._evaluated_at,
            "evaluation_due": self._evaluation_due,
            "selection": asdict(self._selection),
            "requirement_costs": self.requirement_costs,
            "metrics_size": self._metrics_size,
            "seconds": self._seconds,
        }

    def load_state_dict(self, saved: State) -> bool:
        """False if the episodes in progress could not be restored."""
        self.saved_step, self._evaluated_at = saved["step"], saved["evaluated_at"]
        self._evaluation_due = saved["evaluation_due"]
        self._best = None if self._evaluated_at is None else saved["best"]
        self._selection = Selection(**saved["selection"])
        self.requirement_costs = saved.get("requirement_costs", {})
        self._metrics_size, self._seconds = saved["metrics_size"], saved["seconds"]
        return self.trainer.load_state_dict(saved["trainer"])

    def rescore_best(self) -> None:
        """Forget all scores, as for a task that has changed. The best pair earns a new one."""
        self._selection, pair = Selection(), self.trainer.pair
        self.trainer.cycle.before = None
        if self._best is not None:
            latest = copy.deepcopy(pair.state_dict())
            pair.load_state_dict(self._best["pair"])
            episodes, self._best["modes"] = self._play(every_mode=True)
            self._selection.prefers(episodes, self.trainer.constraints)
            pair.load_state_dict(latest)

    def run(self, folder: RunFolder, stop: StopRequest, quiet: bool) -> None:
        """Train to the end. The folder must be locked, and hold a checkpoint of this state."""
        trainer, checkpoints = self.trainer, Checkpoints(folder.path, warn)
        with ExitStack() as stack:
            dashboards: list[Dashboard] = [TensorBoard(folder.path, trainer.steps)]
            wandb = None
            if folder.settings.wandb:
                wandb = stack.enter_context(closing(WeightsAndBiases(folder, warn)))
                dashboards.append(wandb)
            logs = Logs(folder.path, self._metrics_size, trainer.settings.steps, dashboards)
            stack.callback(logs.close)
            if trainer.finished:  # No later save would mend a damaged best.pt.
                checkpoints.save(self.state_dict())
            quiet = quiet or self.finished
            with ProgressDisplay(trainer.steps, trainer.cycle.end, quiet) as display:
                self._train(_Session(folder.path, logs, checkpoints, display, stop))
            if wandb:
                wandb.upload(checkpoints.best_path)

    def _train(self, session: _Session) -> None:
        trainer, stop, too_long = self.trainer, session.stop, 0
        self._saved_at = time.monotonic()
        began = self._saved_at - self._seconds
        self._evaluate_if_due(session)
        while not trainer.finished and stop.signal_number is None:
            took = self._iterate(session, began)
            too_long += took > PROMISED_SECONDS
            if took > PROMISED_SECONDS and too_long == 2:  # The first may have been compiling.
                warn(
                    f"A rollout took {took:,.0f} s. Checkpoints are written between rollouts, so a "
                    "stop can cost that much. A run with fewer --envs saves more often."
                )
            interval = LONG_SECONDS if self._evaluation_due else CHECKPOINT_SECONDS
            if took >= LONG_SECONDS or time.monotonic() - self._saved_at >= interval:
                self._save(session)
            self._evaluate_if_due(session)
        if self.saved_step != trainer.steps:
            self._save(session)
        if stop.signal_number is not None:
            raise Interrupted(session.path, trainer.steps, stop.signal_number)

    def _iterate(self, session: _Session, began: float) -> float:
        """One rollout and its updates. Gives the seconds that they took."""
        trainer, start = self.trainer, time.monotonic()
        steps, evaluations = trainer.steps, self._evaluations_so_far()
        # Half a rollout cannot be saved, so a signal waits for it unless nothing else is unsaved.
        is_saved = self.saved_step == steps
        with session.stop.abandoning(session.path, steps) if is_saved else nullcontext():
            metrics = trainer.iterate()
        now = time.monotonic()
        self._seconds = now - began
        self._evaluation_due = self._evaluations_so_far() > evaluations
        speed = (trainer.steps - steps) / max(now - start, 1e-9)
        timing = {"seconds": self._seconds, "steps_per_second": speed}
        session.logs.write(metrics | {"timing": timing})
        session.display.update(metrics)
        return now - start

    def _evaluations_per_cycle(self) -> int:
        settings = self.trainer.settings
        return max(settings.evaluations // len(cycle_ends(settings)), 1)

    def _evaluations_so_far(self) -> int:
        """In this cycle."""
        cycle = self.trainer.cycle
        done = min(self.trainer.steps, cycle.end) - cycle.start
        return done * self._evaluations_per_cycle() // max(cycle.end - cycle.start, 1)

    def _evaluate_if_due(self, session: _Session) -> None:
        trainer = self.trainer
        # Exploring may never get back to the starting pair.
        is_start = trainer.settings.init is not None and self._evaluated_at is None
        is_end = trainer.finished and self._evaluated_at != trainer.steps
        if not (self._evaluation_due or is_start or is_end):
            return
        start = time.monotonic()
        try:
            with session.stop.abandoning(session.path, trainer.steps):
                totals, modes = self._play(every_mode=trainer.finished)
        except (Interrupted, TaskError):
            self._save(session)  # Training is between rollouts, and none the worse.
            raise
        pair = self._current(modes)
        if trainer.finished and isinstance(trainer, NativeTrainer) and trainer.learners:
            totals, pair = self._calibrated(session, totals, pair)
        timing = {"evaluation_seconds": time.monotonic() - start}
        results = self._judge(totals, pair)
        session.display.extend(trainer.cycle.end)
        session.logs.write({"step": trainer.steps, "evaluation": results, "timing": timing})
        self._save(session)

    def _play(self, every_mode: bool) -> tuple[EpisodeStats, Modes]:
        trainer, cycle = self.trainer, self.trainer.cycle
        trained = min((cycle.end - cycle.start) / self._evaluations_per_cycle(), trainer.steps)
        # A step of few rows takes nearly as long as one of many.
        narrowness = min(4 * self.validation.num_envs / trainer.settings.envs, 1)
        steps = int(_VALIDATED * narrowness * trained)
        return self._validator.play(trainer.pair, steps, every_mode)

    def _calibrated(
        self, session: _Session, episodes: EpisodeStats, pair: State
    ) -> tuple[EpisodeStats, State]:
        """A cycle's last pair, moved to the edge of any requirements, and its episodes."""
        trainer = self.trainer
        if trainer.required is None:
            return episodes, pair
        self._save(session)  # Copies train in the trainer itself, so none can be made meanwhile.
        with session.stop.abandoning(session.path, trainer.steps):
            length = float(episodes.length.mean())
            calibration = Calibration(trainer, trainer.required, self._validator, length)
            best = calibration.calibrate(pair["modes"])
        self.requirement_costs = calibration.costs
        return best.episodes, pair | {"pair": best.weights, "modes": best.modes}

    def _judge(self, episodes: EpisodeStats, pair: State) -> dict[str, Any]:
        """Keep the pair if it is the best, and go on if its cycle gained. Gives its metrics."""
        trainer, most = self.trainer, self.trainer.settings.steps
        self._evaluated_at, self._evaluation_due = trainer.steps, False
        if self._selection.prefers(episodes, trainer.constraints):
            self._best = copy.deepcopy(pair)
        negligible = _NEGLIGIBLE * trainer.spec.price_scale * float(episodes.cost.mean())
        cycle = trainer.cycle
        if cycle.end <= trainer.steps < most and cycle.gained(episodes.net_return, negligible):
            trainer.cycle = cycle.following(trainer.steps, most, self._selection.highest)
        return episodes.means() | {"episodes": len(episodes), "best_step": self.best["step"]}

    def _current(self, modes: Modes) -> State:
        return {"step": self.trainer.steps, "pair": self.trainer.pair.state_dict(), "modes": modes}

    def _save(self, session: _Session) -> None:
        self._metrics_size = session.logs.sync()
        session.checkpoints.save(self.state_dict())
        self.saved_step, self._saved_at = self.trainer.steps, time.monotonic()
