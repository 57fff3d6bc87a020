"""Tasks written for whole batches of episodes, and the batch that runs them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from lookout.envs.arrays import Array, Floats, Ints
from lookout.envs.domain import Domain
from lookout.envs.task import Transition

Variables = dict[str, Array]
"""All that a simulator remembers: named arrays with one row per episode."""


class Simulator(ABC):
    """A task that advances many episodes at once.

    It keeps nothing about episodes on `self` and draws only from the generator that it is given.
    Lookout holds the variables, so it can reset single rows, save them, and repeat a run.
    Draw the same amount of noise whatever the actions are, so that policies can be compared on
    the same episodes.
    """

    domain: Domain
    action_space: gym.Space[Any]

    @abstractmethod
    def reset(self, count: int, rng: np.random.Generator) -> Variables:
        """The variables of `count` new episodes."""

    @abstractmethod
    def step(
        self, variables: Variables, action: Array, rng: np.random.Generator
    ) -> tuple[ArrayLike, ArrayLike]:
        """Update `variables`; return the reward and `terminated`, each [B] or one for all."""

    @abstractmethod
    def observe(self, variables: Variables, rng: np.random.Generator) -> ArrayLike:
        """The true state, [B, F], in the order of `domain.features`."""

    def info(self, variables: Variables) -> Mapping[str, ArrayLike]:
        """Values for outcomes and attributes, [B] each. No agent sees them."""
        return {}


class SimulatorBatch:
    """The `Batch` of a `Simulator`."""

    def __init__(self, simulator: Simulator, size: int) -> None:
        self.simulator = simulator
        self.size = size
        self.variables: Variables = {}
        self.seed(0)

    def seed(self, seed: int) -> None:
        # Resets have their own stream, so that one row's ending leaves the others' noise alone.
        self._reset_rng, self._step_rng = np.random.default_rng(seed).spawn(2)

    def reset(self, rows: Ints) -> Floats:
        fresh = self.simulator.reset(len(rows), self._reset_rng)
        if len(rows) == self.size:
            self.variables = {name: np.array(values) for name, values in fresh.items()}
        else:
            for name, values in fresh.items():
                self.variables[name][rows] = values
        return np.array(self.simulator.observe(fresh, self._reset_rng), np.float64, order="C")

    def step(self, actions: Array) -> Transition:
        # The simulator may keep `actions` as a variable, and a later reset writes into those.
        reward, terminated = self.simulator.step(self.variables, actions.copy(), self._step_rng)
        state = self.simulator.observe(self.variables, self._step_rng)
        return Transition(
            np.array(state, np.float64, order="C"),
            np.full(self.size, reward, np.float64),
            np.full(self.size, terminated, bool),
            np.zeros(self.size, bool),
        )

    def info(self, keys: Sequence[str]) -> dict[str, Array]:
        offered = self.simulator.info(self.variables)
        return {key: np.full(self.size, offered.get(key, np.nan)) for key in keys}

    def info_keys(self) -> list[str]:
        return list(self.simulator.info(self.variables))

    def state_dict(self) -> dict[str, Any] | None:
        if any(values.dtype.kind not in "biuf" for values in self.variables.values()):
            return None
        streams = [rng.bit_generator.state for rng in (self._reset_rng, self._step_rng)]
        return {"variables": dict(self.variables), "streams": streams}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.variables = {name: np.array(values) for name, values in saved["variables"].items()}
        self._reset_rng.bit_generator.state, self._step_rng.bit_generator.state = saved["streams"]

    def close(self) -> None:
        self.variables = {}
