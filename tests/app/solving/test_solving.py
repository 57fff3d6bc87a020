"""`lookout solve` from end to end, on a task with a known answer."""

import json
import shutil
import signal
from pathlib import Path

import pytest

import lookout
from lookout.app.solving import effort
from lookout.app.sweeps import jobs
from lookout.app.sweeps.executors import local
from tests.app.solving.tasks import BRIEF, GAMBLE, TWINS
from tests.app.support import TINY, best_pair
from tests.app.sweeps.support import runs_in


@pytest.fixture(scope="module")
def _solved(tmp_path_factory):
    return lookout.solve(TWINS, tmp_path_factory.mktemp("solved"), **BRIEF)


@pytest.fixture
def solved(_solved):
    """A copy, so that every test also moves a solve."""
    return Path(shutil.copytree(_solved, "solved"))


def advice_in(summary):
    return {name: found["advice"] for name, found in summary["measurements"].items()}


def test_the_answer_is_the_simplest_policy_that_is_as_good_as_any(_solved):
    summary = _solved.summary
    assert summary["answer"]["description"] == "cheap every 2 steps"
    assert summary["net_return"]["mean"] == pytest.approx(3.7)
    assert summary["verdict"]["status"] == "sound"
    kinds = {candidate["kind"] for candidate in summary["candidates"]}
    assert kinds >= {"sighted", "blind", "network", "schedule"}


def test_of_two_tests_that_tell_the_same_it_keeps_the_cheaper(_solved):
    assert advice_in(_solved.summary) == {"dear": "drop", "cheap": "keep", "decoy": "drop"}
    cheap = _solved.summary["measurements"]["cheap"]
    # Withholding it from the trained pair would lose 1.7. A pair that adapts buys the dear one.
    assert cheap["orders"] == 2 and 0.3 < cheap["worth"]["mean"] < 1.3


def test_a_test_that_nothing_relied_on_is_not_credited_with_another_policys_lead(_solved):
    decoy = _solved.summary["measurements"]["decoy"]
    assert (decoy["worth"]["mean"], decoy["outcomes"]) == (0, {})


def test_one_of_its_candidates_is_the_very_pair_of_train(_solved):
    trained = best_pair(lookout.train(TWINS, "trained", verdict=False, quiet=True))
    assert trained in map(best_pair, _solved.path.glob("trials/learned-*/run"))
    assert sum("default run" in each["description"] for each in _solved.summary["candidates"]) == 1


def test_buying_nothing_does_not_win_for_want_of_episodes(monkeypatch):
    monkeypatch.setattr(effort, "_MOST_EPISODES", {True: 16})
    small = {"steps": 6000, "eval_episodes": 16, "player": "believe"}
    summary = lookout.solve(GAMBLE, "noisy", **BRIEF | small).summary
    assert summary["outcomes"]["right"]["mean"] > 3.5
    episodes = {each["chosen"]: each["episodes"] for each in summary["candidates"]}
    assert episodes[True] > 16


def test_its_folder_serves_as_a_run(solved, _solved, cli):
    assert cli.json("eval", solved)["net_return"] == _solved.summary["net_return"]
    assert (solved / "eval" / "episodes.csv").exists()
    assert list(lookout.load(solved).start().what_to_measure()) == ["cheap"]
    reported = cli.json("report", solved, "--episodes=20")
    assert advice_in(reported) == advice_in(_solved.summary)
    assert reported["verdict"] == _solved.summary["verdict"]


def test_the_same_command_trains_nothing_and_gives_the_same(solved, _solved, cli):
    before = runs_in(solved)
    again = cli.json("solve", TWINS, "--out", solved, "--minutes=600", "--steps=12000", "--jobs=0")
    assert runs_in(solved) == before
    assert again["measurements"] == _solved.summary["measurements"]


def test_a_stopped_solve_has_an_answer_and_more_minutes_go_on(solved, _solved, monkeypatch):
    def perform_until_the_third(job):
        if len(done) == 2:
            signal.raise_signal(signal.SIGINT)
        done.append(job)
        return jobs.perform(job)

    done, before = [], runs_in(solved)
    monkeypatch.setattr(local, "perform", perform_until_the_third)
    with pytest.raises(KeyboardInterrupt) as stop:
        lookout.solve(TWINS, solved, **BRIEF | {"minutes": 1200})
    assert runs_in(solved).items() > before.items()
    assert stop.value.summary["answer"] == _solved.summary["answer"]
    assert advice_in(stop.value.summary) == advice_in(_solved.summary)
    assert len(json.loads((solved / "solve.json").read_text())["rounds"]) == 2


def test_a_solve_that_is_stopped_early_gives_no_advice_to_drop(monkeypatch):
    def perform_and_stop(job):
        error = jobs.perform(job)
        signal.raise_signal(signal.SIGINT)
        return error

    monkeypatch.setattr(local, "perform", perform_and_stop)
    with pytest.raises(KeyboardInterrupt) as stop:
        lookout.solve(TWINS, "early", **BRIEF)
    assert stop.value.summary["verdict"]["status"] != "sound"
    assert set(advice_in(stop.value.summary).values()) == {"unclear"}
    assert lookout.evaluate("early", export=False)["net_return"]["mean"] > 2.5


def test_with_no_price_it_finds_the_cheapest_sensor_and_the_fewest_readings():
    summary = lookout.solve(TWINS, "kept", keep=0.9, **BRIEF | {"steps": 6000}).summary
    kept = summary["keep"]
    assert (kept["sensors"], kept["hardware_cost"], kept["readings"]) == (["cheap"], 0.15, 2)
    assert kept["kept"]["mean"] >= 0.9
    assert advice_in(summary) == {"dear": "drop", "cheap": "keep", "decoy": "drop"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--observer=full"], "it chooses the observer"),
        (["--keep=95"], "keep cannot be"),
        (["--keep=0.9", "--budget=1"], "pays for a sensor once"),
        (["--minutes=0"], "minutes cannot be"),
        (["--send=x"], "needs --ray"),
    ],
)
def test_wrong_input_is_refused_and_creates_nothing(cli, flags, cause):
    assert cause in cli.refused("solve", TWINS, "--out=new", *flags)
    assert not Path("new").exists()


def test_a_folder_is_not_mixed_with_another_problem(solved, cli):
    summary = (solved / "summary.json").read_bytes()
    assert "other settings" in cli.refused("solve", TWINS, "--out", solved, "--price=1")
    assert "not of cartpole" in cli.refused("solve", "cartpole", "--out", solved)
    assert "neither empty nor a sweep" in cli.refused("sweep", TWINS, "--out", solved)
    assert "holds a solve" in cli.refused("resume", solved)
    Path("tasks.py").write_text(
        Path(TWINS.rpartition(":")[0]).read_text().replace("1.0 *", "2.0 *")
    )
    with pytest.raises(lookout.InputError, match="has changed since"):
        lookout.solve("tasks.py:Twins", solved, **BRIEF)
    assert (solved / "summary.json").read_bytes() == summary


def test_an_answer_outside_the_folder_is_never_opened(solved, run, cli):
    record = json.loads((solved / "solve.json").read_text())
    (solved / "solve.json").write_text(json.dumps(record | {"answer": "../run"}))
    assert "outside the folder" in cli.refused("eval", solved)


def test_compare_gives_paired_differences_at_the_first_runs_prices(solved, cli):
    rules = {"observer": "full", "player": "random", "verdict": False, "quiet": True}
    lookout.train(TWINS, "all", price=5, **rules)
    compared = cli.json("compare", solved, "all", solved, "--episodes=400")
    _, everything, itself = (entry.get("difference") for entry in compared["runs"])
    assert everything["cost"]["ci95"] == pytest.approx([4 * 0.65 - 0.3] * 2)
    low, high = everything["outcomes"]["right"]["ci95"]
    assert low - 0.1 < -2 < high + 0.1 and high - low < 0.3
    assert itself["net_return"] == {"mean": 0, "ci95": [0, 0]}
    assert "billed at the prices" in compared["warnings"][0]
    assert "second minus first" in cli.ok("compare", solved, "all").out


def test_compare_refuses_runs_of_other_tasks(solved, run, cli):
    assert "not runs of one task" in cli.refused("compare", solved, run)
    assert "two runs" in cli.refused("compare", solved)
    lookout.train("cartpole", "short", max_episode_steps=9, verdict=False, quiet=True, **TINY)
    assert "step limits differ" in cli.refused("compare", run, "short")
