"""From settings to a pair, and to the trainer that fits it."""

from collections.abc import Mapping
from dataclasses import fields

from lookout.agents.assembly import PairDesign, build_pair
from lookout.agents.pair import Pair
from lookout.app.compute import device_named, torch_seeded
from lookout.app.config.settings import Settings
from lookout.app.trainer import Trainer
from lookout.envs.sensing import Sensing
from lookout.envs.task import Task
from lookout.envs.terms import Terms
from lookout.reward_shaping.payoff import Shaping


def make_pair(settings: Settings, task: Task, terms: Terms) -> Pair:
    """An untrained pair for the terms of training, on the settings' device."""
    design = PairDesign(*(getattr(settings, field.name) for field in fields(PairDesign)))
    with torch_seeded(settings.seed):
        return build_pair(design, task.domain, terms, device_named(settings.device))


def make_trainer(
    settings: Settings, pair: Pair, sensing: Sensing, shaping: Mapping[str, Shaping]
) -> Trainer:
    return Trainer(settings, pair, sensing, shaping)
