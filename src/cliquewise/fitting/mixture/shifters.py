"""Choose the labels that shift the numbers' means within a class."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cliquewise.inference.mixture.cases import Scored
from cliquewise.model.mixture import Classes

_MOST_SHIFTS = 300  # joint states of the shifters: a question that leaves them all open costs so many times more
_MOST_GAPS = 0.2  # of a shifter's rows, since each gap is spelt out in all its states
_LEAST_GAIN = 0.04  # nats a row; classes can do as well for less than that
_ROWS_TO_CHOOSE = 20_000  # which measure such a gain to a few per cent
_RIDGE = 1e-4  # on the covariance, for numbers that determine each other


def _residuals(scores: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The scores less the mean of their row's level. Gaps are one more level."""
    groups = levels + 1
    sums = np.column_stack([np.bincount(groups, weights * column) for column in scores.T])
    means = sums / np.bincount(groups, weights).clip(1e-300)[:, None]
    return np.asarray(scores - means[groups])


def _entropy(scores: np.ndarray, weights: np.ndarray) -> float:
    """Of the normal law with these scores' covariance, less a constant. The weights sum to one."""
    centred = scores - weights @ scores
    covariance = (centred.T * weights) @ centred + _RIDGE * np.eye(scores.shape[1])
    return float(np.linalg.slogdet(covariance)[1] / 2)


def with_shifters(classes: Classes, rows: Scored, weights: np.ndarray, beside_covariates: bool) -> Classes:
    """The classes with shifters, chosen in turn by what each adds to a single normal law for the room that it takes.

    `beside_covariates` there is only the one that adds most, since covariates cost less when they are unknown.
    """
    if not classes.scales:
        return classes
    cards = classes.levels
    cost_of_a_level = len(classes.scales) / weights.sum()  # a nat for each parameter, as AIC has it
    some = slice(None, None, len(rows) // _ROWS_TO_CHOOSE + 1)
    weights = weights[some] / weights[some].sum()
    levels = rows.levels[some]
    scores = np.nan_to_num(rows.scores[some])

    chosen: list[int] = []
    candidates = [at for at, card in enumerate(cards) if card > 1 and (levels[:, at] < 0).mean() < _MOST_GAPS]
    while True:
        entropy = _entropy(scores, weights)
        gains = {
            at: entropy
            - _entropy(_residuals(scores, levels[:, at], weights), weights)
            - (cards[at] - 1) * cost_of_a_level
            for at in candidates
            if at not in chosen and cards[[*chosen, at]].prod() <= _MOST_SHIFTS
        }
        candidates = [at for at, gain in gains.items() if gain > _LEAST_GAIN]
        if not candidates:
            return replace(classes, shifters=tuple(sorted(chosen)))
        if beside_covariates:
            return replace(classes, shifters=(max(candidates, key=gains.__getitem__),))
        best = max(candidates, key=lambda at: gains[at] / math.log(cards[at] + 1))
        chosen.append(best)
        scores = _residuals(scores, levels[:, best], weights)
