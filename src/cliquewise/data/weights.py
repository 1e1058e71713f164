"""Check the weights of rows, and say what they mean for the rules that count rows."""

from typing import Any

import numpy as np

from cliquewise.data.design import Design
from cliquewise.errors import CliquewiseError


def checked_weights(weights: Any, rows: int, subject: str = "weights") -> np.ndarray:
    try:
        array = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        raise CliquewiseError(f"{subject} must be the name of a column, or one number for each row.") from None
    if array.shape != (rows,):
        raise CliquewiseError(f"{subject} must be the name of a column, or {rows:,} numbers: one for each row.")
    if (bad := ~(np.isfinite(array) & (array >= 0))).any():
        row = int(bad.argmax())
        found = "no number" if np.isnan(array[row]) else f"{array[row]:g}"
        raise CliquewiseError(f"{subject} must be finite and not negative, but row {row + 1:,} has {found}.")
    with np.errstate(over="ignore"):
        if not 0 < array.sum() < np.inf:
            raise CliquewiseError(f"{subject} must not all be zero, and must have a finite sum.")
    return array


def is_distribution(weights: np.ndarray | None) -> bool:
    return weights is not None and abs(weights.sum() - 1) <= 1e-3


def are_repeats(weights: np.ndarray | None) -> bool:
    """Whether each row stands for a whole number of rows, so that a row of weight zero is no row at all."""
    return weights is None or not (is_distribution(weights) or (np.floor(weights) < weights).any())


def as_row_counts(weights: np.ndarray | None) -> np.ndarray | None:
    """Whole weights as they are. Any others, such as a survey's, have no scale, and get a mean of one."""
    if weights is None or are_repeats(weights):
        return weights
    return weights / weights.sum() * np.count_nonzero(weights)


def held_out_weights(
    weights: np.ndarray | None, rows: int, share: float, rng: np.random.Generator, design: Design | None = None
) -> np.ndarray:
    """The part of each row's weight that falls in a random share of the table. A count is split like its rows."""
    if weights is not None and design is not None:
        held = weights * design.random_part(share, rng)
    elif weights is not None and are_repeats(weights):
        held = rng.binomial(weights.astype(np.int64), share).astype(np.float64)
    else:
        weights = np.ones(rows) if weights is None else weights
        held = weights * (rng.permutation(rows) < round(share * rows))
    if not held.any() or np.count_nonzero(weights - held) < 2:
        raise CliquewiseError(f"The table has too few rows to hold out {share:.0%} of them and learn from the rest.")
    return held
