"""The dynamic programme for the best chordal graph (after Kangas, Niinimäki and Koivisto).

For each allowed clique C there are two tables over the subsets U of the other variables, with C's bits squeezed out:

    branch[C, U]  the best gain of U as one branch, hung from a subset of C
    forest[C, U]  the best gain of U split into any number of such branches

A branch hung from all of C picks a first variable v, which makes the clique C+v, and the rest is a forest under that.
Entries with |U| = m need only those with fewer members, and smaller cliques' branches with the same U.
"""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.bits import lowest_bit, popcount
from cliquewise.kernels.jit import inlined, kernel


class Tables(NamedTuple):
    variables: int
    first: np.ndarray  # by clique, as a bit mask: where its tables start, or -1 if it is not allowed
    scores: np.ndarray  # by clique
    branch: np.ndarray
    forest: np.ndarray


@inlined
def _next_of_same_size(subset: int) -> int:
    lowest = subset & -subset
    carried = subset + lowest
    return carried | ((subset ^ carried) >> (2 + lowest_bit(np.uint64(lowest))))


@inlined
def _place(clique: int, vertex: int) -> int:
    """A vertex's bit once the clique's bits are squeezed out."""
    return vertex - popcount(np.uint64(clique & ((1 << vertex) - 1)))


@kernel
def fill_branches(tables: Tables, cliques: np.ndarray, size: int, starts: np.ndarray, gains: np.ndarray) -> None:
    """`starts` has two rows, and `gains` one, with room for each variable."""
    for clique in cliques:
        # By place: the tables of the clique with one more member. Then those with one less, and the bits below it.
        members, others = 0, tables.variables - popcount(np.uint64(clique))
        for vertex in range(tables.variables):
            other, place = clique ^ (1 << vertex), _place(clique, vertex)
            if other < clique:
                starts[0, others + members], starts[1, others + members] = tables.first[other], (1 << place) - 1
                members += 1
            else:
                starts[0, place] = max(tables.first[other], 0)
                gains[place] = tables.scores[other] - tables.scores[clique] if tables.first[other] >= 0 else -np.inf
        subset = (1 << size) - 1
        while subset < 1 << others:
            best, left = -np.inf, subset
            for at in range(others, others + members):
                start, below = starts[0, np.uint64(at)], starts[1, np.uint64(at)]
                best = max(best, tables.branch[np.uint64(start + (subset & below | (subset & ~below) << 1))])
            for _ in range(size):
                bit, below = np.uint64(lowest_bit(np.uint64(left))), (left & -left) - 1
                rest = subset & below | subset >> 1 & ~below
                best, left = max(best, gains[bit] + tables.forest[np.uint64(starts[0, bit] + rest)]), left & (left - 1)
            tables.branch[np.uint64(tables.first[clique] + subset)] = best
            subset = _next_of_same_size(subset)


@inlined
def _split(branch: np.ndarray, forest: np.ndarray, part: int, rest: int) -> float:
    return branch[np.uint64(part)] + forest[np.uint64(rest)]


@kernel
def fill_forests(tables: Tables, cliques: np.ndarray, size: int) -> None:
    """The branch that holds the highest member of U takes any subset of the others with it."""
    for clique in cliques:
        branch, forest = tables.branch[tables.first[clique] :], tables.forest[tables.first[clique] :]
        subset, end, top = (1 << size) - 1, 1 << (tables.variables - popcount(np.uint64(clique))), 1
        while subset < end:
            while 2 * top <= subset:
                top *= 2
            # The two lowest members are tried by hand: four running maxima keep the processor busy.
            others = subset ^ top
            one = others & -others
            two = (others ^ one) & -(others ^ one)
            others ^= one | two
            first = second = third = fourth = -np.inf
            part = others
            while True:
                rest = others ^ part
                first = max(first, _split(branch, forest, top | part, rest | one | two))
                second = max(second, _split(branch, forest, top | part | one, rest | two))
                third = max(third, _split(branch, forest, top | part | two, rest | one))
                fourth = max(fourth, _split(branch, forest, top | part | one | two, rest))
                if part == 0:
                    break
                part = (part - 1) & others
            forest[subset] = max(max(first, second), max(third, fourth))
            subset = _next_of_same_size(subset)
