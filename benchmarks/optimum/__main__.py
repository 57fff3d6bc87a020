"""Prints the exact figures of the suite, beside a simulation of each optimal policy."""

from collections.abc import Iterable

from benchmarks.optimum.simulation import simulate
from benchmarks.optimum.solution import SUITE, optimal_plan, solve

EPISODES = 20_000
COLUMNS = (
    *("Task", "Blind", "Best fixed", "Its subset", "Optimum", "Adaptive optimum"),
    *("Gap / margin", "Simulated optimum", "Episode SD"),
)


def cells(name: str) -> list[str]:
    exact = solve(name)
    net_returns = simulate(name, optimal_plan(name, adaptive=False), EPISODES)
    spread = round(float(net_returns.std(ddof=1)), 12)
    return [
        f"`{name}`",
        f"{exact.blind:.6g}",
        f"{exact.best_fixed:.6g}",
        ", ".join(exact.best_subset) or "none",
        f"{exact.optimum:.6g}",
        f"{exact.adaptive_optimum:.6g}",
        f"{(exact.optimum - exact.best_fixed) / (exact.optimum - exact.blind):.2f}",
        f"{net_returns.mean():.6g} ± {1.96 * spread / EPISODES**0.5:.2g}",
        f"{spread:.4g}",
    ]


def print_row(entries: Iterable[str]) -> None:
    print("|", " | ".join(entries), "|", flush=True)


if __name__ == "__main__":
    print_row(COLUMNS)
    print_row("---" for _ in COLUMNS)
    for task in SUITE:
        print_row(cells(task))
