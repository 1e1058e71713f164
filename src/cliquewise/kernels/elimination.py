"""Eliminate a graph's vertices by least fill, without ever making a table that is over a limit.

Links live in a hash set and in linked lists, so the work grows with the links and not with the pairs of vertices.
"""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel
from cliquewise.kernels.rng import scramble, uniform_at

NONE = -1
# After the first attempt, each fill is raised by a random share. The attempts take turns at these bounds on it.
_NOISE = (2.0, 0.5, 8.0, 0.5)
_WILD = 2.0  # only more noise than this reorders the vertices of a plain path
# Among equal fills, a vertex with fewer given links goes first. Cycles are then closed from one end, and each table has
# one given link, as in a chain; closed at random, some have two and others none, which fits worse.
_GIVEN_LINK = 0.1
_TIE_BREAK = 1e-3  # and then the smaller table


class Limits(NamedTuple):
    log_cards: np.ndarray
    log_max_cells: float
    forbidden: np.ndarray  # the keys of pairs that no clique may hold, ascending


class Elimination(NamedTuple):
    """A chordal graph. Each vertex makes a clique with its neighbours that are eliminated later."""

    turns: np.ndarray  # each vertex's place in the order
    later: np.ndarray  # (vertices, widest): those neighbours
    sizes: np.ndarray  # how many of them each vertex has


class Workspace(NamedTuple):
    keys: np.ndarray  # the hash set of links; its size is a power of two
    heads: np.ndarray  # each vertex's first entry in `entries`
    entries: np.ndarray  # rows of (neighbour, next entry)
    log_cells: np.ndarray  # of the table that eliminating each vertex would make
    costs: np.ndarray
    winners: np.ndarray  # a tournament over `costs`: node 1 holds the cheapest vertex
    stale: np.ndarray  # the vertices whose cost has changed
    is_stale: np.ndarray


@inlined
def _key(a: int, b: int) -> int:
    return min(a, b) << 32 | max(a, b)


@inlined
def _slot(keys: np.ndarray, key: int) -> int:
    """Where the key is, or else the empty place where it belongs."""
    slot = np.int64(scramble(np.uint64(key)) & np.uint64(keys.size - 1))
    while keys[slot] != key and keys[slot] != NONE:
        slot = (slot + 1) & (keys.size - 1)
    return slot  # type: ignore[return-value]


@inlined
def _linked(keys: np.ndarray, a: int, b: int) -> bool:
    return keys[_slot(keys, _key(a, b))] != NONE


@helper
def _is_forbidden(forbidden: np.ndarray, a: int, b: int) -> bool:
    key = _key(a, b)
    low = 0
    high = forbidden.size
    while low < high:
        middle = (low + high) // 2
        if forbidden[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low < forbidden.size and forbidden[low] == key


@helper
def _add_link(work: Workspace, log_cards: np.ndarray, a: int, b: int, entry: int) -> None:
    """It takes this entry and the next."""
    work.keys[_slot(work.keys, _key(a, b))] = _key(a, b)
    for _ in range(2):
        work.entries[entry, 0] = b
        work.entries[entry, 1] = work.heads[a]
        work.heads[a] = entry
        work.log_cells[a] += log_cards[b]
        a, b = b, a
        entry += 1


@helper
def _cost(work: Workspace, limits: Limits, out: Elimination, vertex: int, given: int, noise: float) -> float:
    """The weight of the links that eliminating a vertex would add; infinite if it may not go.

    It lists the vertex's neighbours in `out`. The first `given` entries are the graph's own links.
    """
    if work.log_cells[vertex] > limits.log_max_cells:
        return np.inf
    size = 0
    given_links = 0
    entry = work.heads[vertex]
    work.heads[vertex] = NONE
    while entry != NONE:  # the list is made anew, without the neighbours that are gone
        following = work.entries[entry, 1]
        if out.turns[work.entries[entry, 0]] == NONE:
            out.later[vertex, size] = work.entries[entry, 0]
            size += 1
            given_links += entry < given
            work.entries[entry, 1] = work.heads[vertex]
            work.heads[vertex] = entry
        entry = following
    out.sizes[vertex] = size
    fill = 0.0
    for first in range(size):
        for second in range(first):
            a = out.later[vertex, first]
            b = out.later[vertex, second]
            if not _linked(work.keys, a, b):
                if _is_forbidden(limits.forbidden, a, b):
                    return np.inf
                fill += limits.log_cards[a] + limits.log_cards[b]
    if size > 2 or noise > _WILD:
        fill *= 1 + noise
    return fill + _GIVEN_LINK * given_links + _TIE_BREAK * work.log_cells[vertex]


@helper
def _set_cost(work: Workspace, vertex: int, cost: float) -> None:
    work.costs[vertex] = cost
    node = (vertex + work.costs.size) // 2
    while node:
        left = work.winners[2 * node]
        right = work.winners[2 * node + 1]
        work.winners[node] = left if work.costs[left] <= work.costs[right] else right
        node //= 2


@inlined
def _mark(work: Workspace, vertex: int, count: int) -> int:
    """Note that a vertex's cost has changed, and return the new number of such vertices."""
    if work.is_stale[vertex]:
        return count
    work.is_stale[vertex] = True
    work.stale[count] = vertex
    return count + 1


@helper
def _mark_common_neighbours(work: Workspace, turns: np.ndarray, a: int, b: int, count: int) -> int:
    if work.log_cells[b] < work.log_cells[a]:
        a, b = b, a
    entry = work.heads[a]
    while entry != NONE:
        other = work.entries[entry, 0]
        if turns[other] == NONE and _linked(work.keys, other, b):
            count = _mark(work, other, count)
        entry = work.entries[entry, 1]
    return count


@kernel
def eliminate_within(links: np.ndarray, limits: Limits, attempt: int, work: Workspace, out: Elimination) -> float:
    """Write an elimination of the graph, and return the cells of its vertices' tables; infinity if it got stuck."""
    count = out.turns.size
    if 2 * len(links) > len(work.entries):  # a graph that fits has room for all its links, and for all its fill
        return np.inf
    for slot in range(work.keys.size):
        work.keys[slot] = NONE
    for vertex in range(count):
        out.turns[vertex] = NONE
        work.heads[vertex] = NONE
        work.log_cells[vertex] = limits.log_cards[vertex]
        work.stale[vertex] = vertex
        work.winners[vertex] = vertex
        work.winners[count + vertex] = vertex
    for index in range(len(links)):
        _add_link(work, limits.log_cards, links[index, 0], links[index, 1], 2 * index)

    entry = 2 * len(links)
    most_noise = _NOISE[attempt % len(_NOISE)] if attempt else 0.0
    stale = count
    cells = 0.0
    for turn in range(count):
        for index in range(stale):
            vertex = work.stale[index]
            work.is_stale[vertex] = False
            noise = most_noise * uniform_at(np.uint64(attempt), turn * count + vertex)
            _set_cost(work, vertex, _cost(work, limits, out, vertex, 2 * len(links), noise))
        vertex = work.winners[1]
        if work.costs[vertex] == np.inf:
            return np.inf
        out.turns[vertex] = turn
        _set_cost(work, vertex, np.inf)
        cells += np.exp(work.log_cells[vertex])

        stale = 0
        for first in range(out.sizes[vertex]):
            a = out.later[vertex, first]
            work.log_cells[a] -= limits.log_cards[vertex]
            stale = _mark(work, a, stale)
            for second in range(first):
                b = out.later[vertex, second]
                if not _linked(work.keys, a, b):
                    if entry == len(work.entries):
                        work.is_stale[:] = False
                        return np.inf
                    stale = _mark_common_neighbours(work, out.turns, a, b, stale)
                    _add_link(work, limits.log_cards, a, b, entry)
                    entry += 2
    return cells


@helper
def _carry(graph: Elimination, limits: Limits, a: int, b: int, clique: np.ndarray, write: bool) -> float:
    """The cells that a link adds under the present order, or infinity if it cannot be held. `clique` is scratch."""
    clique[0] = a
    clique[1] = b
    size = 2
    added = 0.0
    while size > 1:
        earliest = 0
        for index in range(size):
            if graph.turns[clique[index]] < graph.turns[clique[earliest]]:
                earliest = index
        vertex = clique[earliest]
        size -= 1
        clique[earliest] = clique[size]

        carried = size
        before = limits.log_cards[vertex]
        for place in range(graph.sizes[vertex]):
            member = graph.later[vertex, place]
            before += limits.log_cards[member]
            is_new = True
            for index in range(carried):
                is_new &= clique[index] != member
            if is_new:
                clique[size] = member
                size += 1
        if size == graph.sizes[vertex]:
            break

        after = limits.log_cards[vertex]
        for index in range(size):
            after += limits.log_cards[clique[index]]
            if _is_forbidden(limits.forbidden, vertex, clique[index]):
                return np.inf
        if after > limits.log_max_cells:
            return np.inf
        added += np.exp(after) - np.exp(before)
        if write:
            graph.sizes[vertex] = size
            for index in range(size):
                graph.later[vertex, index] = clique[index]
    return added


@kernel
def insert_links(
    graph: Elimination, limits: Limits, links: np.ndarray, room: float, clique: np.ndarray, held: np.ndarray
) -> float:
    """Add, in turn, each link that fits under the present order, and set it in `held`. Return the cells added."""
    total = 0.0
    for index in range(len(links)):
        added = _carry(graph, limits, links[index, 0], links[index, 1], clique, False)
        if added < np.inf and added <= max(room - total, 0.0):
            total += _carry(graph, limits, links[index, 0], links[index, 1], clique, True)
            held[index] = True
    return total
