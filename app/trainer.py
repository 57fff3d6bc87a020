"""Training itself: collect a rollout, update the roles that learn. No files and no clocks."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from lookout.agents.assembly import PairDesign, build_pair
from lookout.agents.pair import Pair
from lookout.agents.policy import Role
from lookout.agents.ppo import PPO
from lookout.agents.rollout import Collector, Rollout
from lookout.app.config.settings import Settings
from lookout.app.schedules import active_roles, ppo_options
from lookout.app.tally import Tally
from lookout.envs.arrays import Floats
from lookout.envs.errors import InputError, TaskError
from lookout.envs.faults import describe
from lookout.envs.seeds import Purpose, seed_for
from lookout.envs.sensing import Sensing, Step
from lookout.envs.task import Task
from lookout.envs.terms import Terms
from lookout.reward_shaping.costs import felt_cost, warmed_up
from lookout.reward_shaping.payoff import Payoff, Shaping, net_reward
from lookout.reward_shaping.spend import SpendControl


def make_pair(settings: Settings, task: Task, terms: Terms) -> Pair:
    """An untrained pair for the terms of training, on the settings' device."""
    design = PairDesign(*(getattr(settings, field.name) for field in fields(PairDesign)))
    with _torch_seeded(settings.seed):
        return build_pair(design, task.domain, terms, _device(settings.device))


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep torch and BLAS to one thread each. On matrices this small, more only get in the way."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)


class Trainer:
    """Call `iterate` until `finished`, inside `single_threaded`.

    Args:
        pair: From `make_pair`, perhaps with an earlier run's weights loaded.
        sensing: With `settings.envs` rows. The caller closes it.
        shaping: By role; `net_reward` where there is none.
    """

    def __init__(
        self, settings: Settings, pair: Pair, sensing: Sensing, shaping: Mapping[str, Shaping]
    ) -> None:
        self.settings, self.pair, self.terms = settings, pair, sensing.terms
        self.steps = 0
        self._shaping = shaping
        rng = np.random.default_rng(seed_for(Purpose.TRAINING, settings.seed, 1))
        self.collector = Collector(pair, sensing, settings.rollout, settings.privileged_critic, rng)
        self._tally = Tally(self.terms, settings.envs)
        self._spend = SpendControl(settings.target_spend) if settings.target_spend else None
        # What each order costs when it is made alone; never 0, so that it can be divided by.
        self._prices = self.terms.price_bounds[1] + self.terms.catalogue.fee + 1e-30
        self._begin_episodes()

        with _torch_seeded(settings.seed + 1):
            self.learners = {
                role: PPO(policy, self.collector.turns[role].state_size, rng.spawn(1)[0])
                for role, policy in pair.policies.items()
                if role != settings.freeze
            }
        if settings.privileged_critic:
            for learner in self.learners.values():
                if not learner.policy.encoder.normalizer.count.any():
                    learner.policy.encoder.normalizer.update(sensing.desk.state)

    @property
    def finished(self) -> bool:
        """True from the start where no role learns."""
        return self.steps >= self.settings.steps or not self.learners

    @property
    def progress(self) -> float:
        return min(self.steps / self.settings.steps, 1.0)

    def iterate(self) -> dict[str, Any]:
        """One rollout and its updates. Gives their metrics, with a dictionary for each role."""
        settings = self.settings
        length = min(settings.rollout, -(-(settings.steps - self.steps) // settings.envs))
        roles = active_roles(settings, self.learners, self.steps)
        rollout = self.collector.collect(length, roles, self.reward)
        if settings.threads == 1 or len(rollout.turns) == 1:
            reports = [self._update(role, rollout) for role in rollout.turns]
        else:
            first, second = rollout.turns
            with ThreadPoolExecutor(1) as helper:
                other = helper.submit(self._update, second, rollout)
                reports = [self._update(first, rollout), other.result()]
        self.steps += length * settings.envs
        metrics = {"step": self.steps, **self._tally.summarize(rollout.steps)}
        if self._spend:
            self._steer(self._spend, metrics, length * settings.envs / settings.steps)
            metrics["price_multiplier"] = self._spend.multiplier
        return metrics | dict(zip(rollout.turns, reports, strict=True))

    def reward(self, role: Role, step: Step) -> Floats:
        """What a role learns from for one step, [B]."""
        settings = self.settings
        reward_per_price = self.terms.price_scale * warmed_up(self.progress, settings.price_warmup)
        if self._spend:  # Where spending is free, the surcharge starts from a small guess.
            unit = self.terms.price_scale or 1e-3 / self._prices.mean()
            reward_per_price += unit * (self._spend.multiplier - 1)
        pays_as_player = role == "player" and not settings.single_agent
        share = settings.player_cost_share if pays_as_player else settings.observer_cost_share
        cost = felt_cost(step.cost, reward_per_price, share)
        payoff = Payoff(step.task_reward, cost, step.state, step.next_state, step.terminated)
        try:
            reward = np.full(len(cost), self._shaping.get(role, net_reward)(payoff), np.float64)
        except Exception as error:
            raise TaskError(f"The {role}'s shaping failed: {describe(error)}") from error
        if not np.isfinite(reward).all():
            raise TaskError(f"The {role}'s shaping gave a reward that is not finite.")
        return reward

    def state_dict(self) -> dict[str, Any]:
        """Arrays and plain values. The arrays are live: write or copy them before `iterate`."""
        return {
            "steps": self.steps,
            "pair": self.pair.state_dict(),
            "learners": {role: learner.state_dict() for role, learner in self.learners.items()},
            "collector": self.collector.state_dict(),
            "tally": self._tally.running,
            "spend": asdict(self._spend) if self._spend else None,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> bool:
        """Go on from a saved state. False if it lacks the task's state, so episodes restart."""
        self.steps = saved["steps"]
        self.pair.load_state_dict(saved["pair"])
        for role, learner in self.learners.items():
            learner.load_state_dict(saved["learners"][role])
        self._spend = saved["spend"] and SpendControl(**saved["spend"])
        self.collector.load_state_dict(saved["collector"])
        if saved["collector"]["sensing"] is None:
            self._begin_episodes()
            return False
        self._tally.running = np.array(saved["tally"])
        return True

    def _begin_episodes(self) -> None:
        sensing, seed = self.collector.sensing, self.settings.seed
        sensing.seed(seed_for(Purpose.TRAINING, seed, 0, self.steps))
        sensing.stagger(self.collector.context.rng)

    def _steer(self, spend: SpendControl, metrics: dict[str, Any], share_of_run: float) -> None:
        # Until an episode has ended, they look set to last as long as they may.
        guess = None if spend.length else self.terms.max_episode_steps
        spend.update(metrics["cost_per_step"], metrics.get("length", guess), share_of_run)
        self.pair.observer.nudge(spend.nudge(self.progress) * self._prices / self._prices.mean())

    def _update(self, role: Role, rollout: Rollout) -> dict[str, float]:
        learner = self.learners[role]
        options = ppo_options(self.settings, self.terms, role, self.progress)
        with _without_denormals():
            report = learner.update(rollout.turns[role], options)
        learner.policy.encoder.normalizer.update(np.concatenate(rollout.samples))
        return report | {"learning_rate": options.learning_rate, "ent_coef": options.ent_coef}


@contextmanager
def _torch_seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Round the tiniest floats to 0 in this thread. Idle units breed them, and they are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _device(name: str) -> torch.device:
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise InputError(f"device must be cpu, cuda or cuda:N, not {name!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device {name!r} needs a CUDA GPU, and torch {torch.__version__} finds "
            f"{torch.cuda.device_count() or 'none'} here. Use --device cpu."
        )
    return torch.device(name)
