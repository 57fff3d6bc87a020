"""Proximal policy optimisation of one role's recurrent policy."""

import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lookout.agents.fused import ppo_gradient
from lookout.agents.fused.scores import score
from lookout.agents.networks import Critic
from lookout.agents.optimizer import FlatAdam
from lookout.agents.policy import Policy
from lookout.agents.ppo_loss import RECORDED, Samples, ppo_loss
from lookout.agents.returns import advantages
from lookout.agents.turns import Turns
from lookout.envs.arrays import Floats, Ints
from lookout.envs.errors import TaskError
from lookout.reward_shaping.scaling import ReturnScale

X = lambda k, d: float(os.environ.get(k, d))


@dataclass(frozen=True)
class PPOOptions:
    """The settings of the same names."""

    gamma: float
    gae_lambda: float
    clip_range: float
    epochs: int
    minibatches: int
    max_grad_norm: float


class PPO:
    def __init__(
        self, policy: Policy, state_size: int, options: PPOOptions, rng: np.random.Generator
    ) -> None:
        self.policy, self.options, self.rng = policy, options, rng
        actor = policy.actor
        self.critic = Critic(policy.encoder.size + state_size, actor.hidden).to(actor.emit.device)
        self.belief = nn.ParameterList([torch.randn(actor.hidden + 1, max(state_size, 1)) * 0.1])
        self.scale = ReturnScale()
        self.optimizer = FlatAdam([actor, nn.ModuleList([self.critic, self.belief])])

    def update(self, turns: Turns, learning_rate: float, ent_coef: float) -> dict[str, float]:
        """Learn from a rollout, and give the means of the losses and diagnostics."""
        samples, explained_variance = self.prepare(turns)
        columns, records = len(turns.count), []
        for _ in range(self.options.epochs):
            order = self.rng.permutation(columns)
            for minibatch in np.array_split(order, min(self.options.minibatches, columns)):
                records.append(self._add_gradient(samples, minibatch, ent_coef))
                if not self.optimizer.step(learning_rate, self.options.max_grad_norm):
                    raise TaskError(
                        f"The {self.policy.role}'s loss is not finite, so training stopped before "
                        "it could reach the weights. Try a lower learning_rate."
                    )
        means = dict(zip(RECORDED, np.mean(records, axis=0).tolist(), strict=True))
        return means | {"explained_variance": explained_variance}

    def values(self, inputs: Floats, features: Floats) -> Floats:
        """The critic's estimates, in units of reward: [..., D + S], [..., H] -> [...]."""
        standardized = self.critic.estimate(_flat(inputs), _flat(features))
        return self.scale.restored(standardized).reshape(inputs.shape[:-1])

    def state_dict(self) -> dict[str, Any]:
        return {
            "critic": {k: v.numpy(force=True) for k, v in self.critic.state_dict().items()},
            "scale": asdict(self.scale),
            "optimizer": self.optimizer.state_dict(),
            "rng": self.rng.bit_generator.state,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.critic.load_state_dict({k: torch.as_tensor(v) for k, v in saved["critic"].items()})
        self.scale = ReturnScale(**saved["scale"])
        self.optimizer.load_state_dict(saved["optimizer"])
        self.rng.bit_generator.state = saved["rng"]

    def prepare(self, turns: Turns) -> tuple[Samples, float]:
        """Estimate advantages and returns, and move the critic to the returns' new scale.

        Also gives the share of the returns' variance that the critic explains.
        """
        length = turns.count.max()
        real = np.arange(length)[:, None] < turns.count  # [T, B]
        inputs, outputs, choice = turns.inputs[:length], turns.outputs[:length], turns.choice[:length]
        value = self.values(inputs, turns.features[:length])
        tail_value = np.zeros_like(value)
        tails = self.values(turns.tail_inputs, turns.tail_features)
        tail_value[turns.tail_turn, turns.tail_row] = tails
        advantage = advantages(
            *(turns.reward[:length], value, tail_value, turns.closes_step, turns.ends, turns.count),
            *(self.options.gamma, self.options.gae_lambda),
        )
        returns = value + advantage
        real_advantage, real_returns = advantage[real], returns[real]
        self.critic.restate(*self.scale.update(real_returns))
        spread = max(real_advantage.std(), 1e-6 * self.scale.std)

        targets = np.empty((*real.shape, 4), np.float32)
        (log_prob, _), _ = score(self.policy.head.layout, _flat(outputs), _flat(choice))
        targets[..., 0] = log_prob.reshape(real.shape)
        targets[..., 1] = (advantage - real_advantage.mean()) / spread
        targets[..., 2] = self.scale.standardized(returns)
        targets[..., 3] = real
        starts = np.zeros_like(real)
        starts[1:] = turns.ends[: length - 1]
        memory = turns.initial_memory[None]
        explained = 1 - real_advantage.var() / max(real_returns.var(), 1e-60)
        return Samples(inputs, outputs, choice, targets, starts, memory, turns.count), float(explained)

    def _add_gradient(self, samples: Samples, columns: Ints, ent_coef: float) -> Floats:
        actor, head, critic = self.policy.actor, self.policy.head, self.critic
        clip_range = self.options.clip_range
        if actor.fused:
            return ppo_gradient.accumulate(
                *(actor.arrays("grad"), critic.arrays("grad"), actor.arrays(), critic.arrays()),
                *(head.layout, samples[:], columns, clip_range, ent_coef),
                self.belief[0].grad.numpy(), self.belief[0].data.numpy(), X("AUX", 0), X("VSHARE", 1),
            )
        loss, record = ppo_loss(actor, critic, head, samples, columns, clip_range, ent_coef)
        loss.backward()
        return record


def _flat(array: Floats) -> Floats:
    return array.reshape(-1, array.shape[-1])
