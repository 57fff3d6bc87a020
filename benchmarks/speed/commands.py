"""Times whole `lookout` commands, and the bare environments that they are compared with."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from lookout.app.config.resolution import resolve
from lookout.app.training.cycles import cycle_ends

PRICES = {"CartPole-v1": 0.2, "Taxi-v4": 0.1, "Acrobot-v1": 0.02, "Hopper-v5": 0.02}


class Timed(NamedTuple):
    """One `lookout train`. Its rates run from the first update to the last."""

    seconds: float  # Of the whole command
    steps: int
    rate: float  # With validation and checkpoints
    rollout_rate: float  # Of playing and learning alone


def bare_rate(env_id: str, seconds: float = 2.0) -> float:
    """Steps a second of `gymnasium.make(env_id)` on one core, with actions drawn beforehand."""
    env, rates = gym.make(env_id), []
    env.reset(seed=0)
    env.action_space.seed(0)
    actions, until = [env.action_space.sample() for _ in range(500)], time.monotonic() + seconds
    while time.monotonic() < until:
        start = time.perf_counter()
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        rates.append(len(actions) / (time.perf_counter() - start))
    return float(np.median(rates))


def default_run(task: str, folder: Path, *flags: str) -> Timed:
    price = [f"--price={PRICES[task]}"] if task in PRICES else []
    seconds = command_seconds("train", task, "--out", str(folder), *price, *flags)
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    rollouts = [line for line in lines if "evaluation" not in line]
    steps, clock, rates = np.array(
        [(r["step"], r["timing"]["seconds"], r["timing"]["steps_per_second"]) for r in rollouts]
    ).T
    taken = steps[-1] - steps[0]
    busy = (np.diff(steps) / rates[1:]).sum()
    return Timed(seconds, int(steps[-1]), taken / (clock[-1] - clock[0]), taken / busy)


def shortened(task: str, cycles: int) -> list[str]:
    """The flags of a default run's first cycles. Alone, `--steps` would change its method."""
    _, usual = resolve(task, {})
    ends = cycle_ends(usual)
    evaluations = usual.evaluations // len(ends) * len(ends[:cycles])
    kept = {"first-cycle": usual.first_cycle, "opening": usual.opening, "envs": usual.envs}
    flags = kept | {"steps": ends[:cycles][-1], "evaluations": evaluations}
    return [f"--{name}={value}" for name, value in flags.items()]


def command_seconds(*words: str, env: dict[str, str] | None = None) -> float:
    """Of one `lookout` command, start-up included."""
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "lookout", *words], env=env, check=True, capture_output=True
    )
    return time.perf_counter() - start
