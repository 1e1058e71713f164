"""Gradient-boosted trees for two classes, on columns that are cut into grades. Each tree grows at its best leaf."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cliquewise.runtime.clock import Deadline

GRADES = 256

_LEAVES = 31
_MOST_TREES = 200
_PATIENCE = 20  # trees without a gain on the held-out rows
_RATE = 0.15
_FEWEST_IN_A_LEAF = 40
_RIDGE = 1.0  # imagined curvature in each leaf
_HELD_SHARE = 0.15
_LEAST_GAIN = 0.003  # nats a held-out row; with less, the trees are as much noise as signal


class Split(NamedTuple):
    leaf: int  # keeps the rows at or below the grade. The rest make a new leaf, which is numbered last
    column: int
    grade: int


@dataclass(frozen=True, eq=False)
class Tree:
    splits: list[Split]
    values: np.ndarray  # of each leaf

    def add_to(self, logits: np.ndarray, grades: np.ndarray) -> None:
        """For grades as (columns, rows)."""
        leaves = [np.arange(logits.size)]
        for split in self.splits:
            _divide(leaves, split, grades)
        for rows, value in zip(leaves, self.values):
            logits[rows] += value


def _divide(leaves: list[np.ndarray], split: Split, grades: np.ndarray) -> None:
    rows = leaves[split.leaf]
    above = grades[split.column].take(rows) > split.grade
    leaves[split.leaf] = rows.compress(~above)
    leaves.append(rows.compress(above))


def _histogram(grades: np.ndarray, residuals: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The sum of the residuals and the count of the rows up to each grade of each column: (2, columns, grades)."""
    cells = (grades.take(rows, axis=1) + GRADES * np.arange(len(grades))[:, None]).ravel()
    size = GRADES * len(grades)
    sums = np.bincount(cells, np.tile(residuals[rows], len(grades)), size)
    return np.array([sums, np.bincount(cells, None, size)]).reshape(2, -1, GRADES).cumsum(axis=2)


def _best_split(leaf: int, histogram: np.ndarray) -> tuple[float, Split]:
    """By how much it lowers the squared residuals, and the split."""
    sums, sizes = histogram
    total, size = histogram[:, 0, -1]
    gains = (sums - total * sizes / size) ** 2 * size / (sizes * (size - sizes)).clip(1)
    gains *= np.minimum(sizes, size - sizes) >= _FEWEST_IN_A_LEAF
    return float(gains.max()), Split(leaf, *divmod(int(gains.argmax()), GRADES))


def _grown(grades: np.ndarray, rows: np.ndarray, truth: np.ndarray, logits: np.ndarray) -> Tree:
    chances = expit(logits)
    residuals = truth - chances
    leaves = [rows]
    histograms = {0: _histogram(grades, residuals, rows)}
    offers = {0: _best_split(0, histograms[0])}
    splits = []
    while len(leaves) < _LEAVES:
        gain, split = max(offers.values())
        if gain <= 0:
            break
        splits.append(split)
        _divide(leaves, split, grades)
        smaller, larger = sorted((split.leaf, len(leaves) - 1), key=lambda leaf: leaves[leaf].size)
        whole = histograms[split.leaf]
        histograms[smaller] = _histogram(grades, residuals, leaves[smaller])
        histograms[larger] = whole - histograms[smaller]
        offers |= {leaf: _best_split(leaf, histograms[leaf]) for leaf in (smaller, larger)}
    curvatures = chances * (1 - chances)
    steps = [residuals[each].sum() / (curvatures[each].sum() + _RIDGE) for each in leaves]
    return Tree(splits, _RATE * np.array(steps))


def boosted(grades: np.ndarray, truth: np.ndarray, deadline: Deadline, rng: np.random.Generator) -> list[Tree]:
    """The trees up to the best loss on held-out rows; none if they gain too little. `grades` is (columns, rows)."""
    held = rng.random(truth.size) < _HELD_SHARE
    training = np.flatnonzero(~held)
    logits = np.full(truth.size, np.log(truth.sum() / (~truth).sum()))
    trees: list[Tree] = []
    losses: list[float] = []
    while True:
        losses.append(float(np.logaddexp(0, np.where(truth[held], -logits[held], logits[held])).mean()))
        best = int(np.argmin(losses))
        if len(trees) in (_MOST_TREES, best + _PATIENCE) or deadline.passed():
            return trees[:best] if losses[0] - losses[best] > _LEAST_GAIN else []
        trees.append(_grown(grades, training, truth, logits))
        trees[-1].add_to(logits, grades)


def log_odds(trees: Sequence[Tree], grades: np.ndarray) -> np.ndarray:
    """Of each row's being of the first class, beside the odds among all rows."""
    logits = np.zeros(grades.shape[1])
    for tree in trees:
        tree.add_to(logits, grades)
    return logits
