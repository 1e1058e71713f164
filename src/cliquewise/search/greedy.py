"""Xiang and Wong's search: keep adding the legal link that gains most, while that is enough."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from cliquewise.chordal.editable import EditableGraph, bit_matrix, pair_array
from cliquewise.chordal.junction import Edge
from cliquewise.data.source import unpadded
from cliquewise.runtime.clock import now
from cliquewise.runtime.progress import progress
from cliquewise.search.frontier import Frontier
from cliquewise.search.problem import Found, Move, Problem


def _add_links(problem: Problem, graph: EditableGraph, legal: np.ndarray, floor: float) -> list[Move]:
    """Add the best legal link while it reaches the floor, and return the moves."""
    frontier = Frontier(problem, graph, floor)
    moves = []
    frontier.offer(legal)
    with progress("Adding links") as show:
        while link := frontier.take_best():
            a, b = link[:2]
            graph.toggle(a, b)
            if graph.bounds.width > 1:
                frontier.offer(graph.additions_around(a, b))
            moves.append(Move((link,)))
            show(f"{len(moves):,}")
    return moves


def grow(problem: Problem, graph: EditableGraph) -> list[Move]:
    """Run the search from any chordal graph."""
    legal = graph.legal_additions(problem.forest_pairs)
    if graph.bounds.width > 1 and len(inside := graph.additions_inside()):
        legal = np.concatenate([legal[legal[:, 2] < 0], inside])
        # Near ties in the heap depend on the order of arrival.
        legal = legal[np.argsort(legal[:, 0] * problem.count + legal[:, 1])]
    return _add_links(problem, graph, legal, problem.objective.floor)


def retrace(problem: Problem, edges: Sequence[Edge]) -> list[Move]:
    """Build a chordal graph from nothing, most telling link first: the trace of a search that had none."""
    if not edges:
        return []
    graph = EditableGraph(problem.bounds._replace(forbidden=~bit_matrix(problem.count, edges)))
    return _add_links(problem, graph, graph.legal_additions(pair_array(edges)), -np.inf)


def prune(problem: Problem, graph: EditableGraph) -> list[Move]:
    """While some removable link gains less than the floor, remove the one that gains least."""
    weak: dict[Edge, tuple[float, tuple[int, ...]]] = {}
    moves: list[Move] = []
    to_check = graph.edges()
    edges = set(graph.edges()) - problem.limits.required
    while True:
        links = graph.legal_removals(pair_array(edge for edge in to_check if edge in edges))
        for link, gain in zip(unpadded(links), problem.priorities(links).tolist()):
            if gain < problem.objective.floor:
                weak[link[0], link[1]] = gain, link
        if not weak:
            return moves
        least = min(gain for gain, _ in weak.values())
        link = min(link for gain, link in weak.values() if gain <= least + problem.objective.tie)
        graph.toggle(link[0], link[1])
        edges.remove((link[0], link[1]))
        moves.append(Move((link,), removed=True))
        # Only the links of the clique that was broken have other common neighbours now.
        to_check = list(combinations(sorted(link), 2))
        for edge in to_check:
            weak.pop(edge, None)


def greedy(problem: Problem, start: Sequence[Edge] | None = None, pruning: bool = False) -> Found:
    """The graph that the search ends at, from `start` or the required links, with every move from no links on."""
    start = problem.limits.base if start is None else start
    graph = EditableGraph(problem.bounds, start)
    moves = retrace(problem, start) + grow(problem, graph) + (prune(problem, graph) if pruning else [])
    return Found(graph.edges(), moves)


def polish(problem: Problem, edges: Sequence[Edge]) -> list[Edge]:
    """Add and remove single links until neither helps, or until there is no time for a round and then a fit."""
    graph = EditableGraph(problem.bounds, edges)
    began = now()
    grow(problem, graph)
    seconds = now() - began
    while prune(problem, graph) and problem.deadline.affords(2 * seconds) and grow(problem, graph):
        pass
    return graph.edges()


def chow_liu(problem: Problem) -> Found:
    """At width 1 the greedy search is Kruskal's algorithm, so its forest is optimal."""
    return greedy(replace(problem, limits=replace(problem.limits, width=min(problem.bounds.width, 1))))
