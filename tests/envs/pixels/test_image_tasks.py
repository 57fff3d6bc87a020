"""Gymnasium's image tasks, Atari, MiniGrid and ViZDoom."""

import os
import sys
from contextlib import closing

import numpy as np
import pytest
from gymnasium import spaces

import lookout
from lookout.envs.loading.load import load_task
from tests.app.support import last_pair
from tests.envs.pixels.cameras import Static
from tests.envs.pixels.support import TINY, prepared, trainer_for, turns


def first_frame(task, **options):
    with closing(load_task(task, **options).make_vec(1, 0)) as batch:
        batch.reset(np.arange(1))
        return batch.frames()[0], batch.envs[0].unwrapped.image


@pytest.mark.parametrize("shape", [(32, 40), (32, 40, 1), (32, 40, 3), (1, 32, 40), (3, 32, 40)])
def test_an_image_becomes_bytes_with_channels_last(shape):
    frame, image = first_frame(lambda: Static(shape))
    expected = np.atleast_3d(image) if shape[0] == 32 else image.transpose(1, 2, 0)
    assert frame.dtype == np.uint8 and np.array_equal(frame, expected)


def test_small_and_float_arrays_are_images_only_on_request():
    def small():
        return Static((4, 5), dtype="float32")

    assert len(load_task(small).domain.features) == 20
    frame, image = first_frame(small, image=True)
    assert np.array_equal(frame[..., 0], (image * 255).round())
    assert prepared(small, window=2)[2].spec.catalogue.measurement_names == ["frame_2x2"]


def test_another_masking_still_sells_single_pixels(tmp_path):
    def grey():
        return Static((32, 32))

    run = lookout.train(grey, tmp_path, quiet=True, masking="independent", **TINY)
    summary = lookout.evaluate(run, task=grey, episodes=1, export=False)
    assert len(summary["measure_rate"]) == 1024


def test_numbers_beside_an_image_are_bought_one_by_one():
    class Priced(Static):
        domain = lookout.Domain(features=[lookout.Feature("clock", price=2), "seven"], price=8)

    _, pair, sensing = prepared(lambda: Priced(dials=True), envs=16)
    assert sensing.spec.catalogue.measurement_names == ["clock", "seven", "camera_16x20"]
    for _, known, step in turns(pair, sensing, 3):
        assert 0 < step.ordered[:, 1].mean() < 1
        assert (known.readings[:, 1] == 7 * step.ordered[:, 1]).all()
        assert (step.cost == step.ordered @ [2, 8, 2]).all()


def test_workers_show_the_same_frames():
    def frames(workers):
        _, pair, sensing = prepared(
            f"{sys.modules[Static.__module__].__file__}:Static", workers=workers
        )
        with sensing:
            return [frames for frames, _, _ in turns(pair, sensing, 7)]

    assert np.array_equal(frames(0), frames(2))


def with_space(space):
    env = Static()
    env.observation_space = space
    return env


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Static((4, 40, 40)), "leave stacking to --frame-stack"),
        (
            lambda: with_space(spaces.Dict(dict.fromkeys("ab", Static().observation_space))),
            "'a' and",
        ),
    ],
)
def test_stacks_and_second_images_are_refused(make, message):
    with pytest.raises(lookout.InputError, match=message):
        load_task(make)


def test_a_pellet_scores_10_while_the_learners_get_1():
    pytest.importorskip("ale_py")
    trainer = trainer_for("ALE/MsPacman-v5", envs=1, price=0.4, observer="window")
    steps = [step for *_, step in turns(trainer.pair, trainer.collector.sensing, 120)]
    eaten = next(step for step in steps if step.task_reward[0])
    assert (eaten.task_reward[0], eaten.cost[0]) == (10, pytest.approx(0.1))
    assert trainer.reward("player", eaten)[0] == pytest.approx(0.9)


def test_a_games_memory_is_still_sold_byte_by_byte():
    pytest.importorskip("ale_py")
    assert len(load_task("ALE/Pong-v5", {"obs_type": "ram"}).domain.features) == 128


def test_a_game_outlasts_its_lives_and_other_rows_outlast_its_reset():
    pytest.importorskip("ale_py")
    with closing(load_task("ALE/Breakout-v5", {"noop_max": 0}).make_vec(2, 0)) as batch:
        batch.reset(np.arange(2))
        lost = 0
        for _ in range(1000):  # Row 0 serves again and again, and row 1 waits.
            result = batch.step(np.array([1, 0]))
            lost += batch.info(["life_lost"])["life_lost"][0]
            if result.terminated[0]:
                break
        waiting = batch.frames()[1].copy(), batch.info(["lives"])["lives"][1]
        batch.reset(np.array([0]))
        assert lost == 5 and np.array_equal(batch.frames()[1], waiting[0])
        assert batch.info(["lives"])["lives"].tolist() == [5, waiting[1]]
        assert not batch.step(np.array([1, 0])).terminated.any()


@pytest.mark.skipif(sys.platform != "linux", reason="It counts threads in /proc.")
def test_atari_takes_one_thread_and_repeats_a_seed():
    pytest.importorskip("ale_py")
    task = load_task("pong", {"frame_size": 40, "colour": True})
    before, plays = set(os.listdir("/proc/self/task")), []  # noqa: PTH208
    with closing(task.make_vec(2, 0)) as batch:
        assert len(set(os.listdir("/proc/self/task")) - before) <= 1  # noqa: PTH208
        for _ in range(2):
            batch.seed(3)
            batch.reset(np.arange(2))
            for time in range(40):
                batch.step(np.full(2, 2 + time % 2))
            plays.append(batch.frames())
    assert plays[0].shape == (2, 40, 40, 3) and np.array_equal(*plays)
    assert not np.array_equal(*plays[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frameskip": 2}, "Did you mean 'frame_skip'"),
        ({"sticky_actions": 2}, "from 0 to 1"),
        ({"colour": "no"}, "true or false"),
    ],
)
def test_bad_atari_options_are_refused(options, message):
    with pytest.raises(lookout.InputError, match=message):
        load_task("pong", options)


@pytest.mark.parametrize(
    ("module", "task", "extra"),
    [
        ("ale_py", "pong", "atari"),
        ("minigrid", "MiniGrid-Unheard-v0", "minigrid"),
        ("vizdoom", "VizdoomUnheard-v1", "vizdoom"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch, module, task, extra):
    for name in [module, *(name for name in sys.modules if name.startswith(f"{module}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(lookout.InputError, match=rf"pip install 'lookout-rl\[{extra}\]'"):
        load_task(task)


@pytest.mark.parametrize(
    ("module", "task", "sold"),
    [
        ("ale_py", "pong", ["frame_42x42"]),
        ("minigrid", "MiniGrid-Empty-5x5-v0", ["direction", "image_28x28"]),
        ("vizdoom", "VizdoomBasic-v1", ["gamevariables", "screen_120x160"]),
    ],
)
def test_other_libraries_tasks_train(module, task, sold, tmp_path, monkeypatch):
    pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)  # ViZDoom writes into the working directory.
    sizes = TINY | {"steps": 32, "envs": 2, "eval_episodes": 1, "max_episode_steps": 12}
    run = lookout.train(task, "run", quiet=True, **sizes)
    assert list(run.summary["order_rate"]) == sold and run.summary["order_rate"][sold[-1]] == 1
    policy = last_pair(run)["player"]
    assert np.sum(policy["background"][0]) > 0 and np.isfinite(policy["eye"]["project"]).all()


def test_bytes_with_a_small_range_are_stretched():
    def binary():
        env = Static((32, 32))
        env.high, env.observation_space = 2, spaces.Box(0, 1, (32, 32), np.uint8)
        return env

    frame, image = first_frame(binary)
    assert image.any() and np.array_equal(frame[..., 0], 255 * image)


@pytest.mark.parametrize("more", [{"reveals": ["camera", "dials_0"]}, {"noise": 1}, {"delay": 1}])
def test_what_a_window_would_lose_of_a_declared_measurement_is_refused(more):
    def camera():
        env = Static(dials=True)
        env.domain = lookout.Domain(measurements=[lookout.Measurement("camera", 1, **more)])
        return env

    with pytest.raises(lookout.InputError, match="can reveal nothing else"):
        prepared(camera)
