"""Settle the price of a link, where that depends on how many links there are."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from cliquewise.scoring.ebic import Priced
from cliquewise.search.greedy import greedy
from cliquewise.search.problem import Problem

_PILOTS = 2  # the price goes by the logarithm of the links, so it settles at once
_MOST_COLUMNS_FOR_A_PILOT = 300  # past this a search is dear, and the forest's links will do
_MOST_LINKS_A_VARIABLE = 10


def _links_found(problem: Problem) -> int:
    if problem.count > _MOST_COLUMNS_FOR_A_PILOT:
        return int(np.count_nonzero(problem.priorities(problem.forest_pairs) >= problem.objective.floor))
    return len(problem.scorer.run(partial(greedy, problem, pruning=True)).edges)


def priced(problem: Problem) -> Problem:
    """The problem at its settled price: search greedily as if there were no links, then as if there were those."""
    if not isinstance(problem.objective, Priced):
        return problem
    with_links = problem.objective.with_links
    most = _MOST_LINKS_A_VARIABLE * problem.count
    # A price moves all pairs alike, so the forest at the lowest price holds the forest at any other.
    cheapest = replace(problem, objective=with_links(most))
    problem = replace(problem, known_forest=cheapest.forest_pairs)
    links = 0
    for _ in range(_PILOTS):
        found = min(_links_found(problem), most)
        if found == links:
            break
        links = found
        problem = replace(problem, objective=with_links(links))
        if problem.deadline.passed():
            break
    return problem
