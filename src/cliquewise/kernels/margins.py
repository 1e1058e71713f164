"""Many margins of a few tables at once, by steps that each sum out one axis and share their results.

A step is where its table starts in the pool, where the result starts, and the cells before, on and after the axis.
"""

import numpy as np

from cliquewise.kernels.jit import kernel


@kernel
def sum_axes(steps: np.ndarray, pool: np.ndarray) -> None:
    """Add each step's sums to its result, which must start as zeros."""
    for step in range(len(steps)):
        at = steps[step, 0]
        after = steps[step, 4]
        for before in range(steps[step, 2]):
            result = steps[step, 1] + before * after
            for _ in range(steps[step, 3]):
                for cell in range(after):
                    pool[np.uint64(result + cell)] += pool[np.uint64(at + cell)]
                at += after


@kernel
def spread_axes(steps: np.ndarray, pool: np.ndarray) -> None:
    """The transpose: last step first, add each result to all the cells that would be summed into it."""
    for step in range(len(steps) - 1, -1, -1):
        at = steps[step, 0]
        after = steps[step, 4]
        for before in range(steps[step, 2]):
            result = steps[step, 1] + before * after
            for _ in range(steps[step, 3]):
                for cell in range(after):
                    pool[np.uint64(at + cell)] += pool[np.uint64(result + cell)]
                at += after
