"""Measures SAC, and prints the tables of docs/sac.md.

    python -m benchmarks.sac [PART ...] [--out runs/sac] [--jobs 2]

Finished runs are kept in the folder, so running it again does only what is missing.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.sac import ageing, learning, updates

LEARNING = {"pendulum": learning.pendulum, "halfcheetah": learning.halfcheetah}
QUICK = {"updates": updates.compare, "ageing": ageing.compare}
PARTS = [*QUICK, *LEARNING]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--out", type=Path, default=Path("runs/sac"))
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, one thread each")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}; choose from {', '.join(PARTS)}")
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        for part in arguments.parts or PARTS:
            print(f"\n{part}\n", flush=True)
            if part in QUICK:
                QUICK[part]()
            else:
                LEARNING[part](learning.Runs(pool, arguments.out))


if __name__ == "__main__":
    main()
