"""The correlations of all the variables' features: from rows in memory, or from the tables of pairs of levels."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Protocol

import numpy as np

from cliquewise.chordal.junction import Neighbours
from cliquewise.data.completed import CompletedSource
from cliquewise.data.dataset import Dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.products import gram
from cliquewise.data.ranks import level_codes
from cliquewise.data.source import Source
from cliquewise.data.sparse import SparseSource
from cliquewise.runtime.threads import spans

_CELLS_A_BLOCK = 8_000_000
_PRODUCTS_IN_DOUBLE = 2e9  # more are summed in single precision, at twice the speed
_MOST_PREDICTORS = 12  # of a gap
_ROWS_A_PREDICTOR = 15
_SWEEPS_BEFORE_A_COMPLETION = 3
_MISFIT_A_GAP = 2  # the variance that misfitting pairs add to a partial correlation, over the share of gaps
_NO_DILUTION = np.empty((0, 0), np.float32)


class Levels(Protocol):
    counts: list[np.ndarray]  # for each variable, the rows at each level
    dilution: np.ndarray  # float32: for each pair, the rows over those that have both. Empty without gaps

    def correlations(self, features: Sequence[np.ndarray], completions: int = 1) -> np.ndarray:
        """Given each variable's orthonormal features as (levels, features). Gaps are drawn so many times."""


def levels_of(dataset: Dataset) -> Levels:
    """The dataset with its numbers as levels of rank."""
    if dataset.table is not None:
        return RowLevels(dataset.table, dataset.as_rows.blankets)
    if isinstance(dataset.source, SparseSource):
        return SparseLevels(dataset.source)
    if isinstance(dataset.source_of_ranks, CompletedSource):
        return CompletedLevels(dataset.source_of_ranks)
    return CountedLevels(dataset.source_of_ranks)


def feature_starts(features: Sequence[np.ndarray]) -> np.ndarray:
    """Each variable's first feature, and then their number."""
    return np.cumsum([0, *(each.shape[1] for each in features)])


def _whitened(products: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Correlations from products, with each variable's own features made uncorrelated."""
    for start, stop in pairwise(first):
        block = slice(start, stop)
        whitening = np.linalg.inv(np.linalg.cholesky(products[block, block] + 1e-6 * np.eye(stop - start)))
        products[block] = whitening @ products[block]
        products[:, block] = products[:, block] @ whitening.T
    return products.astype(np.float32)


class CountedLevels:
    """From the table of each pair."""

    dilution = _NO_DILUTION

    def __init__(self, source: Source) -> None:
        self._source = source
        singles = source.counts([(variable,) for variable in range(source.cards.size)])
        self.counts = np.split(singles, np.cumsum(source.cards)[:-1])

    def correlations(self, features: Sequence[np.ndarray], completions: int = 1) -> np.ndarray:
        first = feature_starts(features)
        cards = self._source.cards
        correlations = np.eye(first[-1])
        pairs = list(combinations(np.flatnonzero(np.diff(first)).tolist(), 2))
        for start, stop in spans(len(pairs), max(_CELLS_A_BLOCK // int(cards.max()) ** 2, 1)):
            batch = pairs[start:stop]
            flat = self._source.counts(batch) / self._source.total
            for (a, b), table in zip(batch, np.split(flat, np.cumsum([cards[a] * cards[b] for a, b in batch]))):
                block = features[a].T @ table.reshape(cards[a], cards[b]) @ features[b]
                correlations[first[a] : first[a + 1], first[b] : first[b + 1]] = block
                correlations[first[b] : first[b + 1], first[a] : first[a + 1]] = block.T
        return correlations.astype(np.float32)


class CompletedLevels(CountedLevels):
    """From pairs' tables that were each completed alone. They fit together less well than those of one completion."""

    def __init__(self, source: CompletedSource) -> None:
        super().__init__(source)
        count = source.cards.size
        firsts, seconds = np.triu_indices(count)
        rows = source.known_rows([tuple(sorted({a, b})) for a, b in zip(firsts.tolist(), seconds.tolist())])
        dilution = np.empty((count, count))
        dilution[firsts, seconds] = source.total / np.maximum(rows, 1e-3)
        dilution[seconds, firsts] = dilution[firsts, seconds]
        gap_share = np.mean(1 - 1 / dilution.diagonal())
        self.dilution = (dilution * (1 + _MISFIT_A_GAP * gap_share)).astype(np.float32)

    def correlations(self, features: Sequence[np.ndarray], completions: int = 1) -> np.ndarray:
        """A direction that noise could have emptied is kept at the size of that noise."""
        eigenvalues, axes = np.linalg.eigh(super().correlations(features).astype(float))
        floor = max(self._source.total**-0.5, -eigenvalues.min(initial=0))
        products = (axes * np.maximum(eigenvalues, floor)) @ axes.T
        return _whitened(products, feature_starts(features))


class SparseLevels(CountedLevels):
    """From one product of the stored cells."""

    _source: SparseSource

    def correlations(self, features: Sequence[np.ndarray], completions: int = 1) -> np.ndarray:
        from scipy.sparse import block_diag, csr_array

        baskets = self._source.baskets
        weights = self._source.common.weights
        roots = np.repeat(np.sqrt(weights), np.diff(baskets.ends)) if weights.size else np.ones(baskets.planes.size)
        shape = baskets.ends.size - 1, baskets.first_plane[-1]
        stored = csr_array((roots, baskets.planes, baskets.ends), shape)
        # Each feature is measured from its value in the first state, which leaves it sparse.
        shifts = csr_array(block_diag([each[1:] - each[0] for each in features]))
        means = -np.concatenate([each[0] for each in features])
        products = (shifts.T @ (stored.T @ stored) @ shifts).toarray() / self._source.total
        return np.asarray(products - np.outer(means, means), np.float32)


class RowLevels:
    """From one product of the rows."""

    def __init__(self, table: EncodedTable, blankets: Neighbours | None = None) -> None:
        self._blankets = blankets
        self._weights = table.weights
        self._rows = table.rows
        self._codes, sizes = zip(*(level_codes(table, position) for position in range(len(table.variables))))
        tallies = [np.bincount(codes, table.weights, size + 1) for codes, size in zip(self._codes, sizes)]
        self.counts = [tally[:-1].astype(float) for tally in tallies]
        self.dilution = _NO_DILUTION
        if any(tally[-1] for tally in tallies):
            self._seen = np.array([codes < size for codes, size in zip(self._codes, sizes)])
            both = self._products(self._seen.astype(np.float32), slice(None))
            self.dilution = (tallies[0].sum() / np.maximum(both, 1e-3)).astype(np.float32)

    def _products(self, values: np.ndarray, rows: slice) -> np.ndarray:
        if self._weights is not None:
            values = values * np.sqrt(self._weights[rows]).astype(values.dtype)
        return gram(values)

    def _values(self, features: Sequence[np.ndarray], rows: slice) -> np.ndarray:
        """(features, rows), with 0 for a gap."""
        first = feature_starts(features)
        kind = np.float64 if first[-1] ** 2 * self._rows < _PRODUCTS_IN_DOUBLE else np.float32
        values = np.empty((first[-1], self._codes[0][rows].size), kind)
        for by_level, codes, start, stop in zip(features, self._codes, first, first[1:]):
            padded = np.zeros((stop - start, len(by_level) + 1), kind)
            padded[:, :-1] = by_level.T
            padded.take(codes[rows], axis=1, out=values[start:stop], mode="clip")
        return values

    def correlations(self, features: Sequence[np.ndarray], completions: int = 1) -> np.ndarray:
        first = feature_starts(features)
        if self.dilution.size:
            return self._around_gaps(self._values(features, slice(None)), first, completions)
        blocks = [slice(*span) for span in spans(self._rows, max(_CELLS_A_BLOCK // max(first[-1], 1), 4096))]
        products = self._products(self._values(features, blocks[0]), blocks[0])
        for rows in blocks[1:]:
            products += self._products(self._values(features, rows), rows)
        products /= self.counts[0].sum()
        return products.astype(np.float32, copy=False)

    def _predictors(self, values: np.ndarray, first: np.ndarray) -> dict[int, np.ndarray]:
        """For each variable with gaps, the features of others that go most surely with one of its own."""
        owners = np.repeat(np.arange(first.size - 1), np.diff(first))
        evidence = self._products(values, slice(None)) ** 2 * self.dilution[np.ix_(owners, owners)]
        predictors = {}
        for variable in np.flatnonzero((np.diff(first) > 0) & ~self._seen.all(axis=1)).tolist():
            ranking = np.argsort(-evidence[first[variable] : first[variable + 1]].max(axis=0), kind="stable")
            most = min(_MOST_PREDICTORS, self._seen[variable].sum() // _ROWS_A_PREDICTOR)
            predictors[variable] = ranking[owners[ranking] != variable][:most]
            if self._blankets is not None:  # another parent of its child may go with it only given that child
                linear = ranking[np.isin(ranking, first[list(self._blankets[variable])])]
                room = self._seen[variable].sum() // _ROWS_A_PREDICTOR - most
                predictors[variable] = np.union1d(predictors[variable], linear[:room])
        return predictors

    def _redraw(self, values: np.ndarray, known: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> None:
        """Fill one variable's gaps from its regression on what is known, each with another row's residual."""
        known = np.vstack([np.ones(self._rows), known])
        weighted = known * (seen if self._weights is None else self._weights * seen)
        slopes = np.linalg.solve(weighted @ known.T + 1e-3 * np.eye(len(known)), weighted @ values.T)
        gaps = np.flatnonzero(~seen)
        donors = rng.choice(np.flatnonzero(seen), gaps.size)
        values[:, gaps] = values[:, donors] + slopes.T @ (known[:, gaps] - known[:, donors])

    def _around_gaps(self, values: np.ndarray, first: np.ndarray, completions: int) -> np.ndarray:
        """Fill gaps by chained regressions on each variable's best predictors, with drawn residuals.

        Correlations taken pair by pair would not fit together, and their misfit would pass for links.
        """
        rng = np.random.default_rng(0)
        predictors = self._predictors(values, first)
        products = np.zeros((len(values), len(values)), values.dtype)
        for sweep in range(_SWEEPS_BEFORE_A_COMPLETION + completions):
            for variable, chosen in predictors.items():
                self._redraw(values[first[variable] : first[variable + 1]], values[chosen], self._seen[variable], rng)
            if sweep >= _SWEEPS_BEFORE_A_COMPLETION:
                values -= np.average(values, axis=1, weights=self._weights)[:, None]
                products += self._products(values, slice(None))
        return _whitened(products, first)
