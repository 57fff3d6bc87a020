"""Small environments with habits that real ones have, loaded by path."""

import os
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Plain(gym.Env):
    """Five steps that pay 1 each."""

    length = 5
    observation_space, action_space = spaces.Box(-1e3, 1e3, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.admit()
        return self.observe(), {}

    def step(self, action):
        reward = self.reward(action)
        self.time += 1
        return self.observe(), reward, False, self.time == self.length, self.info()

    def admit(self):
        pass

    def observe(self):
        return np.float32([self.time])

    def reward(self, action):
        return 1.0

    def info(self):
        return {}


class Tank(Plain):
    """Pays 1 + 2 + 3 + 4 + 5 = 15, if nobody else fills it."""

    def __init__(self, levels):
        self.levels = levels

    def admit(self):
        self.levels[0] = 0

    def reward(self, action):
        self.levels[0] += 1
        return float(self.levels[0])


class DefaultTank(Tank):
    def __init__(self, levels=[0]):  # noqa: B006
        super().__init__(levels)


class ClassTank(Tank):
    levels: ClassVar = [0]

    def __init__(self):
        pass


class NoisyClassTank(ClassTank):
    def observe(self):
        return np.float32([np.random.default_rng().random()])


class FileTank(Plain):
    def admit(self):
        Path("level").write_text("")

    def reward(self, action):
        with Path("level").open("a") as file:
            return float(file.write("x") and file.tell())


class Licensed(Plain):
    """One process may have only one open."""

    users: ClassVar = set()

    def __init__(self):
        if os.getpid() in self.users:
            raise RuntimeError("the licence is in use")
        self.users.add(os.getpid())

    def close(self):
        self.users.discard(os.getpid())


class Ward(Plain):
    """Serves 100 patients in order, who pay their number: 49.5 on average."""

    length, patient = 1, -1

    def admit(self):
        self.patient = (self.patient + 1) % 100

    def observe(self):
        return np.float32([self.patient])

    def reward(self, action):
        return float(self.patient)


class Market(Plain):
    """Walks on through a series where the last episode stopped. Episode n pays 25 n + 15."""

    day = 0

    def reward(self, action):
        self.day += 1
        return float(self.day)


class Unseeded(Plain):
    def admit(self):
        self.luck = np.random.default_rng().normal()
        self.length = 2 + int(self.luck > 0)

    def reward(self, action):
        return self.luck


class Picky(Plain):
    """Raises at an action that its own player would never take."""

    def reward(self, action):
        return 1 / (1 - int(action))


class Sampling(Plain):
    def observe(self):
        return self.observation_space.sample()


class Gain(Plain, gym.utils.EzPickle):
    def __init__(self):
        gym.utils.EzPickle.__init__(self)
        self.gain = 1.0

    def reward(self, action):
        return self.gain


class Heavy(Plain):
    def __init__(self):
        self.table = np.ones(20_000_000, np.uint8)


class Dosing(Plain):
    """The doses are 0 + 1 + 2 + 3 + 3 = 9, each of the type `kind`."""

    def __init__(self, kind):
        self.kind = kind

    def info(self):
        return {"dose": self.kind(min(self.time - 1, 3))}


class Aim(Plain):
    """Loses the distance of its action from 0.5."""

    action_space = spaces.Box(-1e10, 1e10, (1,))

    def reward(self, action):
        return -abs(float(action[0]) - 0.5)


class Jobs(Plain):
    """Four jobs pay 1 each, but only once."""

    length, observation_space, action_space = 4, spaces.Box(0, 1, (4,)), spaces.Discrete(4)

    def admit(self):
        self.done = np.zeros(4, np.float32)

    def observe(self):
        return self.done.copy()

    def action_masks(self):
        return self.done == 0

    def reward(self, action):
        again, self.done[action] = self.done[action], 1
        return -10.0 if again else 1.0


class Tablets(Plain):
    """Pays the number of tablets, which `whole` makes of the action."""

    action_space = spaces.Box(0, 10, (1,), np.int64)

    def __init__(self, whole=np.rint):
        self.whole = whole

    def reward(self, action):
        return float(self.whole(action[0]))


class Weighed:
    """With the interface of gym 0.26, and no base class. Pays the patient's weight."""

    observation_space, action_space = Plain.observation_space, Plain.action_space

    def reset(self, *, seed=None, options=None):
        self.weight = (options or {}).get("weight", 70)
        return np.float32([self.weight]), {}

    def step(self, action):
        return np.float32([0]), float(self.weight), True, False, {}


class Logistic(gym.Env):
    """Chaos: any gap doubles in each step."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 1, (1,), np.float64)

    def __init__(self, rounding=0.0, pay=1.0, unseeded=False):
        self.rounding, self.pay, self.unseeded = rounding, pay, unseeded

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(0.1, 0.9)
        return np.array([self.x]), {}

    def step(self, action):
        self.x = 4 * self.x * (1 - self.x) * (1 - self.rounding)
        noise = np.random.default_rng().random() * self.unseeded
        return np.array([self.x]), self.pay * self.x + noise, False, False, {}
