"""From data and settings to a model's record: read, encode, search, fit, record."""

from dataclasses import replace
from typing import Any

from cliquewise.data.dataset import Dataset
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import TableOptions
from cliquewise.training.bootstrap import check_resampling, link_stability
from cliquewise.training.from_models import divergence
from cliquewise.training.parameters import fit_tree
from cliquewise.training.plan import Plan, make_plan
from cliquewise.training.reading import open_dataset
from cliquewise.training.record import search_record
from cliquewise.training.settings import Settings
from cliquewise.training.structure import find_structure, with_certificate
from cliquewise.training.validation import validate


def train(data: Any, options: TableOptions, settings: Settings) -> ModelRecord:
    with (
        supervised(settings.time_limit) as deadline,
        thread_limit(settings.threads),
        open_dataset(data, options, settings) as dataset,
    ):
        if settings.bootstrap:
            check_resampling(dataset)
        plan = make_plan(dataset, settings)
        if settings.validation is not None:
            dataset, plan = validate(dataset, plan, settings, options, _before_bootstrap(settings, deadline))
        return train_on(dataset, plan, settings, deadline)


def train_on(dataset: Dataset, plan: Plan, settings: Settings, whole: Deadline) -> ModelRecord:
    deadline = _before_bootstrap(settings, whole)
    outcome = find_structure(dataset, plan, deadline.share(0.5) if settings.certify else deadline)
    defer_interrupts()
    if settings.certify and not deadline.interrupted:
        outcome = with_certificate(outcome, deadline.share(0.95))
    tree = outcome.problem.tree(outcome.found.edges)
    search = search_record(outcome, tree)
    forest = fit_tree(outcome.dataset, tree, plan.estimator, plan.budget, deadline)
    search = replace(search, divergence=divergence(dataset, forest, plan.seed))
    stability = link_stability(outcome, settings.bootstrap, whole) if settings.bootstrap else None
    return ModelRecord(dataset.variables, forest, search, stability, dataset.columns, dataset.rows, dataset.library)


def _before_bootstrap(settings: Settings, deadline: Deadline) -> Deadline:
    return deadline.share(0.5) if settings.bootstrap else deadline
