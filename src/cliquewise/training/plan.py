"""Turn settings, which speak of names, into a plan, which speaks of positions.

The numbers that choose what a plan runs are in `runtime/policy.py`, where the rooms below this one can read them.
"""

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
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.options import generator
from cliquewise.scoring.scores import ADDITIVE, HIERARCHICAL, Score
from cliquewise.search.learners import Learner
from cliquewise.search.pricing import priced
from cliquewise.search.problem import Limits, Problem
from cliquewise.training.settings import Settings

_BYTES_A_CELL = 40  # of a table, while it is fitted


@dataclass(frozen=True, eq=False)
class GraphPlan:
    """Everything about the default search but the data, so that it can be run on other rows of the same columns."""

    limits: Limits
    estimator: Estimator | None  # None leaves it to the forest
    seed: int
    budget: int


@dataclass(frozen=True, eq=False)
class Plan:
    """The same for a chordal search."""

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
        """What the learner is to solve on this data."""
        problem = Problem(
            self.score.objective(dataset),
            self.limits,
            seed=self.seed,
            deadline=deadline,
            budget=self.budget,
            start=self.start,
            sampled=self.sampled,
            effort=self.effort,
            most_cycles=self.score.most_cycles,
        )
        return priced(problem)


def wants_any_graph(dataset: Dataset, settings: Settings) -> bool:
    """Whether this is the default on observed rows. Anything else asks for the best chordal graph."""
    return dataset.is_observed and not settings.asks_for_chordal


def make_graph_plan(dataset: Dataset, settings: Settings) -> GraphPlan:
    """The plan of the default search."""
    required, forbidden = _fixed_links(dataset.names, settings)
    _check_not_forbidden(dataset.names, required, forbidden, "The required links")
    for link in sorted(required):
        _check_cells(dataset.names, dataset.cards, link, settings.max_cells, "The required links")
    estimator = None if settings.smoothing is None else choose_estimator(dataset, settings.smoothing)
    limits = Limits(None, int(settings.max_cells), required, forbidden)
    return GraphPlan(limits, estimator, seed_of(settings), memory_budget(settings.memory_limit))


def make_plan(dataset: Dataset, settings: Settings) -> Plan:
    """The plan of a chordal search."""
    limits = choose_limits(dataset, settings)
    score = settings.score_for(dataset)
    start = _choose_start(dataset, settings, limits)
    learner = settings.learner.by_position(dataset.names)
    if score.needs_rows:
        _need_size(dataset, f"score={score.name!r}" if settings.validation is None else "validation")
    budget = memory_budget(settings.memory_limit)
    estimator = choose_estimator(dataset, score.smoothing)
    if score.has_trends(dataset):
        limits = _within_memory(limits, dataset.cards, start or limits.base, budget)
    return Plan(score, learner, estimator, limits, start, seed_of(settings), budget, sampled=not dataset.exact)


def seed_of(settings: Settings) -> int:
    """A whole number, also where the option is None."""
    return int(generator(settings.seed).integers(2**62))


def _within_memory(limits: Limits, cards: Sequence[int], given: Sequence[Edge], budget: int) -> Limits:
    """Under trends the rows do not keep tables small, so each variable's clique gets only its share of the memory."""
    cliques = junction_forest(neighbours_of(len(cards), given)).cliques if given else ()
    least = max([math.prod(sorted(cards)[-2:]), *(cells_of(cards, clique) for clique in cliques)])
    share = min(budget, policy.MOST_BYTES_FOR_TRENDS) // (_BYTES_A_CELL * len(cards))
    return replace(limits, max_cells=min(limits.max_cells, max(share, least)))


def _need_size(dataset: Dataset, what: str) -> None:
    if dataset.rows is None:
        raise CliquewiseError(f"{what} needs a number of rows, and an exact distribution has none. Give sample_size.")


def choose_estimator(dataset: Dataset, smoothing: float | str | None) -> Estimator:
    """What makes tables from counts, for a value of `smoothing`."""
    if smoothing:
        _need_size(dataset, "smoothing")
    if smoothing == HIERARCHICAL:
        return Hierarchical()
    if smoothing == ADDITIVE:
        return Additive(dataset.variables) if any(map(has_trend, dataset.variables)) else FlatPrior(1.0)
    if smoothing is None:
        return FlatPrior(0.0 if dataset.exact else 1.0)
    return FlatPrior(float(smoothing))


def links_within(groups: Iterable[Sequence[int]]) -> frozenset[Edge]:
    """Every pair that lies inside one of the groups."""
    return frozenset(edge for group in groups for edge in combinations(sorted(group), 2))


def chordal_cover(
    names: Names, cards: Sequence[int], edges: frozenset[Edge], subject: str, avoid: frozenset[Edge] = frozenset()
) -> list[Edge]:
    """The edges with, under a notice, any that must be added to make them chordal."""
    covered = edges_of(triangulate(neighbours_of(len(cards), edges), cards, avoid))
    added = [" -- ".join(names.of(edge)) for edge in covered if edge not in edges]
    if added:
        notify(f"{subject} leave a cycle without a chord, so these links were added: {listing(added, 6)}.")
    return covered


def _check_not_forbidden(names: Names, edges: Iterable[Edge], forbidden: frozenset[Edge], subject: str) -> None:
    banned = forbidden.intersection(edges)
    if banned:
        raise CliquewiseError(f"{subject} need the link {' -- '.join(names.of(min(banned)))}, which is forbidden.")


def _check_cells(names: Names, cards: Sequence[int], clique: Sequence[int], max_cells: int, subject: str) -> None:
    cells = cells_of(cards, clique)
    if len(clique) > 1 and cells > max_cells:
        members = listing(names.of(sorted(clique)))
        size = f"{cells:,}" if cells < 10**15 else f"over 10^{int(math.log10(cells))}"
        raise CliquewiseError(f"{subject} make the clique {members}, whose {size} cells are more than max_cells.")


def _check_fits(names: Names, cards: Sequence[int], edges: Sequence[Edge], limits: Limits, subject: str) -> None:
    _check_not_forbidden(names, edges, limits.forbidden, subject)
    if not edges:
        return
    for clique in junction_forest(neighbours_of(len(cards), edges)).cliques:
        if limits.width is not None and len(clique) > limits.width + 1:
            members = listing(names.of(sorted(clique)))
            raise CliquewiseError(f"{subject} make the clique {members}, which is wider than {limits.width}.")
        _check_cells(names, cards, clique, limits.max_cells, subject)


def _fixed_links(names: Names, settings: Settings) -> tuple[frozenset[Edge], frozenset[Edge]]:
    """The required links, and the forbidden ones."""
    required = links_within(names.groups(settings.required, "required", 2))
    forbidden = links_within(names.groups(settings.forbidden, "forbidden", 2))
    return required, forbidden


def choose_limits(dataset: Dataset, settings: Settings) -> Limits:
    """What a chordal graph must keep within."""
    widths = [int(width) for width in (settings.treewidth, settings.learner.widest) if width is not None]
    required, forbidden = _fixed_links(dataset.names, settings)
    base = chordal_cover(dataset.names, dataset.cards, required, "The required links", forbidden) if required else []
    limits = Limits(min(widths, default=None), int(settings.max_cells), required, forbidden, tuple(base))
    _check_fits(dataset.names, dataset.cards, base, limits, "The required links")
    return limits


def structure_of(structure: Any, names: Names, option: str) -> list[tuple[int, ...]]:
    """The groups in a list of cliques or links, a model, or a networkx graph."""
    return names.groups(structure.edges if hasattr(structure, "edges") else structure, option)


def _choose_start(dataset: Dataset, settings: Settings, limits: Limits) -> list[Edge] | None:
    """The chordal graph to search from, if `start` is given."""
    if settings.start is None:
        return None
    subject = "The links of start"
    # A model's own forest is chordal, and within its limits, where its graph may be neither.
    given = getattr(settings.start, "cliques", settings.start)
    edges = links_within(structure_of(given, dataset.names, "start")) | limits.required
    start = chordal_cover(dataset.names, dataset.cards, edges, subject, limits.forbidden)
    _check_fits(dataset.names, dataset.cards, start, limits, subject)
    return start
