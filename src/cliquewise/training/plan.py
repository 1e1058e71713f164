"""Turn settings, which speak of names, into a plan, which speaks of positions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from cliquewise.chordal.junction import Edge, edges_of, junction_forest, neighbours_of
from cliquewise.chordal.triangulation import triangulate
from cliquewise.data.dataset import Dataset
from cliquewise.data.ranks import has_trend
from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.fitting.additive import Additive
from cliquewise.fitting.hierarchical import Hierarchical
from cliquewise.fitting.smoothing import Estimator, FlatPrior
from cliquewise.model.factors import cells_of
from cliquewise.model.names import Names
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.options import generator
from cliquewise.scoring.scores import ADDITIVE, HIERARCHICAL, Score
from cliquewise.search.learners import Learner
from cliquewise.search.pricing import priced
from cliquewise.search.problem import Limits, Problem
from cliquewise.training.settings import Settings

_MOST_BYTES, _BYTES_A_CELL = 2_000_000_000, 40


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything about learning but the data, so that it can be run on other rows of the same columns."""

    score: Score
    learner: Learner
    estimator: Estimator
    limits: Limits
    start: list[Edge] | None
    seed: int
    budget: int
    sampled: bool
    effort: float = 1.0
    choices: dict[str, int | float | str] = field(default_factory=dict)  # what validation settled

    def problem(self, dataset: Dataset, deadline: Deadline) -> Problem:
        objective = self.score.objective(dataset)
        details = self.limits, self.seed, deadline, self.budget, self.start, self.sampled, self.effort
        return priced(Problem(objective, *details))


def make_plan(dataset: Dataset, settings: Settings) -> Plan:
    limits, score = choose_limits(dataset, settings), settings.score_for(dataset)
    start, learner = _choose_start(dataset, settings, limits), settings.learner.by_position(dataset.names)
    if score.needs_rows:
        _need_size(dataset, f"score={score.name!r}" if settings.validation is None else "validation")
    seed, budget = int(generator(settings.seed).integers(2**62)), memory_budget(settings.memory_limit)
    estimator = choose_estimator(dataset, score.smoothing)
    if score.has_trends(dataset):
        limits = _within_memory(limits, dataset.cards, start or limits.base, budget)
    return Plan(score, learner, estimator, limits, start, seed, budget, sampled=not dataset.exact)


def _within_memory(limits: Limits, cards: Sequence[int], given: Sequence[Edge], budget: int) -> Limits:
    """Under trends the rows do not keep tables small, so each variable's clique gets only its share of the memory."""
    cliques = junction_forest(neighbours_of(len(cards), given)).cliques if given else ()
    least = max([math.prod(sorted(cards)[-2:]), *(cells_of(cards, clique) for clique in cliques)])
    share = min(budget, _MOST_BYTES) // (_BYTES_A_CELL * len(cards))
    return replace(limits, max_cells=min(limits.max_cells, max(share, least)))


def _need_size(dataset: Dataset, what: str) -> None:
    if dataset.rows is None:
        raise CliquewiseError(f"{what} needs a number of rows, and an exact distribution has none. Give sample_size.")


def choose_estimator(dataset: Dataset, smoothing: float | str | None) -> Estimator:
    if smoothing:
        _need_size(dataset, "smoothing")
    if smoothing == HIERARCHICAL:
        return Hierarchical()
    if smoothing == ADDITIVE:
        return Additive(dataset.variables) if any(map(has_trend, dataset.variables)) else FlatPrior(1.0)
    return FlatPrior(float(not dataset.exact if smoothing is None else smoothing))


def links_within(groups: Iterable[Sequence[int]]) -> frozenset[Edge]:
    return frozenset(edge for group in groups for edge in combinations(sorted(group), 2))


def chordal_cover(
    names: Names, cards: Sequence[int], edges: frozenset[Edge], subject: str, avoid: frozenset[Edge] = frozenset()
) -> list[Edge]:
    """The edges with, under a notice, any that must be added to make them chordal."""
    covered = edges_of(triangulate(neighbours_of(len(cards), edges), cards, avoid))
    if added := [" -- ".join(names.of(edge)) for edge in covered if edge not in edges]:
        notify(f"{subject} leave a cycle without a chord, so these links were added: {listing(added, 6)}.")
    return covered


def _check_fits(names: Names, cards: Sequence[int], edges: Sequence[Edge], limits: Limits, subject: str) -> None:
    if banned := limits.forbidden.intersection(edges):
        raise CliquewiseError(f"{subject} need the link {' -- '.join(names.of(min(banned)))}, which is forbidden.")
    for clique in junction_forest(neighbours_of(len(cards), edges)).cliques if edges else ():
        members, cells = listing(names.of(sorted(clique))), cells_of(cards, clique)
        if limits.width is not None and len(clique) > limits.width + 1:
            raise CliquewiseError(f"{subject} make the clique {members}, which is wider than {limits.width}.")
        if len(clique) > 1 and cells > limits.max_cells:
            size = f"{cells:,}" if cells < 10**15 else f"over 10^{int(math.log10(cells))}"
            raise CliquewiseError(f"{subject} make the clique {members}, whose {size} cells are more than max_cells.")


def choose_limits(dataset: Dataset, settings: Settings) -> Limits:
    names, cards, width = dataset.names, dataset.cards, settings.treewidth
    if (widest := settings.learner.widest) is not None:
        width = widest if width is None else min(width, widest)
    required = links_within(names.groups(settings.required, "required", 2))
    forbidden = links_within(names.groups(settings.forbidden, "forbidden", 2))
    base = chordal_cover(names, cards, required, "The required links", forbidden) if required else []
    limits = Limits(None if width is None else int(width), int(settings.max_cells), required, forbidden, tuple(base))
    _check_fits(names, cards, base, limits, "The required links")
    return limits


def structure_of(structure: Any, names: Names, option: str) -> list[tuple[int, ...]]:
    """The groups in a list of cliques or links, a model, or a networkx graph."""
    return names.groups(structure.edges if hasattr(structure, "edges") else structure, option)


def _choose_start(dataset: Dataset, settings: Settings, limits: Limits) -> list[Edge] | None:
    if settings.start is None:
        return None
    names, subject = dataset.names, "The links of start"
    edges = links_within(structure_of(settings.start, names, "start")) | limits.required
    start = chordal_cover(names, dataset.cards, edges, subject, limits.forbidden)
    _check_fits(names, dataset.cards, start, limits, subject)
    return start
