"""From a posterior over bins to numbers: inside a bin, values lie as they did in training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cliquewise.data.points import state_points
from cliquewise.model.variable import Variable

_STEEPEST = 8.0
_PAST_THE_ENDS = 1e-4  # of an outer bin


def _tilts(chances: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """For each row and bin, the slope of the log of posterior over prior. A peak has none."""
    steps = np.diff(np.log((chances + 1e-9) / (prior + 1e-9)), axis=1)
    # An outer bin is tilted only toward the middle.
    left = np.column_stack([np.maximum(2 * steps[:, :1], 0), steps])
    right = np.column_stack([steps, np.minimum(2 * steps[:, -1:], 0)])
    return np.asarray(np.where(left * right > 0, (left + right) / 2, 0).clip(-_STEEPEST, _STEEPEST))


def binned_estimates(
    variable: Variable, posteriors: np.ndarray, prior: np.ndarray, shares: Sequence[float]
) -> np.ndarray:
    """For each row, the mean and then these quantiles, given that the cell is no gap. NaN if it is impossible.

    In the tail of a posterior, values crowd toward the likelier side of their bin. Intervals would be too wide
    without that.
    """
    bins, points = variable.bins, state_points(variable)
    order = np.argsort(points)[: np.count_nonzero(points == points)]
    means = points[order] if bins is None else np.array([profile.mean for profile in bins.outlines])
    with np.errstate(invalid="ignore"):
        chances = posteriors[:, order] / posteriors[:, order].sum(axis=1, keepdims=True)
    out, rows = [chances @ means], np.arange(len(chances))
    reached, tilts = (
        np.cumsum(chances, axis=1),
        _tilts(chances, prior[order]) if shares and order.size > 1 else 0 * chances,
    )
    for share in shares:
        states = np.minimum((reached < share).sum(axis=1), order.size - 1)
        values, tilt = means[states], tilts[rows, states] + 1e-9
        inside = np.clip(1 - (reached[rows, states] - share) / np.maximum(chances[rows, states], 1e-300), 0, 1)
        inside = np.log1p(inside * np.expm1(tilt)) / tilt
        if bins is not None:
            for state in np.unique(states).tolist():
                values[states == state] = bins.quantiles(state, inside[states == state])
        out.append(np.where(np.isnan(out[0]), np.nan, values))
    return np.column_stack(out)


def binned_tails(variable: Variable, posteriors: np.ndarray, points: np.ndarray) -> np.ndarray:
    bins = variable.bins
    assert bins is not None
    with np.errstate(invalid="ignore"):
        chances = posteriors[:, : len(bins)] / posteriors[:, : len(bins)].sum(axis=1, keepdims=True)
    up_to, below = (
        np.column_stack([bins.below(at, points, ends) for at in range(len(bins))]) for ends in (True, False)
    )
    # No row was seen past the ends, which makes such a value rare and not impossible.
    sides = [
        (chances * shares).sum(axis=1) + _PAST_THE_ENDS * chances[:, end]
        for shares, end in ((up_to, 0), (1 - below, -1))
    ]
    return np.asarray(np.minimum(2 * np.minimum(*sides), 1))
