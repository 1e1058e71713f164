"""Numbers and moments as the real column writes them: dates as digits, moments in their zone, and limits as text."""

from __future__ import annotations

import numpy as np
import polars as pl

from cliquewise.synthesis.columns import Column, nearest
from cliquewise.synthesis.real import cells_of
from cliquewise.tables.frames.decode import points_series
from cliquewise.tables.table import Table

_OFFSET = r":[0-9]{2}(?:\.[0-9]+)? ?(Z|[+-][0-9]{2}(?::?[0-9]{2})?)$"


def as_written(column: Column, values: np.ndarray, source: Table) -> pl.Series:
    series = column.series(values)
    if column.as_digits:
        return series.dt.to_string(column.as_digits).cast(pl.Int64)
    bins = column.variable.bins if column.variable else None
    if bins is None or (column.kind != "datetime" and bins.limits == (None, None)):
        return series
    cells = cells_of(source, column.name)
    if cells.dtype != pl.String:
        return points_series(values, column.kind, zone=bins.zone) if bins.zone else series
    # For each value, a real row that has the nearest one.
    rows = np.unique(column.codes, return_index=True)[1][nearest(column.distinct, np.nan_to_num(values))]
    if column.kind == "datetime":
        return _with_offsets(series, cells.str.strip_chars().str.extract(_OFFSET), rows)
    states = np.searchsorted(bins.cuts, values, "right")
    beyond = np.isin(states, [state for state in range(len(bins)) if bins.is_beyond_limit(state)]) & ~np.isnan(values)
    return cells.gather(rows).zip_with(pl.Series(beyond & np.isin(values, column.distinct)), series.cast(pl.String))


def _with_offsets(moments: pl.Series, offsets: pl.Series, rows: np.ndarray) -> pl.Series:
    """Moments in UTC as text with the offsets of these rows, so that summer time is kept too."""
    if offsets.null_count() == len(offsets):
        return moments
    offsets = offsets.gather(rows).fill_null("Z")
    parts = offsets.str.extract_groups("([+-])([0-9]{2}):?([0-9]{2})?").struct.unnest()
    hours, minutes = (parts.to_series(at).cast(pl.Int64).fill_null(0) for at in (1, 2))
    signs = 1 - 2 * (parts.to_series(0) == "-").fill_null(False).cast(pl.Int64)
    local = moments + (signs * (60 * hours + minutes) * 60_000_000).cast(pl.Duration("us"))
    return local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + offsets
