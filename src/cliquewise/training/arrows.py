"""From a dataset to the record of a network with arrows, learned or given."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import CycleError
from zlib import crc32

import numpy as np

from cliquewise.chordal.arrows import Parents, arrows_of, parents_of
from cliquewise.chordal.junction import Edge, neighbours_of
from cliquewise.chordal.patterns import undecided_links
from cliquewise.data.dataset import Dataset
from cliquewise.errors import CliquewiseError, listing, no_notices
from cliquewise.fitting.additive import Additive
from cliquewise.fitting.arrows import ArrowFitter, ByFamily, families_of
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.gibbs import Completion
from cliquewise.fitting.hierarchical import Hierarchical
from cliquewise.fitting.smoothing import Estimator
from cliquewise.model.factors import cells_of
from cliquewise.model.record import ModelRecord
from cliquewise.model.skips import rules_of
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.memory import memory_budget, require_memory
from cliquewise.search.arrows.find import FoundArrows, find_arrows
from cliquewise.search.arrows.knowledge import Knowledge, read_knowledge
from cliquewise.search.arrows.orders import MOST_PARENTS
from cliquewise.search.arrows.score import enters_by_trend
from cliquewise.search.graph.find import find_graph
from cliquewise.search.problem import Limits
from cliquewise.training.plan import choose_estimator, links_within, seed_of
from cliquewise.training.resolution import Resolution
from cliquewise.training.settings import Settings

_BYTES_A_COLUMN = 250_000  # of the search's caches
_BYTES_A_PAIR = 40
_SEARCHES_AROUND_GAPS = 3
_REDRAWS = 3  # between two of those


@dataclass(frozen=True, eq=False)
class ArrowPlan:
    """Everything about the search for arrows but the data, so that it can be run on other rows of the same columns."""

    knowledge: Knowledge
    max_cells: int
    seed: int
    budget: int


@dataclass(frozen=True, eq=False)
class Oriented:
    found: FoundArrows
    undecided: tuple[Edge, ...]
    never_together: tuple[Edge, ...] = ()


def _fits(dataset: Dataset, child: int, parents: Sequence[int], max_cells: int) -> bool:
    return not parents or (len(parents) <= MOST_PARENTS and cells_of(dataset.cards, (*parents, child)) <= max_cells)


def _with_filters(dataset: Dataset, knowledge: Knowledge, max_cells: int) -> Knowledge:
    """A filter decides who is asked a question, so it is a parent of it, unless the user's knowledge says otherwise."""
    for question, rules in rules_of(dataset.variables).items():
        for source, _ in rules:
            wider = replace(knowledge, required=knowledge.required | {(source, question)})
            parents = [parent for parent, child in wider.required if child == question]
            if knowledge.allows(source, question) and _fits(dataset, question, parents, max_cells):
                with suppress(CycleError):
                    wider.order(len(dataset.cards))
                    knowledge = wider
    return knowledge


def make_arrow_plan(dataset: Dataset, settings: Settings) -> ArrowPlan:
    """Any conflict among the options is an error that names it."""
    names = dataset.names
    if len(names) > policy.MOST_COLUMNS_FOR_ARROWS:
        raise CliquewiseError(
            f"Arrows are learned among at most {policy.MOST_COLUMNS_FOR_ARROWS:,} columns, not {len(names):,}. "
            "Choose some with columns, or leave out arrows."
        )
    knowledge = read_knowledge(names, settings.required, settings.forbidden, settings.tiers)
    for child, family in enumerate(parents_of(len(names), knowledge.required)):
        if not _fits(dataset, child, family, settings.max_cells):
            raise CliquewiseError(
                f"required gives {names[child]!r} the parents {listing(names.of(family))}, but a variable may "
                f"have at most {MOST_PARENTS}, and a table of at most max_cells, which is {settings.max_cells:,}."
            )
    budget = memory_budget(settings.memory_limit)
    require_memory(len(names) * (_BYTES_A_COLUMN + _BYTES_A_PAIR * len(names)), budget, "The search for arrows")
    knowledge = _with_filters(dataset, knowledge, settings.max_cells)
    return ArrowPlan(knowledge, int(settings.max_cells), seed_of(settings), budget)


def arrow_estimator(dataset: Dataset, smoothing: float | str | None, parents: Parents) -> Estimator:
    """The one that was named, or else smooth curves for the families with a trend, and shrunk tables for the rest."""
    if smoothing is not None or dataset.exact:
        return choose_estimator(dataset, smoothing)
    links = frozenset((min(arrow), max(arrow)) for arrow in arrows_of(parents))
    by_trend = [enters_by_trend(variable, dataset.size) for variable in dataset.variables]
    return ByFamily(by_trend, Additive(dataset.variables, links), Hierarchical())


def _around_gaps(dataset: Dataset, plan: ArrowPlan, deadline: Deadline, effort: float) -> Oriented:
    """Structural EM: the gaps are drawn from a tree of the strongest links, and then from each network in turn."""
    with policy.omissions(), no_notices():
        graph = find_graph(dataset, Limits(), plan.seed, deadline.share(0.2), effort)
    gaps = GappedTable(dataset.rows_in_memory, plan.budget)
    completion = Completion(gaps, graph.links, np.random.default_rng(plan.seed), deadline)
    never_together = frozenset(graph.never_together)
    for left in range(_SEARCHES_AROUND_GAPS, 0, -1):
        dataset = dataset.completed(completion.source)
        share = effort if left == 1 else effort / _SEARCHES_AROUND_GAPS
        with policy.omissions() as omissions:
            found = find_arrows(
                dataset, plan.knowledge, plan.max_cells, plan.seed, deadline.share(1 / left), share, never_together
            )
        if left == 1 or deadline.passed():
            break
        fitter = ArrowFitter(dataset, found.parents, arrow_estimator(dataset, None, found.parents), plan.budget)
        fitter.redraw(completion, _REDRAWS, deadline)
        dataset = replace(
            dataset.as_rows, blankets=neighbours_of(len(dataset.cards), families_of(found.parents).cliques)
        )
    for sentence in omissions:  # only the last search's bear on the result
        policy.give_up(sentence)
    return Oriented(found, undecided_links(found.parents, plan.knowledge.is_fixed), tuple(graph.never_together))


def _by_contents(dataset: Dataset, plan: ArrowPlan, deadline: Deadline, effort: float) -> Oriented:
    """The same, with the columns in an order of their contents, so that their places do not sway the draws."""
    table = dataset.rows_in_memory
    columns = sorted(
        range(len(table.codes)), key=lambda at: (crc32(table.codes[at].tobytes()), table.variables[at].name)
    )
    places = {column: place for place, column in enumerate(columns)}
    variables = tuple(table.variables[column] for column in columns)
    points = {places[column]: raw for column, raw in table.raw_points.items()}
    table = replace(table, variables=variables, codes=table.codes[columns], raw_points=points)
    dataset = replace(dataset.as_rows, variables=variables, table=table, completion=None)
    oriented = _around_gaps(dataset, replace(plan, knowledge=plan.knowledge.renumbered(places)), deadline, effort)

    def moved_back(pairs: Sequence[Edge]) -> tuple[Edge, ...]:
        return tuple(sorted(links_within((columns[a], columns[b]) for a, b in pairs)))

    arrows = [(columns[parent], columns[child]) for parent, child in arrows_of(oriented.found.parents)]
    found = replace(oriented.found, parents=parents_of(len(columns), arrows))
    return Oriented(found, moved_back(oriented.undecided), moved_back(oriented.never_together))


def orient(dataset: Dataset, plan: ArrowPlan, deadline: Deadline, effort: float = 1.0) -> Oriented:
    """The best network that the search finds, and which of its directions the rows cannot tell."""
    if dataset.has_gaps:
        return _by_contents(dataset, plan, deadline, effort)
    found = find_arrows(dataset, plan.knowledge, plan.max_cells, plan.seed, deadline, effort)
    return Oriented(found, undecided_links(found.parents, plan.knowledge.is_fixed))


def fit_arrows(
    dataset: Dataset, parents: Parents, settings: Settings, resolution: Resolution | None, deadline: Deadline
) -> tuple[ModelRecord, Dataset]:
    """A record with these arrows, and the dataset that its tables were counted from, with any finer bins."""
    families = families_of(parents)
    if resolution is not None and settings.smoothing is None:
        dataset = resolution.cut_at_changes(families.cliques, deadline)
    if resolution is not None and resolution.counts:
        dataset = resolution.dataset(resolution.refined(resolution.counts, families))
    estimator = arrow_estimator(dataset, settings.smoothing, parents)
    fitter = ArrowFitter(dataset, parents, estimator, memory_budget(settings.memory_limit))
    network = fitter.fit(deadline, seed_of(settings))
    record = ModelRecord(dataset.variables, network, columns=dataset.columns, rows=dataset.rows)
    return replace(record, library=dataset.library), fitter.dataset
