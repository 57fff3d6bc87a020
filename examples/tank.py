"""A plain Gymnasium environment that names and prices its features: keep a tank half full.

Train on it with `lookout train examples/tank.py:Tank --out runs/tank`.
"""

import gymnasium as gym
import numpy as np

import lookout


class Tank(gym.Env):
    action_space = gym.spaces.Discrete(3)  # The pump: off, half or full.
    observation_space = gym.spaces.Box(0, 1, (3,), np.float64)
    domain = lookout.Domain(
        description="Keep a tank half full while demand wanders.",
        features=[
            lookout.Feature("level", price=0.2),
            lookout.Feature("demand", price=0.1),
            lookout.Feature("temperature", price=0.05),  # Of no use.
        ],
        max_episode_steps=100,
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(0.2, 0.8, 3)
        return self.state.copy(), {}

    def step(self, action):
        change = self.np_random.normal(0, 0.05, 3)
        change[0] = 0.1 * (action / 2 - self.state[1])
        self.state = np.clip(self.state + change, 0, 1)
        return self.state.copy(), float(abs(self.state[0] - 0.5) < 0.1), False, False, {}
