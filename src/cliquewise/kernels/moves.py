"""One-link moves on a chordal graph, held as a matrix with one bit for each pair of vertices."""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.bits import ALL_BITS, NO_BITS, bit, lowest_bit, without_lowest
from cliquewise.kernels.jit import helper, inlined, kernel


class Bounds(NamedTuple):
    """What a graph may hold."""

    cards: np.ndarray
    width: int
    max_cells: int
    forbidden: np.ndarray  # a bit matrix


class SearchBuffers(NamedTuple):
    """Room for a path search from both ends."""

    marks: np.ndarray  # three bit vectors: seen from each end, and allowed
    queues: np.ndarray  # two rows of vertices


@inlined
def linked(matrix: np.ndarray, a: int, b: int) -> bool:
    return matrix[np.uint64(a), np.uint64(b >> 6)] & bit(b) != NO_BITS


@kernel
def toggle(matrix: np.ndarray, a: int, b: int) -> None:
    matrix[a, b >> 6] ^= bit(b)
    matrix[b, a >> 6] ^= bit(a)


@inlined
def common_neighbours(matrix: np.ndarray, a: int, b: int, out: np.ndarray) -> int:
    """Write them in order, and return their number, or -1 if `out` has no room for them."""
    count = 0
    left, right = matrix[a], matrix[b]
    for index in range(left.size):
        word = left[index] & right[index]
        while word:
            if count == out.size:
                return -1
            out[count] = 64 * index + lowest_bit(word)
            count += 1
            word = without_lowest(word)
    return count


@inlined
def is_complete(matrix: np.ndarray, members: np.ndarray) -> bool:
    for later in range(members.size):
        for earlier in range(later):
            if not linked(matrix, members[later], members[earlier]):
                return False
    return True


@helper
def separates(matrix: np.ndarray, a: int, b: int, separator: np.ndarray, buffers: SearchBuffers) -> bool:
    """Whether the common neighbours of a and b cut every path between them: then adding a-b keeps chordality.

    Only vertices next to the whole separator can be on a shortest path. The ends take turns, so the search costs
    about as much as the smaller side.
    """
    marks = buffers.marks
    queues = buffers.queues
    allowed = marks[2]
    for index in range(allowed.size):
        marks[0, index], marks[1, index], allowed[index] = NO_BITS, NO_BITS, ALL_BITS
    for member in separator:
        row = matrix[member]
        for index in range(allowed.size):
            allowed[index] &= row[index]
    marks[0, a >> 6], marks[1, b >> 6] = bit(a), bit(b)
    queues[0, 0], queues[1, 0] = a, b
    side, head, tail, other_head, other_tail = 0, 0, 1, 0, 1
    while head < tail:
        row, mine, theirs = matrix[queues[side, head]], marks[side], marks[1 - side]
        for index in range(row.size):
            word = row[index] & allowed[index] & ~mine[index]
            if word:
                if word & theirs[index]:
                    return False
                mine[index] |= word
                while word:
                    queues[side, tail] = 64 * index + lowest_bit(word)
                    tail += 1
                    word = without_lowest(word)
        head += 1
        if head == tail:
            break
        side, head, tail, other_head, other_tail = 1 - side, other_head, other_tail, head, tail
    return True


@inlined
def table_fits(bounds: Bounds, members: np.ndarray) -> bool:
    cells = 1.0
    for member in members:
        cells *= bounds.cards[member]
    return cells <= bounds.max_cells


@helper
def describe_addition(
    matrix: np.ndarray, bounds: Bounds, a: int, b: int, buffers: SearchBuffers, link: np.ndarray
) -> int:
    """If a-b may be added, write it to `link` with its separator, whose size is returned. Otherwise return -1."""
    if a == b or bounds.width < 1 or linked(matrix, a, b) or linked(bounds.forbidden, a, b):
        return -1
    link[:] = -1
    link[0], link[1] = min(a, b), max(a, b)
    size = common_neighbours(matrix, a, b, link[2 : bounds.width + 1])
    if size < 0 or not table_fits(bounds, link[: size + 2]) or not separates(matrix, a, b, link[2 : size + 2], buffers):
        return -1
    return size


@kernel
def legal_additions(
    matrix: np.ndarray, bounds: Bounds, pairs: np.ndarray, buffers: SearchBuffers, out: np.ndarray
) -> int:
    count = 0
    for pair in pairs:
        count += describe_addition(matrix, bounds, pair[0], pair[1], buffers, out[count]) >= 0
    return count


@inlined
def _strike_reached(matrix: np.ndarray, start: int, unreached: np.ndarray, queue: np.ndarray) -> None:
    """Take out of a set of vertices every one that a path through that set joins to `start`."""
    queue[0], head, tail = start, 0, 1
    while head < tail:
        row = matrix[queue[head]]
        for index in range(row.size):
            word = row[index] & unreached[index]
            unreached[index] ^= word
            while word:
                queue[tail] = 64 * index + lowest_bit(word)
                tail += 1
                word = without_lowest(word)
        head += 1


@helper
def _additions_from(
    matrix: np.ndarray, bounds: Bounds, end: int, other: int, buffers: SearchBuffers, out: np.ndarray
) -> int:
    """The legal additions from `end` to the neighbours of `other`, to which it is linked.

    Each separator is `other` and some common neighbours of the two, so few differ, and one search serves each.
    """
    pending, alike, unreached, around = buffers.marks[0], buffers.marks[1], buffers.marks[2], buffers.queues[1]
    shared, count = common_neighbours(matrix, end, other, around), 0
    around = around[: shared + 1]
    while shared and around[shared - 1] > other:
        around[shared], shared = around[shared - 1], shared - 1
    around[shared] = other
    for index in range(pending.size):
        pending[index] = matrix[other, index] & ~matrix[end, index] & ~bounds.forbidden[end, index]
    pending[end >> 6] &= ~bit(end)
    for first in range(pending.size):
        while pending[first]:
            sample, size = 64 * first + lowest_bit(pending[first]), 0
            for index in range(pending.size):
                alike[index], unreached[index] = pending[index], ALL_BITS
            for member in around:
                inside = linked(matrix, member, sample)
                size, flip = size + inside, NO_BITS if inside else ALL_BITS
                for index in range(pending.size):
                    alike[index] &= matrix[member, index] ^ flip
                    unreached[index] &= matrix[member, index] | flip
            if size < bounds.width:
                _strike_reached(matrix, end, unreached, buffers.queues[0])
            for index in range(pending.size):
                pending[index] ^= alike[index]
                word = alike[index] & unreached[index] if size < bounds.width else NO_BITS
                while word:
                    link, vertex, at = out[count], 64 * index + lowest_bit(word), 2
                    link[:] = -1
                    link[0], link[1] = min(end, vertex), max(end, vertex)
                    for member in around:
                        if linked(matrix, member, sample):
                            link[at], at = member, at + 1
                    count += table_fits(bounds, link[:at])
                    word = without_lowest(word)
    return count


@kernel
def additions_around(
    matrix: np.ndarray, bounds: Bounds, a: int, b: int, buffers: SearchBuffers, out: np.ndarray
) -> int:
    """The legal additions whose separator grew with the link a-b: from each end to the neighbours of the other."""
    if bounds.width < 2:
        return 0
    count = _additions_from(matrix, bounds, a, b, buffers, out)
    return count + _additions_from(matrix, bounds, b, a, buffers, out[count:])


@kernel
def legal_removals(matrix: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> int:
    """The links among `pairs` that lie in one maximal clique only, each with its separator."""
    count = 0
    for pair in pairs:
        link = out[count]
        link[:] = -1
        link[0], link[1] = pair[0], pair[1]
        size = common_neighbours(matrix, pair[0], pair[1], link[2:])
        count += size >= 0 and is_complete(matrix, link[2 : size + 2])
    return count


@kernel
def complete_sets(
    matrix: np.ndarray, bounds: Bounds, sets: np.ndarray, buffers: SearchBuffers, links: np.ndarray, legal: np.ndarray
) -> None:
    """For each set that lacks `links.shape[1]` links, find an order in which they can be added one by one.

    There is one whenever the result is chordal and within the bounds. The graph is left as it was.
    """
    for index, members in enumerate(sets):
        added, before = 0, -1
        while before < added < links.shape[1]:
            before = added
            for later in range(members.size):
                for a in members[:later]:
                    room = added < links.shape[1]
                    if room and describe_addition(matrix, bounds, a, members[later], buffers, links[index, added]) >= 0:
                        toggle(matrix, a, members[later])
                        added += 1
        legal[index] = added == links.shape[1]
        for link in links[index, :added]:
            toggle(matrix, link[0], link[1])
