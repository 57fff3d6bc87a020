"""Tasks that exist to be timed."""

import time
from typing import Any

import gymnasium as gym
import numpy as np

import lookout


class Slow(gym.Env[Any, Any]):
    """Keeps a core busy for a millisecond a step."""

    observation_space = gym.spaces.Box(0, 1, (4,), np.float64)
    action_space = gym.spaces.Discrete(2)
    domain = lookout.Domain(max_episode_steps=100)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.np_random.random(4), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return self.np_random.random(4), float(action), False, False, {}


class Wide(lookout.Simulator):
    """Any number of random features. The player is paid for the sign of the first."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, features: int) -> None:
        names = [f"x{index}" for index in range(features)]
        self.domain = lookout.Domain(features=names, max_episode_steps=50)

    def reset(self, count: int, rng: np.random.Generator) -> dict[str, Any]:
        return {"x": rng.random((count, len(self.domain.features))) - 0.5}

    def step(self, variables: dict[str, Any], action: Any, rng: np.random.Generator) -> Any:
        reward = action == (variables["x"][:, 0] > 0)
        variables.update(self.reset(len(action), rng))
        return reward, False

    def observe(self, variables: dict[str, Any], rng: np.random.Generator) -> Any:
        return variables["x"]
