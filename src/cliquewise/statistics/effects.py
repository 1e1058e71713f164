"""The partial correlation of two columns' normal scores, with its interval."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cliquewise.statistics.residuals import centred, residuals, whitened
from cliquewise.statistics.samples import Sample

_SURE = 1 - 1e-12
_FEWEST_SPARE_ROWS = 3
LEAST_ERROR = 0.7  # of the usual one: two rare states that happen never to meet would otherwise look certain


class Effect(NamedTuple):
    value: float
    error: float  # the standard error of its inverse hyperbolic tangent
    freedom: float

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        centre, reach = (
            math.atanh(np.clip(self.value, -_SURE, _SURE)),
            stdtrit(self.freedom, (1 + level) / 2) * self.error,
        )
        return math.tanh(centre - reach), math.tanh(centre + reach)


NO_EFFECT = Effect(math.nan, math.nan, math.nan)


def adjusted(sample: Sample, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """These features of a and b, less their regression on the conditions; and the rows that are spare."""
    conditions = [sample.values(at, each.linear) for at, each in enumerate(sample.columns) if at > 1]
    values = centred(np.vstack([sample.values(0, a), sample.values(1, b), *conditions]), sample.weights)
    left, rank = residuals(values[: (ends := a.shape[1] + b.shape[1])], values[ends:], sample.weights)
    return left[: a.shape[1]], left[a.shape[1] :], sample.rows - rank - 3


def effect_of(sample: Sample) -> Effect:
    """The error is a sandwich, so it allows for ties, for curved relations and for a survey's design."""
    first, second = sample.columns[:2]
    if not (first.signed and second.signed):
        return NO_EFFECT
    if not (valued := (sample.codes[0] < first.valued) & (sample.codes[1] < second.valued)).all():
        sample = sample.take(valued)
    if sample.rows <= _FEWEST_SPARE_ROWS:
        return NO_EFFECT
    a, b, spare = adjusted(sample, first.scores[:, None], second.scores[:, None])
    a, b, total = whitened(a, sample.weights), whitened(b, sample.weights), sample.weights.sum()
    if spare < _FEWEST_SPARE_ROWS or not (len(a) and len(b)):
        return NO_EFFECT
    value = float(np.clip((a * b)[0] @ sample.weights / total, -1, 1))
    variance = sample.variances(a * b - value * (a * a + b * b) / 2)[0] / total**2 * sample.rows / spare
    error = math.sqrt(variance) / max(1 - value**2, 1e-12)
    error = max(error, LEAST_ERROR / math.sqrt(spare))
    return Effect(value, error, min(spare, sample.design.degrees) if sample.design else spare)
