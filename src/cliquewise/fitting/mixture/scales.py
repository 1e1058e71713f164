"""Each number's scale and shared values, and the training rows as scores."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtr, ndtri

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.weights import are_repeats
from cliquewise.inference.mixture.cases import Scored, scored
from cliquewise.inference.protocol import Rows
from cliquewise.model.bins import Bins
from cliquewise.model.mixture import ORDINARY, Classes, Scale
from cliquewise.model.rarity import avoiding, blurred, is_rare
from cliquewise.model.wild import tame_range

# A shared value, or atom, is one that no smooth law would pile so many rows on.
_ATOM_ROWS = 8
_ATOM_SHARE = 0.12
_ATOM_OVER_NEIGHBOURS = 2.5  # times the mean count of the two values on each side
# A pile at an end, such as at zero or at a cap, is another kind of value even where it is small.
_END_SHARE = 0.02
_END_OVER_NEIGHBOURS = 6
_FEWEST_ORDINARY = 5  # distinct values; with fewer left there would be no scale, so none is an atom

_KNOTS_A_ROOT = 0.8  # times the square root of the rows: more would follow their noise
_FEWEST_KNOTS = 4
_MOST_KNOTS = 200
_ROWS_PAST_AN_END = 0.3  # imagined, so that the ends have finite scores
_WIDTH_OF_ONE_VALUE = 1e-3  # of its size, for a column that has no other


def _atoms(counts: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Which values many rows share, and many more than share the values beside them."""
    window = [1, 1, 0, 1, 1]
    neighbours = np.convolve(np.ones(counts.size), window)[2:-2]
    beside = np.convolve(counts, window)[2:-2] / neighbours.clip(1)
    heavy = (counts >= _ATOM_SHARE * counts.sum()) & (counts >= _ATOM_OVER_NEIGHBOURS * beside)
    piled = (counts >= _END_SHARE * counts.sum()) & (counts >= _END_OVER_NEIGHBOURS * beside)
    heavy[[0, -1]] |= piled[[0, -1]]
    heavy &= (counts >= _ATOM_ROWS) & ~is_rare(subjects)
    return np.asarray(heavy & (np.count_nonzero(~heavy) >= _FEWEST_ORDINARY))


def _knots(values: np.ndarray, counts: np.ndarray, grain: float) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a scale, as values and the rows below each.

    They lie at even steps of rank and, in the tails, of score. A value on a grid stands for all that round to it, so
    the knots lie halfway between values.
    """
    total = counts.sum()
    gaps = np.diff(values)
    if grain:
        half = grain / 2
    elif gaps.size:
        half = gaps.min() / 2
    else:
        half = max(abs(values[0]), 1) * _WIDTH_OF_ONE_VALUE / 2
    steps = int(np.clip(_KNOTS_A_ROOT * math.sqrt(total), _FEWEST_KNOTS, _MOST_KNOTS)) // 2
    reach = -ndtri(min(1 / (total + 1), 0.2))
    wanted = np.concatenate([ndtr(np.linspace(-reach, reach, steps + 2)[1:-1]), np.arange(1, steps) / steps])
    shares = np.cumsum(counts) / total
    after = np.unique(np.interp(wanted, shares, np.arange(values.size)).round().astype(int))
    after = after[after < values.size - 1]
    # Half a step may be too small for a float to show.
    first = min(values[0] - half, np.nextafter(values[0], -np.inf))
    last = max(values[-1] + half, np.nextafter(values[-1], np.inf))
    knots = np.concatenate([[first], values[after] + gaps[after] / 2, [last]])
    return knots, np.concatenate([[0], shares[after], [1]]) * total


def fit_scale(points: np.ndarray, weights: np.ndarray, subjects: np.ndarray, bins: Bins, gap_state: bool) -> Scale:
    """The scale of one column, whose rows have these weights, and each stand for so many subjects.

    It owes nothing to a wild value, and holds no value that few subjects have.
    """
    known = np.isfinite(points) & (weights > 0)
    if not known.any():
        return fit_scale(np.zeros(1), np.ones(1), np.ones(1), bins, gap_state)
    values, places = np.unique(points[known], return_inverse=True)
    counts = np.bincount(places, weights[known])
    holders = np.bincount(places, subjects[known])
    atoms = _atoms(counts, holders)
    low, high = tame_range(values[~atoms], holders[~atoms])
    ordinary = ~atoms & (low <= values) & (values <= high)

    grain = bins.grain or bins.step
    stand_ins, places = np.unique(blurred(values[ordinary], holders[ordinary], grain), return_inverse=True)
    knots, rows_below = _knots(stand_ins, np.bincount(places, counts[ordinary]), grain)
    # The stand-ins lie a little inside the real range, so the tails are left room for the rows outside it.
    below = _ROWS_PAST_AN_END + counts[ordinary & (values < knots[0])].sum()
    above = _ROWS_PAST_AN_END + counts[ordinary & (values > knots[-1])].sum()
    scores = ndtri((below + rows_below) / (below + rows_below[-1] + above))
    knots = np.maximum.accumulate(avoiding(knots, values, is_rare(holders), 0.0))
    rising = (np.diff(knots, prepend=-np.inf) > 0) & (np.diff(scores, prepend=-np.inf) > 1e-9)
    return Scale(knots[rising], scores[rising], values[atoms], gap_state, bins)


def _subjects(table: EncodedTable) -> np.ndarray:
    """How many subjects each row stands for: one, unless its weight is a count of rows."""
    if table.design is None and are_repeats(table.weights):
        return table.row_weights
    return np.ones(table.rows)


def fit_scales(table: EncodedTable) -> dict[int, Scale]:
    """By position, the scale of each variable that has bins."""
    return {
        position: fit_scale(table.points[position], table.row_weights, _subjects(table), each.bins, None in each.states)
        for position, each in enumerate(table.variables)
        if each.bins is not None
    }


def training_rows(classes: Classes, table: EncodedTable, rng: np.random.Generator) -> Scored:
    """The rows as EM reads them. A wild value is unknown.

    Values on a grid are spread over their step, or a class could shrink onto one of them.
    """
    rows = Rows.of(table)
    cases = scored(classes, rows)[0]
    for number, (position, scale) in enumerate(classes.scales.items()):
        points = rows.points[position]
        tame = (cases.levels[:, position] == ORDINARY) & np.isfinite(points)
        if tame.any():
            values, places = np.unique(points[tame], return_inverse=True)
            low, high = tame_range(values, np.bincount(places, _subjects(table)[tame]))
            tame &= (low <= points) & (points <= high)
        spread = points + (scale.bins.grain or scale.bins.step) * (rng.random(table.rows) - 0.5)
        cases.scores[:, number] = np.where(tame, scale.scored(spread)[0], np.nan)
    return cases
