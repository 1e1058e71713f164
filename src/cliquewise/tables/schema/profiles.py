"""How the values of a column lie inside its bins, and the step that they keep."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cliquewise.model.bins import DAY, Profile

_KNOTS = 40  # of one bin
_MOST_TO_MEASURE = 1500  # of its values
_BEFORE_AND_AFTER = np.array([0, 1])
_MOST_DECIMALS = 9
_FEWEST_FOR_A_COARSE_STEP = 8  # values, which would otherwise share a factor by chance


def column_grain(points: np.ndarray, kind: str) -> float:
    """The largest step of which every value is a multiple, or 0."""
    largest = float(np.abs(points).max())
    last = float(points[-1])
    probe = points[:: points.size // 200 + 1]
    for decimals in range(_MOST_DECIMALS + 1):
        if largest * 10**decimals >= 2**50:
            break
        scale = 10**decimals
        if round(last * scale) / scale != last:  # one value rules most steps out
            continue
        if all(((part * scale).round() / scale == part).all() for part in (probe, points)):
            shared = int(np.gcd.reduce(np.round(points * 10**decimals).astype(np.int64)))
            if points.size < _FEWEST_FOR_A_COARSE_STEP or not shared:
                return DAY if kind == "date" else 1 / 10**decimals
            return shared / 10**decimals
    return 0.0


class BinValues(NamedTuple):
    """A bin's distinct values, in order."""

    values: np.ndarray  # with stand-ins at the chosen positions
    ends: np.ndarray  # the share of the rows before each, and then 1
    chosen: np.ndarray  # the positions that may be knots

    @classmethod
    def of(cls, points: np.ndarray, counts: np.ndarray, chosen: np.ndarray, stand_ins: np.ndarray) -> "BinValues":
        counts = counts if counts.any() else np.ones(counts.size)
        ends = np.zeros(counts.size + 1)
        ends[1:] = counts.cumsum() / counts.sum()
        values = points.copy()
        values[chosen] = stand_ins
        return cls(values, ends, chosen)

    def profile(self, knots: np.ndarray) -> Profile:
        values = self.values
        shares = self.ends[knots[:, None] + _BEFORE_AND_AFTER].ravel()
        # Rounded, so that sums which were taken in another order give the same model. Halves cannot overflow.
        half_offset = float(f"{(values / 2 - values[0] / 2) @ (self.ends[1:] - self.ends[:-1]):.12g}")
        low = float(values[0])
        mean = min(max(low + half_offset + half_offset, low), float(values[-1]))
        return Profile(tuple(values[knots].repeat(2).tolist()), tuple(shares.round(10).tolist()), mean)


def bin_profiles(bins: Sequence[BinValues]) -> list[Profile]:
    """Each knot goes where the line is furthest from the rows.

    A value far from the others is far from the line, so it gets knots of its own and keeps its share.
    """
    crowded = [at for at, each in enumerate(bins) if 2 * each.chosen.size > _KNOTS]
    knots = dict(zip(crowded, _telling([bins[at] for at in crowded]))) if crowded else {}
    return [each.profile(knots.get(at, each.chosen)) for at, each in enumerate(bins)]


def knot_candidates(points: np.ndarray, counts: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """Positions. Of very many values: the middle, some at even steps, the commonest, and those by the widest gaps."""
    if points.size <= _MOST_TO_MEASURE:
        return np.arange(points.size)
    shares = np.round(counts / max(counts.sum(), 1e-300), 10)
    common = _largest(shares, 2 * _KNOTS)
    apart = _largest(np.diff(points / 2), 2 * _KNOTS)
    even = np.linspace(0, points.size - 1, _MOST_TO_MEASURE).astype(int)
    return np.unique(np.concatenate([middle, even, common, apart, apart + 1]))


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The positions of so many, with ties going to the first. It takes no sort."""
    least = np.partition(sizes, -count)[-count]
    return np.concatenate([np.flatnonzero(sizes > least), np.flatnonzero(sizes == least)[:count]])[:count]


def _telling(bins: Sequence[BinValues]) -> list[np.ndarray]:
    """Each bin's knots. In each round, the stretches whose line is furthest from the rows are cut at their worst.

    The bins lie end to end, so that a round takes as many calls for all as it would for one.
    """
    halves = np.concatenate([each.values[each.chosen] for each in bins]) / 2
    lows = np.concatenate([each.ends[each.chosen] for each in bins])
    highs = np.concatenate([each.ends[each.chosen + 1] for each in bins])
    middles = (lows + highs) / 2
    half_shares = (highs - lows) / 2
    sizes = np.array([each.chosen.size for each in bins])
    starts = sizes.cumsum() - sizes
    homes = np.arange(len(bins)).repeat(sizes)
    places = np.arange(homes.size) - starts[homes]
    scales = sizes[homes]
    kept = (places == 0) | (places == scales - 1)
    room = np.full(len(bins), _KNOTS // 2 - 2)
    while room.any():
        knots = kept.nonzero()[0]
        rights = np.append(knots[1:], knots[-1])
        lengths = np.maximum(rights - knots, 1)
        lines = np.array([halves[knots], highs[knots], halves[rights] - halves[knots], lows[rights] - highs[knots]])
        first_half, first_share, rise, run = lines.repeat(lengths, axis=1)
        missed = (middles - first_share) * rise - (halves - first_half) * run
        # A value that many rows share counts as missed by the width of its stretch.
        areas = np.abs(missed) + half_shares * rise
        areas[knots] = 0
        largest = np.maximum.reduceat(areas, starts)
        room[largest == 0] = 0
        # Rounded, so that sums which were taken in another order give the same knots.
        keys = (areas / np.where(largest, largest, 1).repeat(sizes) * 999_983.3).astype(np.int64) * scales + places
        worst = np.maximum.reduceat(keys, knots)
        owners = homes[knots]
        worst = worst[np.lexsort((-worst, owners))]
        firsts = owners.searchsorted(owners)
        is_cut = (np.arange(owners.size) - firsts < room[owners]) & (6 * worst >= worst[firsts])
        owners = owners[is_cut]
        kept[starts[owners] + worst[is_cut] % sizes[owners]] = True
        room -= np.bincount(owners, minlength=room.size)
    return [each.chosen[kept[start : start + each.chosen.size]] for each, start in zip(bins, starts)]
