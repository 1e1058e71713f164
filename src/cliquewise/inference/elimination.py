"""Sum variables out of a product of tables, one at a time, with nothing compiled."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from cliquewise.chordal.junction import Neighbours
from cliquewise.chordal.triangulation import eliminate, fill_cost, shaken
from cliquewise.model.factors import aligned_to, log_sum, logarithm

Scope = tuple[int, ...]
BYTES_A_CELL = 24

_CELLS_WORTH_A_TRY, _MOST_TRIES = 40_000, 8  # for each variable that is ordered again
_CELLS_FOR_MATRICES = 2000
_LEAST_LOG = -600.0


class Table(NamedTuple):
    scope: Scope
    values: np.ndarray  # at most 1
    floor: float  # no positive value has a smaller logarithm


class Order(NamedTuple):
    cells: int  # of all the products
    largest: int
    variables: list[int]


def floor_of(values: np.ndarray) -> float:
    return math.log(values.min(initial=1.0, where=values > 0))


def _graph(scopes: Sequence[Scope]) -> dict[int, set[int]]:
    graph: dict[int, set[int]] = defaultdict(set)
    for scope in scopes:
        for member in scope:
            graph[member].update(scope)
    for member, around in graph.items():
        around.discard(member)
    return graph


def _smallest_first(graph: dict[int, set[int]], kept: Sequence[int], cards: Sequence[int]) -> Order:
    """Take next the variable that leaves the smallest table."""
    card = cards.__getitem__
    sizes = {member: math.prod(map(card, around)) for member, around in graph.items() if member not in kept}
    heap, order, cells = sorted((size, member) for member, size in sizes.items()), [], [1]
    while heap:
        size, member = heapq.heappop(heap)
        if sizes.get(member) == size:
            del sizes[member]
            order.append(member)
            cells.append(size * cards[member])
            for other in (around := graph.pop(member)):
                own = graph[other]
                own |= around
                own -= {other, member}
                if other in sizes and (len(own) < 64 or sizes[other] < 2**64):
                    sizes[other] = math.prod(map(card, own))
                    heapq.heappush(heap, (sizes[other], other))
    return Order(sum(cells), max(cells), order)


def best_order(scopes: Sequence[Scope], kept: Sequence[int], cards: Sequence[int]) -> Order:
    """Larger tables earn more tries."""
    best = _smallest_first(_graph(scopes), kept, cards)
    for attempt in range(_MOST_TRIES):
        if not best.variables or not _CELLS_WORTH_A_TRY * len(best.variables) * (attempt + 1) < best.cells < 2 ** (
            70 if attempt < 2 else 40
        ):
            break
        cost = fill_cost(cards, weighted=attempt % 2 == 0)
        steps = list(
            eliminate(cast(Neighbours, _graph(scopes)), best.variables, shaken(cost, attempt) if attempt > 1 else cost)
        )
        cells = [cards[member] * math.prod(cards[other] for other in around) for member, around in steps]
        best = min(best, Order(sum(cells), max(cells), [member for member, _ in steps]))
    return best


def _contract(left: Table, right: Table, dropped: int, cards: Sequence[int]) -> tuple[Scope, np.ndarray]:
    """The product, with `dropped` summed out. Both must have that variable, or it must be -1."""
    shared = [member for member in left.scope if member in right.scope and member != dropped]
    own, theirs = ([member for member in a.scope if member not in b.scope] for a, b in ((left, right), (right, left)))
    scope = (*shared, *own, *theirs)
    if left.values.size * math.prod(cards[member] for member in theirs) < _CELLS_FOR_MATRICES and len(scope) < 50:
        labels = {member: at for at, member in enumerate((*scope, dropped))}
        axes = [labels[member] for member in left.scope], [labels[member] for member in right.scope]
        return scope, np.einsum(left.values, axes[0], right.values, axes[1], range(len(scope)))
    inner, batch = (
        ([dropped], cards[dropped]) if dropped >= 0 else ([], 1),
        math.prod(cards[member] for member in shared),
    )
    rows = left.values.transpose([*map(left.scope.index, (*shared, *own, *inner[0]))]).reshape(batch, -1, inner[1])
    columns = right.values.transpose([*map(right.scope.index, (*shared, *inner[0], *theirs))]).reshape(
        batch, inner[1], -1
    )
    return scope, (rows @ columns if dropped >= 0 else rows * columns).reshape([cards[member] for member in scope])


def _buckets(scopes: Sequence[Scope], order: Sequence[int]) -> tuple[dict[int, int], list[list[int]]]:
    turns = {member: turn for turn, member in enumerate(order)}
    buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]
    for index, scope in enumerate(scopes):
        buckets[min([turns.get(member, len(order)) for member in scope], default=len(order))].append(index)
    return turns, buckets


def _in_logarithms(tables: Sequence[Table], order: Sequence[int], kept: Sequence[int]) -> tuple[np.ndarray, float]:
    """For a product whose cells are too far apart for floats."""
    logs = [(table.scope, logarithm(table.values)) for table in tables]
    turns, buckets = _buckets([table.scope for table in tables], order)
    for member, bucket in zip(order, buckets):
        axes = list(dict.fromkeys([member, *(other for index in bucket for other in logs[index][0])]))
        logs.append((tuple(axes[1:]), log_sum(sum(aligned_to(logs[at][1], logs[at][0], axes) for at in bucket), (0,))))  # type: ignore[arg-type]
        buckets[min([turns.get(other, len(order)) for other in axes[1:]], default=len(order))].append(len(logs) - 1)
    joint = np.asarray(sum(aligned_to(np.asarray(logs[at][1]), logs[at][0], kept) for at in buckets[-1]))
    peak = float(joint.max())
    return (np.exp(joint - peak) if peak > -np.inf else np.exp(joint)), peak


def summed_out(
    tables: Sequence[Table], order: Sequence[int], kept: Sequence[int], cards: Sequence[int]
) -> tuple[np.ndarray, float]:
    """A table over `kept`, each of which is in some scope; and the logarithm of what it is to be multiplied by."""
    turns, places = _buckets([table.scope for table in tables], order)
    buckets, scale = [[tables[index] for index in bucket] for bucket in places], 0.0
    for member, bucket in zip([*order, -1], buckets):
        bucket.sort(key=lambda table: table.values.size)
        product = bucket[0] if bucket else Table((), np.ones(()), 0.0)
        scope, values, floor = product
        if len(bucket) == 1 and member >= 0:
            scope, values = tuple(other for other in scope if other != member), values.sum(axis=scope.index(member))
        for at, table in enumerate(bucket[1:], 2):
            floor += table.floor
            if floor < _LEAST_LOG and (floor := floor_of(values) + floor_of(table.values)) < _LEAST_LOG:
                return _in_logarithms(tables, order, kept)
            scope, values = _contract(Table(scope, values, floor), table, member if at == len(bucket) else -1, cards)
        bucket.clear()
        if not (peak := float(values.max())):
            return np.zeros([cards[each] for each in kept]), -np.inf
        scale += math.log(peak)
        if member >= 0:
            turn = min([turns.get(other, len(order)) for other in scope], default=len(order))
            buckets[turn].append(Table(scope, np.asarray(values / peak), floor - math.log(peak)))
    return np.asarray(values / peak).transpose([scope.index(each) for each in kept]), scale
