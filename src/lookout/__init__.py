"""Lookout learns what is worth measuring."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lookout.envs.catalogue import Feature, Measurement
from lookout.envs.domain import Domain, Outcome
from lookout.envs.errors import InputError, TaskError
from lookout.envs.knowledge import Knowledge
from lookout.envs.safety import Forbid, Mandatory, RetestInterval
from lookout.envs.simulator import Simulator
from lookout.reward_shaping.payoff import Payoff

__version__ = "0.1.0"
