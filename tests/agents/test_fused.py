"""The compiled networks and PPO gradient against their plain torch twins."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from lookout.agents.fused import gru, ppo_gradient
from lookout.agents.memory import GRU
from lookout.agents.ppo_loss import ppo_loss
from lookout.app.schedules import ppo_options
from tests.agents.probes import Aim, Uneven, collected, trainer


def shake(network, spread):
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data += spread * torch.randn(parameter.shape, generator=generator)


def test_both_grus_match_the_cell_of_torch():
    torch.manual_seed(0)
    ours, theirs = GRU(5), torch.nn.GRUCell(5, 5)
    shake(ours, 1.0)
    with torch.no_grad():
        theirs.weight_ih.copy_(ours.layers[:, :-1].mT.flatten(0, 1))
        theirs.bias_ih.copy_(ours.layers[:, -1].flatten())
        theirs.weight_hh.copy_(ours.matrices.mT.flatten(0, 1))
        theirs.bias_hh.zero_()
        inputs, first, starts = 3 * torch.randn(7, 4, 5), torch.randn(4, 5), torch.rand(7, 4) < 0.3
        expected, state = [], first
        for step_inputs, start in zip(inputs, starts, strict=True):
            state = theirs(step_inputs, state * ~start[:, None])
            expected.append(state)
        plain, _ = ours(inputs, starts, first)
    arrays = (inputs.flatten(0, 1), starts.flatten(), first, ours.layers, ours.matrices)
    compiled, _ = gru.forward(*(tensor.detach().numpy() for tensor in arrays))
    np.testing.assert_allclose(plain, torch.stack(expected), atol=1e-5)
    np.testing.assert_allclose(compiled, torch.cat(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (Uneven(), {}),
        (Uneven(), {"memory": "none"}),
        (Uneven(), {"masking": "adaptive", "budget": 1.0}),
        (Uneven(), {"masking": "joint", "privileged_critic": False}),
        (Uneven(), {"single_agent": True}),
        (Aim(gym.spaces.Box(-1, 1, (2,)), [0, 1]), {"single_agent": True}),
        (Aim(gym.spaces.MultiDiscrete([3, 4]), [0, 1]), {}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else type(value).__name__,
)
def test_the_compiled_gradient_is_that_of_the_plain_loss(task, settings):
    made = trainer(task, envs=40, hidden=7, **settings)
    made.iterate()  # So that the next rollout begins in the middle of episodes
    for role, turns in collected(made).turns.items():
        learner = made.learners[role]
        samples, _ = learner.prepare(turns, ppo_options(made.settings, made.terms, role, 0))
        actor, critic, head = learner.policy.actor, learner.critic, learner.policy.head
        shake(actor, 0.15)
        columns = np.random.default_rng(0).permutation(40)[:37]

        loss, expected_record = ppo_loss(actor, critic, head, samples, columns, 0.2, (0.3, 0.1))
        expected = torch.autograd.grad(loss, [*actor.parameters(), *critic.parameters()])
        record = ppo_gradient.accumulate(
            *(actor.arrays("grad"), critic.arrays("grad"), actor.arrays(), critic.arrays()),
            *(head.layout, samples[:], columns, 0.2, (0.3, 0.1)),
        )

        assert expected_record[-1] > 0.005  # The policy has moved far enough for some clipping.
        np.testing.assert_allclose(record, expected_record, rtol=1e-3, atol=1e-5)
        for parameter, wanted in zip(
            [*actor.parameters(), *critic.parameters()], expected, strict=True
        ):
            np.testing.assert_allclose(parameter.grad, wanted, atol=1e-3 * wanted.abs().max())


def test_the_compiled_critic_gives_the_plain_values():
    critic = trainer(Uneven()).learners["player"].critic
    shake(critic, 0.3)
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((1100, len(critic.embed) - 1), np.float32)
    features = rng.standard_normal((1100, 16), np.float32)
    expected = critic(torch.from_numpy(inputs), torch.from_numpy(features)).detach()
    np.testing.assert_allclose(critic.estimate(inputs, features), expected, atol=1e-4)
