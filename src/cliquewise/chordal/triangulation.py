"""Make a graph chordal by eliminating its vertices in an order that keeps the tables small."""

import heapq
import math
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from cliquewise.chordal.junction import Edge, Neighbours, is_chordal, neighbours_of

Cost = Callable[[Neighbours, int], float]

# No table over so many variables could be stored, so the exact cost of eliminating such a vertex does not matter.
_HOPELESS_DEGREE = 64
_CELLS_WORTH_A_TRY = 20_000
_MOST_TRIES = 12


def fill_cost(cards: Sequence[int], weighted: bool, avoid: Collection[Edge] = ()) -> Cost:
    """The links that eliminating a vertex would add, weighed by their tables if asked; ties go to the smaller table."""
    card_of = cards.__getitem__

    def cost(graph: Neighbours, vertex: int) -> float:
        around = graph[vertex]
        if len(around) > _HOPELESS_DEGREE:
            return 1e15 * len(around)
        if weighted:
            fill = sum([cards[a] * (sum(map(card_of, around - graph[a])) - cards[a]) for a in around])
        else:
            fill = len(around) * (len(around) - 1) - sum([len(around & graph[a]) for a in around])
        if avoid:
            fill += 10**9 * sum((a, b) in avoid for a in around for b in around - graph[a])
        return fill + 1e-3 * sum(map(math.log, map(card_of, around)))

    return cost


def eliminate(graph: Neighbours, vertices: Iterable[int], cost: Cost) -> Iterator[tuple[int, set[int]]]:
    """Take these vertices out of `graph`, cheapest first, joining the neighbours of each, and yield it with them."""
    costs = {vertex: cost(graph, vertex) for vertex in vertices}
    heap = [(value, vertex) for vertex, value in costs.items()]
    heapq.heapify(heap)
    while heap:
        value, vertex = heapq.heappop(heap)
        if costs.get(vertex) != value:
            continue
        del costs[vertex]
        around, graph[vertex] = graph[vertex], set()
        yield vertex, around
        changed = set(around)
        for a in around:
            graph[a].discard(vertex)
            for b in around - graph[a] - {a}:
                if len(around) <= _HOPELESS_DEGREE:
                    changed |= graph[a] & graph[b]
                graph[a].add(b)
                graph[b].add(a)
        for other in changed:
            if other in costs:
                costs[other] = cost(graph, other)
                heapq.heappush(heap, (costs[other], other))


def _attempt(neighbours: Neighbours, cards: Sequence[int], cost: Cost) -> tuple[int, list[list[int]]]:
    graph = [set(around) for around in neighbours]
    cliques = [[vertex, *around] for vertex, around in eliminate(graph, range(len(graph)), cost)]
    return sum(math.prod(cards[member] for member in clique) for clique in cliques), cliques


def shaken(cost: Cost, seed: int) -> Cost:
    rng = random.Random(seed)
    return lambda graph, vertex: cost(graph, vertex) * rng.uniform(1, 1.5)


def triangulate(neighbours: Neighbours, cards: Sequence[int], avoid: Collection[Edge] = ()) -> Neighbours:
    """A chordal graph that holds this one, with none of the links to `avoid` if that is easy.

    Larger tables earn more tries. The result is the same on every run.
    """
    if is_chordal(neighbours):
        return neighbours
    rules = [fill_cost(cards, weighted, avoid) for weighted in (False, True)]
    cells, cliques = _attempt(neighbours, cards, rules[0])
    for attempt in range(1, _MOST_TRIES):
        if cells > 2**50 or cells < _CELLS_WORTH_A_TRY * (attempt - 1) * (1 + len(cards) // 20):
            break
        rule = rules[attempt % 2]
        cells, cliques = min(
            (cells, cliques), _attempt(neighbours, cards, shaken(rule, attempt) if attempt > 1 else rule)
        )
    return neighbours_of(len(cards), [(clique[0], other) for clique in cliques for other in clique[1:]])
