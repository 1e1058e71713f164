"""Find where a column's numbers lie: noisy histograms, first on a fixed grid, and then finer where the rows are."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cliquewise.model.bins import DAY, YEAR
from cliquewise.model.rarity import on_grid
from cliquewise.privacy.accounts import Noisy

Histogram = Callable[[np.ndarray], Noisy]  # from cuts, the count of each interval; the outer two have no end

_USUAL_REFINEMENTS = 2
MOST_REFINEMENTS = 6  # for values that crowd far from 0, as the seconds of one month do
_PARTS = 12  # at most, that a piece is split into
_ROUND_DIGITS = (1, 2, 5)
_POWERS = range(-12, 16)  # of ten; whole numbers past these are not exact
_DECADES = range(-29, 29)  # from 1970: the years that nanoseconds can count
_ABOVE_ZERO = math.ulp(0)

# In deviations of the noise.
_SURE = 5.0  # sets the ends of a range: of 200 empty cells, one passes in a run in 17,000
FAINTEST_END = 3.3  # of a cell beside those: an empty one passes once in 2,000
_STANDS_OUT = 4.0
_LIKELY = 2.0
_ROWS_A_PART = 2.0

# As shares of the rows.
_SPLIT_AT_FIRST = 1 / 40
_SPLIT_LATER = 1 / 5
_LEAST_KEPT = 0.8  # finer pieces that show fewer have lost the rest in the noise


@dataclass(frozen=True, eq=False)
class Pieces:
    """Piece i holds the points from edges[i] up to, but without, edges[i + 1]."""

    edges: np.ndarray
    counts: np.ndarray  # noisy; 0 where they cannot be told from it
    grain: float  # of which the edges, and the values, are multiples; or 0
    deviation: float

    @property
    def lows(self) -> np.ndarray:
        return self.edges[:-1]

    @property
    def highs(self) -> np.ndarray:
        """The highest value of each piece."""
        if self.grain:
            return on_grid(self.edges[1:] - self.grain, self.grain)
        return np.nextafter(self.edges[1:], -np.inf)


def _snapped(points: Sequence[float] | np.ndarray, grain: float) -> np.ndarray:
    return np.unique(on_grid(np.array(points, float), grain))


def _fixed_grid(kind: str, grain: float) -> np.ndarray:
    """Edges that depend on no row: decades for dates, and otherwise 1, 2, 5, 10 and so on, either side of 0."""
    if kind in ("date", "datetime"):
        return _snapped([10 * YEAR * decade for decade in _DECADES], DAY)
    if kind == "time":
        return np.arange(0, DAY + 1, 3 * 3600)
    sizes = [float(f"{digit}e{power}") for power in _POWERS for digit in _ROUND_DIGITS]
    return _snapped([*(-size for size in sizes), 0, grain or _ABOVE_ZERO, *sizes], grain)


def inner_edges(low: float, high: float, kind: str, grain: float, parts: float = _PARTS) -> np.ndarray:
    """The round points that split a piece into about so many parts. There are none where it holds one value."""
    unit = 1.0 if kind == "number" else grain
    if kind in ("date", "datetime") and high - low > parts * DAY:
        unit = DAY
    least = max((high - low) / parts, grain) / unit
    if least * unit < max(abs(low), abs(high)) * 1e-13 or least < 10.0 ** _POWERS[0]:  # floats hold no more
        return np.empty(0)
    power = math.floor(math.log10(least) + 1e-9)
    steps = [float(f"{digit}e{power}") for digit in (*_ROUND_DIGITS, 10)]
    step = unit * next(each for each in steps if each >= least * (1 - 1e-9))
    points = _snapped(np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step, step)
    return points[(low < points) & (points < high)]


def _merged(edges: np.ndarray, noisy: Noisy, grain: float, fixed: np.ndarray) -> Pieces:
    """Cells that do not stand out join until they do."""
    clear = noisy.counts >= _STANDS_OUT * noisy.deviation
    starts = [0]
    for at in range(1, noisy.counts.size):
        run = noisy.counts[starts[-1] : at]
        if clear[at] or edges[at] in fixed or run.sum() >= _STANDS_OUT * noisy.deviation * run.size**0.25:
            starts.append(at)
    counts = np.add.reduceat(noisy.counts, starts)
    lengths = np.diff([*starts, noisy.counts.size])
    counts[counts < _LIKELY * noisy.deviation * np.sqrt(lengths)] = 0
    return Pieces(edges[[*starts, -1]], counts, grain, noisy.deviation)


def _first_edges(bounds: tuple[float, float], kind: str, grain: float) -> np.ndarray:
    low, high = bounds
    end = high + grain if grain else math.nextafter(high, math.inf)
    zero = [point for point in (0, grain or _ABOVE_ZERO) if kind == "number" and low < point < end]
    return _snapped([low, *zero, *inner_edges(low, high, kind, grain), end], grain)


def occupied(noisy: Noisy) -> slice | None:
    """From the first cell that surely has rows to the last, with their neighbours that stand out."""
    sure = np.flatnonzero(noisy.counts > _SURE * noisy.deviation)
    if not sure.size:
        return None
    faint = np.flatnonzero(noisy.counts <= FAINTEST_END * noisy.deviation)
    start = faint[faint < sure[0]].max(initial=-1) + 1
    return slice(start, faint[faint > sure[-1]].min(initial=noisy.counts.size))


def _trimmed(pieces: Pieces) -> Pieces:
    """Without the empty pieces at either end."""
    filled = np.flatnonzero(pieces.counts)
    span = slice(filled[0], filled[-1] + 1)
    return replace(pieces, edges=pieces.edges[span.start : span.stop + 1], counts=pieces.counts[span])


@dataclass(frozen=True, eq=False)
class Line:
    """What is known of a column's points before they are counted."""

    kind: str
    grain: float  # of which they are multiples; or 0
    bounds: tuple[float, float] | None
    cuts: np.ndarray  # that no piece may cross

    def first_pieces(self, histogram: Histogram) -> Pieces | None:
        """Coarse ones that cover the bounds, or else most of the rows. None if the noise hides where those are."""
        kind, grain = self.kind, self.grain
        edges = _first_edges(self.bounds, kind, grain) if self.bounds else _fixed_grid(kind, grain)
        edges = np.union1d(edges, self.cuts[(edges[0] < self.cuts) & (self.cuts < edges[-1])])
        noisy = histogram(edges[1:-1])
        span = slice(0, noisy.counts.size) if self.bounds else occupied(noisy)
        if span is None:
            return None
        return _merged(edges[span.start : span.stop + 1], Noisy(noisy.counts[span], noisy.deviation), grain, self.cuts)

    def _split(self, pieces: Pieces, least: float, deviation: float) -> np.ndarray:
        """The edges once each piece of more than `least` rows is in as many parts as noise would leave clear."""
        edges = [pieces.edges]
        for (low, high), count in zip(pairwise(pieces.edges), pieces.counts):
            parts = min(count / (_ROWS_A_PART * deviation), _PARTS)
            if count > least and parts >= 2:
                edges.append(inner_edges(low, high, self.kind, self.grain, parts))
        return np.unique(np.concatenate(edges))

    def refined(self, pieces: Pieces, histogram: Histogram, deviation: float, total: float) -> Pieces:
        """Split the pieces that have many rows, again and again. `deviation` is of the histogram's noise."""
        rows = pieces.counts.sum()
        for level in range(MOST_REFINEMENTS):
            share = _SPLIT_AT_FIRST if level < _USUAL_REFINEMENTS else _SPLIT_LATER
            edges = self._split(pieces, share * total, deviation)
            if edges.size == pieces.edges.size:
                break
            # Without bounds, rows beyond the ends are counted apart, or they would look like a heap at each.
            counts = histogram(edges[1:-1]).counts if self.bounds else histogram(edges).counts[1:-1]
            finer = _merged(edges, Noisy(counts, deviation), self.grain, self.cuts)
            if finer.counts.sum() <= _LEAST_KEPT * rows:
                break
            pieces = finer if self.bounds else _trimmed(finer)
        return pieces
