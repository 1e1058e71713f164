"""The fitting step: tables for a structure."""

import math

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.data.dataset import Dataset
from cliquewise.fitting.additive import Additive
from cliquewise.fitting.em import expectation_maximisation
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.hierarchical import Hierarchical
from cliquewise.fitting.smoothing import Estimator, FlatPrior
from cliquewise.inference.sizes import require_room
from cliquewise.model.forest import Forest
from cliquewise.model.record import Smoothing
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.scores import ADDITIVE, HIERARCHICAL

# Each shrunk fit is a search of its own, too dear to repeat until EM has settled.
_SHRUNK_ROUNDS = 5
_HIDDEN = 0.08


class Counting:
    """An estimator that adds earlier counts to those that it is given, and remembers the sum."""

    def __init__(self, estimator: Estimator, earlier: np.ndarray | float = 0.0) -> None:
        self.estimator, self._earlier = estimator, earlier

    def __call__(self, cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> Forest:
        self._counts = counts + self._earlier
        return self.estimator(cards, tree, self._counts)

    @property
    def smoothing(self) -> Smoothing:
        if isinstance(self.estimator, FlatPrior):
            return Smoothing("flat", self.estimator.size)
        if isinstance(self.estimator, Hierarchical):
            return Smoothing(HIERARCHICAL, self.estimator.interaction, self._counts)
        return Smoothing(ADDITIVE, 1.0, self._counts)


def fit_tree(dataset: Dataset, tree: JunctionForest, estimator: Estimator, budget: int, deadline: Deadline) -> Forest:
    """With gaps, EM starts from the dataset's completion if it has one."""
    require_room(dataset.cards, tree, budget, "This model")
    if not dataset.has_gaps:
        return estimator(dataset.cards, tree, dataset.source.counts(tree.cliques))
    table = GappedTable(dataset.rows_in_memory, budget)
    start = dataset.own_source or table.completed(table.independent_model(), np.random.default_rng(0))
    inner = getattr(estimator, "estimator", estimator)
    rounds = 0 if isinstance(inner, FlatPrior) else _SHRUNK_ROUNDS
    if isinstance(inner, Additive) and dataset.own_source:
        # What a completion hides of a link shrinks by the share of gaps in each round.
        rounds = min(int(math.log(_HIDDEN) / math.log(min(max(table.worst_share, 1e-9), 0.99))), rounds)
    if deadline.passed() or (isinstance(inner, Additive) and not rounds):  # the completion is a fit already
        return estimator(dataset.cards, tree, start.counts(tree.cliques))
    return expectation_maximisation(table, tree, start, estimator, deadline, rounds).forest
