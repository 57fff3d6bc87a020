"""Times Lookout beside bare environments and Stable-Baselines3, for docs/results.md.

It takes about half an hour, and needs the `benchmarks` extra and an otherwise idle machine.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed import overlap, probes
from benchmarks.speed.commands import PRICES, bare_rate, command_seconds, default_run, shortened
from benchmarks.speed.probes import Measured, isolated, training_rate

WORK = {"envs": 1024, "rollout": 32, "epochs": 4, "minibatches": 4, "hidden": 32}
ROLLOUT = WORK["envs"] * WORK["rollout"]
CORES = 2
TASKS = Path(__file__).with_name("tasks.py")


def against_bare(ids: Sequence[str], cycles: int | None) -> None:
    with TemporaryDirectory() as folder:
        for env_id in ids:
            before, flags = bare_rate(env_id), shortened(env_id, cycles) if cycles else []
            run = default_run(env_id, Path(folder, env_id), "--no-verdict", *flags)
            bare = max(before, bare_rate(env_id))
            _row(
                f"`{env_id}`, {run.steps:,} steps, beside its bare step",
                *(f"{rate:,.0f} steps/s" for rate in (run.rate, bare)),
                f"{run.rate / bare:.0%} ({run.rollout_rate / bare:.0%} without validation)",
                "80%",
            )


def against_sb3() -> None:
    peers = [isolated(probes.sb3_rate, 2 * ROLLOUT, threads, **WORK) for threads in (1, CORES)]
    sb3, pair = max(peers), isolated(training_rate, "cartpole", steps=40 * ROLLOUT, **WORK)
    by_id = isolated(training_rate, "CartPole-v1", steps=40 * ROLLOUT, price=0.2, **WORK)
    for name, (rate, megabytes), target in (("cartpole", pair, 18), ("CartPole-v1", by_id, 8)):
        _row(
            f"`{name}`, beside SB3's RecurrentPPO on equal work",
            f"{rate:,.0f} steps/s, {megabytes:.0f} MB",
            f"{sb3.value:,.0f} steps/s, {sb3.megabytes:.0f} MB",
            *(f"{times:.3g} times" for times in (rate / sb3.value, target)),
        )


def reports(tasks: Sequence[str]) -> None:
    for task in tasks:
        with TemporaryDirectory() as folder:
            run, seconds = default_run(task, Path(folder)), command_seconds("report", folder)
        _row(
            f"`report` on `{task}`, beside its training of {run.steps:,} steps",
            *(f"{seconds:.1f} s", f"{run.seconds:.1f} s", f"{seconds / run.seconds:.2f}", "0.33"),
        )


def learners() -> None:
    pair = isolated(training_rate, "cartpole", steps=40 * ROLLOUT, **WORK)
    lstm = isolated(training_rate, "cartpole", steps=10 * ROLLOUT, memory="lstm", **WORK)
    _header("`cartpole`", "Steps/s", "Peak MB")
    for label, (rate, megabytes) in {"`--memory gru`": pair, "`--memory lstm`": lstm}.items():
        _row(label, f"{rate:,.0f}", f"{megabytes:.0f}")
    used = (
        pair.value * isolated(probes.flops_per_step, "cartpole", WORK["epochs"], WORK["hidden"])[0]
    )
    peak = CORES * isolated(probes.matrix_flops).value
    print(
        f"\nThe pair's matrix products run at {used / 1e9:.0f} GFLOP/s: {used / peak:.0%} of the "
        f"{peak / 1e9:.0f} that {CORES} cores reach on large matrices."
    )


def workers() -> None:
    _header("A task that takes 1 ms a step", "Steps/s", "Times one worker")
    settings = {"steps": 3 * 128 * 32, "envs": 128, "rollout": 32}
    rates = [isolated(training_rate, f"{TASKS}:Slow", workers=n, **settings)[0] for n in (1, 2)]
    for count, rate in enumerate(rates, 1):
        _row(f"`--workers {count}`", f"{rate:,.0f}", f"{rate / rates[0]:.2f}")


def overlapping() -> None:
    _header("Learning during the next rollout", "Times the rate by turns")
    for task in (*PRICES, "cartpole"):
        chosen = {"price": PRICES[task]} if task in PRICES else {}
        _row(f"`{task}`", f"{isolated(overlap.speed_up, task, **chosen).value:.2f}")


def simulators() -> None:
    _header("Simulator, one core, 1,024 episodes", "Steps/s")
    for name in ("hiv", "heparin", "sepsis"):
        rate = isolated(probes.simulator_rate, name, WORK["envs"]).value
        _row(f"`{name}`", f"{rate:,.0f}")


def scaling() -> None:
    def iterations(task: str, count: int, envs: int, **settings: Any) -> Measured:
        """Seconds for each rollout with its update."""
        rate, megabytes = isolated(
            training_rate, task, steps=count * envs * 32, envs=envs, **settings
        )
        return Measured(envs * 32 / rate, megabytes)

    wide = f"{TASKS}:Wide"
    pairs = {
        "Steps, 0.3M to 3.3M": [iterations("cartpole", count, 512) for count in (20, 200)],
        "Environments, 512 to 5,120": [iterations("cartpole", 10, envs) for envs in (512, 5120)],
        "Features, 40 to 400": [
            iterations(wide, 6, 512, task_args={"features": n}) for n in (40, 400)
        ],
    }
    _header("Ten times the", "Milliseconds a rollout", "Ratio", "Peak MB", "Ratio")
    for label, (small, large) in pairs.items():
        times = f"{small.value * 1e3:.0f} to {large.value * 1e3:.0f}"
        sizes = f"{small.megabytes:.0f} to {large.megabytes:.0f}"
        ratios = (f"{after / before:.2f}" for before, after in zip(small, large, strict=True))
        _row(label, times, next(ratios), sizes, next(ratios))


def start_up() -> None:
    _header("`lookout train cartpole --steps 1000`", "Seconds")
    with TemporaryDirectory() as folder:
        compiling = {**os.environ, "NUMBA_CACHE_DIR": f"{folder}/kernels"}
        for index, label in enumerate(("The first run after installing, which compiles", "Later")):
            words = "train", "cartpole", "--steps=1000", f"--out={folder}/{index}"
            _row(label, f"{command_seconds(*words, env=compiling):.1f}")


def _header(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n{'|---' * len(cells)}|")


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ids", nargs="*", default=list(PRICES), help="beside their bare step")
    parser.add_argument("--cycles", type=int, help="end each of those runs after so many")
    parser.add_argument("--no-sb3", action="store_true", help="leave out the rows beside SB3")
    parser.add_argument("--reports", nargs="*", default=["cartpole", "heparin"], metavar="TASK")
    parser.add_argument("--details", action="store_true", help="print the other tables instead")
    asked = parser.parse_args()
    if asked.details:
        for table in (learners, start_up, workers, overlapping, simulators, scaling):
            table()
        return
    _header("Work", "Figure", "Beside", "Ratio", "Target")
    against_bare(asked.ids, asked.cycles)
    if not asked.no_sb3:
        against_sb3()
    reports(asked.reports)


if __name__ == "__main__":
    main()
