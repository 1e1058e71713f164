"""The best chordal graph as an integer programme: each variable picks a complete set of parents, without cycles."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cliquewise.chordal.junction import Edge, junction_forest, neighbours_of
from cliquewise.data.source import unpadded
from cliquewise.errors import TooLargeError
from cliquewise.runtime.memory import require_memory
from cliquewise.search.families import FamilyProgramme, scan_families
from cliquewise.search.problem import Found, Problem
from cliquewise.search.sets import count_sets

MOST_FAMILIES = 150_000
_BYTES_AN_ENTRY = 1500
Family = tuple[int, tuple[int, ...]]


def check_ilp_size(problem: Problem) -> None:
    families = problem.count * (1 + count_sets(problem.count - 1, problem.bounds.width))
    advice = "Try a smaller treewidth, or method='anneal' with certify."
    if families > MOST_FAMILIES:
        raise TooLargeError(
            f"The integer programme would have {families:,} parent sets; its limit is {MOST_FAMILIES:,}. " + advice
        )
    # A family has an entry for each subset of its parents, and the solver keeps several copies of them all.
    require_memory(
        families * _BYTES_AN_ENTRY * (2 + 2**problem.bounds.width), problem.budget, "The integer programme", advice
    )


def _require_complete_parents(
    relaxation: FamilyProgramme, families: list[Family], required: frozenset[Edge]
) -> list[tuple[int, ...]]:
    """Add c(S), which is 1 when S is complete and may not exceed c of S less a member. Return the sets in order."""
    completing = defaultdict(list)
    for column, (child, parents) in enumerate(families):
        for size in range(1, len(parents) + 1):
            for part in combinations(parents, size):
                completing[tuple(sorted((child, *part)))].append(column)
    programme = relaxation.programme
    c = dict(zip(completing, programme.add_columns(np.zeros(len(completing)), upper=1)))
    programme.add_rows([([c[each], *used], [-1] + [1] * len(used)) for each, used in completing.items()], 0, lower=0)
    smaller = [(each, part) for each in c if len(each) > 2 for part in combinations(each, len(each) - 1)]
    programme.add_rows([([c[each], c[part]], [1, -1]) for each, part in smaller], 0)
    programme.add_rows([([c[edge]], [1]) for edge in sorted(required)], 1, lower=1)
    return list(c)


def _forbid_cycles(relaxation: FamilyProgramme, families: list[Family]) -> None:
    count = relaxation.count
    using = defaultdict(list)
    place = relaxation.programme.add_columns(np.zeros(count), upper=count - 1)
    for column, (child, parents) in enumerate(families):
        for parent in parents:
            using[parent, child].append(column)
    rows = [([place[u], place[v], *used], [1, -1] + [count] * len(used)) for (u, v), used in using.items()]
    relaxation.programme.add_rows(rows, count - 1)


def _as_solution(
    edges: Sequence[Edge], root: int, count: int, families: list[Family], sets: list[tuple[int, ...]]
) -> np.ndarray:
    """The programme's columns for a chordal graph."""
    order = list(junction_forest(neighbours_of(count, edges), [root]).families())
    chosen = {(child, tuple(sorted(parents))) for child, parents in order}
    linked = set(edges)
    complete = [linked.issuperset(combinations(members, 2)) for members in sets]
    places = np.argsort([child for child, _ in order])
    return np.concatenate([[family in chosen for family in families], complete, places]).astype(float)


def integer_programme(problem: Problem, start: Sequence[Edge]) -> Found:
    """After a time-out, the best graph so far and the smallest bound that was proved."""
    if (table := scan_families(problem, None, problem.deadline)) is None:
        return Found(sorted(start))
    relaxation = FamilyProgramme(table)
    families = list(zip(table.children.tolist(), unpadded(table.parents)))
    sets = _require_complete_parents(relaxation, families, problem.limits.required)
    bound = min(relaxation.tighten(problem.deadline.share(0.6)), relaxation.bound)
    empty = problem.empty_value()
    best = sorted(start)
    programme = relaxation.programme

    if bound > problem.value(best) - empty + problem.objective.tie and not problem.deadline.passed():
        _forbid_cycles(relaxation, families)
        programme.make_integer(range(len(families)), _as_solution(best, relaxation.root, problem.count, families, sets))
        solved = programme.solve(problem.deadline.share(0.95))
        if programme.feasible:
            chosen = (family for family, share in zip(families, programme.solution) if share > 0.5)
            edges = sorted((min(child, other), max(child, other)) for child, parents in chosen for other in parents)
            best = max(best, edges, key=problem.value)
            proved = problem.value(best) - empty if solved else programme.integer_bound * relaxation.unit
            bound = min(bound, proved) if proved >= problem.value(best) - empty else bound
    return Found(best, upper_bound=bound)
