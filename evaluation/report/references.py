"""What a single run can be set beside without training anything."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lookout.agents.pair import Pair
from lookout.agents.pixels.rules import WindowRule
from lookout.agents.rules import ChanceObserver, rule_observer, rule_player
from lookout.envs.errors import InputError, TaskError
from lookout.evaluation.bench import Bench
from lookout.evaluation.outcomes import distinct_outcomes
from lookout.evaluation.study import LEARNED, Condition, Study, StudyRecord, Trial
from lookout.evaluation.study.record import Kind

_MOST_RULE_PAIRS = 6


def study_of_run(bench: Bench, path: Path, seed: int, observer: str, player: str) -> Study:
    """The run as the learned arm, its player with other observers, and the task's own rules."""
    terms, domain = bench.terms, bench.task.domain
    names, middle = terms.catalogue.measurement_names, np.mean(terms.price_bounds, axis=0)
    prices = dict(zip(names, middle.tolist(), strict=True))
    condition = Condition(name="default", values={}, price_scale=terms.price_scale, prices=prices)
    trials, tables, notes = [], [], []

    def add(arm: str, kind: Kind, description: str, results: pd.DataFrame) -> None:
        trial = Trial(condition="default", arm=arm, seed=seed, kind=kind, status="done")
        trials.append(trial.model_copy(update={"description": description}))
        patient = results["episode"]
        tables.append(results.assign(condition="default", arm=arm, seed=seed, patient=patient))

    add(LEARNED, "learned", "", bench.results)
    for arm, kind, description, make in _references(bench, observer, player):
        try:
            add(arm, kind, description, make().results)
        except (InputError, TaskError) as error:  # A rule may want what the run's sheet lacks.
            notes.append(f"The comparison with {arm} is left out. {error}")
    record = StudyRecord(
        task_name=terms.task_name,
        description=domain.description,
        measurements=names,
        outcomes=[outcome.name for outcome in distinct_outcomes(domain.outcomes)],
        attributes=list(domain.attributes),
        text_attributes=[
            name
            for name in domain.attributes
            if not pd.api.types.is_numeric_dtype(bench.results[f"attribute_{name}"])
        ],
        conditions=[condition],
        trials=trials,
        notes=notes,
    )
    return Study(path, record, pd.concat(tables, ignore_index=True))


def _references(
    bench: Bench, observer: str, player: str
) -> Iterator[tuple[str, Kind, str, Callable[[], Bench]]]:
    domain, terms = bench.task.domain, bench.terms
    names = terms.catalogue.measurement_names

    def by_chance(chances: ArrayLike) -> Bench:
        return bench.with_observer(ChanceObserver(lambda _: chances))

    def by_rules(observer: str, player: str) -> Bench:
        rules = rule_observer(observer, domain, terms.catalogue), rule_player(player, domain, terms)
        return replace(bench, pair=Pair(*rules))

    for rules in list(product(domain.observers, domain.players))[:_MOST_RULE_PAIRS]:
        if rules != (observer, player):
            yield " + ".join(rules), "rule", "the task's own rules", partial(by_rules, *rules)
    orders = bench.results[[f"orders_{name}" for name in names]].to_numpy()
    rates = orders.sum(axis=0) / bench.results["length"].sum()
    if screen := terms.screen:
        middle = screen.frame.shape[0] / 2, screen.frame.shape[1] / 2
        if rates[screen.windows].any() and screen.shares.min() < 1:
            anywhere, still = WindowRule(screen, rates), WindowRule(screen, rates, middle)
            yield "a random window", "random", "", partial(bench.with_observer, anywhere)
            yield "a window in the middle", "fixed", "", partial(bench.with_observer, still)
    elif ((rates > 0) & (rates < 1)).any() and not observer.startswith("random"):
        yield "random", "random", "as often, but at random", partial(by_chance, rates)
    if (rates < 1).any() and observer != "full" and not screen:
        yield "full", "full", "everything at every step", partial(by_chance, 1.0)
    if rates.any() and observer != "none":
        yield "none", "none", "no measurements", partial(by_chance, 0.0)
