"""What SAC's pairs reach on its two tasks, beside players trained alike under fixed observers."""

import json
import shutil
import time
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import lookout

Result = dict[str, Any]
Arm = list[Future[Result]]

SEEDS = (0, 1, 2)
PERIODS = (10, 12, 14)
EPISODES = {"pendulum": 2000, "halfcheetah": 20}
EVERYTHING_KEPT = {"recency": 0, "replay": 400_000}


@dataclass(frozen=True)
class Runs:
    pool: Executor
    out: Path

    def start(self, task: str, seed: int = 0, **settings: Any) -> Future[Result]:
        return self.pool.submit(run, task, seed, settings, self.out)


def pendulum(runs: Runs) -> None:
    def arm(**settings: Any) -> Arm:
        return [runs.start("pendulum", seed, **settings) for seed in SEEDS]

    pairs = arm()
    arms = {"The pair": pairs, "`--observer full`": arm(observer="full", steps=100_000)}
    arms |= {f"`--observer every:{k}`": arm(observer=f"every:{k}") for k in PERIODS}
    arms["`--observer random:P`, at each pair's spend"] = [
        runs.start("pendulum", seed, observer=f"random:{_rate(pair.result()):.3f}")
        for seed, pair in zip(SEEDS, pairs, strict=True)
    ]
    arms["The pair, `--recency 0 --replay 400000`"] = arm(**EVERYTHING_KEPT)
    _print_table(arms)


def halfcheetah(runs: Runs) -> None:
    arms = {
        "The pair": [runs.start("halfcheetah", seed) for seed in SEEDS],
        "`--observer full`": [runs.start("halfcheetah", s, observer="full") for s in SEEDS],
        "`--algo ppo`": [runs.start("halfcheetah", algo="ppo", steps=600_000)],
    }
    _print_table(arms)


def run(task: str, seed: int, settings: dict[str, Any], out: Path) -> Result:
    """Train on one thread, then evaluate on episodes that neither training nor selection saw."""
    folder = out / "-".join(map(str, (task, seed, *settings.values()))).replace(":", "-")
    saved = folder / "benchmark.json"
    if not saved.exists():
        shutil.rmtree(folder, ignore_errors=True)
        start = time.process_time()
        trained = lookout.train(task, folder, seed=seed, threads=1, quiet=True, **settings)
        effort = {"cpu_seconds": time.process_time() - start, "steps": trained.settings.steps}
        summary = lookout.evaluate(folder, episodes=EPISODES[task], export=False)
        saved.write_text(json.dumps(summary | effort))
    return dict(json.loads(saved.read_text()))


def _rate(result: Result) -> float:
    return float(mean(result["measure_rate"].values()))


def _print_table(arms: dict[str, Arm]) -> None:
    columns = ["Run", "Net return", "By seed", "Task return", "Bought", "Steps", "CPU seconds"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for label, futures in arms.items():
        results = [future.result() for future in futures]
        nets = [result["net_return"] for result in results]
        interval = max(net["ci95"][1] - net["mean"] for net in nets)
        cells = [
            label,
            f"{mean(net['mean'] for net in nets):,.1f} ± {interval:.1f}",
            ", ".join(f"{net['mean']:.1f}" for net in nets) if len(nets) > 1 else "one seed",
            f"{mean(result['task_return']['mean'] for result in results):,.1f}",
            f"{mean(map(_rate, results)):.1%}",
            f"{results[0]['steps']:,}",
            f"{mean(result['cpu_seconds'] for result in results):.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
