"""`sweep`: which width predicts held-out rows best, and what each costs."""

import timeit
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from cliquewise.api.diagnostics.evaluation import EvaluationRows, evaluation_rows, read_rows
from cliquewise.api.options import NOT_FOR_A_SWEEP, split_options
from cliquewise.chordal.junction import junction_forest, neighbours_of
from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.weights import held_out_weights, is_distribution
from cliquewise.errors import CliquewiseError
from cliquewise.export.report.findings import Sweep, Trial
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE, Rows
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.options import generator, positive_number, whole_number
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import load_table
from cliquewise.tables.options import TableOptions, check_table_options, reading_of, role_columns
from cliquewise.tables.weighting import read_weighting
from cliquewise.training.plan import choose_limits, make_plan
from cliquewise.training.resolution import has_auto_bins
from cliquewise.training.settings import Settings
from cliquewise.training.train import train_on

_WIDEST = 12
_PATIENCE = 2  # widths in a row that are no better than the best


def _prepare(data: Any, held_out: Any, options: TableOptions, settings: Settings) -> tuple[Dataset, EvaluationRows]:
    """The rows to learn from, and those to judge on. The second get no weight, and so no say in bins or labels."""
    loaded = load_table(data, options, settings.memory_limit)
    named = {role: name for name, role in role_columns(options).items()}
    if not isinstance(held_out, Real):
        dataset = table_dataset(loaded.encode())
        counts = named.pop("weights", None)
        return dataset, read_rows(held_out, dataset.variables, counts, {**reading_of(options), **named})[0]
    table = loaded.table
    weights, design = read_weighting(table, options)
    if is_distribution(weights):
        raise CliquewiseError("A sweep holds out rows, and an exact distribution has none.")
    share = positive_number("held_out", held_out, below=1)
    held = held_out_weights(weights, table.rows, share, generator(settings.seed), design)
    rest = {"survey_weights" if design else "weights": (1 if weights is None else weights) - held}
    dataset = table_dataset(loaded.encode(**rest, exclude=[*options.get("exclude", ()), *named.values()]))
    cases = read_cases(table, dataset.variables, reading_of(loaded.options))
    return dataset, evaluation_rows(replace(cases.encoded, weights=held, design=design))


def _checked_widths(widths: Any) -> list[int]:
    listed = list(widths) if isinstance(widths, Iterable) else []
    if not listed:
        raise CliquewiseError(f"widths must be a list of whole numbers, such as [1, 2, 3], not {widths!r}.")
    return sorted({whole_number("Each width", width, 0) for width in listed})


def _usual_widths(dataset: Dataset, settings: Settings) -> range:
    required = choose_limits(dataset, settings).base
    return range(junction_forest(neighbours_of(len(dataset.cards), required)).width, _WIDEST + 1)


def _try_width(dataset: Dataset, settings: Settings, rows: EvaluationRows) -> tuple[Trial, np.ndarray, int]:
    """Also each held-out row's log-likelihood, and the width that the search used."""
    record = train_on(dataset, make_plan(dataset, settings), settings, Deadline(settings.time_limit))
    model = CompiledModel(record, settings.memory_limit)
    logs = model.engine.log_likelihoods(Rows(rows.codes))
    seconds = min(timeit.repeat(lambda: model.engine.marginals(NO_EVIDENCE), number=1, repeat=5))
    assert settings.treewidth is not None
    return (
        Trial(settings.treewidth, rows.mean(logs), 0.0, len(model.edges), model.cells, seconds),
        logs,
        model.tree.width,
    )


def sweep(
    data: Any, *, widths: Iterable[int] | None = None, held_out: Any = 0.2, threads: int | None = None, **options: Any
) -> Sweep:
    """Learn a model at each width, judge it on held-out rows, and recommend a width.

    Parameters
    ----------
    widths
        By default from 0 upward, until the search leaves width unused or two in a row do no better; at most 12.
    held_out
        A share of the rows, or a table of other rows. They have no say in links, tables, bins or labels.
    **options
        Those of `learn`, such as `method`, `seed` and `weights`. A `time_limit` is for each width.
    """
    if name := next((name for name in options if name in (*NOT_FOR_A_SWEEP, "bootstrap")), None):
        raise CliquewiseError(f"A sweep takes no {name}. It has widths, and held_out for the rows to judge on.")
    settings, table_options = split_options(options, ["widths", "held_out"])
    table_options = check_table_options(table_options)
    if has_auto_bins(table_options):
        raise CliquewiseError("A sweep compares likelihoods, which need the same bins at each width, not bins='auto'.")
    asked = None if widths is None else _checked_widths(widths)
    trials: list[Trial] = []
    row_logs = []
    with supervised(None) as whole, thread_limit(threads), progress("Trying widths") as show:
        dataset, rows = _prepare(data, held_out, table_options, settings)
        for width in asked or _usual_widths(dataset, settings):
            show(str(width))
            trial, logs, used = _try_width(dataset, replace(settings, treewidth=width), rows)
            trials.append(trial)
            row_logs.append(logs)
            best = int(np.argmax([each.log_likelihood for each in trials]))
            if whole.interrupted or (not asked and (used < width or len(trials) - best > _PATIENCE)):
                break
    if trials[best].log_likelihood == -np.inf:
        raise CliquewiseError("At every width, some held-out row is impossible. Give a smoothing above 0.")
    trials = [
        replace(trial, standard_error=rows.difference(logs, row_logs[best])[1]) for trial, logs in zip(trials, row_logs)
    ]
    enough = trials[best].log_likelihood - 1e-9
    recommended = next(
        each for each in trials if each is trials[best] or each.log_likelihood + each.standard_error >= enough
    )
    return Sweep(tuple(trials), recommended.treewidth, float(dataset.rows or 0), float(rows.counts.sum()))
