"""Try a task out, and say what is wrong with it."""

from dataclasses import asdict
from typing import Any

import lookout
from lookout.app.cli.flags import TASK_HELP, TASK_SETTINGS, Parser, add_settings
from lookout.app.cli.result import Result
from lookout.app.display.console import printable

USAGE = "TASK"


def add_flags(parser: Parser) -> None:
    parser.add_argument("task", metavar="TASK", help=TASK_HELP)
    add_settings(parser, TASK_SETTINGS)


def execute(task: str, **settings: Any) -> Result:
    findings = lookout.check(task, **settings)
    for finding in findings:
        print(printable(f"{finding.severity.capitalize()}: {finding.message}"))
    passed = all(finding.severity != "error" for finding in findings)
    if passed:
        print(printable(f"{task} is ready to train on."))
    data = {"task": task, "ok": passed, "findings": [asdict(finding) for finding in findings]}
    return Result(data, 0 if passed else 2)
