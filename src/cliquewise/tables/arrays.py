"""Encode an array of small integers with numpy alone: it needs little more than to be transposed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.weights import checked_weights, is_distribution
from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import parallel_map, spans
from cliquewise.tables.limits import FEW_VALUES, are_few_numbers, check_width
from cliquewise.tables.options import TableOptions
from cliquewise.tables.schema.codes import FEWEST_CODES, find_codes, sample_rows

_OPTIONS_WITHOUT_EFFECT = {"weights", "missing", "binning", "min_count"}  # on the states of few integers and no gaps
_MAY_MARK_GAPS = (97, 98, 99)  # far above the other values
_TILE_COLUMNS = 256
_TILE_ROWS = 256
_TASK_CELLS = 4_000_000
_SAMPLE_ROWS = 512


def encode_small_integers(array: Any, options: TableOptions) -> EncodedTable | None:
    """What the general encoder would give, or None if this is no such array or some column needs its rules."""
    if type(array) not in (np.ndarray, np.memmap) or array.ndim != 2 or array.dtype.kind not in "biu":
        return None
    weights = options.get("weights")
    if not len(array) or not options.keys() <= _OPTIONS_WITHOUT_EFFECT or isinstance(weights, str):
        return None
    weights = None if weights is None else checked_weights(weights, len(array))
    rows, width = array.shape
    check_width(width)
    if rows <= FEW_VALUES or not width or (weights is not None and not weights.all()):
        return None
    boolean = array.dtype == bool
    codes = np.empty((width, rows), np.uint8)
    height = max(_TILE_ROWS, _TASK_CELLS // width // _TILE_ROWS * _TILE_ROWS)
    if not all(parallel_map(lambda span: _transpose(array, codes, *span), spans(rows, height))):
        return None
    step = max(1, _TASK_CELLS // rows)
    blocks = parallel_map(lambda span: _renumber(codes[span[0] : span[1]]), spans(width, step))
    variables = []
    reports = []
    counted = rows if weights is None else min(rows, weights.sum())
    kind = "boolean" if boolean else "integer"
    for position, labels in enumerate(labels for block in blocks for labels in block):
        if not are_few_numbers(len(labels), counted) or labels[-1] in _MAY_MARK_GAPS:
            return None
        name = f"x{position}"
        states = tuple(map(bool, labels)) if boolean else labels
        variables.append(Variable(name, states, ordered=not boolean, counted=len(labels) > 2))
        reports.append(ColumnReport(name, kind, len(labels), 0, ""))
    if _has_codes(variables, codes, weights):
        return None
    return EncodedTable(tuple(variables), codes, weights, tuple(reports))


def _has_codes(variables: Sequence[Variable], codes: np.ndarray, weights: np.ndarray | None) -> bool:
    """Whether the numbers of some column are only labels."""
    candidates = [at for at, variable in enumerate(variables) if len(variable.states) >= FEWEST_CODES]
    if not candidates or is_distribution(weights):
        return False
    rows = sample_rows(codes.shape[1], len(variables), weights)

    def sampled(position: int) -> tuple[np.ndarray, np.ndarray]:
        states = codes[position, rows].astype(int)
        return states, np.array(variables[position].states, float)[states]

    return bool(find_codes(variables, candidates, sampled))


def _transpose(array: np.ndarray, codes: np.ndarray, start: int, stop: int) -> bool:
    """Copy some rows, in tiles that stay in the cache. False if a value does not fit in a byte."""
    tall = max(_TILE_ROWS, _TILE_ROWS * _TILE_COLUMNS // array.shape[1])
    for top, bottom in spans(stop - start, tall):
        band = array[start + top : start + bottom]
        if band.dtype not in (np.uint8, bool):
            if not 0 <= np.bitwise_or.reduce(band, axis=None) <= 255:
                return False
            band = band.astype(np.uint8)
        for left, right in spans(array.shape[1], _TILE_COLUMNS):
            codes[left:right, start + top : start + bottom] = np.copy(band[:, left:right], order="K").T
    return True


def _renumber(codes: np.ndarray) -> list[tuple[int, ...]]:
    """The values of each column. Its cells become positions among them."""
    lows = codes.min(axis=1)
    highs = codes.max(axis=1)
    spreads = highs - lows
    if lows.any():
        codes -= lows[:, None]
    # A sample usually shows every value between the ends, which saves counting the whole column.
    complete = spreads <= 1
    if (doubtful := ~complete & (spreads < 32)).any():
        seen = np.bitwise_or.reduce(np.uint32(1) << codes[doubtful, :_SAMPLE_ROWS], axis=1)
        complete[doubtful] = np.bitwise_count(seen) == spreads[doubtful] + 1
    labels = []
    for column, (low, high, done) in enumerate(zip(lows.tolist(), highs.tolist(), complete.tolist())):
        if done:
            labels.append(tuple(range(low, high + 1)))
            continue
        present = np.bincount(codes[column]) > 0
        if not present.all():
            codes[column] = (np.cumsum(present) - 1).astype(np.uint8).take(codes[column])
        labels.append(tuple((np.flatnonzero(present) + low).tolist()))
    return labels
