"""What measuring costs each role while it learns. Reported figures use the real prices instead."""

from typing import Any

from numpy.typing import NDArray


def warmed_up(progress: float, warmup: float) -> float:
    """The share of the real prices that is felt when `progress` of the run is done.

    Prices start at 0, so that the player learns what readings are good for before the observer
    weighs them against their price.
    """
    return min(progress / warmup, 1.0) if warmup else 1.0


def felt_cost(cost: NDArray[Any], reward_per_price: float, share: float) -> NDArray[Any]:
    """A role's share of a cost, in units of reward."""
    felt: NDArray[Any] = cost * (reward_per_price * share)
    return felt
