"""Trains and evaluates the pairs behind docs/results.md, and prints its tables.

    python -m benchmarks.learning [PART ...] [--out runs/learning] [--jobs 2] [--seeds 3]

Finished runs are kept in the folder, so running it again does only what is missing.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.optimum import SUITE, solve
from benchmarks.runs import SEEDS, Result, Runs, as_flags, command_line, margin, pooled, print_table


@dataclass(frozen=True)
class Arm:
    """A task and the settings that differ from its preset. Each seed is a run."""

    task: str
    settings: dict[str, Any] = field(default_factory=dict)
    episodes: int = 20_000
    seeds: tuple[int, ...] = SEEDS
    aptt_prices: tuple[float, ...] = ()  # To evaluate a price-range run at

    @property
    def label(self) -> str:
        return f"{self.task} {as_flags(self.settings)}".strip()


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
        Arm("heparin", episodes=50_000),
        Arm("sepsis", episodes=100_000),
        Arm("hiv", episodes=1000),
        Arm("hiv-varied", episodes=2000),
        Arm("cartpole-panel", episodes=2000),
        Arm("hiv-ernst", episodes=10),
        Arm("frozenlake-slide"),
    ],
    "unseen": [
        Arm("Taxi-v4", {"price": 0.1}, 2000),
        Arm("LunarLander-v3", {"price": 0.05}, 300),
        Arm("icu-sepsis"),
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
        *(Arm("heparin", {"prices": SHEETS / f"aptt-{price}.csv"}) for price in (0.05, 0.8)),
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


def start(arm: Arm, runs: Runs) -> list[Future[Result]]:
    also: dict[str, dict[str, Any]] = {"sampled": {"deterministic": False}}
    also |= {f"aptt {p}": {"prices": SHEETS / f"aptt-{p}.csv"} for p in arm.aptt_prices}
    seeds = arm.seeds[: len(runs.seeds)]
    return [runs.start(arm.task, arm.episodes, also, **arm.settings, seed=s) for s in seeds]


def rows(arm: Arm, started: list[Future[Result]]) -> Iterator[list[str]]:
    results = [run.result() for run in started]
    learns = any(arm.settings.get(role, "learned") == "learned" for role in ("observer", "player"))
    effort = [
        f"{median(result['steps'] for result in results) / 1e6:.3g}M" if learns else "",
        f"{max(result['seconds'] for result in results):.0f}",
    ]
    sampled = _middle([result["sampled"] for result in results], "net_return")
    cells = [f"`{arm.label}`", *_nets(results), f"{sampled:.5g}", _cost(results), *effort]
    if arm.task in SUITE and not arm.settings.keys() & {"budget", "target_spend"}:
        cells.append(_gap_closed(arm, results))
    yield cells
    for name in (f"aptt {price}" for price in arm.aptt_prices):
        priced = [result[name] for result in results]
        yield [f"the same, evaluated with {name}", *_nets(priced), "", _cost(priced), *effort]


def _middle(summaries: list[Result], key: str) -> float:
    return float(median(summary[key]["mean"] for summary in summaries))


def _nets(summaries: list[Result]) -> list[str]:
    nets = [summary["net_return"] for summary in summaries]
    return [
        f"{_middle(summaries, 'net_return'):.5g} ± {margin(nets):.2g}",
        ", ".join(f"{net['mean']:.5g}" for net in nets) if len(nets) > 1 else "one seed",
    ]


def _cost(summaries: list[Result]) -> str:
    return f"{_middle(summaries, 'cost'):.4g}"


def _gap_closed(arm: Arm, results: list[Result]) -> str:
    adaptive = arm.settings.get("masking") == "adaptive"
    closed = [solve(arm.task).gap_closed(r["net_return"]["mean"], adaptive) for r in results]
    return f"{median(closed):.1%}" + f" (lowest {min(closed):.1%})" * (len(closed) > 1)


def main() -> None:
    options = command_line(__doc__, "runs/learning", GROUPS, seeded=True).parse_args()
    with pooled(options) as runs:
        groups = {name: [(a, start(a, runs)) for a in GROUPS[name]] for name in options.parts}
        for name, arms in groups.items():
            columns = ["Run", "Net return", "By seed", "Sampled", "Cost", "Steps", "Seconds"]
            columns += ["Gap closed"] * (name in ("suite", "ways"))
            print(f"\n{name}\n")
            print_table(columns, (row for arm, started in arms for row in rows(arm, started)))


if __name__ == "__main__":
    main()
