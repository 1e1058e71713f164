"""Three-way interactions that no pair shows, such as c = a xor b, which adding one link at a time never finds."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cliquewise.chordal.editable import EditableGraph, pair_array
from cliquewise.chordal.junction import Edge, edges_of, neighbours_of
from cliquewise.chordal.triangulation import triangulate
from cliquewise.errors import notify
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.progress import progress
from cliquewise.search.anneal import anneal
from cliquewise.search.greedy import polish
from cliquewise.search.problem import Found, Problem
from cliquewise.search.sets import allowed_sets, seconds_to_score_all

Triple = tuple[int, ...]

_FALSE_ALARM = 0.01  # the chance that pure noise yields any triple at all
_SCAN_SECONDS = 1.5
_SHARE_OF_TIME = 0.3
_MOST_TRIPLES = 300
_MOST_FAILURES = 6


def _significant(
    problem: Problem, sets: np.ndarray, pairs: np.ndarray, singles: np.ndarray
) -> list[tuple[float, Triple]]:
    a, b, c = sets.T
    shown = np.stack([pairs[a, b], pairs[a, c], pairs[b, c]])
    # I(a;b|c) - I(a;b), which is the same whichever member is the condition.
    synergy = problem.objective.likelihood.scores(sets) - singles[a] - singles[b] - singles[c] - shown.sum(axis=0)
    surprise = math.log(math.comb(problem.count, 3) / _FALSE_ALARM)
    found = np.flatnonzero(synergy > surprise)
    found = found[np.median(shown[:, found], axis=0) < synergy[found] / 2]
    if not found.size:
        return []
    from cliquewise.scoring.significance import log_p_value

    cards = np.sort(problem.scorer.cards[sets[found]], axis=1)
    found = found[-log_p_value(2 * synergy[found], cards[:, 0] * (cards[:, 1] - 1) * (cards[:, 2] - 1)) > surprise]
    return list(zip(synergy[found].tolist(), map(tuple, sets[found].tolist())))


def hidden_triples(problem: Problem) -> list[Triple]:
    """Strongest first, but with those that share no variable ahead of their echoes."""
    if problem.count < 3 or problem.bounds.width < 2 or problem.deadline.interrupted:
        return []
    deadline, needed = problem.deadline, seconds_to_score_all(problem, 3)
    if needed > (_SHARE_OF_TIME * deadline.left() if deadline.limited else _SCAN_SECONDS):
        # Under a limit, what went before the scan has to be paid for too, and the scan gets only its part of the rest.
        enough = math.ceil((deadline.time_limit or 0) + 1.2 * needed / (_SHARE_OF_TIME * deadline.fraction))
        notify(
            f"The table is too wide or too long to scan its {math.comb(problem.count, 3):,} triples for interactions "
            f"that no pair shows. A time_limit of {enough:,} seconds would allow it."
        )
        return []
    pairs = problem.objective.likelihood.pair_gains(0, problem.count, problem.bounds.max_cells)
    singles, found = problem.objective.likelihood.singles, []
    with progress("Scanning triples") as show:
        for sets in allowed_sets(problem, 3):
            if deadline.passed():
                break
            if sets.shape[1] == 3:
                found += _significant(problem, sets, pairs, singles)
                show(f"{1 - (1 - sets[-1, 0] / problem.count) ** 3:.0%}")
    used: set[int] = set()
    apart: list[tuple[int, ...]] = []
    echoes: list[tuple[int, ...]] = []
    for _, triple in sorted(found, key=lambda each: (-round(each[0], 6), each[1])):
        (apart if used.isdisjoint(triple) else echoes).append(triple)
        used.update(apart[-1])
    return (apart + echoes)[:_MOST_TRIPLES]


def _grown_around(problem: Problem, triples: Sequence[Triple]) -> list[Edge]:
    graph, used = EditableGraph(problem.bounds, problem.limits.base), set[int]()
    for triple in triples:
        if used.isdisjoint(triple):
            used.update(triple)
            for pair in combinations(triple, 2):
                if len(graph.legal_additions(pair_array([pair]))):
                    graph.toggle(*pair)
    return polish(problem, graph.edges())


def _with_triple(problem: Problem, edges: list[Edge], triple: Triple) -> list[Edge] | None:
    """Keep the chain that joins the triple's members too, by giving the cycle that they close its chords."""
    covered = edges_of(
        triangulate(neighbours_of(problem.count, [*edges, triple]), problem.cards, problem.limits.forbidden)
    )
    return polish(problem, covered) if problem.limits.admit(problem.cards, problem.tree(covered)) else None


def include_triples(problem: Problem, edges: list[Edge], triples: Sequence[Triple]) -> list[Edge]:
    """The best of the given graph, that graph with triples worked in, and a graph grown around the triples."""
    best, failures = edges, 0
    for triple in triples:
        if failures == _MOST_FAILURES or problem.deadline.passed():
            break
        if not set(best).issuperset(combinations(triple, 2)):
            changed = _with_triple(problem, best, triple)
            if changed is not None and problem.value(changed) > problem.value(best) + problem.objective.tie:
                best = changed
            else:
                failures += 1
    return max(best, _grown_around(problem, triples), key=problem.value) if triples else best


def anneal_with_triples(problem: Problem, start: list[Edge]) -> Found:
    """Anneal from the greedy search's graph, with any hidden triples worked in first."""
    defer_interrupts()
    stages = (("greedy", problem.value(start, problem.objective.reported)),)
    triples = hidden_triples(problem) if problem.sampled else []
    edges = anneal(problem, include_triples(problem, start, triples), problem.effort)
    linked = set(edges)
    found = tuple(triple for triple in triples if linked.issuperset(combinations(triple, 2)))
    return Found(edges, stages=stages, interactions=found)
