"""Files that are read twice in chunks: to decide the states, and to pack the codes into memory or onto disk."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import count
from operator import add
from pathlib import Path
from tempfile import gettempdir, mkdtemp

import numpy as np
import polars as pl

from cliquewise.data.encoded import EncodedTable, code_type
from cliquewise.data.ranks import points_of_levels, states_of_levels
from cliquewise.data.remote import RemoteSource, changed_rows
from cliquewise.data.rows import pack
from cliquewise.data.source import Members, padded
from cliquewise.data.weights import checked_weights
from cliquewise.errors import CliquewiseError, listing
from cliquewise.kernels.counting import MOST_PACKED_STATES, Rows
from cliquewise.model.forest import table_ends
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map, thread_count
from cliquewise.tables.inputs import take_rows, with_unread
from cliquewise.tables.io.files import bytes_to_read_whole, read_file
from cliquewise.tables.io.folders import File
from cliquewise.tables.io.layout import ModelNames
from cliquewise.tables.options import TableOptions
from cliquewise.tables.remote.census import Census, Summary, merge_summaries
from cliquewise.tables.remote.chunks import (
    ChunkedTable,
    Result,
    chunk_weights,
    complete_codes,
    count_chunks,
    encode_chunk,
    part_holding,
    refuse_own_weights,
    summarise,
)
from cliquewise.tables.remote.joining import joined_tables
from cliquewise.tables.remote.sampling import Sampler
from cliquewise.tables.table import Table

_BUDGET_A_CELL = 100  # a chunk passes through several forms, and two chunks are alive at a time
_FEWEST_CELLS = 10_000  # of a chunk
_MOST_CELLS = 12_000_000
_SUMMARIES_A_MERGE = 32
_SWELLING = 24  # bytes in memory for a byte of a workbook or a statistical file, which may be compressed
_LARGE_ARRAYS = ("planes", "weights", "codes")  # in the order in which the kernels want them


class ChunkSource(RemoteSource):
    """Packed chunks. What does not fit in `room` bytes is in files, which are mapped only while they are counted."""

    def __init__(self, census: Census, unit: float, budget: int, folder: Path) -> None:
        super().__init__(census.cards, census.mass, unit, budget)
        self.bytes_on_disk = 0
        self._folder = folder
        self._chunks: list[tuple[Rows, dict[str, Path]]] = []
        self._room_for_planes = budget // 3

    def add(self, rows: Rows) -> None:
        files = {}
        for field in _LARGE_ARRAYS:
            array = getattr(rows, field)
            if field == "planes" and array.nbytes <= self._room_for_planes:
                self._room_for_planes -= array.nbytes
            elif array.size:
                files[field] = self._folder / f"{len(self._chunks)}-{field}.npy"
                try:
                    np.save(files[field], array)
                except OSError as error:
                    raise CliquewiseError(
                        f"Cannot keep the packed rows in {gettempdir()}: {error}. TMPDIR names another folder."
                    ) from error
                self.bytes_on_disk += array.nbytes
        self._chunks.append((rows._replace(**dict.fromkeys(files)), files))  # type: ignore[arg-type]

    def _share(self, first: int, step: int) -> Iterator[Rows]:
        for rows, files in self._chunks[first::step]:
            # Copy-on-write, because a read-only array would be another type to the compiled kernels.
            yield rows._replace(**{field: np.asarray(np.load(file, "c")) for field, file in files.items()})  # type: ignore[arg-type]

    def fetch(self, sets: Sequence[Members]) -> np.ndarray:
        batch = padded(sets)
        ends = table_ends(self.card_list, sets)
        threads = min(thread_count(), len(self._chunks))
        self.trips += 1
        return np.sum(parallel_map(lambda at: count_chunks(self._share(at, threads), batch, ends), range(threads)), 0)


class FileSet(ChunkedTable):
    may_fit = True
    where = "on disk"
    remedy = "raise memory_limit"

    def __init__(
        self, files: Sequence[File], options: TableOptions, budget: int, folder: Path, model_names: ModelNames
    ) -> None:
        super().__init__(options, budget)
        self._files = files
        self._folder = folder
        self._model_names = model_names
        self._cells = min(max(budget // _BUDGET_A_CELL, _FEWEST_CELLS), _MOST_CELLS)
        self._row_weights: np.ndarray | None = None
        self._first: Table | None = None  # without its rows

    @property
    def names(self) -> Sequence[str]:
        if self._first is None:
            next(self._tables())
        assert self._first is not None
        return self._first.names

    @cached_property
    def row_count(self) -> int:
        return sum(table.rows for table in self._tables())

    def prefers_fetching(self) -> bool:
        sizes = (bytes_to_read_whole(file.path) or file.path.stat().st_size * _SWELLING for file in self._files)
        return sum(sizes) <= self.budget

    def fetch(self, sampler: Sampler | None) -> tuple[Table, np.ndarray]:
        parts = []
        positions = []
        done = size = 0
        for table in self._tables():
            if len(self._files) > 1:
                refuse_own_weights(table)
            kept = np.arange(done, done + table.rows) if sampler is None else sampler.positions(done, done + table.rows)
            part = table if sampler is None else take_rows(table, kept - done)
            parts.append(self._needed_part(part))
            size += parts[-1].native.estimated_size()
            require_memory(size, self.budget, "Reading these rows", "Give fewer rows or columns.")
            positions.append(kept)
            done += table.rows
        return joined_tables(parts), np.concatenate(positions)

    def rows_holding(self, units: np.ndarray, by_weight: bool) -> Table:
        parts = []
        for table, weights in self._chunks("Sampling"):
            weights = weights if by_weight else None
            parts.append(self._needed_part(part_holding(table, weights, units)))
            units = units - (table.rows if weights is None else int(weights.sum()))
        return joined_tables(parts)

    def summed(self, work: Callable[[Table, int], Result]) -> Result:
        return reduce(add, map(work, self._tables(), count()))

    def parts(self) -> Iterator[Table]:
        """Each chunk as a polars frame, with its columns in the order of the first."""
        return map(self._needed_part, self._tables())

    def _needed_part(self, part: Table) -> Table:
        """The part as a polars frame, in which the columns that are not needed are blank."""
        cells = dict(zip(part.names, part.to_polars()))
        frame = with_unread(pl.DataFrame({name: cells[name] for name in self.needed}), self.names)
        return replace(part, native=frame, library="polars", names=tuple(self.names))

    def _tables(self) -> Iterator[Table]:
        """Each chunk of each file, with the columns that its folders stand for."""
        by_format: dict[str, TableOptions] = defaultdict(self.options.copy)
        for file in self._files:
            for table in read_file(file.path, by_format[file.path.suffix], self._model_names, self._cells):
                for name, value in file.keys:
                    if name not in table.names:
                        table = table.with_column(name, pl.Series([value]).new_from_index(0, table.rows))
                self._first = self._first or replace(table, native=None)
                if differing := set(self._first.names) ^ set(table.names):
                    raise CliquewiseError(
                        f"{file.path} and {self._files[0].path} differ in their columns: {listing(sorted(differing))}."
                    )
                yield table

    def _chunks(self, title: str) -> Iterator[tuple[Table, np.ndarray | None]]:
        done = 0
        with progress(title) as show:
            for table in self._tables():
                if self._row_weights is None:
                    yield table, chunk_weights(table, self.options)
                else:
                    yield table, self._row_weights[done : done + table.rows]
                done += table.rows
                show(f"{done:,} rows")

    def _chunks_again(self, census: Census) -> Iterator[tuple[Table, np.ndarray | None]]:
        done = 0
        for table, weights in self._chunks("Encoding"):
            done += table.rows
            if done > census.rows:
                break
            if table.rows:
                yield table, weights
        if done != census.rows:
            raise changed_rows()

    def census(self) -> Census:
        weights = self.options.get("weights", "")
        if not isinstance(weights, str):
            self._row_weights = checked_weights(weights, self.row_count)
        parts: list[Summary] = []
        for table, weights in self._chunks("Reading"):
            parts.append(summarise(table, self.tallied, weights))
            # Merging only when the new values outnumber the old keeps the work in proportion to the rows.
            new = sum(part.size for part in parts[1:])
            if new >= parts[0].size and (len(parts) > _SUMMARIES_A_MERGE or 8 * new > self.most_values):
                parts = [merge_summaries(parts, self.most_values)]
        return self.settle(merge_summaries(parts, self.most_values), self._first)

    def in_memory(self, census: Census) -> EncodedTable | None:
        dtype = code_type(max(census.cards))
        weighted = "weights" in self.options
        planes = sum(card - 1 for card in census.cards if card <= MOST_PACKED_STATES) / 8
        binned = [at for at, variable in enumerate(census.ranked) if variable != census.variables[at]]
        row_bytes = (len(census.cards) + len(binned)) * dtype().nbytes
        # Weights and gaps each make copies of the codes.
        row_bytes = 3 * row_bytes + 24 if weighted or census.gapped else row_bytes
        if census.rows * (row_bytes + planes) > self.budget // 2:
            return None
        codes = np.empty((len(census.cards), census.rows), dtype)
        all_weights = []
        done = 0
        for table, weights in self._chunks_again(census):
            codes[:, done : done + table.rows] = encode_chunk(table, census.ranked, weights)
            all_weights += [] if weights is None else [weights]
            done += table.rows
        points = {at: points_of_levels(census.ranked[at], codes[at].copy()) for at in binned}
        for at in binned:
            codes[at] = states_of_levels(census.variables[at], census.ranked[at], codes[at])
        weights = np.concatenate(all_weights) if weighted else None
        return EncodedTable(census.variables, codes, weights, census.columns, raw_points=points)

    def source(self, census: Census, unit: float) -> ChunkSource:
        source = ChunkSource(census, unit, self.budget, Path(mkdtemp(dir=self._folder)))
        for table, weights in self._chunks_again(census):
            source.add(pack(complete_codes(table, census.variables, weights), source.cards, weights, 1.0))
        return source
