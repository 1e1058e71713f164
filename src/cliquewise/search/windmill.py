"""Karger and Srebro's approximation: solve the path LP, round it to a farm level by level, and complete it greedily."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.memory import require_memory
from cliquewise.search.greedy import polish
from cliquewise.search.paths import Path, Relaxed, best_farm, relax
from cliquewise.search.problem import Farm, Found, Problem
from cliquewise.search.sets import allowed_sets

MOST_PATHS = 4_000_000
_BYTES_A_PATH = 200
_DEFAULT_DEPTH = 2
_ROUNDINGS = 12
_LABELLED_GUARANTEE = 1 / 324


@dataclass(frozen=True)
class Rounded:
    paths: list[Path]
    lp_value: float
    solved: bool  # every programme on the way reached its optimum

    def edges(self) -> list[Edge]:
        return sorted((min(above, path[-1]), max(above, path[-1])) for path in self.paths for above in path[:-1])


def path_weights(problem: Problem, depth: int) -> list[np.ndarray]:
    """W(q.v) = s(q+v) - s(q) - s(v) for paths of 1 to depth + 1 vertices, under the one empty prefix."""
    scores = [np.full((problem.count,) * size, np.nan) for size in range(1, depth + 2)]
    for sets in allowed_sets(problem, depth + 1):
        values = problem.objective.reported.scores(sets)
        for order in permutations(sets.T):
            scores[sets.shape[1] - 1][order] = values
    weights = [np.zeros(problem.count)] + [long - short[..., None] - scores[0] for short, long in pairwise(scores)]
    return [np.where(np.isnan(level), -np.inf, level)[None] for level in weights]


def _below(weights: list[np.ndarray], prefixes: list[Path], free: np.ndarray) -> list[np.ndarray]:
    """The paths that start with one of the prefixes and go on through free vertices only."""
    start = (0, *np.array(prefixes).T)
    levels = [level[start] for level in weights[len(prefixes[0]) :]]
    return [level[np.ix_(np.arange(len(prefixes)), *[free] * (level.ndim - 1))] for level in levels]


def _pick(
    relaxed: Relaxed, prefixes: list[Path], free: np.ndarray, damping: float, rng: np.random.Generator
) -> list[Path]:
    """Each free vertex takes at most one of the shortest paths that end in it, with its share over `damping`."""
    remaining = rng.random(free.size) * damping
    picked = []
    for path, share in relaxed.shares.items():
        if len(path) == 2:
            if 0 <= remaining[path[1]] < share:
                picked.append((*prefixes[path[0]], int(free[path[1]])))
            remaining[path[1]] -= share
    return picked


def _heaviest_leaves(weights: list[np.ndarray], prefixes: list[Path], free: np.ndarray) -> list[Path]:
    if not prefixes:
        return []
    leaves = _below(weights, prefixes, free)[0]
    return [(*prefixes[best], v) for v, best, top in zip(free.tolist(), leaves.argmax(0), leaves.max(0)) if top > 0]


def round_levels(
    weights: list[np.ndarray], whole: Relaxed, damped: bool, rng: np.random.Generator, deadline: Deadline
) -> Rounded:
    depth = len(weights) - 1
    free = np.arange(weights[0].size)
    paths: list[Path] = []
    prefixes: list[Path] = [()]
    relaxed = whole
    solved = whole.optimal
    for level in range(1, depth + 1):
        prefixes = _pick(relaxed, prefixes, free, 2 * (depth + 1 - level) if damped else 1, rng)
        paths = paths + prefixes
        free = np.setdiff1d(free, [path[-1] for path in prefixes])
        if not prefixes:
            break
        if level < depth:
            relaxed = relax(_below(weights, prefixes, free), deadline)
            solved &= relaxed.optimal
    return Rounded(paths + _heaviest_leaves(weights, prefixes, free), whole.value, solved)


def round_labelled(weights: list[np.ndarray], integer: bool, rng: np.random.Generator, deadline: Deadline) -> Rounded:
    """For width 2: give each vertex a level at random, and use only the paths that fit."""
    levels = rng.integers(3, size=weights[0].size)
    roots: list[tuple[int, ...]] = [(int(root),) for root in np.flatnonzero(levels == 0)]
    free = np.flatnonzero(levels)
    if not roots or not free.size:
        return Rounded(list(roots), 0.0, True)
    middles, leaves = _below(weights, roots, free)
    middles[:, levels[free] != 1] = leaves[:, levels[free] != 1] = leaves[:, :, levels[free] != 2] = -np.inf
    relaxed = (best_farm if integer else relax)([middles, leaves], deadline)
    picked = _pick(relaxed, list(roots), free, 1, rng)
    return Rounded(
        [*roots, *picked, *_heaviest_leaves(weights, picked, free[levels[free] == 2])], relaxed.value, relaxed.optimal
    )


def _roundings(problem: Problem, weights: list[np.ndarray], rounding: str) -> Iterator[Rounded]:
    rng = np.random.default_rng(problem.seed)
    deadline = problem.deadline.share(0.9)
    whole = None if rounding.startswith("labelled") else relax(weights, deadline.share(0.7))
    for turn in range(_ROUNDINGS):
        if whole is None:
            yield round_labelled(weights, rounding == "labelled-ilp", rng, deadline)
        else:
            yield round_levels(
                weights, whole, rounding == "damped" or (rounding == "mixed" and turn % 4 == 0), rng, deadline
            )
        if deadline.passed():
            return


def _guarantee(problem: Problem, weights: list[np.ndarray], rounding: str, solved: bool) -> tuple[float | None, str]:
    depth = len(weights) - 1
    paths = sum(math.perm(problem.count, size) for size in range(1, depth + 2))
    obstacles = {
        "the score is penalised": problem.objective.penalised,
        "the limits leave only a shortlist of paths": sum(np.isfinite(level).sum() for level in weights) < paths,
        "some path has a negative weight": any(
            ((w < -1e3 * problem.objective.tie) & (w > -np.inf)).any() for w in weights
        ),
        "the linear programme was stopped short of its optimum": not solved,
        "only the damped rounding has a proof": rounding == "undamped",
    }
    if reason := next((reason for reason, holds in obstacles.items() if holds), None):
        return None, f"No guarantee: {reason}."
    labelled = rounding.startswith("labelled")
    share = _LABELLED_GUARANTEE if labelled else 1 / (8**depth * math.factorial(depth) * math.factorial(depth + 1))
    return share, (
        f"In expectation over the roundings, the gain is at least 1/{round(1 / share):,} of the best at width {depth}: "
        "every path was allowed, none weighs less than zero, and each programme was solved."
    )


def _depth(problem: Problem, rounding: str) -> int:
    depth = min(problem.bounds.width, _DEFAULT_DEPTH) if problem.limits.width is None else problem.bounds.width
    if problem.limits.required:
        raise CliquewiseError("A rounded farm cannot be made to hold required links. Use method='anneal' or 'exact'.")
    if rounding.startswith("labelled") and depth != 2:
        raise CliquewiseError(f"rounding={rounding!r} is for treewidth 2 only, and the width here is {depth}.")
    if problem.count ** (depth + 1) > MOST_PATHS:
        raise TooLargeError(
            f"The windmill programme for {problem.count:,} variables at width {depth} has about "
            f"{problem.count ** (depth + 1):,} paths; its limit is {MOST_PATHS:,}. Use method='anneal'."
        )
    require_memory(
        _BYTES_A_PATH * problem.count ** (depth + 1), problem.budget, "The windmill programme", "Use method='anneal'."
    )
    return depth


def windmill(problem: Problem, rounding: str = "mixed") -> Found:
    """The best of several rounded farms, each completed greedily, with the guarantee that holds for it."""
    weights = path_weights(problem, _depth(problem, rounding))
    if len(weights) == 1:
        return Found([])

    defer_interrupts()

    def gain(farm: Rounded) -> float:
        return sum(float(weights[len(path) - 1][(0, *path)]) for path in farm.paths)

    # Of the farms whose completions tie, the heaviest is reported.
    farms = sorted(_roundings(problem, weights, rounding), key=gain, reverse=True)
    # Under a penalty a farm may hold links that do not pay, which plain completion would keep.
    completed = [polish(problem, farm.edges()) for farm in farms]
    farm, edges = max(zip(farms, completed), key=lambda pair: problem.value(pair[1]))
    guarantee = _guarantee(problem, weights, rounding, all(each.solved for each in farms))
    return Found(edges, farm=Farm(tuple(farm.paths), gain(farm), farm.lp_value, *guarantee))
