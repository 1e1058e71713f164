"""`fit`: parameters for a structure that the user gives."""

from dataclasses import replace
from typing import Any, Unpack

from cliquewise.api.building import training_data
from cliquewise.api.network import MarkovNetwork
from cliquewise.chordal import triangulation
from cliquewise.chordal.junction import junction_forest, neighbours_of
from cliquewise.data.dataset import Dataset
from cliquewise.errors import notify
from cliquewise.fitting.proportional import ProportionalFit
from cliquewise.fitting.smoothing import Estimator
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.forest_engine import covering_tree
from cliquewise.model.factors import FactorSet
from cliquewise.model.forest import Forest
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.memory import MemoryLimit, memory_budget
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import TableOptions, check_option_names
from cliquewise.training.assessment import assessed
from cliquewise.training.parameters import Counting, fit_tree
from cliquewise.training.plan import choose_estimator, chordal_cover, links_within, structure_of
from cliquewise.training.reading import open_dataset
from cliquewise.training.resolution import Resolution, auto_columns, fine_smoothing
from cliquewise.training.settings import Settings

_CLOSE_ENOUGH = 1e-7


def _fit_interactions(dataset: Dataset, groups: list[tuple[int, ...]], estimator: Estimator, budget: int) -> FactorSet:
    cards, named = dataset.cards, {member for group in groups for member in group}
    sets = [*filter(None, groups), *((variable,) for variable in range(len(cards)) if variable not in named)]
    tree = junction_forest(triangulation.triangulate(neighbours_of(len(cards), sets), cards))
    fitting = ProportionalFit(cards, tree, sets, budget)
    fit_tree(dataset, tree, fitting.after(estimator), budget, Deadline())
    if fitting.errors.max() > _CLOSE_ENOUGH:
        notify(
            f"Proportional fitting did not converge: a marginal is missed by {fitting.errors.max():.2g}. "
            "Empty cells can cause that; smoothing fills them."
        )
    return fitting.factor_set()


def fit(
    data: Any,
    cliques_or_edges: Any,
    *,
    smoothing: float | str | None = None,
    triangulate: bool = True,
    sample_size: float | None = None,
    memory_limit: MemoryLimit = None,
    threads: int | None = None,
    **table_options: Unpack[TableOptions],
) -> MarkovNetwork:
    """Fit the tables of a given structure: a list of cliques or links, a model, or a networkx graph.

    A graph that is not chordal gets the links that it lacks, with a notice. With `triangulate=False` the model has
    the listed interactions and no others, by proportional fitting. The other options are those of `learn`.
    """
    check_option_names(table_options, fit)
    settings = Settings(smoothing=smoothing, sample_size=sample_size, memory_limit=memory_limit)
    auto, table_options = auto_columns(table_options)
    data, budget = training_data(data, memory_limit), memory_budget(memory_limit)
    with thread_limit(threads), open_dataset(data, table_options, settings) as dataset:
        names, cards = dataset.names, dataset.cards
        groups = structure_of(cliques_or_edges, names, "The structure")
        if auto is not None and any(variable.bins for variable in dataset.variables):
            resolution = Resolution(dataset, auto, table_options.get("binning", "count"), settings.max_cells)
            dataset = resolution.dataset(resolution.refined(resolution.counts, covering_tree(cards, groups)))
            cards, smoothing = dataset.cards, fine_smoothing(dataset, smoothing)
        estimator = choose_estimator(dataset, smoothing)
        if triangulate:
            edges = chordal_cover(names, cards, links_within(groups), "The given links")
            tree = junction_forest(neighbours_of(len(cards), edges))
            fitted: Forest | FactorSet = fit_tree(dataset, tree, counting := Counting(estimator), budget, Deadline())
        else:
            fitted = _fit_interactions(dataset, groups, estimator, budget)
        record = ModelRecord(dataset.variables, fitted, None, None, dataset.columns, dataset.rows, dataset.library)
        record = replace(record, smoothing=counting.smoothing if triangulate and dataset.rows else None)
        record = assessed(record, dataset, check_now=False)
    return MarkovNetwork(CompiledModel(record, memory_limit))
