"""Open one file, or anything that is in memory, as a table."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, listing
from cliquewise.runtime.forking import require_own_threads
from cliquewise.tables.column import typed_series
from cliquewise.tables.io.files import read_file
from cliquewise.tables.io.layout import ModelNames
from cliquewise.tables.options import FILE_OPTIONS, ReadOptions
from cliquewise.tables.table import Table, column_names, named_table


def refuse_file_options(options: ReadOptions, where: str) -> None:
    for option in FILE_OPTIONS:
        if option in options:
            raise CliquewiseError(f"{option} says how a file is read, and this table is {where}.")


def open_table(data: Any, options: ReadOptions, model_names: ModelNames) -> Table:
    if isinstance(data, Table):
        return data
    require_own_threads()
    if isinstance(data, str | os.PathLike):
        [table] = read_file(data, options, model_names)
        return table
    refuse_file_options(options, "already in memory")
    pandas = sys.modules.get("pandas")
    pyarrow = sys.modules.get("pyarrow")
    if pandas and isinstance(data, pandas.DataFrame):
        return Table(data, "pandas", column_names(data.columns))
    if pyarrow and isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        return Table(pyarrow.table(data), "pyarrow", column_names(data.column_names))
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = {name: [row.get(name) for row in data] for name in dict.fromkeys(key for row in data for key in row)}
    if isinstance(data, np.ndarray | list | tuple):
        array = np.asanyarray(data) if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if array.ndim != 2:
            raise CliquewiseError(f"An array must have rows of one length and 2 dimensions, not {array.ndim}.")
        array = np.asarray(array) if isinstance(array, np.matrix) else array
        return Table(array, "numpy", column_names([f"x{position}" for position in range(array.shape[1])]), named=False)
    dtypes = (
        {str(name): getattr(cells, "dtype", None) for name, cells in data.items()} if isinstance(data, Mapping) else {}
    )
    nominal = frozenset(name for name, dtype in dtypes.items() if not getattr(dtype, "ordered", True))
    return named_table(_polars_frame(data), nominal=nominal)


def take_rows(table: Table, positions: np.ndarray) -> Table:
    """The rows at these positions, in the same kind of frame or array."""
    is_indexed = table.library in ("polars", "numpy")
    native = table.native[positions] if is_indexed else table.native.take(positions)
    return replace(table, native=native, weights=None if table.weights is None else table.weights[positions])


def with_unread(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The frame with all these columns. One that was not read is blank, which takes no memory."""
    blank = pl.repeat(None, frame.height, eager=True)
    read = {series.name: series for series in frame}
    return pl.DataFrame({name: read.get(name, blank) for name in names})


def _polars_frame(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data if isinstance(data, pl.DataFrame) else data.collect()
    if isinstance(data, Mapping):
        column_names(list(data))
        series = {str(name): _series(name, cells) for name, cells in data.items()}
        if len({len(cells) for cells in series.values()}) > 1:
            lengths = listing(f"{name}: {len(cells)}" for name, cells in series.items())
            raise CliquewiseError(f"The columns differ in length: {lengths}.")
        return pl.DataFrame(series)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return pl.DataFrame(data)
    raise CliquewiseError(
        f"Cannot read a table from {type(data).__name__}. "
        "Give a path, a pandas, polars or Arrow frame, a dict of columns or a 2-D array."
    )


def _series(name: object, cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells, str | Mapping) or not hasattr(cells, "__len__") or getattr(cells, "ndim", 1) != 1:
        raise CliquewiseError(f"Column {name!r} must be a list of cells, not {cells!r:.40}.")
    if type(cells) is np.ndarray and cells.dtype.kind in "biufU" and cells.dtype.isnative:
        return pl.Series(cells)
    series = typed_series(cells.to_pylist() if hasattr(cells, "to_pylist") else list(cells))
    levels = getattr(getattr(cells, "dtype", None), "categories", None)
    if levels is not None and all(isinstance(level, str) for level in levels):
        return series.cast(pl.Enum(list(levels)))
    # A list of nothing but gaps has no type, so that it takes the type of what fills it.
    return series if series.null_count() < len(series) else pl.Series([None] * len(series))
