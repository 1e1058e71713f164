"""Each link's effect and test in the training rows, given the neighbours of either end."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.arrows import Parents
from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.effects import LinkEffect

_DOUBTFUL = 0.1  # the least probability at which a pair that is no link gets an effect
_ROOM_FOR_DOUBTFUL = 500  # or as many as there are links, so that they at most double the work


class GraphEffects(NamedTuple):
    """NaN where the rows cannot tell."""

    effects: np.ndarray  # for each link
    correlations: np.ndarray  # the same given nothing
    signed: np.ndarray  # False where an end has no order, so that both are sizes
    predictability: np.ndarray  # for each variable, from its neighbours


class LinkAssessment(NamedTuple):
    effects: tuple[LinkEffect, ...]
    predictability: tuple[float | None, ...]
    omissions: tuple[str, ...]  # sentences on what the effects had to do without


def graph_effects(dataset: Dataset, edges: Sequence[Edge], parents: Parents | None = None) -> GraphEffects:
    """The figures of `assess_links` without the intervals and tests, which take most of its time."""
    from cliquewise.statistics.graph import measure_arrows, measure_graph  # imports scipy

    if parents is None:
        found = measure_graph(dataset, edges, tested=False)
    else:
        found = measure_arrows(dataset, edges, parents, tested=False)
    return GraphEffects(found.links[:, 0], found.links[:, 4], found.links[:, 5] > 0, found.predictability)


def _known(number: float) -> float | None:
    return None if math.isnan(number) else number


def _doubtful_pairs(model: CompiledModel) -> list[Edge]:
    """The most probable of the pairs that are no links."""
    probabilities = model.probabilities
    pairs = [(a, b) for a, b in probabilities if probabilities[a, b] >= _DOUBTFUL and b not in model.neighbours[a]]
    pairs.sort(key=lambda pair: -probabilities[pair])
    return pairs[: max(len(model.edges), _ROOM_FOR_DOUBTFUL)]


def assess_links(dataset: Dataset, model: CompiledModel) -> LinkAssessment:
    """What a model keeps of its links, and of the pairs that nearly were."""
    from cliquewise.statistics.graph import measure_arrows, measure_graph

    doubtful = _doubtful_pairs(model)
    if network := model.network.bayesian_network:
        found = measure_arrows(dataset, model.edges, network.parents, tested=True)
    else:
        found = measure_graph(dataset, model.edges, tested=True, others=doubtful)
    names = dataset.names
    effects = tuple(
        LinkEffect(names.link(edge), _known(effect), _known(low), _known(high), _known(p), _known(plain), signed > 0)
        for edge, (effect, low, high, p, plain, signed) in zip(model.edges + doubtful, found.links.tolist())
    )
    return LinkAssessment(effects, tuple(map(_known, found.predictability.tolist())), found.omissions)
