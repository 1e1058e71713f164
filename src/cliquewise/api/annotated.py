"""A table of cases with the answers written into it, as a polars frame. `exact_text` keeps each cell's spelling."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from cliquewise.api import cases
from cliquewise.api.model import Model
from cliquewise.tables.options import ReadOptions


def with_predictions(
    model: Model, data: Any, target: str, reading: ReadOptions, *, probabilities: bool, exact_text: bool
) -> pl.DataFrame:
    position = model._model.names.position(target)
    variable, table = model._model.variables[position], cases.read(model._model, data, reading)
    best, chances = cases.predictions(model._model, table, position)
    added = {f"predicted {target}": table.series(variable, best), "probability": chances}
    if probabilities:
        columns = enumerate(cases.probabilities(model._model, table, position).T)
        added |= {f"P({target}={variable.describe(state)})": column for state, column in columns}
    return table.beside(added, exact_text=exact_text)


def with_estimates(
    model: Model, data: Any, target: str, reading: ReadOptions, *, interval: float | None, exact_text: bool
) -> pl.DataFrame:
    table = cases.read(model._model, data, reading)
    columns = cases.estimates(model._model, table, model._model.names.position(target), interval)
    return table.beside(dict(zip([f"estimated {target}", "low", "high"], columns.values())), exact_text=exact_text)


def with_gaps_filled(
    model: Model, data: Any, reading: ReadOptions, *, draws: int | None, seed: int | None, exact_text: bool
) -> pl.DataFrame:
    """Several draws are stacked, and numbered in a last column."""
    filled = cases.impute(model._model, cases.read(model._model, data, reading), draws, seed, exact_text)
    if draws in (None, 1):
        return filled[0] if draws else filled
    name = "draw"
    while name in filled[0].columns:
        name += "_"
    copies = [copy.with_columns(pl.lit(number).alias(name)) for number, copy in enumerate(filled, 1)]
    return pl.concat(copies, how="vertical_relaxed")


def with_log_likelihoods(
    model: Model, data: Any, reading: ReadOptions, *, weights: str | None, exact_text: bool
) -> tuple[np.ndarray, np.ndarray, Callable[[], pl.DataFrame]]:
    """Each row's log-likelihood, its weight, and what makes the table."""
    table = cases.read(model._model, data, reading)
    logs, counts = cases.log_likelihood(model._model, table), table.weights(weights)
    counts = np.ones(logs.size) if counts is None else counts
    return logs, counts, lambda: table.beside({"log-likelihood": logs}, exact_text=exact_text)
