"""Stored files that were cut short or damaged are refused, and made anew."""

from pathlib import Path

import pytest

import lookout
from lookout.evaluation.sweeps import SweepResults
from tests.app.runs.project import (
    TASK,
    project,  # noqa: F401
    swept,
)
from tests.app.support import edit_json, metrics
from tests.app.sweeps.support import runs_in


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("cut", ["a row", "a trial", "a digit"])
def test_episodes_that_were_cut_short_are_refused_and_remade(cli, cut, is_released):
    swept(price=[1, 2])
    if is_released:
        edit_json(Path("study/study.json"), episodes_sha256="")
    file = Path("study/episodes.csv")
    whole = file.read_bytes()
    lines = whole.splitlines(keepends=True)
    file.write_bytes(whole.replace(b"\n", b"\r\n"))
    assert len(SweepResults.load("study").episodes) == 8
    file.write_bytes(
        whole[:-2] if cut == "a digit" else b"".join(lines[: -1 - 3 * (cut != "a row")])
    )
    assert "cut short" in cli.refused("report", "study")
    swept(price=[1, 2])
    assert file.read_bytes() == whole


@pytest.mark.parametrize("content", ["", '{"format_version": 1, "task_na', '{"format_version": 1}'])
def test_a_sweep_goes_on_after_its_record_was_damaged(cli, content):
    study, before = swept(), runs_in("study")
    Path("study/study.json").write_text(content)
    assert swept().record.trials == study.record.trials and runs_in("study") == before
    Path("mine").mkdir()
    Path("mine/study.json").write_text(content)
    assert "study.json" in cli.refused("sweep", TASK, "--out=mine")


def test_a_run_goes_on_after_its_metrics_were_cut_in_a_line(run):
    file, before = run / "metrics.jsonl", metrics(run)
    file.write_bytes(file.read_bytes()[:-20])
    lookout.resume(run, steps=384, quiet=True)
    assert metrics(run)[: len(before) - 1] == before[:-1] and metrics(run)[-1]["step"] == 384
