"""An observer and a player whose networks a stock SB3 algorithm trains."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy

from lookout.agents.action_coding import ActionCoding
from lookout.agents.encoding import Encoder
from lookout.agents.masking import Joint
from lookout.agents.networks import load_weights, weights_of
from lookout.agents.pair import Observer, Order, Player
from lookout.agents.policy import Context, Rows
from lookout.agents.sb3.acting import SB3Agent, blank_memory, lstm_state, predict
from lookout.agents.sb3.algorithms import Recipe
from lookout.agents.seat import Controls, Seat
from lookout.envs.actions import action_bounds
from lookout.envs.arrays import Array, Floats
from lookout.envs.errors import InputError
from lookout.envs.knowledge import Knowledge
from lookout.envs.terms import Terms


class StockAgent(SB3Agent):
    """It reads what a native policy does. Its weights come from torch's global generator."""

    def __init__(self, recipe: Recipe, encoder: Encoder, controls: Controls, envs: int) -> None:
        self.recipe, self.encoder, self.key = recipe, encoder, f"sb3_{recipe.role}"
        inputs = spaces.Box(-np.inf, np.inf, (encoder.size,), np.float32)
        self.seat = Seat(recipe.role, inputs, encoder, controls)
        self.network = recipe.build_for_acting(self.seat, envs).policy

    def blank_memories(self, count: int) -> dict[str, Array]:
        return {self.seat.role: blank_memory(self.network, count)}

    def state_dict(self) -> dict[str, Any]:
        normalizer = self.encoder.normalizer.state_dict()
        return {"network": weights_of(self.network), "normalizer": normalizer}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        load_weights(self.network, saved["network"])
        self.encoder.normalizer.load_state_dict(saved["normalizer"])

    def _choose(self, inputs: Floats, context: Context) -> Array:
        rng = None if context.deterministic else context.rng
        action = predict(self.network, inputs, context.memories[self.seat.role], rng)
        return self.seat.controls.decode(action)


class StockPlayer(StockAgent, Player):
    def act(self, known: Knowledge, context: Context) -> Array:
        return self._choose(self.encoder(known), context)


class StockObserver(StockAgent, Observer):
    def order(self, known: Knowledge, context: Context, rows: Rows) -> Order:
        inputs, memory = self.encoder(known), context.memories["observer"].copy()
        chance = self._choose(inputs, context).astype(np.float64)
        request = chance > (0.5 if context.deterministic else context.rng.random(chance.shape))
        return Order(request, lambda: self._probability(inputs, memory, chance))

    def _probability(self, inputs: Floats, memory: Floats, chance: Floats) -> Floats:
        """Where the choice is discrete and drawn, its distribution says more than its outcome."""
        network: Any = self.network
        space = self.seat.controls.space
        if isinstance(space, spaces.Box) or not isinstance(self.network, ActorCriticPolicy):
            return chance
        observation, _ = network.obs_to_tensor(inputs)
        with torch.no_grad():
            if memory.size:
                state = [
                    torch.as_tensor(part, device=network.device) for part in lstm_state(memory)
                ]
                no_starts = torch.zeros(len(inputs), device=network.device)
                choices, _ = network.get_distribution(observation, tuple(state), no_starts)
            else:
                choices = network.get_distribution(observation)
        if isinstance(space, spaces.Discrete):
            logits = choices.distribution.logits.numpy(force=True)
            return Joint(chance.shape[1]).probability(logits)
        return np.column_stack([one.probs[:, 1].numpy(force=True) for one in choices.distribution])


def player_controls(terms: Terms) -> Controls:
    """The task's actions as SB3 learns them best: flat, counted from 0, or spanning -1 to 1."""
    task, coding = terms.action_space, ActionCoding(terms.action_space)
    space: spaces.Space[Any]
    if isinstance(task, spaces.Discrete):
        space = spaces.Discrete(int(task.n))
    elif isinstance(task, spaces.Box):
        if np.abs(coding.choice(np.array(action_bounds(task), np.float64))).max() > 1.001:
            raise InputError(f"SB3 needs actions with finite bounds, and {task} has none.")
        space = spaces.Box(-1, 1, coding.levels.shape, np.float32)
    else:
        space = spaces.MultiDiscrete(np.where(coding.levels, coding.levels, 2))
    return Controls(space, lambda action: coding.action(action.reshape(len(action), -1)))
