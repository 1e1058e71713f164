"""Learn from rows that are not in memory: large files, database tables and Dask frames."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.weights import check_distribution
from cliquewise.errors import CliquewiseError, listing
from cliquewise.model.columns import ColumnReport
from cliquewise.runtime.memory import MemoryLimit, memory_budget
from cliquewise.tables.encode import LoadedTable, encode_table
from cliquewise.tables.options import TableOptions, check_table_options, is_survey
from cliquewise.tables.remote.opening import open_remote
from cliquewise.training.settings import Settings

if TYPE_CHECKING:
    from cliquewise.tables.remote.census import RemoteTable


def open_remote_dataset(data: Any, options: TableOptions, settings: Settings) -> AbstractContextManager[Dataset] | None:
    """None if the data is in memory, or is one file that is read whole."""
    opener = open_remote(data, check_table_options(options), memory_budget(settings.memory_limit))
    return None if opener is None else _dataset(opener, settings)


def describe_columns(data: Any, options: TableOptions, limit: MemoryLimit) -> tuple[tuple[ColumnReport, ...], int]:
    """What would be done to each column of any table, and its number of rows."""
    opener = open_remote(data, check_table_options(options), memory_budget(limit))
    if opener is None:
        encoded = encode_table(data, options, limit)
        return encoded.columns, encoded.rows
    with opener as table:
        found = _fetched(table).encode() if table.prefers_fetching() else table.census()
        return found.columns, found.rows


def _fetched(table: RemoteTable) -> LoadedTable:
    return LoadedTable(table.fetch(None)[0], table.options, table.budget)


def _refuse_unsupported(table: RemoteTable, settings: Settings) -> None:
    asked = {
        f"method={settings.method!r}": not settings.learner.remote,
        "lookahead": settings.specific.get("lookahead", 1) > 1,
        "certify": settings.certify,
        "bootstrap": settings.bootstrap,
        "validation": settings.validation is not None,
    }
    if option := next(filter(asked.get, asked), None):
        raise CliquewiseError(
            f"{option} needs the rows in memory, and these stay {table.where}, where only the default, "
            f"greedy and Chow-Liu searches run. Leave it out, or {table.remedy}."
        )


@contextmanager
def _dataset(opener: AbstractContextManager[RemoteTable], settings: Settings) -> Iterator[Dataset]:
    with opener as table:
        if not table.prefers_fetching():
            yield _counted_in_place(table, settings)
            return
        loaded = _fetched(table)
    yield table_dataset(loaded.encode(), settings.sample_size)  # a database is not held during the search


def _counted_in_place(table: RemoteTable, settings: Settings) -> Dataset:
    """The dataset of rows whose cells are never all in memory. The codes of files are, if they fit."""
    if is_survey(table.options):
        raise CliquewiseError(
            f"A survey's design needs its rows in memory, and these stay {table.where}. "
            f"Leave it out, or {table.remedy}."
        )
    if not table.may_fit:
        _refuse_unsupported(table, settings)
    census = table.census()
    if census.exact and not settings.sample_size:
        check_distribution(census.variables, census.rows)
    if table.may_fit and (encoded := table.in_memory(census)):
        return replace(table_dataset(encoded, settings.sample_size), ranks_only=True)
    _refuse_unsupported(table, settings)
    if census.gapped:
        raise CliquewiseError(
            f"There are gaps in {listing(census.gapped, 5)}. Summing over gaps needs the rows in memory, and "
            f"these stay {table.where}. Pass missing='state' (--missing state) to count a gap as a state of its "
            f"own, or {table.remedy}."
        )
    size = settings.sample_size or (None if census.exact else census.mass)
    unit = (size or 1) / census.mass
    dataset = Dataset(
        census.variables, size, table.source(census, unit), None, census.exact, census.columns, table.library
    )
    if census.ranked == census.variables:
        return dataset
    return replace(dataset, ranked_source=partial(table.source, replace(census, variables=census.ranked), unit))
