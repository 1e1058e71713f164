"""Test a against b, given conditions.

The products of their residuals are tested in three ways, which share the level: the trend alone, all the features,
and their change from one stratum of the conditions to another, where a dependence that changes sign does not cancel.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from cliquewise.statistics.effects import FEWEST_SPARE_ROWS, LEAST_DESIGN_EFFECT, Effect, effect_from, effect_of
from cliquewise.statistics.interactions import residuals_for_a_test
from cliquewise.statistics.levels import Levels
from cliquewise.statistics.moments import Moments
from cliquewise.statistics.partial import Adjusted, adjusted, partial_correlation
from cliquewise.statistics.regression import whitening
from cliquewise.statistics.samples import Sample
from cliquewise.statistics.two_way import rao_scott

TREND, ANY_SHAPE, BY_STRATUM = "trend", "any shape", "within strata"
_SHARES = {TREND: 0.93, ANY_SHAPE: 0.055, BY_STRATUM: 0.015}  # most links are trends, and the rest are seldom weak
_MOST_FEATURES = 16  # of an end, and of the conditions along which a dependence may change
_BOUNDED_CURVES = 2
_FEATURES_THAT_CHANGE = 2
_PRODUCTS_FOR_FREEDOM = 2e7  # past this, a random part of the rows tells how evenly the products vary
_FEWEST_ROWS_FOR_FREEDOM = 500


class Verdict(NamedTuple):
    statistic: float  # over what chance would give on average
    p_value: float
    against: str  # the part of the test that spoke loudest


NO_VERDICT = Verdict(math.nan, math.nan, "")


class _Products(NamedTuple):
    """The mean products of every row of `a` with every row of `b`, to be tested together."""

    part: str
    a: np.ndarray
    b: np.ndarray
    means: np.ndarray
    sample: Sample
    spare: float

    @property
    def length(self) -> float:
        return float((self.means**2).sum())

    def verdict(self, bar: float, rng: np.random.Generator) -> Verdict:
        """Satterthwaite's approximation. It stops at a p-value of 1 once it is plain that it cannot get below `bar`."""
        sample = self.sample
        inflation = sample.rows / self.spare
        sizes = [np.einsum("ij,ij->j", values, values) for values in (self.a, self.b)]
        squares = sizes[0] * sizes[1]
        usual = (sizes[0] @ sample.shares) * (sizes[1] @ sample.shares) * sample.noise.sum()
        chance = usual * LEAST_DESIGN_EFFECT if sample.clustered else max(usual, squares @ sample.noise)
        ratio = self.length / max(chance * inflation, 1e-300)
        count = self.means.size
        if bar < 0.1 and chdtrc(count, count * ratio) >= bar:
            return Verdict(ratio, 1.0, self.part)
        if sample.clustered:
            observed, freedom = self._by_clusters()
            ratio = self.length / (max(chance, observed) * inflation)
        else:
            freedom = self._freedom(squares, rng)
        return _tail(ratio, freedom, sample.freedom(self.spare), self.part)

    def _by_clusters(self) -> tuple[float, float]:
        """The length that chance gives on average, and its degrees of freedom."""
        sample = self.sample
        assert sample.design is not None
        weights = sample.jackknife_weights(sample.shares)
        terms = ((self.b * each - means[:, None]) * weights for each, means in zip(self.a, self.means))
        deviations = np.vstack([sample.design.deviations(each) for each in terms])
        narrow = deviations.T if len(deviations) > deviations.shape[1] else deviations
        covariance = narrow @ narrow.T
        freedom = covariance.trace() ** 2 / max((covariance**2).sum(), 1e-300)
        return float(covariance.trace()), max(float(freedom), 1.0)

    def _freedom(self, squares: np.ndarray, rng: np.random.Generator) -> float:
        """From the products of different rows' terms. It is small where a few rows make most of the variance."""
        sample = self.sample
        count = self.means.size
        repeats = np.ones(squares.size) if sample.design else np.maximum(sample.weights, 1)
        variances = squares * sample.noise
        most = int(max(_PRODUCTS_FOR_FREEDOM / count**2, _FEWEST_ROWS_FOR_FREEDOM))
        rows = np.arange(squares.size)
        scales = np.ones(squares.size)
        if squares.size > most:  # each row is kept in proportion to its variance, so that none that matters is missed
            chances = np.minimum(most * variances / variances.sum(), 1)
            rows = np.flatnonzero(rng.random(squares.size) < chances)
            scales = 1 / chances[rows]
        terms = (self.a[:, None, rows] * (self.b[:, rows] * np.sqrt(sample.noise[rows] * scales))).reshape(count, -1)
        variances = variances[rows] * scales
        with_itself = variances @ (variances / repeats[rows])
        with_others = ((terms @ terms.T) ** 2).sum() - with_itself
        freedom = (variances.sum() ** 2 - with_itself) / max(with_others, 1e-300)
        return float(max(min(freedom, count), 1))


def _tail(ratio: float, freedom: float, degrees: float, part: str) -> Verdict:
    """`degrees` are those of one variance."""
    return Verdict(ratio, float(fdtrc(freedom, freedom * degrees, ratio)), part)


def _trend(effect: Effect) -> Verdict:
    return Verdict(effect.score**2, float(effect.p_value), TREND)


def _tested(column: Levels) -> int:
    """How many of an end's features are tested. A number's last curves rest on its few extreme rows."""
    most = _MOST_FEATURES if column.variable.bins is None else column.linear + _BOUNDED_CURVES
    return min(len(column.features), most)


def _parts_of_rows(ends: Adjusted) -> tuple[Effect | None, list[_Products]]:
    """The trend among the test's own residuals, where the conditions made those differ; and the other parts."""
    sample, values, spare, modifiers, finer = residuals_for_a_test(ends, _MOST_FEATURES)
    blocks = [values[ends.moments.starts[end] :][: _tested(ends.moments.columns[end])] for end in (0, 1)]
    a, b = (whitening((block * sample.shares) @ block.T) @ block for block in blocks)
    if not len(a) or not len(b) or spare < FEWEST_SPARE_ROWS:
        return None, []
    means = (a * sample.shares) @ b.T
    parts = [_Products(ANY_SHAPE, a, b, means, sample, spare)]
    if len(modifiers):
        products = (a[:_FEATURES_THAT_CHANGE, None] * b[:_FEATURES_THAT_CHANGE]).reshape(-1, a.shape[1])
        products -= (products @ sample.shares)[:, None]
        parts.append(
            _Products(BY_STRATUM, products, modifiers, (products * sample.shares) @ modifiers.T, sample, spare)
        )
    if not finer:
        return None, parts
    return effect_from(float(means[0, 0]), np.array([a[0] * a[0], a[0] * b[0], b[0] * b[0]]), sample, spare), parts


def _parts_of_moments(ends: Adjusted) -> Iterator[_Products]:
    """Curves are not set against curves: only whole rows can clear those of what the conditions do together."""
    tested = [_tested(column) for column in ends.moments.columns[:2]]
    linear = [min(column.linear, _MOST_FEATURES) for column in ends.moments.columns[:2]]
    counts = [(tested[0], linear[1]), (linear[0], tested[1])]
    if tested[0] == linear[0] or tested[1] == linear[1]:
        counts = [(tested[0], tested[1])]
    for first, second in counts:
        a, b = ends.whitened(0, first), ends.whitened(1, second)
        if len(a) and len(b):
            means = a @ ends.covariance @ b.T
            yield _Products(ANY_SHAPE, a @ ends.values, b @ ends.values, means, ends.moments.sample, ends.spare)


def _is_two_way(moments: Moments) -> bool:
    """Whether it is a survey's table of two labels, for which Rao and Scott's test is the custom."""
    labels = all(column.variable.bins is None for column in moments.columns)
    return moments.sample.design is not None and len(moments.columns) == 2 and labels


def _verdict(ends: Adjusted, effect: Effect, rng: np.random.Generator, thorough: bool) -> Verdict:
    sample = ends.moments.sample
    if ends.spare < FEWEST_SPARE_ROWS or sample.freedom(ends.spare) < 1:
        return NO_VERDICT
    finer, parts = _parts_of_rows(ends) if thorough else (None, list(_parts_of_moments(ends)))
    parts = [each for each in parts if each.sample.freedom(each.spare) >= 1]
    if not parts:
        return NO_VERDICT
    has_trend = effect.signed and not math.isnan(effect.score)
    if has_trend and (len(ends.moments.columns) == 2 or not thorough):  # one product is the trend again
        parts = [each for each in parts if each.means.size > 1]
    names = [each.part for each in parts]
    whole = sum(_SHARES[name] for name in {*names, *[TREND] * has_trend})
    best = Verdict(math.nan, math.inf, "")
    if has_trend:
        # A trend must show both in the effect that is reported and in the finer residuals.
        trends = [_trend(each) for each in (effect, finer) if each is not None]
        best = max(trends, key=lambda each: each.p_value)
        best = best._replace(p_value=best.p_value * whole / _SHARES[TREND])
    for products in parts:
        share = _SHARES[products.part] / names.count(products.part) / whole
        if _is_two_way(ends.moments):
            ratio, freedom = rao_scott(sample)
            found = _tail(ratio, freedom, sample.freedom(ends.spare), ANY_SHAPE)
        else:
            found = products.verdict(best.p_value * share, rng)
        if not effect.signed and not ends.moments.whole_rows:
            # Stand-ins may vary far more than the estimates do. The effect has a true error, and is part of the length.
            bound = fdtrc(products.means.size, effect.freedom, effect.score**2 / products.means.size)
            found = found._replace(p_value=float(np.fmin(found.p_value, bound)))
        if found.p_value / share < best.p_value:
            best = found._replace(p_value=found.p_value / share)
    return best._replace(p_value=min(best.p_value, 1.0))


class Finding(NamedTuple):
    """All that the rows say of a pair. What they cannot tell is NaN."""

    effect: float
    low: float
    high: float
    verdict: Verdict
    plain: float  # the correlation given nothing
    signed: bool


def judge_pair(moments: Moments, rng: np.random.Generator, thorough: bool = True) -> Finding:
    """The first two columns given the others: their partial correlation, its interval, and the test.

    Only a `thorough` test of whole rows allows for what the conditions do together.
    """
    ends = adjusted(moments)
    correlation = partial_correlation(ends)
    effect = effect_of(correlation)
    verdict = NO_VERDICT if math.isnan(effect.value) else _verdict(ends, effect, rng, thorough and moments.whole_rows)
    low, high = (math.nan, math.nan) if math.isnan(verdict.p_value) else effect.interval(verdict.p_value)
    return Finding(effect.value, float(low), float(high), verdict, correlation.plain, correlation.signed)
