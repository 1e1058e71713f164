"""Whatever was passed as data, made ready to learn from."""

from dataclasses import dataclass, replace

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.rows import RowSource
from cliquewise.data.source import Source
from cliquewise.data.weights import are_repeats, is_distribution
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.rows import incomplete
from cliquewise.model.columns import ColumnReport
from cliquewise.model.names import Names
from cliquewise.model.variable import Variable

_MOST_CELLS_TO_REPEAT = 50_000_000


@dataclass(frozen=True, eq=False)
class Material:
    variables: tuple[Variable, ...]
    source: Source | None  # None for a table with gaps
    rows: float | None  # the sample size; None for an exact distribution
    exact: bool = False  # true also when `sample_size` has given it a size
    table: EncodedTable | None = None  # the rows, if they are in memory
    columns: tuple[ColumnReport, ...] = ()
    library: str = "polars"
    origin: CompiledModel | None = None  # the model that it came from

    @property
    def cards(self) -> tuple[int, ...]:
        return tuple(len(variable.states) for variable in self.variables)

    @property
    def names(self) -> Names:
        return Names(variable.name for variable in self.variables)


def _plain_rows(table: EncodedTable) -> EncodedTable:
    """Whole-number weights become repeated rows, where there is room, so that both give the very same model."""
    weights = table.weights
    assert weights is not None
    if are_repeats(weights) and weights.sum() * len(table.variables) <= _MOST_CELLS_TO_REPEAT:
        return replace(table, codes=np.repeat(table.codes, weights.astype(np.int64), axis=1), weights=None)
    return replace(table, codes=np.ascontiguousarray(table.codes[:, weights > 0]), weights=weights[weights > 0])


def table_material(table: EncodedTable, sample_size: float | None = None) -> Material:
    exact = is_distribution(table.weights)
    if exact or sample_size:
        weights = np.ones(table.rows) if table.weights is None else table.weights
        table = replace(table, weights=weights * ((sample_size or 1) / weights.sum()))
    if table.weights is not None:
        table = _plain_rows(table)
    rows = sample_size if exact else float(table.rows if table.weights is None else table.weights.sum())
    source = None if incomplete(table.codes).any() else RowSource(table.codes, table.cards, table.weights)
    return Material(table.variables, source, rows, exact, table, table.columns, table.library)
