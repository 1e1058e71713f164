"""The three things that are done to each chunk of a file or partition of a frame: tally, encode and count."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cliquewise.data.encoded import gap_code
from cliquewise.data.remote import changed_rows
from cliquewise.errors import CliquewiseError
from cliquewise.kernels.counting import Rows, count_sets, scratch_for
from cliquewise.model.variable import Variable
from cliquewise.tables.column import Column, Tally
from cliquewise.tables.options import TableOptions
from cliquewise.tables.remote.answers import with_answers
from cliquewise.tables.remote.census import Summary, bad_weights, compact
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.table import Table
from cliquewise.tables.training import encode_rows
from cliquewise.tables.weighting import weight_column


def refuse_own_weights(part: Table) -> None:
    if part.weights is not None:
        raise CliquewiseError("A file whose rows carry weights must be read alone. Put the weights in a column.")


def chunk_weights(table: Table, options: TableOptions) -> np.ndarray | None:
    """The checked weight of each row, or None if no column has them."""
    if (name := options.get("weights")) is None:
        refuse_own_weights(table)
        return None
    weights = np.array(weight_column(table, name, options), float) if table.rows else np.empty(0)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise bad_weights(name)
    return weights


def _columns(table: Table, names: Iterable[str]) -> list[Column]:
    positions = {name: position for position, name in enumerate(table.names)}
    return table.columns([positions[name] for name in names])


def _tally(name: str, column: Column, weights: np.ndarray | None, untyped: bool) -> Tally:
    tally = column.occurring().tally(name, weights, untyped)
    if tally.values.dtype.is_nested() or tally.values.dtype == pl.Binary:  # it will be left out: only its gaps matter
        marks = tally.values.is_null().replace_strict({True: None, False: b"x"}, return_dtype=pl.Binary)
        tally = replace(tally, values=marks)
    return compact(tally)


def summarise(table: Table, names: Sequence[str], weights: np.ndarray | None) -> Summary:
    if not table.rows:
        return Summary((), 0, 0.0, 0, False)
    columns = _columns(table, names)
    tallies = tuple(table.map(lambda at: _tally(names[at], columns[at], weights, table.untyped), range(len(names))))
    if weights is None:
        return Summary(tallies, table.rows, float(table.rows), table.rows, False)
    fractional = bool((np.floor(weights) < weights).any())
    return Summary(tallies, table.rows, float(weights.sum()), int(np.count_nonzero(weights)), fractional)


def encode_chunk(table: Table, variables: Sequence[Variable], weights: np.ndarray | None) -> np.ndarray:
    """The codes of some of the rows that the variables were decided from."""
    table = with_answers(table, variables)
    readings = Conventions({})
    columns = [
        (readings.add(variable.name, column.values, variable.spelling.na, column.declared), column)
        for variable, column in zip(variables, _columns(table, (variable.name for variable in variables)))
    ]
    return encode_rows(table, variables, columns, weights)


def complete_codes(table: Table, variables: Sequence[Variable], weights: np.ndarray | None) -> np.ndarray:
    """For a table in which the census found no gaps. The kernels would count one outside their tables."""
    codes = encode_chunk(table, variables, weights)
    if codes.max() == gap_code(codes):
        raise changed_rows()
    return codes


def count_chunks(chunks: Iterable[Rows], batch: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The sum of the chunks' tables for a padded batch of sets."""
    total, part, scratch = np.zeros(ends[-1]), np.empty(ends[-1]), scratch_for(1)
    for rows in chunks:
        count_sets(rows, batch, ends, scratch, part)
        total += part
    return total
