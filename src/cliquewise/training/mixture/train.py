"""From data and settings to a mixture's record: read, score the numbers, tune, fit, record."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cliquewise.data.dataset import table_dataset
from cliquewise.data.design import kish_size
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.weights import held_out_weights
from cliquewise.errors import CliquewiseError, TooLargeError, no_notices, notify
from cliquewise.fitting.mixture.scales import fit_scales, training_rows, with_shifters
from cliquewise.inference.mixture.cases import Scored
from cliquewise.inference.mixture.engine import MixtureEngine
from cliquewise.inference.protocol import Rows
from cliquewise.model.mixture import Classes, MixtureFit, Run, Setting
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.options import generator
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import thread_count, thread_limit
from cliquewise.tables.encode import encode_table
from cliquewise.tables.options import TableOptions
from cliquewise.training.mixture.runs import Runs, Sample, held_out_logs
from cliquewise.training.mixture.single import Network, free_parameters, latent_classes
from cliquewise.training.mixture.tuning import Effort, Trial, Tuner, many_runs
from cliquewise.training.remote import sampled_to_fit
from cliquewise.training.resolution import auto_columns
from cliquewise.training.settings import MixtureSettings

_MOST_NUMBERS = 500
_BYTES_A_CELL, _BYTES_A_CELL_A_THREAD = 24, 12
_BYTES_A_PARAMETER = 60
_CYCLES, _AT_CELLS, _GROWTH = 2.2e10, 4e5, 0.5  # the effort without a time limit, and how it grows with the table
_FEWEST_PARAMETERS, _PARAMETERS_A_CELL, _MOST_PARAMETERS = 3_000_000, 8, 30_000_000
_HELD_SHARE, _MOST_HELD = 0.2, 6000
_FEWEST_TO_TUNE = 20


def fitting_rows(table: EncodedTable) -> EncodedTable:
    """A survey's weights come to Kish's size, and whole weights are repeated rows."""
    if table.design is None:
        return table_dataset(table).rows_in_memory
    table = table.take(table.row_weights > 0)
    return replace(table, weights=table.row_weights * (kish_size(table.row_weights) / table.row_weights.sum()))


def read_for_mixture(data: Any, options: TableOptions, settings: MixtureSettings) -> tuple[EncodedTable, int | None]:
    """Also the rows of the whole table, if these are a sample of them."""
    budget, rng = memory_budget(settings.memory_limit), generator(settings.seed)
    most_cells = budget // (2 * (_BYTES_A_CELL + 2 * _BYTES_A_CELL_A_THREAD))
    data, options, whole = sampled_to_fit(data, auto_columns(options)[1], budget, most_cells, rng)
    table = encode_table(data, options)
    if table_dataset(table).exact:
        raise CliquewiseError("A mixture is learned from rows, and weights that sum to 1 are an exact distribution.")
    if table.codes.size > most_cells:
        whole = whole or table.rows
        table = table.take(np.sort(rng.permutation(table.rows)[: max(most_cells // len(table.variables), 2)]))
    if whole:
        notify(
            f"The {whole:,} rows do not fit in memory_limit, so the mixture is learned from {table.rows:,} at random."
        )
    return fitting_rows(table), whole


def train_mixture(data: Any, options: TableOptions, settings: MixtureSettings) -> ModelRecord:
    with supervised(settings.time_limit) as deadline, thread_limit(settings.threads):
        table, whole = read_for_mixture(data, options, settings)
        return train_mixture_on(table, settings, deadline, whole)


def train_mixture_on(
    table: EncodedTable, settings: MixtureSettings, deadline: Deadline, whole: int | None = None, care: float = 1.0
) -> ModelRecord:
    budget, rng, weights = memory_budget(settings.memory_limit), generator(settings.seed), table.row_weights
    if (numbers := sum(variable.bins is not None for variable in table.variables)) > _MOST_NUMBERS:
        raise TooLargeError(f"A mixture takes up to {_MOST_NUMBERS} numbers, not {numbers:,}. A network takes more.")
    if settings.classes and settings.classes > weights.sum():
        raise CliquewiseError(f"classes must be at most the {weights.sum():,.0f} rows, not {settings.classes:,}.")
    classes = Classes(table.cards, fit_scales(table, weights), ())
    rows = training_rows(classes, table, rng)
    if settings.treewidth != 0 and not (settings.classes and settings.treewidth is None):
        classes = with_shifters(classes, rows, weights)
    threads = max(min(thread_count(), (budget // 2 // table.codes.size - _BYTES_A_CELL) // _BYTES_A_CELL_A_THREAD), 1)
    with thread_limit(threads), no_notices(), progress("Fitting classes") as show:
        runs = Runs(classes, Sample.of(rows, weights), int(rng.integers(2**62)))
        if settings.classes:
            classes = _segments(table, runs, settings, deadline.share(0.95), show)
        else:
            classes = _ensemble(
                table,
                rows,
                runs,
                settings,
                budget,
                Effort(care * _CYCLES * (table.codes.size / _AT_CELLS) ** _GROWTH, deadline.share(0.96)),
                show,
            )
    classes = replace(classes, fit=replace(classes.fit, sampled_from=whole))
    return ModelRecord(table.variables, classes, None, None, table.columns, float(weights.sum()), table.library)


def _segments(
    table: EncodedTable, runs: Runs, settings: MixtureSettings, deadline: Deadline, show: Callable[[str], None]
) -> Classes:
    width = settings.treewidth or 0
    run = latent_classes(runs, settings.classes or 1, width, deadline, show)
    classes = replace(runs.classes, runs=(run,))
    logs = MixtureEngine(classes, 2**62).log_likelihoods(Rows(table.codes, table.points))
    setting, parameters = (
        Setting(run.classes, width, 1.0, 4.0, 1.0, 60, width == 0),
        free_parameters(classes, run, width == 0),
    )
    return replace(classes, fit=MixtureFit(setting, float(np.average(logs, weights=table.weights)), parameters))


def _network_share(trial: Trial, logs: np.ndarray, weights: np.ndarray) -> float:
    """What best predicts the held-out rows, allowing for how much more runs will gain."""
    others = trial.logs + trial.worth - np.average(trial.logs, weights=weights)
    shares = np.array([1e-9, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])[:, None]
    return float(shares[(np.logaddexp(np.log(shares) + logs, np.log1p(-shares) + others) @ weights).argmax(), 0])


def _ensemble(
    table: EncodedTable,
    rows: Scored,
    runs: Runs,
    settings: MixtureSettings,
    budget: int,
    effort: Effort,
    show: Callable[[str], None],
) -> Classes:
    classes, weights, rng, cells = runs.classes, table.row_weights, generator(settings.seed), table.codes.size
    first = Setting(2, min(settings.treewidth or 0, 1), apart=settings.treewidth == 0)
    if np.count_nonzero(weights) < _FEWEST_TO_TUNE:
        few = [runs.fit(first, number, Deadline())[0] for number in range(8)]
        return replace(classes, runs=tuple(filter(None, few)), fit=MixtureFit(first))
    deadline = effort.deadline
    most_size = int(
        min(np.clip(_PARAMETERS_A_CELL * cells, _FEWEST_PARAMETERS, _MOST_PARAMETERS), budget // _BYTES_A_PARAMETER)
    )
    try:
        held = held_out_weights(
            table.weights, table.rows, min(_HELD_SHARE, _MOST_HELD / weights.sum()), rng, table.design
        )
    except CliquewiseError:  # a survey of very few clusters
        held = held_out_weights(weights + 1e-9, table.rows, _HELD_SHARE, rng).clip(None, weights)
    trying, judging = Runs(classes, Sample.of(rows, weights - held), int(rng.integers(2**62))), Sample.of(rows, held)
    tuner = Tuner(trying, judging, effort, most_size, show)
    if (trial := tuner.best(settings.treewidth)) is None:
        return replace(classes, runs=(runs.pooled,), fit=MixtureFit(replace(first, classes=1, width=0)))
    effort.spent += tuner.effort.spent
    share, extra = 0.0, list[Run]()
    if (
        settings.treewidth != 0
        and 3 * len(classes.scales) < len(classes.cards)
        and deadline.left() > 4 * trial.cost * deadline.limited
    ):
        show("one network")
        network = Network(table.variables, trying, settings.treewidth, 0.1 * (cells < 1e6), deadline.share(0.06))
        if (
            share := _network_share(trial, held_out_logs(classes, network.run(trying), judging), judging.weights)
        ) > 0.01:
            extra = [network.run(runs)]
    fitted = many_runs(runs, trial, effort, most_size, show)
    fitted += trial.runs[: max(4 - len(fitted), 0)]  # time ran short, so those of the trial count too
    extra = [replace(run, weights=np.array([len(fitted) * share / (1 - share)], np.float32)) for run in extra]
    return replace(classes, runs=(*fitted, *extra), fit=MixtureFit(trial.setting))
