"""Tasks whose reports can be worked out by hand."""

import gymnasium as gym
import numpy as np

from lookout import Domain, Feature, Measurement, Outcome, Simulator

LEVEL = "=<b>$x^$ & 温度</b>"
JUNK = "_../junk\x07"
HIGH = "=$high$ <b>"
HITS = "../$\\hits$ <script>"


def retest(known):
    """At once after a level above 7, and otherwise after three steps. Junk at the start."""
    wait = np.where(known.value(LEVEL) > 7, 1, 3)
    return {LEVEL: known.since_ordered(LEVEL) >= wait, JUNK: known.step == 0}


def follow(known):
    return known.value(LEVEL) > 5


class Ward(Simulator):
    """Say whether a level, which is now and then drawn anew from 0 to 10, is above 5."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, panel=False, on_sale=True):
        measurements = [Measurement(LEVEL, 0.1), Measurement(JUNK, 0.25), Measurement("spare", 1)]
        if panel:
            measurements[2] = Measurement("panel", 0.2, [LEVEL, "spare"], noise=0.1, delay=2)
        self.domain = Domain(
            description="<img src=x onerror=alert(1)>",
            features=[Feature(name, "$/h$", free=not on_sale) for name in (LEVEL, JUNK, "spare")],
            measurements=measurements * on_sale,
            max_episode_steps=8,
            finite_horizon=True,
            action_names=["low", HIGH],
            outcomes=[Outcome(HITS, key="hit")],
            attributes=["bed"],
            observers={"retest": retest},
            players={"follow": follow, "guess": lambda known: 0},
        )

    def reset(self, count, rng):
        level, bed = rng.uniform(0, 10, count), rng.integers(2, size=count)
        return {"level": level, "bed": bed, "hit": np.zeros(count)}

    def step(self, world, action, rng):
        world["hit"] = (action == (world["level"] > 5)).astype(float)
        anew = rng.random(len(action)) < 0.3
        world["level"] = np.where(anew, rng.uniform(0, 10, len(action)), world["level"])
        return world["hit"], False

    def observe(self, world, rng):
        return np.column_stack([world["level"], rng.random((len(world["level"]), 2))])

    def info(self, world):
        return {"hit": world["hit"], "bed": np.array(["@window", "door"])[world["bed"]]}


class Crowd(gym.Env):
    """Hundreds of features, continuous actions, and episodes of unequal length."""

    observation_space = gym.spaces.Box(-1, 1, (200,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (8,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(1, 4)
        return self.np_random.uniform(-1, 1, 200), {}

    def step(self, action):
        self.left -= 1
        return self.np_random.uniform(-1, 1, 200), float(action[0]), bool(self.left == 0), False, {}
