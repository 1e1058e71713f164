"""Boosted trees that tell drawn rows from real ones. Keeping each draw by its odds of being real mends the mixture.

This is discriminator rejection sampling (Azadi and others, 2019). A leaf holds many rows, and boosting stops when
held-out rows gain no more, so the trees learn where the mixture is wrong, and not where a real row lies.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.threads import parallel_map, spans
from cliquewise.synthesis.columns import Cells, Column

_GRADES = 128  # that a column is cut into; the last is for gaps
_DEPTH = 6
_MOST_TREES = 160
_PATIENCE = 12  # trees without a gain on the held-out rows
_RATE = 0.2
_FEWEST_IN_A_LEAF = 40
_RIDGE = 5.0  # imagined curvature in each leaf
_MOST_ROWS_A_TREE = 25_000
_HELD_SHARE = 0.2
_LEAST_GAIN = 0.003  # nats a held-out row; less is not worth the draws that are turned away
_KEPT_SHARE = 0.25  # of the draws
_ROWS_A_BLOCK = 20_000


@dataclass(frozen=True, eq=False)
class Tree:
    """Complete to its depth, with the nodes numbered level by level. A row goes right if its grade is in the span."""

    columns: np.ndarray
    goes_right: np.ndarray  # (nodes, grades)
    leaves: np.ndarray

    def logits(self, grades: np.ndarray) -> np.ndarray:
        """For grades as (rows, columns)."""
        starts = np.arange(len(grades)) * grades.shape[1]
        nodes = np.zeros(len(grades), np.intp)
        for _ in range(_DEPTH):
            nodes = 2 * nodes + 1 + self.goes_right.take(nodes * _GRADES + grades.take(starts + self.columns[nodes]))
        return np.asarray(self.leaves[nodes - self.columns.size])


def _grown(grades: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray) -> Tree:
    """Each node is split above a grade, or into one grade and the rest, whichever most lowers the squared residuals."""
    by_column = np.ascontiguousarray(grades.T)
    nodes = np.zeros(len(grades), np.intp)  # within their level
    every_grade = np.arange(_GRADES)
    splits = np.vstack([every_grade > every_grade[:, None], every_grade == every_grade[:, None]])
    columns, goes_right = [], []
    for count in (2**level for level in range(_DEPTH)):
        cells = nodes * _GRADES + by_column
        sums, sizes = (
            np.stack([np.bincount(each, weights, count * _GRADES).reshape(count, -1) for each in cells], axis=1)
            for weights in (residuals, None)
        )
        total, size = sums.sum(axis=2, keepdims=True), sizes.sum(axis=2, keepdims=True)
        sums = np.concatenate([total - sums.cumsum(axis=2), sums], axis=2)
        sizes = np.concatenate([size - sizes.cumsum(axis=2), sizes], axis=2)
        gains = sums**2 / sizes.clip(1) + (total - sums) ** 2 / (size - sizes).clip(1)
        gains = (gains * (np.minimum(sizes, size - sizes) >= _FEWEST_IN_A_LEAF)).reshape(count, -1)
        column, split = np.divmod(gains.argmax(axis=1), len(splits))
        right = splits[split] & (gains.max(axis=1, keepdims=True) > 0)
        columns.append(column)
        goes_right.append(right)
        nodes = 2 * nodes + right[nodes, grades[np.arange(len(grades)), column[nodes]]]
    leaves = np.bincount(nodes, residuals, 2**_DEPTH) / (np.bincount(nodes, curvatures, 2**_DEPTH) + _RIDGE)
    return Tree(np.concatenate(columns), np.vstack(goes_right), _RATE * leaves)


def _boosted(grades: np.ndarray, real: np.ndarray, deadline: Deadline, rng: np.random.Generator) -> list[Tree]:
    """The trees up to the best loss on held-out rows; none if they gain too little."""
    held = rng.random(real.size) < _HELD_SHARE
    training = np.flatnonzero(~held)
    logits = np.full(real.size, np.log(real.sum() / (~real).sum()))
    trees: list[Tree] = []
    losses: list[float] = []
    while True:
        losses.append(float(np.logaddexp(0, np.where(real, -logits, logits)[held]).mean()))
        best = int(np.argmin(losses))
        if len(trees) in (_MOST_TREES, best + _PATIENCE) or deadline.passed():
            return trees[:best] if losses[0] - losses[best] > _LEAST_GAIN else []
        rows = np.sort(rng.permutation(training)[: min(_MOST_ROWS_A_TREE, 2 * training.size // 3)])
        chances = expit(logits[rows])
        trees.append(_grown(grades[rows], real[rows] - chances, chances * (1 - chances)))
        logits += trees[-1].logits(grades)


class Critic:
    def __init__(
        self, columns: Sequence[Column], real: Cells, drawn: Cells, deadline: Deadline, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        self._cuts = {column: _cuts(np.append(real[column], drawn[column])) for column in columns}
        grades = np.vstack([self._graded(real), self._graded(drawn)])
        is_real = np.arange(len(grades)) < len(real[columns[0]])
        self._trees = _boosted(grades, is_real, deadline, rng)
        # Odds above the ceiling are kept for sure. It is the highest at which enough draws are still kept.
        odds = np.sort(self._odds(drawn))
        kept = (np.cumsum(odds) / odds + np.arange(odds.size)[::-1]) / odds.size
        self._ceiling = odds[kept >= _KEPT_SHARE][-1]

    def _graded(self, cells: Cells) -> np.ndarray:
        grades = [
            np.where(np.isnan(cells[column]), _GRADES - 1, np.searchsorted(cuts, cells[column]))
            for column, cuts in self._cuts.items()
        ]
        return np.column_stack(grades).astype(np.uint8)

    def _odds(self, cells: Cells) -> np.ndarray:
        grades = self._graded(cells)

        def logits(span: tuple[int, int]) -> np.ndarray:
            block = grades[slice(*span)]
            return sum((tree.logits(block) for tree in self._trees), np.zeros(len(block)))

        return np.exp(np.concatenate([np.empty(0), *parallel_map(logits, spans(len(grades), _ROWS_A_BLOCK))]))

    def keeps(self, cells: Cells) -> np.ndarray:
        """Which of these drawn rows to keep, at random."""
        odds = self._odds(cells)
        return np.asarray(self._rng.random(odds.size) * self._ceiling <= odds)


def _cuts(values: np.ndarray) -> np.ndarray:
    """The highest value of each grade. A value that many rows share gets a grade to itself."""
    known = np.sort(values[~np.isnan(values)])
    distinct = np.unique(known)
    if distinct.size < _GRADES - 1:
        return distinct
    marks, counts = np.unique(known[np.linspace(0, known.size - 1, _GRADES - 2).astype(int)], return_counts=True)
    return np.union1d(marks, np.nextafter(marks[counts > 1], -np.inf))
