"""Karger and Srebro's problem: the chordal graph of bounded width whose complete sets weigh most."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from cliquewise.chordal import structure
from cliquewise.errors import CliquewiseError
from cliquewise.graph.numbering import Nodes, Numbered
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.options import choice, positive_number, whole_number

Weights = Mapping[Iterable[Any], float]


class Farm(NamedTuple):
    paths: list[Nodes]  # each placed node's path from its root
    weight: float


@dataclass(frozen=True)
class Hypertree:
    cliques: list[Nodes]
    edges: list[Nodes]
    weight: float
    method: str
    upper_bound: float | None
    optimal: bool
    # Set by the windmill method:
    farm: Farm | None = None
    lp_value: float | None = None
    guarantee: float | None = None
    conditions: str | None = None


def _numbered_weights(weights: Weights) -> tuple[Numbered, dict[tuple[int, ...], float]]:
    if not isinstance(weights, Mapping) or not weights:
        raise CliquewiseError("weights must map sets of nodes to numbers, such as {('a', 'b'): 2.5}.")
    numbered = Numbered(weights)
    by_set: dict[tuple[int, ...], float] = {}
    for members, weight in zip(numbered.sets, weights.values()):
        if not isinstance(weight, Real) or not math.isfinite(weight):
            raise CliquewiseError(f"The weight of {numbered.named(members)} must be a finite number, not {weight!r}.")
        if members in by_set:
            raise CliquewiseError(f"The set {numbered.named(members)} has two weights.")
        by_set[members] = float(weight)
    return numbered, {members: weight for members, weight in by_set.items() if len(members) > 1}


def max_weight_hypertree(
    weights: Weights,
    treewidth: int,
    *,
    method: str = "auto",
    rounding: str | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    certify: bool = False,
) -> Hypertree:
    """Maximise the total weight of the complete sets of two or more nodes. Sets that are not listed weigh nothing.

    The options are those of `learn`.

    >>> max_weight_hypertree({("a", "b"): 2, ("b", "c"): 1, ("a", "c"): 3}, 1).weight
    5.0
    """
    from cliquewise.scoring.objective import Objective
    from cliquewise.scoring.set_weights import WeightScorer
    from cliquewise.search.bounds import certified
    from cliquewise.search.learners import LEARNERS, Kutato
    from cliquewise.search.problem import Limits, Problem
    from cliquewise.training.settings import Settings

    choice("method", method, [name for name in LEARNERS if name != Kutato.name])
    learner = Settings.of(treewidth=treewidth, method=method, rounding=rounding, seed=seed).learner
    deadline = Deadline(None if time_limit is None else positive_number("time_limit", time_limit))
    numbered, by_set = _numbered_weights(weights)
    scorer, width = WeightScorer(len(numbered.nodes), by_set), whole_number("treewidth", treewidth, 0)
    limits = Limits(min(width, learner.widest or width), max_cells=2**62)
    problem = Problem(Objective(scorer, scorer), limits, seed, deadline, memory_budget(None))

    found = learner.search(problem)
    found = certified(problem, found, Deadline(time_limit)) if certify else found
    tree, farm = problem.tree(found.edges), found.farm
    weight, bound = problem.tree_value(tree), None if found.upper_bound is None else float(found.upper_bound)
    return Hypertree(
        [numbered.named(clique) for clique in sorted(map(sorted, tree.cliques))],
        [numbered.named(edge) for edge in found.edges],
        weight,
        found.method or method,
        None if bound is None else max(bound, weight),
        bound is not None and bool(bound - weight <= 1e-7 * scorer.total),
        None if farm is None else Farm([numbered.named(path) for path in farm.paths], farm.gain),
        *((None, None, None) if farm is None else (farm.lp_value, farm.guarantee, farm.conditions)),
    )


def windmill_cover(weights: Weights) -> Farm:
    """A farm inside the hyperforest that the weighted sets form.

    With no negative weight, and a width k of at most 5, it holds at least 1/(k+1)! of the total.
    """
    numbered, by_set = _numbered_weights(weights)
    paths, weight = structure.windmill_cover(numbered.chordal().neighbours, by_set)
    return Farm([numbered.named(path) for path in paths], weight)
