"""A task in which every measurement's worth is known."""

from dataclasses import replace

import gymnasium as gym
import numpy as np

import lookout


class Twins(lookout.Simulator):
    """Name a sign, which holds for two steps. Two tests show it, at two prices, and one does not.

    The best policy buys the cheap one every second step, for 4 - 0.3. The dear one costs 0.5 more.
    """

    action_space = gym.spaces.Discrete(2)
    domain = lookout.Domain(
        features=["sign", "noise"],
        measurements=[
            lookout.Measurement("dear", 0.4, ["sign"]),
            lookout.Measurement("cheap", 0.15, ["sign"]),
            lookout.Measurement("decoy", 0.1, ["noise"]),
        ],
        max_episode_steps=4,
        outcomes=[lookout.Outcome("right")],
        preset={"envs": 64, "rollout": 4, "hidden": 8, "minibatches": 2, "eval_episodes": 200}
        | {"steps": 12_000, "learning_rate": 0.03, "evaluations": 1},
    )

    def reset(self, count, rng):
        return {"sign": rng.random(count) < 0.5, "time": np.zeros(count), "right": np.zeros(count)}

    def step(self, variables, action, rng):
        variables["right"] = 1.0 * (action == variables["sign"])
        variables["time"] += 1
        drawn = rng.random(len(action)) < 0.5
        variables["sign"] = np.where(variables["time"] % 2, variables["sign"], drawn)
        return variables["right"], np.zeros(len(action), bool)

    def observe(self, variables, rng):
        return np.column_stack([variables["sign"], rng.random(len(variables["sign"]))])

    def info(self, variables):
        return {"right": variables["right"]}


class Gamble(Twins):
    """Each answer also wins or loses by luck, which hides the worth of a test in few episodes."""

    domain = replace(
        Twins.domain,
        observers={"thrifty": lambda known: {"cheap": known.step % 2 == 0}},
        players={"believe": lambda known: known.value("sign") > 0.5},
    )

    def step(self, variables, action, rng):
        right, ended = super().step(variables, action, rng)
        return right + 15 * action * rng.standard_normal(len(action)), ended


TWINS, GAMBLE = f"{__file__}:Twins", f"{__file__}:Gamble"
# With so many minutes the steps, and not the clock, set the length of every trial.
BRIEF = {"minutes": 600, "steps": 12_000, "jobs": 0, "quiet": True}
