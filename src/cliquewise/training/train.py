"""From data and settings to a model's record: read, encode, search, fit, record."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cliquewise.data.dataset import Dataset
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.threads import thread_limit
from cliquewise.search.learners import Auto
from cliquewise.tables.options import TableOptions
from cliquewise.training.assessment import assessed
from cliquewise.training.bootstrap import check_resampling, link_stability
from cliquewise.training.caveats import caveats_of
from cliquewise.training.compiling import compiling_beside
from cliquewise.training.from_models import divergence
from cliquewise.training.parameters import Counting, fit_tree
from cliquewise.training.plan import Plan, choose_estimator, make_plan
from cliquewise.training.reading import open_dataset
from cliquewise.training.record import search_record
from cliquewise.training.resolution import Resolution, auto_columns, fine_smoothing
from cliquewise.training.settings import Settings
from cliquewise.training.structure import find_structure, with_certificate
from cliquewise.training.validation import validate


def train(data: Any, options: TableOptions, settings: Settings) -> ModelRecord:
    auto, options = auto_columns(options)
    with (
        supervised(settings.time_limit) as whole,
        thread_limit(settings.threads),
        open_dataset(data, options, settings) as dataset,
        compiling_beside(dataset, settings),
    ):
        if settings.bootstrap:
            check_resampling(dataset)
        deadline, resolution = _before_bootstrap(settings, whole), None
        if auto is not None and any(variable.bins for variable in dataset.variables):
            validation, smoothing = settings.validation, fine_smoothing(dataset, settings.smoothing)
            settings = replace(settings, validation=None)
            resolution = Resolution(dataset, auto, options.get("binning", "count"), settings.max_cells)
            resolution.choose(make_plan(dataset, settings), smoothing, validation, deadline.share(0.4))
            dataset = resolution.dataset(resolution.counts)
        plan = make_plan(dataset, settings)
        if settings.validation is not None:
            dataset, plan = validate(dataset, plan, settings, options, deadline)
        return train_on(dataset, plan, settings, whole, resolution)


def train_on(
    dataset: Dataset, plan: Plan, settings: Settings, whole: Deadline, resolution: Resolution | None = None
) -> ModelRecord:
    deadline = _before_bootstrap(settings, whole)
    outcome = find_structure(dataset, plan, deadline.share(0.5) if settings.certify else deadline)
    defer_interrupts()
    if settings.certify and not deadline.interrupted:
        outcome = with_certificate(outcome, deadline.share(0.95))
    tree = outcome.problem.tree(outcome.found.edges)
    search, caveats = search_record(outcome, tree), caveats_of(outcome, tree)
    fitted, estimator = outcome.dataset, plan.estimator
    if resolution is not None:
        fitted = resolution.dataset(resolution.refined(resolution.counts, tree))
        estimator = choose_estimator(fitted, fine_smoothing(fitted, settings.smoothing))
    forest = fit_tree(fitted, tree, counting := Counting(estimator), plan.budget, deadline)
    search = replace(search, divergence=divergence(dataset, forest, plan.seed))
    stability = link_stability(outcome, settings.bootstrap, whole) if settings.bootstrap else None
    record = ModelRecord(
        fitted.variables, forest, search, stability, fitted.columns, fitted.rows, fitted.library, caveats
    )
    record = replace(record, smoothing=counting.smoothing if fitted.rows else None)
    return assessed(record, fitted, check_now=settings.method == Auto.name and not whole.interrupted)


def _before_bootstrap(settings: Settings, deadline: Deadline) -> Deadline:
    return deadline.share(0.5) if settings.bootstrap else deadline
