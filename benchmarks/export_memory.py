"""Measures the memory that an export takes, beside its size on disk. For Linux.

python -m benchmarks.export_memory [--task hiv] [--episodes 100 1000]
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import lookout


def megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def growth(run: Path, episodes: int) -> float:
    """How far an export raises the resident memory, once the libraries are loaded."""
    lookout.evaluate(run, episodes=2)
    before = megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak
    lookout.evaluate(run, episodes=episodes)
    return megabytes("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--task", default="hiv")
    parser.add_argument("--episodes", type=int, nargs="+", default=[100, 1000])
    options = parser.parse_args()
    print("| Episodes | Export (MB) | Added memory (MB) | Ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        run = Path(folder, "run")
        lookout.train(options.task, run, steps=512, evaluations=1, eval_episodes=2, quiet=True)
        for episodes in options.episodes:
            with ProcessPoolExecutor(1, get_context("fork")) as fresh:
                memory = fresh.submit(growth, run, episodes).result()
            size = sum(file.stat().st_size for file in (run / "eval").iterdir()) / 1e6
            print(f"| {episodes:,} | {size:.1f} | {memory:.1f} | {memory / size:.2f} |")


if __name__ == "__main__":
    main()
