"""What the learning benchmarks share: their command line, runs that are kept, and tables.

A benchmark at its shortest:

    with pooled(command_line(__doc__, "runs/example").parse_args()) as runs:
        started = [runs.start("cartpole", 1000, seed=seed) for seed in SEEDS]
        print_table(["Net return"], ([run.result()["net_return"]["mean"]] for run in started))
"""

import argparse
import json
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import lookout

Result = dict[str, Any]
Evaluations = Mapping[str, Mapping[str, Any]]  # Arguments of `lookout.evaluate`, by name

SEEDS = (0, 1, 2)  # The published ones. Settings are tuned on seeds from 100 up.


def command_line(
    doc: str | None, out: str, parts: Collection[str] = (), seeded: bool = False
) -> argparse.ArgumentParser:
    """A parser of `[PART ...] [--out DIR] [--jobs N]`, to which a benchmark may add its own.

    Args:
        seeded: It also takes `--seeds N`, which shortens `Runs.seeds`.
    """
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def part(name: str) -> str:  # `choices` would refuse an empty list before Python 3.12.
        if name not in parts:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(parts)}")
        return name

    if parts:
        listing = f"{', '.join(parts)}; by default all"
        parser.add_argument("parts", nargs="*", type=part, default=list(parts), help=listing)
    parser.add_argument("--out", type=Path, default=Path(out), help="where runs are kept")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, one thread each")
    parser.set_defaults(most_seeds=len(SEEDS))
    if seeded:
        parser.add_argument("--seeds", dest="most_seeds", type=int, help="the most for any row")
    return parser


def measure(
    out: Path, task: str, episodes: int, also: Evaluations | None = None, **settings: Any
) -> Result:
    """Train on one thread, then evaluate on episodes that neither training nor selection saw.

    The result is `lookout.evaluate`'s summary, with each evaluation of `also` under its name, the
    run's `folder`, and the `steps`, `seconds` and `cpu_seconds` of training. It is kept in `out`,
    so asking again costs nothing. An unfinished run starts anew, which keeps its times true.
    """
    name = f"{task} {as_flags(settings)} episodes {episodes}"
    folder = out / re.sub(r"[^\w.]+", "-", name)
    saved = folder / "benchmark.json"
    if not saved.exists():
        shutil.rmtree(folder, ignore_errors=True)
        wall, cpu = time.perf_counter(), time.process_time()
        trained = lookout.train(task, folder, threads=1, quiet=True, **settings)
        result: Result = {
            "steps": steps_taken(trained),
            "seconds": time.perf_counter() - wall,
            "cpu_seconds": time.process_time() - cpu,
        }
        result |= lookout.evaluate(folder, episodes=episodes, export=False)
        for key, options in (also or {}).items():
            result[key] = lookout.evaluate(folder, episodes=episodes, export=False, **options)
        saved.write_text(json.dumps(result))
    return {**json.loads(saved.read_text()), "folder": folder}


def steps_taken(run: lookout.Run) -> int:
    """Which, for a run that found its own length, no setting says."""
    return int(json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])["step"])


@dataclass(frozen=True)
class Runs:
    pool: Executor
    out: Path
    seeds: tuple[int, ...] = SEEDS

    def start(
        self, task: str, episodes: int, also: Evaluations | None = None, **settings: Any
    ) -> Future[Result]:
        """`measure`, in a worker."""
        return self.pool.submit(measure, self.out, task, episodes, also, **settings)


@contextmanager
def pooled(options: argparse.Namespace) -> Iterator[Runs]:
    pool = ProcessPoolExecutor(options.jobs, get_context("spawn"))
    try:
        yield Runs(pool, options.out, SEEDS[: options.most_seeds])
    finally:
        pool.shutdown(cancel_futures=True)


def as_flags(settings: Mapping[str, Any]) -> str:
    """Settings as they are typed after `lookout train TASK`, with files by their names alone."""

    def text(value: Any) -> str:
        if isinstance(value, dict):
            return " ".join(f"{name}={text(item)}" for name, item in value.items())
        if isinstance(value, tuple | list):
            return ",".join(map(text, value))
        return value.name if isinstance(value, Path) else str(value)

    flags = (f"--{key.replace('_', '-')} {text(value)}" for key, value in settings.items())
    return " ".join(flag.removesuffix(" True") for flag in flags)


def margin(statistics: Iterable[Mapping[str, Any]]) -> float:
    """The largest half-width among the 95% intervals."""
    return float(max(statistic["ci95"][1] - statistic["mean"] for statistic in statistics))


def print_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """As Markdown, and each row as soon as it is known."""
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
