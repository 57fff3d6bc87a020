"""What a run depends on beside its settings, and whether that has changed since.

Sweeps, `resume`, `eval`, `probe`, `report`, `recheck` and `load` all ask here.
"""

import hashlib
import json
import math
import os
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel

from lookout.agents.acting.action_coding import ActionCoding
from lookout.app.config.settings import Settings
from lookout.app.runs.interface import Interface
from lookout.app.runs.sources import code_digest
from lookout.envs.base.arrays import Array
from lookout.envs.base.errors import InputError, TaskError
from lookout.envs.loading.load import load_task, names_code, watched
from lookout.envs.spec.problem import ProblemSpec
from lookout.envs.spec.task import Task

_ROWS, _STEPS, _SECONDS = 100, 64, 2.0
_ROUNDING, _GROWTH = 1e-5, 100  # The most that rounding makes of a figure, and of a gap in a step
_WEIGHTS = np.random.RandomState(0).standard_normal(4099)  # NumPy never changes this stream.


def _figures(play: str) -> Array:
    """[steps, 4]: of the state, the next state, the reward and the endings."""
    return np.frombuffer(b64decode(play), "<f4").reshape(-1, 4)


def _checked_play(play: str) -> str:
    _figures(play)
    return play


class Fingerprint(BaseModel, frozen=True):
    """None of it depends on where a file lies.

    Attributes:
        declared: A digest of the features, their units, the actions and the rules.
        code: One of the user's Python files behind the task.
        shaping: One of those behind the shaping functions.
        files: Digests of the data files that the task's name and its arguments name.
        play: Figures of each step of some seeded episodes, as float32 in base64. It is empty
            where those do not repeat.
        since_step: Training before this step had other inputs.
    """

    declared: str
    code: str
    shaping: str
    files: dict[str, str]
    play: Annotated[str, AfterValidator(_checked_play)]
    since_step: int = 0

    @classmethod
    def of(cls, task: Task, settings: Settings, limit: int | None, earlier: str = "") -> Self:
        """As the task is now, in episodes of at most `limit` steps.

        Args:
            earlier: A stored `play`. One that equals it is known to repeat.
        """
        before = _file_digests(task.reference, settings)
        play = _play(task, settings, limit)
        repeats = play in ("", earlier) or not _diverge(
            play, _play(_rebuilt(task, settings), settings, limit)
        )
        declared = [(f.name, f.unit, f.free, f.log) for f in task.domain.catalogue().features]
        interface = Interface.of(task)
        rest = [interface.low, interface.high, interface.action_names, interface.safety]
        after = _file_digests(task.reference, settings)  # A file that the task writes is no input.
        return cls(
            declared=hashlib.sha256(json.dumps([declared, rest], default=str).encode()).hexdigest(),
            code=task_code(task.reference, settings),
            shaping=shaping_code(settings),
            files=dict(sorted(before.items() & after.items())),
            play=play if repeats else "",
        )

    def change_in_episodes(self, now: Self) -> str | None:
        """Why its episodes are no longer the same, as a clause; None if nothing shows that."""
        for name, digest in self.files.items():
            if now.files.get(name, digest) != digest:
                return f"the file given as {name} has other content"
        return "it plays seeded episodes differently" if _diverge(self.play, now.play) else None

    def change_in_task(self, now: Self) -> str | None:
        """That, or any other reason why its episodes may differ."""
        if change := self.change_in_episodes(now):
            return change
        if self.code and now.code and self.code != now.code:
            return "its code was edited"
        return "it declares other features or rules" if self.declared != now.declared else None

    def change_in_training(self, now: Self) -> str | None:
        """That, or a change in what the roles learn from."""
        edited = self.shaping and now.shaping and self.shaping != now.shaping
        return self.change_in_task(now) or ("its shaping was edited" if edited else None)


def task_code(reference: str | None, settings: Settings) -> str:
    """The digest of a task's code, with any that its arguments and others name. It runs none."""
    named = texts_in([reference, settings.task_args, settings.others])
    return code_digest(filter(names_code, named))


def shaping_code(settings: Settings) -> str:
    """The same for the shaping functions. It tells which role has which."""
    named = [getattr(settings, name) for name in Settings.tagged("function")]
    digests = [code_digest(texts_in(reference)) for reference in named]
    return ",".join(digests) if any(digests) else ""


def texts_in(value: Any) -> Iterator[str]:
    """Each text in a value, however deep in lists and dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def _file_digests(reference: str | None, settings: Settings) -> dict[str, str]:
    digests: dict[str, str] = {}
    for name, value in {
        "the task": reference,
        "others": settings.others,
        **settings.task_args,
    }.items():
        for text in texts_in(os.fspath(value) if isinstance(value, Path) else value):
            if os.path.isfile(text) and not text.endswith(".py"):  # noqa: PTH113 (any text)
                with suppress(OSError), Path(text).open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                    digests[name] = digests.get(name, "") + digest
    return digests


def _rebuilt(task: Task, settings: Settings) -> Task:
    """All batches share one simulator, which may have drawn its cases as it was built."""
    if task.batched and task.reference:
        with suppress(InputError):  # An argument was a live object.
            again = load_task(task.reference, settings.task_args, settings.max_episode_steps)
            return watched(again, settings.step_timeout)
    return task


def _play(task: Task, settings: Settings, limit: int | None) -> str:
    """Random actions within the safety rules. A slow task plays fewer steps, a failing one none."""
    from lookout.envs.sensing.env import SensingEnv  # It brings in Numba.

    rows, workers = (_ROWS, 0) if task.batched else (1, min(settings.workers, 1))
    actions, rng = ActionCoding(task.action_space), np.random.default_rng(0)
    figures: list[list[float]] = []
    with suppress(InputError, TaskError):  # Whoever uses the task meets the fault, and names it.
        spec = replace(
            ProblemSpec.of(task, action_mask=settings.action_mask), max_episode_steps=limit
        )
        with SensingEnv(task, spec, rows, workers) as sensing:
            sensing.seed(0)
            deadline = math.inf
            while len(figures) < _STEPS and time.monotonic() < deadline:
                step = sensing.advance(actions.random(rows, rng, sensing.known.allowed))
                parts = step.state, step.next_state, step.task_reward, step.ended
                figures.append([_projected(part) for part in parts])
                deadline = min(deadline, time.monotonic() + _SECONDS)  # The first may compile.
        return b64encode(np.array(figures, "<f4").tobytes()).decode()
    return ""


def _projected(values: Array) -> float:
    """One number that moves a little if the values do, whatever their size."""
    flat = np.ravel(values).astype(np.float64)
    tamed = np.arcsinh(flat if np.isfinite(flat).all() else np.nan_to_num(flat))
    weights = _WEIGHTS.take(np.arange(tamed.size) % len(_WEIGHTS))
    return float(tamed @ weights / math.sqrt(max(tamed.size, 1)))


def _diverge(first: str, second: str) -> bool:
    """A change opens a gap at once. Rounding opens a tiny one, which chaos may then widen."""
    widest = 0.0
    for one, other in zip(_figures(first), _figures(second), strict=False):
        gap = float(np.abs(one - other).max())
        if gap > _ROUNDING + _GROWTH * widest:
            return True
        widest = max(widest, gap)
    return False
