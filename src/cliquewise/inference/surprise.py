"""How odd each cell is, given the rest of its row."""

from __future__ import annotations

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows

_SUSPECT = 7.0  # nats: such a cell is hidden when the others of its row are judged
_MOST_SUSPECTS = 2
_LEAST_CHANCE = 1e-300
_NATS_A_RANGE = 10.0  # for the logarithm of how many times the training range a value lies outside it
_NEVER_SEEN = 10.0  # nats, beyond those of one row in the sample


def _column(model: CompiledModel, rows: Rows, member: int) -> np.ndarray:
    """For rows that have the cell."""
    variable, codes, others = model.variables[member], rows.codes[member], rows.hiding(member)
    points = rows.points[member] if variable.bins else np.full(codes.size, np.nan)
    chances, numbers, outside = np.ones(codes.size), ~np.isnan(points), np.zeros(codes.size)
    if variable.bins and numbers.any():
        chances[numbers] = model.engine.tails(others.take(numbers), member, variable, points[numbers])
        low, high = variable.bins.lows[0], variable.bins.highs[-1]
        outside[numbers] = np.maximum(np.maximum(low - points[numbers], points[numbers] - high), 0) / (high - low or 1)
    if not numbers.all():
        table = model.engine.posteriors(others.take(~numbers), [member])[0]
        own = table[np.arange(len(table)), codes[~numbers], None]
        rarer = own if variable.bins else table * (table <= own * (1 + 1e-9))
        chances[~numbers] = np.where(np.isnan(own[:, 0]), np.nan, rarer.sum(axis=1))
    return np.asarray(-np.log(chances.clip(_LEAST_CHANCE, 1)) + _NATS_A_RANGE * np.log1p(outside.clip(0, 1e300)))


def _without(rows: Rows, hidden: np.ndarray) -> Rows:
    points = {member: np.where(hidden[member], np.nan, values) for member, values in rows.points.items()}
    return Rows(np.where(hidden, rows.codes.dtype.type(gap_code(rows.codes)), rows.codes), points)


def surprises(model: CompiledModel, rows: Rows, unseen: np.ndarray) -> np.ndarray:
    """(variables, rows): -ln of the chance of a value at least so odd. NaN for a gap. `rows` has all its points."""
    found, known = np.full(rows.codes.shape, np.nan), rows.codes != gap_code(rows.codes)
    hidden, waiting = np.zeros(known.shape, bool), np.arange(known.shape[1])
    for _ in range(_MOST_SUSPECTS + 1):
        for member in range(len(found)):
            if (own := waiting[known[member, waiting] & ~hidden[member, waiting]]).size:
                found[member, own] = _column(model, _without(rows.take(own), hidden[:, own]), member)
        open_cells = np.where(hidden[:, waiting], 0, np.nan_to_num(found[:, waiting]))
        suspect = open_cells.max(axis=0, initial=0) > _SUSPECT
        waiting = waiting[suspect]
        hidden[open_cells.argmax(axis=0)[suspect], waiting] = True
    return np.where(unseen, np.log(model.record.rows or 1e4) + _NEVER_SEEN, found + 0.0)
