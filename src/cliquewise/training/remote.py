"""Tables that are not read into memory at once: large files, database tables and Dask frames."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError, listing, notices_once
from cliquewise.model.columns import ColumnReport
from cliquewise.runtime.extras import require
from cliquewise.runtime.forking import require_own_threads
from cliquewise.runtime.memory import MemoryLimit, memory_budget
from cliquewise.tables.databases.urls import is_url
from cliquewise.tables.encode import encode_table
from cliquewise.tables.options import FILE_OPTIONS, TableOptions, check_table_options, is_survey
from cliquewise.tables.remote.table import SQLTable
from cliquewise.tables.sparse.table import as_sparse
from cliquewise.training.settings import Settings

if TYPE_CHECKING:
    from cliquewise.tables.io.folders import File
    from cliquewise.tables.remote.census import RemoteTable

_CELLS_FOR_A_FETCHED_CELL = 2  # as text, it takes as much room again


def open_remote(data: Any, options: TableOptions, settings: Settings) -> AbstractContextManager[Dataset] | None:
    """None if the data is an ordinary table that fits in memory."""
    opener = _opener(data, options, memory_budget(settings.memory_limit))
    return _dataset(opener, settings) if opener else None


def describe_columns(data: Any, options: TableOptions, limit: MemoryLimit) -> tuple[tuple[ColumnReport, ...], int]:
    """What would be done to each column of any table, and its number of rows."""
    opener = _opener(data, options, memory_budget(limit))
    if opener is None:
        encoded = encode_table(data, options)
        return encoded.columns, encoded.rows
    with opener as table:
        found = table if isinstance(table, EncodedTable) else table.census()
        return found.columns, found.rows


def sampled_to_fit(
    data: Any, options: TableOptions, budget: int, most_cells: int, rng: np.random.Generator
) -> tuple[Any, TableOptions, int | None]:
    """Any table as one in memory, with the options that still apply; and its rows, if that is only a sample of them."""
    if (sparse := as_sparse(data)) is not None and (most := most_cells // len(sparse.items)) < len(sparse):
        return sparse[np.sort(rng.permutation(len(sparse))[: max(most, 2)])], options, len(sparse)
    if (opener := _opener_by_kind(data, options, budget, fetching=False)) is None:
        return data, options, None
    with opener as table:
        assert not isinstance(table, EncodedTable)
        sample, rows = table.sample(most_cells // _CELLS_FOR_A_FETCHED_CELL, rng)
    rest = cast(TableOptions, {name: value for name, value in options.items() if name not in FILE_OPTIONS})
    return sample, rest, rows if sample.rows < rows else None


def _opener(data: Any, options: TableOptions, budget: int) -> AbstractContextManager[RemoteTable | EncodedTable] | None:
    opener = _opener_by_kind(data, options, budget)
    if opener and options.get("multiple"):
        raise CliquewiseError(
            "multiple needs the rows in memory. Read them into a frame or, for one file, raise memory_limit."
        )
    if opener and is_survey(options):
        raise CliquewiseError(
            "A survey's design needs its rows in memory. Read them into a frame or, for one file, raise memory_limit."
        )
    return opener


def _opener_by_kind(
    data: Any, options: TableOptions, budget: int, fetching: bool = True
) -> AbstractContextManager[RemoteTable | EncodedTable] | None:
    if not isinstance(data, np.ndarray):
        require_own_threads()
    if isinstance(data, SQLTable):
        return _database(data, check_table_options(options), budget, fetching)
    if (frames := sys.modules.get("dask.dataframe")) and isinstance(data, frames.DataFrame):
        return _partitions(data, check_table_options(options), budget)
    if is_url(data):
        raise CliquewiseError("A URL names no table. Give SQLTable(url, table), or --table on the command line.")
    files = _files_to_chunk(os.fspath(data), budget) if isinstance(data, str | os.PathLike) else None
    return _files(files, check_table_options(options), budget) if files else None


def _files_to_chunk(path: str, budget: int) -> list[File] | None:
    from cliquewise.tables.io.files import bytes_to_read_whole
    from cliquewise.tables.io.folders import File, find_files

    if os.path.isfile(file := os.path.expanduser(path)):
        return [File(Path(file))] if bytes_to_read_whole(Path(file)) > budget else None
    return None if path == "-" else find_files(path)


@contextmanager
def _files(files: list[File], options: TableOptions, budget: int) -> Iterator[RemoteTable]:
    from cliquewise.tables.remote.files import FileSet

    with TemporaryDirectory(prefix="cliquewise-") as folder, notices_once():  # files are read twice
        yield FileSet(files, options, budget, Path(folder))


@contextmanager
def _partitions(frame: Any, options: TableOptions, budget: int) -> Iterator[RemoteTable]:
    from cliquewise.tables.remote.partitions import DaskTable

    yield DaskTable(frame, options, budget)


@contextmanager
def _database(
    table: SQLTable, options: TableOptions, budget: int, fetching: bool
) -> Iterator[RemoteTable | EncodedTable]:
    require("sqlglot", "A database table", "cliquewise[sql]")
    from cliquewise.tables.databases.engines import open_database
    from cliquewise.tables.remote.database import DatabaseTable

    with open_database(table.connection) as database:
        opened = DatabaseTable(table, database, options, budget)
        if not fetching or (frame := opened.fetched()) is None:
            yield opened
            return
    yield encode_table(frame, options)  # the database is not held during the search


def _refuse_unsupported(table: RemoteTable, settings: Settings) -> None:
    asked = {
        f"method={settings.method!r}": not settings.learner.remote,
        "lookahead": settings.own.get("lookahead", 1) > 1,
        "certify": settings.certify,
        "bootstrap": settings.bootstrap,
        "validation": settings.validation is not None,
    }
    if option := next(filter(asked.get, asked), None):
        raise CliquewiseError(
            f"{option} needs the rows in memory, and these stay {table.where}, where only the greedy and "
            f"Chow-Liu searches run. Leave it out, or {table.remedy}."
        )


@contextmanager
def _dataset(opener: AbstractContextManager[RemoteTable | EncodedTable], settings: Settings) -> Iterator[Dataset]:
    with opener as table:
        if isinstance(table, EncodedTable):
            yield table_dataset(table, settings.sample_size)
            return
        if not table.may_fit:
            _refuse_unsupported(table, settings)
        census = table.census()
        if table.may_fit and (encoded := table.in_memory(census)):
            yield replace(table_dataset(encoded, settings.sample_size), ranks_only=True)
            return
        _refuse_unsupported(table, settings)
        if census.gapped:
            raise CliquewiseError(
                f"There are gaps in {listing(census.gapped, 5)}. Summing over gaps needs the rows in memory, and "
                f"these stay {table.where}. Pass missing='state' (--missing state) to count a gap as a state of its "
                f"own, or {table.remedy}."
            )
        size = settings.sample_size or (None if census.exact else census.mass)
        source, finer = (
            table.source(census, unit := (size or 1) / census.mass),
            replace(census, variables=census.ranked),
        )
        ranked = None if census.ranked == census.variables else partial(table.source, finer, unit)
        dataset = Dataset(census.variables, size, source, None, census.exact, census.columns, table.library)
        yield replace(dataset, ranked_source=ranked)
