"""The maximum spanning forest of pairs that arrive in blocks and are never all kept.

Kruskal's merges put the vertices in a line such that the weakest link on the forest's path between two of them is the
smallest joint between them in the line. A new pair can enter the forest only if it beats that.
"""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import inlined, kernel
from cliquewise.kernels.moves import linked


@inlined
def _root(leader: np.ndarray, vertex: int) -> int:
    while leader[vertex] != vertex:
        leader[vertex] = leader[leader[vertex]]
        vertex = leader[vertex]
    return vertex


@kernel
def kruskal(
    pairs: np.ndarray, gains: np.ndarray, notes: np.ndarray, taken: np.ndarray, line: np.ndarray, joint: np.ndarray
) -> None:
    """Mark the pairs, given best first, that form the forest. `joint[v]` joins v to the next vertex in `line`."""
    leader, last, following = notes[0], notes[1], notes[2]
    for vertex in range(line.size):
        leader[vertex], last[vertex], following[vertex], joint[vertex] = vertex, vertex, -1, -np.inf
    for index in range(gains.size):
        a, b = _root(leader, pairs[index, 0]), _root(leader, pairs[index, 1])
        taken[index] = a != b
        if a != b:
            following[last[a]], joint[last[a]] = b, gains[index]
            leader[b], last[a] = a, last[b]
    place = 0
    for first in range(line.size):
        vertex = first if leader[first] == first else -1
        while vertex >= 0:
            line[place] = vertex
            place += 1
            vertex = following[vertex]


class Standings(NamedTuple):
    place: np.ndarray  # of each vertex in the line
    weakest: np.ndarray  # [level, place]: the smallest of the 2 ** level joints from there on
    levels: np.ndarray  # for each distance, the whole part of its logarithm


@kernel
def keep_contenders(
    gains: np.ndarray, start: int, floor: float, tie: float, forbidden: np.ndarray, forest: Standings, out: np.ndarray
) -> int:
    """List, as flat positions in `gains`, the allowed pairs that beat the forest."""
    place = forest.place
    count = 0
    for a in range(start, start + gains.shape[0]):
        row = gains[a - start]
        first = count
        stop = count
        for b in range(a + 1, place.size):  # with no branch, for none can be foreseen
            out[np.uint64(stop)] = b
            stop += row[np.uint64(b)] >= floor
        for index in range(first, stop):
            b = out[np.uint64(index)]
            low = min(place[a], place[np.uint64(b)])
            high = max(place[a], place[np.uint64(b)])
            level = np.uint64(forest.levels[np.uint64(high - low)])
            left = np.uint64(low)
            right = np.uint64(high) - (np.uint64(1) << level)
            if row[np.uint64(b)] > min(forest.weakest[level, left], forest.weakest[level, right]) + tie:
                out[count] = (a - start) * place.size + b
                count += not linked(forbidden, a, b)
    return count
