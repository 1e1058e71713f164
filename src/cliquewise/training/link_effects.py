"""Each link's effect and test in the training rows, given the neighbours of either end."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.data.source import Members
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.effects import LinkEffect

if TYPE_CHECKING:
    from cliquewise.statistics.graph import Measured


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


def _measured(dataset: Dataset, edges: Sequence[Edge], tested: bool) -> Measured:
    from cliquewise.statistics.graph import measure_graph  # imports scipy

    return measure_graph(dataset, edges, tested)


def graph_effects(dataset: Dataset, edges: Sequence[Edge]) -> GraphEffects:
    """The figures of `assess_links` without the intervals and tests, which take most of its time."""
    found = _measured(dataset, edges, tested=False)
    return GraphEffects(found.links[:, 0], found.links[:, 4], found.links[:, 5] > 0, found.predictability)


def _known(number: float) -> float | None:
    return None if math.isnan(number) else number


def assess_links(dataset: Dataset, edges: Sequence[Edge]) -> LinkAssessment:
    """What a model keeps of its links, in the order of `edges`."""
    found = _measured(dataset, edges, tested=True)
    names = dataset.names
    effects = tuple(
        LinkEffect(names.link(edge), _known(effect), _known(low), _known(high), _known(p), _known(plain), signed > 0)
        for edge, (effect, low, high, p, plain, signed) in zip(edges, found.links.tolist())
    )
    return LinkAssessment(effects, tuple(map(_known, found.predictability.tolist())), found.omissions)


def link_effects(dataset: Dataset, model: CompiledModel) -> tuple[LinkEffect, ...]:
    return assess_links(dataset, model.edges).effects


def observed_tables(dataset: Dataset, sets: Sequence[Members]) -> Iterator[np.ndarray]:
    """Over the rows that have all the members."""
    cards, end = dataset.cards, 0
    flat = None if dataset.has_gaps else dataset.source.counts(sets)
    for members in sets:
        shape = [cards[member] for member in members]
        if flat is not None:
            yield flat[end : (end := end + math.prod(shape))].reshape(shape)
        else:
            table, wider = dataset.rows_in_memory, [card + 1 for card in shape]
            cells = np.ravel_multi_index(tuple(table.codes[list(members)]), wider, "clip")
            yield np.bincount(cells, table.weights, math.prod(wider)).reshape(wider)[tuple(map(slice, shape))]
