"""What `counted` gives, for many sets at once, where every variable has two states. Sparse tables have 100,000."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from cliquewise.data.source import Members, Source, unpadded
from cliquewise.data.sparse import SparseSource
from cliquewise.runtime.threads import spans
from cliquewise.statistics.effects import FEWEST_SPARE_ROWS, Effect, fisher, influence, rare_score
from cliquewise.statistics.partial import adjusted_share
from cliquewise.statistics.regression import correlation_left, slopes

_CELLS_A_BATCH = 2_000_000
_STATES = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1]])  # of each member, in the four cells of a pair's table


class TwoStatePairs:
    """The tables of all pairs within some sets of variables."""

    def __init__(self, source: Source, sets: Sequence[Members]) -> None:
        self._rows = source.total
        self._count = source.cards.size
        keys = [np.empty(0, np.int64)]
        for _, batch in _batches(sets):
            firsts, seconds = np.triu_indices(batch.shape[1], 1)
            keys.append(self._key(batch[:, firsts], batch[:, seconds]).ravel())
        ordered = np.sort(np.concatenate(keys))
        self._keys = ordered[np.diff(ordered, prepend=-1) > 0]
        self._shares = _counts(source, np.column_stack(np.divmod(self._keys, self._count))) / source.total
        self._correlations = np.nan_to_num(correlation_left(_products(self._shares)[1]))

    def _key(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(np.minimum(a, b) * self._count + np.maximum(a, b))

    def _places(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._keys, self._key(a, b))

    def _left(self, batch: np.ndarray, ends: int) -> tuple[np.ndarray, np.ndarray]:
        """For each set, the covariance of its first `ends` members given the others, and the rank of those."""
        size = batch.shape[1]
        firsts, seconds = np.triu_indices(size, 1)
        covariance = np.tile(np.eye(size), (len(batch), 1, 1))
        correlations = self._correlations[self._places(batch[:, firsts], batch[:, seconds])]
        covariance[:, firsts, seconds] = correlations
        covariance[:, seconds, firsts] = correlations
        found, rank = slopes(covariance[:, :ends, ends:], covariance[:, ends:, ends:])
        return covariance[:, :ends, :ends] - found @ covariance[:, ends:, :ends], rank

    def links(self, sets: Sequence[Members]) -> np.ndarray:
        """For each set, the effect of its first two members, low, high, the p-value and their plain correlation."""
        figures = np.empty((len(sets), 5))
        for positions, batch in _batches(sets):
            covariance, rank = self._left(batch, 2)
            spare = np.where(self._rows - rank - 3 >= FEWEST_SPARE_ROWS, self._rows - rank - 3, np.nan)
            value = np.where(self._rows - rank > 3, correlation_left(covariance), np.nan)
            places = self._places(batch[:, 0], batch[:, 1])
            shares = self._shares[places]
            with np.errstate(divide="ignore", invalid="ignore"):  # a column may be constant
                on_fisher, terms = influence(_products(shares)[0], shares)
            error = np.sqrt(np.fmax(np.vecdot(on_fisher**2, shares), 1) / spare)
            score = np.fmax(np.abs(fisher(value)) / error, rare_score(value, terms, shares, spare))
            effect = Effect(value, error, 1 / np.sqrt(spare), np.where(np.isnan(value), np.nan, score), spare)
            low, high = effect.interval(effect.p_value)
            figures[positions] = np.column_stack([value, low, high, effect.p_value, self._correlations[places]])
        return figures

    def predictability(self, sets: Sequence[Members]) -> np.ndarray:
        """Of each set's first member, from the others."""
        explained = np.empty(len(sets))
        for positions, batch in _batches(sets):
            covariance, rank = self._left(batch, 1)
            explained[positions] = adjusted_share(covariance[:, 0, 0], self._rows, rank)
        return explained


def _counts(source: Source, pairs: np.ndarray) -> np.ndarray:
    """(pairs, 4)."""
    if isinstance(source, SparseSource):  # a million tuples would cost more than their counts
        return source.count_batch(pairs, 4 * np.arange(len(pairs) + 1)).reshape(-1, 4)
    return source.counts(unpadded(pairs)).reshape(-1, 4)


def _batches(sets: Sequence[Members]) -> Iterator[tuple[list[int], np.ndarray]]:
    """Sets of one size, with their positions."""
    by_size = defaultdict(list)
    for position, members in enumerate(sets):
        by_size[len(members)].append(position)
    for size, positions in by_size.items():
        for start, stop in spans(len(positions), max(_CELLS_A_BATCH // size**2, 1)):
            yield positions[start:stop], np.array([sets[at] for at in positions[start:stop]], np.int64)


def _products(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From pairs' tables: each cell's terms of (variance, covariance, variance), and the correlation matrices."""
    values = _STATES - (shares @ _STATES.T)[:, :, None]
    spreads = np.sqrt(np.vecdot(values**2, shares[:, None]))
    values /= np.maximum(spreads, 1e-6)[:, :, None]
    first = values[:, 0]
    second = values[:, 1]
    return np.array([first * first, first * second, second * second]), (values * shares[:, None]) @ values.mT
