"""Open private rows where they lie."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.privacy.rows.files import file_rows
from cliquewise.privacy.rows.frames import frame_rows
from cliquewise.privacy.rows.held import Rows
from cliquewise.runtime.extras import require
from cliquewise.runtime.forking import require_own_threads
from cliquewise.tables.databases.urls import is_url
from cliquewise.tables.inputs import refuse_file_options
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.remote.table import SQLTable


@contextmanager
def open_rows(data: Any, options: ReadOptions, public_levels: bool, budget: int) -> Iterator[Rows]:
    require_own_threads()
    if is_url(data):
        raise CliquewiseError("A URL names no table. Give SQLTable(url, table), or --table on the command line.")
    if isinstance(data, str | os.PathLike):
        yield file_rows(data, options, public_levels)
        return
    refuse_file_options(options, "no file")
    dask_frames = sys.modules.get("dask.dataframe")
    if isinstance(data, SQLTable):
        require("sqlglot", "A database table", "cliquewise[sql]")
        from cliquewise.privacy.rows.database import DatabaseRows
        from cliquewise.tables.databases.engines import open_database

        with open_database(data.connection) as database:
            yield DatabaseRows(data.table, database, budget)
    elif dask_frames and isinstance(data, dask_frames.DataFrame):
        from cliquewise.privacy.rows.partitions import DaskRows

        yield DaskRows(data, budget)
    else:
        yield frame_rows(data)
