"""How a setting is described: one field of a `Section`, with its type, default, help and tags.

Its flag, its checks and each list of settings that the code needs all follow from that field.
"""

import inspect
from collections.abc import Collection, Sequence
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import CoreSchema, core_schema

from lookout.envs.base.errors import unknown

Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]

Tag = Literal[
    "task",  # It is needed to load the task.
    "terms",  # It is part of the problem, whoever solves it: the task, prices and budgets.
    "sheet",  # It names a price sheet, or says how to read it.
    "records",  # It says how a table of records makes a task.
    "features",  # It changes how the task's features are called, or which are free.
    "view",  # It shapes the task as an environment for other libraries.
    "path",  # It may name a file or a folder, relative to the settings file.
    "function",  # That path is followed by :function, and may be a module's name instead.
    "operational",  # It says where and how a run computes, and changes no result.
    "architecture",  # It shapes the networks.
    "inherited",  # With --init, it is the earlier run's by default.
    "observer_only",  # It describes the learned observer, so a baseline drops it.
    "listed",  # In a sweep, its own flag takes several values.
    "repeated",  # Its flag can be given again, and the values make a list or a mapping.
    "opt_in",  # Its switch has no --no- form.
]

Need = Literal[
    "learner",
    "two learners",
    "network",
    "two networks",
    "observer network",
    "player network",
    "observer learns",
    "player learns",
    "role without algo",
    "network to freeze",
    "alternation",
    "curiosity",
    "curious learner",
    "player to explore",
    "sheet",
    "table",
    "records",
    "no records",
    "game",
    "fixed price",
    "sb3 engine",
    "own policy",
    "image",
    "lives",
]
"""Something without which a setting does nothing. `app/config/needs.py` tests for each."""


class About:
    """What a field's type, default and help leave unsaid. It goes in the field's `Annotated`.

    Args:
        needs: A user who sets the field where one of these is lacking is refused.
        flag: By default the field's name, with dashes.
        metavar: By default it follows from the type.
        cancels: Settings that would make this one void, and so are dropped from earlier layers.
        borrows: Another algorithm's setting that sets this one too, where no role uses that one.
    """

    def __init__(
        self,
        *tags: Tag,
        needs: Sequence[Need] = (),
        flag: str | None = None,
        metavar: str | None = None,
        cancels: Sequence[str] = (),
        borrows: str | None = None,
    ) -> None:
        self.tags, self.needs, self.flag, self.metavar = set(tags), needs, flag, metavar
        self.cancels, self.borrows = cancels, borrows


class OneOf:
    """Limits text to the names in some registries, as they are when a value is checked."""

    def __init__(self, *registries: Collection[str]) -> None:
        self._registries = registries

    @property
    def names(self) -> list[str]:
        """The choices."""
        return [name for registry in self._registries for name in registry]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._known, handler(source))

    def _known(self, name: str) -> str:
        if name not in self.names:
            raise unknown("choice", name, self.names)
        return name


class ContradictionError(ValueError):
    """Settings that cannot hold together. Of `names`, the first that is only a suggestion goes."""

    def __init__(self, message: str, *names: str) -> None:
        super().__init__(message)
        self.names = names


class Section(BaseModel):
    """Its docstring heads a group in `--help`, and each field's is a flag's help."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def declared(cls) -> list[str]:
        """The names of the fields that this section adds to those that it inherits."""
        return [name for name in inspect.get_annotations(cls) if name in cls.model_fields]

    @classmethod
    def about(cls, name: str) -> About:
        """The tags of a field, and the rest of its description."""
        return next((m for m in cls.model_fields[name].metadata if isinstance(m, About)), About())

    @classmethod
    @cache
    def tagged(cls, *tags: Tag) -> tuple[str, ...]:
        """The names of the fields that have all of these tags."""
        return tuple(name for name in cls.model_fields if cls.about(name).tags.issuperset(tags))
