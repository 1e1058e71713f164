"""Wild values: a few rows that lie so far from all the others that they would decide a column's mean and range."""

import numpy as np

_MOST_ROWS = 4  # at one end of a column; more rows than that are a group of their own...
_MOST_SHARE = 0.001  # ...unless the table is so long that they are less than this share of it
_FEWEST_TAME = 3  # distinct values, without which a column shows no scale to be far from
_TAIL_VALUES = 20  # the outermost distinct values, whose spread says how long a tail is
_TAIL_LENGTHS = 30  # a gap of so many is ten deviations of a normal law, and rare even in a tail like that of incomes


def _wild_at_the_top(points: np.ndarray, counts: np.ndarray) -> int:
    """How many of the highest distinct values are wild."""
    total = counts.sum()
    most_rows = min(max(_MOST_ROWS, _MOST_SHARE * total), total / 5)
    from_the_top = np.cumsum(counts[::-1])
    candidates = int(np.searchsorted(from_the_top, most_rows, "right"))
    # The bulk begins past whatever could be wild at the other end.
    bulk_start = int(np.searchsorted(np.cumsum(counts), most_rows, "right"))
    scaled = points / (4 * _TAIL_LENGTHS)  # so that nothing below overflows
    for wild in range(min(candidates, points.size - _FEWEST_TAME), 0, -1):
        last = points.size - wild - 1
        gap = scaled[last + 1] - scaled[last]
        first = min(bulk_start, last + 1 - _FEWEST_TAME)
        if gap <= scaled[last] - scaled[first]:
            continue
        tail = scaled[max(last - _TAIL_VALUES, first) : last + 1]
        if gap > _TAIL_LENGTHS * (tail - tail[0]).mean():
            return wild
    return 0


def tame_range(points: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest value that is not wild. `points` are finite, distinct and ascending.

    Values are wild if few rows have them, and an empty gap parts them from the rest that is wider than the rest's
    whole range and far longer than its tail.
    """
    first = _wild_at_the_top(-points[::-1], counts[::-1])
    last = points.size - 1 - _wild_at_the_top(points, counts)
    return float(points[first]), float(points[last])


def tamed(points: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values and their counts, without the wild ones."""
    low, high = tame_range(points, counts)
    tame = (low <= points) & (points <= high)
    return points[tame], counts[tame]
