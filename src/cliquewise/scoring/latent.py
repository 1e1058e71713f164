"""Polychoric correlations: those of the normal variables that ordered levels would be steps of."""

from __future__ import annotations

import math

import numpy as np

from cliquewise.data.ranks import normal_quantiles
from cliquewise.runtime.threads import spans
from cliquewise.scoring.features import Features

_TERMS = 12  # of Hermite's series
_NEWTON_STEPS = 4
_FINE = 0.99  # a reliability from which the first term says all
_CELLS_A_BLOCK = 1_000_000


def hermite_coefficients(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of the step function of a standard normal that takes these values in these shares, from the first degree up."""
    cuts = normal_quantiles(np.clip(np.cumsum(counts)[:-1] / counts.sum(), 1e-12, 1 - 1e-12))
    steps = np.diff(values) * np.exp(-(cuts**2) / 2) / math.sqrt(2 * math.pi)
    norms = np.sqrt(np.cumprod(np.arange(1.0, _TERMS + 1)))
    return np.asarray(steps @ np.polynomial.hermite_e.hermevander(cuts, _TERMS - 1) / norms)


def _solve(observed: np.ndarray, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each pair of rows of coefficients, the latent correlation whose series gives the observed one."""
    latent = np.clip(observed / np.outer(some[:, 0], others[:, 0]), -1, 1)
    for _ in range(_NEWTON_STEPS):
        value = np.zeros_like(latent)
        slope = np.zeros_like(latent)
        for degree in range(_TERMS - 1, -1, -1):  # Horner's rule
            value += np.outer(some[:, degree], others[:, degree])
            slope = slope * latent + value
            value *= latent
        latent = np.clip(latent - (value - observed) / np.maximum(slope, 0.05), -1, 1)
    return latent


def latent_correlations(features: Features, out: np.ndarray) -> np.ndarray:
    """Write the features' correlations with each normal score made latent, and return each feature's reliability."""
    variables = np.flatnonzero(features.ordered & (np.diff(features.first) > 0))
    scores = features.first[variables]
    series = np.zeros((scores.size, _TERMS))
    for row, variable in zip(series, variables):
        row[:] = hermite_coefficients(features.levels.counts[variable], features.values[variable][:, 0])
    # A state for gaps, which stands outside the order, can leave no trend to speak of.
    series[series[:, 0] < 0.1] = np.eye(1, _TERMS)
    loadings = np.ones(features.owners.size, np.float32)
    loadings[scores] = np.minimum(series[:, 0], 1)
    np.divide(features.correlations, loadings, out=out)
    out /= loadings[:, None]
    coarse = series[:, 0] ** 2 < _FINE
    series = series[coarse]
    scores = scores[coarse]
    for start, stop in spans(scores.size, max(_CELLS_A_BLOCK // max(scores.size, 1), 1)):
        block = np.ix_(scores[start:stop], scores)
        out[block] = _solve(features.correlations[block], series[start:stop], series)
    np.clip(out, -1, 1, out=out)
    return loadings.astype(float) ** 2
