"""From data and settings to a model's record: read, plan, search, fit, record."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cliquewise.data.dataset import Dataset
from cliquewise.model.graph import LearnedArrows
from cliquewise.model.record import ModelRecord
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.threads import thread_limit
from cliquewise.search.graph.find import find_graph
from cliquewise.tables.options import TableOptions
from cliquewise.training.arrows import fit_arrows, make_arrow_plan, orient
from cliquewise.training.assessment import assessed
from cliquewise.training.bootstrap import arrow_stability, check_resampling, chordal_stability, graph_stability
from cliquewise.training.caveats import caveats_of
from cliquewise.training.compiling import compiling_beside, later_kernels_of_a_graph
from cliquewise.training.forest import fit_graph
from cliquewise.training.from_models import divergence
from cliquewise.training.parameters import Counting, fit_tree
from cliquewise.training.plan import GraphPlan, Plan, choose_estimator, make_graph_plan, make_plan, wants_any_graph
from cliquewise.training.reading import open_dataset
from cliquewise.training.record import arrow_search, chordal_search, graph_record, graph_search, model_record
from cliquewise.training.resolution import Resolution, fine_smoothing, resolution_for
from cliquewise.training.settings import Settings
from cliquewise.training.structure import find_structure, with_certificate
from cliquewise.training.validation import validate


def train(data: Any, options: TableOptions, settings: Settings) -> ModelRecord:
    """All that `learn` does."""
    with (
        supervised(settings.time_limit) as whole,
        thread_limit(settings.threads),
        open_dataset(data, options, settings) as dataset,
    ):
        if settings.bootstrap:
            check_resampling(dataset)
        deadline = _before_bootstrap(settings, whole)
        resolution = resolution_for(dataset, options, settings.max_cells)
        if resolution.counts:
            smoothing = fine_smoothing(dataset, settings.smoothing)
            choosing = deadline.share(policy.SHARE_TO_CHOOSE_BINS)
            resolution.choose(_plan_to_try_bins(dataset, settings), smoothing, settings.validation, choosing)
            if settings.validation is not None:
                settings = replace(settings, smoothing=smoothing)  # its trials have coarser bins than the final fit
            dataset = resolution.dataset(resolution.counts)
        if settings.arrows:
            return train_arrows(dataset, settings, whole, resolution)
        if wants_any_graph(dataset, settings):
            with compiling_beside(later_kernels_of_a_graph):
                return train_graph(dataset, make_graph_plan(dataset, settings), settings, whole, resolution)
        plan = make_plan(dataset, settings)
        if settings.validation is not None:
            dataset, plan = validate(dataset, plan, settings, options, deadline)
        return train_on(dataset, plan, settings, whole, resolution)


def train_graph(
    dataset: Dataset, plan: GraphPlan, settings: Settings, whole: Deadline, resolution: Resolution
) -> ModelRecord:
    """The default: any graph to read, and then a forest to answer with."""
    deadline = _before_bootstrap(settings, whole)
    with policy.omissions() as omissions:
        found = find_graph(dataset, plan.limits, plan.seed, deadline.share(policy.SHARE_TO_FIND_THE_GRAPH))
        defer_interrupts()
        fitted = fit_graph(
            dataset,
            found.links,
            triples=found.interactions,
            forbidden=plan.limits.forbidden,
            max_cells=plan.limits.max_cells,
            estimator=plan.estimator,
            resolution=resolution,
            budget=plan.budget,
            deadline=deadline,
            seed=plan.seed,
        )
    search = replace(graph_search(found, fitted), omissions=tuple(omissions))
    record = model_record(fitted.dataset, fitted.forest, fitted.smoothing, search)
    record = replace(record, graph=graph_record(found, fitted))
    if settings.bootstrap:
        record = replace(record, stability=graph_stability(dataset, plan, found.links, settings.bootstrap, whole))
    return assessed(record, fitted.dataset, check_now=not whole.interrupted)


def train_arrows(dataset: Dataset, settings: Settings, whole: Deadline, resolution: Resolution) -> ModelRecord:
    """A Bayesian network, with the directions that the rows cannot tell marked."""
    deadline = _before_bootstrap(settings, whole)
    plan = make_arrow_plan(dataset, settings)
    with policy.omissions() as omissions:
        oriented = orient(dataset, plan, deadline.share(policy.SHARE_TO_FIND_THE_GRAPH))
        defer_interrupts()
        record, fitted = fit_arrows(dataset, oriented.found.parents, settings, resolution, deadline)
    search = replace(arrow_search(oriented.found, fitted), omissions=tuple(omissions))
    record = replace(record, search=search, learned_arrows=LearnedArrows(oriented.undecided, oriented.never_together))
    if settings.bootstrap:
        record = replace(record, stability=arrow_stability(dataset, plan, oriented, settings.bootstrap, whole))
    return assessed(record, fitted, check_now=False)


def train_on(
    dataset: Dataset, plan: Plan, settings: Settings, whole: Deadline, resolution: Resolution | None = None
) -> ModelRecord:
    """The papers' problem: the best chordal graph, which is its own forest."""
    deadline = _before_bootstrap(settings, whole)
    searching = deadline.share(policy.SHARE_BEFORE_A_CERTIFICATE) if settings.certify else deadline
    with policy.omissions() as omissions:
        outcome = find_structure(dataset, plan, searching)
        defer_interrupts()
        if settings.certify and not deadline.interrupted:
            outcome = with_certificate(outcome, deadline.share(0.95))
    tree = outcome.tree
    search = chordal_search(outcome, tree)
    caveats = caveats_of(outcome, tree)

    fitted = outcome.dataset
    estimator = plan.estimator
    if resolution and resolution.counts:
        fitted = resolution.dataset(resolution.refined(resolution.counts, tree))
        estimator = choose_estimator(fitted, fine_smoothing(fitted, settings.smoothing))
    counting = Counting(estimator)
    forest = fit_tree(fitted, tree, counting, plan.budget, deadline)

    search = replace(search, divergence=divergence(dataset, forest, plan.seed), omissions=tuple(omissions))
    record = replace(model_record(fitted, forest, counting.smoothing, search), caveats=caveats)
    if settings.bootstrap:
        record = replace(record, stability=chordal_stability(outcome, settings.bootstrap, whole))
    return assessed(record, fitted, check_now=not whole.interrupted)


def _plan_to_try_bins(dataset: Dataset, settings: Settings) -> Plan:
    """A chordal search with no arrows, under a score that has not been tuned yet."""
    if settings.arrows:
        settings = replace(settings, required=None, forbidden=None)
    return make_plan(dataset, replace(settings, validation=None))


def _before_bootstrap(settings: Settings, deadline: Deadline) -> Deadline:
    return deadline.share(policy.SHARE_BEFORE_A_BOOTSTRAP) if settings.bootstrap else deadline
