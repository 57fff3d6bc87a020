"""What a step pays each role."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Payoff:
    """One step of B episodes, as a shaping function gets it.

    Attributes:
        task_reward: [B]
        measurement_cost: [B] This role's share of the step's cost, in units of reward.
        state: [B, F] The true state in which the player acted.
        next_state: [B, F] The true state that followed, before any reset.
        terminated: [B]
    """

    task_reward: NDArray[Any]
    measurement_cost: NDArray[Any]
    state: NDArray[Any]
    next_state: NDArray[Any]
    terminated: NDArray[Any]


Shaping = Callable[[Payoff], ArrayLike]


def net_reward(payoff: Payoff) -> ArrayLike:
    """The default shaping: the task's reward less the role's share of the cost."""
    net: NDArray[Any] = payoff.task_reward - payoff.measurement_cost
    return net
