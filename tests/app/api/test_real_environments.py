"""Environments with the habits of real ones give their own values, or are refused with a cause."""

import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium import wrappers

import lookout
from lookout.envs.loading import trial
from lookout.envs.loading.load import load_task
from lookout.envs.spec.task import Copies
from lookout.evaluation.sweeps.intervals import estimate_difference
from tests.app import habits
from tests.app.support import LOOKOUT, TINY, flags, metrics, saved_settings

RULES = {"observer": "full", "player": "random", "quiet": True}
RULE_FLAGS = ["--observer=full", "--player=random"]


def named(name):
    return f"{habits.__file__}:{name}"


def evaluated(task, episodes=8, task_args=None, **options):
    run = lookout.train(task, "run", task_args=task_args or {}, eval_episodes=2, **RULES)
    live = {} if isinstance(task, str) else {"task": task, "task_args": task_args or {}}
    return lookout.evaluate(run, episodes=episodes, **live, **options)


def mean_return(*arguments, **options):
    return evaluated(*arguments, **options)["task_return"]["mean"]


@pytest.fixture
def few_processes(monkeypatch):
    monkeypatch.setattr(trial, "_MOST_PROCESSES", 2)


@pytest.mark.parametrize(
    ("name", "task_args"), [("Tank", {"levels": [0, 0]}), ("DefaultTank", {}), ("ClassTank", {})]
)
def test_copies_do_not_fill_each_others_tank(few_processes, name, task_args):
    assert mean_return(named(name), task_args=task_args) == 15


@pytest.mark.parametrize("name", ["NoisyClassTank", "Licensed"])
def test_other_things_that_copies_share_give_each_a_process(name):
    assert load_task(named(name)).copies().apart


def test_copies_that_share_a_file_are_refused_by_train_and_check(cli):
    assert "share something that changes" in cli.refused("train", named("FileTank"), *RULE_FLAGS)
    assert not Path("runs").exists()
    assert "Separate processes do not help" in lookout.check(named("FileTank"))[0].message


@pytest.mark.parametrize("workers", [0, 1])
def test_an_instance_keeps_what_was_changed_after_it_was_built(workers):
    env = habits.Gain()
    env.gain = 3
    assert mean_return(wrappers.TimeLimit(env, 9), workers=workers) == 15


def test_mujoco_keeps_its_changed_gravity():
    pytest.importorskip("mujoco")
    env = gym.make("InvertedPendulum-v5")
    env.unwrapped.model.opt.gravity[2] = -1.0
    first, second = load_task(env).make_vec(2, 0).envs
    assert first.model.opt.gravity[2] == -1.0 and first.data is not second.data


def test_a_change_that_cannot_be_copied_is_refused():
    class Engine:
        gain = 1.0

        def __deepcopy__(self, memo):
            raise TypeError("no")

    class Driven(habits.Gain):
        def __init__(self):
            super().__init__()
            self.engine = Engine()

        def reward(self, action):
            return self.engine.gain

    env = Driven()
    assert load_task(env).copies() == Copies()
    env.engine.gain = 3.0
    with pytest.raises(lookout.InputError, match="engine cannot be copied"):
        load_task(env)


def test_records_in_order_are_each_evaluated_once(cli):
    assert mean_return(named("Ward"), episodes=100) == 49.5
    assert pd.read_csv("run/eval/episodes.csv")["task_return"].tolist() == list(range(100))
    assert "serves its episodes in order" in cli("check", named("Ward")).out


@pytest.mark.parametrize("workers", [0, 2])
def test_in_training_copies_take_turns_through_the_records(workers):
    batch = load_task(named("Ward")).make_vec(4, workers)
    batch.seed(0)
    assert [batch.reset(np.arange(4))[:, 0].tolist() for _ in range(2)] == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
    ]
    batch.close()


def test_every_validation_meets_the_same_records():
    run = lookout.train(named("Ward"), "run", quiet=True, **TINY)
    scores = [line["evaluation"]["task_return"] for line in metrics(run) if "evaluation" in line]
    assert len(scores) > 1 and set(scores) == {3.5}
    assert run.summary["task_return"]["mean"] == 49.5


def test_a_sweep_meets_all_records(cli):
    words = ["--price=0,1", "--seeds=1", "--episodes=100", "--jobs=0", "--out=study"]
    cli.ok("sweep", named("Ward"), *RULE_FLAGS, *words)
    assert set(pd.read_csv("study/episodes.csv").groupby("condition")["task_return"].mean()) == {
        49.5
    }


def test_a_modules_generator_is_neither_memory_nor_a_reason_for_processes():
    Path("dice.py").write_text(
        "import numpy\nfrom tests.app.habits import Plain\nRNG = numpy.random.default_rng(0)\n"
        "class Dice(Plain):\n    def reward(self, action): return RNG.random()\n"
    )
    assert load_task("dice.py:Dice").copies() == Copies(repeatable=False)


def test_drawing_from_two_kinds_of_generator_is_not_taken_for_a_list_of_cases():
    Path("both.py").write_text(
        "import random\nfrom tests.app.habits import Plain\nclass Both(Plain):\n"
        "    def reward(self, action): return random.random() + self.np_random.random()\n"
    )
    assert load_task("both.py:Both").copies() == Copies()


def test_a_series_goes_on_from_episode_to_episode():
    assert mean_return(named("Market"), episodes=40) == 25 * 19.5 + 15


@pytest.mark.parametrize(
    "task",
    [
        *("CartPole-v1", "Acrobot-v1", "Pendulum-v1", "MountainCar-v0", "Blackjack-v1"),
        *("FrozenLake-v1", named("Picky"), named("Sampling"), named("DefaultTank")),
    ],
)
def test_ordinary_tasks_raise_no_alarm(task):
    assert load_task(task).copies() == Copies()


@pytest.mark.parametrize(
    ("module", "task"), [("mujoco", "Hopper-v5"), ("Box2D", "BipedalWalker-v3")]
)
def test_physics_engines_raise_no_alarm(module, task):
    pytest.importorskip(module)
    assert load_task(task).copies() == Copies()


def test_only_as_many_heavy_copies_as_fit(cli, monkeypatch):
    monkeypatch.setattr(trial, "memory_limit", lambda: 1e9)
    assert "MB a copy" in cli.ok("train", named("Heavy"), *RULE_FLAGS, "--out=run").err
    assert saved_settings("run")["envs"] == 4
    assert "GB of memory" in cli.refused("train", named("Heavy"), *flags(envs=10**6))


def under_address_limit(gigabytes, *words):
    command = ["bash", "-c", f'ulimit -v {gigabytes * 2**20} && exec "$@"', "-", *LOOKOUT, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
def test_an_address_space_limit_is_named():
    Path("greedy.py").write_text("import numpy\nnumpy.ones(2**40, bool)\n")
    done = under_address_limit(64, "tasks", "greedy.py:Any")
    assert done.returncode == 1 and "limited to 68.7 GB" in done.stderr
    assert "MemoryError" not in done.stderr


def test_a_report_does_not_call_unseeded_episodes_paired():
    lookout.train(named("Unseeded"), "run", **RULES)
    lookout.report("run", episodes=32)
    page = Path("run/report.html").read_text("utf-8")
    assert "episodes are not paired" in page
    assert "the same episodes" not in page and "median net return" not in page


def test_the_interval_of_a_difference_holds_for_unpaired_episodes():
    samples = np.random.default_rng(0).normal(0, [[[1]], [[3]]], (1000, 2, 1, 32))
    found = [estimate_difference(first, second, False) for first, second in samples]
    assert np.mean([each.low <= 0 <= each.high for each in found]) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("kind", [torch.tensor, Decimal, Fraction, np.float16, np.atleast_2d])
def test_info_may_hold_any_type_of_number(kind):
    summary = evaluated(lambda: habits.Dosing(kind), info=["dose:sum"])
    assert summary["outcomes"]["dose"]["mean"] == 9


def test_bounds_that_stand_in_for_any_do_not_scale_the_actions():
    run = lookout.train(named("Aim"), "run", quiet=True, **TINY)
    assert run.summary["task_return"]["mean"] > -20


def test_an_old_reset_gets_a_cohorts_options():
    Path("cohort.csv").write_text("weight\n60\n80\n100\n")
    assert mean_return(named("Weighed"), episodes=3, cohort="cohort.csv") == 80


def test_a_task_argument_may_set_the_step_limit():
    for limit in (50, 900):
        task = load_task("CartPole-v1", {"max_episode_steps": limit})
        assert task.domain.max_episode_steps == limit


@pytest.mark.parametrize("outer", [lambda env: env, lambda env: wrappers.ClipReward(env, -1, 1)])
def test_returns_are_the_tasks_own_inside_normalize_reward(outer):
    own = lookout.train("Pendulum-v1", "own", eval_episodes=2, **RULES)
    expected = lookout.evaluate(own, episodes=8)["task_return"]["mean"]
    found = mean_return(lambda: outer(wrappers.NormalizeReward(gym.make("Pendulum-v1"))))
    assert found == expected < -700


@pytest.mark.parametrize("outer", [lambda env: env, wrappers.FlattenObservation])
def test_a_stack_of_observations_sells_only_the_present(outer):
    def make():
        return outer(wrappers.FrameStackObservation(gym.make("CartPole-v1"), 4))

    assert load_task(make).domain.features == load_task("CartPole-v1").domain.features
    with pytest.raises(lookout.InputError, match="NormalizeObservation around FrameStack"):
        load_task(lambda: wrappers.NormalizeObservation(make()))


def test_the_older_ids_of_atari_games_load():
    pytest.importorskip("ale_py")
    done = subprocess.run([*LOOKOUT, "tasks", "PongNoFrameskip-v4"], capture_output=True, text=True)
    assert done.returncode == 0 and "frame" in done.stdout
