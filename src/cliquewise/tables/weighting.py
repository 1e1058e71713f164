"""Read how much each row counts: its weight, and its place in a survey's design."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from cliquewise.data.design import Design
from cliquewise.data.weights import checked_weights, is_distribution
from cliquewise.errors import CliquewiseError, listing, not_found, notify
from cliquewise.tables.inputs import open_table
from cliquewise.tables.options import ReadOptions, is_survey, reading_of
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.table import Table

_FEWEST_TO_JUDGE = 30
_LEAST_SAMPLING_WEIGHT = 20  # among counts of rows, some are small


def read_weights(table: Table, weights: Any, options: ReadOptions, option: str = "weights") -> np.ndarray | None:
    if not isinstance(weights, str):
        weights = table.weights if weights is None else weights
        return None if weights is None else checked_weights(weights, table.rows, option)
    return checked_weights(weight_column(table, weights, options, option), table.rows, f"The weights in {weights!r}")


def role_position(names: Sequence[str], name: str, option: str = "weights") -> int:
    if name not in names:
        raise not_found(f"{option} names a column that is not in the table:", name, names)
    return names.index(name)


def weight_column(table: Table, name: str, options: ReadOptions, option: str = "weights") -> np.ndarray:
    """Unchecked, with NaN where a cell is no number."""
    [column] = table.columns([role_position(table.names, name, option)])
    conventions = Conventions(options)
    values = conventions.add(name, column.values, None, False)
    return column.spread(values.numbers(conventions.decimal(name, values) or "."))


def read_weighting(table: Table, options: Mapping[str, Any]) -> tuple[np.ndarray | None, Design | None]:
    """A survey's weights get a mean of one, and are rounded, so that their scale leaves no trace."""
    reading = reading_of(options)
    if not is_survey(options):
        return read_weights(table, options.get("weights"), reading), None
    if options.get("weights") is not None:
        raise CliquewiseError("weights counts repeated rows. Beside a survey's design, give only survey_weights.")
    weights = read_weights(table, options.get("survey_weights"), reading, "survey_weights")
    weights = np.ones(table.rows) if weights is None else weights
    weights = (weights / weights.sum() * np.count_nonzero(weights)).astype(np.float32).astype(np.float64)
    return weights, _design(table, options)


def _groups(table: Table, options: Mapping[str, Any], option: str) -> tuple[np.ndarray, list[Any]]:
    """Each row's group, numbered by its label, and the labels."""
    if not isinstance(name := options[option], str):
        rows, table, name = table.rows, open_table({option: options[option]}, {}, None), option
        if table.rows != rows:
            raise CliquewiseError(f"{option} must be the name of a column, or {rows:,} labels: one for each row.")
    [column] = table.columns([role_position(table.names, name, option)])
    values = Conventions(reading_of(options)).add(name, column.values, None, False)
    if (gaps := column.spread(values.gaps)).any():
        raise CliquewiseError(f"Every row needs its place in the {option}, but row {gaps.argmax() + 1:,} has none.")
    texts = values.cells.cast(pl.String).fill_null("").to_numpy().astype(str)
    labels, numbers = np.unique(texts, return_inverse=True)
    used, groups = np.unique(column.spread(numbers), return_inverse=True)
    return groups, labels[used].tolist()


def _design(table: Table, options: Mapping[str, Any]) -> Design:
    strata, labels = (np.zeros(table.rows, np.int64), [None])
    if options.get("strata") is not None:
        strata, labels = _groups(table, options, "strata")
    if options.get("clusters") is None:
        design, unit = Design(np.arange(table.rows), strata, False), "row"
    else:
        within = strata * table.rows + _groups(table, options, "clusters")[0]
        _, firsts, clusters = np.unique(within, return_index=True, return_inverse=True)
        design, unit = Design(clusters, strata[firsts], True), "cluster"
    if design.sizes.max() == 1:
        where = "The survey" if design.sizes.size == 1 else "Every stratum"
        raise CliquewiseError(f"{where} has only one {unit}, which shows nothing of its variance.")
    if lone := [labels[stratum] for stratum in np.flatnonzero(design.sizes == 1)]:
        notify(
            f"Only one {unit} lies in the stratum {listing(lone, 4)}. It is measured from the mean of all the {unit}s, "
            "which makes intervals a little too wide."
        )
    return design


def note_sampling_weights(weights: np.ndarray | None) -> None:
    """Counts of repeated rows are whole, and some are small."""
    if weights is None or is_distribution(weights) or np.count_nonzero(weights) < _FEWEST_TO_JUDGE:
        return
    used = weights[weights > 0]
    if np.ptp(used) and ((np.floor(used) < used).any() or np.quantile(used, 0.02) > _LEAST_SAMPLING_WEIGHT):
        notify(
            f"weights makes these {used.size:,} rows count as {used.sum():,.0f} observations. If they are a survey's "
            "sampling weights, that invents links: pass them as survey_weights (--survey-weights)."
        )
