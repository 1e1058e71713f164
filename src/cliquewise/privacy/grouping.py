"""Merge neighbouring states into a few groups of like size."""

import numpy as np

_SMALLEST_PART = 1 / 3  # of the size that groups aim at: a smaller one joins its neighbour


def even_groups(sizes: np.ndarray, most: int, least: float) -> np.ndarray:
    """Each item's group, rising from 0: about `most` runs, which aim at `least` or more. A large item stands alone."""
    falling = np.sort(sizes)[::-1]
    alone = 0
    while alone < min(most, sizes.size) - 1 and falling[alone] * (most - alone) >= falling[alone:].sum():
        alone += 1
    target = max(falling[alone:].sum() / (most - alone), least)

    groups = np.zeros(sizes.size, np.int64)
    group = 0
    held = 0.0
    for at, size in enumerate(sizes):
        if held + size / 2 > target and held >= _SMALLEST_PART * target:
            group += 1
            held = 0.0
        groups[at] = group
        held += size
    return np.minimum(groups, group - 1) if group and held < _SMALLEST_PART * target else groups
