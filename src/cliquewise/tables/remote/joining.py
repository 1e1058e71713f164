"""Put the parts of a table end to end. They may differ in type: one holds only gaps, say, or only whole numbers."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cliquewise.tables.column import typed_series
from cliquewise.tables.table import Table, nameless_columns


def joined_series(parts: Sequence[pl.Series]) -> pl.Series:
    """All the cells, in a type that holds each of them."""
    filled = [part for part in parts if part.null_count() < len(part)] or parts[:1]
    dtypes = {part.dtype for part in filled}
    if len(dtypes) == 1:
        dtype = dtypes.pop()
        return pl.concat([part if part.dtype == dtype else filled[0].clear(len(part)) for part in parts])
    if all(isinstance(dtype, pl.Enum) for dtype in dtypes):
        levels = pl.concat([part.dtype.categories for part in filled]).unique(maintain_order=True)  # type: ignore[attr-defined]
        return pl.concat([part.cast(pl.String).cast(pl.Enum(levels)) for part in parts])
    if all(dtype.is_numeric() for dtype in dtypes):
        wide = pl.Int128 if all(dtype.is_integer() for dtype in dtypes) else pl.Float64
        # By way of text, so that 0.1 in single precision stays 0.1.
        return pl.concat([(part if part.dtype == wide else part.cast(pl.String)).cast(wide) for part in parts])
    return typed_series([cell for part in parts for cell in part.to_list()])


def joined_tables(parts: Sequence[Table]) -> Table:
    """One table of parts that are polars frames of the same columns, in any order."""
    parts = [part for part in parts if part.rows] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    by_part = [dict(zip(part.names, nameless_columns(part.native).values())) for part in parts]
    columns = {name: joined_series([each[name] for each in by_part]) for name in parts[0].names}
    nominal = {name for part in parts for name in part.nominal}
    # Levels that differ between parts have no one order.
    nominal |= {name for name in columns if len({each[name].dtype for each in by_part}) > 1}
    untyped = any(part.untyped for part in parts)
    return replace(parts[0], native=pl.DataFrame(columns), nominal=frozenset(nominal), untyped=untyped)
