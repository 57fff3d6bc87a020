"""A tiny run of each format version. Every release must open, evaluate and resume them all."""

import json
import shutil
from pathlib import Path

import pytest

import lookout
from lookout.app.storage.record import FORMAT_VERSION
from tests.app.support import metrics

STORED = Path(__file__).with_name("stored_runs")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    return Path(shutil.copytree(STORED / f"format-{request.param}", "stored"))


def test_it_evaluates_as_it_did_when_it_was_made(stored):
    then = json.loads((stored / "eval" / "summary.json").read_text())
    now = lookout.evaluate(stored, episodes=then["episodes"])
    assert now["net_return"]["mean"] == pytest.approx(then["net_return"]["mean"], rel=1e-6)
    assert now["measure_rate"] == then["measure_rate"]


def test_it_trains_on_and_keeps_its_history(stored):
    history = metrics(stored)
    lookout.resume(stored, steps=history[-1]["step"] + 128, quiet=True)
    assert metrics(stored)[: len(history)] == history
    assert metrics(stored)[-1]["step"] == history[-1]["step"] + 128
