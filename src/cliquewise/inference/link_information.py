"""What is left of a link's information once its common neighbours are known."""

from __future__ import annotations

from functools import cache

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.information import mutual_information
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.factors import cells_of, logarithm

_MOST_CELLS = 1_000_000  # past this, the neighbours' states are drawn
_DRAWS = 20_000


def link_information(model: CompiledModel) -> dict[Edge, float]:
    """I(a; b | common neighbours), in nats."""
    common = {(a, b): sorted(model.neighbours[a] & model.neighbours[b]) for a, b in model.edges}
    if model.network.factor_set:
        return {
            (a, b): mutual_information(model.engine, [a], [b], given, NO_EVIDENCE) for (a, b), given in common.items()
        }
    forest, marginals, tree = model.network.forest, model.network.whole.clique_marginals, model.tree
    holders: list[set[int]] = [set() for _ in model.cards]
    for index, clique in enumerate(tree.cliques):
        for member in clique:
            holders[member].add(index)
    drawn = cache(lambda: model.engine.draw(_DRAWS, NO_EVIDENCE, np.random.default_rng(0)).codes)

    def information(a: int, b: int, given: list[int]) -> float:
        """The cliques that hold both ends form a tree, whose product is the marginal of all three sets."""
        exact, cards = cells_of(model.cards, [a, b, *given]) <= _MOST_CELLS, [model.cards[each] for each in given]
        states = np.indices(cards).reshape(len(given), cells_of(model.cards, given)) if exact else drawn()[given]
        own, joint = dict(zip(given, states)), np.ones((states.shape[1], model.cards[a], model.cards[b]))
        for place, index in enumerate(sorted(holders[a] & holders[b])):
            clique = tree.cliques[index]
            table = np.exp(forest.part(forest.log_table, index)) if place else forest.part(marginals, index)
            table = np.moveaxis(table, [clique.index(a), clique.index(b)], [-2, -1])
            joint *= table[tuple(own[member] for member in clique if member in own)]
            joint /= 1 if exact else np.maximum(joint.sum(axis=(1, 2), keepdims=True), 1e-300)
        with_a, with_b = joint.sum(axis=2), joint.sum(axis=1)
        terms = [
            (each * logarithm(np.where(each > 0, each, 1))).sum()
            for each in (joint, with_a.sum(axis=1), with_a, with_b)
        ]
        return max(float((terms[0] + terms[1] - terms[2] - terms[3]) / joint.sum()), 0.0)

    return {(a, b): information(a, b, given) for (a, b), given in common.items()}
