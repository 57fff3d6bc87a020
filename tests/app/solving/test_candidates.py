"""Which candidate is chosen."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lookout.app.solving.candidates import Candidate, Played, Scored, best_of, simplest_of

LUCK = np.random.default_rng(0).normal(size=(8, 400))
KINDS = ["nothing", "subset", "schedule", "rule", "tree", "network"]


def scored(kind, mean, luck=0, bought="a", within_bounds=2):
    net = mean + LUCK[luck] - LUCK[luck].mean()
    played = Played(net + 1, np.ones(400), net, {}, dict.fromkeys(bought, 1.0))
    return Scored(Candidate(kind, kind, None, 0), played, played, within_bounds)


def test_a_simpler_policy_wins_unless_it_is_clearly_worse():
    network = scored("network", 5)
    assert simplest_of([network, schedule := scored("schedule", 4.95, luck=1)]) is schedule
    assert simplest_of([network, scored("schedule", 4.7, luck=1)]) is network
    # On the very same episodes, the smaller loss is clear too.
    assert simplest_of([network, scored("schedule", 4.95)]) is network


def test_of_one_kind_it_takes_no_spare_test_and_then_the_fewest():
    entries = [scored("subset", 5, bought=names) for names in ("ab", "a", "b")]
    assert simplest_of(entries, spare=["a"]) is entries[2]


def test_a_bound_outranks_any_return():
    entries = [scored("nothing", 9, within_bounds=0), scored("network", 1)]
    assert simplest_of(entries) is best_of(entries) is entries[1]


@given(st.lists(st.tuples(st.sampled_from(KINDS), st.floats(0, 1)), min_size=1, max_size=8))
def test_the_answer_never_trails_any_candidate_by_much(drawn):
    entries = [scored(kind, mean, luck) for luck, (kind, mean) in enumerate(drawn)]
    answer = simplest_of(entries)
    assert not answer.trails(best_of(entries))
    assert answer.validation.net_return.mean() > max(mean for _, mean in drawn) - 0.16


def test_episodes_without_an_outcome_survive_json():
    played = Played(LUCK[0], LUCK[1], LUCK[2], {"x": np.array([1, np.nan])}, {"a": 0.5})
    assert played.as_json()["outcomes"] == {"x": [1, None]}
    np.testing.assert_equal(vars(Played.from_json(played.as_json())), vars(played))
