"""Look values up in a table over an even grid of two axes."""

from __future__ import annotations

import numpy as np

from cliquewise.kernels.jit import inlined, kernel

_INSIDE = 1.001  # steps from the end of an axis, so that a next point always exists


@inlined
def _place(value: float, axis: np.ndarray, steps_a_unit: float) -> float:
    """In steps from the axis's start. What lies outside counts as at the nearer end, and NaN as at the start."""
    place = (value - axis[0]) * steps_a_unit
    return min(place, axis.size - _INSIDE) if place > 0 else 0.0


@kernel
def interpolate(
    table: np.ndarray, down: np.ndarray, across: np.ndarray, firsts: np.ndarray, seconds: np.ndarray, out: np.ndarray
) -> None:
    """Set `out` to the bilinear value at each pair of coordinates, on the axes `down` and `across`."""
    rows_a_unit = 1 / (down[1] - down[0])
    columns_a_unit = 1 / (across[1] - across[0])
    for at in range(out.size):
        lower = _place(firsts[at], down, rows_a_unit)
        further = _place(seconds[at], across, columns_a_unit)
        row = int(lower)
        column = int(further)
        lower -= row
        further -= column
        left = table[row, column] * (1 - lower) + table[row + 1, column] * lower
        right = table[row, column + 1] * (1 - lower) + table[row + 1, column + 1] * lower
        out[at] = left + further * (right - left)
