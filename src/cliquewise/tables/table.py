"""Any input as one kind of thing: named columns, and the frame or array that they came in."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, listing
from cliquewise.runtime.text import unused_name
from cliquewise.runtime.threads import Result, parallel_map
from cliquewise.tables.column import Column, Origin, from_levels, from_numbers, from_series, typed_series, zone_name
from cliquewise.tables.limits import check_width

_FEWEST_ROWS_FOR_THREADS = 20_000


@dataclass(frozen=True)
class Table:
    native: Any  # a frame of `library`, or a 2-D array
    library: str  # "pandas", "polars", "pyarrow" or "numpy"
    names: tuple[str, ...]
    untyped: bool = False  # read from a format in which the text "1" is the number 1
    named: bool = True  # False where the names are ours: x0, x1, ...
    all_text: bool = False  # read from a format that has no numbers
    nominal: frozenset[str] = frozenset()  # the enums whose levels have no order
    weights: np.ndarray | None = None  # that the file itself gives its rows
    titles: Mapping[str, str] = field(default_factory=dict)  # what a survey file says that a column is
    captions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by column, its cells in skipped header rows
    gap_labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of the codes that `na` made gaps
    origin: Origin | None = None  # of every column of a text file

    @property
    def rows(self) -> int:
        return len(self.native)

    @property
    def frame_library(self) -> str:
        """For results that must be frames."""
        return "polars" if self.library == "numpy" else self.library

    def columns(self, positions: Sequence[int]) -> list[Column]:
        series = list(nameless_columns(self.native).values()) if self.library == "polars" else []

        def column(position: int) -> Column:
            if self.library == "pandas":
                return _from_pandas(self.native.iloc[:, position])
            if self.library == "pyarrow":
                return _from_arrow(self.native.column(position))
            if self.library == "polars":
                found = from_series(series[position], self.names[position] in self.nominal)
                return replace(found, origin=self.origin) if self.origin else found
            return _from_array(self.native[:, position])

        # pandas is not thread-safe.
        return list(map(column, positions)) if self.library == "pandas" else self.map(column, positions)

    def map(self, work: Callable[[int], Result], positions: Sequence[int]) -> list[Result]:
        """Work on each of some columns, on every core if they are long enough to gain by it."""
        return parallel_map(work, positions) if self.rows >= _FEWEST_ROWS_FOR_THREADS else list(map(work, positions))

    def with_column(self, name: str, cells: np.ndarray | pl.Series) -> "Table":
        """For a frame."""
        if self.library == "pandas":
            native = self.native.assign(**{name: cells})
        elif self.library == "pyarrow":
            native = self.native.append_column(name, [cells])
        else:
            native = self.native.hstack([pl.Series(name, cells)])
        return replace(self, native=native, names=(*self.names, name))

    def to_polars(self) -> pl.DataFrame:
        if self.library == "polars":
            return self.native
        columns = self.columns(range(len(self.names)))
        return pl.DataFrame({name: column.by_row() for name, column in zip(self.names, columns)})


def nameless_columns(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """polars takes a name such as ^id$ for a pattern, even in a method of the column itself."""
    return {series.name: series.alias("") for series in frame}


def named_table(frame: pl.DataFrame, **facts: Any) -> Table:
    return Table(frame, "polars", column_names(frame.columns), **facts)


def unnamed(position: int) -> str:
    """As pandas calls such a column, so that a file and the frame read from it agree."""
    return f"Unnamed: {position}"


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
    if zone := getattr(series.dtype, "tz", None):
        return replace(_from_pandas(series.dt.tz_convert(None)), origin=Origin(zone=zone_name(zone)))
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return _from_array(series.to_numpy())
    try:
        index, levels = series.factorize()
    except (TypeError, NotImplementedError):  # cells that are lists
        return from_series(typed_series(series.tolist()))
    return from_levels(typed_series(list(levels.array)), index)


def arrow_series(cells: Any) -> pl.Series:
    """Also from the types of Arrow that polars lacks."""
    import pyarrow
    from pyarrow import compute, types

    if types.is_run_end_encoded(cells.type):
        return arrow_series(compute.run_end_decode(cells))
    if types.is_timestamp(cells.type) and (cells.type.tz or "").startswith(("+", "-")):
        zone = datetime.strptime(cells.type.tz, "%z").tzinfo or UTC
        cells = cells.cast(pyarrow.timestamp(cells.type.unit, zone_name(zone)))
    elif types.is_decimal256(cells.type):
        cells = cells.cast(pyarrow.string()).cast(pyarrow.float64())
    return typed_series(cells.to_pylist()) if types.is_interval(cells.type) else pl.Series(cells)


def _from_arrow(cells: Any) -> Column:
    if not sys.modules["pyarrow"].types.is_dictionary(cells.type):
        return from_series(arrow_series(cells))
    joined = cells.combine_chunks()
    index = joined.indices.cast("int32").fill_null(-1).to_numpy()
    return from_levels(arrow_series(joined.dictionary), index, declared=True, ordered=cells.type.ordered)
