"""A task for workers, in a module that is quick to import."""

import os
import random
import sys

import gymnasium as gym
import numpy as np


class Noisy(gym.Env):
    """Draws from three sources, and does `at_third_step` when told to act."""

    observation_space = gym.spaces.Box(0, 1, (3,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, at_third_step=None):
        self.at_third_step = at_third_step

    def draw(self):
        return [self.np_random.random(), np.random.random(), random.random()]  # noqa: NPY002

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.draw(), {
            "torch": "torch" in sys.modules,
            "threads": os.getenv("OMP_NUM_THREADS"),
        }

    def step(self, action):
        self.steps += 1
        if self.steps == 3 and action and self.at_third_step:
            self.at_third_step()
        state = self.draw()
        return state, action, state[0] < 0.3, False, {"side": "up"} if action else {}
