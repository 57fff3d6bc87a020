"""What a check reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_MOST_NAMES_LISTED = 5


@dataclass(frozen=True)
class Finding:
    """An error stops or spoils training. A warning may be what the author meant."""

    severity: Literal["error", "warning"]
    message: str


def listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMES_LISTED
    return ", ".join(items[:_MOST_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")
