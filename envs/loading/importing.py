"""Imports the user's files and modules, and finds the task in them."""

import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial, reduce
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from lookout.envs.base.errors import InputError, suggestion, unknown
from lookout.envs.domains import BUILT_IN, GYMNASIUM_IDS
from lookout.envs.loading import dm_control
from lookout.envs.loading.old_gym import looks_like_env
from lookout.envs.records.settings import is_records
from lookout.envs.spec.simulator import Simulator

ENTRY_POINT_GROUP = "lookout.tasks"

# Packages that register their ids only when imported, by how those ids begin.
_ID_PROVIDERS = {
    "ALE/": "ale_py",
    "BabyAI-": "minigrid",
    "MiniGrid-": "minigrid",
    "mpe/": "mpe2",
    "Vizdoom": "vizdoom.gymnasium_wrapper",
}
# In "/project/./tasks/pump.py" the module is `tasks.pump`, although `tasks` has no __init__.py.
_ROOT_MARK = "/./"
_TASK_TYPES = gym.Env | gym.vector.VectorEnv | Simulator

_task_folders: set[Path] = set()
_ids_registered_by: dict[Path, list[str]] = {}


def task_names() -> list[str]:
    """The built-in tasks, then those of installed packages."""
    installed = sorted(entry_points(group=ENTRY_POINT_GROUP).names)
    return list(dict.fromkeys([*BUILT_IN, *installed]))


def names_code(reference: str) -> bool:
    """Whether loading this reference runs a file or module that it names. Imports nothing."""
    return (":" in reference or reference.endswith(".py")) and not is_records(reference)


def find_task(text: str) -> tuple[Any, str]:
    """What a TASK text names, and the text that names it from any working directory."""
    if dm_control.names_dm_control(text):
        dm_control.import_shimmy()
    if not names_code(text):
        return _find_by_name(text), text
    place, _, member = (text, "", "") if text.endswith(".py") else text.rpartition(":")
    if place.endswith(".py"):
        module, place = import_file(place)
    elif re.fullmatch(r"\w+(\.\w+)*", place):
        module, place = import_module(place)
    else:
        raise InputError(f"{text!r} is neither module:Name nor path/to/file.py:Name.")
    member = member or _only_task(module, place)
    return _member(module, member, place), f"{place}:{member}"


def _find_by_name(name: str) -> Any:
    if name in GYMNASIUM_IDS:
        name, _ = GYMNASIUM_IDS[name]
    if name in BUILT_IN:
        return resolve_name(BUILT_IN[name])
    for installed in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return installed.load()
    for prefix, provider in _ID_PROVIDERS.items():
        if name.startswith(prefix) and name not in gym.registry:
            importlib.import_module(provider)
    # The older ids of Atari games, such as Pong-v4, have no prefix.
    if re.fullmatch(r"[A-Z][\w-]+-v[04]", name) and not _registration(name):
        with nullcontext() if "NoFrameskip" in name else suppress(ModuleNotFoundError):
            importlib.import_module("ale_py")
    if "/" in name and name not in gym.registry:  # As in classic/tictactoe-v3
        importlib.import_module("pettingzoo")
    if spec := _registration(name):
        return spec
    error = unknown("task", name, [*task_names(), *GYMNASIUM_IDS, *gym.registry, *_games()])
    if re.search(r"[-_]v\d+$", name):
        raise InputError(f"{error} If a package registers that id, name it too: module:{name}")
    raise error


def _registration(env_id: str) -> Any:
    """The spec of an id in Gymnasium or the old `gym`, or what builds a PettingZoo task."""
    if game := _games().get(re.sub(r"_v(?=\d+$)", "-v", env_id)):
        return game.make
    if (spec := gym.registry.get(env_id)) and spec.namespace == dm_control.NAMESPACE:
        create: Any = spec.entry_point
        create = load_env_creator(create) if isinstance(create, str) else create
        return replace(spec, entry_point=partial(dm_control.make_by_id, create))
    old_registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    return spec or getattr(old_registry, "env_specs", old_registry).get(env_id)


def _games() -> dict[str, Any]:
    """PettingZoo's specs by id, if it is imported. A parallel form needs fewer calls for a step."""
    package = sys.modules.get("pettingzoo")
    return {**getattr(package, "aec_registry", {}), **getattr(package, "parallel_registry", {})}


def _member(module: ModuleType, member: str, place: str) -> Any:
    try:
        found = reduce(getattr, member.split("."), module)
    except AttributeError:
        if spec := _registration(member):
            return spec
    else:  # A PettingZoo task is a module, such as mpe2's simple_tag_v4.
        makers = ("parallel_env", "env") if isinstance(found, ModuleType) else ()
        return next((getattr(found, name) for name in makers if hasattr(found, name)), found)
    choices = task_choices(module) or [*gym.registry, *_games()]
    raise InputError(f"{place} defines no task {member!r}. {suggestion(member, choices)}")


def _only_task(module: ModuleType, place: str) -> str:
    choices = task_choices(module)
    if all(inspect.isfunction(getattr(module, choice, None)) for choice in choices):
        _refuse_unfinished_simulator(module, place)
    if not choices:
        raise InputError(f"{place} defines no Gymnasium environment and no lookout.Simulator.")
    if len(choices) > 1:
        raise InputError(
            f"{place} defines several tasks: {', '.join(choices)}. "
            f"Name one, as in {place}:{choices[0]}"
        )
    return choices[0]


def _refuse_unfinished_simulator(module: ModuleType, place: str) -> None:
    """One that lacks a method is no task, and the file's rules would be offered in its place."""
    for name, thing in vars(module).items():
        own = inspect.isabstract(thing) and thing.__module__ == module.__name__
        if own and issubclass(thing, Simulator):
            missing = " and ".join(f"`{method}`" for method in sorted(thing.__abstractmethods__))
            raise InputError(f"The simulator {name} in {place} does not define {missing}.")


def import_file(text: str) -> tuple[ModuleType, str]:
    """Import a Python file; also give the path that finds it from any folder."""
    path = Path(text).expanduser().resolve()
    if not path.is_file():
        nearby = sorted(file.name for file in path.parent.glob("*.py"))
        raise InputError(f"There is no file {path}. {suggestion(path.name, nearby)}")
    root = Path(text.partition(_ROOT_MARK)[0]).resolve() if _ROOT_MARK in text else None
    if root is None or root not in path.parents:
        root = _package_root(path)
    parts = path.relative_to(root).with_suffix("").parts
    name = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)

    ids_before = set(gym.registry)
    with _importing_from(root):
        if "." not in path.stem and _is_free(name.partition(".")[0], root):
            module = importlib.import_module(name)
        else:
            module = _import_under_another_name(path)
    _ids_registered_by.setdefault(path, [id for id in gym.registry if id not in ids_before])
    return module, _portable_path(path, root)


def import_module(name: str) -> tuple[ModuleType, str]:
    """Import an installed module or one in the working directory; also say what finds it again."""
    here = Path.cwd().resolve()
    stem = here.joinpath(*name.split("."))
    for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
        if path.is_file():
            return import_file(_portable_path(path, here))
    return importlib.import_module(name), name


def task_choices(module: ModuleType) -> list[str]:
    """The names and ids of the tasks that a module seems to define, the likeliest kind only."""
    public = {name: thing for name, thing in vars(module).items() if not name.startswith("_")}
    own = {n: t for n, t in public.items() if getattr(t, "__module__", "") == module.__name__}
    ids = _ids_registered_by.get(Path(module.__file__ or "").resolve(), [])
    classes = [name for name, thing in own.items() if _is_task_class(thing)]
    instances = [n for n, thing in public.items() if isinstance(thing, _TASK_TYPES)]
    functions = [name for name, thing in own.items() if inspect.isfunction(thing)]
    # An id is the better name for its class, because it carries the time limit.
    return (ids if len(ids) >= len(classes) else []) or classes or instances or functions


def _is_task_class(thing: object) -> bool:
    if not isinstance(thing, type) or inspect.isabstract(thing) or not looks_like_env(thing):
        return False
    is_wrapper = issubclass(thing, gym.Wrapper | gym.vector.VectorWrapper)
    return not is_wrapper or "env" not in inspect.signature(thing).parameters


def _package_root(path: Path) -> Path:
    root = path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root = root.parent
    return root


def _portable_path(path: Path, root: Path) -> str:
    if root == _package_root(path):
        return str(path)
    return f"{root}{_ROOT_MARK}{path.relative_to(root)}"


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Search `folder` first for now, and last afterwards: for imports inside functions."""
    _forget_namesakes(folder)
    _task_folders.add(folder)
    importlib.invalidate_caches()
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def _forget_namesakes(folder: Path) -> None:
    """Two projects may each have a `model.py`: drop an earlier task's, so that this one's loads."""
    others = _task_folders - {folder}
    for top in sys.modules.keys() & {entry.name.partition(".")[0] for entry in folder.iterdir()}:
        if _folder_of(top) in others and PathFinder.find_spec(top, [str(folder)]):
            for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                del sys.modules[name]


def _folder_of(top: str) -> Path | None:
    """The folder from which a loaded top-level module or package was imported."""
    spec = getattr(sys.modules.get(top), "__spec__", None)
    if spec is None:
        return None
    place = next(iter(spec.submodule_search_locations or ()), spec.has_location and spec.origin)
    return Path(place).parent.resolve() if place else None


def _is_free(top: str, root: Path) -> bool:
    if top in sys.modules:
        return _folder_of(top) == root
    return top not in sys.stdlib_module_names


def _import_under_another_name(path: Path) -> ModuleType:
    name = f"lookout_task_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        # Dataclasses and pickle look the module up by name.
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
