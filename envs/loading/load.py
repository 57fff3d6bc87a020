"""From whatever the user calls a task to a `Task`."""

import gc
import os
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import gymnasium as gym

from lookout.envs.base.errors import InputError
from lookout.envs.domains.options import step_count
from lookout.envs.loading.building import EnvFactory, explaining, factory_for, layers, time_limit
from lookout.envs.loading.gym_vec_task import GymVecTask
from lookout.envs.loading.importing import find_task, names_code, task_names
from lookout.envs.loading.native import native_form
from lookout.envs.loading.offered import as_offered, with_free_goal
from lookout.envs.loading.seats import SeatEnv, Seating
from lookout.envs.loading.spaces import MAX_FEATURES, features_of, require_supported_actions
from lookout.envs.loading.trial import CopyTrial
from lookout.envs.loading.vectors import MakeVector, OneLane, registered_vector, single_form
from lookout.envs.pixels.atari import Atari, game_of
from lookout.envs.pixels.gym_images import ImageEnvFactory, image_domain, shows_image
from lookout.envs.pixels.windows import Painter, PainterVecTask
from lookout.envs.records.settings import is_records
from lookout.envs.spec.catalogue import as_features
from lookout.envs.spec.domain import Domain
from lookout.envs.spec.safety import fitted
from lookout.envs.spec.simulator import Simulator, SimulatorVecTask
from lookout.envs.spec.task import AUTOMATIC, Copies, Task, VecTask
from lookout.envs.views.simulator_env import SimulatorEnv
from lookout.envs.workers.sharing import shared_batch
from lookout.envs.workers.vec_task import WorkerVecTask
from lookout.envs.workers.watchdog import WatchedVecTask, can_interrupt

__all__ = ["expecting", "load_task", "names_code", "task_names", "unwatched", "watched"]


def load_task(
    task: Any,
    options: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    timeout: float = 300,
    image: bool | None = None,
    offered: bool = True,
    seating: Seating | None = None,
) -> Task:
    """Find a task, build it once, and read what it declares.

    Args:
        task: A built-in or installed name, a Gymnasium id, `module:id`, `module:Name`,
            `file.py:Name` or `file.py`; or an environment, a `Simulator`, or a class or factory
            of either.
        options: Arguments for its constructor.
        max_episode_steps: Replaces the task's own limit.
        timeout: Seconds that a worker process may take over one step or reset of its copies.
        image: An environment's image is a frame, and not a feature for each pixel. By default
            that goes by its size and type.
        offered: An environment without features of its own gets the names that it offers, and a
            free goal.
        seating: Who plays whom, if it is a PettingZoo task.
    """
    if is_records(task):
        raise InputError("A table of records cannot stand in here. `lookout tasks FILE` shows one.")
    if isinstance(task, str | os.PathLike):
        name = os.fspath(task)
        with explaining(name):
            thing, reference = find_task(name)
    else:
        name, thing, reference = _name_of(task), task, None
    if game := game_of(thing, plain=image is False or "obs_type" in (options or {})):
        return _atari_task(name, reference, game, options or {}, max_episode_steps)
    with explaining(name):
        recipe = factory_for(name, thing, dict(options or {}))
    recipe = replace(recipe, seating=seating or Seating())

    made, make_vector = recipe.build(), None
    if isinstance(made, gym.vector.VectorEnv):
        recipe, make_vector = single_form(recipe, made, is_ours=made is not thing)
        made = recipe.build()
    make_vec: Callable[[int, int], VecTask]
    # `gymnasium.make` takes this argument for itself.
    if recipe.spec and max_episode_steps is None:
        max_episode_steps = recipe.options.get("max_episode_steps")
    limits = (recipe.spec.max_episode_steps if recipe.spec else None, time_limit(made))
    if isinstance(made, OneLane):
        limits = (None, _lane_limit(name, made, max_episode_steps))
    if simulator := _simulator_in(made):
        domain, action_space = _simulator_domain(name, simulator), simulator.action_space
        make_vec = partial(_simulator_vec_task, name, simulator)
    else:
        image = shows_image(made) if image is None else image
        recipe = ImageEnvFactory(**vars(recipe)) if image else recipe
        with closing(made):
            domain, action_space = _env_domain(made, image, offered), made.action_space
            limit = _first_limit((max_episode_steps, domain.max_episode_steps, *limits))
            trial = CopyTrial.of(name, made, limit, image)
        own_limit = max_episode_steps is not None or domain.max_episode_steps is not None
        make_vec = _GymVecTasks(
            *(replace(recipe, own_limit=own_limit), trial, timeout),
            make_vector=None if image else make_vector or registered_vector(recipe, limit),
            may_move=reference is not None,
        )
    require_supported_actions(action_space)
    is_own = action_space == getattr(getattr(made, "unwrapped", made), "action_space", None)
    if domain.action_names and is_own and not domain.named_actions(action_space):
        raise InputError(
            f"{name} has {len(domain.action_names)} action_names, but its actions are "
            f"{action_space}. Only a Discrete takes names, and one for each action."
        )

    limit = _first_limit((max_episode_steps, domain.max_episode_steps, *limits))
    catalogue = domain.catalogue()  # Refuses repeated names and bad prices now, not in training.
    safety = tuple(fitted(rule, catalogue, action_space) for rule in domain.safety)
    domain = replace(domain, max_episode_steps=limit, safety=safety)
    return Task(
        name=name,
        reference=reference,
        names_code=reference is not None and names_code(reference),
        domain=domain,
        action_space=action_space,
        batched=simulator is not None,
        make_vec=make_vec,
        copies=make_vec.copies if isinstance(make_vec, _GymVecTasks) else Copies,
        seat=made.seat if isinstance(made, SeatEnv) else None,
    )


def watched(task: Task, timeout: float, workers: int = 0) -> Task:
    """The same task, failing where a step or reset takes over `timeout` seconds, in any process.

    With `workers`, the trial of its copies too keeps its steps out of this process.
    """
    if task.cases:  # No code of the user's runs.
        return task
    if isinstance(task.make_vec, _GymVecTasks):
        make_vec = replace(task.make_vec, timeout=timeout)
        task = replace(task, make_vec=make_vec, copies=make_vec.copies)
        copies = partial(make_vec.copies, workers, watch=True)
        return replace(task, make_vec=_WatchedVecTasks(task, timeout, copies), copies=copies)
    return replace(task, make_vec=_WatchedVecTasks(task, timeout))


def unwatched(task: Task) -> Task:
    """For use in a user's own program, which Lookout must not interrupt or kill."""
    return task.make_vec.task if isinstance(task.make_vec, _WatchedVecTasks) else task


def expecting(task: Task, steps: float, unpaired: bool = False) -> Task:
    """The same task, for batches that will each take about so many steps.

    Where `workers` is `AUTOMATIC`, that decides how many processes share a batch.

    Args:
        unpaired: Their episodes take no options, and need not be the same for every pair. They
            may then be those of a native vector environment.
    """
    make = task.make_vec
    if isinstance(make, _WatchedVecTasks):
        return replace(task, make_vec=replace(make, task=expecting(make.task, steps, unpaired)))
    if isinstance(make, _GymVecTasks):
        return replace(task, make_vec=replace(make, steps=steps, unpaired=unpaired))
    return task


def _lane_limit(name: str, lane: OneLane, asked: int | None) -> int | None:
    if asked and lane.limit and asked > lane.limit:
        raise InputError(
            f"{name} is a vector environment that ends its episodes after {lane.limit:,} steps. "
            "For longer ones, give it that limit as it is built, as with --task-arg."
        )
    return lane.limit


def _name_of(thing: Any) -> str:
    spec = thing if isinstance(thing, gym.envs.registration.EnvSpec) else None
    if isinstance(thing, gym.Env | gym.vector.VectorEnv):
        spec, thing = thing.unwrapped.spec, thing.unwrapped
    return spec.id if spec else str(getattr(thing, "__name__", type(thing).__name__))


def _simulator_in(made: Any) -> Simulator | None:
    """The batched simulator that it is or shows, unless a wrapper changes what that does."""
    for layer in layers(made):
        if isinstance(layer, Simulator):
            return layer
        if type(layer) is SimulatorEnv:
            return layer.simulator
        if type(layer).__name__ not in ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker"):
            break
    return None


def _simulator_domain(name: str, simulator: Simulator) -> Domain:
    domain = getattr(simulator, "domain", None)
    if not isinstance(domain, Domain) or not domain.features:
        raise InputError(f"{name} needs an attribute `domain = lookout.Domain(features=[...])`.")
    if not hasattr(simulator, "action_space"):
        raise InputError(f"{name} needs an attribute `action_space`.")
    if len(domain.features) > MAX_FEATURES:
        raise InputError(
            f"{name} has {len(domain.features):,} features; Lookout takes up to {MAX_FEATURES:,}."
        )
    return replace(domain, features=as_features(domain.features))


def _env_domain(env: gym.Env[Any, Any], image: bool, offered: bool) -> Domain:
    declared = (getattr(layer, "domain", None) for layer in layers(env))
    domain = next((found for found in declared if isinstance(found, Domain)), Domain())
    offered = offered and not (domain.features or domain.measurements)
    if image:
        domain = image_domain(env, domain)
        *numbers, frame = domain.catalogue().features
        return replace(domain, features=(*with_free_goal(numbers), frame)) if offered else domain
    features = features_of(env, domain.features)
    return replace(domain, features=as_offered(env, features) if offered else tuple(features))


def _atari_task(
    name: str, reference: str | None, game: Atari, options: Mapping[str, Any], limit: int | None
) -> Task:
    with explaining(name):
        game = game.with_options(name, options)
        domain, action_space = game.domain, game.action_space
    return Task(
        name=name,
        reference=reference,
        names_code=reference is not None and names_code(reference),
        domain=replace(domain, max_episode_steps=_first_limit((limit, domain.max_episode_steps))),
        action_space=action_space,
        batched=False,
        make_vec=game.batch,
    )


def _first_limit(limits: tuple[int | None, ...]) -> int | None:
    limit = next((limit for limit in limits if limit is not None), None)
    return None if limit is None else step_count("max_episode_steps", limit)


def _simulator_vec_task(name: str, simulator: Simulator, size: int, workers: int) -> VecTask:
    kind = PainterVecTask if isinstance(simulator, Painter) else SimulatorVecTask
    return kind(simulator, size, name)


@dataclass(frozen=True)
class _GymVecTasks:
    """Builds batches of an environment. `expecting` explains `steps` and `unpaired`.

    Attributes:
        may_move: It is no live object, whose owner might look for what its copies leave behind.
    """

    recipe: EnvFactory
    trial: Callable[..., CopyTrial]
    timeout: float
    make_vector: MakeVector | None
    may_move: bool
    steps: float = 0
    unpaired: bool = False
    tried: list[Copies] = field(default_factory=list)  # Shared with its `replace`d forms

    def __call__(self, size: int, workers: int) -> VecTask:
        copies = self.copies(workers)
        if copies.size:
            gc.collect()  # Closed copies that refer to themselves still hold their memory.
        name, make_env = self.recipe.name, self.recipe.make_env
        if copies.repeatable and not (copies.remembers or copies.apart):
            make_vector = self.make_vector if self.unpaired else None
            if make_vector and (native := native_form(name, make_vector, make_env)):
                return native(size)
            if workers == AUTOMATIC and self.may_move:
                return shared_batch(name, make_env, size, self.steps, self.timeout)
        return self._make(size, size if copies.apart else workers, size * copies.in_order)

    def copies(self, workers: int = 0, watch: bool = False) -> Copies:
        workers = max(workers, 0)

        def make(size: int, workers: int) -> VecTask:
            build = partial(self._make, size, workers)
            return _watching(self.recipe.name, build, size, self.timeout, watch and not workers)

        if not self.tried:
            self.tried.append(self.trial(make=make, workers=min(workers, 1)).run())
        return self.tried[0]

    def _make(self, size: int, workers: int, stride: int = 0) -> VecTask:
        name, make_env = self.recipe.name, self.recipe.make_env
        if workers > 0:
            return WorkerVecTask(name, make_env, size, workers, self.timeout, stride)
        return GymVecTask(name, make_env, size, stride=stride)


@dataclass(frozen=True)
class _WatchedVecTasks:
    task: Task
    timeout: float
    copies: Callable[[], Copies] = Copies

    def __call__(self, size: int, workers: int) -> VecTask:
        plain = self.task.make_vec
        may_be_native = isinstance(plain, _GymVecTasks) and plain.unpaired and plain.make_vector
        stays_here = self.task.batched or may_be_native
        in_workers = self.copies().apart or (workers > 0 and not stays_here)
        make = partial(self.task.make_vec, size, workers)
        return _watching(self.task.name, make, size, self.timeout, not in_workers)


def _watching(
    name: str, make: Callable[[], VecTask], size: int, timeout: float, wanted: bool
) -> VecTask:
    if wanted and can_interrupt():
        return cast(VecTask, WatchedVecTask(name, make, size, timeout))
    return make()
