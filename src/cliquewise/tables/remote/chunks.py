"""What is done to each chunk of a file or partition of a frame: tally, sample, encode and count."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from cliquewise.data.encoded import gap_code
from cliquewise.data.remote import changed_rows
from cliquewise.errors import CliquewiseError
from cliquewise.kernels.counting import Rows, count_sets, scratch_for
from cliquewise.model.variable import Variable
from cliquewise.tables.column import Column, Tally
from cliquewise.tables.inputs import take_rows
from cliquewise.tables.options import TableOptions
from cliquewise.tables.remote.answers import answers_among, with_answers
from cliquewise.tables.remote.census import RemoteTable, Summary, bad_weights, compact
from cliquewise.tables.schema.codes import sample_rows
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.schema.decide import Decision, decide_columns
from cliquewise.tables.table import Table
from cliquewise.tables.training import encode_rows
from cliquewise.tables.weighting import weight_column

Result = TypeVar("Result")


class ChunkedTable(RemoteTable):
    """Rows that are read a chunk at a time, and of which a sample may be looked at."""

    has_parts = True

    @abstractmethod
    def summed(self, work: Callable[[Table, int], Result]) -> Result:
        """The sum of what `work` gives for each chunk and its number."""

    @abstractmethod
    def rows_holding(self, units: np.ndarray, by_weight: bool) -> Table:
        """The rows at these sorted positions. `by_weight`, a row takes as many positions as its weight."""

    def decide(self, tallies: Sequence[Tally], summary: Summary) -> list[Decision]:
        def sample() -> list[Column]:
            """The rows that would be looked at in memory."""
            total = int(min(summary.mass, 2**62)) if summary.repeats else summary.rows
            table = self.rows_holding(sample_rows(total, len(tallies), None), summary.repeats)
            return _columns(with_answers(table, self.answers), (tally.name for tally in tallies))

        keep = not summary.repeats
        return decide_columns(tallies, self.options, exact=summary.exact, keep_weightless=keep, sample=sample)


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
    column = column.occurring()
    tally = column.tally(name, weights, untyped)
    if weights is not None:  # whole weights here may have fractions in other chunks
        tally = replace(tally, rows=column.counts(None))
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


def part_holding(table: Table, weights: np.ndarray | None, units: np.ndarray) -> Table:
    """The chunk's rows at those of these positions that it has, where a row takes as many as its weight."""
    ends = np.arange(1, table.rows + 1) if weights is None else np.cumsum(weights)
    rows = np.searchsorted(ends, units[units >= 0], "right")
    return take_rows(table, rows[rows < table.rows])


def encode_chunk(table: Table, variables: Sequence[Variable], weights: np.ndarray | None) -> np.ndarray:
    """The codes of some of the rows that the variables were decided from."""
    table = with_answers(table, answers_among(variables))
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
    total = np.zeros(ends[-1])
    part = np.empty(ends[-1])
    scratch = scratch_for(1)
    for rows in chunks:
        count_sets(rows, batch, ends, scratch, part)
        total += part
    return total
