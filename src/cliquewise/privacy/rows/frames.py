"""The cells of a frame, a dict or an array. A column's kind comes from its stored type, and never from its cells."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError
from cliquewise.model.bins import DAY
from cliquewise.model.spelling import composed
from cliquewise.privacy.cells import BOOLEAN, INTEGER, NUMBER, TEXT, Stored
from cliquewise.privacy.rows.held import HeldRows, failures_withheld
from cliquewise.tables.column import python_value, zone_name
from cliquewise.tables.table import arrow_series, column_names

Column = tuple[Stored, pl.Series]

_MOMENTS = {pl.Date: "date", pl.Datetime: "datetime", pl.Time: "time", pl.Duration: "duration"}
_UNITS_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}


def _text(cell: Any) -> str | None:
    """Equal numbers get one text. A cell that cannot be read is a gap, for an error would tell of it."""
    try:
        cell = python_value(cell)
        if cell is None:
            return None
        text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    except Exception:
        return None
    return text.encode(errors="backslashreplace").decode()


def as_texts(cells: Iterable[Any]) -> pl.Series:
    """Python values, each by itself."""
    return pl.Series([_text(cell) for cell in cells], dtype=pl.String)


def _with_levels(column: Column, levels: Iterable[Any], ordered: bool) -> Column:
    texts = tuple(dict.fromkeys(map(composed, as_texts(levels).drop_nulls())))
    return replace(column[0], levels=texts, ordered=ordered), column[1]


def _seconds(cells: pl.Series) -> pl.Series:
    units = cells.to_physical().cast(pl.Float64).to_numpy()
    if cells.dtype == pl.Date:
        return pl.Series(units * DAY, nan_to_null=True)
    return pl.Series(units / _UNITS_A_SECOND[getattr(cells.dtype, "time_unit", "ns")], nan_to_null=True)


def polars_column(name: str, cells: pl.Series) -> Column:
    dtype = cells.dtype
    if isinstance(dtype, pl.Enum):
        return _with_levels((Stored(name, TEXT, pl.Enum), cells.cast(pl.String)), dtype.categories, True)
    if dtype == pl.String:
        return Stored(name, TEXT, pl.String), cells
    if isinstance(dtype, pl.Categorical):  # a new one would share its pool, and show the real labels and their order
        return Stored(name, TEXT, pl.Enum), cells.cast(pl.String)
    if dtype == pl.Boolean:
        return Stored(name, BOOLEAN, dtype), cells.cast(pl.Int8)
    if dtype.is_integer():
        return Stored(name, INTEGER, dtype), cells
    if dtype.is_decimal():  # floats would merge subjects with long numbers
        return Stored(name, NUMBER, dtype), cells.cast(pl.String)
    if dtype.is_float():
        exact = cells if dtype == pl.Float64 else cells.cast(pl.String)  # by way of text, so that 0.1 stays 0.1
        return Stored(name, NUMBER, dtype), exact.cast(pl.Float64, strict=False)
    if dtype.is_temporal():
        zone = getattr(dtype, "time_zone", None) or ""
        return Stored(name, _MOMENTS[dtype.base_type()], dtype, zone=zone), _seconds(cells)
    if dtype in (pl.Object, pl.Binary):
        return Stored(name), as_texts(cells.to_list())
    return Stored(name), pl.repeat(None, len(cells), dtype=pl.String, eager=True)


def _array_column(name: str, cells: Any) -> Column:
    """From an array or a list. A list has no stored type."""
    if type(cells) is not np.ndarray or cells.dtype.kind not in "biufmM":
        return Stored(name), as_texts(cells.tolist() if isinstance(cells, np.ma.MaskedArray) else cells)
    if cells.dtype.kind in "mM":
        cells = cells.astype(f"{cells.dtype.kind}8[us]")
    return polars_column(name, pl.Series(np.ascontiguousarray(cells, cells.dtype.newbyteorder("="))))


def _pandas_column(name: str, cells: Any) -> Column:
    dtype = cells.dtype
    if dtype.name == "category":
        stored, levels = _pandas_column(name, dtype.categories.to_series())
        positions = pl.Series(cells.cat.codes.to_numpy()).cast(pl.UInt32, strict=False)  # -1 becomes null
        column = replace(stored, dtype="category"), levels.extend_constant(None, 1).gather(positions)
        return _with_levels(column, dtype.categories, bool(dtype.ordered))
    if hasattr(dtype, "pyarrow_dtype"):
        stored, series = _arrow_column(name, sys.modules["pyarrow"].chunked_array(cells))
        return replace(stored, dtype=dtype if stored.dtype is not None else None), series
    if zone := getattr(dtype, "tz", None):
        stored, series = _array_column(name, cells.dt.tz_convert(None).to_numpy())
        return replace(stored, dtype=dtype, zone=zone_name(zone)), series
    if hasattr(dtype, "numpy_dtype"):  # with a mask for gaps
        stored, series = _array_column(name, cells.to_numpy(dtype.numpy_dtype, na_value=0))
        return replace(stored, dtype=dtype), series.scatter(np.flatnonzero(cells.isna()), None)
    stored, series = _array_column(name, cells.to_numpy() if isinstance(dtype, np.dtype) else cells.tolist())
    is_typed = stored.kind != TEXT or dtype.name in ("str", "string")
    return replace(stored, dtype=dtype if is_typed else None), series


def _arrow_column(name: str, cells: Any) -> Column:
    if not sys.modules["pyarrow"].types.is_dictionary(cells.type):
        stored, series = polars_column(name, arrow_series(cells))
        return replace(stored, dtype=cells.type if stored.dtype is not None else None), series
    stored, series = _arrow_column(name, cells.cast(cells.type.value_type))
    levels = [level for chunk in cells.chunks for level in chunk.dictionary.to_pylist()]
    return _with_levels((replace(stored, dtype=cells.type), series), levels, cells.type.ordered)


def pandas_columns(frame: Any) -> list[Column]:
    return [_pandas_column(name, frame.iloc[:, at]) for at, name in enumerate(column_names(frame.columns))]


def polars_columns(frame: pl.DataFrame) -> list[Column]:
    return [polars_column(name, cells) for name, cells in zip(column_names(frame.columns), frame)]


def _dict_columns(data: Mapping[Any, Any]) -> list[Column]:
    columns = []
    for name, cells in zip(column_names(list(data)), data.values()):
        if isinstance(cells, str | Mapping) or not hasattr(cells, "__len__") or getattr(cells, "ndim", 1) != 1:
            raise CliquewiseError(f"Column {name!r} must be a list of cells.")
        if isinstance(cells, pl.Series):
            columns.append(polars_column(name, cells))
        else:
            is_plain = isinstance(getattr(cells, "dtype", None), np.dtype)
            columns.append(_array_column(name, np.asanyarray(cells) if is_plain else cells))
    if len({len(cells) for _, cells in columns}) > 1:
        raise CliquewiseError("The columns differ in length.")
    return columns


def held(columns: Sequence[Column], library: str = "polars") -> HeldRows:
    return HeldRows([stored for stored, _ in columns], {stored.name: cells for stored, cells in columns}, library)


def frame_rows(data: Any) -> HeldRows:
    """The rows of anything in memory whose names are not made of its cells."""
    pandas = sys.modules.get("pandas")
    pyarrow = sys.modules.get("pyarrow")
    if pandas and isinstance(data, pandas.DataFrame):
        return held(pandas_columns(data), "pandas")
    if pyarrow and isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        named = zip(column_names(data.column_names), pyarrow.table(data).columns)
        return held([_arrow_column(name, cells) for name, cells in named], "pyarrow")
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        with failures_withheld():
            frame = data.lazy().collect()
        return held(polars_columns(frame))
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        data = {f"x{position}": cells for position, cells in enumerate(data.T)}
    if isinstance(data, Mapping):
        return held(_dict_columns(data))
    raise CliquewiseError(
        f"epsilon needs a table whose columns are known without its rows, and a {type(data).__name__} is none. Give a "
        "file, a frame, a dict of columns, a 2-D array, an SQLTable or a Dask frame; not baskets, records or a model."
    )
