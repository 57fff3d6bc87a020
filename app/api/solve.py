"""`lookout.solve`."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import closing, redirect_stderr
from dataclasses import dataclass
from datetime import timedelta
from io import StringIO
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from lookout.app.api.report import report
from lookout.app.config.resolution import Origin, PathName, chosen_settings
from lookout.app.config.values import checked
from lookout.app.display.advice import as_flags
from lookout.app.display.answers import print_solution
from lookout.app.display.console import command_line, printable, say, warn
from lookout.app.runs.files import to_json, write_atomically
from lookout.app.runs.folder import RunFolder, locked, require_trusted_config
from lookout.app.runs.sources import forget_edited
from lookout.app.solving.conclusion import summary_of
from lookout.app.solving.effort import Effort, timed_pace
from lookout.app.solving.priced import PricedSolver
from lookout.app.solving.problem import posed, problem_digest
from lookout.app.solving.record import SUMMARY, SolveRecord
from lookout.app.solving.sensors import SensorSolver
from lookout.app.solving.solver import Solver
from lookout.app.sweeps.executors.choosing import executor_for, require_place
from lookout.app.sweeps.jobs import Executor
from lookout.app.sweeps.results import create
from lookout.app.sweeps.specs import Setup, task_label
from lookout.app.sweeps.study import ResultCache, Stopped, run_study
from lookout.app.training.conclusion import Run
from lookout.app.training.interruption import StopRequest
from lookout.envs.base.errors import InputError, TaskError

_MINUTES = Annotated[float, Field(gt=0, le=100_000)]
_KEPT_SHARE = Annotated[float, Field(gt=0, le=1)]
# Kept back to score the answer and write the report: a fixed time, and that of so many steps
_CLOSING_SECONDS, _CLOSING_STEPS, _MOST_FOR_CLOSING = 12.0, 800_000, 0.3
_GRACE = 0.04  # Of the minutes. It lets a last trial end that was planned a little too long.
_LEAST_FOR_A_ROUND = 0.25  # Of the minutes
_LONGEST_SILENCE = 30.0


def solve(
    task: Any,
    out: PathName,
    *,
    minutes: float = 10,
    keep: float | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    send: Sequence[PathName] = (),
    config: PathName | None = None,
    trust: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Find the simplest policy that is as good as any, advise on each measurement, and report.

    The `Run` that it gives has the path `out`, and the settings of the answer. Its summary also
    holds the `verdict`, the `answer`, the advice on `measurements` and all `candidates`.

    Args:
        minutes: In all. A second call with more goes on from the first.
        keep: Find the cheapest sensors that keep this share of the sighted player's margin.
        jobs: Local processes; by default as many as there are cores for. 0 works in this one.
        ray: The address of a running Ray cluster. `send` lists data files that the task reads.
        settings: As for `train`. `steps` is the most for any one trial.

    Raises:
        InputError: The input is wrong. Nothing was created.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once the best answer so far is saved.
    """
    began, out = time.monotonic(), Path(out).expanduser()
    minutes = checked("minutes", minutes, _MINUTES)
    keep = checked("keep", keep, _KEPT_SHARE | None)
    sent = [Path(p).expanduser() for p in ([send] if isinstance(send, str | os.PathLike) else send)]
    require_place(jobs, ray, sent)
    if not checked("trust", trust, bool):
        require_trusted_config(config, settings)
    forget_edited()
    earlier = SolveRecord.read(out)
    setup = posed(task, chosen := chosen_settings(config, settings), keep)
    name, problem = task_label(setup.task.reference or setup.task.name), problem_digest(setup, keep)
    if earlier and earlier.task_name != name:
        raise InputError(
            f"{out} holds a solve of {earlier.task_name}, not of {name}. Choose another --out."
        )
    record = SolveRecord(
        task_name=name, command=sys.argv, settings=dict(chosen), keep=keep, problem=problem
    )
    if earlier and earlier.problem != problem:
        raise InputError(
            f"{out} holds a solve with other settings or prices. Repeat those, or choose another "
            "--out."
        )
    for warning in setup.warnings:
        warn(warning)
    with closing(executor_for([setup], jobs, ray, sent)) as executor:
        speed, length = timed_pace(setup)
        most = chosen.of(Origin.USER).get("steps", float("inf"))
        create(out)
        with locked(out):
            record = SolveRecord.read(out) or record
            session = _Session(out, record, minutes, began - record.seconds, quiet)
            effort = Effort(lambda: session.seconds_to_train(speed), speed, executor.cores, most)
            return session.run(setup, effort, executor, length)


@dataclass
class _Session:
    """One call's work. `origin` is when the solve would have begun, had it never stopped."""

    out: Path
    record: SolveRecord
    minutes: float
    origin: float
    quiet: bool
    said: tuple[str, float] = ("", 0.0)

    @property
    def seconds_left(self) -> float:
        return max(self.origin + 60 * self.minutes - time.monotonic(), 0.0)

    def seconds_to_train(self, speed: float) -> float:
        closing = _CLOSING_SECONDS + _CLOSING_STEPS / speed
        return max(self.seconds_left - min(closing, _MOST_FOR_CLOSING * 60 * self.minutes), 0.0)

    def run(self, setup: Setup, effort: Effort, executor: Executor, length: float) -> Run:
        out, record, results = self.out, self.record, ResultCache(self.out, setup.given)
        solver: Solver = PricedSolver(setup, record.rounds, effort)
        if setup.task.cases and setup.settings.player == "learned":
            from lookout.app.solving.records import RecordsSolver  # It brings in scikit-learn.

            solver = RecordsSolver(setup, record.rounds, effort)
        if record.keep is not None:
            solver = SensorSolver(setup, record.rounds, effort, record.keep)
        solver.propose(results)
        for change in results.outdated():
            raise InputError(
                f"{record.task_name} has changed since {out} was solved: {change}. Choose another "
                "--out."
            )
        self._save(solver, results)
        (out / SUMMARY).unlink(missing_ok=True)
        with StopRequest() as stop:
            self._train(solver, results, executor, stop)
            if solver.is_finished and stop.signal_number is None and self._affords_a_round():
                record.rounds.append(effort.new_round(setup, self.minutes, length, record.rounds))
                self._train(solver, results, executor, stop)
        self._save(solver, results)
        summary = None
        if answer := solver.answer():
            setup.require_unchanged()
            summary = summary_of(solver, answer, results, out)
            summary["verdict"]["next"] = self._next(summary["verdict"]["status"], setup)
            write_atomically(out / SUMMARY, f"{to_json(summary, indent=2)}\n".encode())
            for warning in summary.get("warnings", []):
                warn(warning)
            if not self.quiet:
                print_solution(summary)
        if stop.signal_number is not None:
            say(str(stopped := Stopped(out, stop.signal_number, summary)))
            raise stopped
        if summary is None:
            raise TaskError(
                f"No trial ended within {self.minutes:g} minutes. To go on, give more --minutes."
            )
        with redirect_stderr(StringIO()):  # Its warnings are on the page, and were given above.
            page = report(out, task=setup.live_task)["report"]
        self._save(solver, results)
        if not self.quiet:
            print(printable(f"\nThe report is {page}"))
        return Run(out, RunFolder.open(out).settings, summary)

    def _affords_a_round(self) -> bool:
        if not (rounds := self.record.rounds):
            return True
        is_ample = self.seconds_left > _LEAST_FOR_A_ROUND * 60 * self.minutes
        return is_ample and self.minutes > rounds[-1].minutes

    def _train(
        self, solver: Solver, results: ResultCache, executor: Executor, stop: StopRequest
    ) -> None:
        seconds = solver.effort.seconds_left() + _GRACE * 60 * self.minutes
        run_study(
            *(solver, results, executor, stop, seconds),
            on_training=lambda _: self._save(solver, results),
            on_waiting=lambda: self._tell(solver),
        )

    def _save(self, solver: Solver, results: ResultCache) -> None:
        """So that the folder serves as a run, however the process ends."""
        if answer := solver.answer():
            run = results.path(answer.candidate.run)
            self.record.answer = run.relative_to(self.out.absolute()).as_posix()
        self.record.seconds = round(time.monotonic() - self.origin, 1)
        self.record.write(self.out)
        self._tell(solver)

    def _tell(self, solver: Solver) -> None:
        stage, when = self.said
        is_due = solver.stage != stage or time.monotonic() - when > _LONGEST_SILENCE
        if self.quiet or solver.is_finished or not (is_due and solver.stage):
            return
        self.said, best = (solver.stage, time.monotonic()), ""
        if answer := solver.answer():
            score = getattr(answer.validation, solver.figure).mean()
            figure = solver.figure.replace("_", " ")
            best = f" So far: {answer.candidate.description}, {figure} {score:.4g}."
        say(f"{timedelta(seconds=round(self.seconds_left))} left. Now {solver.stage}.{best}")

    def _next(self, status: str, setup: Setup) -> str:
        if status == "sound":
            return command_line("eval", self.out)
        more = f"{3 * self.minutes:g}"
        if not isinstance(setup.given, str):
            return f"the same lookout.solve, with minutes={more}"
        flags = ["--keep", self.record.keep] * bool(self.record.keep)
        flags += as_flags(self.record.settings)
        return command_line("solve", setup.given, "--out", self.out, "--minutes", more, *flags)
