"""The three things that are done to each chunk of a file or partition of a frame: tally, encode and count."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from cliquewise.data.encoded import code_type, gap_code
from cliquewise.data.remote import changed_rows
from cliquewise.kernels.counting import Rows, count_sets, scratch_for
from cliquewise.model.variable import Variable
from cliquewise.tables.column import Column, Tally
from cliquewise.tables.options import TableOptions
from cliquewise.tables.remote.census import Summary, bad_weights, compact
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.table import Table
from cliquewise.tables.training import close_weightless_gaps, training_codes, weight_column


def chunk_weights(table: Table, options: TableOptions) -> np.ndarray | None:
    if (name := options.get("weights")) is None:
        return None
    weights = np.array(weight_column(table, name, options), float) if table.rows else np.empty(0)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise bad_weights(name)
    return weights


def _columns(table: Table, names: Iterable[str]) -> list[Column]:
    positions = {name: position for position, name in enumerate(table.names)}
    return table.columns([positions[name] for name in names])


def _tally(name: str, column: Column, weights: np.ndarray | None, untyped: bool) -> Tally:
    values, counts = column.values, column.counts(weights)
    if values.dtype.is_nested() or values.dtype == pl.Binary:  # it will be left out, so only its gaps matter
        values = values.is_null().replace_strict({True: None, False: b"x"}, return_dtype=pl.Binary)
    if column.index is not None and not column.declared:
        occurs = (counts if weights is None else column.counts(None)) > 0
        return Tally(name, values.filter(occurs), counts[occurs], False, untyped)
    return compact(Tally(name, values, counts, column.declared, untyped, column.ordered))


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
    codes = np.empty((len(variables), table.rows), code_type(max(len(variable.states) for variable in variables)))
    columns, readings = _columns(table, (variable.name for variable in variables)), Conventions({})
    values = [
        readings.add(variable.name, column.values, variable.spelling.na, column.declared)
        for variable, column in zip(variables, columns)
    ]

    def encode(row: int) -> None:
        codes[row] = columns[row].spread(training_codes(values[row], variables[row], codes.dtype.type))

    table.map(encode, range(len(variables)))
    close_weightless_gaps(codes, weights)
    return codes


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
