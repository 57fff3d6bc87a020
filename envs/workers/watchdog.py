"""Ends a run whose task hangs in this process, with the help of a `sentinel` process."""

import math
import mmap
import os
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import IO, Any, ClassVar

import numpy as np

from lookout.envs.base.arrays import Ints
from lookout.envs.base.errors import TaskError, at_step, failure
from lookout.envs.spec.task import VecTask
from lookout.envs.workers import sentinel
from lookout.envs.workers.sentinel import CALL, OVERDUE, STEPS_OFFSET, complaint
from lookout.envs.workers.subprocesses import LEAST_START_TIMEOUT

_CLOSE_TIMEOUT_AFTER_FAULT = 5.0  # Seconds
# Most batches are closed sooner than this, and then their sentinel never pays for its imports.
_AFTER_A_WHILE = "import posix, sys, time; time.sleep(0.5); posix.execv(sys.argv[1], sys.argv[1:])"


class WatchedVecTask:
    """Builds a batch of `size` rows, and passes on all its attributes, methods and arguments."""

    def __init__(self, name: str, make: Callable[[], VecTask], size: int, timeout: float) -> None:
        # Numba is slow to import. A task that uses it has imported it, or the kernels' decorators.
        if sys.modules.keys() & {"numba", "lookout.envs.base.compiled"}:
            _exempt_compiling()
        self._timeout = self._close_timeout = timeout
        self._timer = Timer(name, size)
        try:
            self._batch = self._timer.call(b"start", max(timeout, LEAST_START_TIMEOUT), make)
        except BaseException:
            self._timer.close()
            raise

    def reset(self, rows: Ints, *arguments: Any, **options: Any) -> Any:
        """As the task's, timed. The rows' steps are counted from 0 again."""
        self._timer.steps[rows] = 0
        return self._call(b"reset", self._batch.reset, rows, *arguments, **options)

    def step(self, *arguments: Any, **options: Any) -> Any:
        """As the task's, timed and counted, so that a hang can be placed."""
        transition = self._call(b"step", self._batch.step, *arguments, **options)
        self._timer.steps += 1
        return transition

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Restore the task, and the steps that its episodes have taken."""
        self._batch.load_state_dict(saved)
        self._timer.steps[:] = saved.get("steps", 0)

    def close(self) -> None:
        """Close the task, timed, and then stop timing."""
        try:
            with suppress(TaskError):  # A broken task must not hide why it broke.
                self._timer.call(b"close", self._close_timeout, self._batch.close)
        finally:
            self._timer.close()

    def __getattr__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "_batch"), name)
        is_method = getattr(found, "__self__", None) is self._batch
        return partial(self._call, name.encode(), found) if is_method else found

    def _call(self, name: bytes, method: Callable[..., Any], /, *values: Any, **named: Any) -> Any:
        try:
            return self._timer.call(name, self._timeout, partial(method, *values, **named))
        except TaskError:
            # `close` may wait for the same thing.
            self._close_timeout = min(self._timeout, _CLOSE_TIMEOUT_AFTER_FAULT)
            raise


class Hang(BaseException):
    """Raised in a call that goes on after its TimeoutError. No `except Exception` stops it."""


def can_interrupt() -> bool:
    """Python handles signals only in its main thread."""
    return os.name == "posix" and threading.current_thread() is threading.main_thread()


class Timer:
    """An overdue call is interrupted; if it goes on all the same, this process is killed.

    Attributes:
        steps: [B] The step of each row's episode, which the caller keeps, for messages.
    """

    _open: ClassVar[weakref.WeakSet["Timer"]] = weakref.WeakSet()
    _usual_handler: ClassVar[Any] = None

    def __init__(self, task: str, rows: int) -> None:
        self._task, self._owner = task, os.getpid()
        self._calls, self._limit = 0, math.inf
        self._interruption: BaseException | None = None
        with _shared_file() as file:
            file.write(bytes(STEPS_OFFSET + 8 * rows))
            file.flush()
            self._board = mmap.mmap(file.fileno(), 0)
            process = _start_sentinel(file.fileno(), task)
        self._stop = weakref.finalize(self, _stop_sentinel, process, self._owner)
        self.steps = np.frombuffer(self._board, np.int64, offset=STEPS_OFFSET)
        # SIGURG is rarely used, and does no harm where it is not handled.
        if (usual := signal.signal(signal.SIGURG, _on_signal)) is not _on_signal:
            Timer._usual_handler = usual or signal.SIG_DFL
        self._open.add(self)

    def call(self, method: bytes, limit: float, work: Callable[[], Any]) -> Any:
        """What `work` returns; a TaskError if it takes over `limit` seconds, or calls sys.exit."""
        if not self._is_owner():
            return work()
        self._calls, self._limit, self._interruption = self._calls + 1, limit, None
        try:
            try:
                CALL.pack_into(self._board, 0, self._calls, limit, method)
                result = work()
            finally:
                CALL.pack_into(self._board, 0, 0, 0.0, b"")
            if self._interruption:  # The task caught it, and what it then returned is suspect.
                raise self._interruption
        except BaseException as error:
            if error is not self._interruption and not isinstance(error, SystemExit):
                raise
            when = at_step(self.steps) if method == b"step" else f"in {method.decode()}"
            raise failure(self._task, when, error) from error
        return result

    @classmethod
    def restart_clocks(cls, running: bool) -> None:
        """Time the call in progress afresh, or until further notice not at all."""
        for timer in list(cls._open):
            call, _, method = CALL.unpack_from(timer._board)
            if call and timer._is_owner():
                timer._calls += 1
                limit = timer._limit if running else math.inf
                CALL.pack_into(timer._board, 0, timer._calls, limit, method)

    def close(self) -> None:
        """Stop the sentinel. The last timer to close restores the signal's handler."""
        self._stop()
        self._open.discard(self)
        if not self._open and can_interrupt():
            signal.signal(signal.SIGURG, Timer._usual_handler)

    def _is_owner(self) -> bool:
        """A fork or another thread shares the board, but the sentinel would not strike at them."""
        return os.getpid() == self._owner and can_interrupt()

    def _interrupt_if_overdue(self) -> None:
        call, limit, _ = CALL.unpack_from(self._board)
        if call and (call,) == OVERDUE.unpack_from(self._board, CALL.size):
            # A batch reports an ordinary exception with the very episode that was being stepped.
            self._interruption = (Hang if self._interruption else TimeoutError)(complaint(limit))
            raise self._interruption


@cache
def _exempt_compiling() -> None:
    """Stop the clocks while Numba compiles: a first step may take long for that, and not hang."""
    from numba.core import event
    from numba.core.compiler_lock import global_compiler_lock

    class Compiling(event.Listener):
        def on_start(self, _: object) -> None:
            Timer.restart_clocks(running=False)

        def on_end(self, _: object) -> None:
            Timer.restart_clocks(running=not global_compiler_lock.is_locked())  # The lock nests.

    event.register("numba:compiler_lock", Compiling())


def _on_signal(*_: object) -> None:
    for timer in list(Timer._open):
        timer._interrupt_if_overdue()


def _shared_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # In memory, so that a full disk does not matter.
        return os.fdopen(os.memfd_create("lookout-watchdog"), "r+b")
    return tempfile.TemporaryFile()


def _start_sentinel(board: int, task: str) -> subprocess.Popen[bytes]:
    # It shares our process group, to be suspended with us, and inherits this deafness to the
    # signals after which we still have to save.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    command = [sys.executable, "-P", sentinel.__file__, str(board), str(os.getpid()), task]
    try:
        return subprocess.Popen(
            [sys.executable, "-IS", "-c", _AFTER_A_WHILE, *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[board],
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stop_sentinel(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # Not where a fork of the owner is exiting
        process.kill()
        process.wait()
