"""Find where a column's numbers lie: noisy histograms, first on a fixed grid, and then finer where the rows are."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cliquewise.model.bins import DAY, YEAR
from cliquewise.model.rarity import on_grid
from cliquewise.privacy.accounts import Noisy

Histogram = Callable[[np.ndarray], Noisy]  # from cuts, the count of each interval; the outer two have no end

USUAL_LEVELS = 4  # histograms that a column's budget is planned for
MOST_LEVELS = 7  # for values that crowd far from 0, as the seconds of one month do
_PARTS = 12  # at most, that a piece is split into
_ROUND_DIGITS = (1, 2, 5)
_POWERS = range(-12, 16)  # of ten; whole numbers past these are not exact
_DECADES = range(-29, 29)  # from 1970: the years that nanoseconds can count
_ABOVE_ZERO = math.ulp(0)

# In deviations of the noise.
_SURE = 5.0  # sets the ends of a range: of 200 empty cells, one passes in a run in 17,000
_STANDS_OUT = 4.0
_LIKELY = 2.0
_WORTH_SPLITTING = 6.0

# As shares of the rows.
_SPLIT_AT_FIRST = 1 / 40
_SPLIT_LATER = 1 / 5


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


def inner_edges(low: float, high: float, kind: str, grain: float) -> np.ndarray:
    """The round points that split a piece. There are none where it holds one value."""
    unit = 1.0 if kind == "number" else grain
    if kind in ("date", "datetime") and high - low > _PARTS * DAY:
        unit = DAY
    least = max((high - low) / _PARTS, grain) / unit
    if least * unit < max(abs(low), abs(high)) * 1e-13 or least < 10.0 ** _POWERS[0]:  # floats hold no more
        return np.empty(0)
    power = math.floor(math.log10(least) + 1e-9)
    steps = [float(f"{digit}e{power}") for digit in (*_ROUND_DIGITS, 10)]
    step = unit * next(each for each in steps if each >= least * (1 - 1e-9))
    points = _snapped(np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step, step)
    return points[(low < points) & (points < high)]


def _merged(edges: np.ndarray, noisy: Noisy, grain: float, fixed: np.ndarray) -> tuple[Pieces, np.ndarray]:
    """Cells that do not stand out join until they do. Also returns which pieces are still one cell."""
    clear = noisy.counts >= _STANDS_OUT * noisy.deviation
    starts = [0]
    for at in range(1, noisy.counts.size):
        run = noisy.counts[starts[-1] : at]
        if clear[at] or edges[at] in fixed or run.sum() >= _STANDS_OUT * noisy.deviation * run.size**0.25:
            starts.append(at)
    counts = np.add.reduceat(noisy.counts, starts)
    lengths = np.diff([*starts, noisy.counts.size])
    counts[counts < _LIKELY * noisy.deviation * np.sqrt(lengths)] = 0
    return Pieces(edges[[*starts, -1]], counts, grain, noisy.deviation), lengths == 1


def _first_edges(bounds: tuple[float, float], kind: str, grain: float) -> np.ndarray:
    low, high = bounds
    end = high + grain if grain else math.nextafter(high, math.inf)
    zero = [point for point in (0, grain or _ABOVE_ZERO) if kind == "number" and low < point < end]
    return _snapped([low, *zero, *inner_edges(low, high, kind, grain), end], grain)


def find_pieces(
    histogram: Histogram, kind: str, grain: float, bounds: tuple[float, float] | None, cuts: np.ndarray, total: float
) -> Pieces | None:
    """Pieces that cover the bounds, or else most of the rows, and that cross none of the cuts.

    None if there are no bounds, and the noise hides where the rows are.
    """
    edges = _fixed_grid(kind, grain) if bounds is None else _first_edges(bounds, kind, grain)
    edges = np.union1d(edges, cuts[(edges[0] < cuts) & (cuts < edges[-1])])
    noisy = histogram(edges[1:-1])
    if bounds is None:
        sure = np.flatnonzero(noisy.counts > _SURE * noisy.deviation)
        if not sure.size:
            return None
        edges = edges[sure[0] : sure[-1] + 2]
        noisy = Noisy(noisy.counts[sure[0] : sure[-1] + 1], noisy.deviation)

    for level in range(1, MOST_LEVELS + 1):
        pieces, unmerged = _merged(edges, noisy, grain, cuts)
        filled = np.flatnonzero(pieces.counts)
        if bounds is None and filled.size:
            span = slice(filled[0], filled[-1] + 1)
            pieces = Pieces(pieces.edges[span.start : span.stop + 1], pieces.counts[span], grain, noisy.deviation)
            unmerged = unmerged[span]
        share = _SPLIT_AT_FIRST if level < USUAL_LEVELS - 1 else _SPLIT_LATER
        crowded = unmerged & (pieces.counts > max(_WORTH_SPLITTING * noisy.deviation, share * total))
        ends = [each for each, split in zip(pairwise(pieces.edges), crowded) if split]
        edges = np.unique(np.concatenate([pieces.edges, *(inner_edges(*each, kind, grain) for each in ends)]))
        if edges.size == pieces.edges.size or level == MOST_LEVELS:
            break
        noisy = histogram(edges[1:-1])
    return pieces
