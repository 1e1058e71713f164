"""Turn codes back into labels, in the caller's library."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from cliquewise.model.bins import DAY, Bins
from cliquewise.model.variable import Variable
from cliquewise.runtime.extras import require
from cliquewise.runtime.forking import require_own_threads
from cliquewise.runtime.threads import parallel_map
from cliquewise.tables.column import typed_series


def decode(
    variables: Sequence[Variable],
    codes: np.ndarray,
    library: str,
    rng: np.random.Generator | None = None,
    points: Mapping[int, np.ndarray] | None = None,
) -> Any:
    """A frame from codes of shape (variables, rows). With `rng`, a bin gives its `points`, or a draw inside it."""
    require_own_threads()
    # Drawn before the threads start, so that the result depends on the seed alone.
    drawn = {
        row: bin_values(variable.bins, codes[row], rng, (points or {}).get(row))
        for row, variable in enumerate(variables)
        if rng and variable.bins
    }

    def column(row: int) -> Any:
        return from_polars(drawn[row], library) if row in drawn else decode_column(variables[row], codes[row], library)

    rows = range(len(variables))
    columns = parallel_map(column, rows) if codes.shape[1] > 20_000 else map(column, rows)
    return frame_of(dict(zip((variable.name for variable in variables), columns)), library)


def frame_of(columns: dict[str, Any], library: str) -> Any:
    if library == "pandas":
        return require("pandas", "A pandas frame").DataFrame(columns, copy=False)
    return require("pyarrow", "An Arrow table").table(columns) if library == "pyarrow" else pl.DataFrame(columns)


def state_labels(variable: Variable) -> pl.Series:
    """The labels in the one type that they share, else as text."""
    return typed_series(variable.states)


def decode_column(variable: Variable, codes: np.ndarray, library: str) -> Any:
    """The labels of one column. The gap code, and the state of gaps, give the library's null."""
    labels = state_labels(variable)
    count = len(labels)
    nulls = labels.has_nulls() or (len(codes) > 0 and codes.max() >= count)
    if labels.dtype != pl.String or library == "numpy":
        if not nulls:
            array = np.array(variable.states, dtype=object) if labels.dtype == pl.String else labels.to_numpy()
            return (
                array.take(codes)
                if library in ("numpy", "pandas")
                else from_polars(pl.Series(array.take(codes)), library)
            )
        if library == "numpy":
            return np.array([*variable.states, None], dtype=object).take(codes, mode="clip")
        return from_polars(labels.extend_constant(None, 1).gather(np.minimum(codes, count)), library)

    levels = labels.drop_nulls().unique(maintain_order=True)
    if nulls or len(levels) < count:
        positions = {label: position for position, label in enumerate(levels)}
        codes = np.array([*(positions.get(label, -1) for label in labels), -1], np.int32).take(codes, mode="clip")
    if library == "pandas":
        return require("pandas", "A pandas frame").Categorical.from_codes(codes, levels.to_list(), validate=False)
    if library == "pyarrow":
        pyarrow = require("pyarrow", "An Arrow table")
        indices = pyarrow.array(codes.astype(np.int32), mask=codes < 0 if nulls else None)
        return pyarrow.DictionaryArray.from_arrays(indices, levels.to_list(), safe=False)
    enum = pl.Enum(levels)
    physical = pl.Series(codes).cast(pl.Series(dtype=enum).to_physical().dtype, strict=False)  # -1 becomes null
    return physical.cat.to(enum)


def from_polars(series: pl.Series, library: str) -> Any:
    """Numbers, booleans or moments as an array of another library."""
    if library == "pandas":
        if series.has_nulls() and series.dtype in (pl.Int64, pl.Boolean):
            arrays = require("pandas", "A pandas frame").arrays
            masked = arrays.IntegerArray if series.dtype == pl.Int64 else arrays.BooleanArray
            return masked(series.fill_null(strategy="zero").to_numpy(writable=True), series.is_null().to_numpy())
        if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
            moments = require("pandas", "A pandas frame").Series(series.to_numpy())
            return moments.dt.tz_localize("UTC").dt.tz_convert(series.dtype.time_zone).array
        return series.to_numpy(writable=True)
    if library == "pyarrow":
        require("pyarrow", "An Arrow table")
        return series.to_arrow()
    return series


def bin_values(
    bins: Bins, codes: np.ndarray, rng: np.random.Generator | None, known: np.ndarray | None = None
) -> pl.Series:
    """The `known` value, or else one in each bin: its median, or with `rng` a draw. Any other code gives null."""
    if known is None or np.isnan(known).any():
        inside = np.append(bins.medians, np.nan).take(codes, mode="clip") if rng is None else bins.draw(codes, rng)
        known = inside if known is None else np.where(np.isnan(known), inside, known)
    return points_series(known, bins.kind, bins.whole and not (np.floor(known) < known).any(), bins.zone)


def points_series(points: np.ndarray, kind: str, whole: bool = False, zone: str = "") -> pl.Series:
    """Points on the line as the numbers or moments that they stand for. NaN gives null."""
    series = pl.Series(points, nan_to_null=True)
    if kind == "number":
        return series.cast(pl.Int64) if whole else series
    if kind == "date":
        return (series / DAY).round().cast(pl.Int32).cast(pl.Date)
    microseconds = (series * 1e6).round().cast(pl.Int64)
    if kind == "time":
        return (microseconds * 1000).cast(pl.Time)
    if kind == "duration":
        return microseconds.cast(pl.Duration("us"))
    moments = microseconds.cast(pl.Datetime("us"))
    return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else moments
