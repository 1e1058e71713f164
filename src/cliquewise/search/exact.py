"""The best chordal graph within the limits, by dynamic programming over subsets."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.errors import TooLargeError
from cliquewise.kernels.subsets import Tables, fill_branches, fill_forests
from cliquewise.runtime import policy
from cliquewise.runtime.interrupts import Stopped, stop_if_interrupted
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map, thread_count
from cliquewise.search.problem import Found, Problem
from cliquewise.search.sets import allowed_sets, scoring_seconds

MOST_VARIABLES = 22
_MOST_STEPS = 2e12
_STEPS_A_SECOND = 1.2e9
_STEPS_AN_ENTRY = 25
_ADVICE = "Try a smaller treewidth, method='ilp' for a proof, or method='anneal'."


class OutOfTimeError(TooLargeError):
    """The programme has no answer until it has finished."""


def _masks(sets: np.ndarray) -> np.ndarray:
    return np.asarray((1 << sets).sum(axis=1))


def _needs(problem: Problem, batches: list[np.ndarray]) -> tuple[int, float]:
    """Table entries, and steps of the inner loop."""
    free = [(1, problem.count), *((len(sets), problem.count - sets.shape[1]) for sets in batches)]
    entries = sum(cliques * 2**others for cliques, others in free)
    return entries, sum(cliques * 3**others / 2 for cliques, others in free) + _STEPS_AN_ENTRY * entries


def exact_seconds(problem: Problem) -> float:
    """About how long one core would take; infinite if the tables would not fit."""
    if problem.count > MOST_VARIABLES or 3**problem.count > 100 * _STEPS_A_SECOND:
        return np.inf
    if problem.count > 18 and problem.bounds.width > 2:
        return np.inf
    batches = list(allowed_sets(problem, problem.bounds.width + 1))
    entries, steps = _needs(problem, batches)
    cells = [problem.scorer.cards[sets].prod(axis=1).mean() for sets in batches]
    scoring = sum(scoring_seconds(problem, len(sets), size) for sets, size in zip(batches, cells))
    return steps / _STEPS_A_SECOND + scoring if 16 * entries <= problem.budget else np.inf


def _tables(problem: Problem) -> tuple[Tables, list[np.ndarray]]:
    """Blank tables, and the allowed cliques by size."""
    count = problem.count
    if count > MOST_VARIABLES:
        raise TooLargeError(f"The exact search takes at most {MOST_VARIABLES} variables, not {count:,}. {_ADVICE}")
    batches = list(allowed_sets(problem, problem.bounds.width + 1))
    entries, steps = _needs(problem, batches)
    require_memory(16 * entries, problem.budget, "The exact search", _ADVICE)
    if steps > _MOST_STEPS:
        raise TooLargeError(f"The exact search would take {steps:.0e} steps; its limit is {_MOST_STEPS:.0e}. {_ADVICE}")

    scores = np.zeros(1 << count)
    for sets in batches:
        scores[_masks(sets)] = problem.scorer.scores(sets)
    cliques = np.concatenate([[0], *map(_masks, batches)])
    # Over cliques less separators each link counts once, so a prize larger than any score makes sure of a link.
    prize = 2 * count * np.abs(scores).max() + 1
    for a, b in problem.limits.required:
        scores[cliques] += prize * (cliques >> a & cliques >> b & 1)
    sizes = np.bitwise_count(cliques).astype(np.int64)
    first = np.full(1 << count, -1)
    lengths = 1 << (count - sizes)
    first[cliques] = np.cumsum(lengths) - lengths
    by_size = [cliques[sizes == size] for size in range(sizes.max() + 1)]
    return Tables(count, first, scores, np.empty(entries), np.zeros(entries)), by_size


def _fill(problem: Problem, tables: Tables, by_size: list[np.ndarray]) -> None:
    def work(cliques: np.ndarray, size: int) -> None:
        for clique in np.array_split(cliques, 1 + len(cliques) * tables.branch.size // 2**33):
            stop_if_interrupted()
            if problem.deadline.passed():
                raise OutOfTimeError(f"The exact search needs longer than time_limit. {_ADVICE}")
            fill_branches(tables, clique, size, np.empty((2, MOST_VARIABLES), np.int64), np.empty(MOST_VARIABLES))
            fill_forests(tables, clique, size)

    shares = 4 * thread_count() if tables.branch.size > 200_000 else 1
    with progress("Exact search") as show:
        for size in range(1, tables.variables + 1):
            for cliques in by_size[: tables.variables - size + 1]:
                parallel_map(lambda part: work(part, size), np.array_split(cliques, min(shares, len(cliques))))  # noqa: B023
                show(f"sets of {size} in {tables.variables}")


def _members(mask: int) -> list[int]:
    return [vertex for vertex in range(mask.bit_length()) if mask >> vertex & 1]


class _Reader:
    """Follow the choices that gave the best value. Sets here are plain bit masks, with nothing squeezed out."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables

    def _at(self, clique: int, subsets: np.ndarray | int) -> np.ndarray:
        others = _members(((1 << self.tables.variables) - 1) ^ clique)
        return np.asarray(self.tables.first[clique] + sum((subsets >> v & 1) << at for at, v in enumerate(others)))

    def forest_links(self, clique: int, subset: int) -> Iterator[Edge]:
        """The links of the best forest in which the subset hangs below the clique."""
        while subset:
            *lower, top = _members(subset)
            parts = np.array([1 << top])
            for vertex in lower:
                parts = np.concatenate([parts, parts | 1 << vertex])
            values = self.tables.branch[self._at(clique, parts)] + self.tables.forest[self._at(clique, subset ^ parts)]
            part = int(parts[values.argmax()])
            yield from self._branch_links(clique, part)
            subset ^= part

    def _branch_links(self, clique: int, subset: int) -> Iterator[Edge]:
        """The same for a subset that hangs there in one piece."""
        tables = self.tables
        best = tables.branch[self._at(clique, subset)]
        for vertex in _members(clique):
            if tables.branch[self._at(clique ^ 1 << vertex, subset)] == best:
                yield from self._branch_links(clique ^ 1 << vertex, subset)
                return
        for vertex in _members(subset):
            grown = clique | 1 << vertex
            rest = subset ^ 1 << vertex
            gain = tables.scores[grown] - tables.scores[clique]
            if tables.first[grown] >= 0 and gain + tables.forest[self._at(grown, rest)] == best:
                yield from ((min(vertex, other), max(vertex, other)) for other in _members(clique))
                yield from self.forest_links(grown, rest)
                return
        raise AssertionError("the best value has no source")


def exact(problem: Problem) -> Found:
    """The best graph, with its own gain as the bound."""
    tables, by_size = _tables(problem)
    _fill(problem, tables, by_size)
    edges = sorted(_Reader(tables).forest_links(0, (1 << problem.count) - 1))
    return Found(edges, upper_bound=problem.value(edges) - problem.empty_value())


def exact_if_quick(problem: Problem) -> Found | None:
    """The optimum, or None if proving it would take, or took, too long."""
    deadline = problem.deadline
    allowed = (
        policy.EXACT_SHARE_OF_TIME * deadline.left() if deadline.limited else policy.EXACT_SECONDS * problem.effort
    )
    if exact_seconds(problem) <= allowed:
        with suppress(OutOfTimeError, Stopped):
            return exact(replace(problem, deadline=deadline.share(0.8)))
    return None
