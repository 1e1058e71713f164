"""From data and a structure that the user gives to a model's record."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cliquewise.chordal.arrows import parents_of
from cliquewise.chordal.junction import Edge, junction_forest, neighbours_of
from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.fitting.additive import Additive
from cliquewise.fitting.proportional import ProportionalFit
from cliquewise.fitting.smoothing import Estimator
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.forest_engine import covering_tree
from cliquewise.model.factors import FactorSet, cells_of
from cliquewise.model.forest import Forest
from cliquewise.model.graph import LearnedArrows, LinkGraph
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.threads import thread_limit
from cliquewise.search.arrows.knowledge import check_no_cycle, read_arrows
from cliquewise.tables.options import TableOptions
from cliquewise.training.arrows import fit_arrows
from cliquewise.training.assessment import assessed
from cliquewise.training.forest import fit_graph
from cliquewise.training.parameters import Fitter, fit_tree
from cliquewise.training.plan import choose_estimator, chordal_cover, links_within, structure_of
from cliquewise.training.reading import open_dataset
from cliquewise.training.resolution import Resolution, resolution_for
from cliquewise.training.settings import Settings
from cliquewise.training.updating import read_new_rows

_CLOSE_ENOUGH = 1e-7  # of a marginal, in proportional fitting


def _estimator(dataset: Dataset, smoothing: float | str | None, links: frozenset[Edge]) -> Estimator:
    """The one that was named, or else that of a default `learn`."""
    if smoothing is None and not dataset.exact:
        return Additive(dataset.variables, links)
    return choose_estimator(dataset, smoothing)


def _record(dataset: Dataset, distribution: Forest | FactorSet) -> ModelRecord:
    return ModelRecord(
        dataset.variables, distribution, columns=dataset.columns, rows=dataset.rows, library=dataset.library
    )


def _fit_interactions(dataset: Dataset, groups: list[tuple[int, ...]], settings: Settings) -> ModelRecord:
    """With a factor for each group, and no other interaction."""
    budget = memory_budget(settings.memory_limit)
    named = {member for group in groups for member in group}
    sets = [*filter(None, groups), *((variable,) for variable in range(len(dataset.cards)) if variable not in named)]
    tree = covering_tree(dataset.cards, sets)
    fitting = ProportionalFit(dataset.cards, tree, sets, budget)
    estimator = _estimator(dataset, settings.smoothing, links_within(groups))
    fit_tree(dataset, tree, fitting.after(estimator), budget, Deadline())
    if fitting.errors.max() > _CLOSE_ENOUGH:
        notify(
            f"Proportional fitting did not converge: a marginal is missed by {fitting.errors.max():.2g}. "
            "Empty cells can cause that; smoothing fills them."
        )
    return _record(dataset, fitting.factor_set())


def _fit_triangulated(dataset: Dataset, links: frozenset[Edge], settings: Settings) -> ModelRecord:
    edges = chordal_cover(dataset.names, dataset.cards, links, "The given links")
    tree = junction_forest(neighbours_of(len(dataset.cards), edges))
    estimator = _estimator(dataset, settings.smoothing, links)
    fitter = Fitter(dataset, sorted(links), estimator, memory_budget(settings.memory_limit), Deadline(), seed=0)
    fitter.fit(tree)
    record = _record(dataset, fitter.settled())
    return replace(record, smoothing=fitter.counting.smoothing if dataset.rows else None)


def _fit_learned_graph(
    dataset: Dataset, model: CompiledModel, options: TableOptions, settings: Settings
) -> ModelRecord:
    """The graph stays as it is, and gets a forest as in `learn`."""
    graph = model.record.graph
    assert graph is not None
    named = dataset.names.groups([model.names.link(link) for link in graph.links], "The structure")
    links = [(min(pair), max(pair)) for pair in named]
    interactions = model.record.search.interactions if model.record.search else ()
    max_cells = max(settings.max_cells, *(cells_of(model.cards, clique) for clique in model.tree.cliques))
    is_default = settings.smoothing is None and not dataset.exact
    fitted = fit_graph(
        dataset,
        links,
        triples=dataset.names.groups(interactions, "The structure"),
        max_cells=max_cells,
        estimator=None if is_default else choose_estimator(dataset, settings.smoothing),
        resolution=resolution_for(dataset, options, max_cells),
        budget=memory_budget(settings.memory_limit),
        deadline=Deadline(),
    )
    record = replace(_record(fitted.dataset, fitted.forest), graph=LinkGraph(tuple(links), (), fitted.omitted))
    record = replace(record, smoothing=fitted.smoothing if dataset.rows else None)
    return assessed(record, fitted.dataset, check_now=False)


def _fit_arrows(dataset: Dataset, arrows: Any, resolution: Resolution | None, settings: Settings) -> ModelRecord:
    given = read_arrows(dataset.names, arrows, "arrows")
    check_no_cycle(dataset.names, given, "the arrows")
    record, fitted = fit_arrows(dataset, parents_of(len(dataset.cards), given), settings, resolution, Deadline())
    return assessed(record, fitted, check_now=False)


def train_given_arrows(data: Any, arrows: Any, options: TableOptions, settings: Settings) -> ModelRecord:
    """`arrows` are (parent, child) pairs of names, or a networkx `DiGraph`."""
    with thread_limit(settings.threads), open_dataset(data, options, settings) as dataset:
        return _fit_arrows(dataset, arrows, resolution_for(dataset, options, settings.max_cells), settings)


def _over_its_states(data: Any, model: CompiledModel, options: TableOptions, settings: Settings) -> Dataset:
    """The rows, read with a loaded network's variables."""
    _, cases = read_new_rows(model, data, options)
    if cases.absent or not cases.rows:
        lacking = f"column for {listing(cases.absent, 5)}" if cases.absent else "rows"
        raise CliquewiseError(f"The table has no {lacking}, so the network's tables cannot be fitted.")
    return table_dataset(cases.weighted({"weights": None, **options}), settings.sample_size)


def _refit_arrows(data: Any, model: CompiledModel, options: TableOptions, settings: Settings) -> ModelRecord:
    """With the network's arrows, which stay learned ones if they were."""
    arrows = [model.names.link(arrow) for arrow in model.arrows or ()]
    if model.record.columns or isinstance(data, CompiledModel):
        record = train_given_arrows(data, arrows, options, settings)
    else:
        with thread_limit(settings.threads):
            record = _fit_arrows(_over_its_states(data, model, options, settings), arrows, None, settings)
    if model.record.learned_arrows is None:
        return record
    undecided = [model.names.link(link) for link in model.record.learned_arrows.undecided]
    moved = links_within(CompiledModel(record).names.groups(undecided, "The structure"))
    return replace(record, learned_arrows=LearnedArrows(tuple(sorted(moved))))


def train_given(data: Any, structure: Any, triangulate: bool, options: TableOptions, settings: Settings) -> ModelRecord:
    """`structure` is a list of cliques or links, a networkx graph, or a compiled model."""
    if isinstance(structure, CompiledModel) and structure.arrows is not None:
        return _refit_arrows(data, structure, options, settings)
    with thread_limit(settings.threads), open_dataset(data, options, settings) as dataset:
        if isinstance(structure, CompiledModel):
            if structure.record.graph is not None and triangulate:
                return _fit_learned_graph(dataset, structure, options, settings)
            structure = [structure.names.link(edge) for edge in structure.edges]
        groups = structure_of(structure, dataset.names, "The structure")
        links = links_within(groups)
        resolution = resolution_for(dataset, options, settings.max_cells)
        if settings.smoothing is None:
            dataset = resolution.cut_at_changes(sorted(links), Deadline())
        if resolution.counts:
            dataset = resolution.dataset(resolution.refined(resolution.counts, covering_tree(dataset.cards, groups)))
        if triangulate:
            record = _fit_triangulated(dataset, links, settings)
        else:
            record = _fit_interactions(dataset, groups, settings)
        return assessed(record, dataset, check_now=False)
