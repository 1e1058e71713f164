"""Learn from rows that are not in memory: large files, database tables and Dask frames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from cliquewise.data.completed import CompletedSource
from cliquewise.data.dataset import CountedDataset, Dataset, RankedDataset, table_dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.source import Source
from cliquewise.data.weights import check_distribution
from cliquewise.errors import CliquewiseError, listing
from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable
from cliquewise.runtime.memory import MemoryLimit, memory_budget
from cliquewise.tables.encode import LoadedTable, encode_table
from cliquewise.tables.options import TableOptions, check_table_options, is_survey
from cliquewise.tables.remote.crossings import CountCrosser
from cliquewise.tables.remote.opening import open_remote
from cliquewise.tables.skips.find import with_skips
from cliquewise.tables.skips.rows import RowCrosser
from cliquewise.training.settings import Settings

if TYPE_CHECKING:
    from cliquewise.tables.remote.census import Census, RemoteTable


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
        if table.prefers_fetching():
            encoded = _fetched(table).encode()
            return encoded.columns, encoded.rows
        census = table.census()
        crosser = _Counts(table, census, 1.0).crosser()
        return with_skips(census.variables, census.columns, table.options, crosser)[1], census.rows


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


class _Counts:
    """The sources of one table's counts. Each is made once, since that may take a pass over the rows."""

    def __init__(self, table: RemoteTable, census: Census, unit: float) -> None:
        self._table = table
        self._census = census
        self._unit = unit
        self._gapped = set(census.gapped)
        self._binned = [at for at, each in enumerate(census.variables) if each != census.ranked[at]]
        self._sources: dict[tuple[Variable, ...], Source] = {}

    def observed(self, variables: Sequence[Variable]) -> Source:
        """With a last state for the gaps of each variable that has some."""
        stated = tuple(
            replace(each, states=(*each.states, None)) if each.name in self._gapped else each for each in variables
        )
        if stated not in self._sources:
            self._sources[stated] = self._table.source(replace(self._census, variables=stated), self._unit)
        return self._sources[stated]

    def completed(self) -> Source:
        """Of the variables, with the gaps shared out among the states."""
        source = self.observed(self._census.variables)
        return CompletedSource(source, self._census.cards) if self._gapped else source

    def completed_ranks(self) -> Source:
        """The same, with numbers as levels of rank."""
        ranked = self._census.ranked
        if not self._gapped:
            return self.observed(ranked)
        coarse = {at: len(ranked) + place for place, at in enumerate(self._binned)}
        return CompletedSource(self._ranks_and_bins(), [len(each.states) for each in ranked], coarse)

    def _ranks_and_bins(self) -> Source:
        return self.observed([*self._census.ranked, *(self._census.variables[at] for at in self._binned)])

    def crosser(self, encoded: EncodedTable | None = None) -> CountCrosser:
        """What finds skips. Where the codes are in memory, only a number's threshold takes another pass."""
        rows = None if encoded is None else RowCrosser(encoded)
        return CountCrosser(
            self._census.ranked,
            self._ranks_and_bins,
            self._census.fine,
            partial(self.observed, self._census.fine),
            rows,
        )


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
    size = settings.sample_size or (None if census.exact else census.mass)
    counts = _Counts(table, census, (size or 1) / census.mass)
    if table.may_fit and (encoded := table.in_memory(census)):
        variables, columns = with_skips(census.variables, census.columns, table.options, counts.crosser(encoded))
        encoded = replace(encoded, variables=variables, columns=columns)
        return table_dataset(encoded, settings.sample_size)
    _refuse_unsupported(table, settings)
    if census.gapped and (settings.asks_for_chordal or census.exact):
        raise CliquewiseError(
            f"There are gaps in {listing(census.gapped, 5)}. A chordal search around gaps needs the rows in memory, "
            f"and these stay {table.where}. Use the default search, pass missing='state' (--missing state) to count "
            f"a gap as a state of its own, or {table.remedy}."
        )
    variables, columns = with_skips(census.variables, census.columns, table.options, counts.crosser())
    source = counts.completed()
    if census.ranked == census.variables:
        return CountedDataset(variables, size, source, exact=census.exact, columns=columns, library=table.library)
    return RankedDataset(
        variables, size, source, counts.completed_ranks, exact=census.exact, columns=columns, library=table.library
    )
