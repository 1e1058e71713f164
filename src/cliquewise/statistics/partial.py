"""The partial correlation: the one that links, tests, differences and pictures all report.

It is that of normal scores. A condition enters by its score or, as a label, by its indicators, and by its curves too
where the rows show that an end follows them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquewise.statistics.moments import Moments
from cliquewise.statistics.regression import NOTHING_LEFT, correlation_left, slopes, whitening
from cliquewise.statistics.samples import CELLS_IN_CACHE

_EVIDENCE_FOR_A_CURVE = 15  # a chi-squared that chance gives about one link in a hundred, over all its conditions
_ROWS_A_CURVE = 10


@dataclass(frozen=True, eq=False)
class Adjusted:
    """The features of the ends, less their regression on the conditions."""

    moments: Moments
    mix: np.ndarray  # a row for each feature of an end
    used: np.ndarray  # which features it involves
    rank: int  # of the conditions

    @cached_property
    def covariance(self) -> np.ndarray:
        return np.asarray(self.mix @ self.moments.covariance @ self.mix.T)

    @cached_property
    def values(self) -> np.ndarray:
        """(features of the ends, rows)."""
        if not self.moments.whole_rows:
            return self.moments.stand_ins(self.mix)
        if self.used.sum() * self.moments.sample.weights.size > CELLS_IN_CACHE:
            return self.moments.combined(self.mix[:, self.used], self.used)
        return np.asarray(self.mix[:, self.used] @ self.features)

    @cached_property
    def features(self) -> np.ndarray:
        """(used features, rows), centred. Only moments of whole rows have them."""
        return self.moments.centred(self.used)

    @property
    def spare(self) -> float:
        """The rows that Fisher's transformation of a correlation goes by."""
        return self.moments.sample.rows - self.rank - 3

    def whitened(self, end: int, count: int) -> np.ndarray:
        """Coefficients over the ends' features that whiten the first `count` of one end's."""
        start = self.moments.starts[end]
        features = slice(start, min(start + count, self.moments.starts[end + 1]))
        block = whitening(self.covariance[features, features])
        coefficients = np.zeros((len(block), len(self.mix)))
        coefficients[:, features] = block
        return coefficients


def _regressed(moments: Moments, count: int, conditions: np.ndarray) -> Adjusted:
    """The first `count` features, given those in the mask."""
    covariance = moments.covariance
    mix = np.eye(count, len(covariance))
    chosen = np.flatnonzero(conditions)
    found, rank = slopes(covariance[:count, chosen], covariance[chosen][:, chosen])
    mix[:, chosen] = -found
    used = conditions.copy()
    used[:count] = True
    return Adjusted(moments, mix, used, int(rank))


def adjusted(moments: Moments, ends: int = 2) -> Adjusted:
    """The first `ends` columns given the others."""
    count = moments.starts[ends]
    is_condition = moments.owners >= ends
    straight = _regressed(moments, count, is_condition & moments.is_linear)
    curves = np.flatnonzero(is_condition & ~moments.is_linear)
    mix = straight.mix[moments.is_linear[:count]]
    if not curves.size or not mix.size:
        return straight
    left = mix @ moments.covariance
    variances = np.maximum((left * mix).sum(axis=1), NOTHING_LEFT)
    spreads = np.maximum(moments.covariance.diagonal()[curves], NOTHING_LEFT)
    evidence = moments.sample.total * (left[:, curves] ** 2 / variances[:, None]).max(axis=0) / spreads
    curved = np.zeros(len(moments.columns), bool)
    curved[moments.owners[curves[evidence > _EVIDENCE_FOR_A_CURVE]]] = True
    added = curved[moments.owners] & ~moments.is_linear
    if not 0 < np.count_nonzero(added) <= straight.spare / _ROWS_A_CURVE:
        return straight
    return _regressed(moments, count, is_condition & (moments.is_linear | added))


@dataclass(frozen=True, eq=False)
class Correlation:
    value: float  # NaN if the conditions leave nothing of an end
    signed: bool
    adjusted: Adjusted
    pair: np.ndarray  # the two combinations that correlate so, as coefficients over the features of the ends

    @property
    def plain(self) -> float:
        """The same given nothing."""
        moments = self.adjusted.moments
        if self.signed:
            scores = moments.starts[:2]
            return float(correlation_left(moments.covariance[scores][:, scores]))
        return _canonical(_regressed(moments, len(self.adjusted.mix), np.zeros(moments.owners.size, bool))).value


def _of_scores(ends: Adjusted) -> Correlation:
    pair = np.eye(len(ends.mix))[ends.moments.starts[:2]]
    value = correlation_left(pair @ ends.covariance @ pair.T) if ends.spare > 0 else math.nan
    return Correlation(float(value), True, ends, pair)


def _typical(sizes: np.ndarray, first: int, second: int, rows: float) -> float:
    """From the canonical correlations between so many features of each end: the root of their squares' mean, in which
    each square is its own weight. That is the largest where one stands out, or where all are alike.

    The sums of squares and of fourth powers are first rid of what noise adds to them (Wishart's moments).
    """
    squares = np.minimum(sizes, 1) ** 2
    noise = (1 - squares.mean()) / rows
    entries = first * second - 1  # one is left in, as in a signed correlation
    total = squares.sum() - entries * noise
    if total <= 0:
        return 0.0
    fourth = squares @ squares - (first + second + 1) * noise * (2 * total + entries * noise)
    return math.sqrt(np.clip(fourth / total, total / sizes.size, min(total, squares[0])))


def _canonical(ends: Adjusted) -> Correlation:
    """The correlation that the best scoring of the states gives, less what chance adds to it."""
    first, second = (ends.whitened(end, ends.moments.columns[end].linear) for end in (0, 1))
    if not len(first) or not len(second) or ends.spare <= 0:
        return Correlation(math.nan, False, ends, np.empty((0, 0)))
    down, sizes, across = np.linalg.svd(first @ ends.covariance @ second.T)
    sample = ends.moments.sample
    value = _typical(sizes, len(first), len(second), ends.spare * sample.total / sample.rows)
    return Correlation(value, False, ends, np.array([down[:, 0] @ first, across[0] @ second]))


def partial_correlation(ends: Adjusted) -> Correlation:
    """Signed where both ends have a direction, and then among the rows in which both are on their scales."""
    first, second = ends.moments.columns[:2]
    if not (first.signed and second.signed):
        return _canonical(ends)
    if not (first.leaves_scale or second.leaves_scale):
        return _of_scores(ends)
    sample = ends.moments.sample
    rows = (sample.codes[0] < first.on_scale) & (sample.codes[1] < second.on_scale)
    if rows.any():
        found = _of_scores(adjusted(ends.moments.on_scale(sample.take(rows))))
        if not math.isnan(found.value):
            return found
    return _canonical(ends)


def predictability(moments: Moments) -> float:
    """The share of the first column's variance that the others explain, adjusted for their number. NaN if unknown.

    It is R² for a normal score. For a label it is that of all its indicators together: Goodman and Kruskal's tau.
    """
    column = moments.columns[0]
    count = len(column.features)
    if not count:
        return math.nan
    fit = adjusted(moments, ends=1)
    targets = np.eye(1, count) if column.signed else (column.features[:, :-1] * column.counts / column.counts.sum()).T
    before = np.trace(targets @ moments.covariance[:count, :count] @ targets.T)
    after = np.trace(targets @ fit.covariance @ targets.T)
    if before <= NOTHING_LEFT**2 or fit.spare <= 0:
        return math.nan
    return float(adjusted_share(after / before, moments.sample.rows, fit.rank))


def table_predictability(counts: np.ndarray) -> float:
    """The same for a label given one other variable, from their table: the label's states by the other's."""
    counts = counts[:, counts.any(axis=0)]
    rows = counts.sum()
    if np.count_nonzero(counts.any(axis=1)) < 2:
        return math.nan
    blind = 1 - ((counts.sum(axis=1) / rows) ** 2).sum()
    informed = 1 - (counts**2 / counts.sum(axis=0)).sum() / rows
    return float(adjusted_share(informed / blind, rows, counts.shape[1] - 1))


def adjusted_share(unexplained: np.ndarray, rows: float, rank: np.ndarray | int) -> np.ndarray:
    """The adjusted R², from the share of a variance that a regression of this rank leaves."""
    return np.asarray(np.clip(1 - unexplained * (rows - 1) / np.maximum(rows - 1 - rank, 1), 0, 1))
