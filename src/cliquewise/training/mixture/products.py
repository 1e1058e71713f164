"""Products of a number with another or with a label, as extra columns for multiple imputation.

A mixture follows an interaction only piece by piece, and so flattens it where most values are missing. With the product
as a column of its own, every class can carry it on straight.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.points import RawPoints
from cliquewise.inference.mixture.cases import scored
from cliquewise.inference.protocol import Rows
from cliquewise.model.bins import Bins
from cliquewise.model.mixture import Classes, Scale
from cliquewise.model.variable import Variable

Pair = tuple[int, int]  # by place among the factors

_LEVEL = 0.05  # the chance of any product for a number that depends on none
_MOST_PRODUCTS = 8  # each takes a row and a column of every class's covariance
_MOST_FACTORS = 20  # for one number: those most correlated with it
_MOST_STATES = 6  # of a label whose states are factors; each state of a longer one has few rows
_MOST_GAPS = 0.1  # of a factor, since a product that is unknown tells nothing
_ROWS_TO_CHOOSE = 10_000  # a product that so many rows do not show is too slight to matter
_FURTHEST_SCORE = 4.0  # a factor counts as no further out, so that a wild one does not swamp its row

_ENDS = np.array([-1.0, 1.0]) * _FURTHEST_SCORE**2
_BINS = Bins("number", (), (_ENDS[0],), (_ENDS[1],), (0.0,), 0.0)
_SCALE = Scale(_ENDS, _ENDS, np.empty(0), False, _BINS)  # a product is its own score


def _factors(classes: Classes, table: EncodedTable) -> np.ndarray:
    """(rows, factors): the numbers' scores, and then 1 or -1 for the states of short labels. NaN for a gap."""
    rows = scored(classes, Rows.of(table))[0]
    columns = [rows.scores.clip(-_FURTHEST_SCORE, _FURTHEST_SCORE)]
    for member, card in enumerate(classes.cards):
        if member not in classes.scales and 1 < card <= _MOST_STATES:
            levels = rows.levels[:, member, None]
            states = np.arange(card if card > 2 else 1)
            columns.append(np.where(levels < 0, np.nan, np.where(levels == states, 1.0, -1.0)))
    return np.hstack(columns)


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
    if not classes.scales:
        return []
    table = table.take(np.arange(0, table.rows, table.rows // _ROWS_TO_CHOOSE + 1))
    factors = _factors(classes, table)
    unknown = np.isnan(factors)
    factors = np.nan_to_num(factors)
    usable = np.flatnonzero(unknown.mean(axis=0) <= _MOST_GAPS)
    found: dict[Pair, float] = {}
    for number, member in enumerate(classes.scales):
        known = ~unknown[:, number]
        others = usable[usable != number]
        has_gaps = (table.codes[member] == gap_code(table.codes)).any()
        if not has_gaps or not others.size or known.sum() <= 2 * _MOST_FACTORS:
            continue
        target = factors[known, number]
        strengths = np.abs((target - target.mean()) @ factors[known])[others]
        others = np.sort(others[np.argsort(-strengths, kind="stable")[:_MOST_FACTORS]])
        statistics = np.triu(_evidence(target, factors[known][:, others]))
        statistics[others >= len(classes.scales)] = 0  # classes follow two labels exactly
        threshold = -ndtri(_LEVEL / (others.size * (others.size + 1)))
        for first, second in np.argwhere(statistics > threshold):
            pair = (int(others[first]), int(others[second]))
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
    factors = _factors(classes, table)
    products = {
        len(table.variables) + at: RawPoints(factors[:, first] * factors[:, second])
        for at, (first, second) in enumerate(pairs)
    }
    return replace(
        table,
        variables=table.variables + (Variable("product", ("any",), _BINS),) * len(pairs),
        codes=np.vstack([table.codes, np.zeros((len(pairs), table.rows), table.codes.dtype)]),
        raw_points={**table.raw_points, **products},
    )
