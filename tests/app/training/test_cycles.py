"""A run that finds its own length, and its opening."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lookout
from lookout.app.config.resolution import chosen_settings, resolve
from lookout.app.training.cycles import Cycle, shortened_to
from tests.agents.algorithms.probes import Constant, Guess
from tests.app.support import TINY, assert_same_run, crash_at, metrics, saved_settings
from tests.toy_tasks import Counter

CYCLED = TINY | {"first_cycle": 256, "steps": 256 * 13, "opening": 128, "quiet": True}


def evaluated_at(run):
    return [line["step"] for line in metrics(run) if "evaluation" in line]


def resolved(task, config=None, **flags):
    return resolve(task, chosen_settings(config, flags))[1]


@pytest.mark.parametrize("task", ["suite-wear", "Taxi-v4"])
@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_only_a_run_without_steps_finds_its_own_length(task, algo):
    own, exact = resolved(task, algo=algo), resolved(task, algo=algo, steps=5000)
    assert own.opening < own.first_cycle < own.steps / 10
    assert (exact.steps, exact.first_cycle, exact.opening) == (5000, None, 0)


def test_it_stops_when_a_cycle_gains_nothing(tmp_path):
    run = lookout.train(Constant(), tmp_path, **CYCLED)
    assert evaluated_at(run) == [256, 1024]


@settings(deadline=None, derandomize=True)
@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3))
def test_a_cycle_is_judged_alike_in_any_units(shift, scale):
    def gained(change):
        cycle = Cycle(0, 1, before=shift + scale * np.arange(100.0))
        return cycle.gained(cycle.before + scale * change, negligible=0.1 * scale)

    assert gained(0.2) and not gained(0.05) and not gained(-1.0)
    assert gained(np.tile([5.0, -5.0], 50))  # Too noisy to tell


@pytest.mark.parametrize(
    ("steps", "kept"), [(1000, None), (1024, 1024), (1700, 1024), (2000, 2000), (9999, 3328)]
)
def test_a_shortened_run_keeps_two_cycles_and_gains_no_stub_of_one(steps, kept):
    assert shortened_to(resolved("suite-wear", first_cycle=256, steps=3328), steps) == kept


@pytest.fixture
def always_gains(monkeypatch):
    monkeypatch.setattr(Cycle, "gained", lambda *_: True)


@pytest.mark.parametrize("crash", [64, 256, 512, 1024])
def test_it_goes_on_to_the_cap_and_resumes_exactly(tmp_path, always_gains, crash):
    whole = lookout.train("suite-wear", tmp_path / "whole", **CYCLED)
    assert evaluated_at(whole) == [256, 1024, 3328]
    with crash_at(crash):
        lookout.train("suite-wear", tmp_path / "cut", **CYCLED)
    assert_same_run(lookout.resume(tmp_path / "cut", quiet=True), whole)


def test_steps_stay_an_exact_total_afterwards(tmp_path):
    run = lookout.train(Constant(), tmp_path, **CYCLED)
    assert resolved(Constant(), tmp_path / "settings.json").first_cycle == 256
    assert resolved(Constant(), tmp_path / "settings.json", steps=999).first_cycle is None
    lookout.resume(run, task=Constant(), steps=6400, quiet=True)
    assert metrics(run)[-1]["step"] == 6400 and saved_settings(run)["first_cycle"] is None


def test_the_opening_shows_the_player_what_is_too_dear_to_buy(tmp_path):
    sizes = {"steps": 40_000, "opening": 20_000, "envs": 32, "rollout": 8, "hidden": 8}
    run = lookout.train(Guess(), tmp_path, price=5.0, evaluations=1, quiet=True, **sizes)
    rollouts = [line for line in metrics(run) if "measure_rate" in line]
    assert max(line["measure_rate"]["useful"] for line in rollouts) > 0.8
    assert "curiosity" in rollouts[0] and "curiosity" not in rollouts[-1]
    assert run.summary["cost"]["mean"] == 0


@pytest.mark.parametrize("truncates", [False, True])
def test_a_task_that_ends_itself_is_timed_and_taken_out_of_lockstep(tmp_path, truncates):
    chosen = TINY | {"steps": 2048, "envs": 16, "price": 0.1, "quiet": True}
    run = lookout.train(lambda: Counter(20, truncates), tmp_path, **chosen)
    assert np.load(tmp_path / "checkpoints/best.npz")["observer/normalizer/longest"] == 20
    ended = [line.get("episodes", 0) for line in metrics(run) if "measure_rate" in line]
    assert ended[2] == 16 and max(ended[3:]) < 16
