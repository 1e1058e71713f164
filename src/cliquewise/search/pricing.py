"""Settle the price of a link, where that depends on how many links there are."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from cliquewise.search.greedy import greedy
from cliquewise.search.problem import Problem

_PILOTS, _WIDE = 2, 300
_MOST_LINKS_A_VARIABLE = 10


def _links_found(problem: Problem) -> int:
    """In a wide table the forest's links will do: the price goes by their logarithm, and a search is dear."""
    if problem.count > _WIDE:
        return int(np.count_nonzero(problem.worth(problem.forest_pairs) >= problem.objective.floor))
    return len(problem.scorer.run(partial(greedy, problem, pruning=True)).edges)


def priced(problem: Problem) -> Problem:
    """Search greedily as if there were no links, then as if there were those found, and take that count."""
    if (objective_for := problem.objective.priced) is None:
        return problem
    most = _MOST_LINKS_A_VARIABLE * problem.count
    # A price moves all pairs alike, so the forest at the lowest price holds the forest at any other.
    problem = replace(problem, known_forest=replace(problem, objective=objective_for(most)).forest_pairs)
    links = 0
    for _ in range(_PILOTS):
        found = min(_links_found(problem), most)
        if found == links:
            break
        links, problem = found, replace(problem, objective=objective_for(found))
        if problem.deadline.passed():
            break
    return problem
