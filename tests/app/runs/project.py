"""A user's project, which tests edit after they have trained on it."""

from pathlib import Path

import pytest

import lookout
from lookout.evaluation.sweeps import SweepResults
from tests.app.support import TINY, edit_json

WARD = '''
"""Each step pays the same, whatever is done."""
from pathlib import Path

import gymnasium as gym
import numpy as np
from ward_constants import PAY

import lookout

NO_DOSE = lookout.Forbid(lambda known, action: action > 0, 0)


class Ward(lookout.Simulator):
    action_space = gym.spaces.Discrete(2)

    def __init__(self, bonus=0, ruled=True, notes=None):
        self.pay = PAY + bonus
        self.weights = np.loadtxt(Path(__file__).with_name("weights.txt"))
        self.domain = lookout.Domain(
            features=[lookout.Feature("weight", "kg")],
            action_names=["wait", "dose"],
            outcomes=[lookout.Outcome("doses")],
            max_episode_steps=3,
            price=0,
            safety=[] * ruled,
        )

    def reset(self, count, rng):
        return {"weight": rng.choice(self.weights, count), "doses": np.zeros(count)}

    def step(self, world, action, rng):
        world["doses"] = 1.0 * action
        return self.pay, False

    def observe(self, world, rng):
        return world["weight"]

    def info(self, world):
        return {"doses": world["doses"]}
'''
TASK, SHAPING = "project/ward.py:Ward", "def f(payoff):\n    return 1 * payoff.task_reward\n"
ADD_RULE, DROP_RULE = ("[] *", "[NO_DOSE] *"), ("[NO_DOSE] *", "[] *")
RULES = {"observer": "full", "player": "random", "envs": 2, "eval_episodes": 4}


@pytest.fixture(autouse=True)
def project():
    Path("project").mkdir()
    files = {"ward.py": WARD, "ward_constants.py": "PAY = 10\n", "weights.txt": "60 70 80"}
    for name, text in (files | {"pay.py": SHAPING, "notes.txt": "first"}).items():
        Path("project", name).write_text(text)


def edit(name, old, new):
    path = Path("project", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def trained(**changes):
    return lookout.train(TASK, "run", quiet=True, **changes or RULES)


def swept(task=TASK, **changes):
    sizes = TINY | {"steps": 64, "evaluations": 1, "seeds": 1, "episodes": 4, "jobs": 0}
    return SweepResults.load(lookout.sweep(task, "study", quiet=True, **sizes | changes))


def as_released(run):
    edit_json(Path(run, "run.json"), fingerprint=None)
