"""What the models see, and who is paid for what."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookout import Feature, Measurement
from lookout.agents.algorithms.curiosity.views import Readings, TrueStates
from lookout.envs.domains.chain import Chain
from lookout.reward_shaping.curiosity import MODELS
from tests.agents.algorithms.probes import Aim, Guess, Uneven, collected, trained, trainer
from tests.toy_tasks import Clock

ROLES = ("observer", "player")


def paid(made):
    """A rollout, what the bonuses added to each role's turns, [T, B], and their metrics."""
    rollout = collected(made)
    before = {role: turns.reward.copy() for role, turns in rollout.turns.items()}
    report = made.bonuses.pay(rollout, made.progress).get("curiosity", {})
    return rollout, {role: rollout.turns[role].reward - before[role] for role in before}, report


def ordered(rollout):
    return np.array([step.ordered for step in rollout.steps])  # [T, B, M]


@pytest.mark.parametrize("kind", MODELS)
def test_the_observer_is_paid_exactly_when_it_buys_and_the_player_in_every_step(kind):
    free = Clock(features=["a", "b", Feature("c", free=True)])
    rollout, bonus, report = paid(trainer(free, curiosity=kind))
    assert ((bonus["observer"] > 0) == ordered(rollout).any(axis=2)).all()
    assert (bonus["player"] > 0).all()
    assert [report[role]["bonus"] for role in ROLES] == pytest.approx(
        [bonus[role].mean() for role in ROLES]
    )


def test_a_late_reading_is_paid_when_it_arrives():
    late = Clock(measurements=[Measurement("a", 1.0, delay=2)], max_episode_steps=None)
    rollout, bonus, _ = paid(trainer(late, curiosity="rnd"))
    assert not bonus["observer"][:2].any()
    assert ((bonus["observer"][2:] > 0) == ordered(rollout)[:-2, :, 0]).all()


def test_the_first_reading_of_an_episode_pays_the_observer_only():
    _, bonus, _ = paid(trainer(Guess(), curiosity="rnd", privileged_critic=False))
    assert bonus["observer"].any() and not bonus["player"].any()


@pytest.mark.parametrize(
    ("chosen", "mean"),
    [
        ({}, 9),
        ({"price": 2, "price_scale": 0.5, "price_warmup": 1}, 9),
        ({"price_range": {"*": (1, 3)}}, 18),
        ({"price": 0}, 0.01),
        ({"curiosity_bonus": 7}, 7),
    ],
    ids=str,
)
def test_the_mean_bonus_is_as_given_or_three_times_the_prices(chosen, mean):
    _, bonus, _ = paid(trainer(Clock(), curiosity="rnd", **chosen))
    assert bonus["player"].mean() == pytest.approx(mean)


@pytest.mark.parametrize("role", ROLES)
def test_only_the_chosen_role_is_paid(role):
    _, bonus, report = paid(trainer(Clock(), curiosity="icm", curiosity_for=role))
    assert [name for name in ROLES if bonus[name].any()] == list(report) == [role]


@pytest.mark.parametrize(
    "design", [{"masking": "serial"}, {"masking": "adaptive"}, {"single_agent": True}], ids=str
)
def test_the_bonus_goes_to_the_last_turn_of_a_step(design):
    rollout, bonus, report = paid(trainer(Uneven(), curiosity="forward", **design))
    for role, turns in rollout.turns.items():
        assert not bonus[role][~turns.closes_step].any()
    total = sum(part.sum() for part in bonus.values()) / (8 * 64)
    assert total == pytest.approx(report["observer"]["bonus"] + report["player"]["bonus"])


def test_sac_replays_the_bonus():
    made = trainer(Clock(), algo="sac", n_step=1, price=0, curiosity="rnd", curiosity_bonus=5)
    report = made.iterate()["curiosity"]
    for role in ROLES:
        held = made.learners[role].replay.entries.arrays
        assert held["reward"][held["real"]].mean() == pytest.approx(1 + report[role]["bonus"])


def test_no_transition_crosses_the_end_of_an_episode_and_none_is_lost_between_rollouts():
    steps = Feature("t", levels=6)  # One-hot, so the step can be read back.
    task = Uneven()
    task.domain = type(task.domain)(features=[steps, "length"])
    made = trainer(task, observer="full", curiosity="forward", rollout=4)
    states, readings = TrueStates(made.spec), Readings(made.spec, "observer", 64)
    for _ in range(3):
        rollout = collected(made)
        seen = states.news(rollout).transitions
        assert (seen.after[:, :6].argmax(1) == seen.before[:, :6].argmax(1) + 1).all()
        seen = readings.news(rollout).transitions
        step, first = seen.after[:, :6].argmax(1), ~seen.before.any(1)
        assert len(step) == 4 * 64 and (first == (step == 0)).all()
        assert (step == seen.before[:, :6].argmax(1) + 1)[~first].all()


@settings(max_examples=6, deadline=None)
@given(st.sampled_from(list(MODELS)), st.integers(0, 5), st.floats(width=32))
def test_without_privilege_nothing_unbought_changes_a_bonus_or_a_weight(kind, step, value):
    sold = [Measurement("a", 1.0), Measurement("b", 1.0, noise=0.1, delay=1)]
    chosen = {"curiosity": kind, "privileged_critic": False, "envs": 8, "steps": 128}
    plain, spoiled = (
        trained(Clock(spoil=spoil, measurements=sold), **chosen)
        for spoil in (None, (step, 2, value))
    )
    assert plain.history == spoiled.history
    np.testing.assert_equal(plain.bonuses.state_dict(), spoiled.bonuses.state_dict())


def test_with_privilege_it_changes_the_players_bonus_but_not_the_observers():
    plain, spoiled = (
        paid(trainer(Clock(spoil=spoil, measurements=[Measurement("a", 1.0)]), curiosity="rnd"))[1]
        for spoil in (None, (2, 2, 99.0))
    )
    assert (plain["observer"] == spoiled["observer"]).all()
    assert (plain["player"] != spoiled["player"]).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300])
@pytest.mark.parametrize("kind", MODELS)
def test_wild_unbought_values_are_harmless(kind, value):
    task = Clock(spoil=(2, 2, value), measurements=[Measurement("a", 1.0)])
    for line in trained(task, curiosity=kind, envs=8, steps=128).history:
        assert all(np.isfinite(list(line["curiosity"][role].values())).all() for role in ROLES)


def test_a_rollout_without_readings_pays_nothing_and_has_no_error():
    made = trainer(Clock(), curiosity="vae", observer="none", privileged_critic=False)
    assert made.iterate()["curiosity"] == {"player": {"bonus": 0}}


@pytest.mark.parametrize(
    ("space", "columns"),
    [
        (gym.spaces.Discrete(3, start=-1), 3),
        (gym.spaces.MultiDiscrete([2, 3]), 5),
        (gym.spaces.MultiBinary(4), 4),
        (gym.spaces.Box(1000, 2000, (2, 2)), 4),
        (gym.spaces.Box(-np.inf, np.inf, (1,)), 1),
    ],
    ids=str,
)
def test_every_action_reaches_the_models_on_a_scale_near_1(space, columns):
    made = trainer(Aim(space, 0), curiosity="icm")
    action = TrueStates(made.spec).news(collected(made)).transitions.action
    assert action.shape == (8 * 64, columns)
    assert action.std(0).min() > 0.2 and action.abs().max() < 8
    assert made.iterate()["curiosity"]["player"]["error"] > 0


def test_curiosity_keeps_the_observer_buying_until_the_player_can_use_the_signs():
    def last_rollout(**chosen):
        sizes = {"steps": 60_000, "rollout": 16, "epochs": 2, "hidden": 32}
        return trained(Chain(rooms=10), **sizes | chosen).history[-2]

    plain, curious = last_rollout(), last_rollout(curiosity="forward")
    assert plain["measure_rate"]["sign"] < 0.1 and plain["task_return"] < 0.1
    assert curious["measure_rate"]["sign"] > 0.4 and curious["task_return"] > 0.7
