"""Proximal policy optimisation (Schulman et al. 2017) of one role's recurrent policy."""

import os
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lookout.agents.heads import RULED_OUT
from lookout.agents.networks import Critic
from lookout.agents.optimizer import FlatAdam
from lookout.agents.policy import Policy
from lookout.agents.returns import advantages
from lookout.agents.turns import Turns
from lookout.envs.arrays import Array, Floats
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


class Samples(NamedTuple):
    """Whole columns of turns, [T, B, ...] each."""

    inputs: Tensor
    starts: Tensor
    ruled_out: Tensor
    choice: Tensor
    log_prob: Tensor
    advantage: Tensor
    target: Tensor  # The return, in the critic's units
    real: Tensor  # 1 for a turn, 0 for padding


class PPO:
    def __init__(
        self, policy: Policy, state_size: int, options: PPOOptions, rng: np.random.Generator
    ) -> None:
        self.policy, self.options, self.rng = policy, options, rng
        hidden = policy.actor.emit.in_features
        self.critic = Critic(policy.encoder.size + state_size, hidden).to(policy.device)
        self.belief = nn.Linear(hidden, max(state_size, 1))
        self.scale = ReturnScale()
        self.optimizer = FlatAdam([policy.actor, nn.ModuleList([self.critic, self.belief])])

    def update(self, turns: Turns, learning_rate: float, ent_coef: float) -> dict[str, float]:
        """Learn from a rollout, and give the means of the losses and diagnostics."""
        samples, report = self._prepare(turns)
        memory = self._tensor(turns.initial_memory)
        records = []
        for _ in range(self.options.epochs):
            order = self.rng.permutation(len(memory))
            for group in np.array_split(order, min(self.options.minibatches, len(order))):
                columns, length = self._tensor(group), turns.count[group].max()
                minibatch = Samples(*(part[:length].index_select(1, columns) for part in samples))
                loss, record = self._loss(minibatch, memory[columns], ent_coef)
                loss.backward()  # type: ignore[no-untyped-call]
                if not self.optimizer.step(learning_rate, self.options.max_grad_norm):
                    raise TaskError(
                        f"The {self.policy.role}'s loss or gradient is not finite, so training "
                        "stopped before the update. Try a lower learning_rate."
                    )
                records.append(record)
        means = torch.stack(records).mean(0).tolist()
        return report | dict(zip(_RECORDED, means, strict=True))

    @torch.no_grad()
    def values(self, inputs: Floats, features: Floats) -> Floats:
        """The critic's estimates, in units of reward."""
        standardized = self.critic(self._tensor(inputs), self._tensor(features))
        return self.scale.restored(standardized.numpy(force=True))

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

    @torch.no_grad()
    def _prepare(self, turns: Turns) -> tuple[Samples, dict[str, float]]:
        """Estimate advantages and returns, and move the critic to the returns' new scale."""
        length = turns.count.max()
        real = np.arange(length)[:, None] < turns.count  # [T, B]
        value = self.values(turns.inputs[:length], turns.features[:length])
        tail_value = np.zeros_like(value)
        tails = self.values(turns.tail_inputs, turns.tail_features)
        tail_value[turns.tail_turn, turns.tail_row] = tails
        advantage = advantages(
            *(turns.reward[:length], value, tail_value, turns.closes_step, turns.ends, turns.count),
            *(self.options.gamma, self.options.gae_lambda),
        )
        returns = value + advantage
        self.critic.restate(*self.scale.update(returns[real]))
        spread = max(advantage[real].std(), 1e-6 * self.scale.std)
        explained = 1 - advantage[real].var() / max(returns[real].var(), 1e-60)

        starts = np.zeros_like(real)
        starts[1:] = turns.ends[: length - 1]
        outputs, choice = self._tensor(turns.outputs[:length]), self._tensor(turns.choice[:length])
        ruled_out = outputs == RULED_OUT
        samples = Samples(
            inputs=self._tensor(turns.inputs[:length]),
            starts=self._tensor(starts),
            ruled_out=ruled_out if ruled_out.any() else ruled_out[..., :0],
            choice=choice,
            log_prob=self.policy.actor.head.score(outputs, choice)[0],
            advantage=self._tensor((advantage - advantage[real].mean()) / spread).float(),
            target=self._tensor(self.scale.standardized(returns)).float(),
            real=self._tensor(real).float(),
        )
        return samples, {"explained_variance": float(explained)}

    def _loss(self, samples: Samples, memory: Tensor, ent_coef: float) -> tuple[Tensor, Tensor]:
        actor, clip_range = self.policy.actor, self.options.clip_range
        seen = samples.inputs[..., : self.policy.encoder.size]
        outputs, features, _ = actor(seen, samples.starts, memory)
        if samples.ruled_out.numel():
            outputs = outputs.masked_fill(samples.ruled_out, RULED_OUT)
        log_prob, entropy = actor.head.score(outputs, samples.choice)
        share = X("VSHARE", 0)
        value = self.critic(samples.inputs, features.detach().lerp(features, share) if share else features.detach())
        assert log_prob.shape == value.shape == samples.advantage.shape

        log_ratio = (log_prob - samples.log_prob) * samples.real  # Stale padding could overflow.
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.minimum(ratio * samples.advantage, clipped * samples.advantage)
        value_loss = 0.5 * (value - samples.target).square()
        approx_kl = ratio.detach() - 1 - log_ratio.detach()

        weight = samples.real.flatten() / samples.real.sum()
        record = torch.stack([policy_loss, value_loss, entropy, approx_kl]).flatten(1) @ weight
        loss = record[0] + record[1] - ent_coef * record[2]
        if X("AUX", 0):
            error = (self.belief(features) - samples.inputs[..., self.policy.encoder.size :]).square().mean(-1)
            loss = loss + X("AUX", 0) * (error.flatten() @ weight)
        return loss, record.detach()

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.policy.device)


_RECORDED = ("policy_loss", "value_loss", "entropy", "approx_kl")
