"""A table of cases with the answers written into it, as polars frames: one for each block of its rows.

`exact_text` keeps each cell's spelling.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquewise.api import cases, explaining, imputing
from cliquewise.api.model import Model
from cliquewise.errors import CliquewiseError
from cliquewise.inference.explanation import Explainer, Explanation
from cliquewise.runtime.files import PathLike
from cliquewise.runtime.options import whole_number
from cliquewise.runtime.text import unused_name
from cliquewise.tables.case_blocks import one_row
from cliquewise.tables.cases import Cases
from cliquewise.tables.options import ReadOptions


def with_predictions(
    model: Model, data: Any, target: str, reading: ReadOptions, *, probabilities: bool, exact_text: bool
) -> Iterator[pl.DataFrame]:
    """The table with each row's likeliest state of the target and its probability, or with those of all states."""
    position = model._model.names.position(target)
    variable = model._model.variables[position]

    def ask(table: Cases) -> pl.DataFrame:
        best, chances = cases.predictions(model._model, table, position)
        added = {f"predicted {target}": table.series(variable, best), "probability": chances}
        if probabilities:
            columns = enumerate(cases.probabilities(model._model, table, position).T)
            added |= {f"P({target}={variable.describe(state)})": column for state, column in columns}
        return table.beside(added, exact_text=exact_text)

    return cases.answers_in_blocks(model._model, data, reading, ask, target)


def with_estimates(
    model: Model, data: Any, target: str, reading: ReadOptions, *, interval: float | None, exact_text: bool
) -> Iterator[pl.DataFrame]:
    """The table with each row's mean of the target, and any interval."""
    position = model._model.names.position(target)

    def ask(table: Cases) -> pl.DataFrame:
        columns = cases.estimates(model._model, table, position, interval)
        return table.beside(dict(zip([f"estimated {target}", "low", "high"], columns.values())), exact_text=exact_text)

    return cases.answers_in_blocks(model._model, data, reading, ask, target)


def _explanation_columns(explainer: Explainer, table: Cases, found: Explanation) -> dict[str, Any]:
    """The answer, that for an empty row, and the parts that lead from the one to the other."""
    variable = explainer.model.variables[explainer.target]
    columns: dict[str, Any] = {}
    if found.states is None:
        columns[f"estimated {variable.name}"] = cases.typed_points(variable, found.answers)
        columns["baseline"] = cases.typed_points(variable, found.baselines)
    else:
        states = np.where(np.isnan(found.answers), len(variable.states), found.states)
        columns[f"explained {variable.name}"] = table.series(variable, states)
        columns["log-odds"] = pl.Series(found.answers, nan_to_null=True)
        columns["baseline"] = pl.Series(found.baselines, nan_to_null=True)
    for name, parts in explaining.parts_by_name(explainer, found).items():
        columns[f"part({name})"] = pl.Series(parts, nan_to_null=True)
    return columns


def with_explanations(
    model: Model,
    data: Any,
    target: str,
    reading: ReadOptions,
    *,
    state: str | None,
    samples: int | None,
    seed: int,
    row: int | None,
    plot: PathLike | None,
    exact_text: bool,
) -> Iterator[pl.DataFrame]:
    """The table, or only the `row` of that number, with each cell's part. The picture is written after the last."""
    compiled = model._model
    explainer = explaining.make_explainer(compiled, target, state, samples, seed)
    picture = explaining.picture_for(explainer, plot)
    if row is not None:
        data = one_row(data, compiled.variables, reading, compiled.budget, whole_number("row", row, 1) - 1)
        if data is None:
            raise CliquewiseError(f"The table has no row {row:,}.")

    def ask(table: Cases) -> pl.DataFrame:
        found = explaining.explained(explainer, table, picture)
        return table.beside(_explanation_columns(explainer, table, found), exact_text=exact_text)

    yield from cases.answers_in_blocks(compiled, data, reading, ask, target)
    if picture is not None:
        picture.write()


def _stacked(copies: list[pl.DataFrame]) -> pl.DataFrame:
    """Several copies end to end, numbered in a last column."""
    if len(copies) == 1:
        return copies[0]
    name = unused_name("draw", copies[0].columns)
    numbered = [copy.with_columns(pl.lit(number).alias(name)) for number, copy in enumerate(copies, 1)]
    return pl.concat(numbered, how="vertical_relaxed")


def with_gaps_filled(
    model: Model, data: Any, reading: ReadOptions, *, draws: int | None, seed: int | None, exact_text: bool
) -> Iterator[pl.DataFrame]:
    """The table with its gaps filled. Several draws of a block are stacked."""
    compiled = model._model
    if draws is None:
        return cases.answers_in_blocks(
            compiled, data, reading, lambda table: imputing.likeliest(compiled, table, exact_text)
        )
    draw = imputing.drawing(compiled, data, reading, draws, seed, exact_text)
    return map(_stacked, cases.answers_in_blocks(compiled, data, reading, draw))


class Score(NamedTuple):
    """Of a block. Each figure counts a row by its weight, but for the impossible rows."""

    rows: float
    log_likelihood: float
    impossible_rows: int
    table: pl.DataFrame | None  # with each row's log-likelihood


def scores(
    model: Model, data: Any, reading: ReadOptions, *, weights: str | None, with_table: bool, exact_text: bool
) -> Iterator[Score]:
    """The score of each block."""

    def ask(table: Cases) -> Score:
        logs = cases.log_likelihood(model._model, table)
        counts = table.weights(weights)
        counts = np.ones(logs.size) if counts is None else counts
        counted = logs[counts > 0]
        return Score(
            rows=float(counts.sum()),
            log_likelihood=float(counted @ counts[counts > 0]),
            impossible_rows=int(np.count_nonzero(counted == -np.inf)),
            table=table.beside({"log-likelihood": logs}, exact_text=exact_text) if with_table else None,
        )

    return cases.answers_in_blocks(model._model, data, reading, ask)
