"""Put values into the gaps of a column, keeping its type where the values fit it.

A label that the column already holds is copied from there, so it comes back right in any type. Other values are
converted and appended to the column, and one gather picks each row from the two.
"""

import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from cliquewise.model.spelling import as_text
from cliquewise.model.variable import Variable
from cliquewise.tables.column import python_value
from cliquewise.tables.frames.decode import points_series, state_labels
from cliquewise.tables.schema.values import Values
from cliquewise.tables.table import arrow_series


def _clock_text(duration: timedelta) -> str:
    """In hours, however many: 24:10:00."""
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    return f"{'-' * (duration < timedelta())}{hours}{str(rest)[1:]}"


def _in_utc(values: pl.Series) -> pl.Series:
    """Moments without their zone, as the column that they go into has its own."""
    zoned = isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone
    return values.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zoned else values


@dataclass(frozen=True)
class Fill:
    rows: np.ndarray
    values: pl.Series
    picks: np.ndarray  # for each of the rows, its position in `values`
    decimal: str  # the mark for numbers that go into a column of text

    @classmethod
    def of(
        cls, variable: Variable, rows: np.ndarray, codes: np.ndarray, values: pl.Series | None, decimal: str
    ) -> "Fill":
        """Each of the rows gets its own of the `values`, or else the label of its code."""
        if values is not None:
            return cls(rows, values, np.arange(len(rows)), decimal)
        used = np.bincount(codes) > 0
        if variable.nominal and variable.pooled:  # a column of codes takes the pool's commonest, and stays numbers
            commonest = int(max(variable.pooled, key=lambda pair: pair[1])[0])
            states = tuple(commonest if isinstance(state, str) else state for state in variable.states)
            variable = replace(variable, states=states)
        return cls(rows, state_labels(variable)[np.flatnonzero(used)], (np.cumsum(used) - 1).take(codes), decimal)

    def order(self, length: int) -> np.ndarray:
        order = np.arange(length)
        order[self.rows] = length + self.picks
        return order

    def texts(self) -> list[str]:
        texts = [_clock_text(value) if isinstance(value, timedelta) else as_text(value) for value in self.values]
        return [text.replace(".", self.decimal) for text in texts] if self.values.dtype.is_float() else texts

    def like(self, dtype: pl.DataType) -> pl.Series | None:
        """The values in a column's type, or None if it cannot hold them."""
        values = _in_utc(self.values)
        if dtype == pl.String:
            return pl.Series(self.texts(), dtype=pl.String)
        if dtype.is_temporal() and values.dtype == pl.String:  # moments that were kept as labels
            kind, seconds = Values("", values, None).moments()
            values = points_series(seconds, "date" if dtype == pl.Date and kind == "datetime" else kind)
        if isinstance(dtype, pl.Datetime) and not values.has_nulls() and values.dtype in (pl.Date, pl.Datetime):
            naive = values.cast(pl.Datetime(dtype.time_unit))
            return naive.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone) if dtype.time_zone else naive
        if dtype == pl.Boolean and values.dtype == pl.String:
            values = values.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        elif dtype.is_numeric() and values.dtype == pl.String:
            values = values.cast(pl.Float64, strict=False)
        if not (dtype.is_numeric() and values.dtype.is_numeric()) and values.dtype.base_type() != dtype.base_type():
            return None
        cast = values.cast(dtype, strict=False)
        rounded = dtype.is_integer() and not (cast == values).all()
        return None if cast.has_nulls() or rounded else cast


@dataclass(frozen=True)
class Repair:
    """All that is done to one column."""

    order: np.ndarray | None  # for each row, the row whose cell it takes
    fill: Fill | None

    def __call__(self, cells: Any, library: str) -> Any:
        if library == "pyarrow":
            return self._arrow(cells)
        if self.order is not None:
            copied = cells.gather(self.order) if library == "polars" else cells.take(self.order)
            cells = copied.set_axis(cells.index) if library == "pandas" else copied
        fillers = {"pandas": fill_pandas, "polars": fill_polars, "numpy": fill_array}
        return fillers[library](cells, self.fill) if self.fill else cells

    def _arrow(self, cells: Any) -> Any:
        import pyarrow
        from pyarrow import compute

        if pyarrow.types.is_run_end_encoded(cells.type):
            return compute.run_end_encode(
                self._arrow(compute.run_end_decode(cells)), run_end_type=cells.type.run_end_type
            )
        if cells.type == pyarrow.string_view():  # Arrow cannot gather these
            return self._arrow(cells.cast(pyarrow.large_string())).cast(cells.type)
        cells = cells if self.order is None else cells.take(self.order)
        return fill_arrow(cells, self.fill) if self.fill else cells


def fill_polars(series: pl.Series, fill: Fill) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.Enum | pl.Categorical):
        texts = fill.texts()
        if isinstance(dtype, pl.Enum):
            dtype = pl.Enum(list(dict.fromkeys([*dtype.categories, *texts])))
        series = series if dtype == series.dtype else series.cast(pl.String).cast(dtype)
        values = pl.Series(texts, dtype=dtype)
    elif (fitted := fill.like(dtype)) is not None:
        values = fitted
    elif (series.fill_nan(None) if dtype.is_float() else series).null_count() == len(series):
        series, values = fill.values.clear(len(series)).alias(series.name), fill.values
    elif (dtype.is_numeric() and fill.values.dtype.is_numeric()) or (dtype, fill.values.dtype) == (
        pl.Date,
        pl.Datetime,
    ):
        series, values = series.cast(fill.values.dtype), fill.values
    else:
        cells = [None if cell is None or cell != cell else as_text(cell) for cell in series]
        series, values = pl.Series(series.name, cells, pl.String), pl.Series(fill.texts(), dtype=pl.String)
    return pl.concat([series, values]).gather(fill.order(len(series)))


def _level_positions(levels: list[Any], fill: Fill) -> tuple[list[Any], np.ndarray]:
    """The levels that a categorical column lacks, and the position of each filled row among all its levels."""
    positions = {as_text(python_value(level)): position for position, level in enumerate(levels)}
    textual = bool(levels) and all(isinstance(level, str) for level in levels)
    added: list[Any] = []
    for value in fill.values:
        if as_text(value) not in positions:
            positions[as_text(value)] = len(levels) + len(added)
            added.append(as_text(value) if textual else value)
    return added, np.array([positions[as_text(value)] for value in fill.values]).take(fill.picks)


def fill_pandas(series: Any, fill: Fill) -> Any:
    pandas = sys.modules["pandas"]
    if series.dtype.name == "category":
        added, positions = _level_positions(list(series.cat.categories), fill)
        codes = series.cat.codes.to_numpy().astype(np.int32)
        codes[fill.rows] = positions
        return pandas.Categorical.from_codes(
            codes, dtype=series.cat.add_categories(added).dtype if added else series.dtype
        )
    if isinstance(series.dtype, np.dtype):
        filled = fill_array(series.to_numpy(), fill)
        return pandas.Series(filled, series.index, dtype=filled.dtype)  # else pandas would make text of objects
    is_moment = series.dtype.kind == "M" and "date" not in series.dtype.name.replace("datetime", "")
    if is_moment and (moments := fill.like(pl.Datetime("us"))) is not None:
        values = pandas.Series(moments.to_numpy())
        values = (values if series.dt.tz is None else values.dt.tz_localize("UTC")).astype(series.dtype)
    else:
        cells = fill.texts() if pandas.api.types.is_string_dtype(series.dtype) else fill.values.to_list()
        try:
            values = pandas.Series(cells, dtype=series.dtype)
        except (TypeError, ValueError, OverflowError, NotImplementedError):
            series, values = series.astype(object), pandas.Series(cells, dtype=object)
    joined = pandas.concat([series, values], ignore_index=True)
    return joined.take(fill.order(len(series))).set_axis(series.index)


def fill_arrow(cells: Any, fill: Fill) -> Any:
    pyarrow = sys.modules["pyarrow"]
    if pyarrow.types.is_dictionary(cells.type):
        joined = cells.combine_chunks()
        levels = joined.dictionary.to_pylist()
        added, positions = _level_positions(levels, fill)
        indices = joined.indices.cast("int64").fill_null(-1).to_numpy().copy()
        indices[fill.rows] = positions
        index_type = pyarrow.int32() if added else cells.type.index_type
        dictionary = pyarrow.array(levels + added) if added else joined.dictionary
        indices = pyarrow.array(indices, mask=indices < 0).cast(index_type)
        return pyarrow.DictionaryArray.from_arrays(indices, dictionary, ordered=cells.type.ordered)
    series = arrow_series(cells)
    filled = fill_polars(series, fill)
    if filled.dtype != series.dtype or pyarrow.types.is_interval(cells.type):
        return filled.to_arrow()
    return filled.to_arrow().cast(cells.type)


def _like_objects(cells: np.ndarray, values: list[Any]) -> list[Any]:
    """A column of Python objects gets Decimals if it has them, and moments in its own zone."""
    usual = next((cell for cell in cells if python_value(cell) is not None), None)
    if isinstance(usual, Decimal):
        return [Decimal(as_text(value)) if isinstance(value, int | float) else value for value in values]
    if isinstance(usual, datetime) and usual.tzinfo:
        return [
            each.replace(tzinfo=each.tzinfo or UTC).astimezone(usual.tzinfo) if isinstance(each, datetime) else each
            for each in values
        ]
    return values


def fill_array(cells: np.ndarray, fill: Fill) -> np.ndarray:
    if cells.dtype.kind == "U":
        values = np.array(fill.texts())
    elif (
        cells.dtype.kind in "mM"
        and (moments := fill.like(pl.Datetime("us") if cells.dtype.kind == "M" else pl.Duration("us"))) is not None
    ):
        values = moments.to_numpy().astype(cells.dtype)
    elif cells.dtype.kind in "iuf" and (numbers := fill.like(pl.Series(cells[:0]).dtype)) is not None:
        values = numbers.to_numpy()
    elif cells.dtype.kind in "iu" and fill.values.dtype.is_numeric():
        values = fill.values.to_numpy()
    else:
        values = np.array(_like_objects(cells, fill.values.to_list()), dtype=object)
    filled = cells.astype(np.result_type(cells.dtype, values.dtype))
    filled[fill.rows] = values.take(fill.picks)
    return filled
