"""Numbers, intervals and comparisons in words that claim no more than the intervals do."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from lookout.evaluation.sweeps import Estimate

_MOST_LISTED = 5


def number(value: float, digits: int = 3) -> str:
    """So many significant digits, and all of a whole part."""
    if not math.isfinite(value):
        return "none"
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value + 0.0:.{digits}g}"


def percent(share: float) -> str:
    """Rounding never turns a few into none, nor most into all."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def count(amount: int, noun: str) -> str:
    """Such as "1 seed" or "1,000 episodes"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(names: Sequence[str], last_word: str = "and") -> str:
    """The first few names, and how many more there are."""
    if len(names) > _MOST_LISTED + 1:
        names = [*names[:_MOST_LISTED], f"{len(names) - _MOST_LISTED:,} others"]
    return f" {last_word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def metric_name(metric: str) -> str:
    """A column of a study as a reader would say it."""
    return "spend" if metric == "cost" else metric.removeprefix("outcome_").replace("_", " ")


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def estimates(table: pd.DataFrame, *keys: str) -> dict[Any, Estimate]:
    """The rows of one of a study's tables, by the tuple of these columns."""
    rows = table[[*keys, *Estimate._fields]].itertuples(index=False, name=None)
    return {row[: len(keys)]: Estimate(*row[len(keys) :]) for row in rows}


def rounded(found: Estimate, signed: bool = False) -> list[str]:
    """The mean and the ends of its interval, to as many places as the interval's width warrants."""
    values, width = found[:3], found.high - found.low
    texts = [number(value) for value in values]
    if 1e-5 < width < 1e9:
        places = 1 - math.floor(math.log10(width))
        # Two digits of the width, or one where the number would otherwise have more than four.
        places = max(0, places - (abs(found.mean) * 10**places >= 10**4))
        # An end near 0 keeps a digit, or the reader could not see which side it is on.
        texts = [f"{v:,.{places}f}" if round(v, places) or not v else f"{v:.1g}" for v in values]
    return [f"+{t}" if signed and v > 0 else t for t, v in zip(texts, values, strict=True)]


def with_interval(found: Estimate | None, signed: bool = False) -> str:
    """As `9.70 (9.52 to 9.88)`; only the mean where the interval has no width."""
    if found is None or not found.seeds:
        return ""
    mean, low, high = rounded(found, signed)
    return mean if low == high else f"{mean} ({low} to {high})"


def sign_of(difference: Estimate) -> int:
    """1 or -1 where the whole interval lies on that side of 0, and otherwise 0."""
    return int(difference.low > 0) - int(difference.high < 0)


def negated(found: Estimate) -> Estimate:
    """The difference the other way round, with its interval's ends swapped."""
    return found._replace(mean=-found.mean, low=-found.high, high=-found.low)


def size_of(difference: Estimate) -> str:
    """Without its sign, for a sentence that says the direction in words."""
    return with_interval(difference if difference.mean >= 0 else negated(difference))


def scaled(found: Estimate, factor: float) -> Estimate:
    """In another unit. The factor is above 0."""
    mean, low, high = (factor * value for value in found[:3])
    return found._replace(mean=mean, low=low, high=high)


def compared(difference: Estimate, is_risk: bool = False) -> str:
    """What follows "net return is": `higher by 0.52 (0.31 to 0.73)`, or that it is unclear.

    What is unclear always has its interval, or it would be read as no difference.
    """
    unit = " percentage points" * is_risk
    difference = scaled(difference, 100) if is_risk else difference
    if sign := sign_of(difference):
        mean, bracket, interval = size_of(difference).partition(" (")
        return f"{'higher' if sign > 0 else 'lower'} by {mean}{unit}{bracket}{interval}"
    if difference.low == difference.high == 0:
        return "the same"
    _, low, high = rounded(difference, signed=True)
    return f"not clearly different ({f'{low} to {high}{unit}' if low != high else 'no interval'})"


def outcomes_compared(differences: Mapping[str, Estimate], risks: Collection[str] = ()) -> str:
    """A clause on every outcome, so that none is picked for being favourable."""
    clauses = [f"{metric_name(m)} {compared(d, m in risks)}" for m, d in differences.items()]
    return f"the outcomes show {'; '.join(clauses)}"
