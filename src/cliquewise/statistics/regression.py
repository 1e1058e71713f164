"""Least squares on covariance matrices. Features have variances of about one, so that tolerances are absolute."""

from __future__ import annotations

import numpy as np

NOTHING_LEFT = 1e-7  # a variance below this is rounding
_RIDGE = 1e-9  # lets predictors repeat each other


def slopes(cross: np.ndarray, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients for these covariances with the predictors, and the predictors' rank. Both may be stacks."""
    count = predictors.shape[-1]
    ridged = predictors + _RIDGE * np.eye(count)
    inverse = np.linalg.inv(ridged)
    found = cross @ inverse
    # An inverse with a ridge this small is too rough by itself where predictors do repeat.
    found += (cross - found @ ridged) @ inverse
    repeats = _RIDGE * inverse.trace(axis1=-2, axis2=-1)
    return found, np.round(count - repeats)


def whitening(covariance: np.ndarray) -> np.ndarray:
    """A row of coefficients for each feature, which gives it variance one and no correlation with those before it.

    A feature with nothing left has no row.
    """
    left = covariance.copy()
    mixes = np.eye(len(left))
    kept = []
    for at in range(len(left)):
        variance = left[at, at]
        if variance > NOTHING_LEFT:
            kept.append(mixes[at] / np.sqrt(variance))
            shares = left[:, at, None] / variance
            mixes -= shares * mixes[at]
            left -= shares * left[at]
    return np.array(kept).reshape(len(kept), len(left))


def correlation_left(covariance: np.ndarray) -> np.ndarray:
    """The correlation in a 2 x 2 covariance, or in each of a stack. NaN where either has nothing left."""
    first = covariance[..., 0, 0]
    second = covariance[..., 1, 1]
    product = np.where(np.minimum(first, second) > NOTHING_LEFT, first * second, np.nan)
    return np.asarray(np.clip(covariance[..., 0, 1] / np.sqrt(product), -1, 1))
