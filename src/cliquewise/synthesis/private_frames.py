"""Private draws as a frame with the real table's stored types. Of the real table, only those types are at hand."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import polars as pl

from cliquewise.privacy.cells import INTEGER, NUMBER, TEXT, Stored
from cliquewise.tables.frames.decode import from_polars


def _as_polars(series: pl.Series, dtype: Any, levels: pl.Series | None) -> pl.Series:
    if dtype is not pl.Enum:
        return series.cast(dtype)
    texts = series.cast(pl.String)
    return texts if levels is None else texts.cast(pl.Enum(levels.cast(pl.String)))


def _as_arrow(series: pl.Series, dtype: Any) -> Any:
    pyarrow = sys.modules["pyarrow"]
    if pyarrow.types.is_dictionary(dtype):
        return _as_arrow(series, dtype.value_type).dictionary_encode().cast(dtype)
    return series.to_arrow().cast(dtype)


def _as_pandas(series: pl.Series, stored: Stored, levels: pl.Series | None) -> Any:
    pandas = sys.modules["pandas"]
    dtype = stored.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return pandas.Series(_as_arrow(series, dtype.pyarrow_dtype), dtype=dtype)
    is_objects = series.dtype in (pl.String, pl.Time, pl.Null)
    cells = (
        pandas.Series(series.to_list(), dtype=object) if is_objects else pandas.Series(from_polars(series, "pandas"))
    )
    if dtype is None:
        return cells
    if isinstance(dtype, str):
        listed = None if levels is None else levels.to_list()
        return cells.astype(pandas.CategoricalDtype(listed, ordered=bool(stored.levels) and stored.ordered))
    cannot_hold_gaps = isinstance(dtype, np.dtype) and dtype.kind in "biu"
    return cells if cannot_hold_gaps and series.has_nulls() else cells.astype(dtype)


def _within_type(series: pl.Series, stored: Stored) -> pl.Series:
    """A range that was found may reach a little past what a narrow type of integer holds."""
    dtype = getattr(stored.dtype, "numpy_dtype", stored.dtype)
    if hasattr(dtype, "to_pandas_dtype"):
        dtype = np.dtype(dtype.to_pandas_dtype()) if sys.modules["pyarrow"].types.is_integer(dtype) else None
    elif isinstance(dtype, pl.DataType):
        dtype = pl.Series(dtype=dtype).to_numpy().dtype if dtype != pl.Int128 else None
    if not isinstance(dtype, np.dtype):
        return series
    return series.clip(np.iinfo(dtype).min, min(np.iinfo(dtype).max, np.iinfo(np.int64).max))


def _within_digits(series: pl.Series, stored: Stored) -> pl.Series:
    """The same for a decimal."""
    dtype = getattr(stored.dtype, "pyarrow_dtype", stored.dtype)
    if not hasattr(dtype, "precision"):
        return series
    largest = 10.0 ** (dtype.precision - dtype.scale) - 10.0**-dtype.scale
    return series.cast(pl.Float64).clip(-largest, largest)


def stored_column(series: pl.Series, stored: Stored, library: str, levels: pl.Series | None = None) -> Any:
    """The values in the column's own type and library. `levels` are all that a column of labels can have."""
    if stored.kind == INTEGER and series.dtype.is_integer():
        series = _within_type(series, stored)
    elif stored.kind == NUMBER and series.dtype.is_numeric():
        series = _within_digits(series, stored)
    is_typed_text = stored.kind == TEXT and stored.dtype is not None
    if is_typed_text:
        series = series.cast(pl.String)
        levels = None if levels is None else levels.cast(pl.String)
    elif series.dtype == pl.String and stored.kind != TEXT:  # labels that were declared for numbers
        stored = Stored(stored.name)
    if library == "pandas":
        return _as_pandas(series, stored, levels)
    if stored.dtype is None:
        return from_polars(series, library)
    return _as_arrow(series, stored.dtype) if library == "pyarrow" else _as_polars(series, stored.dtype, levels)
