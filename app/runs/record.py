"""run.json: where a run came from, and all about its task that its pair depends on."""

import platform
import subprocess
import uuid
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
from pydantic import BaseModel

from lookout import __version__
from lookout.agents.acting.normalizer import Seen
from lookout.app.config.settings import Settings
from lookout.app.runs.fingerprint import Fingerprint
from lookout.app.runs.interface import Interface, kind_of
from lookout.envs.pixels.windows import Frame
from lookout.envs.spec.actions import action_bounds
from lookout.envs.spec.catalogue import Catalogue, Feature, Measurement
from lookout.envs.spec.problem import ProblemSpec
from lookout.envs.spec.safety import Forbid, SafetyRule
from lookout.envs.spec.task import Task

FORMAT_VERSION = 1

# A pair has more inputs where there are safety rules, whatever they say.
_IDLE_RULE = Forbid(lambda known, action: False, 0)


class SavedFeature(BaseModel):
    """A feature as run.json holds it."""

    name: str
    unit: str
    free: bool
    log: bool
    levels: tuple[int, int] | None  # The first, and one past the last
    shape: tuple[int, int, int] | None = None  # Of a frame
    asinh: tuple[float, float] | None = None
    level_names: tuple[str, ...] = ()
    valid_range: tuple[float | None, float | None] | None = None
    aliases: tuple[str, ...] = ()

    @classmethod
    def of(cls, feature: Feature) -> Self:
        """Its levels become a pair of numbers, which JSON can hold."""
        categories = feature.categories
        levels = (categories.start, categories.start + len(categories)) if categories else None
        return cls.model_validate(asdict(feature) | {"levels": levels})

    def restored(self) -> Feature:
        """The feature or frame again, without a price of its own."""
        if self.shape:
            return Frame(self.name, shape=self.shape, aliases=self.aliases)
        levels = range(*self.levels) if self.levels else None
        return Feature(levels=levels, **self.model_dump(exclude={"shape", "levels"}))


class Record(BaseModel):
    """What is fixed when a run is created.

    Attributes:
        task: The reference that loads it again; None for a live object.
        live_arguments: Task arguments that were Python objects, which a file cannot hold.
        live_shaping: The roles whose shaping was one.
        signature: Of the parts that name code, with the key of the user who made the run.
        fingerprint: None in a run from version 0.1.0.
        seen: For a pair of trees, the range of each feature. Networks keep that with their weights.
        offered: The task was loaded with the names that it offers and a free goal, as it was not
            in version 0.1.0.
    """

    format_version: int
    id: str
    created: str
    command: list[str]
    versions: dict[str, str]
    revision: str | None
    task: str | None
    task_name: str
    live_arguments: list[str] = []
    live_shaping: list[str] = []
    signature: str | None = None
    features: list[SavedFeature]
    measurements: list[Measurement]
    fee: float
    currency: str = ""
    price_scale: float
    actions: str
    max_episode_steps: int | None
    finite_horizon: bool
    has_safety_rules: bool
    interface: Interface
    fingerprint: Fingerprint | None = None
    seen: dict[str, Seen] = {}
    offered: bool = False

    @classmethod
    def of(cls, task: Task, spec: ProblemSpec, command: list[str]) -> Self:
        """For a run that starts now, with a new id and the versions in use."""
        return cls(
            format_version=FORMAT_VERSION,
            id=uuid.uuid4().hex,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            command=command,
            versions=versions_in_use(),
            revision=_revision(),
            task=task.reference,
            task_name=task.name,
            features=[SavedFeature.of(feature) for feature in spec.catalogue.features],
            measurements=list(spec.catalogue.measurements),
            fee=spec.catalogue.fee,
            currency=spec.catalogue.currency,
            price_scale=spec.price_scale,
            actions=describe_actions(spec.action_space),
            max_episode_steps=spec.max_episode_steps,
            finite_horizon=spec.finite_horizon,
            has_safety_rules=bool(spec.safety_rules),
            interface=Interface.of(task),
            offered=True,
        )

    def spec(self, task: Task, settings: Settings) -> ProblemSpec:
        """The terms of training, whatever the task or its sheet say by now."""
        features = tuple(feature.restored() for feature in self.features)
        rules: tuple[SafetyRule, ...] = ()
        if self.has_safety_rules:
            rules = tuple(task.domain.safety) or (_IDLE_RULE,)
        spec = ProblemSpec(
            task_name=task.name,
            catalogue=Catalogue(features, tuple(self.measurements), self.fee, self.currency),
            action_space=task.action_space,
            price_scale=self.price_scale,
            price_range=settings.price_range,
            budget=settings.budget,
            step_budget=settings.step_budget,
            max_episode_steps=self.max_episode_steps,
            finite_horizon=self.finite_horizon,
            safety_rules=rules,
            lost_results=settings.lost_results,
            frame_stack=settings.frame_stack,
            episodic=bool(settings.episodic),
            action_mask=settings.action_mask,
        )
        return spec.withholding(settings.withhold)

    def difference(self, task: Task, may_rename: bool = False) -> str | None:
        """The first way in which the task's spaces are not those of training, if any."""
        features = [SavedFeature.of(feature) for feature in task.domain.catalogue().features]
        if len(features) != len(self.features):
            return f"it has {len(features)} features, not {len(self.features)}"
        names = {feature.name for feature in self.features}
        for index, (now, then) in enumerate(zip(features, self.features, strict=True)):
            is_same = then.name in now.aliases or now.name in then.aliases
            if now.name != then.name and (now.name in names or not (may_rename or is_same)):
                return f"its feature {index} is {now.name!r}, not {then.name!r}"
            if now.unit and then.unit and now.unit != then.unit:
                return (
                    f"its feature {now.name!r} is in {now.unit}, not {then.unit}. If only the "
                    "spelling differs, correct the unit in run.json"
                )
            if now.levels != then.levels:
                return f"its feature {now.name!r} has other levels"
            if now.shape != then.shape:
                return f"its image has shape {now.shape}, not {then.shape}"
            if now.free != then.free and not may_rename:
                return f"its feature {now.name!r} is {'now' if now.free else 'no longer'} free"
        if (actions := describe_actions(task.action_space)) != self.actions:
            return f"its actions are {actions}, not {self.actions}"
        before = self.interface.action_names
        after = task.domain.named_actions(task.action_space)
        for (action, name), old in zip(after.items(), before, strict=False):
            if name != old and (name in before or old in after.values()):  # Else it is renamed.
                return f"its action {action} is {name!r}, not {old!r}"
        return None


def describe_actions(space: gym.Space[Any]) -> str:
    """The space in words that, unlike its repr, do not depend on a library's version."""
    low, high = (", ".join(f"{x:g}" for x in bound.ravel()) for bound in action_bounds(space))
    return f"{kind_of(space)} from {low} to {high}"


@cache
def versions_in_use() -> dict[str, str]:
    """Those of Lookout, of Python and of the libraries that results depend on."""
    libraries = {name: version(name) for name in ("torch", "numpy", "gymnasium", "numba")}
    return {"lookout": __version__, "python": platform.python_version(), **libraries}


def _revision() -> str | None:
    """The commit of Lookout itself, where it runs from a checkout."""
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / ".git").exists():
        with suppress(OSError, subprocess.SubprocessError):
            command = ["git", "rev-parse", "HEAD"]
            done = subprocess.run(command, cwd=checkout, capture_output=True, check=True, timeout=5)
            return done.stdout.decode().strip()
    return None
