"""A table of cases a block of rows at a time, so that one larger than memory is never whole."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from cliquewise.errors import held_notices, notify
from cliquewise.model.variable import Variable
from cliquewise.runtime.progress import progress
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.cases import Cases
from cliquewise.tables.encode import load_cases
from cliquewise.tables.forms import as_in_learning, model_names
from cliquewise.tables.inputs import refuse_file_options, take_rows
from cliquewise.tables.options import ReadOptions, TableOptions, check_read_options
from cliquewise.tables.remote.opening import is_dask, open_large_files
from cliquewise.tables.remote.sampling import Sampler
from cliquewise.tables.sparse.files import sparse_file
from cliquewise.tables.sparse.table import as_sparse
from cliquewise.tables.table import Table

if TYPE_CHECKING:
    from cliquewise.tables.remote.census import RemoteTable
    from cliquewise.tables.remote.files import FileSet

Answer = TypeVar("Answer")

_SHARE_OF_MEMORY = 4  # the answers and their copies take some three times what reading does
_LETTERS_OF_A_KIND = 30  # two notices that begin with the same letters, whatever their counts, are of one kind


class _Notices:
    """Each kind of notice is given for the first block that has it, and the rest are counted."""

    def __init__(self) -> None:
        self._first_of_kind: dict[str, str] = {}
        self._more = 0

    def add(self, messages: Sequence[str], first_row: int, rows: int) -> None:
        for message in messages:
            kind = "".join(filter(str.isalpha, message))[:_LETTERS_OF_A_KIND]
            if kind in self._first_of_kind:
                self._more += 1
            else:
                self._first_of_kind[kind] = message
                notify(f"In rows {first_row + 1:,} to {first_row + rows:,}: {message}")

    def close(self) -> None:
        if self._more:
            notify(f"Later blocks of rows gave {self._more:,} more such notices.")


def _in_turn(blocks: Iterator[Cases], ask: Callable[[Cases], Answer]) -> Iterator[Answer]:
    """The answer for each block, with the rows numbered from the first block's first."""
    notices = _Notices()
    done = 0
    with progress("Answering") as show:
        while True:
            with held_notices() as messages:
                block = next(blocks, None)
                if block is None:
                    break
                answer = ask(replace(block, first_row=done))
            notices.add(messages, done, block.rows)
            done += block.rows
            show(f"{done:,} rows")
            yield answer
    notices.close()


def _large_files(data: Any, variables: Sequence[Variable], options: ReadOptions, budget: int) -> FileSet | None:
    checked = cast(TableOptions, check_read_options(options))
    return open_large_files(data, checked, budget // _SHARE_OF_MEMORY, model_names(variables))


def block_answers(
    data: Any,
    variables: Sequence[Variable],
    options: ReadOptions,
    expected: Container[str],
    budget: int,
    ask: Callable[[Cases], Answer],
) -> Iterator[Answer]:
    """What `ask` says of each block of rows; there is at least one. Only sparse tables and large files have more."""
    options = check_read_options(options)
    read = partial(read_cases, variables=variables, options=options, expected=expected)
    data = sparse_file(data)
    if (sparse := as_sparse(data)) is not None:
        from cliquewise.tables.sparse.cases import SparseReader

        refuse_file_options(options, "already in memory")
        reader = SparseReader(sparse, variables, options, read_cases)
        yield from _in_turn(reader.blocks(), ask) if reader.has_blocks else map(ask, reader.blocks())
        return
    files = _large_files(data, variables, options, budget)
    if files is None:
        yield ask(read(data))
    else:
        yield from _in_turn(map(read, files.parts()), ask)


def sample_of_blocks(
    data: Any, variables: Sequence[Variable], options: ReadOptions, budget: int, rows: int, rng: np.random.Generator
) -> Table | None:
    """About so many random rows of a Dask frame or of large files. None for any other table."""
    source: RemoteTable | None
    if is_dask(data):
        from cliquewise.tables.remote.partitions import DaskTable

        source = DaskTable(data, cast(TableOptions, check_read_options(options)), budget)
    else:
        source = _large_files(sparse_file(data), variables, options, budget)
    if source is None:
        return None
    return source.fetch(Sampler.to_fit(source.row_count, 1, rows, int(rng.integers(2**63))))[0]


def one_row(data: Any, variables: Sequence[Variable], options: ReadOptions, budget: int, position: int) -> Any:
    """A table of the row at this position, or None if there is none."""
    data = sparse_file(data)
    if (sparse := as_sparse(data)) is not None:
        return sparse[position : position + 1] if position < len(sparse) else None
    files = _large_files(data, variables, options, budget)
    for part in files.parts() if files else [load_cases(data, check_read_options(options), model_names(variables))]:
        table = as_in_learning(part, variables)
        if position < table.rows:
            return take_rows(table, np.array([position]))
        position -= table.rows
    return None
