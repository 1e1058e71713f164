"""Completions of a table's gaps that follow a changing model, by Gibbs sampling.

Summing over a row's gaps visits every cell of a forest. Drawing one gap given the rest of its row reads a few.
"""

import math
from collections.abc import Sequence

import numpy as np

from cliquewise.chordal.cover import spanning_forest
from cliquewise.chordal.junction import Edge
from cliquewise.data.encoded import gap_code
from cliquewise.data.rows import RowSource
from cliquewise.fitting.em import refit
from cliquewise.fitting.gaps import GappedTable
from cliquewise.model.forest import Forest
from cliquewise.runtime.clock import Deadline

_ROUNDS_ON_A_TREE = 16  # of exact EM, which is cheap there
_HIDDEN = 1e-3  # the share of a link that the gaps may still hide after them
_SWEEPS = 2  # between two fits


class Completion:
    """Copies of a table whose gaps are drawn at first from a tree of the strongest links."""

    def __init__(self, table: GappedTable, links: Sequence[Edge], rng: np.random.Generator, deadline: Deadline) -> None:
        self._cards = table.cards
        self._rng = rng
        start = table.completed(table.independent_model(), rng)
        hidden = min(max(2 * table.worst_share, _HIDDEN), 0.9)  # of a link's rows, at most
        rounds = min(math.ceil(math.log(_HIDDEN) / math.log(hidden)), _ROUNDS_ON_A_TREE)
        engine = refit(table, spanning_forest(len(table.cards), links), start, deadline, rounds)
        self.source = table.completed(engine, rng)
        codes = table.table.codes
        copies = self.source.rows.codes.shape[1] // codes.shape[1]
        self._gaps = [np.flatnonzero(np.tile(column == gap_code(codes), copies)) for column in codes]

    def _redraw(self, forest: Forest, codes: np.ndarray, variable: int, cliques: Sequence[int]) -> None:
        """Draw one variable's gaps anew, from the tables that have it."""
        rows = self._gaps[variable]
        logs = np.zeros((self._cards[variable], rows.size))
        for clique in cliques:
            cells = np.full(rows.size, forest.ends[clique])
            stride = 1
            for member in reversed(forest.tree.cliques[clique]):
                if member == variable:
                    steps = stride * np.arange(len(logs))
                else:
                    cells += codes[member].take(rows) * np.int64(stride)
                stride *= self._cards[member]
            logs += forest.log_table.take(steps[:, None] + cells)
        running = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
        codes[variable, rows] = (running[:-1] <= running[-1] * self._rng.random(rows.size)).sum(axis=0)

    def follow(self, forest: Forest) -> None:
        """Move the draws toward their posterior under a forest that was fitted to them."""
        rows = self.source.rows
        codes = rows.codes.copy()
        holders: list[list[int]] = [[] for _ in self._cards]
        for index, clique in enumerate(forest.tree.cliques):
            for member in clique:
                holders[member].append(index)
        for _ in range(_SWEEPS):
            for variable, gaps in enumerate(self._gaps):
                if gaps.size:
                    self._redraw(forest, codes, variable, holders[variable])
        self.source = RowSource(codes, self._cards, rows.weights if rows.weights.size else None, rows.unit)
