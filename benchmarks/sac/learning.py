"""What SAC's pairs reach on its two tasks, beside players trained alike under fixed observers."""

from concurrent.futures import Future
from statistics import mean
from typing import Any

from benchmarks.runs import Result, Runs, margin, print_table

Arm = list[Future[Result]]

PERIODS = (10, 12, 14)
EVERYTHING_KEPT = {"recency": 0, "replay": 400_000}


def pendulum(runs: Runs) -> None:
    def start(seed: int, **settings: Any) -> Future[Result]:
        return runs.start("pendulum", 2000, **settings, seed=seed)

    def arm(**settings: Any) -> Arm:
        return [start(seed, **settings) for seed in runs.seeds]

    pairs = arm()
    arms = {"The pair": pairs, "`--observer full`": arm(observer="full", steps=100_000)}
    arms |= {f"`--observer every:{k}`": arm(observer=f"every:{k}") for k in PERIODS}
    arms["`--observer random:P`, at each pair's spend"] = [
        start(seed, observer=f"random:{_rate(pair.result()):.3f}")
        for seed, pair in zip(runs.seeds, pairs, strict=True)
    ]
    arms["The pair, `--recency 0 --replay 400000`"] = arm(**EVERYTHING_KEPT)
    _print_table(arms)


def halfcheetah(runs: Runs) -> None:
    def arm(seeds: tuple[int, ...] = runs.seeds, **settings: Any) -> Arm:
        return [runs.start("halfcheetah", 20, **settings, seed=seed) for seed in seeds]

    arms = {"The pair": arm(), "`--observer full`": arm(observer="full")}
    _print_table(arms | {"`--algo ppo`": arm(runs.seeds[:1], algo="ppo", steps=600_000)})


def _rate(result: Result) -> float:
    return float(mean(result["measure_rate"].values()))


def _print_table(arms: dict[str, Arm]) -> None:
    columns = ["Run", "Net return", "By seed", "Task return", "Bought", "Steps", "CPU seconds"]
    print_table(columns, ([label, *_cells(arm)] for label, arm in arms.items()))


def _cells(arm: Arm) -> list[str]:
    results = [run.result() for run in arm]
    nets = [result["net_return"] for result in results]
    return [
        f"{mean(net['mean'] for net in nets):,.1f} ± {margin(nets):.1f}",
        ", ".join(f"{net['mean']:.1f}" for net in nets) if len(nets) > 1 else "one seed",
        f"{mean(result['task_return']['mean'] for result in results):,.1f}",
        f"{mean(map(_rate, results)):.1%}",
        f"{results[0]['steps']:,}",
        f"{mean(result['cpu_seconds'] for result in results):.0f}",
    ]
