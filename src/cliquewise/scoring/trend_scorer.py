"""A set scores the better of its full table and of trends on top of its labels' table."""

from __future__ import annotations

import numpy as np

from cliquewise.kernels.trends import Trends, offer_pair_trends, trend_gains, trend_scratch
from cliquewise.scoring.scorer import Scorer


class TrendScorer(Scorer):
    def __init__(self, tables: Scorer, trends: Trends) -> None:
        super().__init__(tables.cards, tables.total)
        self._tables = tables
        self._trends = trends
        self._ordered = np.append(trends.ordered, False)  # padding is no variable
        self._apart = np.append(np.where(trends.ordered, tables.singles, 0), 0)
        self.compiled = tables.compiled and (*tables.compiled[:2], trends)

    def cycles(self, cells: int) -> int:
        return self._tables.cycles(cells)

    def scores(self, sets: np.ndarray) -> np.ndarray:
        ordered = self._ordered[sets]
        found = np.empty((2, len(sets)))
        trend_gains(self._trends, np.ascontiguousarray(sets), self.cards, trend_scratch(), found)
        labels = np.where(ordered, -1, sets)
        whole = (found[1] > 0) & ordered.any(axis=1)
        wanted = -np.sort(-np.concatenate([labels, sets[whole]]), axis=1)
        # Many sets share their labels. One request for all keeps the round trips of a remote source few.
        keys = wanted.view(f"V{wanted.shape[1] * wanted.itemsize}").ravel()
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        tables = self._tables.scores(wanted[firsts])[places]
        scores = tables[: len(sets)] + np.where(ordered.any(axis=1), self._apart[sets].sum(axis=1) + found[0], 0)
        scores[whole] = np.fmax(scores[whole], tables[len(sets) :])
        return scores

    def pair_blocks(self) -> list[list[tuple[int, int]]]:
        return self._tables.pair_blocks()

    def pair_gains(self, start: int, stop: int, max_cells: int) -> np.ndarray:
        gains = self._tables.pair_gains(start, stop, max_cells)
        offer_pair_trends(self._trends, start, trend_scratch(), gains)
        return gains
