"""The commands. Each prints its result, and gives it for --json with the exit status.

They import what they need when called, so that --help and a mistyped flag answer at once.
"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import lookout
from lookout.app.display.console import printable
from lookout.envs.errors import InputError


class Result(NamedTuple):
    data: dict[str, Any]
    status: int = 0


def tasks(task: str | None = None, write_prices: str | None = None, **settings: Any) -> Result:
    from lookout.app.cli import task_info
    from lookout.app.config.pricing import load_priced
    from lookout.app.config.resolution import chosen_settings
    from lookout.envs.sheets import write_price_sheet

    if task is None:
        if settings or write_prices:
            raise InputError("These flags are about one task. Name it: lookout tasks TASK ...")
        listing = task_info.list_tasks()
        task_info.print_tasks(listing)
        return Result(listing)
    loaded, terms, warnings = load_priced(task, chosen_settings(None, settings))
    if write_prices is not None:
        write_price_sheet(Path(write_prices).expanduser(), terms.catalogue)
    description = task_info.describe_task(loaded, terms)
    task_info.print_task(description)
    if write_prices is not None:
        print(printable(f"\nWrote {write_prices}. Edit it, then pass it as --prices."))
    return Result(description | {"warnings": warnings})


def check(task: str, **settings: Any) -> Result:
    findings = lookout.check(task, **settings)
    for finding in findings:
        print(printable(f"{finding.severity.capitalize()}: {finding.message}"))
    passed = all(finding.severity != "error" for finding in findings)
    if passed:
        print(printable(f"{task} is ready to train on."))
    data = {"task": task, "ok": passed, "findings": [asdict(finding) for finding in findings]}
    return Result(data, 0 if passed else 2)


def train(**options: Any) -> Result:
    run = lookout.train(**options)
    return Result({"run": str(run.path), **run.summary})


def resume(**options: Any) -> Result:
    run = lookout.resume(**options)
    return Result({"run": str(run.path), **run.summary})


def evaluate(**options: Any) -> Result:
    from lookout.app.display.tables import print_summary
    from lookout.app.evaluating import export_folder

    summary = lookout.evaluate(**options)
    print_summary(summary)
    if options.get("export", True):
        folder = export_folder(options["run"], options.get("out"))
        print(printable(f"\nThe episodes are exported to {folder}"))
    return Result(summary)


COMMANDS: dict[str, Callable[..., Result]] = {
    "tasks": tasks,
    "check": check,
    "train": train,
    "resume": resume,
    "eval": evaluate,
}
