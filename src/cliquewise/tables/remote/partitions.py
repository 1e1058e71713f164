"""A Dask frame. Each partition is encoded and packed once, stays on its worker, and is counted there.

Nothing is scattered: every packed partition is the result of a task, so Dask makes it again if its worker is lost.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from operator import add, attrgetter
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.delayed import delayed

from cliquewise.data.remote import RemoteSource
from cliquewise.data.rows import pack
from cliquewise.data.source import Members, padded
from cliquewise.model.forest import table_ends
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.inputs import open_table, refuse_file_options
from cliquewise.tables.options import TableOptions
from cliquewise.tables.remote.census import Census, Summary, merge_summaries
from cliquewise.tables.remote.chunks import (
    ChunkedTable,
    Result,
    chunk_weights,
    complete_codes,
    count_chunks,
    part_holding,
    summarise,
)
from cliquewise.tables.remote.sampling import Sampler
from cliquewise.tables.table import Table, column_names

_PARTS_A_MERGE = 16
_BYTES_A_FETCHED_CELL = 24  # the parts, the whole and its codes


class Packed:
    """It travels as its codes, and is packed again on arrival, so that its bit vectors are aligned and writable."""

    def __init__(self, codes: np.ndarray, cards: Sequence[int], weights: np.ndarray | None) -> None:
        weights = None if weights is None else np.require(weights, None, ["C", "W"])
        self._parts = np.require(codes, None, ["C", "W"]), cards, weights
        self.rows = pack(self._parts[0], np.array(cards, np.int64), self._parts[2], 1.0)

    def __reduce__(self) -> tuple[type, tuple]:
        return Packed, self._parts

    def __sizeof__(self) -> int:
        """Dask goes by this when it chooses where to run a task, and what to spill."""
        return int(self.rows.codes.nbytes + self.rows.planes.nbytes + self.rows.weights.nbytes)


def _summarise(names: Sequence[str], options: TableOptions, frame: Any) -> Summary:
    with thread_limit(1):  # Dask shares out the cores
        table = open_table(frame, {}, None)
        return summarise(table, names, chunk_weights(table, options))


def _sample(sampler: Sampler, start: int, frame: Any) -> Any:
    return frame.take(sampler.positions(start, start + len(frame)) - start)


def _holding(options: TableOptions, units: np.ndarray, frame: Any) -> Any:
    table = open_table(frame, {}, None)
    return part_holding(table, chunk_weights(table, options), units).native


def _worked(shared: list[Callable[[Table, int], Result]], frame: Any, number: int) -> Result:
    with thread_limit(1):
        return shared[0](open_table(frame, {}, None), number)


def _pack(census: Census, options: TableOptions, frame: Any) -> Packed | None:
    if not len(frame):
        return None
    with thread_limit(1):
        table = open_table(frame, {}, None)
        weights = chunk_weights(table, options)
        return Packed(complete_codes(table, census.variables, weights), census.cards, weights)


def _count(request: tuple[np.ndarray, np.ndarray], packed: Packed | None) -> np.ndarray:
    return count_chunks([packed.rows] if packed else [], *request)


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    # Naming a task spares Dask from hashing its arguments.
    return delayed(function, name=f"cliquewise-{uuid4().hex}", pure=False)(*arguments)


def client_of(frame: Any) -> Any:
    """The client whose workers hold the frame's partitions, or None to leave the choice to Dask."""
    distributed = sys.modules.get("distributed")
    futures = distributed.futures_of(frame) if distributed else ()
    return next((future.client for future in futures if future.client), None)


def reduced(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    """A task that merges the parts' results on the workers, so that only one comes back."""
    while len(parts) > 1:
        parts = [task(merge, parts[at : at + _PARTS_A_MERGE]) for at in range(0, len(parts), _PARTS_A_MERGE)]
    return parts[0]


class PartitionSource(RemoteSource):
    def __init__(self, census: Census, unit: float, budget: int, packed: Sequence[Any], client: Any) -> None:
        super().__init__(census.cards, census.mass, unit, budget)
        self._packed = packed
        self._client = client

    def fetch(self, sets: Sequence[Members]) -> np.ndarray:
        arrays = padded(sets), table_ends(self.card_list, sets)
        request = delayed(arrays, name=f"cliquewise-{uuid4().hex}", traverse=False)
        total = reduced(sum, [task(_count, request, packed) for packed in self._packed])
        counts: np.ndarray = total.compute(optimize_graph=False, scheduler=self._client)
        self.trips += 1
        self.bytes_received += counts.nbytes
        return counts


class DaskTable(ChunkedTable):
    library = "pandas"
    where = "in Dask"
    remedy = "learn from frame.compute()"

    def __init__(self, frame: Any, options: TableOptions, budget: int) -> None:
        super().__init__(options, budget)
        refuse_file_options(options, "a Dask frame")
        self._client = client_of(frame)
        self._names = column_names(frame.columns)
        if tuple(frame.columns) != self._names:
            frame = frame.rename(columns=dict(zip(frame.columns, self._names)))
        self._partitions = frame[self.needed].to_delayed()
        self._sizes: list[tuple[int, float]] = []  # the rows and the weight of each partition, once they are tallied

    @property
    def names(self) -> Sequence[str]:
        return self._names

    @cached_property
    def _ends(self) -> list[int]:
        """The position of each partition's first row, and then the number of rows."""
        return [0, *accumulate(dask.compute(*(task(len, each) for each in self._partitions), scheduler=self._client))]

    @property
    def row_count(self) -> int:
        return self._ends[-1]

    def prefers_fetching(self) -> bool:
        return False

    def fetch(self, sampler: Sampler | None) -> tuple[Table, np.ndarray]:
        if sampler is None:
            self.require_room(_BYTES_A_FETCHED_CELL)
            parts = self._partitions
            positions = np.arange(self.row_count)
        else:
            parts = [task(partial(_sample, sampler, start), each) for start, each in zip(self._ends, self._partitions)]
            positions = np.concatenate([sampler.positions(start, stop) for start, stop in pairwise(self._ends)])
        return self._joined(parts), positions

    def rows_holding(self, units: np.ndarray, by_weight: bool) -> Table:
        sizes = [mass if by_weight else rows for rows, mass in self._sizes]
        options = self.options if by_weight else {}
        parts = []
        for start, size, partition in zip(accumulate(sizes, initial=0), sizes, self._partitions):
            within = units[(units >= start) & (units < start + size)] - int(start)
            parts.append(task(partial(_holding, options, within), partition))
        return self._joined(parts)

    def summed(self, work: Callable[[Table, int], Result]) -> Result:
        shared = delayed([work], name=f"cliquewise-{uuid4().hex}", traverse=False)  # it goes to each worker once
        parts = [task(_worked, shared, each, number) for number, each in enumerate(self._partitions)]
        total: Result = reduced(partial(reduce, add), parts).compute(optimize_graph=False, scheduler=self._client)
        return total

    def _joined(self, parts: Sequence[Any]) -> Table:
        from dask.dataframe.dispatch import concat

        frame = concat(list(dask.compute(*parts, scheduler=self._client)))  # it unites the parts' categories
        return open_table(frame.reindex(columns=self._names), {}, None)

    def census(self) -> Census:
        self.require_named_weights()
        work = partial(_summarise, self.tallied, self.options)
        merge = partial(merge_summaries, most_values=self.most_values)
        summaries = [task(work, each) for each in self._partitions]
        sizes = [task(attrgetter("rows", "mass"), each) for each in summaries]
        whole, *self._sizes = dask.compute(
            reduced(merge, summaries), *sizes, optimize_graph=False, scheduler=self._client
        )
        return self.settle(whole)

    def source(self, census: Census, unit: float) -> PartitionSource:
        work = partial(_pack, census, self.options)
        packed = dask.persist(
            *(task(work, each) for each in self._partitions), optimize_graph=False, scheduler=self._client
        )
        return PartitionSource(census, unit, self.budget, packed, self._client)
