"""Sets the learned pair on `inventory` beside the order-up-to rules, for docs/results.md.

    python -m benchmarks.inventory [rules] [pair] [roles] [--out runs/inventory] [--jobs 2]

Each rule's safety stocks are tuned for every counting period, on episodes of their own. Everyone is
then evaluated on the same episodes. Tuning and finished runs are kept in the folder.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.runs import SEEDS, as_flags, command_line, margin, pooled, print_table
from lookout.agents.acting.pair import Pair
from lookout.agents.acting.rules import rule_observer, rule_player
from lookout.agents.networks.compute import single_threaded
from lookout.app.runs.folder import RunFolder
from lookout.app.runs.restoring import SavedPair
from lookout.envs.domains.inventory.rules import ROUTINE_PERIOD
from lookout.envs.loading.load import load_task
from lookout.envs.spec.problem import ProblemSpec
from lookout.evaluation.paired import PairedEvaluator
from lookout.evaluation.statistics import describe

EPISODES, TUNING_EPISODES, TUNING_SEED = 4000, 500, 100
SAFETY_STOCKS = np.arange(-3, 15) / 10
PLAIN, ADAPTIVE = "order-up-to", "adaptive-order-up-to"
COUNTING = {
    PLAIN: ["full", *(f"every:{days}" for days in (2, 3, 4, 5, 6, 7, 14)), "none"],
    ADAPTIVE: [f"every:{days}" for days in (3, 4, 5)],
}
# The settings of each run. Where only one role learns, it takes fewer steps.
RUNS: dict[str, list[dict[str, Any]]] = {
    "pair": [{"seed": seed} for seed in SEEDS],
    "roles": [
        {"observer": f"every:{ROUTINE_PERIOD}", "steps": 6_000_000},
        {"player": PLAIN, "steps": 6_000_000},
    ],
}
COLUMNS = ["Net return", "Lead", "Counts", "Demand met", "Spoiled", "Lost"]


def by_rules(observer: str, player: str, safety_stock: float | list[float]) -> PairedEvaluator:
    task = load_task("inventory", {"safety_stock": safety_stock})
    domain, spec = task.domain, ProblemSpec.of(task)
    pair = Pair(rule_observer(observer, domain, spec.catalogue), rule_player(player, domain, spec))
    return PairedEvaluator(pair, task, spec, EPISODES)


def tuned_safety_stocks(observer: str, player: str, out: Path) -> list[float]:
    """Items do not affect one another, so one pass over the levels finds the best for each."""

    def returns_by_item(level: float) -> np.ndarray:
        evaluator = by_rules(observer, player, level)
        evaluator = replace(evaluator, episodes=TUNING_EPISODES, seed=TUNING_SEED)
        stores: list[Any] = []
        # The last day's utility is gone with the reset that follows it, for all levels alike.
        days = [
            stores[0].variables["utility"].mean(0) for _ in evaluator.play(on_wave=stores.append)
        ]
        return np.sum(days, axis=0)

    saved = out / f"{player}-{observer.replace(':', '-')}.json"
    if not saved.exists():
        best = np.argmax([returns_by_item(level) for level in SAFETY_STOCKS], axis=0)
        out.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(SAFETY_STOCKS[best].tolist()))
    return list(json.loads(saved.read_text()))


def figures(episodes: pd.DataFrame, baseline: pd.DataFrame) -> list[str]:
    """The cells under COLUMNS. The lead is a paired difference."""
    net = describe(episodes["net_return"].to_numpy())
    lead = describe((episodes["net_return"] - baseline["net_return"]).to_numpy())
    return [
        f"{net['mean']:.1f} ± {margin([net]):.1f}",
        f"{lead['mean']:+.1f} ± {margin([lead]):.1f}" if episodes is not baseline else "",
        f"{episodes.filter(like='orders_').sum(axis=1).mean():.0f}",
        f"{episodes['outcome_demand_met'].mean():.1%}",
        *(f"{episodes[f'outcome_{name}'].mean():.3f}" for name in ("spoiled", "lost")),
    ]


def learned_row(settings: dict[str, Any], result: Any, baseline: pd.DataFrame) -> Iterator[str]:
    saved = SavedPair.load(RunFolder.open(result["folder"]), print, None, None, trust=False)
    evaluator = PairedEvaluator(saved.pair, saved.task, saved.spec, EPISODES)
    yield f"`{as_flags(settings)}`"
    yield from figures(evaluator.results, baseline)
    yield figures(replace(evaluator, deterministic=True).results, baseline)[1]
    yield f"{result['cpu_seconds']:.0f}"


def main() -> None:
    options = command_line(__doc__, "runs/inventory", ["rules", *RUNS], seeded=True).parse_args()
    with pooled(options) as runs, single_threaded():
        safety = {
            (observer, player): tuned_safety_stocks(observer, player, options.out)
            for player, observers in COUNTING.items()
            for observer in observers
        }
        played = {rules: by_rules(*rules, levels).results for rules, levels in safety.items()}
        # Chosen on the episodes of the comparison, which can only favour the rule.
        plain = (episodes for (_, player), episodes in played.items() if player == PLAIN)
        baseline = max(plain, key=lambda episodes: episodes["net_return"].mean())
        if "rules" in options.parts:
            print_table(
                ["Observer", "Player", *COLUMNS, "Safety stocks"],
                ([*rules, *figures(played[rules], baseline), safety[rules]] for rules in safety),
            )
        started = [
            (settings, runs.start("inventory", 100, **settings))
            for part in options.parts
            for settings in RUNS.get(part, ())
            if settings.get("seed", 0) in runs.seeds
        ]
        if started:
            print()
            print_table(
                ["Run", *COLUMNS, "Lead if deterministic", "CPU seconds"],
                (learned_row(settings, run.result(), baseline) for settings, run in started),
            )


if __name__ == "__main__":
    main()
