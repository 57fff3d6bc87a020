"""Measures the figures of docs/pixels.md.

    python -m benchmarks.pixels catch [--jobs 2]          a learned window against the baselines
    python -m benchmarks.pixels speed                     Pong beside SB3's RecurrentPPO
    python -m benchmarks.pixels pong [--steps N] [--jobs 2]   a learned and a random window

Runs are kept in --out, so running it again does only what is missing.
"""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import VecEnv

import lookout
from lookout.app.compute import single_threaded
from lookout.app.config.pricing import terms_for
from lookout.app.config.resolution import resolve
from lookout.app.config.settings import Settings
from lookout.app.engines import make_pair, make_trainer
from lookout.envs.pixels.atari import PONG
from lookout.envs.sensing import Sensing

Result = dict[str, Any]
Run = tuple[str, dict[str, Any], int]  # A task, settings, and the episodes to evaluate on

SEEDS, SEARCH_SEED = (0, 1, 2), 100
# The task is the same in a mirror, so the left half of the frame stands for both.
FIXED = [f"window:{row},{column}" for row in (14, 20, 26) for column in (11, 16)]
FIXED.append("window:26,6")


def result_of(out: Path, run: Run) -> Result:
    task, settings, episodes = run
    name = "-".join([task, *map(str, settings.values())]).replace(":", "-").replace(",", "-")
    folder, saved = out / name, out / f"{name}.json"
    if not saved.exists():
        start = time.process_time()
        if (folder / "run.json").exists():
            lookout.resume(folder, quiet=True)
        else:
            lookout.train(task, folder, quiet=True, threads=1, **settings)
        seconds = time.process_time() - start
        summary = lookout.evaluate(folder, episodes=episodes, seed=1, export=False)
        saved.write_text(json.dumps(summary | {"cpu_seconds": seconds}))
    return dict(json.loads(saved.read_text()))


def results_of(options: argparse.Namespace, runs: list[Run]) -> list[Result]:
    if options.jobs == 1:
        return [result_of(options.out, run) for run in runs]
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        return list(pool.map(result_of, [options.out] * len(runs), runs))


def catch(options: argparse.Namespace) -> None:
    def scores(arms: list[dict[str, Any]], seeds: tuple[int, ...]) -> Any:
        runs = [("catch", arm | {"seed": seed}, 5000) for arm in arms for seed in seeds]
        means = [result["task_return"]["mean"] for result in results_of(options, runs)]
        return np.reshape(means, (len(arms), len(seeds)))

    search = scores([{"observer": place, "steps": 60_000} for place in FIXED], (SEARCH_SEED,))
    print(
        "Fixed windows:", ", ".join(f"{p} {s:.3f}" for p, (s,) in zip(FIXED, search, strict=True))
    )
    arms: dict[str, dict[str, Any]] = {
        "random play": {"observer": "none", "player": "random"},
        "full view": {"observer": "full"},
        "learned window": {},
        "random window": {"observer": "random"},
        f"best fixed window ({FIXED[search.argmax()]})": {"observer": FIXED[search.argmax()]},
    }
    table = scores(list(arms.values()), SEEDS)
    margins = table.mean(axis=1) - table[0].mean()
    print("| Arm | Seeds 0, 1, 2 | Mean | Share of the full view's margin |\n|---|---|---|---|")
    for name, row, margin in zip(arms, table, margins, strict=True):
        seeds = ", ".join(f"{score:.3f}" for score in row)
        print(f"| {name} | {seeds} | {row.mean():.3f} | {margin / margins[1]:.0%} |")


def pong(options: argparse.Namespace) -> None:
    steps = {"steps": int(options.steps)} if options.steps else {}
    runs = [("pong", {"observer": observer} | steps, 16) for observer in options.observers]
    print("| Observer | Score | 95% interval | Best game | CPU minutes |\n|---|---|---|---|---|")
    for observer, result in zip(options.observers, results_of(options, runs), strict=True):
        score, minutes = result["task_return"], result["cpu_seconds"] / 60
        interval = "{:.1f} to {:.1f}".format(*score["ci95"])
        print(
            f"| {observer} | {score['mean']:.1f} | {interval} | {score['max']:g} | {minutes:.1f} |"
        )


class FullFrames(VecEnv):
    """The same emulators, one whole frame a step: a stack would only slow SB3 down."""

    def __init__(self, envs: int, threads: int) -> None:
        self._batch = PONG.batch(envs, threads)
        super().__init__(envs, gym.spaces.Box(0, 255, (1, 84, 84), np.uint8), PONG.action_space)

    def reset(self) -> Any:
        self._batch.reset(np.arange(self.num_envs))
        return self._batch.frames().transpose(0, 3, 1, 2)

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        _, reward, ended, _ = self._batch.step(self._actions)
        if ended.any():
            self._batch.reset(np.flatnonzero(ended))
        return self._batch.frames().transpose(0, 3, 1, 2), reward, ended, [{} for _ in ended]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self._batch.close()

    def set_attr(self, *_: Any, **__: Any) -> Any:
        raise AttributeError("The rows of a batch have no attributes or methods of their own.")

    env_method = set_attr


def speed(options: argparse.Namespace) -> None:
    """Rollouts of the two alternate, so that both meet the same machine."""
    task, settings = resolve("pong", {"threads": options.threads, "workers": options.threads})
    terms, _ = terms_for(task, settings)
    steps = settings.envs * settings.rollout
    with (
        Sensing(task, terms, settings.envs, settings.workers) as sensing,
        closing(FullFrames(settings.envs, options.threads)) as frames,
    ):
        trainer = make_trainer(settings, make_pair(settings, task, terms), sensing, {})
        model = recurrent_ppo(settings, frames)
        torch.set_num_threads(options.threads)
        iterations: dict[str, Callable[[], object]] = {
            "Lookout, 42x42 window": single_threaded()(trainer.iterate),
            "RecurrentPPO, full frames": lambda: model.learn(steps, reset_num_timesteps=False),
        }
        times = np.array([[timed(step) for step in iterations.values()] for _ in range(6)])
    rates = steps / np.median(times[1:], axis=0)  # The first rollout warms up.
    print("| | Steps a second | Steps a CPU second |\n|---|---|---|")
    for name, (wall, cpu) in zip(iterations, rates, strict=True):
        print(f"| {name} | {wall:,.0f} | {cpu:,.0f} |")
    print("| Ratio | {:.1f} | {:.1f} |".format(*rates[0] / rates[1]))


def recurrent_ppo(settings: Settings, frames: VecEnv) -> RecurrentPPO:
    batch = settings.envs * settings.rollout // settings.minibatches
    sizes: Result = {"n_steps": settings.rollout, "n_epochs": settings.epochs, "batch_size": batch}
    return RecurrentPPO("CnnLstmPolicy", frames, device="cpu", seed=0, **sizes)


def timed(call: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (catch, speed, pong)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--out", type=Path, default=Path("runs/pixels"))
    parser.add_argument("--jobs", type=int, default=1, help="Runs at a time.")
    parser.add_argument("--steps", type=float, help="For pong; by default the preset's.")
    parser.add_argument("--observers", nargs="+", default=["learned", "random"], help="For pong.")
    parser.add_argument("--threads", type=int, choices=(1, 2), default=2, help="For speed.")
    options = parser.parse_args()
    benchmarks[options.benchmark](options)


if __name__ == "__main__":
    main()
