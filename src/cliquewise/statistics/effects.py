"""A correlation's standard error, its test as a trend, and an interval that agrees with a test."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from cliquewise.statistics.partial import Correlation
from cliquewise.statistics.samples import Sample

LEVEL = 0.05  # an interval leaves out 0 just where the p-value is below this
FEWEST_SPARE_ROWS = 3
LEAST_DESIGN_EFFECT = 0.5  # a few clusters that happen to agree would otherwise look certain
_NEARLY_ONE = 1 - 1e-12


class Effect(NamedTuple):
    """Of one link or, with arrays, of many."""

    value: Any
    error: Any  # the standard error of its inverse hyperbolic tangent
    usual_error: Any  # the same for independent normal rows
    score: Any  # how many standard errors it lies from 0
    freedom: Any
    signed: bool = True

    @property
    def p_value(self) -> Any:
        return 2 * stdtr(self.freedom, -self.score)

    def interval(self, p_value: Any) -> tuple[Any, Any]:
        """The 95% interval, on Fisher's scale. If the test disagrees with it, the end near 0 is where the test puts it.

        Both ends are NaN if the test found a dependence that is not this trend, since a correlation says nothing of it.
        """
        size = np.abs(fisher(self.value))
        critical = stdtrit(self.freedom, 1 - LEVEL / 2)
        reach = critical * self.error
        found = p_value < LEVEL
        with np.errstate(divide="ignore", invalid="ignore"):
            tested = np.minimum(-stdtrit(self.freedom, p_value / 2), self.score if self.signed else np.inf)
            implied = np.maximum(size * (1 - critical / tested), -reach)
        near = np.where(found == (size > reach), size - reach, implied)
        other_shape = found & ~(near > 0)
        near = np.where(other_shape, np.nan, np.tanh(near))
        far = np.where(other_shape, np.nan, np.maximum(np.tanh(size + reach), np.abs(self.value)))
        if not self.signed:
            return np.maximum(near, 0), far
        rising = self.value >= 0
        return np.where(rising, near, -far), np.where(rising, far, -near)


def fisher(correlation: Any) -> Any:
    return np.arctanh(np.clip(correlation, -_NEARLY_ONE, _NEARLY_ONE))


def influence(products: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the rows' terms of (variance, covariance, variance): their influence on Fisher's z, and the middle terms
    as those of a correlation. The last axis is the rows'."""
    first, cross, second = (np.vecdot(terms, shares)[..., None] for terms in products)
    scale = np.sqrt(first * second)
    value = cross / scale
    terms = products[1] / scale
    on_correlation = terms - value / 2 * (products[0] / first + products[2] / second)
    return on_correlation / np.maximum(1 - value**2, 1e-6), terms


def rare_score(value: Any, terms: np.ndarray, shares: np.ndarray, spare: Any) -> Any:
    """The score of a trend that rests on a few rows in which rare states meet; 0 for any other.

    Those rows are counted as a Poisson variable with the same skew. A sandwich error grows with their number, and
    would overlook three meetings where chance gives a hundredth of one.
    """
    squares = terms * terms
    second = np.vecdot(squares, shares)
    jump = np.vecdot(squares * terms, shares) / np.maximum(second, 1e-300)
    by_chance = np.maximum(second - value * jump, 1)
    surplus = value * jump / by_chance  # the meetings, over those that chance gives, less one
    bounded = np.maximum(surplus, 1)
    deviance = 2 * ((1 + bounded) * np.log1p(bounded) - bounded) / bounded**2
    return np.where(surplus > 1, np.abs(value) * np.sqrt(spare * deviance / by_chance), 0)


def effect_from(value: float, products: np.ndarray, sample: Sample, spare: float, signed: bool = True) -> Effect:
    """The error is a sandwich, so it allows for ties, for uneven spreads and for a survey's design."""
    if math.isnan(value) or spare < FEWEST_SPARE_ROWS or sample.freedom(spare) < 1:
        return Effect(value, math.nan, math.nan, math.nan, math.nan, signed)
    with np.errstate(divide="ignore", invalid="ignore"):  # a stand-in may not vary
        on_fisher, terms = influence(products, sample.shares)
        squares = products[::2] * sample.shares
        leverage = (squares / squares.sum(axis=1, keepdims=True)).mean(axis=0)
    variance = sample.variances(on_fisher[None], leverage)[0]
    inflation = sample.rows / spare
    usual = float(sample.noise.sum()) * inflation
    # Two rare states that happen never to meet would look certain by the sandwich alone.
    least = usual * LEAST_DESIGN_EFFECT if sample.clustered else usual
    error = math.sqrt(np.fmax(variance * inflation, least))
    score = abs(fisher(value)) / error
    if sample.design is None:
        score = np.fmax(score, rare_score(value, terms, sample.shares, spare))
    return Effect(value, error, math.sqrt(usual), float(score), sample.freedom(spare), signed)


def effect_of(correlation: Correlation) -> Effect:
    """A partial correlation with its error, which is NaN where the rows or the clusters are too few."""
    ends = correlation.adjusted
    if math.isnan(correlation.value):
        return Effect(math.nan, math.nan, math.nan, math.nan, math.nan, correlation.signed)
    products = ends.moments.products(correlation.pair @ ends.mix, correlation.pair @ ends.values)
    return effect_from(correlation.value, products, ends.moments.sample, ends.spare, correlation.signed)
