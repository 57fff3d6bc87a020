"""The figures of each episode. Nothing here grows with the number of steps."""

from collections.abc import Sequence

import numpy as np

from lookout.envs.arrays import Floats
from lookout.envs.domain import Outcome
from lookout.envs.terms import Terms
from lookout.evaluation.episodes import Moment, Totals
from lookout.evaluation.outcomes import Attributes, OutcomeTally


class Ledger:
    def __init__(
        self,
        terms: Terms,
        episodes: int,
        gamma: float | None,
        outcomes: Sequence[Outcome],
        attributes: Attributes,
    ) -> None:
        self.terms, self.episodes, self.gamma = terms, episodes, gamma
        self.totals = Totals.zeros(episodes, len(terms.catalogue.measurements))
        self.outcomes = [OutcomeTally(outcome, episodes) for outcome in outcomes]
        self.attributes = attributes
        self.ended = np.zeros(episodes, bool)
        self.steps_charged = np.zeros(len(terms.catalogue.features), np.int64)  # [F]
        self._discounted_reward, self._discounted_cost = np.zeros((2, episodes))

    def add(self, moment: Moment) -> None:
        step, rows = moment.step, np.flatnonzero(moment.live)
        episodes = moment.first_episode + rows
        self.totals.add(moment)
        self.ended[episodes] = step.ended[rows]
        self.steps_charged += self.terms.catalogue.features_of(step.ordered[rows]).sum(axis=0)
        for tally in self.outcomes:
            tally.add(episodes, step.info[tally.outcome.key][rows])
        if self.gamma is not None:
            discount = self.gamma**moment.time
            self._discounted_reward[episodes] += discount * step.task_reward[rows]
            self._discounted_cost[episodes] += discount * step.cost[rows]

    def figures(self) -> dict[str, Floats]:
        """The four figures that every evaluation reports, [episodes] each."""
        cost = tidy_cost(self.totals.cost, self.terms.budget)
        return {
            "task_return": self.totals.task_return,
            "cost": cost,
            "net_return": self.totals.task_return - self.terms.price_scale * cost,
            "length": self.totals.length,
        }

    def discounted_figures(self) -> dict[str, Floats]:
        if self.gamma is None:
            return {}
        net = self._discounted_reward - self.terms.price_scale * self._discounted_cost
        return {"task_return": self._discounted_reward, "net_return": net}


def tidy_cost(cost: Floats, limit: float | None) -> Floats:
    """Sums of prices without their floating-point dust: three orders at 0.1 cost 0.3."""
    distinct, places = np.unique(cost, return_inverse=True)
    tidy = np.array([float(f"{amount:.12g}") for amount in distinct.tolist()])
    if limit is not None:
        # A limit such as 2/3 would round up. A real excess is left for all to see.
        tidy[np.isclose(tidy, limit, rtol=1e-10, atol=0)] = limit
    return tidy[places]
