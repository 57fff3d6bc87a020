"""Checks what is on sale, and at what price."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lookout.envs.arrays import Bools, Floats
from lookout.envs.check.findings import Finding, listed
from lookout.envs.check.trial import Trial
from lookout.envs.task import Task
from lookout.envs.terms import Terms


def check_prices(task: Task, trial: Trial) -> Iterator[Finding]:
    # The safety rules have a check of their own, which names the one at fault.
    terms = Terms.of(replace(task, domain=replace(task.domain, safety=())))
    catalogue = terms.catalogue
    if hidden := listed(catalogue.unrevealed):
        yield Finding(
            "warning", f"No measurement reveals {hidden}. Add one, or make the feature free."
        )
    ignored = [
        feature.name
        for feature in catalogue.features
        if feature.price and (feature.free or task.domain.measurements)
    ]
    if ignored:
        yield Finding(
            "warning",
            f"The price of {listed(ignored)} has no effect: a feature's own price counts only if "
            "it is not free and the domain lists no measurements.",
        )
    rewards, terminated = np.concatenate(trial.rewards), np.concatenate(trial.terminated)
    if caution := early_ending_warning(terms, rewards, terminated):
        yield Finding("warning", caution)


def early_ending_warning(terms: Terms, rewards: Floats, terminated: Bools) -> str | None:
    """Warn where measuring everything makes ending the episode pay, from N random steps, [N]."""
    full_cost = float(terms.price_bounds[1].sum()) + terms.catalogue.fee
    if terms.step_budget is not None:
        full_cost = min(full_cost, terms.step_budget)
    full_cost *= terms.price_scale
    # Where rewards are rare, negative or paid at the end, no step is meant to pay for itself.
    pays_to_go_on = np.count_nonzero(rewards[~terminated] > 0) > np.count_nonzero(~terminated) / 2
    if not (terminated.any() and pays_to_go_on and full_cost > rewards.max()):
        return None
    return (
        f"Measuring everything costs {full_cost:.3g} a step in reward, and no step of random play "
        f"earned more than {rewards.max():.3g}. The pair may learn to end episodes early. If that "
        "is not intended, lower the prices or --price-scale."
    )
