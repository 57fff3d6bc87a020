"""A sweep's results: their stored form and their statistics. docs/sweeps.md describes both."""

from lookout.evaluation.study.comparisons import (
    arm_table,
    difference_table,
    order_table,
    worth_table,
)
from lookout.evaluation.study.findings import Finding, findings, matched_findings
from lookout.evaluation.study.intervals import Estimate, estimate
from lookout.evaluation.study.record import LEARNED, Condition, StudyRecord, Trial
from lookout.evaluation.study.storage import Study, as_csv, is_study

__all__ = [
    "LEARNED",
    "Condition",
    "Estimate",
    "Finding",
    "Study",
    "StudyRecord",
    "Trial",
    "arm_table",
    "as_csv",
    "difference_table",
    "estimate",
    "findings",
    "is_study",
    "matched_findings",
    "order_table",
    "worth_table",
]
