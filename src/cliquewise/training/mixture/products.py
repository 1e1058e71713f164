"""Products of numbers, as extra columns for multiple imputation.

A mixture follows an interaction only piece by piece, and so flattens it where most values are missing. With the product
as a column of its own, every class can carry it on straight.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.points import RawPoints
from cliquewise.inference.mixture.cases import scored
from cliquewise.inference.protocol import Rows
from cliquewise.model.bins import Bins
from cliquewise.model.mixture import Classes, Scale
from cliquewise.model.variable import Variable

Pair = tuple[int, int]  # by place among the numbers

_LEVEL = 0.05  # the chance of any product for a number that depends on none
_MOST_PRODUCTS = 8  # each takes a row and a column of every class's covariance
_MOST_FACTORS = 20  # for one number: those most correlated with it
_MOST_GAPS = 0.1  # of a factor, since a product that is unknown tells nothing
_ROWS_TO_CHOOSE = 10_000  # a product that so many rows do not show is too slight to matter
_FURTHEST_SCORE = 4.0  # a factor counts as no further out, so that a wild one does not swamp its row

_ENDS = np.array([-1.0, 1.0]) * _FURTHEST_SCORE**2
_BINS = Bins("number", (), (_ENDS[0],), (_ENDS[1],), (0.0,), 0.0)
_SCALE = Scale(_ENDS, _ENDS, np.empty(0), False, _BINS)  # a product is its own score


def _scores(classes: Classes, table: EncodedTable) -> np.ndarray:
    return scored(classes, Rows.of(table))[0].scores.clip(-_FURTHEST_SCORE, _FURTHEST_SCORE)


def _evidence(target: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """For every two factors, the z-statistic of their product against what a line in all leaves of the target."""
    factors = factors - factors.mean(axis=0)
    target = target - target.mean()
    residuals = target - factors @ np.linalg.lstsq(factors, target)[0]
    covariances = (factors.T * residuals) @ factors
    variances = (factors.T**2 * residuals**2) @ factors**2
    return np.asarray(np.abs(covariances) / np.sqrt(variances + 1e-9))


def telling_products(classes: Classes, table: EncodedTable) -> list[Pair]:
    """The products on which some number with gaps clearly depends, the clearest first."""
    table = table.take(np.arange(0, table.rows, table.rows // _ROWS_TO_CHOOSE + 1))
    scores = _scores(classes, table)
    unknown = np.isnan(scores)
    scores = np.nan_to_num(scores)
    found: dict[Pair, float] = {}
    for number, (member, scale) in enumerate(classes.scales.items()):
        known = ~unknown[:, number]
        has_gaps = (table.codes[member] >= len(scale.bins) + scale.gap_state).any()
        if not has_gaps or known.sum() <= 2 * _MOST_FACTORS:
            continue
        factors = np.flatnonzero(unknown.mean(axis=0) <= _MOST_GAPS)
        factors = factors[factors != number]
        strengths = np.abs(scores[:, number] @ scores[:, factors])
        factors = np.sort(factors[np.argsort(-strengths, kind="stable")[:_MOST_FACTORS]])
        if not factors.size:
            continue
        statistics = np.triu(_evidence(scores[known, number], scores[known][:, factors]))
        threshold = -ndtri(_LEVEL / (factors.size * (factors.size + 1)))
        for first, second in np.argwhere(statistics > threshold):
            pair = (int(factors[first]), int(factors[second]))
            found[pair] = max(found.get(pair, 0.0), statistics[first, second])
    return sorted(found, key=lambda pair: -found[pair])[:_MOST_PRODUCTS]


def classes_with_products(classes: Classes, pairs: Sequence[Pair]) -> Classes:
    """With no runs, and with a number for each product after the variables."""
    scales = {len(classes.cards) + at: _SCALE for at in range(len(pairs))}
    return replace(classes, cards=classes.cards + (1,) * len(pairs), scales={**classes.scales, **scales}, runs=())


def table_with_products(classes: Classes, table: EncodedTable, pairs: Sequence[Pair]) -> EncodedTable:
    """With a column for each product after the variables."""
    if not pairs:
        return table
    scores = _scores(classes, table)
    products = {
        len(table.variables) + at: RawPoints(scores[:, first] * scores[:, second])
        for at, (first, second) in enumerate(pairs)
    }
    return replace(
        table,
        variables=table.variables + (Variable("product", ("any",), _BINS),) * len(pairs),
        codes=np.vstack([table.codes, np.zeros((len(pairs), table.rows), table.codes.dtype)]),
        raw_points={**table.raw_points, **products},
    )
