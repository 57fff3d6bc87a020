"""The `VecTask` that shares its rows among worker processes, each of which runs a `GymVecTask`."""

import os
import signal
import subprocess
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from lookout.envs.base.arrays import Array, Bools, Floats, Ints
from lookout.envs.base.errors import InputError, TaskError, at_step
from lookout.envs.loading.gym_vec_task import GymVecTask, MakeEnv
from lookout.envs.spec.labels import Labels, joined
from lookout.envs.spec.task import ResetOptions, Transition, VecTask
from lookout.envs.workers.process import PickledTask, spin_on
from lookout.envs.workers.subprocesses import LEAST_START_TIMEOUT, ending, start_worker

_CLOSE_TIMEOUT = 2.0  # Seconds
_LIVENESS_INTERVAL = 0.5


class WorkerError(Exception):
    """Holds the traceback of an exception in a worker, as the cause of the error raised here."""


class _Part:
    """Some rows. Unless it is a worker, this process steps them."""

    def __init__(self, rows: slice) -> None:
        self.rows = rows


class _Worker(_Part):
    """One process, and the rows that it steps."""

    def __init__(self, rows: slice) -> None:
        super().__init__(rows)
        self.owes_answer = False
        module = "lookout.envs.workers.process"
        self.connection, self.process = start_worker(module, str(os.getpid()))

    def ending(self) -> str:
        """How the process ended, for a message."""
        try:
            return ending(self.process.wait(_CLOSE_TIMEOUT))
        except subprocess.TimeoutExpired:
            return "closed its connection"


class WorkerVecTask(VecTask):
    """`size` environments in up to `workers` processes. Any failure ends them all.

    Args:
        rehearsed: What `rehearse` gave in this process, which then steps a share of the rows too.
            A worker that plays otherwise is refused, and the task's own exceptions end none.
    """

    def __init__(
        self,
        name: str,
        make_env: MakeEnv,
        size: int,
        workers: int,
        timeout: float,
        stride: int = 0,
        rehearsed: Floats | None = None,
    ) -> None:
        if os.name != "posix":
            raise InputError("Worker processes need Linux or macOS. Use --workers 0.")
        self.name = name
        self.size = size
        self._timeout = timeout
        self._steps = np.zeros(size, np.int64)
        pickled_task = PickledTask.pack(name, make_env)
        self._workers: list[_Worker] = []
        self._stop = weakref.finalize(self, _stop, self._workers, os.getpid())
        self._own: GymVecTask | None = None
        shares = rehearsed is not None
        count = min(workers + shares, size)
        parts = [slice(*edges) for edges in pairwise(size * i // count for i in range(count + 1))]
        try:
            self._workers.extend(map(_Worker, parts[: count - shares]))
            self._send("start", {w: (pickled_task, w.rows, stride, shares) for w in self._workers})
            self._parts: list[_Part] = [*self._workers]
            if shares:  # The last rows are the most, and this process has no message to wait for.
                self._parts.append(own := _Part(parts[-1]))
                self._own = GymVecTask(
                    name, make_env, size - own.rows.start, own.rows.start, stride
                )
            answers = self._collect("start").values()
            if rehearsed is not None and not all(np.array_equal(rehearsed, a) for a in answers):
                raise InputError(f"{name} plays otherwise in a process of its own.")
        except BaseException:
            self.close()
            raise

    @property
    def pids(self) -> list[int]:
        """Of the worker processes, in the order of their rows."""
        return [worker.process.pid for worker in self._workers]

    def seed(self, seed: int) -> None:
        self._ask_all("seed", seed)

    def admit(self, options: Sequence[ResetOptions]) -> None:
        self._ask("admit", {part: (options[part.rows],) for part in self._parts})

    def reset(self, rows: Ints) -> Floats:
        owned = {w: (w.rows.start <= rows) & (rows < w.rows.stop) for w in self._parts}
        asked = {w: mine for w, mine in owned.items() if mine.any() or not len(rows)}
        parts = self._ask("reset", {w: (rows[mine] - w.rows.start,) for w, mine in asked.items()})
        state = np.empty((len(rows), parts[0].shape[1]))
        for mine, part in zip(asked.values(), parts, strict=True):
            state[mine] = part
        self._steps[rows] = 0
        return state

    def step(self, actions: Array) -> Transition:
        parts = self._ask("step", {part: (actions[part.rows],) for part in self._parts})
        self._steps += 1
        return Transition(*map(np.concatenate, zip(*parts, strict=True)))

    def frames(self) -> Array:
        """Each row's whole image, fetched from the workers."""
        return np.concatenate(self._ask_all("frames"))

    def action_masks(self) -> Bools:
        """Each row's valid actions, [B, A]."""
        return np.concatenate(self._ask_all("action_masks"))

    def info(self, keys: Sequence[str]) -> dict[str, Array]:
        parts = self._ask_all("info", list(keys)) if keys else []
        return {key: np.concatenate([part[key] for part in parts]) for key in keys}

    def info_keys(self) -> list[str]:
        return list(dict.fromkeys(key for part in self._ask_all("info_keys") for key in part))

    def labels(self) -> Labels:
        """All workers' labels for probes, joined in the order of the rows."""
        sizes = [part.rows.stop - part.rows.start for part in self._parts]
        return joined(self._ask_all("labels"), sizes)

    def render(self, row: int) -> Array:
        owner = next(part for part in self._parts if row < part.rows.stop)
        picture: Array = self._ask("render", {owner: (row - owner.rows.start,)})[0]
        return picture

    def close(self) -> None:
        self._stop()
        if self._own:
            self._own.close()

    def _ask_all(self, method: str, *arguments: Any) -> list[Any]:
        return self._ask(method, dict.fromkeys(self._parts, arguments))

    def _ask(self, method: str, requests: Mapping[_Part, tuple[Any, ...]]) -> list[Any]:
        """Call a method in several parts at once, each with its own arguments."""
        if not self._stop.alive:
            raise TaskError(f"The workers of {self.name} have been stopped.")
        try:
            self._collect(method)  # Answers to a call that Ctrl-C cut short.
            self._send(method, requests)
            answers = {}
            if self._own and (own := self._parts[-1]) in requests:
                answers[own] = getattr(self._own, method)(*requests[own])
            for worker in self._workers:
                if self._own and worker.owes_answer:
                    spin_on(worker.connection)
            answers |= self._collect(method)
        except (InputError, TaskError) as error:
            if not self._recovers_from(error, method):
                self.close()
            raise
        return [answers[part] for part in requests]

    def _recovers_from(self, error: Exception, method: str) -> bool:
        """A shared batch stands in for a plain one, which serves again after the task raised."""
        if self._own and not isinstance(error.__cause__, TimeoutError | None):
            for _ in self._parts:  # Each may have raised too.
                with suppress(InputError, TaskError):
                    self._collect(method)
                    return True
        return False

    def _send(self, method: str, requests: Mapping[_Part, tuple[Any, ...]]) -> None:
        for worker in (each for each in self._workers if each in requests):
            worker.owes_answer = True
            with suppress(OSError):  # A dead worker is noticed when its answer is collected.
                worker.connection.send((method, requests[worker]))

    def _collect(self, method: str) -> dict[_Part, Any]:
        timeout = max(self._timeout, LEAST_START_TIMEOUT) if method == "start" else self._timeout
        answers: dict[_Part, Any] = {}
        waited = 0.0
        while busy := [worker for worker in self._workers if worker.owes_answer]:
            if waited >= timeout:
                silence = f"gave no answer for {timeout:g} s"
                raise self._failure(busy[0], method, silence) from TimeoutError()
            patience = min(_LIVENESS_INTERVAL, timeout - waited)
            ready = wait([worker.connection for worker in busy], patience)
            # Counting the waits, not the clock, keeps a suspended job from looking hung.
            waited += 0 if ready else patience
            for worker in busy:
                if worker.connection in ready:
                    answers[worker] = self._receive(worker, method)
                elif not ready and worker.process.poll() is not None:
                    # A process that the task forked is holding the connection open.
                    raise self._failure(worker, method, worker.ending())
        return answers

    def _receive(self, worker: _Worker, method: str) -> Any:
        try:
            answer, trace = worker.connection.recv()
        except (EOFError, OSError):
            raise self._failure(worker, method, worker.ending()) from None
        worker.owes_answer = False
        if trace is not None:
            raise answer from WorkerError(f"\n{trace}")
        return answer

    def _failure(self, worker: _Worker, method: str, what: str) -> TaskError:
        when = at_step(self._steps[worker.rows]) if method == "step" else f"in {method}"
        return TaskError(f"The task {self.name} failed {when}: its worker process {what}.")


def _stop(workers: list[_Worker], owner: int) -> None:
    """Let idle workers close their environments, then end them and all that they started."""
    if os.getpid() != owner:  # A fork of the owner is exiting.
        return
    for worker in workers:
        worker.connection.close()
    deadline = time.monotonic() + _CLOSE_TIMEOUT
    for worker in workers:
        with suppress(subprocess.TimeoutExpired):
            worker.process.wait(0 if worker.owes_answer else max(deadline - time.monotonic(), 0))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.process.pid, signal.SIGKILL)
        worker.process.wait()
