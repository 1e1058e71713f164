"""Sums of rows looked up in tables: a matrix product with indicators, which are never written out."""

import numpy as np

from cliquewise.kernels.jit import kernel
from cliquewise.kernels.lanes import LANES, load, store


@kernel
def add_lookups(tables: np.ndarray, starts: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    """out[row] += tables[starts[column] + codes[column, row]] for each column. Both have a multiple of LANES across."""
    blocks = out.shape[1] // LANES
    for row in range(len(out)):
        for block in range(blocks):
            total = load(out, row * blocks + block)
            for column in range(starts.size):
                level = starts[np.uint64(column)] + codes[np.uint64(column), np.uint64(row)]
                total = total + load(tables, level * blocks + block)
            store(out, row * blocks + block, total)
