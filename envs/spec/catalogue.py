"""What a task could show (features), and what can be bought (measurements)."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Self

import numpy as np

from lookout.envs.base.arrays import Bools, Floats, Ints
from lookout.envs.base.errors import InputError, unknown

MAX_DELAY = 1000
MAX_JOINT_MEASUREMENTS = 12


@dataclass(frozen=True)
class Feature:
    """One number of the true state.

    Attributes:
        name: What sheets, rules and exports call it.
        unit: Shown beside the name.
        price: Its price as a measurement of its own; by default the domain's `price`.
        free: Always shown and never sold. A price of 0 does not make a feature free.
        levels: For a category, the possible whole values: `range(3)`, or just 3.
        log: Networks see its logarithm. For positive values that span orders of magnitude.
        asinh: A centre and a scale. Networks see `asinh((value - centre) / scale)`, which tames a
            long tail as a logarithm does, and takes zeros and negative values too.
        level_names: For a category, what each of its levels is called.
        valid_range: The lowest and the highest reading that can be real; None for an open end. A
            deployed pair refuses any other.
        aliases: Other names by which sheets, flags and rules may call it.
    """

    name: str
    unit: str = ""
    price: float | None = None
    free: bool = False
    levels: range | int | None = None
    log: bool = False
    asinh: tuple[float, float] | None = None
    level_names: Sequence[str] = ()
    valid_range: tuple[float | None, float | None] | None = None
    aliases: Sequence[str] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"A feature's name must be text, not {self.name!r}.")
        if not isinstance(self.unit, str):
            raise InputError(
                f"The unit of {self.name!r} must be text, not {self.unit!r}. For a price, write "
                f"price={self.unit!r}."
            )
        if self.levels is not None and not (
            isinstance(self.levels, range | Integral) and self.categories
        ):
            raise InputError(
                f"The levels of {self.name!r} must be a count or a range, not {self.levels!r}."
            )
        if len(self.categories) > 1 and self.categories.step != 1:
            raise InputError(
                f"The levels of {self.name!r} must rise in steps of 1, unlike {self.levels!r}. "
                "Number them so, or leave out levels to make it a quantity."
            )
        if self.valid_range is not None:
            object.__setattr__(self, "valid_range", _interval(self.valid_range, self.name))
        aliases = [self.aliases] if isinstance(self.aliases, str) else self.aliases
        object.__setattr__(self, "aliases", tuple(aliases))
        object.__setattr__(self, "level_names", tuple(self.level_names))
        if self.level_names and len(set(self.level_names)) != len(self.categories):
            raise InputError(f"{self.name!r} needs one name of its own for each of its levels.")
        if self.asinh and (self.log or self.categories or not self.asinh[1] > 0):
            raise InputError(
                f"The asinh of {self.name!r} needs a scale above 0, and neither log nor levels."
            )

    @property
    def categories(self) -> range:
        """The values of a category; empty for a quantity."""
        return self.levels if isinstance(self.levels, range) else range(self.levels or 0)

    def level_named(self, name: str) -> int:
        """The value of a category that one of its `level_names` stands for."""
        if (text := " ".join(name.split())) not in self.level_names:
            raise unknown(f"level of {self.name!r}:", name, self.level_names)
        return self.categories[self.level_names.index(text)]


def as_features(declared: Iterable[Feature | str]) -> tuple[Feature, ...]:
    """A name stands for a feature with nothing else declared."""
    return tuple(Feature(each) if isinstance(each, str) else each for each in declared)


@dataclass(frozen=True)
class Measurement:
    """Something to buy.

    Attributes:
        name: What sheets, rules and exports call it.
        price: Charged each time it is ordered.
        reveals: Names of the features that it shows; by default the feature of the same name.
        noise: Standard deviation of Gaussian noise on each reading, in the feature's units.
        delay: Steps from the order to the result.
        group: Measurements of one group share a cost, such as that of drawing blood.
        price_in_group: Its price once another of its group has been paid for in that step.
    """

    name: str
    price: float
    reveals: Sequence[str] = ()
    noise: float = 0.0
    delay: int = 0
    group: str = ""
    price_in_group: float | None = None

    def __post_init__(self) -> None:
        reveals = [self.reveals] if isinstance(self.reveals, str) else self.reveals
        object.__setattr__(self, "reveals", tuple(dict.fromkeys(reveals)) or (self.name,))
        object.__setattr__(self, "price", checked_amount(self.price, f"The price of {self.name!r}"))
        object.__setattr__(self, "noise", checked_amount(self.noise, f"The noise of {self.name!r}"))
        if not isinstance(self.delay, Integral) or not 0 <= self.delay <= MAX_DELAY:
            raise InputError(
                f"The delay of {self.name!r} must be a whole number of steps from 0 to "
                f"{MAX_DELAY}, not {self.delay!r}."
            )
        object.__setattr__(self, "delay", int(self.delay))
        if not isinstance(self.group, str) or bool(self.group) == (self.price_in_group is None):
            raise InputError(f"{self.name!r} needs both a group's name and a price_in_group.")
        if self.group:
            in_group = checked_amount(self.price_in_group, f"The price_in_group of {self.name!r}")
            object.__setattr__(self, "price_in_group", in_group)


@dataclass(frozen=True)
class Catalogue:
    """A task's features, the measurements on sale, and the fee for a step with any order.

    Attributes:
        currency: The one that a price sheet named, if any.
    """

    features: tuple[Feature, ...]
    measurements: tuple[Measurement, ...]
    fee: float = 0.0
    currency: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "fee", checked_amount(self.fee, "The fee"))
        _refuse_repeats("feature", self.feature_names)
        _refuse_repeats("measurement", self.measurement_names)
        for measurement in self.measurements:
            for name in measurement.reveals:
                try:
                    self.feature_index(name)
                except InputError as error:
                    raise InputError(f"In what {measurement.name!r} reveals: {error}") from None

    @cached_property
    def feature_names(self) -> list[str]:
        """In the order of the state's columns, [F]."""
        return [feature.name for feature in self.features]

    @cached_property
    def measurement_names(self) -> list[str]:
        """In the order of the columns of orders and prices, [M]."""
        return [measurement.name for measurement in self.measurements]

    @cached_property
    def prices(self) -> Floats:
        """[M]"""
        return np.array([measurement.price for measurement in self.measurements], np.float64)

    @cached_property
    def groups(self) -> Ints:
        """The number of each measurement's group, [M]; -1 where it has none."""
        names = list(dict.fromkeys(m.group for m in self.measurements if m.group))
        return np.array([names.index(m.group) if m.group else -1 for m in self.measurements], int)

    @cached_property
    def prices_in_group(self) -> Floats:
        """The most that each costs once its group is paid for, [M]; infinite without a group."""
        prices = [m.price_in_group if m.group else math.inf for m in self.measurements]
        return np.array(prices, np.float64)

    def bill(self, orders: Bools, prices: Floats | None = None) -> Floats:
        """What these orders cost when they are placed together in one step: [..., M] -> [...]."""
        prices = self.prices if prices is None else prices
        paid = np.where(orders, prices, 0.0)
        for group in range(self.groups.max(initial=-1) + 1):
            members = orders & (self.groups == group)
            later = members & (members.cumsum(axis=-1) > 1)
            paid = np.where(later, np.minimum(prices, self.prices_in_group), paid)
        return np.asarray(paid.sum(axis=-1) + self.fee * orders.any(axis=-1))

    @cached_property
    def free(self) -> Bools:
        """[F]"""
        return np.array([feature.free for feature in self.features], bool)

    @cached_property
    def links(self) -> list[tuple[int, int]]:
        """A (measurement, feature) pair of indices for each reading on sale."""
        return [
            (index, self.feature_index(name))
            for index, measurement in enumerate(self.measurements)
            for name in measurement.reveals
        ]

    @cached_property
    def _sells_each_alone(self) -> bool:
        one_to_one = self.links == [(index, index) for index in range(len(self.features))]
        return one_to_one and len(self.measurements) == len(self.features)

    @cached_property
    def ranked_links(self) -> list[tuple[int, int]]:
        """The freshest and least noisy go last, since the later of two readings counts."""
        items = self.measurements
        return sorted(self.links, key=lambda link: (-items[link[0]].delay, -items[link[0]].noise))

    @cached_property
    def unrevealed(self) -> list[str]:
        """The features that are neither free nor shown by any measurement."""
        on_sale = {name for measurement in self.measurements for name in measurement.reveals}
        return [f.name for f in self.features if not f.free and f.name not in on_sale]

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The name of the feature that each alias stands for."""
        return {alias: feature.name for feature in self.features for alias in feature.aliases}

    @cached_property
    def _feature_indices(self) -> dict[str, int]:
        indices = {name: index for index, name in enumerate(self.feature_names)}
        return {alias: indices[name] for alias, name in self.aliases.items()} | indices

    def feature_index(self, feature: str | int) -> int:
        """The position of a feature that is given by name or by 0-based index."""
        text = str(feature)
        if text in self._feature_indices:
            return self._feature_indices[text]
        if text.isdecimal() and int(text) < len(self.features):
            return int(text)
        raise unknown("feature", feature, self.feature_names)

    def revealing(self, features: Iterable[str]) -> list[int]:
        """The measurements that show all of these features."""
        wanted = set(features)
        return [i for i, m in enumerate(self.measurements) if wanted.issubset(m.reveals)]

    def covering(self, name: str) -> list[int]:
        """The measurements that show all that a measurement or feature of this name shows."""
        if not (found := self.revealing(self.features_behind(name))):
            raise InputError(f"No measurement on sale reveals {name!r}.")
        return found

    def named(self, name: str) -> list[int]:
        """The measurement of this name, or else all that reveal such a feature."""
        if name in self.measurement_names:
            return [self.measurement_names.index(name)]
        return self.covering(name)

    def measurement_index(self, name: str) -> int:
        """The measurement of this name, or else the cheapest that reveals such a feature."""
        return min(self.named(name), key=lambda index: self.measurements[index].price)

    def features_of(self, orders: Bools) -> Bools:
        """Expand orders to the features that they reveal: [..., M] -> [..., F]."""
        if self._sells_each_alone:
            return orders.astype(bool)
        revealed = np.zeros((*orders.shape[:-1], len(self.features)), bool)
        for measurement, feature in self.links:
            revealed[..., feature] |= orders[..., measurement]
        return revealed

    def showing(self, features: Bools) -> Bools:
        """The measurements that reveal any of these features: [..., F] -> [..., M]."""
        showing = np.zeros((*features.shape[:-1], len(self.measurements)), bool)
        for measurement, feature in self.links:
            showing[..., measurement] |= features[..., feature]
        return showing

    def with_prices(self, prices: Iterable[float]) -> Self:
        """A copy with a new price for each measurement, in their order."""
        repriced = zip(self.measurements, prices, strict=True)
        return replace(self, measurements=tuple(replace(m, price=p) for m, p in repriced))

    def without_groups(self) -> Self:
        """A copy in which every order costs its full price."""
        alone = (replace(m, group="", price_in_group=None) for m in self.measurements)
        return replace(self, measurements=tuple(alone))

    def is_free(self, name: str) -> bool:
        """Whether it names a feature that is always shown, and no measurement."""
        index = self._feature_indices.get(name)
        return (
            index is not None and self.features[index].free and name not in self.measurement_names
        )

    def features_behind(self, name: str) -> Sequence[str]:
        """What the measurement of this name reveals, or else the feature of this name."""
        if name in self.measurement_names:
            return self.measurements[self.measurement_names.index(name)].reveals
        try:
            return [self.feature_names[self.feature_index(name)]]
        except InputError:
            choices = self.measurement_names + self.feature_names
            raise unknown("measurement or feature", name, choices) from None


def count_masks(measurements: int) -> int:
    """The options of an observer that makes one choice among all masks."""
    if measurements > MAX_JOINT_MEASUREMENTS:
        raise InputError(
            f"masking 'joint' chooses among all masks, so it takes at most "
            f"{MAX_JOINT_MEASUREMENTS} measurements, and there are {measurements}. "
            "Use 'independent' or 'serial'."
        )
    return 1 << measurements


def checked_amount(value: object, what: str) -> float:
    """A price or the like. `what` begins the message if it is none."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{what} must be a finite number, 0 or more, not {value!r}.")
    return float(value)


def _interval(given: object, feature: str) -> tuple[float | None, ...]:
    """With None for an open end, since JSON has no infinity."""
    ends = tuple(given) if isinstance(given, tuple | list | np.ndarray) else ()
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low, high = (
            float(side if end is None else end)
            for end, side in zip(ends, ("-inf", "inf"), strict=True)
        )
        if low < high:
            return tuple(end if math.isfinite(end) else None for end in (low, high))
    raise InputError(
        f"The valid_range of {feature!r} must be (low, high), with None for an open end, "
        f"not {given!r}."
    )


def _refuse_repeats(kind: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The {kind} {name!r} is listed {count} times.")
