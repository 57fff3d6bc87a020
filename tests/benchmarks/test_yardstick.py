import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import sem

import lookout
from benchmarks.optimum.belief import DiscreteProblem, Stage
from benchmarks.optimum.graph import BeliefGraph
from benchmarks.optimum.problem import subsets
from benchmarks.runs import Runs
from benchmarks.yardstick import FAMILIES, FORMS, REWRITTEN, case, families, score
from benchmarks.yardstick.forms import KINDS, REWARDS, make
from benchmarks.yardstick.problem import Episodes
from benchmarks.yardstick.runner import Job, completed, design, print_tables

LINEAR = ["control", "far-start"]


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def sample(family):
    return FAMILIES[family].make(np.random.default_rng(0))


def by_recursion(part, horizon, menu):
    """The suite's solver, which shares no code with the graph."""
    stage = Stage({s.name: s.likelihood for s in part.sensors}, part.reward, part.transition)
    prices = {s.name: s.price for s in part.sensors if s.price is not None}
    free = tuple(s.name for s in part.sensors if s.price is None)
    return DiscreteProblem(part.start, [stage] * horizon, prices, free).plan(menu).net_return


@pytest.mark.parametrize("family", [name for name in FAMILIES if name not in LINEAR])
def test_the_graph_agrees_with_plain_recursion(family):
    part, horizon = sample(family).parts[0], {"decay": 5, "pairs": 2}.get(family, 12)
    graph, slack = BeliefGraph(part, horizon), 1e-3 if part.resolution else 1e-8
    assert graph.optimum == pytest.approx(by_recursion(part, horizon, part.menu), abs=slack)
    always = graph.scheduled(np.ones((1, horizon), int))[0]
    assert always == pytest.approx(by_recursion(part, horizon, part.menu[1:2]), abs=slack)


def test_a_grid_brackets_the_optimum():
    part = replace(sample("decay").parts[0], resolution=10)
    graph = BeliefGraph(part, 6)
    assert graph.attained() - 1e-9 <= by_recursion(part, 6, part.menu) <= graph.optimum


@pytest.mark.parametrize("family", LINEAR)
def test_the_best_timetable_is_the_best_of_all(family):
    model = replace(sample(family).model, horizon=5)
    menu = subsets(model.on_sale)
    best = max(model.scheduled(orders) for orders in product(menu, repeat=5))
    assert model.plan(menu).net_return == pytest.approx(best)


@pytest.mark.parametrize(
    ("family", "floor", "optimum"),
    [("rewritten-wear", 29200.3, 33131.6), ("rewritten-control", 192.478, 211.396)],
)
def test_the_rewritten_tasks_have_the_suites_figures(family, floor, optimum):
    chosen = case(family, form="gym-limit")
    assert (chosen.floor, chosen.optimum) == pytest.approx((floor, optimum), rel=1e-5)


def random_play(problem, count, rng):
    """Net returns of a pair that orders and acts at random, and what it read and did."""
    by_name = {m.name: m for m in problem.measurements}
    sold = [by_name.get(feature.name) for feature in problem.features]
    prices, noises = np.array([(m.price, m.noise) if m else (0, 0) for m in sold]).T
    top = [len(feature.categories) - 1 for feature in problem.features]
    state, live = problem.reset(count, rng), np.ones(count, bool)
    returns, lengths, readings, actions = np.zeros(count), np.zeros(count, int), [], []
    for _ in range(problem.horizon):
        read = (rng.random((count, len(sold))) < 0.3) | (prices == 0)
        values = problem.observe(state, rng) + noises * rng.normal(size=read.shape)
        if hasattr(problem, "parts"):
            values = values.round().clip(0, top)
            options = [len(part.reward) for part in problem.parts]
            action = rng.integers(options, size=(count, len(options)))
            action *= rng.random(action.shape) < 0.2
        else:
            action = rng.normal(0, 0.3, (count, *problem.action_space.shape))
        reward, ended = problem.step(state, action, rng)
        returns += live * (reward - read @ prices)
        lengths += live
        live &= ~ended
        readings.append(np.where(read, values, np.nan))
        actions.append(action)
    return returns, Episodes(np.stack(readings, 1), np.stack(actions, 1), lengths)


@pytest.mark.parametrize("family", FAMILIES)
def test_regrets_add_up_to_the_simulated_shortfall(family):
    problem = sample(family)
    problem.horizon = min(problem.horizon, 1000 if family in LINEAR else 14)
    returns, episodes = random_play(problem, 2000, np.random.default_rng(1))
    totals = returns + problem.regrets(episodes)
    assert totals.mean() == pytest.approx(problem.solution.optimum, abs=4 * sem(totals))


@pytest.mark.parametrize("family", FAMILIES)
def test_one_episode_moves_like_a_batch(family):
    problem, rng, count = sample(family), np.random.default_rng(2), 1000
    problem.action_space.seed(0)
    actions = [problem.action_space.sample() * (step > 6) for step in range(10)]
    state, live, total = problem.reset(count, rng), np.ones(count, bool), np.zeros(count)
    for action in actions:
        reward, ended = problem.step(state, np.tile(action, (count, 1)), rng)
        total += live * reward
        live &= ~ended
    batched = np.column_stack([total, live[:, None] * problem.observe(state, rng)])

    def episode():
        state, total = problem.reset_one(rng)[0], 0.0
        for action in actions:
            state, observation, reward, ended = problem.step_one(state, action, rng)
            total += reward
            if ended:
                break
        return np.r_[total, observation * (not ended)]

    difference = batched - np.array([episode() for _ in range(count)])
    assert (abs(difference.mean(axis=0)) <= 4.5 * sem(difference) + 1e-9).all()


@pytest.mark.parametrize("family", ["sparse", "control"])
@pytest.mark.parametrize("kind", KINDS)
def test_forms_differ_only_by_their_shift_and_scale(family, kind, tmp_path):
    def evaluated(rewards):
        chosen = case(family, 0, f"{kind}-{rewards}")
        rules = {"observer": "full", "player": "random", "eval_episodes": 8, "envs": 2}
        rules["verdict"] = False
        run = lookout.train(chosen.task, tmp_path / rewards, quiet=True, **rules, **chosen.settings)
        share = (run.summary["net_return"]["mean"] - chosen.floor) / (chosen.optimum - chosen.floor)
        if family == "control":
            assert run.summary["length"]["mean"] == chosen.problem.horizon
        return share

    assert [evaluated("lowered"), evaluated("large")] == pytest.approx([evaluated("plain")] * 2)


@pytest.mark.parametrize(
    ("ending", "flags"),
    [("terminated", (True, False)), ("truncated", (False, True)), ("limit", (False, False))],
)
def test_an_environment_ends_as_its_form_says(ending, flags):
    env = make("rewritten-wear", 0, f"gym-{ending}")
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(40)] == [(False, False)] * 39 + [flags]


@pytest.mark.parametrize("family", ["decay", "control"])
def test_a_score_agrees_with_the_plain_evaluation(family, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.yardstick.scoring.MOST_STEPS", 0)
    if family == "decay":  # A coarser grid is solved sooner.
        machine = families._machine
        monkeypatch.setattr(families, "_machine", lambda *a, resolution: machine(*a, 30))
    chosen = case(family, 2, "simulator-terminated-raised")
    rules = {"observer": "every:2", "player": "random"}
    run = lookout.train(chosen.task, tmp_path / "run", quiet=True, **rules, **chosen.settings)
    scored = score(chosen, run)
    plain = lookout.evaluate(run, episodes=scored.episodes, seed=1, export=False)["net_return"]
    assert scored.net_return == pytest.approx(plain["mean"], abs=2 * np.ptp(plain["ci95"]))


def test_the_design_meets_every_family_and_form():
    chosen = list(design(FAMILIES, [0]))
    assert [family for family, _, _ in chosen] == list(FAMILIES)
    assert {form.rpartition("-")[0] for _, _, form in chosen} == set(KINDS)
    assert {form.split("-")[2] for _, _, form in chosen} == set(REWARDS)
    assert {form for _, _, form in design(["drift"], range(1, 71, 2))} == set(FORMS)
    assert len(list(design(REWRITTEN, [0]))) == 6


def test_finished_runs_are_kept_and_failed_ones_are_not(tmp_path, capsys):
    good = Job("memory", 0, "gym-limit-plain", 100, {"observer": "none", "player": "random"})
    bad = good._replace(settings={"no_such_setting": 1})
    with ThreadPoolExecutor(1) as pool:
        first = completed([bad, good], Runs(pool, tmp_path))
    assert "no_such_setting" in capsys.readouterr().err
    assert completed([good], Runs(pool, tmp_path)) == first  # The pool takes no more work.
    assert [json.loads((tmp_path / "results.jsonl").read_text())] == first
    assert first[0]["net_return"] == pytest.approx(case("memory").problem.solution.blind)
    print_tables(first)
    assert "| memory | 1 |" in capsys.readouterr().out
