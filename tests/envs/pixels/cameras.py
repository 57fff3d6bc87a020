"""Small Gymnasium tasks that show an image. Workers import this, so it imports no torch."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Static(gym.Env):
    """Shows noise in one buffer, which it changes in place. With `dials`, two numbers beside it."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(32, 40, 3), dials=False, dtype="uint8", length=5, reward=1.0):
        self.high, self.length, self.reward = 255 if dtype == "uint8" else 1, length, reward
        self.image, self.dials = np.zeros(shape, dtype), dials
        self.observation_space = spaces.Box(0, self.high, shape, dtype)
        if dials:
            parts = {"camera": self.observation_space, "dials": spaces.Box(0, 9, (2,))}
            self.observation_space = spaces.Dict(parts | {"note": spaces.Text(5)})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._observe(), {}

    def step(self, action):
        self.steps += 1
        info = {"life_lost": self.steps == 2}
        return self._observe(), self.reward, self.steps == self.length, False, info

    def _observe(self):
        self.image[...] = self.np_random.uniform(0, self.high, self.image.shape)
        if self.dials:
            return {"camera": self.image, "dials": np.array([self.steps, 7.0]), "note": "go"}
        return self.image
