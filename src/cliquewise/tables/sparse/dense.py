"""A sparse table as its dense twin."""

import sys
from collections.abc import Sequence

import polars as pl

from cliquewise.runtime.memory import require_memory
from cliquewise.tables.sparse.table import SparseTable
from cliquewise.tables.table import Table, named_table


def dense_table(table: SparseTable, budget: int, names: Sequence[str] | None = None) -> Table:
    """These columns, or all, in the kind of frame or array that results for the sparse table come in."""
    matrix = table._matrix
    positions = {name: position for position, name in enumerate(table.items)}
    if names is None:
        names = table.items
    else:
        matrix = matrix[:, [positions[name] for name in names]]
    size = len(table) * len(names) * matrix.dtype.itemsize
    require_memory(size, budget, f"A dense copy of {table}", "Give fewer rows or columns.")
    cells = matrix.toarray(order="F")
    if table._library == "numpy" or not names:
        return Table(cells, "numpy", tuple(names), named=False, weights=table._weights)
    if table._library == "pandas":
        frame = sys.modules["pandas"].DataFrame(cells, table._keys, list(names), copy=False)
        return Table(frame, "pandas", tuple(names), weights=table._weights)

    columns = {}
    labelled = set()
    for name, column in zip(names, cells.T):
        columns[name] = pl.Series(column, nan_to_null=True)
        if levels := table._levels and table._levels[positions[name]]:
            columns[name] = pl.Series(levels, dtype=pl.Enum(levels)).gather(columns[name].cast(pl.UInt32))
            labelled.add(name)
    return named_table(pl.DataFrame(columns), nominal=frozenset(labelled), weights=table._weights)
