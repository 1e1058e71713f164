"""The fitting step: tables for a structure."""

import math
from collections.abc import Sequence

import numpy as np

from cliquewise.chordal.junction import Edge, JunctionForest
from cliquewise.data.dataset import Dataset
from cliquewise.fitting.additive import Additive
from cliquewise.fitting.em import expectation_maximisation
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.gibbs import Completion
from cliquewise.fitting.hierarchical import Hierarchical
from cliquewise.fitting.smoothing import Estimator, FlatPrior
from cliquewise.inference.sizes import require_room
from cliquewise.model.assessment import Smoothing
from cliquewise.model.forest import Forest
from cliquewise.model.variable import Variable
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.scores import ADDITIVE, HIERARCHICAL

FLAT = "flat"
_SHRUNK_ROUNDS = 5  # of exact EM: each shrunk fit is a search of its own, too dear to repeat until EM has settled
# Stochastic EM has as many rounds as fit so many cells, within these bounds.
_DRAWN_CELLS = 2_000_000
_FEWEST_DRAWN_ROUNDS = 3
_MOST_DRAWN_ROUNDS = 10
_HIDDEN = 0.08  # the share of a link that the gaps may still hide when EM stops
_EXACT_VISITS = 3e7  # of cells, in a round of exact EM; past this, gaps are drawn


class Counting:
    """An estimator that adds earlier counts to those that it is given, and remembers the sum."""

    def __init__(self, estimator: Estimator, earlier: np.ndarray | float = 0.0) -> None:
        self.estimator = estimator
        self._earlier = earlier

    def __call__(self, cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> Forest:
        self._counts = counts + self._earlier
        self._forest = self.estimator(cards, tree, self._counts)
        return self._forest

    @property
    def smoothing(self) -> Smoothing:
        """How the last tables were made."""
        if isinstance(self.estimator, FlatPrior):
            return Smoothing(FLAT, self.estimator.size)
        if isinstance(self.estimator, Hierarchical):
            return Smoothing(HIERARCHICAL, self.estimator.interaction, self._counts)
        assert isinstance(self.estimator, Additive)
        if not self._forest.terms:
            return Smoothing(FLAT, 1.0)
        rows = self._forest.part(self._counts, 0).sum()
        are_summaries = np.diff(self._forest.ends).max() <= rows
        return Smoothing(ADDITIVE, 1.0, self._counts if are_summaries else None, self.estimator.links)


def estimator_of(smoothing: Smoothing, variables: Sequence[Variable]) -> Estimator:
    """The estimator that made a model's tables."""
    if smoothing.kind == FLAT:
        return FlatPrior(smoothing.size)
    if smoothing.kind == HIERARCHICAL:
        return Hierarchical(smoothing.size)
    return Additive(variables, smoothing.links)


def _rounds_to_settle(gap_share: float) -> int:
    """What a completion hides of a link shrinks by the share of gaps in each round."""
    return int(math.log(_HIDDEN) / math.log(min(max(gap_share, 1e-9), 0.99)))


def fit_tree(dataset: Dataset, tree: JunctionForest, estimator: Estimator, budget: int, deadline: Deadline) -> Forest:
    """The tree's tables. With gaps, exact EM starts from the dataset's completion if it has one."""
    require_room(dataset.cards, tree, budget, "This model")
    if not dataset.has_gaps:
        return estimator(dataset.cards, tree, dataset.source.counts(tree.cliques))
    table = GappedTable(dataset.rows_in_memory, budget)
    completion = dataset.as_rows.completion
    start = completion or table.completed(table.independent_model(), np.random.default_rng(0))
    inner = getattr(estimator, "estimator", estimator)
    rounds = 0 if isinstance(inner, FlatPrior) else _SHRUNK_ROUNDS
    if isinstance(inner, Additive) and completion:
        rounds = min(_rounds_to_settle(table.worst_share), rounds)
    if deadline.passed() or (isinstance(inner, Additive) and not rounds):  # the completion is a fit already
        return estimator(dataset.cards, tree, start.counts(tree.cliques))
    return expectation_maximisation(table, tree, start, estimator, deadline, rounds).forest


class Fitter:
    """Fits one tree after another to a dataset. With gaps, each fit is also a round of stochastic EM."""

    def __init__(
        self,
        dataset: Dataset,
        links: Sequence[Edge],
        estimator: Estimator,
        budget: int,
        deadline: Deadline,
        seed: int,
        earlier: np.ndarray | float = 0.0,
    ) -> None:
        """`links` are strongest first, and every tree must hold them. `earlier` counts join those of one tree."""
        self.dataset = dataset
        self.counting = Counting(estimator, earlier)
        self._earlier = earlier
        self._budget = budget
        self._deadline = deadline
        self._forest: Forest | None = None
        self._completion = None
        self._rounds = 0
        if dataset.has_gaps:
            self._gaps = GappedTable(dataset.rows_in_memory, budget)
            self._completion = Completion(self._gaps, links, np.random.default_rng(seed), deadline)

    def fit(self, tree: JunctionForest) -> Forest:
        """The tree's tables, from the present completion."""
        require_room(self.dataset.cards, tree, self._budget, "This model")
        if self._completion is not None:
            if self._forest is not None:
                self._completion.follow(self._forest)
                self._rounds += 1
            self.dataset = self.dataset.completed(self._completion.source)
        self._forest = self.counting(self.dataset.cards, tree, self.dataset.source.counts(tree.cliques))
        return self._forest

    def settled(self) -> Forest:
        """The last tree's tables, once EM has had its rounds."""
        forest = self._forest
        assert forest is not None
        if self._completion is None:
            return forest
        if not forest.terms and forest.log_table.size * self._gaps.incomplete_rows <= _EXACT_VISITS:
            self.counting = Counting(estimator_of(self.counting.smoothing, self.dataset.variables), self._earlier)
            return fit_tree(self.dataset, forest.tree, self.counting, self._budget, self._deadline)
        hidden = 1 - (1 - self._gaps.worst_share) ** 2  # of a link's rows
        affordable = min(max(_DRAWN_CELLS // forest.log_table.size, _FEWEST_DRAWN_ROUNDS), _MOST_DRAWN_ROUNDS)
        while self._rounds < min(_rounds_to_settle(hidden), affordable) and not self._deadline.passed():
            forest = self.fit(forest.tree)
        return forest
