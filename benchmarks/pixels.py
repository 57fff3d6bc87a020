"""Measures the figures of docs/results.md.

catch   a learned window against the baselines
speed   Pong beside SB3's RecurrentPPO, on a quiet machine
pong    a learned and a random window
"""

import argparse
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.runs import Runs, command_line, pooled, print_table
from benchmarks.speed.sb3 import BatchVecEnv
from lookout.agents.networks.compute import single_threaded
from lookout.app.config.pricing import spec_for
from lookout.app.config.resolution import resolve
from lookout.app.config.settings import Settings
from lookout.app.runs.building import make_pair
from lookout.app.training.runner import make_trainer
from lookout.envs.pixels.atari import PONG
from lookout.envs.sensing.env import SensingEnv

SEARCH_SEED = 100
# The task is the same in a mirror, so the left half of the frame stands for both.
FIXED = [f"window:{row},{column}" for row in (14, 20, 26) for column in (11, 16)]
FIXED.append("window:26,6")


def catch(runs: Runs, options: argparse.Namespace) -> None:
    def scores(arms: list[dict[str, Any]], seeds: Sequence[int]) -> Any:
        started = [runs.start("catch", 5000, **arm, seed=seed) for arm in arms for seed in seeds]
        means = [run.result()["task_return"]["mean"] for run in started]
        return np.reshape(means, (len(arms), len(seeds)))

    search = scores([{"observer": place} for place in FIXED], [SEARCH_SEED])[:, 0]
    print_table(["Fixed window", "Caught"], zip(FIXED, search.round(3), strict=True))
    arms: dict[str, dict[str, Any]] = {
        "random play": {"observer": "none", "player": "random"},
        "full view": {"observer": "full"},
        "learned window": {},
        "random window": {"observer": "random"},
        f"best fixed window ({FIXED[search.argmax()]})": {"observer": FIXED[search.argmax()]},
    }
    table = scores(list(arms.values()), runs.seeds)
    margins = table.mean(axis=1) - table[0].mean()
    rows = (
        (name, ", ".join(f"{score:.3f}" for score in row), f"{row.mean():.3f}", f"{share:.0%}")
        for name, row, share in zip(arms, table, margins / margins[1], strict=True)
    )
    print_table(["Arm", "By seed", "Mean", "Share of the full view's margin"], rows)


def pong(runs: Runs, options: argparse.Namespace) -> None:
    def row(observer: str, result: dict[str, Any]) -> list[str]:
        score, span = result["task_return"], "{:.1f} to {:.1f}".format
        scores = f"{score['mean']:.1f}", span(*score["ci95"]), span(score["min"], score["max"])
        return [observer, *scores, f"{result['cpu_seconds'] / 60:.0f}"]

    started = {name: runs.start("pong", 32, observer=name) for name in options.observers}
    rows = (row(observer, run.result()) for observer, run in started.items())
    print_table(["Window", "Score", "95% interval", "Worst to best game", "CPU minutes"], rows)


class FullFrames(BatchVecEnv):
    """The same emulators, one whole frame a step: a stack would only slow SB3 down."""

    def __init__(self, envs: int, threads: int) -> None:
        self._batch = PONG.batch(envs, threads)
        super().__init__(envs, gym.spaces.Box(0, 255, (1, 84, 84), np.uint8), PONG.action_space)

    def reset(self) -> Any:
        self._batch.reset(np.arange(self.num_envs))
        return self._batch.frames().transpose(0, 3, 1, 2)

    def step_wait(self) -> Any:
        _, reward, ended, _ = self._batch.step(self._actions)
        if ended.any():
            self._batch.reset(np.flatnonzero(ended))
        return self._batch.frames().transpose(0, 3, 1, 2), reward, ended, [{} for _ in ended]

    def close(self) -> None:
        self._batch.close()


def speed(runs: Runs, options: argparse.Namespace) -> None:
    """Rollouts of the two alternate, so that both meet the same machine."""
    task, settings = resolve(
        "pong", {"workers": options.threads, "threads": options.threads, "device": options.device}
    )
    spec, _ = spec_for(task, settings)
    steps = settings.envs * settings.rollout
    with (
        SensingEnv(task, spec, settings.envs, settings.workers) as sensing,
        closing(FullFrames(settings.envs, options.threads)) as frames,
    ):
        trainer = make_trainer(settings, make_pair(settings, task, spec), sensing, {})
        model = recurrent_ppo(settings, frames)
        torch.set_num_threads(options.threads)
        iterations: dict[str, Callable[[], object]] = {
            "Lookout, 42x42 window": single_threaded()(trainer.iterate),
            "RecurrentPPO, full frames": lambda: model.learn(steps, reset_num_timesteps=False),
        }
        times = np.array([[timed(step) for step in iterations.values()] for _ in range(6)])
    rates = steps / np.median(times[1:], axis=0)  # The first rollout warms up.
    rows = [
        [name, *(f"{rate:,.0f}" for rate in row)]
        for name, row in zip(iterations, rates, strict=True)
    ]
    ratios = ["Ratio", *(f"{ratio:.1f}" for ratio in rates[0] / rates[1])]
    print_table(["", "Steps a second", "Steps a CPU second"], [*rows, ratios])


def recurrent_ppo(settings: Settings, frames: VecEnv) -> RecurrentPPO:
    batch = settings.envs * settings.rollout // settings.minibatches
    sizes: dict[str, Any] = {
        "n_steps": settings.rollout,
        "n_epochs": settings.epochs,
        "batch_size": batch,
    }
    return RecurrentPPO("CnnLstmPolicy", frames, device=settings.device, seed=0, **sizes)


def timed(call: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (catch, speed, pong)}
    parser = command_line(__doc__, "runs/pixels", benchmarks, seeded=True)
    parser.add_argument("--observers", nargs="+", default=["learned", "random"], help="for pong")
    parser.add_argument("--threads", type=int, choices=(1, 2), default=2, help="for speed")
    parser.add_argument("--device", default="cpu", help="for speed")
    options = parser.parse_args()
    with pooled(options) as runs:
        for part in options.parts:
            benchmarks[part](runs, options)


if __name__ == "__main__":
    main()
