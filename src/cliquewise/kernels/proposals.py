"""The annealer's moves. Each is a short run of legal one-link changes, made on the graph and noted in a journal.

A journal's row is (sign, size, a, b, separator...): +1 for an addition, -1 for a removal, and the size of the set.
A move returns how many rows it wrote; a move that failed part way returns minus that, so that it can be undone.
"""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.bits import lowest_bit, popcount, without_lowest
from cliquewise.kernels.jit import helper, inlined
from cliquewise.kernels.moves import SearchBuffers, common_neighbours, is_complete, linked, separates, toggle
from cliquewise.kernels.rng import STEP, scramble

JOURNAL_ROWS = 160  # more than stripping and relinking a variable of the widest clique can write
_MOST_LINKS_TO_MOVE = 24


class ChainGraph(NamedTuple):
    matrix: np.ndarray
    frozen: np.ndarray  # a bit for each pair that is required or forbidden
    journal: np.ndarray
    buffers: SearchBuffers
    width: int


@inlined
def randint(rng: np.ndarray, sides: int) -> int:
    rng[0] += STEP
    return np.int64((scramble(rng[0]) >> np.uint64(32)) * np.uint64(sides) >> np.uint64(32))  # type: ignore[return-value]


@inlined
def degree(matrix: np.ndarray, vertex: int) -> int:
    count = 0
    for word in matrix[vertex]:
        count += popcount(word)
    return count


@helper
def neighbour(matrix: np.ndarray, vertex: int, rank: int) -> int:
    """The neighbour at this place in order, or the vertex itself if it has none."""
    for index, word in enumerate(matrix[vertex]):
        if rank < popcount(word):
            for _ in range(rank):
                word = without_lowest(word)
            return 64 * index + lowest_bit(word)
        rank -= popcount(word)
    return vertex


@inlined
def any_neighbour(matrix: np.ndarray, vertex: int, rng: np.ndarray) -> int:
    return neighbour(matrix, vertex, randint(rng, degree(matrix, vertex)))


@inlined
def any_candidate(candidates: np.ndarray, vertex: int, rng: np.ndarray) -> int:
    """One of the variables that tell most about this one; the better, the likelier."""
    return candidates[vertex, randint(rng, 1 + randint(rng, candidates.shape[1]))]


@helper
def change(graph: ChainGraph, row: int, a: int, b: int, sign: int, slack: int) -> bool:
    """Add or remove a-b if that is legal. With `slack` 1 a clique may be one too large, until the next change."""
    matrix, entry = graph.matrix, graph.journal[row]
    if a == b or linked(matrix, a, b) != (sign < 0) or linked(graph.frozen, a, b):
        return False
    size = common_neighbours(matrix, a, b, entry[4 : 3 + graph.width + slack])
    if size < 0:
        return False
    separator = entry[4 : 4 + size]
    if not (is_complete(matrix, separator) if sign < 0 else separates(matrix, a, b, separator, graph.buffers)):
        return False
    entry[0], entry[1], entry[2], entry[3] = sign, size + 2, a, b
    toggle(matrix, a, b)
    return True


@inlined
def undo(graph: ChainGraph, rows: int) -> None:
    for row in range(rows):
        toggle(graph.matrix, graph.journal[row, 2], graph.journal[row, 3])


@inlined
def _partner(matrix: np.ndarray, candidates: np.ndarray, a: int, rng: np.ndarray) -> int:
    """A variable that a might be linked to: mostly one that is two steps away."""
    between = any_neighbour(matrix, a, rng)
    if between == a or randint(rng, 4) == 0:
        return any_candidate(candidates, a, rng)
    return any_neighbour(matrix, between, rng)


@inlined
def add(graph: ChainGraph, candidates: np.ndarray, a: int, rng: np.ndarray) -> int:
    """Add a link. If its clique is then too large, and sometimes if not, break another link of that clique."""
    if not change(graph, 0, a, _partner(graph.matrix, candidates, a, rng), 1, 1):
        return 0
    size = graph.journal[0, 1]
    if size <= graph.width + 1 and (size == 2 or randint(rng, 2)):
        return 1
    for _ in range(2 * size):
        first, second = randint(rng, size), randint(rng, size)
        if first + second != 1 and change(graph, 1, graph.journal[0, 2 + first], graph.journal[0, 2 + second], -1, 1):
            return 2
    return -1


@inlined
def remove(graph: ChainGraph, a: int, rng: np.ndarray) -> int:
    return int(change(graph, 0, a, any_neighbour(graph.matrix, a, rng), -1, 0))


@inlined
def swap(graph: ChainGraph, candidates: np.ndarray, rng: np.ndarray) -> int:
    """After a removal, add a link at one of its ends or at one of their common neighbours."""
    for _ in range(4):
        end = graph.journal[0, 2 + randint(rng, 2 if randint(rng, 2) else graph.journal[0, 1])]
        other = _partner(graph.matrix, candidates, end, rng)
        if end + other != graph.journal[0, 2] + graph.journal[0, 3] and change(graph, 1, end, other, 1, 0):
            return 2
    return -1


@helper
def strip(graph: ChainGraph, vertex: int, rows: int, spared: int) -> int:
    """Remove all the links that can be of a vertex, but those to `spared` and its neighbours unless that is -1."""
    rank = failures = 0
    left = degree(graph.matrix, vertex)
    while failures < left:
        rank = rank if rank < left else 0
        other = neighbour(graph.matrix, vertex, rank)
        kept = spared >= 0 and (other == spared or linked(graph.matrix, spared, other))
        if not kept and change(graph, rows, vertex, other, -1, 0):
            rows, left, failures = rows + 1, left - 1, 0
        else:
            rank, failures = rank + 1, failures + 1
    return rows


@inlined
def relocate(graph: ChainGraph, candidates: np.ndarray, a: int, rng: np.ndarray) -> int:
    """Strip a variable of its links, and give it about as many again, from one of its candidates outward."""
    links = degree(graph.matrix, a)
    if links > graph.width + 2:
        return 0
    rows = strip(graph, a, 0, -1)
    wanted = rows + max(links + randint(rng, 3) - 1, 1)
    rows += change(graph, rows, a, any_candidate(candidates, a, rng), 1, 0)
    anchor = graph.journal[max(rows - 1, 0), 3]
    for _ in range(2):
        for candidate in candidates[a]:
            if rows < wanted and linked(graph.matrix, anchor, candidate) and randint(rng, 8):
                rows += change(graph, rows, a, candidate, 1, 0)
    return rows


@inlined
def exchange(graph: ChainGraph, candidates: np.ndarray, a: int, rng: np.ndarray) -> int:
    """Let two variables trade places."""
    b = any_neighbour(graph.matrix, a, rng) if randint(rng, 2) else any_candidate(candidates, a, rng)
    if a == b or degree(graph.matrix, a) + degree(graph.matrix, b) > 2 * _MOST_LINKS_TO_MOVE:
        return 0
    together = linked(graph.matrix, a, b)
    stripped = rows = strip(graph, b, strip(graph, a, 0, b if together else -1), a if together else -1)
    for row in range(stripped - 1, -1, -1):
        if not change(graph, rows, a + b - graph.journal[row, 2], graph.journal[row, 3], 1, 0):
            return -rows
        rows += 1
    return rows


@inlined
def regraft(graph: ChainGraph, candidates: np.ndarray, a: int, rng: np.ndarray) -> int:
    """Hand a run of one variable's links, from a tip of its branch inward, to another variable."""
    rows, other = 0, any_neighbour(graph.matrix, a, rng)
    for _ in range(2 + randint(rng, 5)):
        if not change(graph, rows, a, other, -1, 0):
            break
        rows += 1
        if graph.journal[rows - 1, 1] == 2:
            break
        shared = graph.journal[rows - 1, 4 : 2 + graph.journal[rows - 1, 1]]
        for _ in range(shared.size):
            other = shared[randint(rng, shared.size)]
            if change(graph, rows, a, other, -1, 0):
                toggle(graph.matrix, a, other)
                break
    if rows < 2:
        return -rows
    heir, removed = _partner(graph.matrix, candidates, graph.journal[rows - 1, 3], rng), rows
    for row in range(removed - 1, -1, -1):
        if heir == a or not change(graph, rows, heir, graph.journal[row, 3], 1, 0):
            return -rows
        rows += 1
    return rows
