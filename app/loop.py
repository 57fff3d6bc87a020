"""The training loop: iterate, log, evaluate and save, until the run is done or told to stop."""

import copy
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from typing import Any

from lookout.agents.pair import Pair
from lookout.app.compute import single_threaded
from lookout.app.config.settings import Settings
from lookout.app.display.console import warn
from lookout.app.display.progress import ProgressDisplay
from lookout.app.engines import make_trainer
from lookout.app.interruption import Interrupted, StopRequest
from lookout.app.preflight import (
    rehearse_turns,
    require_memory_for_training,
    validation_rows,
)
from lookout.app.selection import Selection
from lookout.app.storage.checkpoints import Checkpoints, State
from lookout.app.storage.folder import RunFolder
from lookout.app.storage.logs import Dashboard, Logs, TensorBoard
from lookout.app.storage.weights_and_biases import WeightsAndBiases, import_wandb
from lookout.app.trainer import Trainer
from lookout.envs.seeds import Purpose
from lookout.envs.sensing import Sensing
from lookout.envs.task import Task
from lookout.envs.terms import Terms
from lookout.evaluation.episodes import total
from lookout.reward_shaping.payoff import Shaping

CHECKPOINT_SECONDS = 30.0


@contextmanager
def open_loop(
    settings: Settings, task: Task, terms: Terms, pair: Pair, shaping: Mapping[str, Shaping]
) -> Iterator["Loop"]:
    """A loop at step 0, with its environments. Whatever refuses the input does so in here."""
    require_memory_for_training(settings, task, terms, pair)
    if settings.wandb:
        import_wandb()
    with (
        single_threaded(),
        Sensing(task, terms, settings.envs, settings.workers) as training,
        Sensing(task, terms, validation_rows(settings, task), settings.workers) as validation,
    ):
        rehearse_turns(pair, validation)
        yield Loop(make_trainer(settings, pair, training, shaping), validation)


class Loop:
    def __init__(self, trainer: Trainer, validation: Sensing) -> None:
        self.trainer, self.validation = trainer, validation
        self._selection = Selection(trainer.settings.target_spend)
        self._best: State | None = None
        self._evaluated_at: int | None = None
        self._metrics_size = 0
        self._seconds = 0.0

    @property
    def best(self) -> State:
        """The best "pair" and its "step"; before any evaluation, the current one."""
        return self._best or {"step": self.trainer.steps, "pair": self.trainer.pair.state_dict()}

    def state_dict(self) -> State:
        return {
            "step": self.trainer.steps,
            "trainer": self.trainer.state_dict(),
            "best": self.best,
            "evaluated_at": self._evaluated_at,
            "selection": asdict(self._selection),
            "metrics_size": self._metrics_size,
            "seconds": self._seconds,
        }

    def load_state_dict(self, saved: State) -> bool:
        """False if the episodes in progress could not be restored."""
        self._evaluated_at = saved["evaluated_at"]
        self._best = None if self._evaluated_at is None else saved["best"]
        self._selection = Selection(**saved["selection"])
        self._metrics_size, self._seconds = saved["metrics_size"], saved["seconds"]
        return self.trainer.load_state_dict(saved["trainer"])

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
            if not trainer.finished:
                with ProgressDisplay(trainer.steps, trainer.settings.steps, quiet) as display:
                    self._train(logs, checkpoints, display, stop)
            elif self._evaluated_at != trainer.steps:  # As where no role learns
                logs.write(self._evaluate())
            self._save(logs, checkpoints)
            if stop.signal_number is not None:
                raise Interrupted(folder.path, trainer.steps, stop.signal_number)
            if wandb:
                wandb.upload(checkpoints.best_path)

    def _train(
        self, logs: Logs, checkpoints: Checkpoints, display: ProgressDisplay, stop: StopRequest
    ) -> None:
        trainer = self.trainer
        if trainer.settings.init and self._best is None:  # Exploring may never get back to it.
            logs.write(self._evaluate())
        saved_at = time.monotonic()
        began = saved_at - self._seconds
        while not trainer.finished and stop.signal_number is None:
            steps, evaluations, start = trainer.steps, self._evaluations_due(), time.monotonic()
            metrics = trainer.iterate()
            now = time.monotonic()
            self._seconds = now - began
            speed = (trainer.steps - steps) / max(now - start, 1e-9)
            logs.write(metrics | {"timing": {"seconds": self._seconds, "steps_per_second": speed}})
            display.update(metrics)
            if evaluating := self._evaluations_due() > evaluations:
                logs.write(self._evaluate())
            if not trainer.finished and (evaluating or now - saved_at >= CHECKPOINT_SECONDS):
                self._save(logs, checkpoints)
                saved_at = time.monotonic()

    def _evaluations_due(self) -> int:
        settings = self.trainer.settings
        return min(self.trainer.steps, settings.steps) * settings.evaluations // settings.steps

    def _evaluate(self) -> dict[str, Any]:
        """Play the validation episodes, and keep the pair if it is the best."""
        trainer, settings, start = self.trainer, self.trainer.settings, time.monotonic()
        episodes = settings.eval_episodes
        totals = total(trainer.pair, self.validation, episodes, settings.seed, Purpose.VALIDATION)
        net_return = totals.net_return(trainer.terms.price_scale)
        self._evaluated_at = trainer.steps
        if self._selection.prefers(net_return, totals.cost):
            self._best = {"step": trainer.steps, "pair": copy.deepcopy(trainer.pair.state_dict())}
        results = {
            "net_return": float(net_return.mean()),
            "task_return": float(totals.task_return.mean()),
            "cost": float(totals.cost.mean()),
            "length": float(totals.length.mean()),
            "best_step": self.best["step"],
        }
        timing = {"evaluation_seconds": time.monotonic() - start}
        return {"step": trainer.steps, "evaluation": results, "timing": timing}

    def _save(self, logs: Logs, checkpoints: Checkpoints) -> None:
        self._metrics_size = logs.sync()
        checkpoints.save(self.state_dict())
