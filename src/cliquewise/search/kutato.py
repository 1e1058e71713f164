"""Kutató (Herskovits and Cooper): grow a Bayesian network over ordered variables, then moralise and triangulate it."""

import heapq
from collections.abc import Sequence

import numpy as np

from cliquewise.chordal.junction import Edge, Neighbours, edges_of, junction_forest, neighbours_of
from cliquewise.chordal.triangulation import eliminate, triangulate
from cliquewise.data.source import padded
from cliquewise.errors import CliquewiseError
from cliquewise.model.factors import cells_of
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.progress import progress
from cliquewise.search.problem import Found, Problem

# Triangulating is dear, so a variable is closed once this many of its arcs have broken the limits.
_MOST_REFUSALS = 3


def _offers(problem: Problem, child: int, parents: list[int], earlier: Sequence[int]) -> list[tuple[float, int]]:
    """The arcs into a variable that improve the score, with the fall in entropy of each: the best last."""
    room = problem.bounds.max_cells // cells_of(problem.cards, [child, *parents])
    others = [each for each in earlier if each not in parents and problem.cards[each] <= room]
    if forbidden := problem.limits.forbidden:
        others = [a for a in others if forbidden.isdisjoint((min(a, b), max(a, b)) for b in (child, *parents))]
    if not others or len(parents) >= problem.bounds.width:
        return []
    links = padded((other, child, *parents) for other in others)
    priorities = problem.priorities(links)
    falls = problem.objective.likelihood.link_gains(links) if problem.objective.decomposable else priorities
    offers = zip(np.round(falls / problem.scorer.total, 12).tolist(), others, priorities >= problem.objective.floor)
    return sorted(((fall, other) for fall, other, pays in offers if pays), key=lambda offer: (offer[0], -offer[1]))


def _cover(problem: Problem, parents: list[list[int]]) -> Neighbours | None:
    """A triangulation of the moral graph within the limits, if eliminating the smallest table first finds one."""
    sizes = np.log(problem.cards).tolist()
    forbidden = problem.limits.forbidden
    cliques = []
    moral = neighbours_of(problem.count, [(child, *chosen) for child, chosen in enumerate(parents)])
    linked = [vertex for vertex, around in enumerate(moral) if around]
    for vertex, around in eliminate(moral, linked, lambda graph, v: sizes[v] + sum([sizes[u] for u in graph[v]])):
        clique = (vertex, *around)
        too_large = len(around) > problem.bounds.width or cells_of(problem.cards, clique) > problem.bounds.max_cells
        if too_large or not forbidden.isdisjoint((min(vertex, other), max(vertex, other)) for other in around):
            return None
        cliques.append(clique)
    return neighbours_of(problem.count, cliques)


def kutato(problem: Problem, order: Sequence[int]) -> Found:
    """Of the arcs that improve the score and keep within the limits, keep adding the one that lowers entropy most."""
    place = {vertex: position for position, vertex in enumerate(order)}
    arcs: list[Edge] = [(a, b) if place[a] < place[b] else (b, a) for a, b in sorted(problem.limits.required)]
    parents = [[a for a, b in arcs if b == child] for child in range(problem.count)]
    if (cover := _cover(problem, parents)) is None:
        raise CliquewiseError("In this order, the required links give a variable parents that break the other limits.")
    offers = [_offers(problem, child, parents[child], order[: place[child]]) for child in range(problem.count)]
    waiting = sorted((-arcs_in[-1][0], child) for child, arcs_in in enumerate(offers) if arcs_in)
    refusals = [0] * problem.count

    defer_interrupts()
    with progress("Adding arcs") as show:
        while waiting and not problem.deadline.passed():
            child = heapq.heappop(waiting)[1]
            parent = offers[child].pop()[1]
            covered = cover[parent].issuperset([child, *parents[child]])
            parents[child].append(parent)
            if wider := cover if covered else _cover(problem, parents):
                cover = wider
                offers[child] = _offers(problem, child, parents[child], order[: place[child]])
                arcs.append((parent, child))
            else:
                parents[child].pop()
                refusals[child] += 1
            if offers[child] and refusals[child] < _MOST_REFUSALS:
                heapq.heappush(waiting, (-offers[child][-1][0], child))
            show(f"{len(arcs):,}")

    moral = neighbours_of(problem.count, [(child, *chosen) for child, chosen in enumerate(parents)])
    tight = triangulate(moral, problem.cards, problem.limits.forbidden)
    return Found(
        edges_of(tight if problem.limits.admit(problem.cards, junction_forest(tight)) else cover), arcs=tuple(arcs)
    )
