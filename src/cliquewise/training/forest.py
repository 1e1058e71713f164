"""From a graph to the forest that answers questions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cliquewise.chordal.cover import cover, spanning_forest
from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.fitting.additive import Additive
from cliquewise.fitting.em import refit
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.smoothing import Estimator
from cliquewise.model.forest import Forest
from cliquewise.model.record import Smoothing
from cliquewise.runtime.clock import Deadline
from cliquewise.training.parameters import Counting, fit_tree

_BYTES_A_CELL = 200  # at the peak of fitting and checking a table
_MOST_CELLS = 10_000_000  # of all the tables: more would make every question slow
_ROUNDS_ON_A_TREE = 8  # of EM, to start from


@dataclass(frozen=True, eq=False)
class Fitted:
    dataset: Dataset  # that the tables were counted from: with any finer bins, and its gaps completed
    forest: Forest
    smoothing: Smoothing | None
    omitted: tuple[Edge, ...]  # the links that the forest could not hold, strongest first
    added: tuple[Edge, ...] = ()  # pairs that it holds because it would otherwise misstate them


def _with_triples(links: Sequence[Edge], triples: Collection[tuple[int, int, int]]) -> list[Edge]:
    """The links with each triple's three pairs at the place of its strongest, so that one clique holds it."""
    sides = [list(combinations(sorted(triple), 2)) for triple in triples]
    together: dict[Edge, list[Edge]] = {}
    for pairs in sides:
        for pair in pairs:
            together.setdefault(pair, []).extend(pairs)
    ranked = [pair for link in links for pair in (link, *together.get(link, ()))]
    return list(dict.fromkeys([*ranked, *together]))


def _completed(dataset: Dataset, links: Sequence[Edge], budget: int, deadline: Deadline, seed: int) -> Dataset:
    """With its gaps drawn from a tree of the strongest links, on which EM is cheap."""
    rng = np.random.default_rng(seed)
    table = GappedTable(dataset.rows_in_memory, budget)
    start = table.completed(table.independent_model(), rng)
    engine = refit(table, spanning_forest(len(dataset.cards), links), start, deadline, _ROUNDS_ON_A_TREE)
    return dataset.completed(table.completed(engine, rng))


def fit_graph(
    dataset: Dataset,
    links: Sequence[Edge],
    *,
    triples: Collection[tuple[int, int, int]] = (),
    forbidden: Collection[Edge] = (),
    max_cells: int,
    estimator: Estimator | None = None,
    refinable: Collection[int] = (),
    budget: int,
    deadline: Deadline,
    seed: int = 0,
) -> Fitted:
    """A fitted forest that holds each of the links that `max_cells` allows, in their order. Pairs are ascending.

    With no `estimator`, tables are logits in which a pair that only closes a cycle costs nothing. The numbers at
    the `refinable` positions may get finer bins.
    """
    cards = dataset.cards
    wanted = [pair for pair in _with_triples(links, triples) if pair not in forbidden]
    tree = cover(cards, wanted, max_cells, min(budget // _BYTES_A_CELL, _MOST_CELLS), forbidden, deadline)
    held = set(tree.edges())
    if dataset.has_gaps:
        dataset = _completed(dataset, [pair for pair in wanted if pair in held], budget, deadline, seed)
    counting = Counting(estimator or Additive(dataset.variables, frozenset(held.intersection(wanted))))
    forest = fit_tree(dataset, tree, counting, budget, deadline)
    return Fitted(dataset, forest, counting.smoothing, tuple(link for link in links if link not in held))
