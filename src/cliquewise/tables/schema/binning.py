"""Cut a column of numbers or moments into bins, from its distinct points and their counts."""

import math
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import pairwise
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.model.bins import DAY, Bins, Profile, point_text, to_point
from cliquewise.model.spelling import parse_moment, parse_number
from cliquewise.tables.schema.profiles import bin_profile, column_grain


def make_bins(
    name: str, kind: str, points: np.ndarray, counts: np.ndarray, rule: int | Sequence[Any], binning: str
) -> tuple[Bins, tuple[str, ...], str]:
    """The bins, their labels and a phrase for the report. `points` are finite, distinct and sorted."""
    step = 0.0 if (np.floor(points) < points).any() or np.abs(points).max() >= 2**53 else 1.0
    if kind == "datetime" and not (points % DAY).any():
        kind, step = "date", DAY
    if not isinstance(rule, int):
        cuts, how = _given_cuts(name, kind, points, rule), "at the given edges"
    elif binning == "width":
        cuts, how = _equal_width_cuts(points, rule), "of equal width"
    else:
        cuts, spikes = _equal_count_cuts(points, counts, rule, step, kind)
        how = "of equal count"
        if spikes and len(points) > rule:
            how += f", with {' and '.join(point_text(spike, kind) for spike in spikes[:3])} alone"
    if step:  # on a grid, a cut between two lines of it is the same cut as the line above
        cuts = sorted({math.ceil(cut / step) * step for cut in cuts})
    bins = measured_bins(kind, cuts, points, counts, step)
    by_value = isinstance(rule, int) and binning == "count"
    labels = tuple(_label(bins, position, by_value) for position in range(len(bins)))
    if len(set(labels)) < len(labels):  # moments closer together than their text can show
        labels = tuple(f"{label} #{position + 1}" for position, label in enumerate(labels))
    return bins, labels, f"{len(bins)} bins {how}" if cuts else "1 bin"


def _given_cuts(name: str, kind: str, points: np.ndarray, edges: Sequence[Any]) -> list[float]:
    cuts = []
    for edge in edges:
        value = edge.astype("datetime64[us]").item() if isinstance(edge, np.datetime64) else edge
        if isinstance(edge, str):
            value = parse_number(edge) if kind in ("number", "duration") else parse_moment(edge, None)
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
    points: np.ndarray, counts: np.ndarray, count: int, step: float, kind: str
) -> tuple[list[float], list[float]]:
    """The cuts, and the spikes: values that fill a bin alone. The runs between spikes share the other bins."""
    if len(points) <= count:
        return points[1:].tolist(), []
    heavy = np.flatnonzero(counts >= counts.sum() / count * (1 - 1e-9))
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
            exact = math.nextafter(points[spike], math.inf) if kind == "number" else float(points[spike + 1])
            cuts.add(float(points[spike]) + step if step else exact)
    for (start, stop), share in zip(runs, shares):
        for first in start + _even_splits(counts[start:stop], share):
            below, above = float(points[first - 1]), float(points[first])
            cuts.add(_roundest_moment(below, above) if kind != "number" else above if step else _roundest(below, above))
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


def _roundest(below: float, above: float) -> float:
    """The number with the fewest digits that still separates two neighbouring values."""
    for digits in range(1, 17):
        cut = float(Context(digits, ROUND_FLOOR).plus(Decimal(repr(above))))
        if cut > below:
            return cut
    return above


def _roundest_moment(below: float, above: float) -> float:
    return next((cut for unit in (DAY, 3600, 60, 1) if (cut := above // unit * unit) > below), above)


def measured_bins(kind: str, cuts: list[float], points: np.ndarray, counts: np.ndarray, step: float) -> Bins:
    ranges, profiles = [], []
    for position, (start, stop) in enumerate(pairwise([0, *np.searchsorted(points, cuts), len(points)])):
        if start < stop:
            reached = np.cumsum(counts[start:stop])
            median = start + np.searchsorted(reached, reached[-1] / 2 * (1 - 1e-12))
            ranges.append((float(points[start]), float(points[stop - 1]), float(points[median])))
            profiles.append(bin_profile(points[start:stop], counts[start:stop]))
        else:
            high = cuts[position] - step if position < len(cuts) else cuts[-1]
            high = high if step or position == len(cuts) else math.nextafter(high, -math.inf)
            low = cuts[position - 1] if position else high
            middle = low / 2 + high / 2
            ranges.append((low, high, middle // step * step if step else middle))
            profiles.append(Profile((low, high), (0.0, 1.0), middle))
    lows, highs, medians = zip(*ranges)
    return Bins(kind, tuple(cuts), lows, highs, medians, step, tuple(profiles), column_grain(points, kind))


def _label(bins: Bins, position: int, by_value: bool) -> str:
    def text(point: float) -> str:
        return point_text(point, bins.kind)

    if not bins.cuts or (by_value and bins.lows[position] == bins.highs[position]):
        low, high = bins.lows[position], bins.highs[position]
        return text(low) if low == high else f"{text(low)} to {text(high)}"
    if position == 0:
        return f"<{text(bins.cuts[0])}"
    low = bins.cuts[position - 1]
    single = by_value and bins.lows[position - 1] == bins.highs[position - 1]
    after_spike = single and not bins.step and low == math.nextafter(bins.highs[position - 1], math.inf)
    start = text(bins.highs[position - 1] if after_spike else low)
    if position == len(bins.cuts):
        return f">{start}" if after_spike else f">={start}"
    high = bins.cuts[position]
    if bins.step and bins.kind in ("number", "date"):
        return start if high - bins.step == low else f"{start} to {text(high - bins.step)}"
    return f"{'(' if after_spike else '['}{start}, {text(high)})"
