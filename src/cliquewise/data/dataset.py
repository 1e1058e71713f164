"""Whatever was passed as data, made ready to learn from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cliquewise.chordal.junction import Neighbours
from cliquewise.data.design import unevenness
from cliquewise.data.effective import effective_rows
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.rows import RowSource
from cliquewise.data.source import Source
from cliquewise.data.weights import are_repeats, check_distribution, is_distribution
from cliquewise.model.columns import ColumnReport
from cliquewise.model.names import Names
from cliquewise.model.variable import Variable

if TYPE_CHECKING:
    from cliquewise.inference.compiled import CompiledModel

_MOST_CELLS_TO_REPEAT = 50_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    variables: tuple[Variable, ...]
    rows: float | None  # the sample size; None for an exact distribution
    own_source: Source | None = None  # where the counts are not simply the table's
    table: EncodedTable | None = None  # the rows, if they are in memory
    exact: bool = False  # true also when `sample_size` has given it a size
    columns: tuple[ColumnReport, ...] = ()
    library: str = "polars"
    origin: CompiledModel | None = None  # the model that its rows were drawn from
    ranks_only: bool = False  # the table's points are levels of rank, not the numbers themselves
    ranked_source: Callable[[], Source] | None = None  # for rows out of memory: with numbers as levels of rank
    blankets: Neighbours | None = None  # with gaps: the variables that tell all about each, in the network so far

    @cached_property
    def cards(self) -> tuple[int, ...]:
        return tuple(len(variable.states) for variable in self.variables)

    @property
    def names(self) -> Names:
        return Names(variable.name for variable in self.variables)

    @property
    def size(self) -> float:
        """What each table of counts sums to."""
        return float(self.rows or 1)

    @cached_property
    def unevenness(self) -> float:
        """How many effective rows one heavy row of a survey stands for; 1 for any other table."""
        if self.table is None or self.table.design is None:
            return 1.0
        return unevenness(self.table.row_weights)

    @cached_property
    def has_gaps(self) -> bool:
        return self.table is not None and bool(self.table.codes.max() == gap_code(self.table.codes))

    @cached_property
    def source(self) -> Source:
        """A table with gaps has none until it is `completed`."""
        assert self.own_source or not self.has_gaps
        return self.own_source or RowSource(self.rows_in_memory.codes, self.cards, self.rows_in_memory.weights)

    @cached_property
    def source_of_ranks(self) -> Source:
        """For rows out of memory: the same counts, with each number in levels of rank."""
        return self.ranked_source() if self.ranked_source else self.source

    @property
    def rows_in_memory(self) -> EncodedTable:
        assert self.table is not None
        return self.table

    def completed(self, source: Source) -> Dataset:
        return replace(self, own_source=source)


def _plain_rows(table: EncodedTable) -> EncodedTable:
    """Whole-number weights become repeated rows, where there is room, so that both give the very same model."""
    weights = table.weights
    assert weights is not None
    if are_repeats(weights) and weights.sum() * len(table.variables) <= _MOST_CELLS_TO_REPEAT:
        return replace(table, weights=None).take(np.repeat(np.arange(table.rows), weights.astype(np.int64)))
    return table.take(weights > 0)


def table_dataset(table: EncodedTable, sample_size: float | None = None) -> Dataset:
    if table.design is not None:
        table = table.take(table.row_weights > 0)
        size = sample_size or effective_rows(table)
        table = replace(table, weights=table.row_weights * (size / table.row_weights.sum()))
        return Dataset(table.variables, size, None, table, False, table.columns, table.library)
    exact = is_distribution(table.weights)
    if exact and not sample_size:
        check_distribution(table.variables, table.rows, table.codes)
    if exact or sample_size:
        table = replace(table, weights=table.row_weights * ((sample_size or 1) / table.row_weights.sum()))
    if table.weights is not None:
        table = _plain_rows(table)
    rows = sample_size if exact else float(table.rows if table.weights is None else table.weights.sum())
    return Dataset(table.variables, rows, None, table, exact, table.columns, table.library)
