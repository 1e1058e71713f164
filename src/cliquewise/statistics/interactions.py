"""Residuals for a test, which must not take for a link what the conditions do together to both ends.

Beyond the regression of the partial correlation, they allow for curves of each end's fitted value, for the products
of conditions and the splines that the rows call for, and for the joint states of the discrete conditions. Those last
can use up most of the rows, so they are taken only where they cost little or the rows show that they matter.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from cliquewise.statistics.partial import Adjusted
from cliquewise.statistics.regression import NOTHING_LEFT, slopes
from cliquewise.statistics.samples import Sample

_LEADING = 2  # features of a label at an end, by which further terms are chosen
_ROWS_A_TERM = 25  # so that the further terms cost at most 4% of the rows
_MOST_TO_MULTIPLY = 24
_MOST_PRODUCTS = 40
_EVIDENCE_FOR_A_PRODUCT = (2, 9)  # chi-squared with the end that shows it less, and with the other
_MOST_KNOTS = 12
_CHANCE_OF_FURTHER_TERMS = 0.02
_CHEAP_STRATA = 0.03  # of the rows: so many strata cost a test next to nothing
_MOST_STRATA = 0.8
_CELLS_A_ROW = 4  # with more likely joint states than this, nearly every row would be alone in its own
_CLEAR_EVIDENCE = 3  # standard errors by which rows of one stratum are alike
_SOME_EVIDENCE = 1.3  # is enough where they are as alike as this:
_HARMFUL_LIKENESS = 0.04


class Residuals(NamedTuple):
    sample: Sample
    values: np.ndarray  # (features of the ends, rows)
    spare: float
    modifiers: np.ndarray  # (features, rows) of the conditions, along which a dependence might change
    finer: bool = True  # whether they differ from the partial correlation's by more than chance


def _cells(sample: Sample, members: list[int]) -> np.ndarray:
    """Each row's joint level of these columns, numbered densely."""
    cells = np.zeros(sample.weights.size, np.int64)
    count = 1
    for member in members:
        size = sample.columns[member].counts.size
        cells = cells * size + sample.codes[member]
        count *= size
        if count > 8 * cells.size:
            kinds, cells = np.unique(cells, return_inverse=True)
            count = kinds.size
    return np.asarray((np.cumsum(np.bincount(cells) > 0) - 1)[cells])


def _likeness(cells: np.ndarray, repeats: np.ndarray, leading: np.ndarray, rank: int) -> tuple[float, float]:
    """The correlation of the residuals of two rows in one cell, and its standard error."""
    sizes = np.bincount(cells, repeats)
    pairs = max(float(sizes @ (sizes - 1)), 1.0)
    squares = np.maximum(leading**2 @ repeats, NOTHING_LEFT)
    totals = np.array([np.bincount(cells, each * repeats) for each in leading])
    between = ((totals**2).sum(axis=1) / squares - 1).mean() * sizes.sum()
    return float(between / pairs + rank / sizes.sum()), math.sqrt(2 / (pairs * len(leading)))


class _Strata(NamedTuple):
    cells: np.ndarray  # each row's
    cost: float  # their number, as a share of the rows
    all_discrete: bool  # whether they hold every condition that is no number
    all_conditions: bool


def _possible_strata(sample: Sample) -> _Strata | None:
    """The joint states of the discrete conditions or, if those are too many, of the largest labels without an order."""
    columns = sample.columns
    discrete = [at for at in range(2, len(columns)) if columns[at].variable.bins is None]
    labels = sorted((at for at in discrete if not columns[at].signed), key=lambda at: -columns[at].counts.size)
    for members in (discrete, *(labels[:count] for count in range(len(labels), 0, -1))):
        if members and sum(columns[at].entropy for at in members) <= math.log(_CELLS_A_ROW * sample.rows):
            cells = _cells(sample, members)
            cost = (cells.max() + 1) / sample.rows
            if cost <= _MOST_STRATA:
                return _Strata(cells, cost, len(members) == len(discrete), len(members) == len(columns) - 2)
    return None


def _are_called_for(strata: _Strata, sample: Sample, leading: np.ndarray, rank: int) -> bool:
    """Whether the residuals of rows in one stratum are more alike than chance makes them."""
    repeats = np.ones(strata.cells.size) if sample.design else sample.weights
    likeness, error = _likeness(strata.cells, repeats, leading, rank)
    if likeness > _CLEAR_EVIDENCE * error:
        return True
    return strata.all_discrete and likeness > max(_SOME_EVIDENCE * error, _HARMFUL_LIKENESS)


def _fitted_curves(fitted: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
    """An end's square, or its chance of a state, is a curve of its fitted value even where all is linear."""
    variances = fitted**2 @ shares
    scaled = fitted[variances > NOTHING_LEFT] / np.sqrt(variances[variances > NOTHING_LEFT, None])
    bounded = np.tanh(scaled)
    squares = scaled * scaled
    return [*squares, *bounded, *(bounded * bounded), *(squares * scaled)]


def _products(linear: np.ndarray, leading: np.ndarray, split: int, weights: np.ndarray) -> list[np.ndarray]:
    """The products of two conditions that both ends follow. `leading` has `split` residuals of the first end."""
    linear = linear[:_MOST_TO_MULTIPLY]
    squares = linear * linear * np.sqrt(weights)
    spreads = np.maximum(squares @ squares.T, NOTHING_LEFT)
    evidence = np.array([((linear * (each * weights)) @ linear.T) ** 2 / spreads for each in leading])
    by_end = evidence[:split].max(axis=0), evidence[split:].max(axis=0)
    lesser, greater = _EVIDENCE_FOR_A_PRODUCT
    firsts, seconds = np.nonzero(np.triu((np.minimum(*by_end) > lesser) & (np.maximum(*by_end) > greater)))
    ranking = np.argsort(-(by_end[0] * by_end[1])[firsts, seconds], kind="stable")[:_MOST_PRODUCTS]
    return [linear[firsts[at]] * linear[seconds[at]] for at in ranking]


def _splines(ends: Adjusted, conditions: np.ndarray) -> list[np.ndarray]:
    """Hinges in the score of each number whose curves the regression took."""
    moments = ends.moments
    chosen = np.flatnonzero(ends.used)[len(ends.mix) :]
    knots = np.linspace(-2, 2, int(min(moments.sample.rows ** (1 / 3), _MOST_KNOTS)))
    hinges: list[np.ndarray] = []
    for member in np.unique(moments.owners[chosen[~moments.is_linear[chosen]]]):
        if moments.columns[member].variable.bins is not None:
            scores = conditions[np.searchsorted(chosen, moments.starts[member])]
            hinges += list(np.maximum(scores - knots[:, None], 0))
    return hinges


def _leading(ends: Adjusted, end: int, curves: bool = False) -> list[int]:
    """The first features of an end that have anything left."""
    column = ends.moments.columns[end]
    start = ends.moments.starts[end]
    features = range(start, start + (len(column.features) if curves else column.linear))
    return [at for at in features if ends.covariance[at, at] > NOTHING_LEFT][:_LEADING]


def _within(values: np.ndarray, strata: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row of values, less its mean in each stratum."""
    sizes = np.maximum(np.bincount(strata, weights), 1e-300)
    means = np.array([np.bincount(strata, each * weights) for each in values]) / sizes
    return np.asarray(values - means.take(strata, axis=1))


def _marks(strata: np.ndarray, sample: Sample, count: int) -> np.ndarray:
    """Standardised indicators of the largest strata."""
    shares = np.bincount(strata, sample.shares)
    largest = np.argsort(-shares, kind="stable")[: min(count, max(np.count_nonzero(shares) - 1, 0))]
    return np.asarray(((strata == largest[:, None]) - shares[largest, None]) / np.sqrt(shares[largest, None]))


def _regressed(values: np.ndarray, count: int, shares: np.ndarray) -> tuple[np.ndarray, int]:
    """The first `count` rows of centred values less their regression on the rest, and the rank of those."""
    products = (values[count:] * shares) @ values.T
    found, rank = slopes(products[:, :count].T, products[:, count:])
    return values[:count] - found @ values[count:], int(rank)


def _stratified(sample: Sample, values: np.ndarray, count: int, cells: np.ndarray, modifiers: np.ndarray) -> Residuals:
    """The regression within strata. A row that is alone in its stratum says nothing, and is left out."""
    left, rank = _regressed(_within(values, cells, sample.weights), count, sample.shares)
    spare = float(sample.rows - cells.max() - rank - 3)
    shared = np.bincount(cells, None if sample.design else sample.weights)[cells] > 1
    if shared.all() or not shared.any():
        return Residuals(sample, left, spare, modifiers)
    return Residuals(sample.take(shared), left[:, shared], spare, modifiers[:, shared])


def residuals_for_a_test(ends: Adjusted, most_modifiers: int) -> Residuals:
    """From moments of whole rows."""
    moments = ends.moments
    sample = moments.sample
    count = len(ends.mix)
    first = _leading(ends, 0)
    second = _leading(ends, 1)
    if len(moments.columns) == 2 or not first or not second:
        return Residuals(sample, ends.values, ends.spare, np.empty((0, sample.weights.size)), finer=False)
    strata = _possible_strata(sample)
    cheap = strata is not None and strata.all_discrete and strata.cost <= _CHEAP_STRATA
    if strata is not None and cheap and strata.all_conditions:
        return _stratified(sample, ends.values, count, strata.cells, _marks(strata.cells, sample, most_modifiers))

    leading = first + second
    conditions = ends.features[count:]
    linear = conditions[moments.is_linear[ends.used][count:]]
    standardised = ends.values[leading] / np.sqrt(ends.covariance.diagonal()[leading, None])
    further = _products(linear, standardised, len(first), sample.weights)
    unexplained = ends.values[leading]
    if further:
        products = np.array(further)
        products -= (products @ sample.shares)[:, None]
        unexplained, _ = _regressed(np.vstack([unexplained, products]), len(leading), sample.shares)
    further += _fitted_curves(ends.features[leading] - unexplained, sample.shares)
    further += _splines(ends, conditions)
    values = np.vstack([ends.values, conditions, *further[: int(sample.rows / _ROWS_A_TERM) + 1]])
    values[len(ends.features) :] -= (values[len(ends.features) :] @ sample.shares)[:, None]
    left, rank = _regressed(values, count, sample.shares)
    modifiers = linear[:most_modifiers]
    telling = _leading(ends, 0, curves=True) + _leading(ends, 1, curves=True)
    if strata is not None and (cheap or _are_called_for(strata, sample, left[telling], rank)):
        return _stratified(sample, values, count, strata.cells, modifiers)
    explained = 1 - left[leading] ** 2 @ sample.shares / ends.covariance.diagonal()[leading]
    freedom = max(rank - ends.rank, 1) * len(leading)
    finer = chdtrc(freedom, max(ends.spare * explained.sum(), 0)) < _CHANCE_OF_FURTHER_TERMS
    return Residuals(sample, left, sample.rows - rank - 3, modifiers, bool(finer))
