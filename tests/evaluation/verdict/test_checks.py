"""Verdicts on pairs of rules whose faults are known."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import lookout
from lookout.agents.acting.pair import Pair
from lookout.agents.acting.rules import ChanceObserver, RulePlayer
from lookout.envs.loading.load import load_task
from lookout.envs.spec.problem import ProblemSpec
from lookout.evaluation.verdict.checks import Evidence, Progress, verdict_on
from lookout.evaluation.verdict.contest import Contest


class Lamp(lookout.Simulator):
    """Say whether a lamp is on. It is set anew every `lasts` steps. The decoy tells nothing."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, lasts=1, price=0.1, cases=None, **declared):
        self.lasts, self.table = lasts, cases and np.random.default_rng(0).random((cases, 3))
        features = [lookout.Feature("on", price=price), lookout.Feature("decoy", price=0.1), "x"]
        self.domain = lookout.Domain(features=features, max_episode_steps=8, **declared)

    def reset(self, count, rng):
        row = rng.random((count, 3)) if self.table is None else rng.choice(self.table, count)
        return {"row": row, "time": np.zeros(count)}

    def step(self, variables, action, rng):
        right = action == (variables["row"][:, 0] > 0.5)
        variables["time"] += 1
        anew = variables["time"] % self.lasts == 0
        variables["row"][:, 0] = np.where(anew, rng.random(len(action)), variables["row"][:, 0])
        return 1.0 * right, np.zeros(len(action), bool)

    def observe(self, variables, rng):
        return variables["row"]


def believe(known):
    return (known.value("on") > 0.5).astype(int)


def deny(known):
    return 1 - believe(known)


def judged(lamp, orders, rule=believe, sighted=False, allows=lambda _: True, summary=None, **more):
    task = load_task(lamp)
    spec = ProblemSpec.of(task)
    pair = Pair(ChanceObserver(lambda known: orders), RulePlayer("rule", rule, spec))
    seeing = RulePlayer("sighted", believe, spec) if sighted else None
    with Contest(pair, task, spec, 40_000, 64, 8, allows=allows) as contest:
        verdict = verdict_on(Evidence(contest, summary or {}, True, lambda: seeing, **more))
    return verdict["status"], " ".join(verdict["reasons"])


def test_the_best_pair_is_sound():
    status, reasons = judged(Lamp(), [1, 0, 0], sighted=True)
    assert status == "sound" and "beats random play" in reasons


def test_a_pair_without_skill_has_failed_and_no_test_is_named():
    assert judged(Lamp(), [1, 0, 0], deny)[0] == "failed"
    status, reasons = judged(Lamp(), [0, 0, 0])
    assert status == "failed" and "no skill" in reasons and "decoy" not in reasons


def test_buying_nothing_is_a_finding_only_where_seeing_is_not_worth_one_test():
    status, reasons = judged(Lamp(), [0, 0, 0], sighted=True)
    assert status == "failed" and "with a player of its own, does better" in reasons
    dear = Lamp(price=9)
    dear.domain = replace(dear.domain, fee=9)
    assert judged(dear, [0, 0, 0], sighted=True)[0] == "sound"


@pytest.mark.parametrize(
    ("lamp", "orders", "change"),
    [(Lamp(), [1, 1, 0], "Dropping decoy"), (Lamp(lasts=4), [1, 0, 0], "on half as often")],
)
def test_a_simple_change_that_does_better_is_named(lamp, orders, change):
    status, reasons = judged(lamp, orders)
    assert status == "doubtful" and change in reasons


def test_a_rival_that_breaks_a_bound_does_not_count():
    def spends_as_much(episodes):
        return episodes.cost.mean() > 1.5

    assert judged(Lamp(), [1, 1, 0], allows=spends_as_much)[0] == "sound"


def test_a_rule_of_the_domain_that_does_better_is_named():
    rules = {"observers": {"usual": lambda known: {"on": True}}, "players": {"believe": believe}}
    status, reasons = judged(Lamp(**rules), [0.8, 0, 0])
    assert status == "doubtful" and "Following usual + believe does" in reasons


def test_a_replayed_table_is_noticed_with_about_its_size():
    status, reasons = judged(Lamp(cases=300), [1, 0, 0])
    assert status == "doubtful" and "repeat about 30" in reasons
    assert judged(Lamp(cases=300), [1, 0, 0], has_learned=False)[0] == "sound"


@pytest.mark.parametrize(
    ("earlier", "last", "is_short", "said"),
    [
        (6.0, 7.2, False, "still improving"),
        (7.2, 4.0, False, "unstable"),
        (7.15, 7.2, True, "too briefly"),
        (7.15, 7.2, False, "gained little"),
    ],
)
def test_the_end_of_training_is_read(earlier, last, is_short, said):
    progress = Progress(100, earlier, 7.2, last, 500, is_short)
    status, reasons = judged(Lamp(), [1, 0, 0], progress=progress)
    assert said in reasons and (status == "sound") == (said == "gained little")


@pytest.mark.parametrize(("sighted", "status"), [(False, "doubtful"), (True, "sound")])
def test_a_short_run_on_a_plateau_needs_a_sighted_rival_to_be_sound(sighted, status):
    flat = Progress(100, 7.2, 7.2, 7.2, 500, is_short=True)
    assert judged(Lamp(), [1, 0, 0], progress=flat, sighted=sighted)[0] == status


@pytest.mark.parametrize(
    ("found", "status"), [("met", "sound"), ("unclear", "doubtful"), ("not met", "failed")]
)
def test_a_requirement_sets_the_status(found, status):
    summary = {"requirements": {"harm<=0.1": {"status": found}}}
    assert judged(Lamp(), [1, 0, 0], summary=summary)[0] == status
