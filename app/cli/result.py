from typing import Any, NamedTuple


class Result(NamedTuple):
    """What a command gives for --json, and its exit status."""

    data: dict[str, Any]
    status: int = 0
