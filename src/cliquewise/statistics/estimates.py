"""Means and shares in a group of rows, with intervals that allow for a survey's design."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtrit

from cliquewise.data.design import kish_size
from cliquewise.statistics.samples import Sample

_NO_VARIANCE = 1e-12  # of the one that independent rows would have: what rounding leaves


class Estimate(NamedTuple):
    value: float
    low: float  # NaN where the rows, or their clusters, are too few to tell
    high: float


class Group:
    """Some rows of a table. `likelihood` says how far each belongs to the group, and is positive."""

    def __init__(self, sample: Sample, likelihood: np.ndarray, level: float) -> None:
        self._sample = sample
        self._belonging = likelihood / (likelihood @ sample.shares)
        self._tail = (1 - level) / 2
        self.degrees = sample.design.degrees if sample.design else sample.rows - 1
        self._reach = float(stdtrit(self.degrees, 1 - self._tail)) if self.degrees >= 1 else math.nan

    def _mean_and_variance(self, values: np.ndarray) -> tuple[float, float]:
        sample = self._sample
        mean = float((values * self._belonging) @ sample.shares)
        variance = float(sample.variances(((values - mean) * self._belonging)[None])[0])
        if sample.design is None and self.degrees >= 1:
            variance *= sample.rows / self.degrees
        return mean, variance

    def mean(self, values: np.ndarray) -> Estimate:
        """With Student's interval."""
        mean, variance = self._mean_and_variance(values)
        reach = self._reach * math.sqrt(variance)
        return Estimate(mean, mean - reach, mean + reach)

    def share(self, chosen: np.ndarray) -> Estimate:
        """Of the rows in a mask. The interval is taken on the logit scale."""
        if chosen.all() or not chosen.any():
            return self._exact_share(float(chosen[0]))
        share, variance = self._mean_and_variance(chosen.astype(float))
        if variance * self._sample.rows <= _NO_VARIANCE * share * (1 - share):  # the clusters happen to agree exactly
            variance = share * (1 - share) / self._effective_rows()
        reach = self._reach * math.sqrt(variance) / (share * (1 - share))
        return Estimate(share, float(expit(logit(share) - reach)), float(expit(logit(share) + reach)))

    def _effective_rows(self) -> float:
        if self._sample.design is None:
            return float(1 / (self._belonging**2 @ self._sample.noise))
        return kish_size(self._sample.weights * self._belonging)

    def _exact_share(self, share: float) -> Estimate:
        """0 or 1, with Korn and Graubard's interval: the binomial one, for as many rows as the design is worth."""
        if math.isnan(self._reach):
            return Estimate(share, math.nan, math.nan)
        reach_of_rows = stdtrit(self._sample.rows - 1, 1 - self._tail)
        rows = self._effective_rows() * (reach_of_rows / self._reach) ** 2
        bound = float(self._tail ** (1 / rows))
        return Estimate(1.0, bound, 1.0) if share else Estimate(0.0, 0.0, 1 - bound)
