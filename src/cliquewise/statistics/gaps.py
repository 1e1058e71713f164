"""The covariance of features where the conditions have gaps in too many rows to leave those rows out.

Each other feature is regressed on the linear features of the complete columns, in the rows that have it. What is left
of two such features is then multiplied in the rows that have both. For gaps that fall at random this estimates the
covariance of complete rows, whatever the truth. If the complete columns explain the gaps, it does so for a linear one.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from cliquewise.statistics.moments import Moments
from cliquewise.statistics.regression import NOTHING_LEFT, slopes
from cliquewise.statistics.samples import Sample

_ROWS_A_PREDICTOR = 5  # a column in fewer rows would look like a function of the complete ones
FEWEST_ROWS = 30  # that have a condition, and that have two for their product to count


def moments_of(sample: Sample) -> Moments:
    """Of a sample with some rows, whose ends have no gaps."""
    return Moments(sample) if sample.known.all() else GappedMoments(sample)


def too_scarce(sample: Sample) -> np.ndarray:
    """Which columns have gaps, and values in too few rows to be regressed on the complete ones."""
    rows = sample.known.sum(axis=1)
    complete = rows == sample.weights.size
    predictors = sum(column.linear for column, whole in zip(sample.columns, complete) if whole)
    return np.asarray(~complete & (rows < max(FEWEST_ROWS, _ROWS_A_PREDICTOR * predictors)))


class GappedMoments(Moments):
    whole_rows = False

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        known = sample.known
        complete = np.asarray(known.all(axis=1))
        self._is_base = self.is_linear & complete[self.owners]
        values = sample.values(np.diff(self.starts).tolist())
        base = values[self._is_base]
        self._base = np.vstack([base - (base @ sample.shares)[:, None], np.ones(known.shape[1])])
        self._weighted_base = self._base * sample.shares
        self._base_products = self._weighted_base @ self._base.T
        self._loadings = np.zeros((len(values), len(self._base)))
        self._loadings[self._is_base, :-1] = np.eye(len(base))
        self._left = values
        self._left[self._is_base] = 0
        self._seen_products = [self._regress(member) for member in range(len(known))]
        self._loadings[:, -1] = 0  # a mean adds nothing to a covariance
        self._known = known.astype(float)
        together = (self._known * sample.shares) @ self._known.T
        enough = together * known.shape[1] >= min(FEWEST_ROWS, known.shape[1] / 2)
        enough |= np.eye(len(known), dtype=bool) & (together > 0)
        self._rescaling = np.divide(1, together, out=np.zeros_like(together), where=enough)

    def _regress(self, member: int) -> np.ndarray:
        """Leave a column's residuals in `_left`. Returns the products of the predictors in the rows that have it."""
        seen = self.sample.known[member]
        products = self._base_products
        if not seen.all():
            gaps = np.flatnonzero(~seen)
            # One row's worth of the whole keeps a slope in bounds where its predictor hardly varies in these rows.
            products = products * (1 + 1 / seen.size) - self._weighted_base[:, gaps] @ self._base[:, gaps].T
        features = np.flatnonzero((self.owners == member) & ~self._is_base)
        if features.size:
            self._loadings[features], _ = slopes(self._left[features] @ self._weighted_base.T, products)
            self._left[features] -= (self._loadings[features] @ self._base) * seen
        return products

    @cached_property
    def _left_covariance(self) -> np.ndarray:
        scaled = self._left * np.sqrt(self.sample.shares)
        return np.asarray(scaled @ scaled.T * self._rescaling[self.owners][:, self.owners])

    @cached_property
    def covariance(self) -> np.ndarray:
        left = self._left_covariance
        varying = np.flatnonzero(left.diagonal() > NOTHING_LEFT)
        spreads = np.sqrt(left.diagonal()[varying])
        scales = spreads[:, None] * spreads
        eigenvalues, axes = np.linalg.eigh(left[np.ix_(varying, varying)] / scales)
        # Products from different rows need not fit together. A direction that noise could empty is kept at that size.
        floor = 1 / math.sqrt(self.sample.weights.size)
        floor = max(floor, -eigenvalues.min(initial=0))
        covariance = self._loadings @ self._base_products @ self._loadings.T
        covariance[np.ix_(varying, varying)] += (axes * np.maximum(eigenvalues, floor)) @ axes.T * scales
        return np.asarray(covariance)

    def _by_column(self, mix: np.ndarray) -> np.ndarray:
        """(combinations, columns, features): each column's share of each combination."""
        return np.asarray(mix[:, None] * (self.owners == np.arange(len(self.columns))[:, None]))

    def stand_ins(self, mix: np.ndarray) -> np.ndarray:
        """Their products vary somewhat more than the estimates do."""
        rescaled = mix * self._rescaling.diagonal()[self.owners]
        return np.asarray(mix @ self._loadings @ self._base + rescaled @ self._left)

    def products(self, mix: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each row's influence on the regressions and on the products of residuals, by the delta method."""
        loadings = mix @ self._loadings
        explained = loadings @ self._base
        shares = self._by_column(mix)
        left = shares @ self._left
        cross = loadings @ self._base_products
        leverage = np.stack([slopes(cross, products)[0] for products in self._seen_products], axis=1) @ self._base
        estimates = mix @ self.covariance @ mix.T
        terms = []
        for i, j in ((0, 0), (0, 1), (1, 1)):
            expected = shares[i] @ self._left_covariance @ shares[j].T * self._rescaling
            term = explained[i] * explained[j]
            term += (left[i] * leverage[j] + left[j] * leverage[i]).sum(axis=0)
            term += (left[i] * (self._rescaling @ left[j])).sum(axis=0)
            term -= (self._known * (expected @ self._known)).sum(axis=0)
            terms.append(term - term @ self.sample.shares + estimates[i, j])
        return np.array(terms)

    def on_scale(self, sample: Sample) -> Moments:
        return moments_of(sample)
