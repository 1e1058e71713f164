"""What is left of a pair's information once its common neighbours are known."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.information import mutual_information
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.factors import cells_of, logarithm
from cliquewise.runtime import policy

_DRAWS = 20_000
_MOST_CELLS_TO_QUERY = 20_000  # of a pair and its conditions, where they lie in no one part of the forest


def _information(joint: np.ndarray) -> float:
    """I(a; b | stratum), from a table of (strata, a, b) of any total."""

    def negentropy(table: np.ndarray) -> float:
        return float((table * logarithm(np.where(table > 0, table, 1))).sum())

    with_a = joint.sum(axis=2)
    with_b = joint.sum(axis=1)
    nats = negentropy(joint) + negentropy(with_a.sum(axis=1)) - negentropy(with_a) - negentropy(with_b)
    return max(nats / float(joint.sum()), 0.0)


class _Cliques:
    """The cliques that hold both ends of a link form a tree, whose product is the marginal of all their members."""

    def __init__(self, model: CompiledModel) -> None:
        self._model = model
        self._holders: list[set[int]] = [set() for _ in model.cards]
        for index, clique in enumerate(model.tree.cliques):
            for member in clique:
                self._holders[member].add(index)

    @cached_property
    def _drawn(self) -> np.ndarray:
        return self._model.engine.draw(_DRAWS, NO_EVIDENCE, np.random.default_rng(0)).codes

    def marginal(self, a: int, b: int, given: list[int]) -> np.ndarray | None:
        """The table of (conditions, a, b), if one clique holds them all."""
        holders = self._holders[a].intersection(self._holders[b], *(self._holders[each] for each in given))
        if not holders:
            return None
        network = self._model.network
        index = min(holders, key=lambda each: (cells_of(self._model.cards, network.tree.cliques[each]), each))
        clique = network.tree.cliques[index]
        table = network.forest.part(network.whole.clique_marginals, index)
        wanted = [clique.index(member) for member in (*given, a, b)]
        sizes = -1, self._model.cards[a], self._model.cards[b]
        cells = cells_of(self._model.cards, [*given, a, b])
        return np.moveaxis(table, wanted, range(len(wanted))).reshape(cells, -1).sum(axis=1).reshape(sizes)

    def product(self, a: int, b: int, given: list[int]) -> np.ndarray:
        """The same, where the conditions are all the other members. If they are too many, their states are drawn."""
        cards = self._model.cards
        network = self._model.network
        exact = cells_of(cards, [a, b, *given]) <= policy.MOST_CELLS_FOR_EXACT_INFORMATION
        states = np.indices([cards[each] for each in given]).reshape(len(given), -1) if exact else self._drawn[given]
        states_of = dict(zip(given, states))
        joint = np.ones((states.shape[1], cards[a], cards[b]))
        for place, index in enumerate(sorted(self._holders[a] & self._holders[b])):
            clique = network.tree.cliques[index]
            if place:
                table = np.exp(network.forest.part(network.forest.log_table, index))
            else:
                table = network.forest.part(network.whole.clique_marginals, index)
            table = np.moveaxis(table, [clique.index(a), clique.index(b)], [-2, -1])
            joint *= table[tuple(states_of[member] for member in clique if member in states_of)]
            if not exact:
                joint /= np.maximum(joint.sum(axis=(1, 2), keepdims=True), 1e-300)
        return joint


def link_information(model: CompiledModel, pairs: Sequence[Edge]) -> dict[Edge, float]:
    """I(a; b | common neighbours) under the model, in nats, for each pair."""
    cliques = None if model.network.factor_set else _Cliques(model)
    in_forest = model.network.neighbours

    def information(a: int, b: int) -> float:
        given = sorted(model.neighbours[a] & model.neighbours[b])
        if cliques is None:
            return mutual_information(model.engine, [a], [b], given, NO_EVIDENCE)
        marginal = cliques.marginal(a, b, given)
        if marginal is not None:
            return _information(marginal)
        if b in in_forest[a] and in_forest[a] & in_forest[b] == set(given):
            return _information(cliques.product(a, b, given))
        while given and cells_of(model.cards, [a, b, *given]) > _MOST_CELLS_TO_QUERY:
            given.pop()
        return mutual_information(model.engine, [a], [b], given, NO_EVIDENCE)

    return {(a, b): information(a, b) for a, b in pairs}
