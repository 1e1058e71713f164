"""Three-way interactions that no pair shows, such as c = a xor b, which adding one link at a time never finds."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.editable import EditableGraph, pair_array
from cliquewise.chordal.junction import Edge, edges_of, neighbours_of
from cliquewise.chordal.triangulation import triangulate
from cliquewise.runtime import policy
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.progress import progress
from cliquewise.search.anneal import anneal
from cliquewise.search.greedy import polish
from cliquewise.search.problem import Found, Problem
from cliquewise.search.sets import allowed_sets, seconds_to_score_all

Triple = tuple[int, ...]

_FALSE_ALARM = 0.01  # the chance that pure noise yields any triple at all
_MOST_TRIPLES = 300
_MOST_FAILURES = 6  # to work a triple in, each of which is a triangulation and a polish


class HiddenTriple(NamedTuple):
    members: Triple
    synergy: float  # in nats: I(a;b|c) - I(a;b), which is the same whichever member is the condition


def _significant(problem: Problem, sets: np.ndarray, pairs: np.ndarray) -> list[HiddenTriple]:
    """The triples whose synergy is beyond chance, and well above what most of their pairs show."""
    likelihood = problem.objective.likelihood
    a, b, c = np.ascontiguousarray(sets.T)
    shown = np.stack([pairs.take(first * problem.count + second) for first, second in ((a, b), (a, c), (b, c))])
    singles = likelihood.singles
    synergy = likelihood.scores(sets) - (singles[a] + singles[b] + singles[c]) - shown.sum(axis=0)
    surprise = math.log(math.comb(problem.count, 3) / _FALSE_ALARM)
    large = np.flatnonzero(synergy > surprise)
    sets = sets[large]
    synergy = synergy[large]
    cards = np.sort(problem.scorer.cards[sets], axis=1)
    freedom = cards[:, 0] * (cards[:, 1] - 1) * (cards[:, 2] - 1)
    found = np.flatnonzero((synergy > freedom / 2) & (np.median(shown[:, large], axis=0) < synergy / 2))
    if not found.size:
        return []
    from cliquewise.scoring.significance import log_p_value

    found = found[-log_p_value(2 * synergy[found], freedom[found]) > surprise]
    return list(map(HiddenTriple, map(tuple, sets[found].tolist()), synergy[found].tolist()))


def _can_scan(problem: Problem, remote: bool) -> bool:
    """Whether the scan is quick enough. If not, the summary will say so."""
    deadline = problem.deadline
    count = math.comb(problem.count, 3)
    skipped = f"The {count:,} triples were not scanned for interactions that no pair shows"
    if remote:
        if count > policy.MOST_TRIPLES_TO_FETCH:
            policy.give_up(f"{skipped}, as the rows stayed out of memory.")
        return count <= policy.MOST_TRIPLES_TO_FETCH
    needed = seconds_to_score_all(problem, 3)
    share = policy.TRIPLE_SCAN_SHARE_OF_TIME
    if needed <= (share * deadline.left() if deadline.limited else policy.TRIPLE_SCAN_SECONDS):
        return True
    # Under a limit, what went before the scan has to be paid for too, and the scan gets only its part of the rest.
    enough = math.ceil((deadline.time_limit or 0) + 1.2 * needed / (share * deadline.fraction))
    if enough <= policy.LONGEST_LIMIT_TO_SUGGEST:
        policy.give_up(f"{skipped}. A time_limit of {enough:,} seconds would allow it.")
    else:
        policy.give_up(f"{skipped}.")
    return False


def hidden_triples(problem: Problem, remote: bool = False) -> list[HiddenTriple]:
    """Strongest first, but with those that share no variable ahead of their echoes."""
    if problem.count < 3 or problem.bounds.width < 2 or problem.deadline.interrupted or not _can_scan(problem, remote):
        return []
    pairs = problem.objective.likelihood.pair_gains(0, problem.count, problem.bounds.max_cells)
    found: list[HiddenTriple] = []
    with progress("Scanning triples") as show:
        for sets in allowed_sets(problem, 3):
            if problem.deadline.passed():
                break
            if sets.shape[1] == 3:
                found += _significant(problem, sets, pairs)
                show(f"{1 - (1 - sets[-1, 0] / problem.count) ** 3:.0%}")
    used: set[int] = set()
    apart: list[HiddenTriple] = []
    echoes: list[HiddenTriple] = []
    for triple in sorted(found, key=lambda each: (-round(each.synergy, 6), each.members)):
        if used.isdisjoint(triple.members):
            apart.append(triple)
            used.update(triple.members)
        else:
            echoes.append(triple)
    return (apart + echoes)[:_MOST_TRIPLES]


def _grown_around(problem: Problem, triples: Sequence[Triple]) -> list[Edge]:
    """The graph that grows from these triples as its first cliques."""
    graph = EditableGraph(problem.bounds, problem.limits.base)
    used: set[int] = set()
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
    best = edges
    failures = 0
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
    stages = (("greedy", problem.reported_value(start)),)
    triples = [triple.members for triple in hidden_triples(problem)] if problem.sampled else []
    edges = anneal(problem, include_triples(problem, start, triples), problem.effort)
    linked = set(edges)
    found = tuple(triple for triple in triples if linked.issuperset(combinations(triple, 2)))
    return Found(edges, stages=stages, interactions=found)
