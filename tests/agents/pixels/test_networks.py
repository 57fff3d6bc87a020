"""The eye, and what PPO learns from."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import conv2d

from lookout.agents.pixels.encoder import ImageEncoder
from lookout.envs.pixels.windows import Frame, WindowSpec, with_windows
from lookout.envs.spec.catalogue import Catalogue, Measurement
from tests.envs.pixels.cameras import Static
from tests.envs.pixels.support import trainer_for


@settings(deadline=None, derandomize=True, database=None, max_examples=40)
@given(st.data(), st.integers(1, 5), st.sampled_from([1, 3]))
def test_the_eye_equals_a_convolution_of_the_whole_masked_frame(data, patch, channels):
    sides = [data.draw(st.integers(5, 23)) for _ in range(2)]
    height, width = (data.draw(st.integers(1, side)) for side in sides)
    top, left = (data.draw(st.integers(0, room)) for room in np.subtract(sides, (height, width)))
    frame = Frame("frame", shape=(*sides, channels))
    whole = Catalogue((frame,), (Measurement("frame", 1),))
    cnn = ImageEncoder(WindowSpec.of(with_windows(whole, frame, [(height, width)])), patch, 3, 4)
    pictures = np.random.default_rng(0).integers(256, size=(9, *frame.shape), dtype=np.uint8)
    cnn.background.update(pictures[1:], np.array([[0, 0, *sides]] * 8))
    assert cnn.background.mean.ravel() == pytest.approx(pictures[1:].mean(axis=0).ravel())

    inside = np.s_[top : top + height, left : left + width]
    mean, gain = (a.reshape(frame.shape) for a in (cnn.background.mean, cnn.background.gain))
    masked = np.zeros((*(-(-side // patch) * patch for side in sides), channels), np.float32)
    masked[inside] = ((pictures[0] - mean) * gain).clip(-6, 6)[inside]
    filters = cnn.convolve.reshape(patch, patch, channels, -1).permute(3, 2, 0, 1)
    maps = conv2d(torch.tensor(masked).permute(2, 0, 1), filters, stride=patch).relu()
    rows, columns = cnn.row_weights[:, :, 0], cnn.column_weights[:, :, 0]
    expected = torch.einsum("fyx,yr,xc->crf", maps, rows, columns).flatten() @ cnn.project
    seen = cnn(pictures[0][inside][None], np.array([[top, left, height, width]]))
    torch.testing.assert_close(seen[0], expected, atol=1e-4, rtol=1e-4)


def collected(trainer):
    rollout = trainer.collect(8, list(trainer.learners))
    return rollout, trainer.learners["player"].options(0)


@pytest.mark.parametrize("stack", [1, 3])
def test_before_any_update_the_stored_bytes_give_the_inputs_again(stack):
    choices = {"frame_stack": stack, "window": "6,9x5", "window_optional": True}
    trainer = trainer_for(lambda: Static(dials=True), **choices)
    trainer.iterate()  # So that the rollout begins within episodes.
    rollout, _ = collected(trainer)
    for turns in rollout.turns.values():
        assert turns.crops.dtype == np.uint8
        again = turns.seen_anew(np.array([1, 3])).detach()
        np.testing.assert_allclose(again, turns.inputs[:, [1, 3], : stack * 8], atol=1e-4)


@pytest.mark.parametrize("role", ["observer", "player"])
def test_the_compiled_gradient_reaches_the_eye_as_the_plain_one_does(monkeypatch, role):
    def first_gradient(compiled):
        trainer = trainer_for(lambda: Static(dials=True), envs=20)
        trainer.iterate()
        rollout, _ = collected(trainer)
        learner, policy, steps = trainer.learners[role], rollout.turns[role].policy, []
        networks = policy.encoder.cnn, policy.actor, learner.critic
        weights = [weight for network in networks for weight in network.parameters()]
        with torch.no_grad():
            policy.encoder.cnn.project.mul_(1.5)  # The stored inputs are now stale.
        monkeypatch.setattr(policy.head, "compiled", compiled)
        learner.optimizer.step = lambda *_: steps.append([w.grad.clone() for w in weights]) or True
        learner.update(range(8), 0)
        monkeypatch.undo()
        return steps[0]

    gradients = [first_gradient(compiled) for compiled in (False, True)]
    assert gradients[0][0].any()
    for plain, fast in zip(*gradients, strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-3 * plain.abs().max() + 1e-12)


def test_returns_stop_at_a_lost_life_but_memories_and_reported_scores_go_on():
    choices = {"gamma": 1, "gae_lambda": 1, "price": 0, "clip_rewards": True, "rollout": 5}
    trainer = trainer_for(lambda: Static(reward=10.0), end_on_life_loss=True, **choices)
    learner, seen = trainer.learners["player"], []
    prepare = learner.prepare
    learner.prepare = lambda *given: seen.append(prepare(*given)) or seen[-1]
    assert trainer.iterate()["task_return"] == 50
    samples = seen[0][0]
    returns = learner.scale.restored(samples.targets[:, 0, 2], np.zeros(5))
    assert returns == pytest.approx([2, 1, 3, 2, 1], abs=1e-4)
    assert not samples.starts.any()


def test_the_salience_bonus_credits_the_turn_whose_window_found_the_ball():
    trainer = trainer_for("catch", envs=256, steps=10**5)
    trainer.iterate()
    rollout, options = collected(trainer)
    learner, turns = trainer.learners["observer"], rollout.turns["observer"]
    found = (rollout.turns["player"].latest()[0] == 255).any(axis=(1, 2, 3)).reshape(8, -1)
    learner.salience_bonus = 100.0
    advantage = learner.prepare(turns, options)[0].targets[:-1, :, 1]
    goes_on = ~turns.ends[:-1]
    assert np.corrcoef(advantage[goes_on], found[:-1][goes_on])[0, 1] > 0.7
