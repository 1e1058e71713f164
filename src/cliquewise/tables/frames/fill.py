"""Put values into the gaps of a column, keeping its type where the values fit it.

In each library the new values are appended to the column, and one gather picks each row from the two.
"""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cliquewise.model.spelling import as_text
from cliquewise.model.variable import Variable
from cliquewise.tables.frames.decode import bin_values, state_labels


@dataclass(frozen=True)
class Fill:
    rows: np.ndarray
    values: pl.Series
    picks: np.ndarray  # for each of the rows, its position in `values`
    decimal: str  # the mark for numbers that go into a column of text

    @classmethod
    def of(
        cls,
        variable: Variable,
        rows: np.ndarray,
        codes: np.ndarray,
        rng: np.random.Generator | None,
        as_labels: bool,
        decimal: str,
    ) -> "Fill":
        """`codes` has one state for each of the rows. With `as_labels`, a bin gives its label."""
        if variable.bins is not None and rng is not None and not as_labels:
            return cls(rows, bin_values(variable.bins, codes, rng), np.arange(len(rows)), decimal)
        used = np.bincount(codes) > 0
        states = np.flatnonzero(used)
        by_value = variable.bins is not None and not as_labels
        values = (
            bin_values(variable.bins, states, None) if variable.bins and by_value else state_labels(variable)[states]
        )
        return cls(rows, values, (np.cumsum(used) - 1).take(codes), decimal)

    def order(self, length: int) -> np.ndarray:
        order = np.arange(length)
        order[self.rows] = length + self.picks
        return order

    def texts(self) -> list[str]:
        texts = [as_text(value) for value in self.values]
        return [text.replace(".", self.decimal) for text in texts] if self.values.dtype.is_float() else texts

    def like(self, dtype: pl.DataType) -> pl.Series | None:
        """The values in a column's type, or None if it cannot hold them."""
        values = self.values
        if dtype == pl.String:
            return pl.Series(self.texts(), dtype=pl.String)
        if isinstance(dtype, pl.Datetime) and values.dtype in (pl.Date, pl.Datetime):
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
    positions = {as_text(level): position for position, level in enumerate(levels)}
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
    if getattr(series.dtype, "tz", None) and fill.values.dtype.is_temporal():
        values = pandas.Series(fill.values.to_numpy()).dt.tz_localize("UTC").astype(series.dtype)
    else:
        cells = fill.texts() if pandas.api.types.is_string_dtype(series.dtype) else fill.values.to_list()
        try:
            values = pandas.Series(cells, dtype=series.dtype)
        except (TypeError, ValueError, OverflowError):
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
    series = pl.Series(cells)
    filled = fill_polars(series, fill)
    return filled.to_arrow().cast(cells.type) if filled.dtype == series.dtype else filled.to_arrow()


def fill_array(cells: np.ndarray, fill: Fill) -> np.ndarray:
    if cells.dtype.kind == "U":
        values = np.array(fill.texts())
    elif cells.dtype.kind in "mM" and fill.values.dtype.is_temporal():
        values = fill.values.to_numpy().astype(cells.dtype)
    elif cells.dtype.kind in "iuf" and (numbers := fill.like(pl.Series(cells[:0]).dtype)) is not None:
        values = numbers.to_numpy()
    elif cells.dtype.kind in "iu" and fill.values.dtype.is_numeric():
        values = fill.values.to_numpy()
    else:
        values = np.array(fill.values.to_list(), dtype=object)
    filled = cells.astype(np.result_type(cells.dtype, values.dtype))
    filled[fill.rows] = values.take(fill.picks)
    return filled
