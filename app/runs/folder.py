"""The run folder: describing and claiming a new one, locking it, and opening it again."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from pydantic import ValidationError

from lookout import __version__
from lookout.app.config.features import relabelled
from lookout.app.config.records import records_task
from lookout.app.config.seating import seating_for
from lookout.app.config.settings import Settings
from lookout.app.config.values import checked
from lookout.app.display.console import warn
from lookout.app.runs import trust
from lookout.app.runs.files import write_atomically
from lookout.app.runs.fingerprint import Fingerprint
from lookout.app.runs.record import FORMAT_VERSION, Record
from lookout.app.runs.sources import forget_edited
from lookout.app.runs.trust import require_trust
from lookout.envs.base.errors import InputError, damaged, suggestion
from lookout.envs.loading.load import load_task, watched
from lookout.envs.records.settings import Unseen, is_records
from lookout.envs.spec.problem import ProblemSpec
from lookout.envs.spec.task import Task

SOLVE_FILE, SOLVE_FORMAT = "solve.json", 1
_LOCK = ".lock"
# All that `train` writes before run.json, each perhaps as a partial file.
_FIRST_FILES = re.compile(r"\.?(step-0+\.pt|best\.(pt|npz)|settings\.json|run\.json)(\.partial)?")


@dataclass(frozen=True)
class RunFolder:
    """A run's place on disk, with the record and the settings that it holds."""

    path: Path
    record: Record
    settings: Settings

    @classmethod
    def open(cls, run: str | os.PathLike[str]) -> Self:
        """Read a run's description, or that of a solve's answer. No code that it names is run."""
        path = Path(run).expanduser()
        if is_solve(path):
            path = _answer_in(path)
        if not os.path.isfile(path / "run.json"):  # noqa: PTH113 (false, too, for a bad name)
            raise InputError(_why_no_run(path))
        with reading(path / "run.json", FORMAT_VERSION) as saved:
            record = Record.model_validate(saved)
        with reading(path / "settings.json") as saved:
            return cls(path, record, Settings.model_validate(saved))

    @property
    def summary_path(self) -> Path:
        """It exists only while the run is finished."""
        return self.path / "summary.json"

    def amended(self, **changes: Any) -> Self:
        """With other settings, in memory only. None leaves one as it is."""
        update = {key: checked(key, value) for key, value in changes.items() if value is not None}
        return replace(self, settings=self.settings.model_copy(update=update))

    def write(self) -> None:
        """run.json goes last: a folder that has it is a whole run."""
        for name, model in (("settings.json", self.settings), ("run.json", self.record)):
            text = json.dumps(model.model_dump(), indent=2)
            write_atomically(self.path / name, f"{text}\n".encode())

    def load_task(
        self,
        given: Any = None,
        task_args: Mapping[str, Any] | None = None,
        max_episode_steps: int | None = None,
        trust: bool = False,
        others: str | None = None,
    ) -> Task:
        """The run's task, or one `given` in its place, if the run's pair fits it."""
        task = self.build_task(given, task_args, max_episode_steps, trust, others)
        if difference := self.record.difference(task, may_rename=given is not None):
            unchanged = given is None and not task_args
            problem = "has changed since" if unchanged else "does not have the spaces on which"
            raise InputError(f"{task.name} {problem} {self.path} was trained: {difference}.")
        return watched(task, self.settings.step_timeout)

    def build_task(
        self,
        given: Any = None,
        task_args: Mapping[str, Any] | None = None,
        max_episode_steps: int | None = None,
        trust: bool = False,
        others: str | None = None,
    ) -> Task:
        """The same, whether or not the pair fits it."""
        record, settings = self.record, self.settings
        if given is None and record.task is None:
            raise InputError(
                f"{self.path} was trained on a live Python object, {record.task_name}. "
                "Give it again: task=... in Python, or --task file.py:Name."
            )
        if not trust:
            require_trust(self.path, record, settings, task_is_given=given is not None)
        arguments = dict(task_args or {})
        if self.takes_own_arguments(given):
            arguments = settings.task_args | arguments
            if missing := [name for name in record.live_arguments if name not in arguments]:
                raise InputError(
                    f"The task arguments {', '.join(missing)} of {self.path} were Python objects. "
                    "Give them again in task_args."
                )
        limit = max_episode_steps or settings.max_episode_steps
        source = record.task if given is None else given
        if settings.label and is_records(source):
            features = [feature.restored() for feature in record.features]
            chosen = dict(settings) | {"task_args": arguments, "max_episode_steps": limit}
            return records_task(source, chosen, features, record.interface.action_names)
        image = any(feature.shape for feature in record.features)
        forget_edited()
        seating = seating_for(settings.seat, others or settings.others)
        task = load_task(
            source, arguments, limit, image=image, offered=record.offered, seating=seating
        )
        try:
            return relabelled(task, settings)
        except InputError:
            if given is None:
                raise
            return task  # A variant may call its features otherwise. The record has the run's.

    def fingerprint_of(self, task: Task) -> Fingerprint:
        """As the run's task is now, to compare with the record's."""
        then, limit = self.record.fingerprint, self.record.max_episode_steps
        return Fingerprint.of(task, self.settings, limit, then.play if then else "")

    def require_same_cases(self, task: Task, now: Fingerprint) -> None:
        """Refuse changed records: split anew, their test cases would include some of training."""
        then = self.record.fingerprint if task.cases and not self.settings.split else None
        if then and then.model_copy(update={"files": {}}).change_in_episodes(now):
            raise InputError(
                f"{task.name} does not hold the cases that {self.path} was trained on, so it "
                "is no longer known which were held out. Give that table as --task, score new "
                "cases with `lookout eval --records FILE`, or train again."
            )

    def check_rules(self, task: Task, chosen: bool, warn: Callable[[str], None]) -> None:
        """Refuse a task that lacks safety rules of training, unless the user has `chosen` it."""
        if lost := self.record.interface.rules_lost(task):
            problem = (
                f"{task.name} lacks safety rules that {self.path} was trained with: "
                f"{', '.join(lost)}."
            )
            if not chosen:
                raise InputError(
                    f"{problem} Restore them, or accept that by naming the task: --task, or "
                    "task=... in Python."
                )
            warn(problem)

    def takes_own_arguments(self, given: Any) -> bool:
        """Whether `given` is the run's task, perhaps moved, and not a variant or an instance."""
        if given is None:
            return True
        if is_records(given):  # Its fingerprint tells whether it is the same table.
            return not isinstance(given, Unseen)
        if not isinstance(given, str | os.PathLike):
            return callable(given) and self.record.task is None
        own = self.record.task or self.record.task_name
        name = os.fspath(given)
        if name.endswith(".py"):
            return Path(name).name == Path(own.rpartition(":")[0]).name
        return name.rpartition(":")[2] == own.rpartition(":")[2]


def require_trusted_config(config: Any, flags: Mapping[str, Any]) -> None:
    """Refuse the settings.json of someone else's run, if it names code that no flag replaces."""
    path = Path(config or "").expanduser().resolve()
    if path.name == "settings.json" and (path.parent / "run.json").is_file():
        folder = RunFolder.open(path.parent)
        used = {name: value for name, value in folder.settings if name not in flags}
        replaced = flags.get("task_args") or {}
        used["task_args"] = {
            k: v for k, v in folder.settings.task_args.items() if k not in replaced
        }
        if trust.named_code(None, Settings.model_construct(**used)):
            require_trust(folder.path, folder.record, folder.settings, task_is_given=True)


def require_unused(path: Path) -> None:
    """Refuse to put a new run where anything is."""
    try:
        used = path.exists() and (not path.is_dir() or any(path.iterdir()))
        used = used and not _is_false_start(path)
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}.") from None
    if used and (path / "run.json").exists():
        raise InputError(
            f"{path} already holds a run. Choose another --out, or go on with `lookout resume`."
        )
    if used:
        raise InputError(f"{path} exists and is not an empty folder. Choose another --out.")


@contextmanager
def claimed(out: Path | None, task_name: str) -> Iterator[Path]:
    """Create and lock the folder of a new run: `out`, or else a fresh one under runs/."""
    try:
        path = out or _fresh_folder(task_name)
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {out or 'runs'}: {error.strerror}.") from None
    with locked(path):
        require_unused(path)
        yield path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The operating system holds the lock, and drops it when the process ends in any way."""
    lock = FileLock(path / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot write in {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def is_solve(path: Path) -> bool:
    """Whether `lookout solve` made this folder."""
    return os.path.isfile(path / SOLVE_FILE)  # noqa: PTH113 (false, too, for a bad name)


def _answer_in(solve: Path) -> Path:
    with reading(solve / SOLVE_FILE, SOLVE_FORMAT) as saved:
        if saved["answer"] is None:
            raise InputError(f"{solve} has no answer yet. Run the same `lookout solve` again.")
        answer: Path = solve / saved["answer"]
        if not answer.resolve().is_relative_to(solve.resolve()):
            raise ValueError("its answer is outside the folder")
        return answer


def _why_no_run(path: Path) -> str:
    from lookout.evaluation.sweeps import is_study  # Slow to import, and `train` does not need it.

    if _is_false_start(path):
        return (
            f"{path} was stopped before its first step, so there is nothing to go on from. Run the "
            "same `lookout train` again."
        )
    if is_study(path):
        trials = sorted(found.parent for found in path.glob("*/*/run/run.json"))
        example = f" Name one of its runs, such as {trials[0]}." if trials else ""
        return f"{path} holds a sweep, not one run.{example}"
    nearby = [str(found.parent) for at in (path.parent, path) for found in at.glob("*/run.json")]
    advice = f" {suggestion(str(path), sorted(nearby))}" if nearby else ""
    return f"{path} is not a run folder: it holds no run.json.{advice}"


def _is_false_start(path: Path) -> bool:
    """Whether it holds only what a `train` wrote that has not got as far as run.json."""
    try:
        names = {entry.name for entry in path.iterdir()}
        if _LOCK not in names or "run.json" in names:
            return False
        if "checkpoints" not in names:
            return names == {_LOCK}
        names |= {entry.name for entry in (path / "checkpoints").iterdir()}
    except (OSError, ValueError):
        return False
    return all(map(_FIRST_FILES.fullmatch, names - {_LOCK, "checkpoints"}))


def _fresh_folder(task_name: str) -> Path:
    label = Path(task_name.rpartition(":")[2]).name.removesuffix(".py")
    label = re.sub(r"\W+", "-", label).strip("-").lower()[:60] or "run"
    stem = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir()
            break
        except FileExistsError:
            continue
    return path


@contextmanager
def reading(path: Path, newest: int | None = None) -> Iterator[Any]:
    """A stored JSON file, in a format up to the `newest`. Any damage becomes one message."""
    try:
        saved = json.loads(path.read_bytes())
        if newest is not None and saved["format_version"] > newest:
            raise InputError(
                f"{path.parent} has format version {saved['format_version']}, and Lookout "
                f"{__version__} reads up to version {newest}. Upgrade Lookout."
            )
        yield saved
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        raise damaged(path, error.errors()[0]) from None
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}.") from None


def described(
    task: Task, spec: ProblemSpec, settings: Settings, live_shaping: list[str]
) -> tuple[Record, Settings]:
    """The record and the settings as the folder will hold them, without live objects."""
    record = Record.of(task, spec, sys.argv)
    record.live_shaping = live_shaping
    record.fingerprint = Fingerprint.of(task, settings, spec.max_episode_steps)
    arguments = {}
    for name, value in settings.task_args.items():
        try:
            arguments[name] = json.loads(json.dumps(value))
            survives = arguments[name] == _tuples_as_lists(value)  # Not so where keys are numbers
        except (TypeError, ValueError):
            survives = False
        if not survives:
            arguments.pop(name, None)
            record.live_arguments.append(name)
    settings = settings.model_copy(update={"task_args": arguments})
    record.signature = trust.sign(task.reference, settings)
    if record.signature is None and trust.named_code(task.reference, settings):
        warn(
            "Lookout cannot keep a key in your state folder, so opening this run will need "
            "--trust. To avoid that, set XDG_STATE_HOME to a folder that you can write."
        )
    return record, settings


def _tuples_as_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples_as_lists(item) for key, item in value.items()}
    return [_tuples_as_lists(item) for item in value] if isinstance(value, list | tuple) else value
