"""What a task's author declares about it, beside its dynamics."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, Literal, get_args

import gymnasium as gym
from numpy.typing import ArrayLike

from lookout.envs.base.arrays import Array
from lookout.envs.base.errors import InputError, unknown
from lookout.envs.spec.catalogue import Catalogue, Feature, Measurement, as_features, checked_amount
from lookout.envs.spec.knowledge import Knowledge
from lookout.envs.spec.safety import SafetyRule
from lookout.reward_shaping.payoff import Shaping

Reduction = Literal["sum", "mean", "max", "any", "final"]
Direction = Literal["higher", "lower"]
ObserverRule = Callable[[Knowledge], Mapping[str, ArrayLike]]
"""Maps names of measurements (or features) to whether to order them, [B] or one flag for all."""
PlayerRule = Callable[[Knowledge], ArrayLike]
"""Gives one action per environment, [B, ...]."""
Memory = dict[str, Array]
"""Named arrays with one row per episode."""


@dataclass(frozen=True)
class Outcome:
    """A result that evaluation reports beside the reward.

    Attributes:
        name: What reports call it.
        reduce: How each step's values make one for the episode: sum, mean, max, any or final.
        key: The `info` key to read; by default the name.
        better: "higher" or "lower". Reports then say where a pair does worse than usual care.
    """

    name: str
    reduce: Reduction = "sum"
    key: str = ""
    better: Direction | None = None

    def __post_init__(self) -> None:
        if self.reduce not in get_args(Reduction):
            raise unknown(f"reduction for {self.name!r}:", self.reduce, get_args(Reduction))
        if self.better not in (None, *get_args(Direction)):
            raise unknown(f"direction for {self.name!r}:", self.better, get_args(Direction))
        object.__setattr__(self, "key", self.key or self.name)


@dataclass(frozen=True, kw_only=True)
class Domain:
    """The `domain` attribute of a `Simulator` or, optionally, of a Gymnasium environment.

    Attributes:
        description: One line for `lookout tasks`.
        title: The heading of its reports; by default the task's name.
        currency: That of its prices, as a sign or a code: "$", "EUR". A price sheet's replaces it.
        step: What reports call one step, such as "hour".
        case: What reports call one episode, such as "patient".
        features: The true state, in order, as `Feature`s or names. A Gymnasium environment may
            leave them out, and gets names from its observation space.
        measurements: What can be bought; by default each feature that is not free.
        price: The price of a feature that names none.
        fee: Paid once in each step in which anything is ordered.
        price_scale: The reward that one unit of price is worth.
        max_episode_steps: Episodes are truncated after this many steps.
        finite_horizon: The limit is part of the problem, also in the views and in deployment, and
            whatever the setting `episodic` says.
        action_names: What reports and animations call the actions of a `Discrete`, in order.
        outcomes: Results to report beside the reward.
        requirements: Bounds on outcomes' means, written as for `--require`.
        attributes: `info` keys that describe an episode from its start, to group results by.
        observers: Named rules for `--observer`. Each turns a `Knowledge` into orders by name.
        players: Named rules for `--player`. Each turns a `Knowledge` into actions.
        safety: Rules that hold whoever acts.
        shaping: A reward to learn from, by role ("observer", "player"). Never reported.
        preset: Training settings that differ from the defaults. Paths are relative to its file.
    """

    description: str = ""
    title: str = ""
    currency: str = ""
    step: str = "step"
    case: str = "case"
    features: Sequence[Feature | str] = ()
    measurements: Sequence[Measurement] = ()
    price: float = 0.01
    fee: float = 0.0
    price_scale: float = 1.0
    max_episode_steps: int | None = None
    finite_horizon: bool = False
    action_names: Sequence[str] = ()
    outcomes: Sequence[Outcome] = ()
    requirements: Sequence[str] = ()
    attributes: Sequence[str] = ()
    observers: Mapping[str, ObserverRule] = field(default_factory=dict)
    players: Mapping[str, PlayerRule] = field(default_factory=dict)
    safety: Sequence[SafetyRule] = ()
    shaping: Mapping[str, Shaping] = field(default_factory=dict)
    preset: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._require_list("features", Feature | str, "lookout.Feature or names")
        self._require_list("measurements", Measurement, "lookout.Measurement")
        self._require_list("outcomes", Outcome, "lookout.Outcome")
        self._require_list("requirements", str, "texts such as 'overdose<=0.02'")
        self._require_list("attributes", str, "`info` keys")
        self._require_list("safety", SafetyRule, "lookout.Mandatory, RetestInterval or Forbid")
        self._require_action_names()
        for name in ("title", "currency", "step", "case"):
            if not isinstance(word := getattr(self, name), str):
                raise InputError(f"A domain's {name} must be text, not {word!r}.")
        for name in ("observers", "players", "shaping"):
            rules = getattr(self, name)
            if not isinstance(rules, Mapping) or not all(map(callable, rules.values())):
                raise InputError(f"A domain's {name} must be a dict from names to functions.")
        if "learned" in (*self.observers, *self.players):
            raise InputError("A rule cannot be named 'learned': that name means a network.")
        checked_amount(self.price_scale, "price_scale")
        for role in self.shaping:
            if role not in ("observer", "player"):
                raise unknown("role in shaping:", role, ("observer", "player"))

    def catalogue(self) -> Catalogue:
        """The features and measurements at the declared prices."""
        features = as_features(self.features)
        measurements = tuple(self.measurements) or tuple(
            Measurement(feature.name, self.price if feature.price is None else feature.price)
            for feature in features
            if not feature.free
        )
        return Catalogue(features, measurements, self.fee)

    def named_actions(self, space: gym.Space[Any]) -> dict[int, str]:
        """By action; empty where the names are not for this space, as under a wrapper."""
        if isinstance(space, gym.spaces.Discrete) and space.n == len(self.action_names):
            return dict(enumerate(self.action_names, int(space.start)))
        return {}

    def _require_action_names(self) -> None:
        self._require_list("action_names", str, "names")
        names = self.action_names
        if isinstance(names, Mapping | Set):
            raise InputError("A domain's action_names must be a list, in the order of the actions.")
        for name, uses in Counter(map(str.strip, names)).items():
            if not name or uses > 1:
                problem = f"has {name!r} twice" if name else "has a blank name"
                raise InputError(f"A domain's action_names {problem}.")

    def _require_list(self, name: str, kind: type | UnionType, what: str) -> None:
        items = getattr(self, name)
        is_list = isinstance(items, Collection) and not isinstance(items, str)
        if wrong := [item for item in items if not isinstance(item, kind)] if is_list else [items]:
            raise InputError(f"A domain's {name} must be a list of {what}, not {wrong[0]!r}.")


class RememberingRule(ABC):
    """It keeps nothing on `self`. The pair holds its memory, and so can fork, save and clear it."""

    @abstractmethod
    def blank_memory(self, count: int) -> Memory:
        """Zeros, as at the start of each episode."""

    @abstractmethod
    def act(self, known: Knowledge, memory: Memory) -> Array:
        """One action for each episode, [B, ...]. It changes the arrays of `memory` in place."""

    def __call__(self, known: Knowledge) -> Array:
        """Act as a plain rule would, with no memory of earlier steps."""
        return self.act(known, self.blank_memory(len(known)))
