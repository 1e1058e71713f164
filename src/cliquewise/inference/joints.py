"""The distribution of several variables, in one clique or not."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np

from cliquewise.chordal.junction import JunctionForest, Neighbours
from cliquewise.chordal.triangulation import eliminate, fill_cost
from cliquewise.inference.forest_engine import ForestEngine, calibrate, covering_tree
from cliquewise.inference.protocol import Likelihoods, LogFactor
from cliquewise.inference.sizes import plan_bytes, require_room
from cliquewise.model.factors import aligned_to, cells_of, log_sum, logarithm, margin
from cliquewise.runtime.memory import require_memory

_BYTES_A_CELL = 32  # a table, and the copies that summing it makes


def _covering_factors(engine: ForestEngine, members: Sequence[int]) -> list[LogFactor]:
    """The tables of the smallest subtrees that hold the members; their product is those subtrees' marginal."""
    forest, tree = engine.forest, engine.forest.tree
    reached = {tree.homes[member] for member in members}
    open_branches = Counter(tree.roots[clique] for clique in reached)
    deepest_first = sorted(-clique for clique in reached)
    factors = []
    while deepest_first:
        clique = -heapq.heappop(deepest_first)
        if open_branches[tree.roots[clique]] == 1:
            factors.append((tree.cliques[clique], logarithm(forest.part(engine.clique_marginals, clique))))
            continue
        factors.append((tree.cliques[clique], forest.part(forest.log_table, clique)))
        if tree.parents[clique] in reached:
            open_branches[tree.roots[clique]] -= 1
        else:
            reached.add(tree.parents[clique])
            heapq.heappush(deepest_first, -tree.parents[clique])
    return factors


def _product(factors: Sequence[LogFactor], axes: Sequence[int]) -> np.ndarray:
    return np.asarray(sum(aligned_to(logs, scope, axes) for scope, logs in factors))


class SummingOut:
    """The way to the members' distribution: the other variables are summed out one by one. Making it sums nothing."""

    def __init__(self, engine: ForestEngine, members: Sequence[int], budget: int) -> None:
        self._cards, self._members, self._budget = engine.forest.cards, members, budget
        self._factors = _covering_factors(engine, members)
        self._graph: dict[int, set[int]] = defaultdict(set)
        for scope, _ in self._factors:
            for member in scope:
                self._graph[member].update(other for other in scope if other != member)
        self._order, self._bytes, others = [], 0, self._graph.keys() - set(members)
        for vertex, around in eliminate(cast(Neighbours, self._graph), others, fill_cost(self._cards, True)):
            self._order.append((vertex, *around))
            self._bytes = max(self._bytes, _BYTES_A_CELL * cells_of(self._cards, self._order[-1]))
            if self._bytes > budget:
                break

    def factors(self) -> list[LogFactor]:
        """Over the members alone. Their product is the members' distribution."""
        require_memory(self._bytes, self._budget, "This question")
        turn_of, last = {axes[0]: turn for turn, axes in enumerate(self._order)}, len(self._order)
        buckets: list[list[LogFactor]] = [[] for _ in range(last + 1)]

        def file(scope: tuple[int, ...], logs: np.ndarray) -> None:
            buckets[min((turn_of.get(member, last) for member in scope), default=last)].append((scope, logs))

        for factor in self._factors:
            file(*factor)
        for axes, bucket in zip(self._order, buckets):
            file(axes[1:], log_sum(_product(bucket, axes), (0,)))
            bucket.clear()
        return buckets[-1]

    @cached_property
    def _shape(self) -> tuple[tuple[int, ...], JunctionForest]:
        place = {member: index for index, member in enumerate(self._members)}
        cards = tuple(self._cards[member] for member in place)
        return cards, covering_tree(cards, [(place[a], place[b]) for a in place for b in self._graph[a]])

    def fits(self) -> bool:
        return self._bytes <= self._budget and plan_bytes(*self._shape) <= self._budget

    def engine(self) -> ForestEngine:
        """The members' distribution as a forest of its own, which may be far smaller than their joint table."""
        place = {member: index for index, member in enumerate(self._members)}
        factors = [(tuple(place[member] for member in scope), logs) for scope, logs in self.factors()]
        require_room(*self._shape, self._budget, "This question")
        return calibrate(*self._shape, factors, self._budget)[0]


def joint_table(engine: ForestEngine, members: Sequence[int]) -> np.ndarray:
    """Probabilities, with one axis for each member."""
    forest = engine.forest
    require_memory(_BYTES_A_CELL * cells_of(forest.cards, members), engine.budget, "This joint table")
    clique = forest.tree.holder(members)
    if clique is None:
        table = np.exp(_product(SummingOut(engine, members, engine.budget).factors(), members))
    else:
        table = margin(forest.part(engine.clique_marginals, clique), forest.tree.cliques[clique], members)
    return table / table.sum()


def posterior(engine: ForestEngine, members: Sequence[int], evidence: Likelihoods) -> np.ndarray:
    if len(members) == 1:
        return engine.marginals(evidence)[engine.slots(members[0])].copy()
    return joint_table(engine.given(evidence), members)
