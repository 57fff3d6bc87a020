"""Tasks and shaping functions as a user would write them, loaded by path."""

import os
import signal
from dataclasses import replace

import gymnasium as gym
import numpy as np

import lookout


class Drift(lookout.Simulator):
    """Follow the sign of a drifting number.

    With DRIFT_SIGNAL=NAME:N in the environment, the process gets that signal in the Nth step of
    training, which the tests run in 8 environments.
    """

    action_space = gym.spaces.Discrete(2)
    domain = lookout.Domain(features=["x", "noise"], price=0.1, max_episode_steps=12)

    def __init__(self, offset=0.0):
        self.offset = offset
        self.training_steps = 0

    def reset(self, count, rng):
        return {"x": rng.standard_normal(count)}

    def step(self, world, action, rng):
        if len(action) == 8:
            self.training_steps += 1
            name, _, step = os.environ.get("DRIFT_SIGNAL", "").partition(":")
            if step == str(self.training_steps):
                os.kill(os.getpid(), signal.Signals[name])
        reward = 1.0 * (action == (world["x"] > 0))
        world["x"] = 0.9 * world["x"] + 0.4 * rng.standard_normal(len(action))
        return reward, rng.random(len(action)) < 0.05

    def observe(self, world, rng):
        return np.column_stack([world["x"] + self.offset, rng.random(len(world["x"]))])


class Preset(Drift):
    domain = replace(Drift.domain, preset={"masking": "serial", "hidden": 5, "price": 0.3})


class BadPreset(Drift):
    domain = replace(Drift.domain, preset={"hiden": 5})


class Markup(Drift):
    domain = replace(Drift.domain, features=["[/bold]:smile:", "x\x1b[2J"])


def unpaid(payoff):
    return 0 * payoff.task_reward


class Shaped(Drift):
    domain = replace(Drift.domain, shaping={"player": unpaid})


class Counter(gym.Env):
    """Counts its steps, and pays `reward` for each."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(0, 100, (1,))

    def __init__(self, length=4, reward=1.0, fail_after=None, chatty=False):
        self.length, self.reward, self.fail_after, self.chatty = length, reward, fail_after, chatty
        self.steps_ever = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        if self.chatty:
            print("hello from Python")
            os.write(1, b"hello from below Python\n")
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        self.steps_ever += 1
        if self.steps_ever == self.fail_after:
            raise RuntimeError("the pump broke")
        state, info = np.float32([self.count]), {"count": self.count}
        return state, float(self.reward), self.count == self.length, False, info
