"""Each number's scale and shared values, and the labels that shift the numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from cliquewise.data.encoded import EncodedTable
from cliquewise.inference.mixture.cases import Scored, scored
from cliquewise.inference.protocol import Rows
from cliquewise.model.bins import Bins
from cliquewise.model.mixture import ORDINARY, Classes, Scale

_ATOM_SHARE, _ATOM_ROWS = 0.12, 8  # of the rows; at least so many
_ATOM_OVER_NEIGHBOURS = 2.5
_END_SHARE, _END_OVER_NEIGHBOURS = 0.02, 6
_FEWEST_ORDINARY = 5  # distinct values
_MOST_KNOTS = 200
_MOST_SHIFTS = 300  # joint states of the shifters: a question that leaves them all open costs so many times more
_LEAST_SHIFT = 0.04  # nats a row
_ROWS_TO_CHOOSE_SHIFTERS = 20_000


def _atoms(counts: np.ndarray) -> np.ndarray:
    """Which values many rows share, and many more than share the values beside them."""
    beside = np.convolve(counts, [1, 1, 0, 1, 1], "full")[2:-2] / np.convolve(counts > -1, [1, 1, 0, 1, 1], "full")[
        2:-2
    ].clip(1)
    heavy = counts >= max(_ATOM_SHARE * counts.sum(), _ATOM_ROWS)
    heavy &= counts >= _ATOM_OVER_NEIGHBOURS * beside
    # A pile at an end, such as at zero or at a cap, is another kind of value even where it is small.
    piled = (counts >= max(_END_SHARE * counts.sum(), _ATOM_ROWS)) & (counts >= _END_OVER_NEIGHBOURS * beside)
    heavy[[0, -1]] |= piled[[0, -1]]
    return heavy & (np.count_nonzero(~heavy) >= _FEWEST_ORDINARY)


def fit_scale(points: np.ndarray, weights: np.ndarray, bins: Bins, gap_state: bool) -> Scale:
    """A value on a grid stands for all that round to it, so the knots lie halfway between values."""
    known = np.isfinite(points) & (weights > 0)
    values, places = np.unique(points[known], return_inverse=True) if known.any() else (np.zeros(1), np.zeros(1, int))
    counts = np.bincount(places, weights[known]) if known.any() else np.ones(1)
    atoms = _atoms(counts)
    shared, values, counts = values[atoms], values[~atoms], counts[~atoms]
    total, gaps = counts.sum(), np.diff(values)
    half = (bins.grain or bins.step or (gaps.min() if gaps.size else max(abs(values[0]), 1) * 1e-3)) / 2
    knots = int(np.clip(math.sqrt(total) * 0.8, 4, _MOST_KNOTS))
    reach, below = -ndtri(min(1 / (total + 1), 0.2)), np.cumsum(counts) / total
    wanted = np.concatenate(
        [ndtr(np.linspace(-reach, reach, knots // 2 + 2)[1:-1]), np.arange(1, knots // 2) / (knots // 2)]
    )
    after = np.unique(np.interp(wanted, below, np.arange(values.size)).round().astype(int))
    after = after[after < values.size - 1]
    ends = np.concatenate([[values[0] - half], values[after] + gaps[after] / 2, [values[-1] + half]])
    scores = ndtri((np.concatenate([[0], below[after], [1]]) * total + 0.3) / (total + 0.6))
    rising = (np.diff(ends, prepend=-np.inf) > 0) & (np.diff(scores, prepend=-np.inf) > 1e-9)
    return Scale(ends[rising], scores[rising], shared, gap_state, bins)


def fit_scales(table: EncodedTable, weights: np.ndarray) -> dict[int, Scale]:
    return {
        position: fit_scale(table.points[position], weights, each.bins, None in each.states)
        for position, each in enumerate(table.variables)
        if each.bins is not None
    }


def training_rows(classes: Classes, table: EncodedTable, rng: np.random.Generator) -> Scored:
    """Values on a grid are spread over their step, or a class could shrink onto one of them."""
    points: Mapping[int, np.ndarray] = {position: table.points[position] for position in classes.scales}
    rows = scored(classes, Rows(table.codes, points))[0]
    for number, (position, scale) in enumerate(classes.scales.items()):
        bins = table.variables[position].bins
        assert bins is not None
        spread = points[position] + (bins.grain or bins.step) * (rng.random(table.rows) - 0.5)
        scores = scale.scored(spread.clip(scale.values[0], scale.values[-1]))[0]
        rows.scores[:, number] = np.where(rows.levels[:, position] == ORDINARY, scores, np.nan)
    return rows


def with_shifters(classes: Classes, rows: Scored, weights: np.ndarray) -> Classes:
    """Choose them one at a time, by what each adds to a single normal law for the room that it takes."""
    levels, count = classes.levels, len(classes.scales)
    if not count:
        return classes
    some = slice(None, None, len(rows) // _ROWS_TO_CHOOSE_SHIFTERS + 1)
    weights, codes, size = weights[some] / weights[some].sum(), rows.levels[some], weights.sum()
    left, chosen = np.nan_to_num(rows.scores[some]), list[int]()

    def without(position: int) -> np.ndarray:
        groups = codes[:, position] + 1
        means = np.array([np.bincount(groups, weights * each) for each in left.T]) / np.bincount(groups, weights).clip(
            1e-300
        )
        return np.asarray(left - means.T[groups])

    def volume(values: np.ndarray) -> float:
        values = values - weights @ values
        return float(np.linalg.slogdet((values.T * weights) @ values + 1e-4 * np.eye(count))[1] / 2)

    waiting = [at for at, card in enumerate(levels) if 1 < card <= _MOST_SHIFTS and (codes[:, at] < 0).mean() < 0.2]
    while waiting := [at for at in waiting if at not in chosen and levels[[*chosen, at]].prod() <= _MOST_SHIFTS]:
        now = volume(left)
        gains = {at: now - volume(without(at)) - (levels[at] - 1) * count / size for at in waiting}
        if waiting := [at for at in waiting if gains[at] > _LEAST_SHIFT]:
            chosen.append(max(waiting, key=lambda at: gains[at] / math.log(levels[at] + 1)))
            left = without(chosen[-1])
    return replace(classes, shifters=tuple(sorted(chosen)))
