"""Fit a junction forest to noisy tables.

The fit minimises half the squared misses, each in units of its noise, plus `_PRIOR` times the divergence from a model
of independent columns. That prior keeps noise out of the cells that have few rows. The minimum is log-linear in the
measured cells, and its parameters solve a smooth convex problem that needs only marginals.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cliquewise.chordal.junction import Clique, JunctionForest
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.kernels.margins import spread_axes, sum_axes
from cliquewise.model.factors import aligned_to, cells_of
from cliquewise.model.forest import Forest, table_ends

_PRIOR = 50.0  # in rows
_KEPT_STEPS = (5, 20)  # by L-BFGS, at least and at most; tables that overlap make a narrow valley, and more help
_KEPT_NUMBERS = 50_000  # in those steps; past this its own work outweighs the forest's
_SETTLED = 0.01  # a miss that ends the fit, in deviations of the cell's count over samples


@dataclass(eq=False)
class Measured:
    """A noisy table over some variables, in which states may be merged."""

    members: tuple[int, ...]
    groups: tuple[np.ndarray, ...]  # for each member, where each of its states lies on the table's axis
    counts: np.ndarray
    precisions: np.ndarray  # of each count: one over its variance
    parameters: np.ndarray  # of the last fit, from which the next starts

    def add(self, counts: np.ndarray, precisions: np.ndarray) -> None:
        """Take in another measurement of the same table."""
        self.counts = (self.counts * self.precisions + counts * precisions) / (self.precisions + precisions)
        self.precisions = self.precisions + precisions

    def cells(self, axes: Sequence[int]) -> np.ndarray:
        """For each joint state of the members in this order, its cell."""
        shape = [int(groups.max()) + 1 for groups in self.groups]
        numbers = np.arange(self.counts.size).reshape(shape)[np.ix_(*self.groups)]
        return aligned_to(numbers, self.members, axes).ravel()


class Margins:
    """The linear map from the cliques' tables to the measured cells, and its transpose."""

    def __init__(self, cards: tuple[int, ...], tree: JunctionForest, measured: Sequence[Measured]) -> None:
        self._cards = cards
        ends = table_ends(cards, tree.cliques)
        self._clique_cells = int(ends[-1])
        self._size = self._clique_cells
        self._planned: list[tuple[int, ...]] = []
        self._places: dict[frozenset[int], tuple[int, Clique]] = {}  # each set's start in the pool, and its axes
        held = defaultdict(list)
        for members in dict.fromkeys(frozenset(each.members) for each in measured):
            holders = [at for at, clique in enumerate(tree.cliques) if members.issubset(clique)]
            held[min(holders, key=lambda at: ends[at + 1] - ends[at])].append(members)
        for at, sets in held.items():
            self._plan(int(ends[at]), tree.cliques[at], sets)
        self._steps = np.array(self._planned, np.int64).reshape(-1, 5)

        positions = []
        cells = []
        self._measured_cells = 0
        for each in measured:
            start, axes = self._places[frozenset(each.members)]
            cells.append(self._measured_cells + each.cells(axes))
            positions.append(start + np.arange(cells[-1].size))
            self._measured_cells += each.counts.size
        self._positions = np.concatenate(positions)
        self._cells = np.concatenate(cells)

    def _plan(self, start: int, axes: Clique, sets: list[frozenset[int]]) -> None:
        """Sum out first the axis that fewest sets have, so that most of them share the smaller table."""
        if frozenset(axes) in sets:
            self._places[frozenset(axes)] = start, axes
            sets = [members for members in sets if len(members) < len(axes)]
        while sets:
            uses = Counter(member for members in sets for member in members)
            place = min(range(len(axes)), key=lambda at: (uses[axes[at]], -self._cards[axes[at]]))
            before = cells_of(self._cards, axes[:place])
            after = cells_of(self._cards, axes[place + 1 :])
            result = self._size
            self._size += before * after
            self._planned.append((start, result, before, self._cards[axes[place]], after))
            self._plan(result, axes[:place] + axes[place + 1 :], [each for each in sets if axes[place] not in each])
            sets = [members for members in sets if axes[place] in members]

    def of(self, tables: np.ndarray) -> np.ndarray:
        """The measured cells, end to end, from the cliques' tables."""
        pool = np.zeros(self._size)
        pool[: self._clique_cells] = tables
        sum_axes(self._steps, pool)
        return np.bincount(self._cells, pool[self._positions], self._measured_cells)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """For each cell of each clique, the sum of the values of the measured cells that it counts in."""
        pool = np.bincount(self._positions, values[self._cells], self._size)
        spread_axes(self._steps, pool)
        return pool[: self._clique_cells]


def _independent(shares: Sequence[np.ndarray], tree: JunctionForest) -> Forest:
    cards = tuple(each.size for each in shares)
    forest = Forest(cards, tree, np.zeros(table_ends(cards, tree.cliques)[-1]))
    for variable, clique in tree.homes.items():
        table = forest.part(forest.log_table, clique)
        table += aligned_to(np.log(shares[variable]), (variable,), tree.cliques[clique])
    return forest


class Fit:
    """The model of some measurements. `shares` has each variable's positive shares in the prior's model."""

    def __init__(
        self, shares: Sequence[np.ndarray], tree: JunctionForest, measured: Sequence[Measured], budget: int
    ) -> None:
        self._measured = measured
        self._base = ForestEngine(_independent(shares, tree), budget)
        self._margins = Margins(self._base.forest.cards, tree, measured)
        self._ends = np.cumsum([each.counts.size for each in measured])[:-1]

    def _product(self, parameters: np.ndarray) -> ForestEngine:
        """Not normalised."""
        base = self._base.forest
        return self._base.with_forest(Forest(base.cards, base.tree, base.log_table + self._margins.spread(parameters)))

    @property
    def _parameters(self) -> np.ndarray:
        return np.concatenate([each.parameters for each in self._measured])

    def model(self) -> ForestEngine:
        return self._product(self._parameters).normalised({})[0]

    def tables(self) -> list[np.ndarray]:
        """The model's shares for each measured table."""
        return np.split(self._margins.of(self._product(self._parameters).clique_marginals), self._ends)

    def improve(self, total: float, steps: int) -> None:
        """Move the measurements' parameters by at most so many steps, for a table of `total` rows."""
        targets = np.concatenate([each.counts for each in self._measured]) / total
        ridges = _PRIOR / total**2 / np.concatenate([each.precisions for each in self._measured])
        start = self._parameters
        shares = np.maximum(np.concatenate(self.tables()), targets)
        scales = 1 / np.sqrt(shares + ridges)  # each parameter's curvature is then about 1

        def loss(moves: np.ndarray) -> tuple[float, np.ndarray]:
            parameters = start + scales * moves
            marginals, log_mass = self._product(parameters).marginals_and_mass()
            gradient = self._margins.of(marginals) - targets + ridges * parameters
            return log_mass + parameters @ (ridges * parameters / 2 - targets), scales * gradient

        kept = int(np.clip(_KEPT_NUMBERS / start.size, *_KEPT_STEPS))
        limits = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": kept, "ftol": 0, "gtol": _SETTLED / total**0.5}
        moves = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=limits).x
        for each, parameters in zip(self._measured, np.split(start + scales * moves, self._ends)):
            each.parameters = parameters
