"""Evaluate a sweep under other parameters, noise or delay, and show which findings change."""

from typing import Any

import lookout
from lookout.app.cli.flags import TASK_SETTINGS, Parser, add_settings
from lookout.app.cli.result import Result

USAGE = "DIR"


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("sweep", metavar="DIR", help="A folder that `lookout sweep` made.")
    add("--out", metavar="DIR", help="Where the results go. (default: under DIR/rechecks)")
    add("--episodes", metavar="N", help="How many to play. (default: as in the sweep)")
    add("--trust", action="store_true", help="Run the Python code that someone else's sweep names.")
    add("--quiet", action="store_true", help="Print only warnings.")
    add_settings(parser, ["workers"])

    group = parser.add_argument_group("what changes")
    add = group.add_argument
    add_settings(group, TASK_SETTINGS)
    add("--noise", action="append", metavar="[NAME=]SD", help="Noise on readings. Repeatable.")
    add("--delay", action="append", metavar="[NAME=]N", help="Steps until results. Repeatable.")
    add("--cohort", metavar="FILE", help="Other patients, one row of reset options for each.")
    add("--task", metavar="TASK", help="Another task with the same spaces.")


def execute(**options: Any) -> Result:
    summary = lookout.recheck(**options).summary
    return Result(summary, int(bool(summary["failed"])))
