"""Finds a small tree that can stand in for an observer.

A tree that only copies the observer's episodes strays into states that it has never seen. So each
candidate plays while the observer says what it would have ordered, and the next is fitted to that
as well: DAgger (Ross, Gordon and Bagnell, 2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookout.agents.pair import Observer, Order, Pair
from lookout.agents.policy import Context, Rows
from lookout.envs.arrays import Array, Floats
from lookout.envs.knowledge import Knowledge
from lookout.envs.seeds import Purpose
from lookout.evaluation.bench import Bench
from lookout.evaluation.episodes import Totals
from lookout.evaluation.trees.clues import Clue, clues_for, read_all
from lookout.evaluation.trees.fitting import Examples
from lookout.evaluation.trees.tree import TreeObserver, leaves

_SIZES = (2, 4, 6, 8, 12)
# An observer may order by chance, or by a memory that no clue shows, so that no leaf is sure.
_CUTOFFS = (0.5, 0.3, 0.15)
_EXAMPLES_FROM_OBSERVER, _EXAMPLES_FROM_TREE = 12_000, 2_000


@dataclass(frozen=True)
class _Candidate:
    tree: TreeObserver
    net_return: Floats  # [episodes]


def distil(bench: Bench, last_action: bool = True) -> TreeObserver:
    """The smallest tree that does about as well as the best, on episodes apart from evaluation's.

    Args:
        last_action: The observer sees the player's last action, so the tree may too.
    """
    totals = Totals.zeros(bench.episodes, len(bench.terms.catalogue.measurements))
    repeats = shows = False
    for moment in bench.play(purpose=Purpose.TRAINING):
        totals.add(moment)
        repeats |= len(moment.orders) > 1
        shows |= any(order.show for order in moment.orders)
    lessons = _Lessons(bench, clues_for(bench.terms, totals.orders.sum(axis=0), last_action))
    share = min(1.0, _EXAMPLES_FROM_OBSERVER / totals.length.sum())
    to_match = lessons.give(None, share)

    candidates: list[_Candidate] = []
    for size in _SIZES:
        for cutoff in _CUTOFFS:
            tree = TreeObserver(lessons.examples().tree(size, cutoff, repeats), repeats, shows)
            if all(tree != earlier.tree for earlier in candidates):
                net = lessons.give(tree, min(1.0, _EXAMPLES_FROM_TREE / totals.length.sum()))
                candidates.append(_Candidate(tree, net))
        if any(candidate.net_return.mean() >= to_match.mean() for candidate in candidates):
            break
    return _simplest_of_the_best(candidates)


def _simplest_of_the_best(candidates: Sequence[_Candidate]) -> TreeObserver:
    """The fewest leaves within one standard error of the highest net return."""
    best = max(candidates, key=lambda candidate: candidate.net_return.mean()).net_return

    def is_close(candidate: _Candidate) -> bool:
        loss = best - candidate.net_return
        return bool(loss.mean() <= loss.std() / np.sqrt(len(loss)))

    def size_then_score(candidate: _Candidate) -> tuple[int, float]:
        return len(list(leaves(candidate.tree.root))), -candidate.net_return.mean()

    return min(filter(is_close, candidates), key=size_then_score).tree


class _Lessons:
    """Plays trees, and keeps examples of what the observer would have done in their place."""

    def __init__(self, bench: Bench, clues: Sequence[Clue]) -> None:
        self._bench, self._clues = bench, clues
        self._rng = np.random.default_rng(bench.seed)
        self._values: list[Floats] = []
        self._chances: list[Floats] = []

    def examples(self) -> Examples:
        return Examples(self._clues, np.concatenate(self._values), np.concatenate(self._chances))

    def give(self, tree: TreeObserver | None, share: float) -> Floats:
        """Play the tree, or else the observer; keep a share of the turns; give net returns."""
        bench = self._bench
        advised = _Advised(bench.pair.observer, tree, self._clues)
        totals = Totals.zeros(bench.episodes, len(bench.terms.catalogue.measurements))
        for moment in bench.play(Pair(advised, bench.pair.player), purpose=Purpose.VALIDATION):
            totals.add(moment)
            for rows, values, chances in advised.turns:
                drawn = self._rng.random(len(moment.live)) <= share
                kept = np.arange(len(drawn))[rows][(moment.live & drawn)[rows]]
                self._values.append(values[kept])
                self._chances.append(chances[kept])
            advised.turns.clear()
        return totals.net_return(bench.terms.price_scale)


class _Advised(Observer):
    """Follows the tree, and notes in each turn what was known and what the teacher advised."""

    def __init__(self, teacher: Observer, tree: Observer | None, clues: Sequence[Clue]) -> None:
        self._teacher, self._tree, self._clues = teacher, tree, clues
        self.turns: list[tuple[Rows, Floats, Floats]] = []

    def blank_memories(self, count: int) -> dict[str, Array]:
        return self._teacher.blank_memories(count)

    def order(self, known: Knowledge, context: Context, rows: Rows) -> Order:
        advice = self._teacher.order(known, context, rows)
        self.turns.append((rows, read_all(self._clues, known), advice.probability()))
        return self._tree.order(known, context, rows) if self._tree else advice
