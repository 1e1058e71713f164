"""The tables of a network with arrows, from rows that may have gaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cliquewise.chordal.arrows import Parents, arrows_of, parents_first
from cliquewise.chordal.junction import JunctionForest
from cliquewise.data.dataset import Dataset
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.gibbs import Completion
from cliquewise.fitting.smoothing import Estimator, FlatPrior
from cliquewise.inference.planner import Planner
from cliquewise.inference.sizes import require_room
from cliquewise.model.factors import Factor, FactorSet, margin
from cliquewise.model.forest import Forest
from cliquewise.runtime.clock import Deadline

_EXACT_VISITS = 1e9  # of cells, in all the rounds of exact EM; where that allows too few, gaps are drawn
_MOST_ROUNDS = 200
_SHRUNK_ROUNDS = 8  # each shrunk fit is a search of its own, too dear to repeat until EM has settled
_SETTLED = 1e-7  # of the rows may still move


def families_of(parents: Parents) -> JunctionForest:
    """The families laid out as an estimator takes cliques: each child is a residual, and its parents the separator.

    They are not joined, so no message can be passed on them.
    """
    order = parents_first(parents)
    separators = tuple(tuple(parents[child]) for child in order)
    return JunctionForest(separators, tuple((child,) for child in order), (-1,) * len(order))


@dataclass(frozen=True)
class ByFamily:
    """One estimator for the families that have a marked variable, and another for the rest."""

    marked: Sequence[bool]
    with_mark: Estimator
    without: Estimator

    def __call__(self, cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> Forest:
        whole = Forest(cards, tree, np.empty(counts.size))
        has_mark = np.array([any(self.marked[member] for member in family) for family in tree.cliques])
        for estimator, chosen in ((self.with_mark, has_mark), (self.without, ~has_mark)):
            if not chosen.any():
                continue
            # The other families are left as their children alone, of which an estimator needs the counts.
            some = replace(tree, separators=tuple(each if mine else () for each, mine in zip(tree.separators, chosen)))
            tables = [margin(whole.part(counts, at), tree.cliques[at], each) for at, each in enumerate(some.cliques)]
            fitted = estimator(cards, some, np.concatenate([table.ravel() for table in tables]))
            for index in np.flatnonzero(chosen).tolist():
                whole.part(whole.log_table, index)[...] = fitted.part(fitted.log_table, index)
        return whole


def _network(fitted: Forest) -> FactorSet:
    """A row that no case reaches, and that has no prior, is made uniform."""
    values = np.exp(fitted.log_table)
    factors = []
    for index, family in enumerate(fitted.tree.cliques):
        table = fitted.part(values, index)
        table[~table.any(axis=-1)] = 1
        factors.append(Factor(family, table / table.sum(axis=-1, keepdims=True)))
    return FactorSet(fitted.cards, tuple(sorted(factors, key=lambda factor: factor.scope[-1])), directed=True)


class ArrowFitter:
    """Fits a dataset's families. `earlier` counts, laid out as `families_of` has them, join those of the rows."""

    def __init__(
        self, dataset: Dataset, parents: Parents, estimator: Estimator, budget: int, earlier: np.ndarray | float = 0.0
    ) -> None:
        self.dataset = dataset  # with its last completion, if it has gaps
        self._parents = parents
        self._families = families_of(parents)
        self._estimator = estimator
        self._budget = budget
        self._earlier = earlier
        require_room(dataset.cards, self._families, budget, "This model")

    def _fit(self, counts: np.ndarray, estimator: Estimator | None = None) -> Forest:
        return (estimator or self._estimator)(self.dataset.cards, self._families, counts + self._earlier)

    def _counts(self) -> np.ndarray:
        return self.dataset.source.counts(self._families.cliques)

    def _expected_counts(self, gaps: GappedTable, network: FactorSet) -> np.ndarray:
        """Of the families, in the rows that have gaps."""
        engine = Planner(network, self._budget).whole
        counts = gaps.expected_counts(engine)
        tree = engine.forest.tree
        tables = []
        for family in self._families.cliques:
            home = tree.holder(family) or 0
            tables.append(margin(engine.forest.part(counts, home), tree.cliques[home], family).ravel())
        return np.concatenate(tables)

    def _by_exact_em(self, gaps: GappedTable, network: FactorSet, rounds: int, deadline: Deadline) -> FactorSet:
        complete = gaps.complete_counts(self._families)
        previous: np.ndarray | float = np.inf
        for _ in range(rounds):
            counts = complete + self._expected_counts(gaps, network)
            network = _network(self._fit(counts))
            if np.abs(counts - previous).max() < _SETTLED * gaps.total or deadline.passed():
                break
            previous = counts
        return network

    def redraw(self, completion: Completion, rounds: int, deadline: Deadline) -> None:
        """Rounds of stochastic EM, which leave the dataset with a completion that follows these arrows."""
        for _ in range(rounds):
            if deadline.passed():
                break
            completion.follow(self._fit(self._counts()))
            self.dataset = self.dataset.completed(completion.source)

    def fit(self, deadline: Deadline, seed: int = 0, completion: Completion | None = None) -> FactorSet:
        """The network. With gaps, EM starts from the `completion`, or else from a tree of the arrows."""
        if not self.dataset.has_gaps:
            return _network(self._fit(self._counts()))
        gaps = GappedTable(self.dataset.rows_in_memory, self._budget)
        if completion is None:
            links = [(min(arrow), max(arrow)) for arrow in arrows_of(self._parents)]
            completion = Completion(gaps, links, np.random.default_rng(seed), deadline)
        self.dataset = self.dataset.completed(completion.source)

        start = _network(self._fit(self._counts(), FlatPrior(1.0)))  # EM never revives a zero
        planner = Planner(start, self._budget)
        affordable = int(_EXACT_VISITS) // (planner.cells * gaps.incomplete_rows)
        if affordable >= _SHRUNK_ROUNDS and not planner.refusal:
            most = _MOST_ROUNDS if isinstance(self._estimator, FlatPrior) else _SHRUNK_ROUNDS
            return self._by_exact_em(gaps, start, min(affordable, most), deadline)
        self.redraw(completion, _SHRUNK_ROUNDS, deadline)
        return _network(self._fit(self._counts()))
