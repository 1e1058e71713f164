"""What a set gains by trends: the log-determinant of its features' correlations, less a cost for each pair."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel

MOST_FEATURES = 160
_RIDGE = 1e-5  # keeps the gain of a copied column finite


class Trends(NamedTuple):
    """An ordered variable's features are its normal score and any curves; a label's are its indicators."""

    correlations: np.ndarray  # float32; the features of one variable are uncorrelated
    first: np.ndarray  # each variable's first feature, and then their number
    ordered: np.ndarray
    tails: np.ndarray  # (variables, 2): a pair pays the dot product of its two rows, for skew and for kurtosis
    dilution: np.ndarray  # float32: for each pair, the rows over those that have both. Empty without gaps
    rows: float
    parameter_cost: float
    link_cost: float


class TrendScratch(NamedTuple):
    factor: np.ndarray
    features: np.ndarray
    members: np.ndarray


_NO_MATRIX = np.empty((0, 0), np.float32)
NO_TRENDS = Trends(
    _NO_MATRIX, np.empty(0, np.int64), np.empty(0, np.bool_), np.empty((0, 2)), _NO_MATRIX, 0.0, 0.0, 0.0
)


def trend_scratch() -> TrendScratch:
    return TrendScratch(np.empty((MOST_FEATURES, MOST_FEATURES)), *np.empty((2, MOST_FEATURES), np.int64))


@inlined
def table_may_win(trends: Trends, cells: float, size: int) -> bool:
    """Whether the rows could pay for the full table. Parities of three gain about a nat a row."""
    return size <= 2 or trends.parameter_cost * cells <= trends.rows * (3.0 if size == 3 else 0.5)


@inlined
def _pair_costs(trends: Trends, members: np.ndarray) -> tuple[float, int]:
    """For the pairs with an ordered end: what they cost before the price of a link, and how many they are."""
    cost, pairs, first, tails = 0.0, 0, trends.first, trends.tails
    for position in range(members.size):
        for a in members[:position]:
            b = members[position]
            if trends.ordered[a] or trends.ordered[b]:
                parameters = max((first[a + 1] - first[a]) * (first[b + 1] - first[b]), 1)
                own = trends.parameter_cost * parameters + tails[a, 0] * tails[b, 0] + tails[a, 1] * tails[b, 1]
                cost += own * trends.dilution[a, b] if trends.dilution.size else own
                pairs += 1
    return cost, pairs


@helper
def trend_gain(trends: Trends, members: np.ndarray, scratch: TrendScratch) -> float:
    """Over the labels' own table and the ordered variables apart. NaN if there are too many features."""
    factor, features, size, labels = scratch.factor, scratch.features, 0, 0
    for ordered in (False, True):
        labels = size
        for member in members:
            if trends.ordered[member] == ordered:
                for feature in range(trends.first[member], trends.first[member + 1]):
                    if size == MOST_FEATURES:
                        return np.nan
                    features[size] = feature
                    size += 1
    # Cholesky's pivots are each feature's variance given those before it.
    log_variances = 0.0
    for row in range(size):
        correlations, pivot = trends.correlations[features[row]], 1.0
        for column in range(row):
            value = correlations[features[column]] * (1 - _RIDGE)
            for inner in range(column):
                value -= factor[row, inner] * factor[column, inner]
            factor[row, column] = value = value * factor[column, column]
            pivot -= value * value
        pivot = max(pivot, _RIDGE)
        factor[row, row] = 1 / math.sqrt(pivot)
        log_variances += math.log(pivot) if row >= labels else 0.0
    cost, pairs = _pair_costs(trends, members)
    few_rows = trends.rows / max(trends.rows - size - 1, 1.0)
    return -trends.rows / 2 * log_variances - few_rows * cost - trends.link_cost * pairs


@kernel
def trend_gains(trends: Trends, sets: np.ndarray, cards: np.ndarray, scratch: TrendScratch, out: np.ndarray) -> None:
    """out[0] gets each set's gain, and out[1] whether its full table is to be scored too."""
    for index in range(len(sets)):
        size, cells = 0, 1.0
        for member in sets[index]:
            if member >= 0:
                scratch.members[size] = member
                size, cells = size + 1, cells * cards[member]
        out[0, index] = trend_gain(trends, scratch.members[:size], scratch)
        out[1, index] = math.isnan(out[0, index]) or table_may_win(trends, cells, size)


@kernel
def offer_pair_trends(trends: Trends, start: int, scratch: TrendScratch, gains: np.ndarray) -> None:
    """Raise the finite gains[a - start, b] to what a trend gains, where that is more."""
    pair = scratch.members[:2]
    for a in range(start, start + gains.shape[0]):
        for b in range(a + 1, gains.shape[1]):
            if (trends.ordered[a] or trends.ordered[b]) and gains[a - start, b] > -np.inf:
                pair[0], pair[1] = a, b
                gains[a - start, b] = max(gains[a - start, b], trend_gain(trends, pair, scratch))
