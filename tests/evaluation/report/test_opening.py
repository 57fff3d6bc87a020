"""The first screen, on pairs of rules whose figures are known."""

import html
import re
from dataclasses import replace

import pytest

import lookout
from lookout.app.evaluating.report_subjects import Reader
from lookout.app.runs.folder import RunFolder
from lookout.evaluation.report import page
from lookout.evaluation.report.sections import baselines, candidates, worth
from lookout.evaluation.report.words import Words, plural
from lookout.evaluation.sweeps import Estimate
from tests import required_tasks

TASK = f"{required_tasks.__file__}:Discharge"
SOUND = {"status": "sound", "reasons": ["All is well."], "next": "lookout solve x"}


def interval(mean, margin):
    return {"mean": mean, "ci95": [mean - margin, mean + margin]}


SOLUTION = {
    "answer": {"kind": "subset", "description": "risk at every step", "run": "a"},
    "measurements": {
        "noise": {"advice": "drop", "worth": None, "outcomes": {"relapse": interval(0, 0.01)}},
        "risk": {
            "advice": "keep",
            "worth": interval(0.2, 0.01),
            "outcomes": {"relapse": interval(-0.1, 0.01)},
        },
    },
    "candidates": [
        {"kind": kind, "description": kind, "steps": 9, "episodes": 9, "chosen": kind == "subset"}
        | {"task_return": 1, "cost": 0, "net_return": 1}
        for kind in ("subset", "sighted", "blind")
    ],
    "keep": {
        "share": 0.9,
        "kept": interval(0.95, 0.02),
        "sensors": ["risk"],
        "readings": 1.0,
        "hardware_cost": 30,
    },
}


@pytest.fixture(autouse=True)
def _without_the_slow_sections(monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", [candidates.section, baselines.section, worth.section])


def subject_of(path, **settings):
    lookout.train(TASK, path / "run", quiet=True, **settings)
    subject = Reader(2000, 0, None, None, None, False).run(RunFolder.open(path / "run"))
    return replace(subject, verdict=SOUND)


@pytest.fixture(scope="module")
def reckless(tmp_path_factory):
    path = tmp_path_factory.mktemp("reckless")
    return subject_of(path, observer="none", player="all", require="relapse<=usual-care+0.01")


@pytest.fixture(scope="module")
def careful(tmp_path_factory):
    path = tmp_path_factory.mktemp("careful")
    (path / "sheet.csv").write_text("measurement,price\nrisk,€20\nnoise,€5\n", "utf-8")
    return subject_of(path, observer="full", player="threshold", prices=path / "sheet.csv")


def read(subject):
    """The words of the first screen and of the rest, and the files."""
    text, files = page.render(page.page_about(subject))
    parts = text.partition("<body>")[2].split("The technical detail")
    return *(" ".join(html.unescape(re.sub("<[^>]+>", " ", p)).split()) for p in parts), files


def test_it_opens_with_the_verdict_and_any_harm_in_the_readers_words(reckless):
    first, _, files = read(reckless)
    order = ["Before <going> home", "Verdict: sound", "Clearly worse than usual care in relapse: "]
    order += ["A requirement is not met", "spends £0 per patient", "lookout solve", "The tests"]
    places = [first.index(text) for text in [*order, "The requirements", "The outcomes"]]
    assert places == sorted(places)
    assert re.search(r"relapse: (4\d|5\d)(\.\d)?% against 1\d(\.\d)?%", first)
    assert "For each of them, this policy saves about £0.1" in first  # £0.05 for 3/8 of a relapse
    assert not re.search(r"observer|player|episode|net return|Keep|Drop", first)
    assert b'"difference","usual care","outcome_relapse","higher"' in files["findings.csv"]


def test_a_failed_run_has_no_finding_about_any_test(reckless):
    failed = replace(reckless, verdict=SOUND | {"status": "failed"}, solution=SOLUTION)
    first, rest, files = read(failed)
    assert "Verdict: failed" in first and "Change nothing" in first and "Clearly worse" in first
    for text in (first, " ".join(page.page_about(failed).findings), files["findings.csv"].decode()):
        assert not re.search(r"\b(risk|noise)\b", text)
    assert "Advice" not in rest and "withheld.csv" not in files


def test_no_lead_is_claimed_over_an_arm_that_borrows_the_player(careful):
    table = baselines.section(careful).blocks[0]
    leads = {row[0]: row[-1] for row in table.rows}
    assert leads["Measuring nothing + this run's player"] == ""
    assert leads["usual-care + threshold (the task's own rules)"] == "-5"


def test_usual_care_keeps_a_test_that_the_pair_does_without(tmp_path):
    subject = subject_of(tmp_path, observer="none", player="all", withhold="risk")
    assert subject.means["default", "usual-care + threshold", "cost"].mean == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("keep", "cell", "header"),
    [(None, "Score, net of costs", "Net return"), (SOLUTION["keep"], "Score", "Task return")],
)
def test_worth_is_named_as_the_solve_measured_it(careful, keep, cell, header):
    tests = {"risk": {"advice": "keep", "worth": interval(0.2, 0.01), "outcomes": {}}}
    solution = SOLUTION | {"measurements": tests, "keep": keep}
    first, rest, _ = read(replace(careful, solution=solution))
    assert f"{cell}: lower by 0.2" in first and f"{header} with it, less without" in rest


def test_a_solve_gives_advice_in_the_sheets_currency(careful):
    first, rest, _ = read(replace(careful, solution=SOLUTION))
    for text in (
        "Keep risk; drop noise. Order risk at every step.",
        "spends €25 per patient on tests, 25% more than usual care",
        "The sensors cost €30, once.",
        "risk Keep 1 1 €0 Relapse: higher (worse) by 10.0 percentage points (9.0 to 11.0)",
        "noise Drop 1 0 -€5 Relapse: not clearly different (-1.0 to +1.0 percentage points)",
        "Testing risk costs about €200 for each patient spared relapse.",
    ):
        assert text in first
    assert "Subset (chosen)" in rest and "this run's player" not in rest


def test_money_and_risks():
    amounts = [Words("USD").money(amount) for amount in (0, 0.004, 2.5, 25, -1234.5)]
    assert amounts == ["$0", "$0.004", "$2.50", "$25", "-$1,234"]
    assert Words("CHF").money_with_interval(Estimate(2, 1.5, 2.5, 1, 9)) == "2 CHF (1.50 to 2.50)"
    assert (
        Words(risks=["x"]).estimate("x", Estimate(0.391, 0.37, 0.41, 1, 9))
        == "39.1% (37.0 to 41.0)"
    )
    assert list(map(plural, ["day", "battery", "batch"])) == ["days", "batteries", "batches"]
