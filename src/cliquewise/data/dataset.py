"""Whatever was passed as data, made ready to learn from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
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
class Dataset(ABC):
    """Variables, and a source of their counts. It is a `RowDataset` or a `CountedDataset`."""

    variables: tuple[Variable, ...]
    rows: float | None  # the sample size; None for an exact distribution
    table: EncodedTable | None = field(default=None, init=False)  # the rows, if they are in memory
    _: KW_ONLY
    exact: bool = False  # true also when `sample_size` has given it a size
    columns: tuple[ColumnReport, ...] = ()
    library: str = "polars"

    @property
    @abstractmethod
    def source(self) -> Source:
        """What gives the counts of sets of its variables."""

    @cached_property
    def cards(self) -> tuple[int, ...]:
        """Each variable's number of states."""
        return tuple(len(variable.states) for variable in self.variables)

    @property
    def names(self) -> Names:
        """The variables' names, which also give their positions."""
        return Names(variable.name for variable in self.variables)

    @property
    def size(self) -> float:
        """What each table of counts sums to."""
        return float(self.rows or 1)

    @property
    def is_observed(self) -> bool:
        """Whether it is a sample from the world: neither a distribution, nor rows drawn from one."""
        return not self.exact

    @property
    def has_gaps(self) -> bool:
        """Whether it has gaps that must be completed before it is counted."""
        return False

    @property
    def unevenness(self) -> float:
        """How many effective rows one heavy row of a survey stands for; 1 for anything else."""
        return 1.0

    @property
    def source_of_ranks(self) -> Source:
        """For rows out of memory: the same counts, with each number in levels of rank."""
        return self.source

    @property
    def as_rows(self) -> RowDataset:
        """Itself, for a caller that knows its rows to be in memory."""
        assert isinstance(self, RowDataset)
        return self

    @property
    def rows_in_memory(self) -> EncodedTable:
        """The table, for the same caller."""
        return self.as_rows.table

    def completed(self, source: Source) -> RowDataset:
        """The same rows, counted by a source in which their gaps are filled."""
        return replace(self.as_rows, completion=source)


@dataclass(frozen=True, eq=False)
class RowDataset(Dataset):
    """Rows in memory."""

    table: EncodedTable = field()
    _: KW_ONLY
    completion: Source | None = None  # of the rows with their gaps filled
    blankets: Neighbours | None = None  # with gaps: the variables that tell all about each, in the network so far

    @cached_property
    def source(self) -> Source:
        """A table with gaps has none until it is `completed`."""
        assert self.completion or not self.has_gaps
        return self.completion or RowSource(self.table.codes, self.cards, self.table.weights)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.table.codes.max() == gap_code(self.table.codes))

    @cached_property
    def unevenness(self) -> float:
        return 1.0 if self.table.design is None else unevenness(self.table.row_weights)


@dataclass(frozen=True, eq=False)
class DrawnDataset(RowDataset):
    """Rows drawn from a model, which the result is then measured against."""

    origin: CompiledModel

    @classmethod
    def of(cls, table: EncodedTable, origin: CompiledModel) -> DrawnDataset:
        """The dataset of these draws."""
        rows = table_dataset(table)
        return cls(rows.variables, rows.rows, rows.table, origin, columns=rows.columns, library=rows.library)

    @property
    def is_observed(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class CountedDataset(Dataset):
    """Counts with no rows behind them here: of a model, of a sparse table, or of rows that stay where they are."""

    counts: Source

    @property
    def source(self) -> Source:
        return self.counts


@dataclass(frozen=True, eq=False)
class RankedDataset(CountedDataset):
    """Rows that stay where they are, whose numbers can also be counted in finer levels than their bins."""

    count_ranks: Callable[[], Source]  # which may take a pass over the rows

    @cached_property
    def source_of_ranks(self) -> Source:
        return self.count_ranks()


def _plain_rows(table: EncodedTable) -> EncodedTable:
    """Whole-number weights become repeated rows, where there is room, so that both give the very same model."""
    weights = table.weights
    assert weights is not None
    if are_repeats(weights) and weights.sum() * len(table.variables) <= _MOST_CELLS_TO_REPEAT:
        return replace(table, weights=None).take(np.repeat(np.arange(table.rows), weights.astype(np.int64)))
    return table.take(weights > 0)


def table_dataset(table: EncodedTable, sample_size: float | None = None) -> RowDataset:
    """The dataset of a table, whose weights come to count rows: a survey's effective ones, or the `sample_size`."""
    if table.design is not None:
        table = table.take(table.row_weights > 0)
        size = sample_size or effective_rows(table)
        table = replace(table, weights=table.row_weights * (size / table.row_weights.sum()))
        return RowDataset(table.variables, size, table, columns=table.columns, library=table.library)
    exact = is_distribution(table.weights)
    if exact and not sample_size:
        check_distribution(table.variables, table.rows, table.codes)
    if exact or sample_size:
        table = replace(table, weights=table.row_weights * ((sample_size or 1) / table.row_weights.sum()))
    if table.weights is not None:
        table = _plain_rows(table)
    rows = sample_size if exact else float(table.rows if table.weights is None else table.weights.sum())
    return RowDataset(table.variables, rows, table, exact=exact, columns=table.columns, library=table.library)
