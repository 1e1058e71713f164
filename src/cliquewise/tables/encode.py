"""The one way in: from anything that holds rows to their cells, and from those to codes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import notify
from cliquewise.runtime.memory import MemoryLimit, memory_budget
from cliquewise.tables.arrays import encode_small_integers
from cliquewise.tables.limits import DEFAULT_BINS
from cliquewise.tables.options import AUTO, FILE_OPTIONS, ReadOptions, TableOptions, check_table_options, is_survey
from cliquewise.tables.remote.opening import open_remote
from cliquewise.tables.remote.sampling import Sampler, at_rows, needed_columns
from cliquewise.tables.sparse.files import sparse_file
from cliquewise.tables.sparse.table import SparseTable, as_sparse

# polars is slow to import, and an array of small integers does without it. So what needs it is imported on use.
if TYPE_CHECKING:
    from cliquewise.tables.io.layout import ModelNames
    from cliquewise.tables.remote.chunks import ChunkedTable
    from cliquewise.tables.table import Table


@dataclass(frozen=True, eq=False)
class Whole:
    """Every row of a table that was sampled."""

    rows: int
    options: TableOptions  # for reading the cells of its parts
    summed: Callable[[Callable[[Any, int], Any]], Any]  # given work on a part and its number, the sum of the results


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """Rows in memory that are not yet encoded."""

    _rows: Any  # a Table, a SparseTable or an array
    options: TableOptions  # checked, and without those that said how a file is read
    budget: int  # bytes
    sampled_from: int | None = None  # the rows of the whole table, if these are a sample
    whole: Whole | None = None  # that table, if it was asked for and can be read again

    @cached_property
    def table(self) -> Table:
        """The cells as they were read. A sparse table is made dense."""
        from cliquewise.tables.inputs import open_table

        if isinstance(self._rows, SparseTable):
            from cliquewise.tables.sparse.dense import dense_table

            return dense_table(self._rows, self.budget)
        return open_table(self._rows, {}, None)

    def encode(self, **changes: Any) -> EncodedTable:
        """The rows as codes, under the table's options with these changes."""
        options = check_table_options({**self.options, **changes})
        if isinstance(self._rows, SparseTable):
            from cliquewise.tables.sparse.encode import encode_sparse, stays_sparse

            if stays_sparse(self._rows, options):
                return encode_sparse(self._rows, options, self.budget).table(self.budget)
        elif encoded := encode_small_integers(self._rows, options):
            return encoded

        from cliquewise.tables.training import encode_columns

        return encode_columns(self.table, options)


def encode_table(data: Any, options: TableOptions, memory_limit: MemoryLimit = None) -> EncodedTable:
    """All the rows of `data`, which is anything that `load_table` takes, as codes."""
    return load_table(data, options, memory_limit).encode()


def load_table(
    data: Any,
    options: TableOptions,
    memory_limit: MemoryLimit = None,
    *,
    bytes_a_cell: int | None = None,
    seed: int | None = 0,
    revisits: bool = False,
) -> LoadedTable:
    """The rows of a file, folder, glob, frame, dict, array, sparse table, `SQLTable` or Dask frame.

    A caller that can do with a sample gives `bytes_a_cell`, the memory that its work takes for each cell. A table
    too large for that is sampled, with a notice, and a seed picks the same rows from every source. Otherwise rows
    that must be fetched, and do not fit in `memory_limit`, are refused. A caller that `revisits` the rows gets
    them as `whole`, with no notice, unless they are sparse, in a database, or need all their weights at once.
    """
    options = _with_usual_bins(check_table_options(options))
    budget = memory_budget(memory_limit)
    most_cells = None if bytes_a_cell is None else budget // bytes_a_cell
    data = sparse_file(data)
    if (opener := open_remote(data, options, budget)) is not None:
        with opener as remote:
            sampler = None
            if most_cells is not None:
                sampler = Sampler.to_fit(remote.row_count, remote.width, most_cells, seed)
            rows, positions = remote.fetch(sampler)
        summed = partial(_summed_again, data, options, budget) if remote.has_parts else None
    else:
        rows = _opened(data, options)
        summed = None if isinstance(rows, SparseTable) else partial(_summed_in_memory, rows)
        sampler = None
        if most_cells is not None:
            rows, positions, sampler = _sampled(rows, options, most_cells, seed)

    options = cast(TableOptions, {name: value for name, value in options.items() if name not in FILE_OPTIONS})
    if sampler is None:
        return LoadedTable(rows, options, budget)
    if revisits and summed and not is_survey(options) and isinstance(options.get("weights", ""), str):
        return LoadedTable(rows, options, budget, sampler.rows, Whole(sampler.rows, options, summed))
    notify(f"The {sampler.rows:,} rows do not fit in memory_limit, so {len(positions):,} were taken at random.")
    return LoadedTable(rows, at_rows(options, positions, sampler.rows), budget, sampler.rows)


def _summed_again(data: Any, options: TableOptions, budget: int, work: Callable[[Table, int], Any]) -> Any:
    opener = open_remote(data, options, budget)
    assert opener is not None
    with opener as remote:
        return cast("ChunkedTable", remote).summed(work)


def _summed_in_memory(rows: Any, work: Callable[[Table, int], Any]) -> Any:
    from cliquewise.tables.inputs import open_table

    return work(open_table(rows, {}, None), 0)


def load_cases(data: Any, options: ReadOptions, model_names: ModelNames) -> Table:
    """All the rows of anything but a sparse table, for a model that has variables of these names."""
    from cliquewise.tables.inputs import open_table

    opener = open_remote(data, cast(TableOptions, options), memory_budget(None), model_names)
    if opener is None:
        return open_table(data, options, model_names)
    with opener as remote:
        return remote.fetch(None)[0]


def _opened(data: Any, options: TableOptions) -> Any:
    """One file or something in memory, as a Table, a SparseTable or an array."""
    if isinstance(data, np.ndarray) and options.keys().isdisjoint(FILE_OPTIONS):
        return data

    from cliquewise.tables.inputs import open_table, refuse_file_options

    if (sparse := as_sparse(data)) is None:
        return open_table(data, options, None)
    refuse_file_options(options, "already in memory")
    return sparse


def _sampled(
    rows: Any, options: TableOptions, most_cells: int, seed: int | None
) -> tuple[Any, np.ndarray, Sampler | None]:
    """As many of the rows as fit, their positions, and the sampler. That is None if all fit."""
    from cliquewise.tables.inputs import open_table, take_rows

    if isinstance(rows, SparseTable):
        count = len(rows)
        names = rows.items
    else:
        rows = open_table(rows, {}, None)
        count = rows.rows
        names = rows.names
    sampler = Sampler.to_fit(count, len(needed_columns(names, options)), most_cells, seed)
    if sampler is None:
        return rows, np.arange(count), None
    positions = sampler.positions(0, count)
    return rows[positions] if isinstance(rows, SparseTable) else take_rows(rows, positions), positions, sampler


def _with_usual_bins(options: TableOptions) -> TableOptions:
    """A caller that tunes bins="auto" starts from the usual bins, and any other keeps them."""
    bins = options.get("bins")
    if isinstance(bins, Mapping):
        return {**options, "bins": {name: DEFAULT_BINS if rule == AUTO else rule for name, rule in bins.items()}}
    if bins == AUTO:
        return cast(TableOptions, {name: value for name, value in options.items() if name != "bins"})
    return options
