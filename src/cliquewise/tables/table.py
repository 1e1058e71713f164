"""Any input as one kind of thing: named columns, and the frame or array that they came in."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, listing
from cliquewise.runtime.threads import Result, parallel_map
from cliquewise.tables.column import Column, from_levels, from_numbers, from_series, typed_series
from cliquewise.tables.io.files import read_file
from cliquewise.tables.io.layout import ModelNames, unnamed, unused_name
from cliquewise.tables.limits import check_width
from cliquewise.tables.options import ReadOptions

_FILE_OPTIONS = ("encoding", "separator", "header", "skip", "sheet")
_ROWS_WORTH_THREADS = 20_000


@dataclass(frozen=True)
class Table:
    native: Any  # a frame of `library`, or a 2-D array
    library: str  # "pandas", "polars", "pyarrow" or "numpy"
    names: tuple[str, ...]
    untyped: bool = False  # read from a format in which the text "1" is the number 1
    named: bool = True  # False where the names are ours: x0, x1, ...
    all_text: bool = False  # read from a format that has no numbers
    mixed: Mapping[int, Sequence[Any]] = field(default_factory=dict)  # as in FileTable
    nominal: frozenset[str] = frozenset()

    @property
    def rows(self) -> int:
        return len(self.native)

    def columns(self, positions: Sequence[int]) -> list[Column]:
        series = self.native.get_columns() if self.library == "polars" else []

        def column(position: int) -> Column:
            if self.library == "pandas":
                return _from_pandas(self.native.iloc[:, position])
            if self.library == "pyarrow":
                return _from_arrow(self.native.column(position))
            if self.library == "polars":
                return from_series(series[position], self.names[position] in self.nominal)
            return _from_array(self.native[:, position])

        # pandas is not thread-safe.
        return list(map(column, positions)) if self.library == "pandas" else self.map(column, positions)

    def map(self, work: Callable[[int], Result], positions: Sequence[int]) -> list[Result]:
        """Work on each of some columns, on every core if they are long enough to gain by it."""
        return parallel_map(work, positions) if self.rows >= _ROWS_WORTH_THREADS else list(map(work, positions))

    def to_polars(self) -> pl.DataFrame:
        if self.library == "polars":
            return self.native
        columns = self.columns(range(len(self.names)))
        series = [column.values if column.index is None else column.values.gather(column.index) for column in columns]
        return pl.DataFrame(dict(zip(self.names, series)))


def refuse_file_options(options: ReadOptions, where: str) -> None:
    for option in _FILE_OPTIONS:
        if option in options:
            raise CliquewiseError(f"{option} says how a file is read, and this table is {where}.")


def open_table(data: Any, options: ReadOptions, model_names: ModelNames) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        file = read_file(data, options, model_names)
        names = column_names(file.frame.columns)
        return Table(file.frame, "polars", names, file.untyped, file.named, file.all_text, file.mixed, file.nominal)
    refuse_file_options(options, "already in memory")
    pandas, pyarrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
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
    frame = _polars_frame(data)
    dtypes = (
        {str(name): getattr(cells, "dtype", None) for name, cells in data.items()} if isinstance(data, Mapping) else {}
    )
    nominal = frozenset(name for name, dtype in dtypes.items() if not getattr(dtype, "ordered", True))
    return Table(frame, "polars", column_names(frame.columns), nominal=nominal)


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


def column_names(headings: Sequence[object]) -> tuple[str, ...]:
    check_width(len(headings))
    names = [str(heading) for heading in headings]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise CliquewiseError(f"More than one column is named {listing(repeated)}. Give each a name of its own.")
    taken = set(names)
    return tuple(name or unused_name(unnamed(position), taken) for position, name in enumerate(names))


def _from_array(cells: np.ndarray) -> Column:
    if isinstance(cells, np.ma.MaskedArray):
        return from_series(typed_series(cells.tolist()))
    if cells.dtype.kind in "iuf":
        return from_numbers(cells)
    if cells.dtype.kind in "mM":
        return from_series(pl.Series(cells.astype(f"{cells.dtype.kind}8[us]")))
    return from_series(pl.Series(cells) if cells.dtype.kind in "bU" else typed_series(cells.tolist()))


def _from_pandas(series: Any) -> Column:
    """By pandas' own means, because polars would need pyarrow to take its text and categories."""
    if series.dtype.name == "category":
        levels = typed_series(list(series.cat.categories))
        return from_levels(levels, series.cat.codes.to_numpy(), declared=True, ordered=bool(series.cat.ordered))
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return _from_array(series.to_numpy())
    try:
        index, levels = series.factorize()
    except (TypeError, NotImplementedError):  # cells that are lists
        return from_series(typed_series(series.tolist()))
    return from_levels(typed_series(list(levels.array)), index)


def _from_arrow(cells: Any) -> Column:
    if not sys.modules["pyarrow"].types.is_dictionary(cells.type):
        return from_series(pl.Series(cells))
    joined = cells.combine_chunks()
    index = joined.indices.cast("int32").fill_null(-1).to_numpy()
    return from_levels(pl.Series(joined.dictionary), index, declared=True, ordered=cells.type.ordered)
