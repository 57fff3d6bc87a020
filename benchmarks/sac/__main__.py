"""Measures SAC, and prints the tables of docs/results.md.

    python -m benchmarks.sac [PART ...] [--out runs/sac] [--jobs 2]

Finished runs are kept in the folder, so running it again does only what is missing.
"""

from benchmarks.runs import command_line, pooled
from benchmarks.sac import ageing, learning, updates

LEARNING = {"pendulum": learning.pendulum, "halfcheetah": learning.halfcheetah}
QUICK = {"updates": updates.compare, "ageing": ageing.compare}


def main() -> None:
    options = command_line(__doc__, "runs/sac", [*QUICK, *LEARNING], seeded=True).parse_args()
    with pooled(options) as runs:
        for part in options.parts:
            print(f"\n{part}\n", flush=True)
            if part in QUICK:
                QUICK[part]()
            else:
                LEARNING[part](runs)


if __name__ == "__main__":
    main()
