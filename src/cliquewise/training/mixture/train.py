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
from cliquewise.inference.mixture.cases import Scored
from cliquewise.model.mixture import Classes
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.options import generator
from cliquewise.runtime.policy import give_up, omissions
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.encode import Whole, load_table
from cliquewise.tables.options import TableOptions
from cliquewise.training.compiling import compiling_beside, later_kernels_of_a_mixture
from cliquewise.training.mixture.ensemble import ensemble
from cliquewise.training.mixture.exposure import is_private
from cliquewise.training.mixture.passes import over_all_rows
from cliquewise.training.mixture.plan import (
    BYTES_A_CELL_TO_LOAD,
    LONG_TABLE,
    ROWS_TO_START,
    MixturePlan,
    make_mixture_plan,
)
from cliquewise.training.mixture.runs import Runs, Sample, systematic_sample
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
        revisits = settings.classes is None  # a latent class model is fitted until it settles, and has a BIC
        loaded = load_table(
            data,
            options,
            settings.memory_limit,
            bytes_a_cell=BYTES_A_CELL_TO_LOAD,
            seed=settings.seed,
            revisits=revisits,
        )
        table = loaded.encode()
        if table_dataset(table).exact:
            raise CliquewiseError(
                "A mixture is learned from rows, and weights that sum to 1 are an exact distribution."
            )
        table = fitting_rows(table)
        whole = loaded.whole
        if revisits and whole is None and _is_long(table):
            whole = Whole(table.rows, {}, lambda work: work(table, 0))
        return train_mixture_on(table, settings, deadline, loaded.sampled_from, whole=whole)


def _is_long(table: EncodedTable) -> bool:
    return bool(min(table.rows, table.row_weights.sum()) > LONG_TABLE)


def _starting_sample(table: EncodedTable, rng: np.random.Generator) -> EncodedTable:
    positions, counts = np.unique(systematic_sample(table.row_weights, ROWS_TO_START, rng), return_counts=True)
    return replace(table.take(positions), weights=None if counts.max() == 1 else counts.astype(float))


def _unfitted(
    classes: Classes, table: EncodedTable, plan: MixturePlan, rng: np.random.Generator
) -> tuple[Classes, Scored]:
    """The classes with their final scales, shifters and covariates, and the table's rows as they read them."""
    weights = table.row_weights
    rows = training_rows(classes, table, rng)
    if plan.straightens and classes.scales:
        classes = straightened(classes, rows, weights)
        rows = training_rows(classes, table, rng)
    if plan.shifters:
        classes = with_shifters(classes, rows, weights, plan.covariates)
    if plan.covariates:
        classes = with_covariates(classes, rows, weights)
    return classes, rows


def _record_passes(loaded: int, sample: int, seen: int, whole: int) -> None:
    """Say, for the summary, which rows made what."""
    if loaded < whole:
        give_up(f"Its states, scales and counts of gaps are those of the {loaded:,} random rows that fit in memory.")
    last_rounds = "every row" if seen == whole else f"{seen:,} of the {whole:,}, and then time ran out"
    give_up(
        f"Its settings and forests were chosen on {sample:,} random rows. The last rounds of EM took {last_rounds}."
    )


def train_mixture_on(
    table: EncodedTable,
    settings: MixtureSettings,
    deadline: Deadline,
    sampled_from: int | None = None,
    care: float = 1.0,
    whole: Whole | None = None,
) -> ModelRecord:
    """The same for `fitting_rows`, with `care` times the usual effort.

    They may be `sampled_from` so many. With a `whole` table, the runs are fitted to a sample and then to that.
    """
    rng = generator(settings.seed)
    sample = _starting_sample(table, rng) if whole and _is_long(table) else table
    plan = make_mixture_plan(sample, settings, care, is_private(), whole.rows if whole else 0)
    classes, rows = _unfitted(Classes(table.cards, fit_scales(table), ()), sample, plan, rng)
    count = sample.rows
    size = float(sample.row_weights.sum())

    deadline = deadline.share(_SHARE_TO_FIT)
    with (
        compiling_beside(later_kernels_of_a_mixture),
        thread_limit(plan.threads),
        no_notices(),
        omissions() as given_up,
        progress("Fitting classes") as show,
    ):
        runs = Runs(classes, Sample.of(rows, sample.row_weights), int(rng.integers(2**62)))
        if settings.classes:
            classes = segments(sample, runs, settings, deadline, show)
        else:
            classes = ensemble(sample, rows, runs, settings, plan, deadline.share(plan.share_to_start), show)
        if whole:
            classes, seen = over_all_rows(classes, sample, whole, int(rng.integers(2**62)), deadline, show)
            _record_passes(table.rows, sample.rows, seen.rows, whole.rows)
            count = max(count, seen.rows)
            size = max(size, seen.weight)
            sampled_from = sampled_from or whole.rows
            if seen.rows == sampled_from:
                sampled_from = None

    fit = replace(
        classes.fit,
        sampled_from=sampled_from,
        rows=size if table.design is None else float(count),
        known=tuple(known_shares(table).tolist()),
        omissions=tuple(given_up),
    )
    return ModelRecord(
        table.variables, replace(classes, fit=fit), columns=table.columns, rows=size, library=table.library
    )
