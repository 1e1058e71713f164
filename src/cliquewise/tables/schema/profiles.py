"""How the values of a column lie inside its bins, and the step that they keep."""

import numpy as np

from cliquewise.model.bins import DAY, Profile

_KNOTS = 40  # of one bin
_MOST_TO_MEASURE = 1500  # of its values
_MOST_DECIMALS = 9
_FEWEST_FOR_A_COARSE_STEP = 8  # values, which would otherwise share a factor by chance


def column_grain(points: np.ndarray, kind: str) -> float:
    """The largest step of which every value is a multiple, or 0."""
    largest, probe = float(np.abs(points).max()), points[:: points.size // 200 + 1]
    for decimals in range(_MOST_DECIMALS + 1):
        if largest * 10**decimals >= 2**50:
            break
        if all((np.round(part * 10**decimals) / 10**decimals == part).all() for part in (probe, points)):
            shared = int(np.gcd.reduce(np.round(points * 10**decimals).astype(np.int64)))
            if points.size < _FEWEST_FOR_A_COARSE_STEP or not shared:
                return DAY if kind == "date" else 1 / 10**decimals
            return shared / 10**decimals
    return 0.0


def bin_profile(points: np.ndarray, counts: np.ndarray, chosen: np.ndarray, stand_ins: np.ndarray) -> Profile:
    """From a bin's distinct values, in order, and what stands in for those at the `chosen` positions.

    Each knot goes where the line is furthest from the rows. A value far from the others is far from the line, so it
    gets knots of its own and keeps its share.
    """
    counts = counts if counts.any() else np.ones(counts.size)
    ends = np.append(0, np.cumsum(counts)) / counts.sum()
    values = points.copy()
    values[chosen] = stand_ins
    kept = chosen if 2 * chosen.size <= _KNOTS else _telling(values, ends, chosen)
    shares = np.column_stack([ends[kept], ends[kept + 1]]).ravel()
    # Rounded, so that sums which were taken in another order give the same model. Halves cannot overflow.
    half_offset = float(f"{(values / 2 - values[0] / 2) @ np.diff(ends):.12g}")
    mean = float(np.clip(values[0] + half_offset + half_offset, values[0], values[-1]))
    return Profile(tuple(np.repeat(values[kept], 2).tolist()), tuple(np.round(shares, 10).tolist()), mean)


def knot_candidates(points: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Positions. Of very many values: some at even steps, the commonest, and those beside the widest gaps."""
    if points.size <= _MOST_TO_MEASURE:
        return np.arange(points.size)
    shares = np.round(counts / max(counts.sum(), 1e-300), 10)
    common = _largest(shares, 2 * _KNOTS)
    apart = _largest(np.diff(points / 2), 2 * _KNOTS)
    even = np.linspace(0, points.size - 1, _MOST_TO_MEASURE).astype(int)
    return np.unique(np.concatenate([even, common, apart, apart + 1]))


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The positions of so many, with ties going to the first. It takes no sort."""
    least = np.partition(sizes, -count)[-count]
    return np.concatenate([np.flatnonzero(sizes > least), np.flatnonzero(sizes == least)[:count]])[:count]


def _telling(points: np.ndarray, ends: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """In each round, the stretches between kept values whose line is furthest from the rows are cut at their worst."""
    halves, lows, highs = points[chosen] / 2, ends[chosen], ends[chosen + 1]
    middles, shares, kept = (lows + highs) / 2, highs - lows, np.zeros(chosen.size, bool)
    kept[[0, -1]] = True
    while (room := _KNOTS // 2 - (knots := kept.nonzero()[0]).size) > 0:
        stretch, left, right = kept[:-1].cumsum() - 1, knots[:-1], knots[1:]
        rows, rise = (lows[right] - highs[left])[stretch], (halves[right] - halves[left])[stretch]
        above, along = halves[:-1] - halves[left][stretch], middles[:-1] - highs[left][stretch]
        # A value that many rows share counts as missed by the width of its stretch.
        areas = (np.abs(along * rise - above * rows) + shares[:-1] * rise / 2) * ~kept[:-1]
        if not (largest := areas.max()):
            break
        # Rounded, so that sums which were taken in another order give the same knots.
        keys = (areas / largest * 999_983.3).astype(np.int64) * chosen.size + np.arange(areas.size)
        worst = np.sort(np.maximum.reduceat(keys, left))[::-1][:room]
        kept[worst[6 * worst >= worst[0]] % chosen.size] = True
    return np.asarray(chosen[kept])
