"""The policies that `lookout solve` chose among, and what each measurement is worth."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from lookout.evaluation.report.blocks import Block, Section, Table, Text
from lookout.evaluation.report.opening.comparison import estimate_of
from lookout.evaluation.report.subject import Subject
from lookout.evaluation.report.wording import (
    capitalized,
    listed,
    metric_name,
    number,
    with_interval,
)
from lookout.evaluation.statistics import FIGURES


def section(subject: Subject) -> Section | None:
    """Every candidate has a player of its own, so these are the fair references."""
    if not subject.solution:
        return None
    candidates = subject.solution["candidates"]
    rows = [
        [
            capitalized(each["description"] or each["kind"]) + " (chosen)" * each["chosen"],
            each["kind"],
            *(f"{each[count]:,}" for count in ("steps", "episodes")),
            *(number(each[metric], 4) for metric in FIGURES),  # Rivals are often close.
        ]
        for each in sorted(candidates, key=lambda each: -each["net_return"])
    ]
    headers = ["", "Kind", "Steps trained", "Episodes"]
    headers += [capitalized(metric_name(metric)) for metric in FIGURES]
    answer = "the simplest policy that is not clearly worse than the best"
    if subject.solution.get("keep"):
        answer = "the policy with the cheapest sensors, and then the fewest readings, that suffice"
    text = (
        f"The answer is {answer}. Each has a player that was trained for it. These are means on "
        "the validation episodes that made the choice, so they flatter the best a little."
    )
    if subject.records:
        text += " A fitted policy is out if cross-validation on the training cases favours another."
    blocks: list[Block] = [Text(text), Table(headers, rows, "candidates", pd.DataFrame(candidates))]
    worths = [
        [name, found["advice"], with_interval(estimate_of(found["worth"]), signed=True)]
        for name, found in subject.solution["measurements"].items()
        if found.get("worth")
    ]
    if worths and not subject.has_failed:
        worth = f"{capitalized(metric_name(subject.worth_metric))} with it, less without"
        blocks.append(Table(["Measurement", "Advice", worth], worths))
    return Section("The candidates", blocks, _findings(candidates))


def _findings(candidates: Sequence[Mapping[str, Any]]) -> list[str]:
    names = {"sighted": "seeing everything", "blind": "seeing nothing"}
    clauses = [
        f"{number(each['task_return'])} for {name}"
        for each in candidates
        if (name := "the answer" if each["chosen"] else names.get(each["kind"]))
    ]
    text = f"With a player trained for each, task return is {listed(clauses)}."
    return [text] if len(clauses) > 1 else []
