"""What is left of a pair's information once its common neighbours are known."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.families import FamilyJoints
from cliquewise.inference.information import mutual_information
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.factors import cells_of, logarithm
from cliquewise.runtime import policy

_DRAWS = 20_000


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

    def marginal(self, a: int, b: int, given: list[int]) -> np.ndarray:
        """The table of (conditions, a, b), from the clique that holds both ends and most of the conditions."""
        cards = self._model.cards
        network = self._model.network
        cliques = network.tree.cliques

        def merit(index: int) -> tuple[int, int, int]:
            return len(set(given).intersection(cliques[index])), -cells_of(cards, cliques[index]), index

        index = max(self._holders[a] & self._holders[b], key=merit)
        members = [*(each for each in given if each in cliques[index]), a, b]
        table = network.forest.part(network.whole.clique_marginals, index)
        table = np.moveaxis(table, [cliques[index].index(member) for member in members], range(len(members)))
        return np.asarray(table.reshape(cells_of(cards, members), -1).sum(axis=1).reshape(-1, cards[a], cards[b]))

    def product(self, a: int, b: int, given: list[int]) -> np.ndarray:
        """The same, where the conditions are all the other members. If they are too many, their states are drawn."""
        cards = self._model.cards
        network = self._model.network
        exact = cells_of(cards, [a, b, *given]) <= policy.MOST_CELLS_FOR_EXACT_INFORMATION
        if exact:
            states = np.indices([cards[each] for each in given]).reshape(len(given), cells_of(cards, given))
        else:
            states = self._drawn[given]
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


def _arrow_information(model: CompiledModel, links: Sequence[Edge]) -> dict[Edge, float]:
    joints = FamilyJoints(model)
    found = {}
    for child, parents in enumerate(joints.parents):
        joint = joints.of(child)
        for axis, parent in enumerate(parents):
            strata = np.moveaxis(joint, axis, -2).reshape(-1, model.cards[parent], model.cards[child])
            found[min(parent, child), max(parent, child)] = _information(strata)
    return {link: found[link] for link in links}


def link_information(model: CompiledModel, pairs: Sequence[Edge]) -> dict[Edge, float]:
    """I(a; b | common neighbours) under the model, in nats, for each pair; 0 for one that the forest does not hold.

    An arrow is given its child's other parents instead.
    """
    if model.network.bayesian_network:
        return _arrow_information(model, pairs)
    cliques = None if model.network.factor_set else _Cliques(model)

    def information(a: int, b: int) -> float:
        given = sorted(model.neighbours[a] & model.neighbours[b])
        if cliques is None:
            return mutual_information(model.engine, [a], [b], given, NO_EVIDENCE)
        if b not in model.network.neighbours[a]:
            return 0.0
        if model.record.graph is None:
            return _information(cliques.product(a, b, given))
        return _information(cliques.marginal(a, b, given))

    return {(a, b): information(a, b) for a, b in pairs}
