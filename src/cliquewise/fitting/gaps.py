"""A table with gaps, split so that only its incomplete rows need inference."""

from functools import cached_property

import numpy as np

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.rows import RowSource
from cliquewise.inference import rows
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.model.forest import Forest

# A small table is completed several times over, so that the noise of the draws averages out.
_ROWS_TO_COMPLETE = 60_000
_MOST_COPIES = 16


class GappedTable:
    def __init__(self, table: EncodedTable, budget: int) -> None:
        self.table, self.cards, self.budget = table, table.cards, budget
        self.total = float(table.rows if table.weights is None else table.weights.sum())
        self._incomplete = rows.incomplete(table.codes)
        self._open_codes, self._open_weights = self._part(self._incomplete)

    def _part(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        weights = self.table.weights
        return np.ascontiguousarray(self.table.codes[:, chosen]), None if weights is None else weights[chosen]

    @cached_property
    def _complete_rows(self) -> RowSource | None:
        codes, weights = self._part(~self._incomplete)
        return RowSource(codes, self.cards, weights) if codes.size else None

    @property
    def incomplete_rows(self) -> int:
        return int(self._open_codes.shape[1])

    @cached_property
    def gap_share(self) -> float:
        return float((self._open_codes >= max(self.cards)).sum() / self.table.codes.size)

    @cached_property
    def worst_share(self) -> float:
        """Of gaps in any one column."""
        return float((self._open_codes >= max(self.cards)).sum(axis=1).max() / self.table.rows)

    def independent_model(self) -> ForestEngine:
        """Each column on its own, with a trace of every state so that no row is impossible."""
        counts = [
            np.bincount(column, self.table.weights, card)[:card] + 1e-9 * self.total
            for column, card in zip(self.table.codes, self.cards)
        ]
        tree = junction_forest(neighbours_of(len(self.cards), ()))
        return ForestEngine(Forest.from_counts(self.cards, tree, np.concatenate(counts)), self.budget)

    def complete_counts(self, tree: JunctionForest) -> np.ndarray | float:
        return 0.0 if self._complete_rows is None else self._complete_rows.counts(tree.cliques)

    def expected_counts(self, engine: ForestEngine) -> np.ndarray:
        """Of the incomplete rows."""
        return rows.expected_counts(engine, self._open_codes, self._open_weights)

    def log_likelihood(self, engine: ForestEngine) -> float:
        return float(
            self.total * np.average(rows.log_likelihoods(engine, self.table.codes), weights=self.table.weights)
        )

    def completed(self, engine: ForestEngine, rng: np.random.Generator) -> RowSource:
        """The table with its gaps drawn from their posterior, and the same total weight."""
        copies, weights = min(max(_ROWS_TO_COMPLETE // self.table.rows, 1), _MOST_COPIES), self.table.weights
        codes, impossible = rows.completions(engine, self.table.codes, rng, copies)
        assert not impossible.any()
        weights = None if weights is None else np.tile(weights, copies)
        return RowSource(codes.reshape(len(self.cards), -1), self.cards, weights, 1 / copies)
