"""Iterative proportional fitting (Ku and Kullback 1969), on a junction forest that covers the sets.

It finds the distribution of largest entropy that has the given marginals.
"""

from collections.abc import Sequence

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.fitting.smoothing import Estimator
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.joints import joint_table
from cliquewise.inference.sizes import require_room
from cliquewise.model.factors import Factor, FactorSet, aligned_to, logarithm
from cliquewise.model.forest import Forest, table_ends
from cliquewise.runtime.progress import progress

MOST_SWEEPS = 2000
_SETTLED = 1e-12


class ProportionalFit:
    """One factor for each set. A later `match` starts from where the last one ended."""

    def __init__(
        self, cards: tuple[int, ...], tree: JunctionForest, sets: Sequence[tuple[int, ...]], budget: int
    ) -> None:
        require_room(cards, tree, budget, "Proportional fitting")
        self.sets = sets
        self.errors = np.zeros(len(sets))  # the largest miss in each set's table
        self._logs = [np.zeros([cards[member] for member in members]) for members in sets]
        self._product = Forest(cards, tree, np.zeros(table_ends(cards, tree.cliques)[-1]))
        self._engine = ForestEngine(self._product, budget)

    def _current(self) -> ForestEngine:
        return self._engine.with_forest(self._product)

    def _scale(self, index: int, target: np.ndarray) -> np.ndarray:
        """Give one set its marginal, and return the one that it had."""
        members, tree = self.sets[index], self._product.tree
        current = joint_table(self._current(), members)
        ratio = logarithm(target / np.where(current > 0, current, 1))
        self._logs[index] += ratio
        clique = tree.holder(members)
        assert clique is not None
        table = self._product.part(self._product.log_table, clique)
        table += aligned_to(ratio, members, tree.cliques[clique])
        return current

    def match(self, targets: Sequence[np.ndarray]) -> bool:
        """Whether it settled. Targets that disagree settle too, on a cycle, and `errors` then shows by how much."""
        previous, change = [np.zeros(1)] * len(targets), np.inf
        with progress("Proportional fitting") as show:
            for _ in range(MOST_SWEEPS):
                seen = [self._scale(index, target) for index, target in enumerate(targets)]
                change, previous = max(np.abs(now - before).max() for now, before in zip(seen, previous)), seen
                if change < _SETTLED:
                    break
                show(f"change {change:.1e}")
        engine = self._current()
        self.errors = np.array([np.abs(joint_table(engine, s) - target).max() for s, target in zip(self.sets, targets)])
        return bool(change < _SETTLED)

    def after(self, inner: Estimator) -> Estimator:
        """An estimator that keeps, of what `inner` estimates, only the marginals of the sets."""

        def estimate(cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> Forest:
            whole = self._engine.with_forest(inner(cards, tree, counts))
            self.match([joint_table(whole, members) for members in self.sets])
            return self._current().normalised({})[0].forest

        return estimate

    def factor_set(self) -> FactorSet:
        """Scaled so that the product sums to 1."""
        peaks = [logs.max() for logs in self._logs]
        share = (sum(peaks) - self._current().log_evidence({})) / len(peaks)
        factors = (Factor(s, np.exp(logs - peak + share)) for s, logs, peak in zip(self.sets, self._logs, peaks))
        return FactorSet(self._product.cards, tuple(factors))
