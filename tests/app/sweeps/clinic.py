"""A task that is learned in a moment, and that fails, dies or waits when asked to."""

import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import lookout

TRAINING_ROWS = 64
GATE = "CLINIC_GATE"  # Names a folder. Training is noted there, and may wait for a file "open".


class Clinic(lookout.Simulator):
    """Say whether the patient, who changes at each step, is ill. The decoy tells nothing."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, gain=1.0, trouble=None, ends=False, mandatory=False):
        self.gain, self.trouble, self.ends, self.steps = gain, trouble, ends, 0
        self.domain = lookout.Domain(
            features=[lookout.Feature("ill", price=0.1), lookout.Feature("decoy", price=0.3)],
            max_episode_steps=4,
            finite_horizon=True,
            outcomes=[lookout.Outcome("right")],
            attributes=["ward"],
            observers={"usual-care": lambda known: {"ill": True}},
            players={"believe": lambda known: (known.value("ill") > 0.5).astype(int)},
            safety=[lookout.Mandatory("decoy", every=4)] * mandatory,
            preset={"envs": TRAINING_ROWS, "rollout": 4, "hidden": 8, "minibatches": 2}
            | {"evaluations": 1, "eval_episodes": 48, "learning_rate": 0.03},
        )

    def reset(self, count, rng):
        age = rng.uniform(20, 90, count)
        return {"ill": rng.random(count) < 0.5, "age": age, "right": np.zeros(count)}

    def step(self, variables, action, rng):
        if len(action) == TRAINING_ROWS:
            self.steps += 1
            self._make_trouble()
        variables["right"] = 1.0 * (action == variables["ill"])
        variables["ill"] = rng.random(len(action)) < 0.5
        return self.gain * variables["right"], self.ends & (variables["right"] == 0)

    def observe(self, variables, rng):
        return np.column_stack([variables["ill"], rng.random(len(variables["ill"]))])

    def info(self, variables):
        import torch

        return {
            "right": variables["right"],
            "age": variables["age"],
            "ward": np.where(variables["age"] > 60, "007", "=NA"),
            "threads": np.full(len(variables["age"]), torch.get_num_threads()),
            "omp": np.full(len(variables["age"]), int(os.environ["OMP_NUM_THREADS"])),
        }

    def _make_trouble(self):
        if self.trouble == "raise":
            raise ArithmeticError("no pulse")
        if self.trouble == "exit":
            os._exit(7)
        if self.steps == 6 and GATE in os.environ:
            gate, node = Path(os.environ[GATE]), os.environ.get("RAY_RAYLET_PID", "here")
            if self.trouble == "linger":  # Until the process is told to stop
                told, handler = [], signal.getsignal(signal.SIGTERM)
                signal.signal(signal.SIGTERM, lambda *args: told.append(handler(*args)))
            with (gate / "trainings").open("a") as file:
                print(self.trouble, node, os.getpid(), file=file)
            while self.trouble == "linger" and not told:
                time.sleep(0.05)
            while self.trouble == "wait" and not (gate / "open").exists():
                time.sleep(0.05)
