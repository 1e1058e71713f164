"""Choose the labels that act on the numbers as covariates, and a value for each of their states."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cliquewise.inference.mixture.cases import Scored
from cliquewise.model.mixture import Classes

_MOST_COVARIATES = 40  # every class has their covariance
_ROWS_A_COVARIATE = 15
_ROWS_TO_CHOOSE = 6000
_STATES_TO_CHOOSE = 600  # of all the candidates, whose effects are solved for together
_MOST_STATES = 64  # of one label; more have too few rows each
_MOST_GAPS = 0.5
_ROWS_FOR_A_STATE = 20.0  # imagined, at no effect, so that a rare state gets no wild value
_LEAST_GAIN = 0.001  # nats a row
_LEAST_VARIANCE = 0.02  # added to a label's own, so that one that the others nearly determine is passed over
_RIDGE = 1e-3


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    """The matrix that makes columns with this covariance independent, with a variance of one."""
    return np.linalg.inv(np.linalg.cholesky(covariance + _RIDGE * np.eye(len(covariance)))).T


def _candidates(classes: Classes, levels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> list[int]:
    """The labels that go most with the scores, each taken alone."""
    strengths = {}
    for at, card in enumerate(classes.levels):
        own = levels[:, at]
        if 1 < card <= _MOST_STATES and at not in classes.shifters and (own < 0).mean() < _MOST_GAPS:
            weighted = (np.arange(card)[:, None] == own) * weights
            between = ((weighted @ scores) ** 2).sum(axis=1) / (weighted.sum(axis=1) + 1)
            strengths[at] = between.sum() - (card - 1) * scores.shape[1]
    ranked = np.array(sorted(strengths, key=lambda at: -strengths[at]), int)
    return sorted(ranked[np.cumsum(classes.levels[ranked]) <= _STATES_TO_CHOOSE].tolist())


def _state_values(indicators: list[np.ndarray], scores: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """For each label, the standardised values that carry most of its effects in one regression on all the labels."""
    shares = [weights @ each / weights.sum() for each in indicators]
    design = np.hstack(indicators) - np.concatenate(shares)
    weighted = design.T * weights
    effects = np.linalg.solve(weighted @ design + _ROWS_FOR_A_STATE * np.eye(design.shape[1]), weighted @ scores)
    residuals = scores - design @ effects
    effects = effects @ _inverse_root((residuals.T * weights) @ residuals / weights.sum())
    found = []
    for share, own in zip(shares, np.split(effects, np.cumsum([each.size for each in shares]))):
        own = own - share @ own / share.sum()
        values = own @ np.linalg.eigh((own.T * share) @ own)[1][:, -1]
        found.append(values / np.sqrt(share @ values**2 + 1e-12))
    return found


def _forward(covariance: np.ndarray, numbers: int, least_gains: np.ndarray, most: int) -> list[int]:
    """Of the columns after the numbers, those that in turn tell most of them, while they gain so many nats a row."""
    chosen: list[int] = []
    while len(chosen) < most:
        explained = ((covariance[numbers:, :numbers] @ _inverse_root(covariance[:numbers, :numbers])) ** 2).sum(axis=1)
        gains = -np.log1p(-explained / (covariance.diagonal()[numbers:] + _LEAST_VARIANCE)) / 2 - least_gains
        best = int(gains.argmax())
        if gains[best] <= 0:
            break
        chosen.append(best)
        column = covariance[numbers + best]
        covariance = covariance - np.outer(column, column) / column[numbers + best]
    return sorted(chosen)


def with_covariates(classes: Classes, rows: Scored, weights: np.ndarray) -> Classes:
    """The classes with the covariates that add to what their shifters tell of the numbers."""
    numbers = len(classes.scales)
    if not numbers:
        return classes
    some = slice(None, None, len(rows) // _ROWS_TO_CHOOSE + 1)
    weights = weights[some]
    levels = rows.levels[some]
    scores = np.nan_to_num(rows.scores[some])
    scores -= np.average(scores, axis=0, weights=weights)
    candidates = _candidates(classes, levels, scores, weights)
    if not candidates:
        return classes

    indicators = [levels[:, at, None] == np.arange(classes.levels[at]) for at in (*candidates, *classes.shifters)]
    values = _state_values(indicators, scores, weights)[: len(candidates)]
    columns = np.column_stack([scores, *map(np.matmul, indicators, values)])
    shifts = np.column_stack([np.ones(len(scores)), *indicators[len(candidates) :]])
    weighted = shifts.T * weights
    columns -= shifts @ np.linalg.solve(weighted @ shifts + _RIDGE * np.eye(shifts.shape[1]), weighted @ columns)

    # By chance a label gains half a nat for each of its parameters. It must lie two deviations and two nats past that.
    by_chance = numbers / 2 + classes.levels[candidates] - 2
    least_gains = np.maximum((by_chance + 2 * np.sqrt(by_chance) + 2) / weights.sum(), _LEAST_GAIN)
    most = min(_MOST_COVARIATES, len(scores) // _ROWS_A_COVARIATE)
    chosen = _forward((columns.T * weights) @ columns / weights.sum(), numbers, least_gains, most)
    return replace(classes, covariates={candidates[at]: values[at] for at in chosen})
