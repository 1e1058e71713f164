"""The maximum spanning forest of pairs that arrive in blocks and are never all kept.

Kruskal's merges put the vertices in a line such that the weakest link on the forest's path between two of them is the
smallest joint between them in the line. A new pair can enter the forest only if it beats that.
"""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import inlined, kernel
from cliquewise.kernels.moves import linked
from cliquewise.kernels.pairs import GainingPairs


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
def keep_contenders(pairs: GainingPairs, start: int, tie: float, forbidden: np.ndarray, forest: Standings) -> int:
    """Move the allowed pairs that beat the forest to the front, and return their number."""
    place = forest.place
    count = 0
    a = start
    for index in range(pairs.gains.size):
        while pairs.places[index] >= (a + 1 - start) * place.size:
            a += 1
        b = pairs.places[index] - (a - start) * place.size
        low = min(place[a], place[np.uint64(b)])
        high = max(place[a], place[np.uint64(b)])
        level = np.uint64(forest.levels[np.uint64(high - low)])
        left = np.uint64(low)
        right = np.uint64(high) - (np.uint64(1) << level)
        if pairs.gains[index] > min(forest.weakest[level, left], forest.weakest[level, right]) + tie:
            pairs.places[count] = pairs.places[index]
            pairs.gains[count] = pairs.gains[index]
            count += not linked(forbidden, a, b)
    return count
