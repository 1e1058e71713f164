"""From a posterior over bins to numbers: inside a bin, values lie as they did in training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cliquewise.data.points import state_points
from cliquewise.model.bins import Bins
from cliquewise.model.variable import Variable
from cliquewise.model.wild import tame_range

_STEEPEST = 8.0  # nats across one bin: a steeper tilt would put an interval's end at the very edge
_ROWS_TO_JUDGE_WILD = 1000  # a model keeps shares and no counts, so they are taken as those of so many rows


def _tilts(chances: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """For each row and bin, the slope of the log of posterior over prior. A peak has none."""
    steps = np.diff(np.log((chances + 1e-9) / (prior + 1e-9)), axis=1)
    # An outer bin is tilted only toward the middle.
    left = np.column_stack([np.maximum(2 * steps[:, :1], 0), steps])
    right = np.column_stack([steps, np.minimum(2 * steps[:, -1:], 0)])
    return np.asarray(np.where(left * right > 0, (left + right) / 2, 0).clip(-_STEEPEST, _STEEPEST))


def _state_means(variable: Variable, states: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The mean value of each of these states. A wild label counts as the nearest tame one."""
    if variable.bins is not None:
        return np.array([profile.mean for profile in variable.bins.outlines])
    points = state_points(variable)[states]
    finite = np.isfinite(points)
    if not finite.any():
        return np.asarray(points)
    return np.asarray(points.clip(*tame_range(points[finite], _ROWS_TO_JUDGE_WILD * prior[states][finite])))


def binned_estimates(
    variable: Variable, posteriors: np.ndarray, prior: np.ndarray, shares: Sequence[float]
) -> np.ndarray:
    """For each row, the mean and then these quantiles, given that the cell is no gap. NaN if it is impossible.

    In the tail of a posterior, values crowd toward the likelier side of their bin. Intervals would be too wide
    without that.
    """
    points = state_points(variable)
    order = np.argsort(points)[: np.count_nonzero(~np.isnan(points))]
    means = _state_means(variable, order, prior)
    with np.errstate(invalid="ignore"):
        chances = posteriors[:, order] / posteriors[:, order].sum(axis=1, keepdims=True)
    # Offsets keep the digits of large values that lie close together. Halves do not overflow.
    middle = means[0] / 2 + means[-1] / 2
    estimates = middle + chances @ (means - middle)
    if not shares:
        return estimates[:, None]
    rows = np.arange(len(chances))
    reached = np.cumsum(chances, axis=1)
    tilts = _tilts(chances, prior[order]) if order.size > 1 else np.zeros(chances.shape)
    columns = [estimates]
    for share in shares:
        states = np.minimum((reached < share).sum(axis=1), order.size - 1)
        values = means[states]
        if variable.bins is not None:
            beyond = (reached[rows, states] - share) / np.maximum(chances[rows, states], 1e-300)
            tilt = tilts[rows, states] + 1e-9
            inside = np.log1p(np.clip(1 - beyond, 0, 1) * np.expm1(tilt)) / tilt
            for state in np.unique(states).tolist():
                values[states == state] = variable.bins.quantiles(state, inside[states == state])
        columns.append(np.where(np.isnan(estimates), np.nan, values))
    return np.column_stack(columns)


def binned_tails(bins: Bins, posteriors: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each row, twice the chance of a value at its point or further out; with no point, that of the last state."""
    states = range(len(bins))
    with np.errstate(invalid="ignore"):
        chances = posteriors[:, states] / posteriors[:, states].sum(axis=1, keepdims=True)
    low_side = sum(chances[:, state] * bins.below(state, points, True) for state in states)
    high_side = sum(chances[:, state] * (1 - bins.below(state, points, False)) for state in states)
    return np.where(np.isnan(points), posteriors[:, -1], np.minimum(2 * np.minimum(low_side, high_side), 1))
