"""The rows in which a question does not apply."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from cliquewise.model.skips import Skip
from cliquewise.model.variable import Variable


def skipped_rows(
    variables: Sequence[Variable],
    rules: Iterable[tuple[int, Skip]],
    codes: np.ndarray,
    points: Mapping[int, np.ndarray],
) -> np.ndarray:
    """A mask of the rows that any of the rules skips. A gap in a filter skips nothing."""
    skipped = np.zeros(codes.shape[1], bool)
    for at, skip in rules:
        if skip.span is None:
            skipped |= np.append(skip.shares(variables[at]) > 0, False).take(codes[at], mode="clip")
        else:
            skipped |= skip.covers(points[at])
    return skipped
