"""Trains the pairs behind docs/results.md, and prints its tables.

    python -m benchmarks.curiosity [sparse] [trap] [dense]

Finished runs are kept, so running it again does only what is missing.
"""

from statistics import mean
from typing import Any

from benchmarks.runs import Result, as_flags, command_line, pooled, print_table

Arm = tuple[str, dict[str, Any]]  # A task, and the settings that differ from its preset

EPISODES = 1000
BONUSES = [{}, *({"curiosity": model} for model in ("rnd", "forward", "icm", "vae"))]
SHORT = {"task_args": {"rooms": 8}}
SAC = SHORT | {"algo": "sac", "steps": 30_000}


def rnd(role: str) -> dict[str, Any]:
    return {"curiosity": "rnd", "curiosity_for": role}


PARTS: dict[str, list[Arm]] = {
    "sparse": [
        *(("chain", bonus) for bonus in BONUSES),
        ("chain", {"curiosity": "rnd", "privileged_critic": False}),
        *(("mountaincar", bonus) for bonus in BONUSES),
        ("mountaincar", {"curiosity": "rnd", "observer": "none"}),
    ],
    "trap": [
        *(("chain", SHORT | change) for change in ({}, {"observer": "full"})),
        *(("chain", SHORT | cure) for cure in ({"price_warmup": 0.3}, {"observer_ent_coef": 1})),
        *(("chain", SHORT | bonus) for bonus in (rnd("player"), rnd("observer"), BONUSES[1])),
        *(("chain", SAC | bonus) for bonus in BONUSES[:2]),
        *(("chain", change) for change in ({"observer": "full"}, rnd("player"), rnd("observer"))),
    ],
    "dense": [("cartpole", bonus) for bonus in BONUSES],
}
COLUMNS = ["Run", "Net return by seed", "Task return", "Cost", "CPU seconds"]


def row(task: str, settings: dict[str, Any], results: list[Result]) -> list[str]:
    flags = as_flags(settings).replace("--task-args", "--task-arg")
    flags = flags.replace("--privileged-critic False", "--no-privileged-critic")
    return [
        f"`{task} {flags}".rstrip() + "`",
        ", ".join(_figure(result["net_return"]["mean"]) for result in results),
        *(_figure(mean(r[key]["mean"] for r in results)) for key in ("task_return", "cost")),
        f"{mean(result['cpu_seconds'] for result in results):.0f}",
    ]


def _figure(value: float) -> str:
    return f"{round(value, 3) + 0:.3g}"  # Adding 0 drops the sign of -0.


def main() -> None:
    options = command_line(__doc__, "runs/curiosity", PARTS, seeded=True).parse_args()
    with pooled(options) as runs:
        for part in options.parts:
            started = [
                (
                    task,
                    settings,
                    [runs.start(task, EPISODES, seed=s, **settings) for s in runs.seeds],
                )
                for task, settings in PARTS[part]
            ]
            print(f"\n{part}\n")
            print_table(
                COLUMNS, (row(*arm, [r.result() for r in seeds]) for *arm, seeds in started)
            )


if __name__ == "__main__":
    main()
