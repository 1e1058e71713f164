"""Test a pair inside strata, from its table of counts: a Mantel-Haenszel test that allows for rare cells."""

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.evidence import skewed_gain
from cliquewise.kernels.jit import helper, kernel

_NO_VARIANCE = 1e-9
# The logarithms of a cell's expected count at which `cell_moments` is tabulated.
LEAST_LOG_COUNT = -12.0
LOG_COUNT_STEP = 0.25


class Tables(NamedTuple):
    """A batch of tables, each with a pair's two ends last."""

    counts: np.ndarray  # flat, end to end
    members: np.ndarray  # (tables, most members), padded with -1
    modifiers: np.ndarray  # the same shape: the conditions by whose states the association may change
    cards: np.ndarray  # of each variable, with any state for its gaps
    valued: np.ndarray  # its states without that one: a row with a gap in any member is left out


class Tails(NamedTuple):
    cell_moments: np.ndarray  # (steps, 2): the mean and variance of twice the gain of a Poisson count
    skew_factor: float  # of the weights
    extra_skew: float


class StrataScratch(NamedTuple):
    sums: np.ndarray  # (3, largest pair's cells): observed less expected, its variance and its third moment
    margins: np.ndarray  # (2, most states)
    result: np.ndarray  # gain, degrees of freedom, information


@helper
def _add_stratum(table: np.ndarray, down: int, across: int, stride: int, scratch: StrataScratch) -> None:
    rows = scratch.margins[0]
    columns = scratch.margins[1]
    for column in range(across):
        columns[column] = 0.0
    total = 0.0
    for row in range(down):
        rows[row] = 0.0
        for column in range(across):
            rows[row] += table[row * stride + column]
            columns[column] += table[row * stride + column]
        total += rows[row]
    if total <= 0:
        return
    # Weighted rows can sum to less than one.
    size = total * total / max(total - 1, total / 2)
    for row in range(down):
        p = rows[row] / total
        for column in range(across if p > 0 else 0):
            q = columns[column] / total
            variance = size * p * (1 - p) * q * (1 - q)
            scratch.sums[0, row * across + column] += table[row * stride + column] - total * p * q
            scratch.sums[1, row * across + column] += variance
            scratch.sums[2, row * across + column] += variance * abs((1 - 2 * p) * (1 - 2 * q))


@helper
def _judge(down: int, across: int, tails: Tails, scratch: StrataScratch) -> None:
    """From the sums over strata to a gain that is half a chi-squared, by Satterthwaite's matching of two moments."""
    rows = scratch.margins[0]
    columns = scratch.margins[1]
    for column in range(across):
        columns[column] = 0.0
    information = 0.0
    for row in range(down):
        rows[row] = 0.0
        for column in range(across):
            rows[row] += scratch.sums[1, row * across + column]
            columns[column] += scratch.sums[1, row * across + column]
        information += rows[row]
    gain = mean = spread = freedom = 0.0
    for cell in range(down * across):
        variance = scratch.sums[1, cell]
        if variance > _NO_VARIANCE:
            # These weights sum to the degrees of freedom.
            weight = (1 - rows[cell // across] / information) * (1 - columns[cell % across] / information)
            skew = scratch.sums[2, cell] / (variance * math.sqrt(variance)) * tails.skew_factor + tails.extra_skew
            step = (-2 * math.log(max(skew, 1e-9)) - LEAST_LOG_COUNT) / LOG_COUNT_STEP
            moments = tails.cell_moments[int(min(max(step + 0.5, 0), len(tails.cell_moments) - 1))]
            gain += weight * skewed_gain(scratch.sums[0, cell] / math.sqrt(variance), skew)
            mean += weight * moments[0]
            spread += weight * moments[1]
            freedom += weight
    scale = max(spread / (2 * mean), 1.0) if freedom > 1.5 else 1.0
    scratch.result[0] = gain / scale
    scratch.result[1] = max(mean / scale, 1.0) if freedom > 1.5 else np.float64(freedom > 0)
    scratch.result[2] = information


@helper
def _test(tables: Tables, index: int, start: int, group: tuple[int, int], tails: Tails, scratch: StrataScratch) -> int:
    """Judge the strata in which the member at group[0] has the state group[1]; all, for -1. Returns the cells."""
    members = tables.members[index]
    size = 0
    cells = 1
    for member in members:
        if member >= 0:
            size += 1
            cells *= tables.cards[member]
    a = members[size - 2]
    b = members[size - 1]
    pair_cells = tables.cards[a] * tables.cards[b]
    for kind in range(3):
        for cell in range(pair_cells):
            scratch.sums[kind, cell] = 0.0
    for stratum in range(cells // pair_cells):
        table = tables.counts[start + stratum * pair_cells : start + (stratum + 1) * pair_cells]
        total = 0.0
        for count in table:
            total += count
        wanted = total > 0
        rest = stratum
        for place in range(size - 3 if wanted else -1, -1, -1):
            state = rest % tables.cards[members[place]]
            rest //= tables.cards[members[place]]
            wanted = wanted and state < tables.valued[members[place]] and (place != group[0] or state == group[1])
        if wanted:
            _add_stratum(table, tables.valued[a], tables.valued[b], tables.cards[b], scratch)
    _judge(tables.valued[a], tables.valued[b], tails, scratch)
    return cells


@kernel
def test_in_strata(tables: Tables, tails: Tails, scratch: StrataScratch, out: np.ndarray) -> None:
    """For each table: the gain, freedom and information of a common association, then the gain and freedom of its
    change with the modifier that changes it most.
    """
    start = 0
    for index in range(len(out)):
        cells = _test(tables, index, start, (-1, 0), tails, scratch)
        for field in range(5):
            out[index, field] = scratch.result[field] if field < 3 else 0.0
        best = 0.0
        for place in range(tables.members.shape[1]):
            if not tables.modifiers[index, place]:
                continue
            gain = -out[index, 0]
            freedom = -out[index, 1]
            for state in range(tables.valued[tables.members[index, place]]):
                _test(tables, index, start, (place, state), tails, scratch)
                gain += scratch.result[0]
                freedom += scratch.result[1]
            freedom = max(freedom, 1.0)
            excess = (2 * gain - freedom) / math.sqrt(freedom)
            if excess > best:
                best = excess
                out[index, 3] = gain
                out[index, 4] = freedom
        start += cells
