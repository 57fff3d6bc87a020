"""Go on from a run's last checkpoint."""

from typing import Any

import lookout
from lookout.app.cli.flags import Parser, add_run
from lookout.app.cli.result import Result

USAGE = "RUN"


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add_run(parser)
    add("--steps", metavar="N", help="A new total, which counts the steps already taken.")
    add("--task", metavar="TASK", help="The run's task, if its file has moved.")
    add("--device", help="Where the networks run from now on: cpu, cuda or cuda:N.")
    add("--step-timeout", metavar="X", help="Seconds that a step of the task may take from now on.")
    add("--quiet", action="store_true", help="Print only warnings.")


def execute(**options: Any) -> Result:
    run = lookout.resume(**options)
    return Result({"run": str(run.path), **run.summary})
