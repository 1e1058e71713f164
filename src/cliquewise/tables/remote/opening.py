"""Tell whether rows lie in a database, in Dask or in files that are read in chunks, and open them there."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import TYPE_CHECKING, Any

from cliquewise.errors import CliquewiseError, notices_once
from cliquewise.runtime.extras import require
from cliquewise.runtime.forking import require_own_threads
from cliquewise.runtime.interrupts import cleaning_up_if_killed
from cliquewise.tables.databases.urls import is_url
from cliquewise.tables.options import TableOptions
from cliquewise.tables.remote.table import SQLTable

if TYPE_CHECKING:
    from cliquewise.tables.io.folders import File
    from cliquewise.tables.io.layout import ModelNames
    from cliquewise.tables.remote.census import RemoteTable
    from cliquewise.tables.remote.files import FileSet


def is_dask(data: Any, kind: str = "DataFrame") -> bool:
    """Whether it is a Dask frame, or with "Series" a Dask series. Dask is not imported for that."""
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, getattr(frames, kind))


def open_remote(
    data: Any, options: TableOptions, budget: int, model_names: ModelNames = None
) -> AbstractContextManager[RemoteTable] | None:
    """None for anything in memory, and for one file that is read whole. The options have been checked."""
    if is_url(data):
        raise CliquewiseError("A URL names no table. Give SQLTable(url, table), or --table on the command line.")
    if isinstance(data, SQLTable):
        require_own_threads()
        return _database(data, options, budget)
    if is_dask(data):
        from cliquewise.tables.remote.partitions import DaskTable

        require_own_threads()
        return nullcontext(DaskTable(data, options, budget))
    if isinstance(data, str | os.PathLike):
        require_own_threads()
        if files := _files_to_chunk(os.fspath(data), budget):
            return _files(files, options, budget, model_names)
    return None


def open_large_files(data: Any, options: TableOptions, budget: int, model_names: ModelNames) -> FileSet | None:
    """A file, folder or glob that is too large to read whole. None for any other table."""
    from cliquewise.tables.remote.files import FileSet

    if is_url(data) or not isinstance(data, str | os.PathLike):
        return None
    require_own_threads()
    if not (files := _files_to_chunk(os.fspath(data), budget)):
        return None
    # Nothing is packed, so nothing goes to the folder.
    chunks = FileSet(files, options, budget, Path(gettempdir()), model_names)
    return None if chunks.prefers_fetching() else chunks


def _files_to_chunk(path: str, budget: int) -> list[File] | None:
    from cliquewise.tables.io.files import bytes_to_read_whole
    from cliquewise.tables.io.folders import File, find_files

    if path == "-":
        return None
    file = os.path.expanduser(path)
    if not os.path.isfile(file):
        return find_files(path)
    return [File(Path(file))] if bytes_to_read_whole(Path(file)) > budget else None


@contextmanager
def _files(files: list[File], options: TableOptions, budget: int, model_names: ModelNames) -> Iterator[RemoteTable]:
    from cliquewise.tables.remote.files import FileSet

    with (
        cleaning_up_if_killed(),
        TemporaryDirectory(prefix="cliquewise-") as folder,
        notices_once(),  # files are read twice
    ):
        yield FileSet(files, options, budget, Path(folder), model_names)


@contextmanager
def _database(table: SQLTable, options: TableOptions, budget: int) -> Iterator[RemoteTable]:
    require("sqlglot", "A database table", "cliquewise[sql]")
    from cliquewise.tables.databases.engines import open_database
    from cliquewise.tables.remote.database import DatabaseTable

    with open_database(table.connection) as database:
        yield DatabaseTable(table, database, options, budget)
