"""What may be wrong with a graph that was found: links by chance, and links that had no room."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from cliquewise.chordal.editable import EditableGraph
from cliquewise.chordal.junction import Edge, JunctionForest
from cliquewise.errors import notify
from cliquewise.kernels.rules import Rule
from cliquewise.model.factors import cells_of
from cliquewise.model.record import Caveats
from cliquewise.scoring.ebic import Priced
from cliquewise.search.problem import Problem
from cliquewise.training.structure import Outcome

_MORE_ROOM = 64  # times `max_cells`
_MOST_ROOM = 2_000_000  # cells
_MANY_BY_CHANCE = 10


def _chance_links(rule: Rule, free: np.ndarray) -> float:
    """How many pairs of unrelated columns would be expected to pay the rule's costs."""
    from scipy.special import chdtrc

    kinds = Counter(free[free > 0].tolist())
    expected = 0.0
    for a, b in combinations_with_replacement(kinds, 2):
        pairs = math.comb(kinds[a], 2) if a == b else kinds[a] * kinds[b]
        expected += pairs * float(chdtrc(a * b, 2 * (rule.parameter_cost * a * b + rule.link_cost)))
    return expected


def _crowded_out(problem: Problem, tree: JunctionForest) -> list[Edge]:
    """The links that would gain, best first, if cliques could have larger tables."""
    limit = problem.limits.max_cells
    cards = problem.cards
    room = limit // max(cards)
    tight = [clique for clique in tree.cliques if cells_of(cards, clique) > room]
    if not tight or problem.scorer.remote or limit >= _MOST_ROOM or problem.deadline.interrupted:
        return []
    roomy = replace(problem, limits=replace(problem.limits, max_cells=min(_MORE_ROOM * limit, _MOST_ROOM)))
    edges = tree.edges()
    graph = EditableGraph(roomy.bounds, edges)
    near = {vertex for clique in tight for vertex in clique}
    around = [graph.additions_around(a, b).copy() for a, b in edges if a in near and b in near]
    links = np.unique(np.concatenate([graph.blank_links(0), *around]), axis=0)
    cells = np.where(links >= 0, problem.scorer.cards[links], 1).prod(axis=1)
    if not problem.objective.has_trends:  # a table that the rows cannot pay for need not be counted
        cells[cells > 8 * problem.scorer.total] = 0
    links = links[cells > limit]
    gains = roomy.priorities(links) if len(links) else np.empty(0)
    gaining = np.argsort(-gains)[: np.count_nonzero(gains > problem.objective.floor)]
    return [(a, b) for a, b in links[gaining, :2].tolist()]


def caveats_of(outcome: Outcome, tree: JunctionForest) -> Caveats | None:
    """None where links are not judged from a sample, at a cost that is known."""
    dataset, plan, problem, found = outcome
    objective = problem.objective
    rule = problem.objective.rule
    if rule is None or dataset.exact:
        return None
    if not objective.decomposable:
        rule = Rule(0.0, objective.least_gain)
    elif rule.prior:  # BDeu charges about what BIC does
        rule = Rule(math.log(dataset.size) / 2)
    unpriced = objective.decomposable and not isinstance(objective, Priced)
    chance = _chance_links(rule, objective.free_parameters) if unpriced else 0.0
    if min(chance, len(found.edges)) >= _MANY_BY_CHANCE and 2 * chance >= len(found.edges) and not plan.choices:
        notify(
            f"With score={plan.score.name!r}, about {chance:,.0f} pairs of unrelated columns would earn a link by "
            f"chance, and the model has {len(found.edges):,} links. score='ebic' allows for the number of pairs."
        )
    crowded = tuple(map(dataset.names.link, _crowded_out(problem, tree)))
    return Caveats(rule.parameter_cost + rule.link_cost, rule.parameter_cost, objective.has_trends, chance, crowded)
