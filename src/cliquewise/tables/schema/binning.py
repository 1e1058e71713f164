"""Cut a column of numbers or moments into bins, from its distinct points and their counts.

Bins are saved and shown, so no number in them is a rare value of the column: see `model/rarity.py`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import pairwise
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.model.bins import DAY, Bins, Profile, point_text, to_point
from cliquewise.model.rarity import FEWEST_SUBJECTS, blurred, is_rare
from cliquewise.model.spelling import parse_duration, parse_moment, parse_number
from cliquewise.model.wild import tamed
from cliquewise.tables.schema.profiles import BinValues, bin_profiles, column_grain, knot_candidates

_FEWEST_TO_HIDE = 2 * FEWEST_SUBJECTS  # rows: among fewer, values are labels in all but name, and are kept as they are


def make_bins(
    name: str,
    kind: str,
    points: np.ndarray,
    counts: np.ndarray,
    rule: int | Sequence[Any],
    binning: str,
    *,
    rows: np.ndarray | None = None,
    limits: tuple[float | None, float | None] = (None, None),
    zone: str = "",
    starts: Sequence[float] = (),
) -> tuple[Bins, tuple[str, ...], str]:
    """The bins, their labels and a phrase for the report. `points` are finite, distinct and sorted.

    `rows` says how many have each point, where the counts are weights. `limits` and `zone` are as `Bins` has them.
    A further bin begins at each of the `starts`.
    """
    edges = None if isinstance(rule, int) else given_cuts(name, kind, points, rule)
    tame, tame_counts = tamed(points, counts)
    rows = _rows_to_hide_in(counts if rows is None else rows)[np.searchsorted(points, tame[0]) :][: tame.size]
    points, counts = tame, tame_counts
    step = 0.0 if (np.floor(points) < points).any() or np.abs(points).max() >= 2**53 else 1.0
    if kind == "datetime" and not zone and not (points % DAY).any():
        kind, step = "date", DAY
    if edges is not None:
        cuts, how = edges, "at the given edges"
        limits = (None, None)  # whoever gives edges has placed the limits
    else:
        assert isinstance(rule, int)
        cuts, how = _cuts_within(limits, kind, points, counts, rows, rule, binning, step)
    for first in np.searchsorted(points, starts):
        if 0 < first < points.size and not any(points[first - 1] < cut <= points[first] for cut in cuts):
            cuts = sorted([*cuts, _cut_below(points, first, bool(is_rare(rows[first])), step, kind)])
    if len(starts):
        how = f"({how} at first, then cut where the rows change)"
    if step:  # on a grid, a cut between two lines of it is the same cut as the line above
        cuts = sorted({math.ceil(cut / step) * step for cut in cuts})
    bins = replace(measured_bins(kind, cuts, points, counts, step, rows), limits=limits, zone=zone)
    firsts = np.array([0, *np.searchsorted(points, cuts), points.size])
    alone = (np.diff(firsts) == 1) & ~is_rare(rows.take(firsts[:-1], mode="clip"))
    alone &= edges is None and binning == "count"
    labels = tuple(bin_label(bins, at, bool(alone[at]) and not bins.is_beyond_limit(at)) for at in range(len(bins)))
    if len(set(labels)) < len(labels):  # moments closer together than their text can show
        labels = tuple(f"{label} #{position + 1}" for position, label in enumerate(labels))
    return bins, labels, f"{len(bins)} bins {how}" if cuts else "1 bin"


def _rows_to_hide_in(rows: np.ndarray) -> np.ndarray:
    return rows if rows.sum() >= _FEWEST_TO_HIDE else np.full(rows.size, np.inf)


def _cuts_within(
    limits: tuple[float | None, float | None],
    kind: str,
    points: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    count: int,
    binning: str,
    step: float,
) -> tuple[list[float], str]:
    """The cuts, and how they were made. What lies beyond a limit has one of the bins to itself."""
    lower, upper = limits
    fixed = [cut for cut in limits if cut is not None]
    start, stop = np.searchsorted(points, [-np.inf if lower is None else lower, np.inf if upper is None else upper])
    points, counts, rows = points[start:stop], counts[start:stop], rows[start:stop]
    count = max(count - len(fixed), 1)
    cuts: list[float] = []
    how = "of equal width" if binning == "width" else "of equal count"
    if points.size and binning == "width":
        ends = blurred(points, rows, column_grain(points, kind), np.array([0, points.size - 1]))
        cuts = _equal_width_cuts(ends, count)
    elif points.size:
        cuts, spikes = _equal_count_cuts(points, counts, is_rare(rows), count, step, kind)
        if spikes:
            how += f", with {' and '.join(point_text(spike, kind) for spike in spikes[:3])} alone"
    return sorted({*cuts, *fixed}), how + ", with the cells beyond a limit apart" * bool(fixed)


def given_cuts(name: str, kind: str, points: np.ndarray, edges: Sequence[Any]) -> list[float]:
    cuts = []
    for edge in edges:
        value = edge.astype("datetime64[us]").item() if isinstance(edge, np.datetime64) else edge
        if isinstance(edge, str):
            value = parse_number(edge) if kind in ("number", "duration") else parse_moment(edge, None)
            value = parse_duration(edge) if value is None and kind == "duration" else value
        if (cut := to_point(value, kind)) is None:
            raise CliquewiseError(f"The edge {edge!r} in bins is not a {kind}, as the values of {name!r} are.")
        cuts.append(cut)
    if any(left >= right for left, right in pairwise(cuts)):
        raise CliquewiseError(f"The edges in bins for {name!r} must rise from each to the next.")
    if len(cuts) > 2 and cuts[0] <= points[0] and cuts[-1] >= points[-1]:
        cuts = cuts[1:-1]  # edges that span all the values include the two ends
    return [cut for cut in cuts if math.isfinite(cut)]


def _equal_width_cuts(points: np.ndarray, count: int) -> list[float]:
    low, high = float(points[0]), float(points[-1])
    cuts = (low * (1 - part / count) + high * (part / count) for part in range(1, count))
    return sorted({rounded for cut in cuts if low < (rounded := float(f"{cut:.14g}")) <= high})


def _equal_count_cuts(
    points: np.ndarray, counts: np.ndarray, rare: np.ndarray, count: int, step: float, kind: str
) -> tuple[list[float], list[float]]:
    """The cuts, and the spikes: values that fill a bin alone. The runs between spikes share the other bins."""

    def cut_below(position: int) -> float:
        return _cut_below(points, position, bool(rare[position]), step, kind)

    if len(points) <= count:
        return [cut_below(at) if rare[at] else float(points[at]) for at in range(1, len(points))], []
    heavy = np.flatnonzero((counts >= counts.sum() / count * (1 - 1e-9)) & ~rare)
    spikes = sorted(heavy.tolist(), key=lambda position: -counts[position])
    while len(spikes) + len(runs := _runs_between(spikes, len(points))) > count:
        spikes.pop()
    masses = np.array([counts[start:stop].sum() for start, stop in runs])
    sizes = np.array([stop - start for start, stop in runs])
    shares = np.ones(len(runs), int)
    for _ in range(count - len(spikes) - len(runs)):
        shares[np.argmax(np.where(shares < sizes, masses / shares, -1))] += 1

    cuts = {float(points[spike]) for spike in spikes if spike}
    for spike in spikes:
        if spike + 1 < len(points):
            exact = math.nextafter(points[spike], math.inf) if kind == "number" else cut_below(spike + 1)
            cuts.add(float(points[spike]) + step if step else exact)
    for (start, stop), share in zip(runs, shares):
        cuts.update(map(cut_below, start + _even_splits(counts[start:stop], share)))
    return sorted(cuts), points[sorted(spikes)].tolist()


def _runs_between(spikes: list[int], length: int) -> list[tuple[int, int]]:
    return [(left + 1, right) for left, right in pairwise([-1, *sorted(spikes), length]) if right > left + 1]


def _even_splits(counts: np.ndarray, parts: int) -> np.ndarray:
    """The first position of each part but the first. Each split shares out evenly what the last one left."""
    below = np.concatenate([[0], np.cumsum(counts)])
    splits, last = [], 0
    for left in range(min(parts, len(counts)), 1, -1):
        target = below[last] + (below[-1] - below[last]) / left
        split = min(int(np.searchsorted(below, target)), len(counts))
        # The margin settles a tie the same way whether the weights are counts or probabilities.
        split -= bool(target - below[split - 1] <= below[split] - target + 1e-12 * below[-1])
        last = min(max(split, last + 1), len(counts) - left + 1)
        splits.append(last)
    return np.array(splits, int)


def _cut_below(points: np.ndarray, position: int, rare: bool, step: float, kind: str) -> float:
    """A round number that parts a point from the one before. It is a `rare` point only if the grid leaves no other."""
    below, above = float(points[position - 1]), float(points[position])
    roundest = _roundest if kind == "number" else _roundest_moment
    cut = above if step and kind == "number" else roundest(below, above)
    if not rare or (not step and cut < above):
        return cut
    # Away from both, since the label of a bin of whole numbers also shows the number before its cut.
    quarter = above / 4 - below / 4
    if step:
        cut = roundest((below + quarter) // step * step, (above - quarter) // step * step)
    else:
        cut = roundest(below, below + 2 * quarter)
    return cut if below < cut else above


def _roundest(below: float, above: float) -> float:
    """The number with the fewest digits that still separates two neighbouring values."""
    for digits in range(1, 17):
        cut = float(Context(digits, ROUND_FLOOR).plus(Decimal(repr(above))))
        if cut > below:
            return cut
    return above


def _roundest_moment(below: float, above: float) -> float:
    return next((cut for unit in (DAY, 3600, 60, 1) if (cut := above // unit * unit) > below), above)


def measured_bins(
    kind: str, cuts: list[float], points: np.ndarray, counts: np.ndarray, step: float, rows: np.ndarray | None = None
) -> Bins:
    """Bins at the given cuts, with how the values lie inside each."""
    grain = column_grain(points, kind)
    spans = list(pairwise([0, *np.searchsorted(points, cuts), len(points)]))
    middles = [_median_position(counts[start:stop]) for start, stop in spans]
    chosen = [
        knot_candidates(points[start:stop], counts[start:stop], middle) for (start, stop), middle in zip(spans, middles)
    ]
    positions = np.concatenate([start + each for (start, _), each in zip(spans, chosen)])
    stand_ins = blurred(points, _rows_to_hide_in(counts) if rows is None else rows, grain, positions)
    homes = np.searchsorted(cuts, stand_ins, "right")
    at_home = homes.searchsorted(np.arange(len(spans) + 1)).tolist()
    firsts = np.cumsum([0, *map(len, chosen)]).tolist()
    ranges = []
    filled = {}
    for position, (start, stop) in enumerate(spans):
        inside = stand_ins[at_home[position] : at_home[position + 1]]
        if start < stop and inside.size:
            values = stand_ins[firsts[position] : firsts[position + 1]].clip(inside[0], inside[-1])
            [median] = values[chosen[position] == middles[position][0]]
            ranges.append((float(values[0]), float(values[-1]), float(median)))
            filled[position] = BinValues.of(points[start:stop], counts[start:stop], chosen[position], values)
        else:
            ranges.append(_empty_range(cuts, position, step))
    profiles = [Profile((low, high), (0.0, 1.0), median) for low, high, median in ranges]
    for position, profile in zip(filled, bin_profiles(list(filled.values()))):
        profiles[position] = profile
    lows, highs, medians = zip(*ranges)
    return Bins(kind, tuple(cuts), lows, highs, medians, step, tuple(profiles), grain)


def _median_position(counts: np.ndarray) -> np.ndarray:
    """In an array, which is empty if the counts are."""
    reached = np.cumsum(counts)
    return np.searchsorted(reached, reached[-1:] / 2 * (1 - 1e-12))


def _empty_range(cuts: list[float], position: int, step: float) -> tuple[float, float, float]:
    """The lowest, highest and middle value of a bin that has none to show."""
    if position == len(cuts):
        high = cuts[-1]
    else:
        high = cuts[position] - step if step else math.nextafter(cuts[position], -math.inf)
    low = cuts[position - 1] if position else high
    middle = min(max(low / 2 + high / 2, low), high)  # halving rounds the smallest floats
    return low, high, middle // step * step if step else middle


def bin_label(bins: Bins, position: int, by_value: bool) -> str:
    def text(point: float) -> str:
        return point_text(point, bins.kind)

    def edge(cut: float) -> tuple[str, bool]:
        """Its text, and whether that is of the number just below the cut, as after a spike or a cap such as >100."""
        before = text(math.nextafter(cut, -math.inf))
        shorter = bins.kind == "number" and (cut == math.ulp(0) or len(before) + 2 < len(text(cut)))
        return (before, True) if shorter else (text(cut), False)

    if not bins.cuts or by_value:
        low, high = bins.lows[position], bins.highs[position]
        return text(low) if low == high else f"{text(low)} to {text(high)}"
    if position == len(bins.cuts):
        start, is_open = edge(bins.cuts[-1])
        return f">{start}" if is_open else f">={start}"
    end, is_closed = edge(bins.cuts[position])
    if position == 0:
        return f"<={end}" if is_closed else f"<{end}"
    start, is_open = edge(bins.cuts[position - 1])
    if bins.step and bins.kind in ("number", "date"):
        end = text(bins.cuts[position] - bins.step)
        return start if start == end else f"{start} to {end}"
    return f"{'(' if is_open else '['}{start}, {end}{']' if is_closed else ')'}"
