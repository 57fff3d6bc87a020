"""Gymnasium environments whose observation is, or holds, an image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lookout.envs.base.arrays import Array
from lookout.envs.base.errors import InputError
from lookout.envs.loading.building import EnvFactory, layers
from lookout.envs.loading.old_gym import five_values, inherits, split_reset
from lookout.envs.loading.spaces import Flattener, Keys, features_of, leaves
from lookout.envs.pixels.windows import Frame
from lookout.envs.spec.catalogue import Feature, Measurement, as_features
from lookout.envs.spec.domain import Domain

_SHORTEST_SIDE = 32  # A smaller array of bytes may well be a board, with a feature in each cell.

_PRESET = {
    "masking": "window",
    "envs": 32,
    "hidden": 48,
    "learning_rate": 0.004,
    "ent_coef": 0.03,
    "observer_ent_coef": 0.02,
    "eval_episodes": 16,
}


def shows_image(env: gym.Env[Any, Any]) -> bool:
    """Whether it is an image task even if nobody says so."""
    return _is_minigrid(env) or any(
        leaf.dtype == np.uint8
        and _is_image(leaf)
        and sorted(leaf.shape or ())[-2] >= _SHORTEST_SIDE
        for _, leaf in leaves(env.observation_space)
    )


@dataclass(frozen=True)
class ImageEnvFactory(EnvFactory):
    """Builds environments whose image is kept out of the flat observation."""

    def make_env(self) -> gym.Env[Any, Any]:
        return FrameAside(super().make_env())


class FrameAside(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps the image in `frame`, as bytes with channels last, and observes a 0 in its place.

    The other numbers come first, and text is dropped.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(_in_colour(env) if _is_minigrid(env) else env)
        parts = dict(leaves(self.env.observation_space))
        self._image_keys, self._image = _only_image(parts, self.env)
        self._dim = self._image.high.max() < 255  # As with bytes that are only 0 or 1
        self._numbers = {
            "_".join(map(str, keys)): keys
            for keys, leaf in parts.items()
            if keys != self._image_keys and not _is_text(leaf)
        }
        self._name = "_".join(map(str, self._image_keys)) or "frame"
        numbers = [(name, parts[keys]) for name, keys in self._numbers.items()]
        self.observation_space = spaces.Dict([*numbers, (self._name, spaces.Box(0, 1, ()))])
        self.frame = self._as_frame(np.zeros(self._image.shape))

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = split_reset(self.env.reset(**arguments), self.env.observation_space)
        return self._set_aside(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = five_values(self.env.step(action))
        return self._set_aside(observation), *rest

    def _set_aside(self, observation: Any) -> dict[str, Any]:
        self.frame = self._as_frame(np.asarray(reduce(getitem, self._image_keys, observation)))
        numbers = {name: reduce(getitem, keys, observation) for name, keys in self._numbers.items()}
        return numbers | {self._name: 0.0}

    def _as_frame(self, image: Array) -> Array:
        space = self._image
        if image.shape != space.shape:
            raise ValueError(f"the image has shape {image.shape}, but its space has {space.shape}")
        if space.dtype != np.uint8 or self._dim:
            if not np.isfinite(image).all():
                raise ValueError("the image holds values that are not finite")
            low, high = float(space.low.min()), float(space.high.max())
            image = ((image - low) * (255 / (high - low or 1))).round().clip(0, 255)
        if image.ndim == 3 and _channel_axis(image.shape) == 0:
            image = np.moveaxis(image, 0, -1)
        return np.array(np.atleast_3d(image), np.uint8, order="C")


def image_domain(env: gym.Env[Any, Any], declared: Domain) -> Domain:
    """The declarations, which need not mention the image, with it as the last feature."""
    aside = FrameAside(env)
    name = Flattener(aside.observation_space).features()[-1].name
    own = as_features(declared.features)
    given = next((feature for feature in own if feature.name == name), Feature(name))
    if given.free:
        raise InputError(f"The image {name!r} cannot be free. Give it the price 0.")
    listed = [feature for feature in own if feature is not given]
    *features, _ = features_of(aside, listed and [*listed, given])
    frame = Frame(name, price=given.price, shape=aside.frame.shape)
    measurements: Sequence[Measurement] = declared.measurements
    if measurements and not any(name in item.reveals for item in measurements):
        price = declared.price if given.price is None else given.price
        measurements = [*measurements, Measurement(name, price)]
    preset = _PRESET | dict(declared.preset)
    return replace(declared, features=(*features, frame), measurements=measurements, preset=preset)


def _is_image(space: gym.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) >= 2 and space.is_bounded()


def _is_text(space: gym.Space[Any]) -> bool:
    return isinstance(space, spaces.Text) or type(space).__name__ == "MissionSpace"


def _channel_axis(shape: tuple[int, ...]) -> int:
    if shape[2] in (1, 3) or shape[0] in (1, 3):
        return 2 if shape[2] in (1, 3) else 0
    return 0 if shape[0] < shape[2] else 2


def _only_image(
    parts: dict[Keys, gym.Space[Any]], env: gym.Env[Any, Any]
) -> tuple[Keys, spaces.Box]:
    images = {
        k: leaf for k, leaf in parts.items() if isinstance(leaf, spaces.Box) and _is_image(leaf)
    }
    images = {keys: leaf for keys, leaf in images.items() if leaf.dtype == np.uint8} or images
    if not images:
        raise InputError(
            "A window needs an image, which is a bounded Box of two or three axes, and the "
            f"observation space is {env.observation_space}."
        )
    if len(images) > 1:
        names = " and ".join(repr(keys[-1]) for keys in images)
        raise InputError(
            f"A window moves over one image, and the observation has {names}. "
            "gymnasium.wrappers.FilterObservation drops the others."
        )
    ((keys, image),) = images.items()
    shape = image.shape
    stacker = any("FrameStack" in type(layer).__name__ for layer in layers(env))
    if stacker or len(shape) > 3 or (len(shape) == 3 and shape[_channel_axis(shape)] not in (1, 3)):
        raise InputError(
            f"An image must be one grey or colour frame, and this one has shape {shape}. In a "
            "stack a window would uncover the older frames too, so leave stacking to --frame-stack."
        )
    return keys, image


def _is_minigrid(env: gym.Env[Any, Any]) -> bool:
    """As MiniGrid makes it: its image holds codes for objects, and its mission is text."""
    own = inherits(env.unwrapped, "MiniGridEnv")
    return own and env.observation_space == env.unwrapped.observation_space


def _in_colour(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    from minigrid.wrappers import RGBImgPartialObsWrapper

    coloured: gym.Env[Any, Any] = RGBImgPartialObsWrapper(env)
    return coloured
