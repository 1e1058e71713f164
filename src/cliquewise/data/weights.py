"""Check the weights of rows, and say what they mean for the rules that count rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cliquewise.data.design import Design
from cliquewise.errors import CliquewiseError
from cliquewise.model.variable import Variable

# A table of probabilities may leave out its impossible cells. A sample that fills this share of them repeats itself.
_LEAST_FILLED_SHARE = 0.05
_FEW_CELLS = 30  # so short a list was written by hand, however much it leaves out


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


def check_distribution(variables: Sequence[Variable], rows: int, codes: np.ndarray | None = None) -> None:
    """Refuse weights that sum to 1 on rows that are a sample, and no list of the cells of a distribution.

    The `codes` of the rows, where they are at hand, show repeated cells. A table with columns left out lists each of
    its cells equally often.
    """
    cells = math.prod(len(variable.states) for variable in variables)
    repeats = np.ones(rows) if codes is None else np.unique(codes, axis=1, return_counts=True)[1]
    if binned := [variable.name for variable in variables if variable.bins is not None]:
        cause = f"{binned[0]!r} is a column of measurements"
    elif repeats.min() < repeats.max() or (codes is None and rows > cells and rows % cells):
        cause = "some rows are the same"
    elif repeats.size > _FEW_CELLS and repeats.size / _LEAST_FILLED_SHARE < cells:
        cause = "the rows are few among all that there could be"
    else:
        return
    raise CliquewiseError(
        f"The weights sum to 1, as the probabilities of an exact distribution do, but {cause}. If the rows are a "
        "sample, pass the weights as survey_weights (--survey-weights). Otherwise give sample_size (--sample-size), "
        "the number of rows that the table should count as."
    )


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
