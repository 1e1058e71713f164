"""The correlations of all the variables' features: from rows in memory, or from the tables of pairs of levels."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Protocol

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.ranks import level_codes
from cliquewise.data.source import Source
from cliquewise.runtime.threads import spans

_CELLS_A_BLOCK = 8_000_000
_PRODUCTS_IN_DOUBLE = 2e9
_MOST_PREDICTORS, _ROWS_A_PREDICTOR = 12, 15
_SWEEPS = 4


class Levels(Protocol):
    counts: list[np.ndarray]  # for each variable, the rows at each level
    dilution: np.ndarray  # as `Trends` has it

    def correlations(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """Given each variable's orthonormal features as (levels, features)."""


def levels_of(dataset: Dataset) -> Levels:
    if dataset.table is not None:
        return RowLevels(dataset.table)
    return CountedLevels(dataset.ranked_source() if dataset.ranked_source else dataset.source)


def feature_starts(features: Sequence[np.ndarray]) -> np.ndarray:
    return np.cumsum([0, *(each.shape[1] for each in features)])


class CountedLevels:
    dilution = np.empty((0, 0), np.float32)

    def __init__(self, source: Source) -> None:
        self._source, cards = source, source.cards
        self.counts = np.split(source.counts([(each,) for each in range(cards.size)]), np.cumsum(cards)[:-1])

    def correlations(self, features: Sequence[np.ndarray]) -> np.ndarray:
        first, cards = feature_starts(features), self._source.cards
        out, pairs = np.eye(first[-1]), list(combinations(np.flatnonzero(np.diff(first)).tolist(), 2))
        for start, stop in spans(len(pairs), max(_CELLS_A_BLOCK // int(cards.max()) ** 2, 1)):
            flat, at = self._source.counts(pairs[start:stop]) / self._source.total, 0
            for a, b in pairs[start:stop]:
                table = flat[at : (at := at + cards[a] * cards[b])].reshape(cards[a], cards[b])
                block = out[first[a] : first[a + 1], first[b] : first[b + 1]] = features[a].T @ table @ features[b]
                out[first[b] : first[b + 1], first[a] : first[a + 1]] = block.T
        return out.astype(np.float32)


class RowLevels:
    def __init__(self, table: EncodedTable) -> None:
        self._weights, self._rows = table.weights, table.rows
        self._codes, sizes = zip(*(level_codes(table, position) for position in range(len(table.variables))))
        tallies = [np.bincount(codes, table.weights, size + 1) for codes, size in zip(self._codes, sizes)]
        self.counts, self.dilution = [tally[:-1].astype(float) for tally in tallies], CountedLevels.dilution
        if any(tally[-1] for tally in tallies):
            self._seen = np.array([codes < size for codes, size in zip(self._codes, sizes)])
            both = self._products(self._seen.astype(np.float32), slice(None))
            self.dilution = (tallies[0].sum() / np.maximum(both, 1e-3)).astype(np.float32)

    def _products(self, values: np.ndarray, rows: slice) -> np.ndarray:
        if self._weights is not None:
            values = values * np.sqrt(self._weights[rows]).astype(values.dtype)
        return np.asarray(values @ values.T)

    def _values(self, features: Sequence[np.ndarray], rows: slice) -> np.ndarray:
        """(features, rows), with 0 for a gap."""
        first = feature_starts(features)
        kind = np.float64 if first[-1] ** 2 * self._rows < _PRODUCTS_IN_DOUBLE else np.float32
        values = np.empty((first[-1], self._codes[0][rows].size), kind)
        for own, codes, start, stop in zip(features, self._codes, first, first[1:]):
            padded = np.zeros((stop - start, len(own) + 1), kind)
            padded[:, :-1] = own.T
            padded.take(codes[rows], axis=1, out=values[start:stop], mode="clip")
        return values

    def correlations(self, features: Sequence[np.ndarray]) -> np.ndarray:
        first = feature_starts(features)
        if self.dilution.size:
            return self._around_gaps(self._values(features, slice(None)), first)
        blocks = [slice(*span) for span in spans(self._rows, max(_CELLS_A_BLOCK // max(first[-1], 1), 4096))]
        products = self._products(self._values(features, blocks[0]), blocks[0])
        for rows in blocks[1:]:
            products += self._products(self._values(features, rows), rows)
        products /= self.counts[0].sum()
        return products.astype(np.float32, copy=False)

    def _around_gaps(self, values: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Fill gaps by chained regressions on each variable's best predictors, with drawn residuals.

        Correlations taken pair by pair would not fit together, and their misfit would pass for links.
        """
        weights = np.ones(self._rows) if self._weights is None else self._weights
        owners, rng = np.repeat(np.arange(first.size - 1), np.diff(first)), np.random.default_rng(0)
        evidence = self._products(values, slice(None)) ** 2 * self.dilution[np.ix_(owners, owners)]
        gapped = [each for each in np.flatnonzero(np.diff(first)) if not self._seen[each].all()]
        for _ in range(_SWEEPS):
            for variable in gapped:
                own, seen = slice(first[variable], first[variable + 1]), self._seen[variable]
                ranking = np.argsort(-evidence[own].max(axis=0), kind="stable")
                chosen = ranking[owners[ranking] != variable][: min(_MOST_PREDICTORS, seen.sum() // _ROWS_A_PREDICTOR)]
                known = np.vstack([np.ones(self._rows), values[chosen]])
                weighted = known * (weights * seen)
                slopes = np.linalg.solve(weighted @ known.T + 1e-3 * np.eye(len(known)), weighted @ values[own].T)
                fitted, gaps = slopes.T @ known, np.flatnonzero(~seen)
                donors = rng.choice(np.flatnonzero(seen), gaps.size)
                values[own, gaps] = fitted[:, gaps] + values[own, donors] - fitted[:, donors]
        values -= np.average(values, axis=1, weights=weights)[:, None]
        products = self._products(values, slice(None))
        for start, stop in pairwise(first):
            own = slice(start, stop)
            whitening = np.linalg.inv(np.linalg.cholesky(products[own, own] + 1e-6 * np.eye(stop - start)))
            products[own] = whitening @ products[own]
            products[:, own] = products[:, own] @ whitening.T
        return products.astype(np.float32)
