"""Xiang, Wong and Cercone's lookahead: when no single link helps, complete a set that lacks several."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cliquewise.chordal.editable import EditableGraph
from cliquewise.chordal.junction import Edge
from cliquewise.data.source import unpadded
from cliquewise.errors import TooLargeError
from cliquewise.kernels.moves import complete_sets
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.progress import progress
from cliquewise.scoring.objective import added_parameters
from cliquewise.search.greedy import grow, prune, retrace
from cliquewise.search.problem import Found, Move, Problem
from cliquewise.search.sets import extensions, unpacked

MOST_CANDIDATES = 30_000_000
_SETS_A_BATCH = 200_000


def _sets_lacking(graph: EditableGraph, missing: int) -> Iterator[np.ndarray]:
    """The sets with exactly so many missing links, in which every member lacks one."""
    apart = ~unpacked(graph.matrix)
    largest = min(missing, graph.bounds.width) + 1
    np.fill_diagonal(apart, False)

    def grow_sets(sets: np.ndarray, lacking: np.ndarray) -> Iterator[np.ndarray]:
        exact = sets[lacking == missing]
        yield exact[apart[exact[:, :, None], exact[:, None, :]].any(axis=2).all(axis=1)]
        share = max(1, _SETS_A_BATCH // len(apart))
        for start in range(0, len(sets) if sets.shape[1] < largest else 0, share):
            rows, last = extensions(sets[start : start + share], len(apart))
            now = lacking[start + rows] + apart[sets[start + rows], last[:, None]].sum(axis=1)
            yield from grow_sets(np.column_stack([sets[start + rows], last])[now <= missing], now[now <= missing])

    return (sets for sets in grow_sets(np.arange(len(apart))[:, None], np.zeros(len(apart), int)) if len(sets))


def _best_move(problem: Problem, graph: EditableGraph, missing: int) -> Move | None:
    """The best way to complete a set that lacks so many links; None if none pays, or time ran out."""
    objective = problem.objective
    contenders = []
    for sets in _sets_lacking(graph, missing):
        if problem.deadline.passed():
            return None
        links = graph.blank_links(len(sets) * missing).reshape(len(sets), missing, -1)
        legal = np.empty(len(sets), bool)
        complete_sets(graph.matrix, graph.bounds, sets, graph.buffers, links, legal)
        if legal.any():
            links = links[legal]
            flat = links.reshape(-1, links.shape[2])
            # A threshold is asked of the step, not of each of its links.
            gains = problem.scorer.link_gains(flat).reshape(-1, missing).sum(axis=1)
            gains += (missing - 1) * objective.step_cost
            parameters = added_parameters(problem.scorer.cards, flat).reshape(-1, missing).sum(axis=1)
            priorities = objective.priorities(gains, parameters)
            top = np.flatnonzero(priorities >= max(priorities.max() - objective.tie, objective.floor))
            contenders += [(priorities[each], unpadded(links[each])) for each in top]
    if not contenders:
        return None
    best = max(priority for priority, _ in contenders)
    tied = (links for priority, links in contenders if priority >= best - objective.tie)
    return Move(tuple(min(tied, key=lambda links: sorted(link[:2] for link in links))))


def _several_at_once(problem: Problem, graph: EditableGraph, missing: int) -> list[Move]:
    """Make such moves while they pay, and return them."""
    moves = []
    while not problem.deadline.passed() and (move := _best_move(problem, graph, missing)):
        for link in move.links:
            graph.toggle(link[0], link[1])
        moves.append(move)
    return moves


def _check_size(problem: Problem, most_links: int) -> None:
    unlinked = max(size for size in range(1, problem.bounds.width + 2) if math.comb(size, 2) <= most_links)
    candidates = max(math.comb(problem.count, size) for size in range(unlinked + 1))
    if candidates > MOST_CANDIDATES:
        raise TooLargeError(
            f"lookahead={most_links} on {problem.count:,} variables would try {candidates:,} sets at each step; "
            f"the limit is {MOST_CANDIDATES:,}. Look ahead less far, or use fewer columns."
        )


def look_ahead(problem: Problem, most_links: int, start: Sequence[Edge] | None = None, pruning: bool = False) -> Found:
    """A step of several links may make single links pay again, so after one the search restarts from them."""
    _check_size(problem, most_links)
    start = problem.limits.base if start is None else start
    graph = EditableGraph(problem.bounds, start)
    moves = retrace(problem, start)
    links = 1
    with progress("Looking ahead") as show:
        while links <= min(most_links, math.comb(problem.bounds.width + 1, 2)):
            made = grow(problem, graph) if links == 1 else _several_at_once(problem, graph, links)
            defer_interrupts()
            moves += made
            links = 1 if made and links > 1 else links + 1
            show(f"{len(moves):,} steps")
    moves += prune(problem, graph) if pruning else []
    return Found(graph.edges(), moves)
