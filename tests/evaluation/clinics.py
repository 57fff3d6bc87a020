"""Tasks with patients. They are apart from the tests so that a worker need not import torch."""

import gymnasium as gym
import numpy as np

from lookout import Domain, Feature
from tests.toy_tasks import Clock


class Quitter(Clock):
    """Action 0 may end the episode, so rows restart at times that depend on the player."""

    def reset(self, count, rng):
        return {"t": rng.normal(size=count)}

    def step(self, variables, action, rng):
        variables["t"] = variables["t"] + rng.normal(size=len(action))
        return 1.0, action == 0


class Ward(gym.Env):
    """The same, and it takes its patients from a list, one for each reset."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = gym.spaces.Discrete(3)
    domain = Clock().domain
    admitted = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.admitted += 1
        return self.np_random.normal(100 * self.admitted, size=3), {}

    def step(self, action):
        return self.np_random.normal(size=3), 1.0, action == 0, False, {}


class Clinic(gym.Env):
    """Pays the patient's weight, for as many steps as the stay."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Discrete(2)
    domain = Domain(features=[Feature("weight", "kg")], attributes=["heavy"])

    def reset(self, *, seed=None, options=None):
        options = options or {}
        self.weight, self.left = options.pop("weight", 1.0), options.get("stay", 1)
        self.ward = "ward" in options and options["ward"]
        return np.array([self.weight], float), {"heavy": self.weight > 80}

    def step(self, action):
        self.left -= 1
        return np.array([self.weight], float), self.weight, self.left == 0, False, {}


class Batched(Clock):
    def reset(self, count, rng, weight=None, stay=None, ward=None):
        weight, stay = (
            np.ones(count) if v is None else np.nan_to_num(v, nan=1) for v in (weight, stay)
        )
        return {"t": np.zeros(count), "weight": weight, "stay": stay}

    def step(self, variables, action, rng):
        super().step(variables, action, rng)
        return variables["weight"], variables["t"] == variables["stay"]
