"""A heap of scored links: the best gain first and, among ties, the first pair in column order."""

import numpy as np

from cliquewise.kernels.counting import set_size
from cliquewise.kernels.jit import inlined, kernel
from cliquewise.kernels.moves import Bounds, SearchBuffers, describe_addition

# A key holds a, b and the size that their separator had when they were scored.
_VERTEX_BITS = 24
_SIZE_BITS = 8


@inlined
def _ahead(gain: float, key: int, other_gain: float, other_key: int, tie: float) -> bool:
    return gain > other_gain + tie or (gain >= other_gain - tie and key < other_key)


@kernel
def push_links(
    gains: np.ndarray, keys: np.ndarray, count: int, links: np.ndarray, worth: np.ndarray, floor: float, tie: float
) -> int:
    """Add the links that are worth at least `floor`, and return the heap's new size."""
    for index, link in enumerate(links):
        gain = worth[index]
        if gain >= floor:
            key = ((link[0] << _VERTEX_BITS | link[1]) << _SIZE_BITS) | (set_size(link) - 2)
            at = count
            count += 1
            while at and _ahead(gain, key, gains[(at - 1) // 2], keys[(at - 1) // 2], tie):
                gains[at], keys[at] = gains[(at - 1) // 2], keys[(at - 1) // 2]
                at = (at - 1) // 2
            gains[at], keys[at] = gain, key
    return count


@kernel
def pop_legal(
    gains: np.ndarray,
    keys: np.ndarray,
    count: int,
    tie: float,
    matrix: np.ndarray,
    bounds: Bounds,
    buffers: SearchBuffers,
    link: np.ndarray,
) -> tuple[int, int]:
    """Pop until a link is legal with the separator it was scored under. Return the heap's size and the link's, or 0."""
    while count:
        best = keys[0]
        count -= 1
        gain, key, at = gains[count], keys[count], 0
        while 2 * at + 1 < count:
            child = 2 * at + 1
            if child + 1 < count and _ahead(gains[child + 1], keys[child + 1], gains[child], keys[child], tie):
                child += 1
            if not _ahead(gains[child], keys[child], gain, key, tie):
                break
            gains[at], keys[at] = gains[child], keys[child]
            at = child
        gains[at], keys[at] = gain, key
        pair, size = best >> _SIZE_BITS, best & ((1 << _SIZE_BITS) - 1)
        a, b = pair >> _VERTEX_BITS, pair & ((1 << _VERTEX_BITS) - 1)
        if describe_addition(matrix, bounds, a, b, buffers, link) == size:
            return count, size + 2
    return 0, 0
