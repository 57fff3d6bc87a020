"""What a window shows, hides and costs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookout.envs.pixels.windows import Frame, WindowSpec, with_windows
from lookout.envs.spec.catalogue import Catalogue, Measurement
from tests.envs.pixels.cameras import Static
from tests.envs.pixels.support import prepared, turns


def window_spec_of(shape, size):
    frame = Frame("frame", shape=(*shape, 1))
    whole = Catalogue((frame,), (Measurement("frame", 1),))
    return WindowSpec.of(with_windows(whole, frame, [size]))


@st.composite
def screens(draw):
    shape = draw(st.tuples(st.integers(1, 50), st.integers(1, 50)))
    return window_spec_of(shape, tuple(draw(st.integers(1, side)) for side in shape))


@settings(deadline=None, derandomize=True, database=None)
@given(screens(), st.tuples(*[st.floats(-1e6, 1e6)] * 2))
def test_a_window_stays_inside_the_frame_and_can_be_aimed_at_its_own_centre(window_spec, aim):
    (box,) = window_spec.boxes(np.zeros(1, int), np.array([aim]))
    assert (box[:2] >= 0).all() and (box[:2] + box[2:] <= window_spec.frame.shape[:2]).all()
    again = window_spec.aim_at(0, box[:2] + box[2:] / 2)
    assert (window_spec.boxes(np.zeros(1, int), again[None]) == box).all()


@pytest.mark.parametrize("choice", [{}, {"window_grid": 3}, {"observer": "random"}], ids=str)
def test_the_window_starts_unbiased_and_reaches_every_edge(choice):
    _, pair, sensing = prepared("catch", envs=1000, **{"window_grid": None} | choice)
    corners = np.concatenate([known.boxes[:, 0, :2] for _, known, _ in turns(pair, sensing, 4)])
    assert corners.mean(axis=0) == pytest.approx([10, 10], abs=0.5)
    assert corners.min(axis=0).tolist() == [0, 0] and corners.max(axis=0).tolist() == [20, 20]
    assert len(np.unique(corners)) == choice.get("window_grid", 21)


def test_each_crop_of_a_stack_is_its_own_frame_under_its_own_window():
    _, pair, sensing = prepared(Static, window="5x9,12x4", window_optional=True, frame_stack=3)
    history, sizes = [], set()
    for frames, known, step in turns(pair, sensing, 12):
        crops = np.zeros_like(known.crops[:, 0])
        for row, (top, left, height, width) in enumerate(known.boxes[:, 0]):
            crops[row, :height, :width] = frames[row, top : top + height, left : left + width]
            sizes.add((height, width))
            assert step.cost[row] == pytest.approx(0.01 * height * width / (32 * 40))
        history = [crops, *history][:4]
        assert known.crops.dtype == np.uint8
        assert (known.crops[:, : len(history)] == np.stack(history, 1)).all()
        assert not known.crops[:, len(history) :].any()
        history = [] if step.ended[0] else history
    assert sizes == {(0, 0), (5, 9), (12, 4)}


def test_changing_pixels_outside_the_windows_changes_neither_agents_input():
    def inputs(tamper, boxes=None):
        _, pair, sensing = prepared(Static, frame_stack=3, window="6,10")
        context, seen, placed = pair.new_context(4, np.random.default_rng(0)), [], []
        context.on_turn = lambda turn: seen.append(turn.inputs)
        for time in range(8):
            for frame, box in zip(
                sensing.sensors.frames, boxes[time] if boxes else (), strict=False
            ):
                inside = np.zeros(frame.shape, bool)
                inside[box[0] : box[0] + box[2], box[1] : box[1] + box[3]] = True
                frame[inside == (tamper == "inside")] ^= 255
            _, action = pair.take_turns(sensing.sensors, context)
            placed.append(sensing.known.boxes[:, 0].copy())
            sensing.advance(action)
        return seen, placed

    plain, boxes = inputs(None)
    assert all(map(np.array_equal, plain, inputs("outside", boxes)[0]))
    changed = [
        not np.array_equal(a, b) for a, b in zip(plain, inputs("inside", boxes)[0], strict=True)
    ]
    assert changed[:3] == [False, True, True]  # The observer sees a crop only in the next step.


def test_a_budget_is_spent_by_area_and_then_the_window_stays_shut():
    _, pair, sensing = prepared("catch", window="16x16", price=4, budget=3)
    steps = list(turns(pair, sensing, 6))
    assert [step.cost[0] for *_, step in steps] == [1, 1, 1, 0, 0, 0]
    assert not steps[-1][1].crops.any() and not steps[-1][1].boxes.any()


def test_of_several_windows_only_the_largest_that_is_asked_for_opens():
    _, _, sensing = prepared("catch", window="4,16,8", price=1)
    for _ in range(2):
        sensing.order(np.ones((4, 3), bool))
    assert sensing.known.boxes[0, 0].tolist() == [8, 8, 16, 16]
    assert sensing.known.step_cost.tolist() == [0.25] * 4


@pytest.mark.parametrize(
    ("observer", "box"),
    [
        ("full", [0, 0, 32, 32]),
        ("none", [0, 0, 0, 0]),
        ("window", [10, 10, 12, 12]),
        ("window:20,7", [14, 1, 12, 12]),
        ("window:32,0", [20, 0, 12, 12]),
        ("every:1", [10, 10, 12, 12]),
    ],
)
def test_a_rule_puts_the_window_where_it_says(observer, box):
    _, pair, sensing = prepared("catch", observer=observer)
    assert all((known.boxes[:, 0] == box).all() for _, known, _ in turns(pair, sensing, 3))


def test_the_ball_is_painted_where_it_is_and_a_catch_pays():
    _, pair, sensing = prepared("catch", observer="full", player="random", envs=200)
    *_, (frames, _, step) = turns(pair, sensing, 15)
    assert step.terminated.all() and 0.1 < step.task_reward.mean() < 0.4
    assert (frames[:, 28:30] == 255).sum(axis=(1, 2, 3)).tolist() == [4] * 200
    assert ((frames[:, -1, :, 0] == 128).argmax(axis=1) == step.state[:, 0]).all()
