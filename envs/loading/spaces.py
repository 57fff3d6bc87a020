"""Gymnasium's spaces as Lookout sees them: an observation is one row of named numbers."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lookout.envs.base.arrays import Array, Floats
from lookout.envs.base.errors import InputError
from lookout.envs.spec.catalogue import Feature, as_features

MAX_FEATURES = 20_000
MAX_NESTING = 32

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
Keys = tuple[Any, ...]
"""The way to a part of a nested observation: `observation[keys[0]][keys[1]]`, and so on."""
_WALKER = (
    "hull_angle hull_angular_velocity x_velocity y_velocity "
    "hip1_angle hip1_speed knee1_angle knee1_speed leg1_contact "
    "hip2_angle hip2_speed knee2_angle knee2_speed leg2_contact "
) + " ".join(f"lidar_{ray}" for ray in range(10))

_KNOWN_NAMES = {
    "AcrobotEnv": "cos_theta1 sin_theta1 cos_theta2 sin_theta2 theta1_velocity theta2_velocity",
    "BipedalWalker": _WALKER,
    "BlackjackEnv": "player_sum dealer_card usable_ace",
    "CartPoleEnv": "cart_position cart_velocity pole_angle pole_angular_velocity",
    "CliffWalkingEnv": "position",
    "Continuous_MountainCarEnv": "position velocity",
    "FrozenLakeEnv": "position",
    "LunarLander": "x y x_velocity y_velocity angle angular_velocity left_contact right_contact",
    "MountainCarEnv": "position velocity",
    "PendulumEnv": "cos_angle sin_angle angular_velocity",
    "TaxiEnv": "situation",
}


@dataclass(frozen=True)
class _Part:
    """One array of an observation, and the columns that it fills."""

    keys: Keys
    space: spaces.Space[Any]
    shape: tuple[int, ...]
    columns: slice


class Flattener:
    """Turns the observations of one space into rows of F numbers, in the space's own order."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.size = 0
        self._parts: list[_Part] = []
        for keys, leaf in leaves(space):
            _require_array(keys, leaf)
            shape = leaf.shape or ()
            start, self.size = self.size, self.size + math.prod(shape)
            self._parts.append(_Part(keys, leaf, shape, slice(start, self.size)))
        if not 0 < self.size <= MAX_FEATURES:
            raise InputError(
                f"The observation has {self.size:,} features; Lookout takes 1 to {MAX_FEATURES:,}."
            )
        is_flat = isinstance(space, _ARRAY_SPACES) and len(space.shape or ()) < 2
        self._flat_form = (space.shape, np.dtype(space.dtype).type) if is_flat else (None, None)

    def write(self, observation: Any, state: Floats, row: int) -> None:
        """Copy an observation into `state[row]`. Raises `ValueError` if it has another shape."""
        kind, (shape, dtype) = type(observation), self._flat_form
        if kind is np.ndarray:
            is_plain = observation.dtype.type is dtype and observation.shape == shape
        else:
            is_plain = shape == () and (kind is int or kind is np.int64)
        if is_plain:  # The usual case, in a third of the time
            state[row] = observation
            return
        for part in self._parts:
            value = np.asarray(_pick(observation, part.keys) if part.keys else observation)
            if value.shape != part.shape or value.dtype.kind not in "fiub":
                value = _conform(value, part)
            state[row, part.columns] = value.ravel()

    def rows(self, observations: Any, count: int) -> Floats:
        """A vector environment's batch of `count` observations, [count, F]."""
        state = np.empty((count, self.size))
        for part in self._parts:
            values = np.asarray(_pick(observations, part.keys))
            if values.shape != (count, *part.shape):
                raise ValueError(
                    f"{_describe(part.keys)} has shape {values.shape}, but {count} of its space "
                    f"have shape {(count, *part.shape)}"
                )
            state[:, part.columns] = values.reshape(count, -1)
        return state

    def features(self) -> list[Feature]:
        """One feature a column, named after its keys and its index."""
        features: dict[str, Feature] = {}
        for part in self._parts:
            stem = as_name(*part.keys)
            for index, levels in zip(np.ndindex(part.shape), _levels(part), strict=True):
                is_alone = bool(part.keys) and math.prod(part.shape) == 1
                name = stem if is_alone else "_".join([stem, *map(str, index)])
                while name in features:
                    name += "_"
                features[name] = Feature(name, levels=levels)
        return list(features.values())

    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest value that the space allows, [F] each."""
        low, high = np.empty(self.size), np.empty(self.size)
        for part in self._parts:
            if isinstance(part.space, spaces.Box):
                low[part.columns] = part.space.low.ravel()
                high[part.columns] = part.space.high.ravel()
            else:
                low[part.columns] = [levels[0] for levels in _levels(part) if levels]
                high[part.columns] = [levels[-1] for levels in _levels(part) if levels]
        return low, high


def require_supported_actions(space: object) -> None:
    """Refuse a space whose actions are not one array."""
    if not isinstance(space, _ARRAY_SPACES):
        raise InputError(
            f"{type(space).__name__} action spaces are not supported. "
            "Use Discrete, MultiDiscrete, MultiBinary or Box."
        )


def leaves(space: spaces.Space[Any], keys: Keys = ()) -> Iterator[tuple[Keys, spaces.Space[Any]]]:
    """The parts that are neither a Dict nor a Tuple, each with the way to it."""
    if len(keys) > MAX_NESTING:
        raise InputError(f"The observation space is nested more than {MAX_NESTING} levels deep.")
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, child in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves(child, (*keys, key))
    else:
        yield keys, space


def _require_array(keys: Keys, space: spaces.Space[Any]) -> None:
    if not isinstance(space, _ARRAY_SPACES):
        raise InputError(
            f"The space of {_describe(keys)} is a {type(space).__name__}, which is not supported. "
            "Use Box, Discrete, MultiDiscrete or MultiBinary, or a Tuple or Dict of them; "
            "gymnasium.wrappers.FilterObservation drops a part."
        )


def _pick(observation: Any, keys: Keys) -> Any:
    try:
        for key in keys:
            observation = observation[key]
    except (LookupError, TypeError):
        raise ValueError(f"{_describe(keys)} is missing") from None
    return observation


def _conform(value: Array, part: _Part) -> Floats:
    """Forgive axes of length 1 and numbers held as objects, but nothing that would broadcast."""
    if value.squeeze().shape != tuple(length for length in part.shape if length != 1):
        raise ValueError(
            f"{_describe(part.keys)} has shape {value.shape}, but its space has shape {part.shape}"
        )
    try:
        return value.astype(np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{_describe(part.keys)} holds other things than numbers") from None


def _levels(part: _Part) -> list[range | None]:
    space = part.space
    if isinstance(space, spaces.Discrete):
        return [range(int(space.start), int(space.start) + int(space.n))]
    if isinstance(space, spaces.MultiDiscrete):
        pairs = zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
        return [range(start, start + count) for start, count in pairs]
    return [range(2) if isinstance(space, spaces.MultiBinary) else None] * math.prod(part.shape)


def as_name(*keys: object) -> str:
    """These words as a name that flags and sheets can spell."""
    # Commas and plus signs separate names there, and a bare number is an index.
    stem = "_".join(re.sub(r"[\s,+]+", "_", str(key).strip()) for key in keys)
    return stem if re.match(r"[^\W\d]", stem) else f"obs_{stem}".rstrip("_")


def _describe(keys: Keys) -> str:
    return "the observation" + "".join(f"[{key!r}]" for key in keys)


def features_of(env: gym.Env[Any, Any], declared: Sequence[Feature | str]) -> list[Feature]:
    """One feature for each number of the flattened observation."""
    found = Flattener(env.observation_space).features()
    if not declared:
        declared = _known_names(env)
        if len(declared) != len(found):
            return found
    if len(declared) != len(found):
        raise InputError(
            f"The domain lists {len(declared)} features, but the observation space has "
            f"{len(found)}: {env.observation_space}. List one for each number, in order."
        )
    features = list(as_features(declared))
    by_name = {feature.name: feature for feature in features}
    # A Dict space sorts its keys, so authors who list them rarely do it in the space's order.
    if by_name.keys() == {column.name for column in found}:
        features = [by_name[column.name] for column in found]
    return [
        feature if column.levels is None else replace(feature, levels=column.levels)
        for feature, column in zip(features, found, strict=True)
    ]


def _known_names(env: gym.Env[Any, Any]) -> list[str]:
    if env.observation_space != env.unwrapped.observation_space:
        return []
    for kind in type(getattr(env.unwrapped, "named_like", env.unwrapped)).__mro__:
        name = kind.__name__.replace("VectorEnv", "Env")
        if kind.__module__.startswith("gymnasium.envs.") and name in _KNOWN_NAMES:
            return _KNOWN_NAMES[name].split()
    return []
