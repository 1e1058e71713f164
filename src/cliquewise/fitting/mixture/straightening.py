"""Move each number's scale from its ranks toward a power of its values, as far as that makes the rows likelier.

Ranks make each column normal, but they bend sums and products, and they follow the noise of a small table.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cliquewise.inference.mixture.cases import Scored
from cliquewise.model.mixture import Classes, Scale

_POWERS = (1.0, 0.5, 0.0)  # 0 is the logarithm
_PARTS = (0.98, 0.85, 0.5)  # of a score, that the power makes; the ranks make the rest
_START = 0.02  # of the median, added so that a value near zero has a logarithm
_FAR = 5.0  # deviations, past which a score grows as a logarithm
_FURTHEST = 7.5  # the means of numbers are tabulated only a little past this score
_MOST_MISFIT = 0.12  # nats a row, that one normal law may lose on the column alone; classes make up for so much
_CELLS_TO_CHOOSE = 200_000
_FEWEST_ROWS = 2000  # to choose on, however wide the table
_ROWS_A_NUMBER = 5  # with fewer, the covariance is too noisy to choose by
_RIDGE = 1e-4
_SWEEPS = 3


class _Options(NamedTuple):
    """The scales that one number may take: its ranks, and then each power with each part."""

    knots: np.ndarray  # (options, knots): the scores
    scores: np.ndarray  # (options, rows); 0 where there is none
    gains: np.ndarray  # nats a row: the mean log of the slope over the ranks', and what fewer parameters save


def _powered(scale: Scale, power: float) -> np.ndarray:
    """The power of the knots' values, counted from zero or, if some are negative, from the lowest."""
    values = scale.values / np.abs(scale.values).max()
    values = values - min(values[0], 0)
    values = values + _START * np.interp(0, scale.scores, values)
    return np.asarray(values**power if power else np.log(values + 1e-300))


def _options(scale: Scale, ranks: np.ndarray, weights: np.ndarray, rows: float) -> _Options:
    """For rows that have these scores of rank, and weights that sum to one, from a table of so many `rows`."""
    known = ~np.isnan(ranks)
    knots = [scale.scores]
    parts = [0.0]
    for power in _POWERS:
        values = _powered(scale, power)
        seen = np.interp(ranks[known], scale.scores, values)
        shares = weights[known] / max(weights[known].sum(), 1e-300)
        values = values - shares @ seen
        values /= np.sqrt(shares @ (seen - shares @ seen) ** 2) or np.inf
        near = values.clip(-_FAR, _FAR)
        values = near + np.sign(values) * np.log1p(np.abs(values - near))
        usable = np.abs(values).max() < _FURTHEST and np.ptp(values) > 1
        for part in _PARTS:
            knots.append(part * values + (1 - part) * scale.scores if usable else scale.scores)
            parts.append(part * usable)
    pieces = (np.searchsorted(scale.scores, ranks[known], "right") - 1).clip(0, scale.scores.size - 2)
    shares = np.bincount(pieces, weights[known], scale.scores.size - 1)
    log_slopes = np.log(np.diff(knots) / np.diff(scale.scores)) @ shares
    scores = np.nan_to_num([np.interp(ranks, scale.scores, each) for each in knots])
    # Each knot of the ranks was fitted to these rows, which flatters them by a nat in all.
    gains = log_slopes + np.array(parts) * scale.scores.size / rows
    alone = gains - scores**2 @ weights / 2
    misfits = alone[0] - alone > _MOST_MISFIT * weights[known].sum()
    fallbacks = np.where(misfits, 0, np.arange(misfits.size))
    return _Options(np.array(knots)[fallbacks], scores[fallbacks], gains[fallbacks])


def _climbed(options: list[_Options], choices: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean log-likelihood of one normal law, and each number's choice, once no one change of choice helps."""
    chosen = np.array([each.scores[choice] for each, choice in zip(options, choices)])
    ridge = _RIDGE * np.eye(len(options))
    for _ in range(_SWEEPS):
        before = choices.copy()
        precision = np.linalg.inv((chosen * weights) @ chosen.T + ridge)
        for at, each in enumerate(options):
            others = precision - np.outer(precision[at], precision[at]) / precision[at, at]
            covariances = (each.scores * weights) @ chosen.T
            slopes = covariances @ others
            variances = each.scores**2 @ weights + _RIDGE - (slopes * covariances).sum(axis=1)
            choices[at] = best = (each.gains - np.log(variances) / 2).argmax()
            chosen[at] = each.scores[best]
            slopes[best, at] = -1
            precision = others + np.outer(slopes[best], slopes[best]) / variances[best]
        if (choices == before).all():
            break
    gain = sum(each.gains[choice] for each, choice in zip(options, choices))
    return float(gain + np.linalg.slogdet(precision)[1] / 2), choices


def straightened(classes: Classes, rows: Scored, weights: np.ndarray) -> Classes:
    """The classes with new scales, from `rows` that were scored on their scales of ranks."""
    numbers = len(classes.scales)
    if not numbers or len(rows) < _ROWS_A_NUMBER * numbers:
        return classes
    some = slice(None, None, len(rows) // max(_CELLS_TO_CHOOSE // numbers, _FEWEST_ROWS) + 1)
    shares = weights[some] / weights[some].sum()
    ranks = rows.scores[some].T
    options = [_options(scale, own, shares, weights.sum()) for scale, own in zip(classes.scales.values(), ranks)]

    # What a number's shared values and gaps explain is taken out, as shifters and covariates will do.
    absent = np.isnan(ranks)
    given = np.vstack([np.ones(shares.size), absent[absent.any(axis=1)]])
    solver = np.linalg.solve((given * shares) @ given.T + _RIDGE**2 * np.eye(len(given)), given * shares)
    options = [each._replace(scores=each.scores - each.scores @ solver.T @ given) for each in options]

    # A sum is straight only if all its parts are, so the climb starts from each power for all the numbers at once.
    starts = [0, *range(1, 1 + len(_POWERS) * len(_PARTS), len(_PARTS))]
    _, choices = max((_climbed(options, np.full(numbers, start), shares) for start in starts), key=lambda end: end[0])
    scales = {
        at: replace(scale, scores=each.knots[choice])
        for (at, scale), each, choice in zip(classes.scales.items(), options, choices)
    }
    return replace(classes, scales=scales)
