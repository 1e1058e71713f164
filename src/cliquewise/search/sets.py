"""List and score the sets of variables that could be cliques."""

import math
from collections.abc import Iterator

import numpy as np

from cliquewise.search.problem import Problem

_SETS_A_BATCH = 500_000
CYCLES_A_SECOND = 3e9


def unpacked(matrix: np.ndarray) -> np.ndarray:
    """A bit matrix as booleans."""
    return np.unpackbits(matrix.view(np.uint8), axis=1, count=len(matrix), bitorder="little").astype(bool)


def extensions(sets: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every way to put a later variable after one of these ascending sets: the set's row, and the variable."""
    first = sets[:, -1] + 1 if sets.shape[1] else np.zeros(len(sets), np.int64)
    rows = np.repeat(np.arange(len(sets)), count - first)
    return rows, np.arange(rows.size) - np.repeat(np.cumsum(count - first) - count, count - first)


def allowed_sets(problem: Problem, most: int) -> Iterator[np.ndarray]:
    """Batches of ascending sets of one size, up to `most`, with no forbidden pair and a table within the limit."""
    cards = problem.scorer.cards
    forbidden = unpacked(problem.bounds.forbidden) if problem.limits.forbidden else None

    def grow(sets: np.ndarray) -> Iterator[np.ndarray]:
        yield sets
        share = max(1, _SETS_A_BATCH // problem.count)
        for start in range(0, len(sets) if sets.shape[1] < most else 0, share):
            part = sets[start : start + share]
            rows, last = extensions(part, problem.count)
            kept = cards[part].prod(axis=1, dtype=float)[rows] * cards[last] <= problem.bounds.max_cells
            if forbidden is not None:
                kept &= ~forbidden[part[rows], last[:, None]].any(axis=1)
            if kept.any():
                yield from grow(np.column_stack([part[rows[kept]], last[kept]]))

    return grow(np.arange(problem.count)[:, None])


def count_sets(count: int, most: int) -> int:
    return sum(math.comb(count, size) for size in range(1, most + 1))


def scoring_seconds(problem: Problem, sets: float, cells: float) -> float:
    """About how long one core takes to score so many sets of this size. It reads no clock, so it is repeatable."""
    return sets * (problem.scorer.cycles(int(cells)) + 10 * cells + 300) / CYCLES_A_SECOND


def seconds_to_score_all(problem: Problem, size: int) -> float:
    typical = float(np.exp(np.log(problem.scorer.cards).mean() * size))
    return scoring_seconds(problem, math.comb(problem.count, size), min(typical, problem.bounds.max_cells))
