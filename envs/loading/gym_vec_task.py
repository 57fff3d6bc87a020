"""The `VecTask` of plain Gymnasium environments, stepped one after another in this process.

Each copy gets its own randomness. `reset(seed=...)` reaches only `self.np_random`, but people also
draw from generators of their own and from the global `np.random` and `random`, whose sequence would
then depend on which copies share a process.
"""

import copy
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import product
from types import BuiltinMethodType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from numpy.random import mtrand

from lookout.envs.base.arrays import Array, Bools, Floats, Ints
from lookout.envs.base.errors import InputError, at_step, failure
from lookout.envs.loading.masks import MaskReader
from lookout.envs.loading.old_gym import five_values, split_reset
from lookout.envs.loading.spaces import Flattener
from lookout.envs.spec.labels import Labels, as_column, labels_by_row
from lookout.envs.spec.task import ResetOptions, Transition, VecTask, rendered

MakeEnv = Callable[[], gym.Env[Any, Any]]
COPY_NUMBER = ContextVar("copy_number", default=0)
"""The row of the copy that is being built, for a recipe whose copies differ."""

_SEARCH_DEPTH = 3  # attributes of attributes of attributes, not counting wrappers
_LONGEST_SEARCHED = 64  # longer lists and dictionaries hold data, not parts of a model
_NUMBERS = {float, int, np.float64, np.float32, np.int64}
_NO_INFO: Mapping[str, Any] = MappingProxyType({})
_SEEDING_CALLS = {"seed", "default_rng", "RandomState", "Random"}


class GymVecTask(VecTask):
    """`size` environments. `first_row` is their place in a batch that workers share.

    With a `stride`, the size of that batch, each takes its turn in a series of episodes that all of
    them would serve alike: it resets past those that belong to the other rows.
    """

    def __init__(
        self, name: str, make_env: MakeEnv, size: int, first_row: int = 0, stride: int = 0
    ) -> None:
        self.name = name
        self.size = size
        self.envs: list[gym.Env[Any, Any]] = []
        self._first_row = first_row
        try:
            self._build(make_env)
        except BaseException:
            self.close()
            raise
        first = self.envs[0]
        self._observation_space = first.observation_space
        self._action_dtype = first.action_space.dtype
        self.flattener = Flattener(first.observation_space)
        self._uses_random = imports_random(first)
        self._seed_every_reset = seeds_itself_in_reset(first)
        self._infos: list[Mapping[str, Any]] = [{} for _ in range(size)]
        self._steps = np.zeros(size, np.int64)
        self._masks, self._ended = MaskReader(name, self.envs), np.zeros(size, bool)
        self._streams: list[Streams] = []
        self._unseeded: set[int] = set()
        self._admitted: Sequence[ResetOptions] = ()
        self._first_states: dict[int, Floats] = {}  # Of the admitted episodes
        self._idle: set[int] = set()
        self._stride = stride
        self._to_skip = [first_row + row if stride else 0 for row in range(size)]

    def seed(self, seed: int) -> None:
        self._streams = [Streams(seed, self._first_row + row) for row in range(self.size)]
        self._unseeded = set(range(self.size))
        self._admitted, self._first_states, self._idle = (), {}, set()

    def admit(self, options: Sequence[ResetOptions]) -> None:
        # Idle rows save time. They also keep an environment that goes through a list of patients
        # from getting further along it under one pair than under another.
        self._admitted = options

    def reset(self, rows: Ints) -> Floats:
        if not self._streams:
            self.seed(0)
        state = np.empty((len(rows), self.flattener.size))
        with borrowed_globals(self._uses_random):
            try:
                for place, row in enumerate(rows.tolist()):
                    if row in self._first_states:
                        self._idle.add(row)
                        state[place] = self._first_states[row]
                        continue
                    self.flattener.write(self._reset_one(row), state, place)
                    if self._admitted:
                        self._first_states[row] = state[place].copy()
            except Exception as error:
                raise failure(self.name, "in reset", error) from error
        self._steps[rows] = self._ended[rows] = 0
        return state

    def step(self, actions: Array) -> Transition:
        state = np.empty((self.size, self.flattener.size))
        rewards: list[SupportsFloat] = []
        ended, cut = np.zeros((2, self.size), bool)
        write, infos, uses_random = self.flattener.write, self._infos, self._uses_random
        # `astype` copies, so an environment may change its action or keep it.
        typed = actions.astype(self._action_dtype)
        if typed.dtype.kind != "f" == actions.dtype.kind and (typed != actions).any():
            typed = actions.copy()  # As SB3 does, leave it to the task how 2.8 becomes whole.
        turns = zip(self.envs, self._streams, typed, strict=True)
        row, idle, set_global_bits = 0, self._idle, mtrand.set_bit_generator
        with borrowed_globals(uses_random):
            try:
                for row, (env, streams, action) in enumerate(turns):
                    if row in idle:
                        state[row] = self._first_states[row]
                        rewards.append(0.0)
                        continue
                    if uses_random:
                        streams.become_global(also_python=True)
                    else:
                        set_global_bits(streams.numpy_bits)
                    result = env.step(action)
                    if type(result) is not tuple or len(result) != 5:
                        result = five_values(result)
                    observation, reward, terminated, truncated, info = result
                    write(observation, state, row)
                    infos[row] = dict(info) if info else _NO_INFO
                    rewards.append(
                        reward if type(reward) in _NUMBERS else _number(reward, "the reward")
                    )
                    if terminated is not False:
                        ended[row] = _number(terminated, "terminated")
                    if truncated is not False:
                        cut[row] = _number(truncated, "truncated")
            except Exception as error:
                raise failure(self.name, at_step(self._steps[row : row + 1]), error) from error
        self._steps += 1
        self._ended = ended | cut
        # With both flags set the episode is over for good, and nothing may be bootstrapped.
        return Transition(state, np.array(rewards, np.float64), ended, cut & ~ended)

    def frames(self) -> Array:
        """Of environments that keep their image aside."""
        return np.stack([env.get_wrapper_attr("frame") for env in self.envs])

    def action_masks(self) -> Bools:
        """Each row's valid actions, [B, A]."""
        return self._masks(self._infos, self._idle.union(np.flatnonzero(self._ended).tolist()))

    def info(self, keys: Sequence[str]) -> dict[str, Array]:
        return {
            key: as_column([plain_value(info.get(key)) for info in self._infos]) for key in keys
        }

    def info_keys(self) -> list[str]:
        offered = dict.fromkeys(key for info in self._infos for key in info)
        return [key for key in offered if isinstance(key, str)]

    def labels(self) -> Labels:
        """What each row's latest `info` holds under "labels", for probes."""
        try:
            return labels_by_row(self._infos)
        except Exception as error:
            raise failure(self.name, f"to give its labels {at_step(self._steps)}", error) from error

    def render(self, row: int) -> Array:
        remedy = "It needs render_mode='rgb_array', in which `render` returns an image."
        return rendered(self.name, self.envs[row].render, remedy)

    def close(self) -> None:
        while self.envs:
            with suppress(Exception):  # A broken environment must not hide why it broke.
                self.envs.pop().close()

    def _build(self, make_env: MakeEnv) -> None:
        with borrowed_globals(also_python=True):
            for row in range(self.size):
                Streams(0, self._first_row + row).become_global(also_python=True)
                token = COPY_NUMBER.set(self._first_row + row)
                try:
                    self.envs.append(make_env())
                finally:
                    COPY_NUMBER.reset(token)
        cores = [getattr(env.unwrapped, "old", env.unwrapped) for env in self.envs]
        # Spaces that belong to a class would `sample` for all copies from one stream.
        for core, name in product(cores, ("observation_space", "action_space")):
            with suppress(AttributeError):
                setattr(core, name, copy.deepcopy(getattr(core, name)))
        if len(set(map(id, cores))) < self.size:
            raise InputError(
                f"The factory of {self.name} returns the same environment every time. "
                "Build a new one in each call, or pass the environment itself."
            )

    def _reset_one(self, row: int) -> Any:
        env, streams = self.envs[row], self._streams[row]
        streams.become_global(self._uses_random)
        seed = streams.next_seed() if self._seed_every_reset or row in self._unseeded else None
        if row in self._unseeded:
            self._unseeded.remove(row)
            env.observation_space.seed(streams.next_seed())
            env.action_space.seed(streams.next_seed())
            streams.reseed_generators(env)
        for _ in range(self._to_skip[row]):
            env.reset(seed=streams.next_seed())
        self._to_skip[row] = max(self._stride - 1, 0)
        options: Any = self._admitted[row] if self._admitted else None
        result = env.reset(seed=seed, options=options) if options else env.reset(seed=seed)
        observation, self._infos[row] = split_reset(result, self._observation_space)
        return observation


def _number(value: Any, what: str) -> float:
    if isinstance(value, int | np.generic):
        return float(value)
    try:
        return float((value if hasattr(value, "item") else np.asarray(value)).item())
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(f"{what} must be one number, not {value!r}") from None


def plain_value(value: object) -> float | str:
    """An `info` value as a number or text; NaN if it is absent or neither."""
    if isinstance(value, float):
        return value
    try:  # Arrays and tensors of any library have `item`.
        plain: Any = value.item() if hasattr(value, "item") else value
        return plain if isinstance(plain, str) else float(plain)
    except (TypeError, ValueError, RuntimeError):
        return np.nan


class Streams:
    """The random streams of one copy. They depend on the seed and the row alone."""

    def __init__(self, seed: int, row: int) -> None:
        ours, theirs = np.random.SeedSequence(seed, spawn_key=(row,)).spawn(2)
        # A used copy holds more generators than a new one, which must not shift its other seeds.
        self._seeds, self._held = map(random.Random, ours.generate_state(2, np.uint64).tolist())
        self.numpy_bits = np.random.MT19937(theirs)

    def next_seed(self) -> int:
        """From a stream of its own, which draws nothing from the task's."""
        return self._seeds.getrandbits(31)  # ALE refuses larger ones.

    def become_global(self, also_python: bool) -> None:
        """Let the global generators serve this copy. Call it within `borrowed_globals`."""
        mtrand.set_bit_generator(self.numpy_bits)
        if also_python:
            random.seed(self._seeds.getrandbits(64))  # Cheaper than swapping 625 words of state.

    def reseed_generators(self, env: object) -> None:
        """Reseed the generators that an environment holds. A copied one has its original's."""
        for part in _parts(env):
            if isinstance(part, np.random.Generator):
                bits = part.bit_generator
                bits.state = type(bits)(self._held.getrandbits(31)).state
            elif isinstance(part, np.random.RandomState | random.Random):
                part.seed(self._held.getrandbits(31))


@contextmanager
def borrowed_globals(also_python: bool) -> Iterator[None]:
    """Afterwards the caller's global generators go on from where they were."""
    numpy_bits = mtrand.get_bit_generator()
    python_state = random.getstate() if also_python else None
    try:
        yield
    finally:
        mtrand.set_bit_generator(numpy_bits)
        if python_state is not None:
            random.setstate(python_state)


def imports_random(env: object) -> bool:
    """Whether the code of an environment's parts imports Python's `random`, or from it."""
    return any(map(_is_from_random, _shared_values(env)))


def shares_generator(env: object) -> bool:
    """Whether one of its classes or modules has a generator, from which all copies draw."""
    kinds = np.random.Generator | np.random.RandomState | random.Random
    return any(isinstance(value, kinds) for value in _shared_values(env))


def uses_box2d(env: object) -> bool:
    """Box2D solves contacts in an order that depends on all that its world has held before."""
    return any(type(part).__name__ == "b2World" for part in _parts(env))


def _shared_values(env: object) -> list[object]:
    """What the classes of an environment's parts hold, and the modules of their methods."""
    classes = [vars(kind) for kind in {k for part in _parts(env) for k in type(part).__mro__}]
    functions = (f for names in classes for f in names.values() if isinstance(f, FunctionType))
    modules = {id(function.__globals__): function.__globals__ for function in functions}
    return [value for names in (*classes, *modules.values()) for value in names.values()]


def seeds_itself_in_reset(env: Any) -> bool:
    """Whether `reset` does something like `default_rng(seed)`, which None makes unrepeatable."""
    code = getattr(env.unwrapped.reset, "__code__", None)
    return code is not None and not _SEEDING_CALLS.isdisjoint(code.co_names)


def _is_from_random(value: object) -> bool:
    if isinstance(value, MethodType | BuiltinMethodType):
        return isinstance(value.__self__, random.Random)
    return value is random


def _parts(env: object) -> list[object]:
    """The environment and the objects that it holds, each once, in a repeatable order."""
    found: dict[int, object] = {}

    def visit(thing: object, depth: int) -> None:
        if id(thing) in found or isinstance(thing, type | ModuleType | str | int | float):
            return
        found[id(thing)] = thing
        if depth < _SEARCH_DEPTH:
            for name, child in _children(thing):
                visit(child, depth if name in ("env", "old") else depth + 1)

    visit(env, 0)
    return list(found.values())


def _children(thing: object) -> Sequence[tuple[object, object]]:
    if isinstance(thing, list | tuple | dict):
        if len(thing) > _LONGEST_SEARCHED:
            return ()
        return [(None, child) for child in (thing.values() if isinstance(thing, dict) else thing)]
    return list(getattr(thing, "__dict__", {}).items())
