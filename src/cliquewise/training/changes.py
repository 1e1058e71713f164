"""Places inside a number's bins at which a linked variable changes, so that the bin's one answer misleads."""

from collections.abc import Sequence

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.ranks import has_trend, mid_ranks
from cliquewise.model.variable import Variable

_LEAST_CHANGE = 1 / 3  # in a state's probability, or in a mean rank from 0 to 1; a steady trend gives less in a bin
_LEAST_STEP = 0.15  # the same, for a change that is a step, which no trend fits
_STEP_OVER_TREND = 15.0  # in chi-squared
_LEAST_CHI_SQUARED = 40.0  # chance gives as much at fewer than one place in a billion
_FEWEST_ROWS = 20  # on each side of a cut
_MOST_CUTS = 3  # of one number
_MOST_LABELS = 8  # of a neighbour: its commonest
_COARSE_PLACES = 200  # are tried first, since most numbers have no change
_NEAR = 3  # of those places, on each side of a cut, between which every value is then tried
_MOST_ROWS = 100_000  # to look at


def _marks(variable: Variable, counts: np.ndarray) -> np.ndarray:
    """(states, marks), from 0 to 1: an ordered state's rank, or else whether it is each of the commonest."""
    if not has_trend(variable):
        return np.arange(counts.size)[:, None] == np.argsort(-counts, kind="stable")[:_MOST_LABELS]
    if variable.states[-1] is None:
        return np.column_stack([np.append(mid_ranks(counts[:-1]), 0.5), np.arange(counts.size) == counts.size - 1])
    return mid_ranks(counts)[:, None]


def _trend_squares(sums: np.ndarray, firsts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(marks, bins): the sum of squares that a line in the normal score accounts for."""
    from scipy.special import ndtri

    weights, marks = np.diff(sums[:2], axis=2)
    scores = ndtri((firsts[:-1] + firsts[1:]) / (2 * firsts[-1]))
    parts = np.stack([weights, weights * scores, weights * scores**2, marks, marks * scores])
    rows, score, square, mark, product = np.add.reduceat(parts, edges[:-1], axis=2)
    return np.asarray((product - mark * score / rows) ** 2 / (square - score**2 / rows))


class Changes:
    """Finds them in a table's rows."""

    def __init__(self, table: EncodedTable) -> None:
        if table.rows > _MOST_ROWS:
            table = table.take(np.sort(np.random.default_rng(0).choice(table.rows, _MOST_ROWS, replace=False)))
        self._table = table
        self._marks = {}
        for position, (variable, codes) in enumerate(zip(table.variables, table.codes)):
            card = len(variable.states)
            self._marks[position] = _marks(variable, np.bincount(codes, table.weights, card)[:card]).astype(float)

    def _sums(self, rows: np.ndarray, firsts: np.ndarray, neighbours: Sequence[int]) -> np.ndarray:
        """(3, marks, places + 1): running totals of weight, of each mark and of its square, up to each place."""
        table = self._table
        places = np.repeat(np.arange(firsts.size), np.diff(firsts, append=rows.size))
        weights = None if table.weights is None else table.weights[rows]
        sums = []
        for neighbour in neighbours:
            marks = self._marks[neighbour].T
            width = marks.shape[1] + 1  # gaps are counted last, and dropped
            cells = places * width + np.minimum(table.codes[neighbour].take(rows), width - 1)
            counts = np.bincount(cells, weights, firsts.size * width).reshape(-1, width)[:, :-1].T
            sums.append(np.stack([np.ones_like(marks), marks, marks**2]) @ counts)
        totals = np.concatenate(sums, axis=1).cumsum(axis=2)
        return np.concatenate([np.zeros((*totals.shape[:2], 1)), totals], axis=2)

    @staticmethod
    def _clearest(sums: np.ndarray, firsts: np.ndarray, edges: np.ndarray, least_steps: np.ndarray) -> int | None:
        """The place with the clearest change among the bins that start at `edges`, if one is large and sure."""
        places = np.arange(sums.shape[2] - 1)
        bins = np.searchsorted(edges, places, "right") - 1
        starts = edges[bins]
        stops = edges[bins + 1]
        below = sums[:2, :, :-1] - sums[:2, :, starts]
        whole = sums[:, :, stops] - sums[:, :, starts]
        above = whole[:2] - below
        with np.errstate(divide="ignore", invalid="ignore"):
            change = above[1] / above[0] - below[1] / below[0]
            variance = whole[2] / whole[0] - (whole[1] / whole[0]) ** 2
            statistic = change**2 * below[0] * above[0] / (whole[0] * variance)
            is_step = statistic - _trend_squares(sums, firsts, edges)[:, bins] / variance > _STEP_OVER_TREND
        rows = np.minimum(firsts[:-1] - firsts[starts], firsts[stops] - firsts[:-1])
        usable = (rows >= _FEWEST_ROWS) & (np.minimum(below[0], above[0]) >= 1) & (variance > 1e-9)
        statistic = np.where(usable, statistic, 0)
        # Only a mark's best cut in each bin counts: the far end of any trend differs much from the rest.
        is_best = statistic == np.maximum.reduceat(statistic, edges[:-1], axis=1)[:, bins]
        statistic = np.where(
            is_best & (np.abs(change) >= np.where(is_step, least_steps[:, None], _LEAST_CHANGE)), statistic, 0
        ).max(axis=0)
        return int(statistic.argmax()) if statistic.max() > _LEAST_CHI_SQUARED else None

    def _cuts(self, position: int, rows: np.ndarray, firsts: np.ndarray, neighbours: Sequence[int]) -> list[int]:
        """Those of `firsts`, which are positions among the sorted rows, at which a new bin should start."""
        codes = self._table.codes[position].take(rows)
        bin_firsts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
        firsts = np.union1d(firsts, bin_firsts)
        sums = self._sums(rows, firsts, neighbours)
        firsts = np.append(firsts, rows.size)
        edges = np.append(np.searchsorted(firsts, bin_firsts), firsts.size - 1)
        # A binned neighbour's rank steps at its own cuts, however steady the trend.
        least = [_LEAST_CHANGE if self._table.variables[each].bins else _LEAST_STEP for each in neighbours]
        least_steps = np.repeat(least, [self._marks[each].shape[1] for each in neighbours])
        cuts: list[int] = []
        while len(cuts) < _MOST_CUTS:
            place = self._clearest(sums, firsts, edges, least_steps)
            if place is None:
                break
            cuts.append(int(firsts[place]))
            edges = np.union1d(edges, [place])
        return cuts

    def of(self, position: int, neighbours: Sequence[int]) -> list[float]:
        """The values of a binned number at which further bins should start, the clearest first."""
        points = self._table.points[position]
        rows = np.argsort(points)[: np.count_nonzero(points == points)]
        if rows.size < 2 * _FEWEST_ROWS or not neighbours:
            return []
        values = points[rows]
        distinct = np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)
        coarse = distinct[:: distinct.size // _COARSE_PLACES + 1]
        cuts = self._cuts(position, rows, coarse, neighbours)
        if cuts and coarse.size < distinct.size:
            apart = np.searchsorted(coarse, distinct)[:, None] - np.searchsorted(coarse, cuts)
            near = distinct[np.abs(apart).min(axis=1) <= _NEAR]
            cuts = self._cuts(position, rows, np.union1d(coarse, near), neighbours)
        return [float(values[cut]) for cut in cuts]
