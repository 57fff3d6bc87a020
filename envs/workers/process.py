"""A worker process: how a task travels to it, and how it serves a `GymVecTask` on request."""

import os
import pickle
import select
import signal
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any, Self

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from lookout.envs.base.errors import LIBRARY_FOLDERS, InputError, TaskError, describe, failure
from lookout.envs.loading.gym_vec_task import GymVecTask, MakeEnv
from lookout.envs.workers.rehearsal import rehearse

_WATCH_INTERVAL, _LONGEST_SPIN = 0.25, 0.003  # seconds


@dataclass(frozen=True)
class PickledTask:
    """A task, packed.

    Attributes:
        make_env: The pickled function that builds one environment.
        files: Where the user's modules came from. Not all can be found by name.
        registrations: Pickled specs by id, since a factory may call `gymnasium.make`.
    """

    name: str
    make_env: bytes
    files: dict[str, str]
    registrations: dict[str, bytes]

    @classmethod
    def pack(cls, name: str, make_env: MakeEnv) -> Self:
        """In the parent. It refuses a task that cannot be pickled."""
        try:
            pickled = cloudpickle.dumps(make_env)
        except Exception as error:
            raise InputError(
                f"{name} cannot be sent to worker processes ({describe(error)}). Define it in a "
                "file and give path/to/file.py:Name, or use --workers 0."
            ) from error
        return cls(name, pickled, _user_files(), _registrations())

    def unpack(self) -> MakeEnv:
        """In the worker. It also makes the parent's files and Gymnasium ids available."""
        sys.meta_path.insert(0, self)
        warnings.filterwarnings("ignore", ".*Overriding environment")
        for env_id, spec in self.registrations.items():
            with suppress(Exception):  # Another task's id must not stop this one.
                gym.registry[env_id] = pickle.loads(spec)
        make_env: MakeEnv = pickle.loads(self.make_env)
        return make_env

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        """As an import hook, load the user's modules from the files that the parent used."""
        return spec_from_file_location(name, self.files[name]) if name in self.files else None


def _user_files() -> dict[str, str]:
    files = {}
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")  # Lazy modules stay asleep.
        file = str(spec.origin) if isinstance(spec, ModuleSpec) and spec.name == name else ""
        if file.endswith(".py") and not file.startswith(LIBRARY_FOLDERS):
            files[name] = file
    return files


def _registrations() -> dict[str, bytes]:
    packed = {}
    for env_id, spec in gym.registry.items():
        if not str(spec.entry_point).startswith("gymnasium."):
            with suppress(Exception):  # It matters only if it is used, and then Gymnasium says so.
                packed[env_id] = cloudpickle.dumps(_lazy(spec))
    return packed


def _lazy(spec: EnvSpec) -> EnvSpec:
    """A spec that imports nothing until it is used: another task may need PyTorch."""
    create: Any = spec.entry_point
    if isinstance(create, str) and create.startswith("__main__:"):
        create = resolve_name(create)
    if callable(create):
        create = partial(_call_pickled, cloudpickle.dumps(create))
    return replace(spec, entry_point=create, vector_entry_point=None)


def _call_pickled(function: bytes, /, **options: Any) -> Any:
    return pickle.loads(function)(**options)


def spin_on(connection: Connection) -> None:
    """Stay awake for a message that is about to come. Waking a core can take longer than a step."""
    poller, until = select.poll(), time.perf_counter() + _LONGEST_SPIN
    poller.register(connection, select.POLLIN)
    while not poller.poll(0) and time.perf_counter() < until:
        os.sched_yield()


def serve(connection: Connection) -> None:
    """Answer each request with (result, None) or (error, traceback), until the parent hangs up."""
    _, (pickled_task, rows, stride, shares) = connection.recv()
    try:
        name, make_env = pickled_task.name, pickled_task.unpack()
        rehearsed = rehearse(name, make_env)[0] if shares else None
        batch = GymVecTask(name, make_env, rows.stop - rows.start, rows.start, stride)
    except Exception as error:
        connection.send(_report(pickled_task.name, "start", error))
        return
    answer: tuple[Any, str | None] = (rehearsed, None)
    try:
        while True:
            connection.send(answer)
            if shares:  # Only then is a core known to be its own.
                spin_on(connection)
            method, arguments = connection.recv()
            try:
                answer = getattr(batch, method)(*arguments), None
            except Exception as error:
                answer = _report(pickled_task.name, method, error)
    finally:
        batch.close()


def _report(name: str, method: str, error: Exception) -> tuple[Exception, str]:
    # Only our own errors are sure to survive pickling.
    ours = type(error) in (InputError, TaskError)
    trace = "".join(traceback.format_exception(error))
    return error if ours else failure(name, f"in {method}", error), trace


def _die_with(parent: int) -> None:
    """A busy worker would not notice that its connection has closed."""
    while os.getppid() == parent:
        time.sleep(_WATCH_INTERVAL)
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    """A worker's life: answer the parent's calls, and end when the parent does."""
    descriptor, parent = map(int, sys.argv[1:])
    os.set_inheritable(descriptor, False)
    # A scheduler signals every process of a job, and the parent needs its workers until it has
    # saved. Unlike SIG_IGN, a handler is not inherited by programs that the task starts.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(Connection(descriptor))


if __name__ == "__main__":
    main()
