"""Read Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.tables.io.content import Content, stream_of
from cliquewise.tables.io.layout import Request
from cliquewise.tables.table import Table, named_table


@contextmanager
def _scanned(stored: Path | bytes, source: str) -> Iterator[tuple[pl.LazyFrame, pl.Schema, int]]:
    try:
        scan = pl.scan_parquet(stored, glob=False, hive_partitioning=False)
        yield scan, scan.collect_schema(), scan.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise CliquewiseError(f"{source} is not a whole Parquet file: {str(error).splitlines()[0]}") from error


def parquet_cells(content: Content) -> int:
    with _scanned(content.stored, content.source) as (_, schema, rows):
        return rows * len(schema)


def read_parquet(content: Content, request: Request) -> Iterator[Table]:
    with _scanned(stored := content.unzipped(), content.source) as (scan, schema, rows):
        names = [name for name, dtype in schema.items() if dtype == pl.Categorical]
        from_pandas = names and "pandas" in pl.read_parquet_metadata(stored)
        enums, nominal = _categories(stored, names, content.source) if from_pandas else ({}, frozenset[str]())
        size = max(request.cells // max(len(schema), 1) if request.cells else rows, 1)
        for start in range(0, max(rows, 1), size):
            frame = scan.slice(start, size).collect()
            yield named_table(
                pl.DataFrame([each.cast(enums.get(each.name, each.dtype)) for each in frame]) if enums else frame,
                nominal=nominal,
            )


def _categories(stored: Path | bytes, names: list[str], source: str) -> tuple[dict, frozenset[str]]:
    """pandas saves the order of its categories, and the unused ones, where only pyarrow reads them."""
    try:
        from pyarrow import parquet
    except ImportError:
        notify(f"The categories of {listing(names)} in {source} were sorted. Install pyarrow to keep their order.")
        return {}, frozenset()
    levels: dict[str, dict[str, None]] = {name: {} for name in names}
    with stream_of(stored) as stream:
        file = parquet.ParquetFile(stream)
        for batch in file.iter_batches(columns=names):
            for name in names:
                levels[name] |= dict.fromkeys(batch[name].dictionary.to_pylist())
    nominal = frozenset(name for name in names if not file.schema_arrow.field(name).type.ordered)
    return {name: pl.Enum(list(levels[name])) for name in names}, nominal
