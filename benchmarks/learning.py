"""Trains and evaluates the pairs behind docs/results.md, and prints its tables.

    python -m benchmarks.learning [GROUP ...] [--out runs/learning] [--jobs 2]

Finished runs are kept in the folder, so running it again does only what is missing.
"""

import argparse
import json
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import lookout
from benchmarks.optimum import SUITE, solve

Result = dict[str, Any]


@dataclass(frozen=True)
class Arm:
    """A task and the settings that differ from its preset. Each seed is a run."""

    task: str
    settings: dict[str, Any] = field(default_factory=dict)
    episodes: int = 20_000
    seeds: tuple[int, ...] = (0, 1, 2)
    aptt_prices: tuple[float, ...] = ()  # To evaluate a price-range run at

    @property
    def label(self) -> str:
        flags = (
            f"--{key.replace('_', '-')} {_text(value)}" for key, value in self.settings.items()
        )
        return " ".join([self.task, *flags]).removesuffix(" True")


def once(task: str, episodes: int = 20_000, **settings: Any) -> Arm:
    return Arm(task, settings, episodes, seeds=(0,))


APTT_PRICES = (0.05, 0.2, 0.8)
SHEETS = Path(__file__).with_name("sheets")
WAYS: list[dict[str, Any]] = [{"masking": name} for name in ("joint", "serial", "adaptive")]
WAYS.append({"single_agent": True})
WAY_STEPS = {"suite-pairs": 4_000_000, "suite-diagnosis": 1_000_000, "suite-haystack": 500_000}

GROUPS = {
    "suite": [Arm(task) for task in SUITE],
    "tasks": [
        Arm("cartpole", episodes=1000),
        Arm("cartpole", {"schedule": "alternate", "steps": 6_000_000}, 1000),
        Arm("heparin", episodes=50_000),
        Arm("sepsis", episodes=100_000),
        Arm("hiv", episodes=1000),
        Arm("hiv-varied", episodes=2000),
        Arm("cartpole-panel", episodes=2000),
        Arm("frozenlake-slide"),
    ],
    "baselines": [
        once("heparin", observer="full", steps=4_000_000),
        once("heparin", observer="usual-care", player="nomogram"),
        once("sepsis", 100_000, observer="full", steps=4_000_000),
        *(once(t, 2000, observer=o) for t in ("hiv", "hiv-varied") for o in ("full", "none")),
        *(once("cartpole-panel", 2000, observer=f"every:{k}") for k in (32, 48, 64)),
        once("cartpole-panel", 2000, observer="every:50", rollout=64, envs=256),
    ],
    "prices": [
        Arm("heparin", {"price_range": {"aptt": (0.05, 0.8)}}, aptt_prices=APTT_PRICES),
        *(Arm("heparin", {"prices": str(SHEETS / f"aptt-{price}.csv")}) for price in (0.05, 0.8)),
    ],
    "ways": [
        once(task, 5000, steps=WAY_STEPS.get(task, 2_000_000), **way)
        for task in SUITE
        for way in WAYS
        if (task, way.get("masking")) != ("suite-haystack", "joint")  # 24 measurements
    ],
    "budgets": [
        once("heparin", steps=2_000_000, envs=256, target_spend=1.0),
        once("heparin", steps=2_000_000, envs=256, budget=1.0),
        once("suite-wear", steps=2_000_000, envs=256, target_spend=500),
        once("sepsis", steps=2_000_000, envs=256, target_spend=0.06),
    ],
    "gymnasium": [
        arm
        for task in ("Acrobot-v1", "Pendulum-v1")
        for arm in (
            once(task, 200, price=0.01),
            once(task, 200, observer="none", player="random"),
        )
    ],
}


def run(arm: Arm, seed: int, out: Path) -> Result:
    """Train on one thread. Evaluation plays episodes that neither training nor selection saw."""
    folder = out / "".join(c if c.isalnum() else "-" for c in f"{arm.label} seed {seed}")
    saved = folder / "benchmark.json"
    if not saved.exists():
        shutil.rmtree(folder, ignore_errors=True)
        start = time.perf_counter()
        trained = lookout.train(arm.task, folder, seed=seed, threads=1, quiet=True, **arm.settings)
        result: Result = {"seconds": time.perf_counter() - start, "steps": trained.settings.steps}
        options: dict[str, dict[str, Any]] = {
            "sampled": {},
            "deterministic": {"deterministic": True},
        }
        options |= {f"aptt {p}": {"prices": SHEETS / f"aptt-{p}.csv"} for p in arm.aptt_prices}
        for name, option in options.items():
            result[name] = lookout.evaluate(folder, episodes=arm.episodes, export=False, **option)
        saved.write_text(json.dumps(result))
    return dict(json.loads(saved.read_text()))


def row(arm: Arm, results: list[Result], evaluation: str = "sampled") -> str:
    def middle(key: str, of: str = evaluation) -> float:
        return float(median(result[of][key]["mean"] for result in results))

    nets = [result[evaluation]["net_return"] for result in results]
    interval = max(net["ci95"][1] - net["mean"] for net in nets)
    plain = evaluation == "sampled"
    cells = [
        f"`{arm.label}`" if plain else f"the same, evaluated with {evaluation}",
        f"{middle('net_return'):.5g} ± {interval:.2g}",
        ", ".join(f"{net['mean']:.5g}" for net in nets) if len(nets) > 1 else "one seed",
        f"{middle('net_return', 'deterministic'):.5g}" if plain else "",
        f"{middle('cost'):.4g}",
        f"{results[0]['steps'] / 1e6:g}M" if "learned" in _roles(arm) else "",
        f"{max(result['seconds'] for result in results):.0f}",
    ]
    if arm.task in SUITE and not arm.settings.keys() & {"budget", "target_spend"}:
        adaptive = arm.settings.get("masking") == "adaptive"
        closed = [solve(arm.task).gap_closed(net["mean"], adaptive) for net in nets]
        cells.append(f"{median(closed):.1%}" + f" (lowest {min(closed):.1%})" * (len(nets) > 1))
    return f"| {' | '.join(cells)} |"


def _roles(arm: Arm) -> list[str]:
    return [arm.settings.get(role, "learned") for role in ("observer", "player")]


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={low},{high}" for name, (low, high) in value.items())
    return Path(value).name if isinstance(value, str) else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--out", type=Path, default=Path("runs/learning"))
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, one thread each")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"unknown group {min(unknown)!r}; choose from {', '.join(GROUPS)}")
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        started = {
            group: [
                (arm, [pool.submit(run, arm, seed, arguments.out) for seed in arm.seeds])
                for arm in GROUPS[group]
            ]
            for group in arguments.groups or GROUPS
        }
        for group, arms in started.items():
            columns = ["Run", "Net return", "By seed", "Deterministic", "Cost", "Steps", "Seconds"]
            columns += ["Gap closed"] * (group in ("suite", "ways"))
            print(f"\n{group}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
            for arm, futures in arms:
                results = [future.result() for future in futures]
                for evaluation in ("sampled", *(f"aptt {price}" for price in arm.aptt_prices)):
                    print(row(arm, results, evaluation), flush=True)


if __name__ == "__main__":
    main()
