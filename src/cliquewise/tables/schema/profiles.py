"""How the values of a column lie inside its bins, and the step that they keep."""

import heapq

import numpy as np

from cliquewise.model.bins import DAY, Profile

_KNOTS = 40  # of one bin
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


def bin_profile(points: np.ndarray, counts: np.ndarray) -> Profile:
    """From a bin's distinct values, in order. Each knot goes where the line is furthest from the rows.

    A value far from the others is far from the line, so it gets knots of its own and keeps its share.
    """
    counts = counts if counts.any() else np.ones(counts.size)
    ends = np.append(0, np.cumsum(counts)) / counts.sum()
    mean = float(np.clip(points @ np.diff(ends), points[0], points[-1]))
    kept = np.arange(points.size) if 2 * points.size <= _KNOTS else _telling(points, ends)
    shares = np.column_stack([ends[kept], ends[kept + 1]]).ravel()
    # Rounded, so that sums which were taken in another order give the same model.
    return Profile(
        tuple(np.repeat(points[kept], 2).tolist()), tuple(np.round(shares, 10).tolist()), float(f"{mean:.12g}")
    )


def _telling(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    def worst(left: int, right: int) -> tuple[float, int, int, int]:
        """The area between the rows and the line from one kept value to the next, and where to halve it."""
        if right - left < 2:
            return 0.0, left, left, right
        inner = np.arange(left + 1, right, (right - left) // 2000 + 1)
        inner[-1] = right - 1
        along = ((ends[inner] + ends[inner + 1]) / 2 - ends[left + 1]) / max(ends[right] - ends[left + 1], 1e-300)
        misses = np.abs(points[left] * (1 - along) + points[right] * along - points[inner])
        # A value that many rows share counts as missed by the width of its stretch.
        misses += (
            (ends[inner + 1] - ends[inner])
            / max(ends[right] - ends[left + 1], 1e-300)
            * (points[right] / 2 - points[left] / 2)
        )
        at = int(np.argmax(misses >= misses.max() * (1 - 1e-9)))
        return -float(f"{misses[at] * (ends[right] - ends[left + 1]):.6g}"), int(inner[at]), left, right

    kept, stretches = [0, points.size - 1], [worst(0, points.size - 1)]
    while 2 * len(kept) < _KNOTS and stretches[0][0]:
        _, middle, left, right = heapq.heappop(stretches)
        kept.append(middle)
        heapq.heappush(stretches, worst(left, middle))
        heapq.heappush(stretches, worst(middle, right))
    return np.sort(kept)
