"""From data and settings to a mixture's record: read, plan, score the numbers, fit, record."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from cliquewise.data.dataset import table_dataset
from cliquewise.data.design import kish_size
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.errors import CliquewiseError, no_notices
from cliquewise.fitting.mixture.covariates import with_covariates
from cliquewise.fitting.mixture.scales import fit_scales, training_rows
from cliquewise.fitting.mixture.shifters import with_shifters
from cliquewise.fitting.mixture.straightening import straightened
from cliquewise.model.mixture import Classes
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.options import generator
from cliquewise.runtime.policy import omissions
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.encode import load_table
from cliquewise.tables.options import TableOptions
from cliquewise.training.mixture.ensemble import ensemble
from cliquewise.training.mixture.exposure import is_private
from cliquewise.training.mixture.plan import BYTES_A_CELL_TO_LOAD, make_mixture_plan
from cliquewise.training.mixture.runs import Runs, Sample
from cliquewise.training.mixture.segments import segments
from cliquewise.training.settings import MixtureSettings

_SHARE_TO_FIT = 0.96  # of the time that is left; the rest is for the round that is under way when it ends


def fitting_rows(table: EncodedTable) -> EncodedTable:
    """The rows as EM counts them: a survey's weights come to Kish's size, and whole weights are repeated rows."""
    if table.design is None:
        return table_dataset(table).rows_in_memory
    table = table.take(table.row_weights > 0)
    return replace(table, weights=table.row_weights * (kish_size(table.row_weights) / table.row_weights.sum()))


def known_shares(table: EncodedTable) -> np.ndarray:
    """For each variable, the share of the rows' weight that has it."""
    gap = gap_code(table.codes)
    return np.array([np.average(codes != gap, weights=table.weights) for codes in table.codes])


def train_mixture(data: Any, options: TableOptions, settings: MixtureSettings) -> ModelRecord:
    """The record of a mixture of any table."""
    with supervised(settings.time_limit) as deadline, thread_limit(settings.threads):
        loaded = load_table(data, options, settings.memory_limit, bytes_a_cell=BYTES_A_CELL_TO_LOAD, seed=settings.seed)
        table = loaded.encode()
        if table_dataset(table).exact:
            raise CliquewiseError(
                "A mixture is learned from rows, and weights that sum to 1 are an exact distribution."
            )
        return train_mixture_on(fitting_rows(table), settings, deadline, loaded.sampled_from)


def train_mixture_on(
    table: EncodedTable, settings: MixtureSettings, deadline: Deadline, whole: int | None = None, care: float = 1.0
) -> ModelRecord:
    """The same for `fitting_rows`, which may be a sample of `whole` rows, with `care` times the usual effort."""
    plan = make_mixture_plan(table, settings, care, is_private())
    rng = generator(settings.seed)
    weights = table.row_weights

    classes = Classes(table.cards, fit_scales(table), ())
    rows = training_rows(classes, table, rng)
    if plan.straightens and classes.scales:
        classes = straightened(classes, rows, weights)
        rows = training_rows(classes, table, rng)
    if plan.shifters:
        classes = with_shifters(classes, rows, weights, plan.covariates)
    if plan.covariates:
        classes = with_covariates(classes, rows, weights)

    with thread_limit(plan.threads), no_notices(), omissions() as given_up, progress("Fitting classes") as show:
        runs = Runs(classes, Sample.of(rows, weights), int(rng.integers(2**62)))
        if settings.classes:
            classes = segments(table, runs, settings, deadline.share(_SHARE_TO_FIT), show)
        else:
            classes = ensemble(table, rows, runs, settings, plan, deadline.share(_SHARE_TO_FIT), show)

    sample_size = float(weights.sum())
    seen = sample_size if table.design is None else float(table.rows)
    known = tuple(known_shares(table).tolist())
    fit = replace(classes.fit, sampled_from=whole, rows=seen, known=known, omissions=tuple(given_up))
    return ModelRecord(
        table.variables, replace(classes, fit=fit), columns=table.columns, rows=sample_size, library=table.library
    )
