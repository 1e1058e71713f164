"""A table of cases with the answers written into it, as a polars frame. `exact_text` keeps each cell's spelling."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from cliquewise.api import cases
from cliquewise.api.model import Model
from cliquewise.runtime.text import unused_name
from cliquewise.tables.options import ReadOptions


def with_predictions(
    model: Model, data: Any, target: str, reading: ReadOptions, *, probabilities: bool, exact_text: bool
) -> pl.DataFrame:
    """The table with each row's likeliest state of the target and its probability, or with those of all states."""
    position = model._model.names.position(target)
    variable = model._model.variables[position]
    table = cases.read(model._model, data, reading, target)
    best, chances = cases.predictions(model._model, table, position)
    added = {f"predicted {target}": table.series(variable, best), "probability": chances}
    if probabilities:
        columns = enumerate(cases.probabilities(model._model, table, position).T)
        added |= {f"P({target}={variable.describe(state)})": column for state, column in columns}
    return table.beside(added, exact_text=exact_text)


def with_estimates(
    model: Model, data: Any, target: str, reading: ReadOptions, *, interval: float | None, exact_text: bool
) -> pl.DataFrame:
    """The table with each row's mean of the target, and any interval."""
    table = cases.read(model._model, data, reading, target)
    columns = cases.estimates(model._model, table, model._model.names.position(target), interval)
    return table.beside(dict(zip([f"estimated {target}", "low", "high"], columns.values())), exact_text=exact_text)


def with_gaps_filled(
    model: Model, data: Any, reading: ReadOptions, *, draws: int | None, seed: int | None, exact_text: bool
) -> pl.DataFrame:
    """The table with its gaps filled. Several draws are stacked, and numbered in a last column."""
    filled = cases.impute(model._model, cases.read(model._model, data, reading), draws, seed, exact_text)
    if draws in (None, 1):
        return filled[0] if draws else filled
    name = unused_name("draw", filled[0].columns)
    copies = [copy.with_columns(pl.lit(number).alias(name)) for number, copy in enumerate(filled, 1)]
    return pl.concat(copies, how="vertical_relaxed")


def with_log_likelihoods(
    model: Model, data: Any, reading: ReadOptions, *, weights: str | None, exact_text: bool
) -> tuple[np.ndarray, np.ndarray, Callable[[], pl.DataFrame]]:
    """Each row's log-likelihood, its weight, and what makes the table."""
    table = cases.read(model._model, data, reading)
    logs = cases.log_likelihood(model._model, table)
    counts = table.weights(weights)
    counts = np.ones(logs.size) if counts is None else counts
    return logs, counts, lambda: table.beside({"log-likelihood": logs}, exact_text=exact_text)
