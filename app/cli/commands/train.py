"""Train an observer and a player."""

from typing import Any

import lookout
from lookout.app.cli.flags import TASK_HELP, Parser, add_all_settings
from lookout.app.cli.result import Result

USAGE = "TASK"


def add_flags(parser: Parser) -> None:
    parser.epilog = (
        "Flags override the settings file, which overrides the task's preset (see `lookout tasks "
        "TASK`), which overrides the defaults shown here."
    )
    add = parser.add_argument
    add("task", metavar="TASK", help=TASK_HELP)
    add("--out", metavar="RUN", help="A new or empty folder; by default a fresh one under runs/.")
    add("--config", metavar="FILE", help="Settings in YAML, JSON or TOML.")
    add("--quiet", action="store_true", help="Print only warnings.")
    add_all_settings(parser)


def execute(**options: Any) -> Result:
    run = lookout.train(**options)
    return Result({"run": str(run.path), **run.summary})
