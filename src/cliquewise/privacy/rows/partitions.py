"""Private rows that stay on Dask's workers. Only each column's distinct values, and counts, leave them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
import polars as pl

from cliquewise.data.source import Source
from cliquewise.model.variable import Variable
from cliquewise.privacy.cells import Stored, View
from cliquewise.privacy.rows.frames import as_texts, pandas_columns
from cliquewise.privacy.rows.held import Cells, capped, tally_of, view_codes
from cliquewise.runtime.text import unused_name
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.remote.census import Census
from cliquewise.tables.remote.partitions import Packed, PartitionSource, client_of, task
from cliquewise.tables.table import column_names


def _with_owners(subject: str, owner: str, frame: Any) -> Any:
    """With the subject as text, which is the same whatever type a partition has for it."""
    owners = as_texts(frame[subject].tolist()).to_list()
    return frame.assign(**{owner: np.array(owners, object)}).astype({owner: "string"})


def _cells(names: Sequence[str], owner: str | None, most: int, frame: Any) -> Cells:
    cells = {stored.name: series for stored, series in pandas_columns(frame)}
    wanted = {name: cells[name] for name in names}
    return wanted if owner is None else capped(wanted, cells[owner], most)


def _tally(name: str, cells: Cells) -> tuple[pl.Series, np.ndarray]:
    return tally_of(cells[name])


def _pack(views: Sequence[View], cells: Cells) -> Packed | None:
    with thread_limit(1):  # Dask shares out the cores
        codes = view_codes(cells, views)
        return Packed(codes, [view.size for view in views], None) if codes.size else None


class DaskRows:
    library = "pandas"

    def __init__(self, frame: Any, budget: int) -> None:
        self._client = client_of(frame)
        self._budget = budget
        self._frame = frame.rename(columns=dict(zip(frame.columns, column_names(frame.columns))))
        self._parts: Sequence[Any] = ()
        self.columns = [self._stated(stored) for stored, _ in pandas_columns(self._frame._meta)]

    def _stated(self, stored: Stored) -> Stored:
        """Where Dask does not know a column's levels, it lists a made-up one."""
        column = self._frame[stored.name]
        return replace(stored, levels=()) if column.dtype.name == "category" and not column.cat.known else stored

    def _persisted(self, tasks: Sequence[Any]) -> Sequence[Any]:
        return dask.persist(*tasks, optimize_graph=False, scheduler=self._client)

    def keep(self, names: Sequence[str], subject: str | None, most: int) -> None:
        owner = None
        frame = self._frame[list(names)]
        if subject is not None:
            owner = unused_name("owner", [*names, subject])
            owned = self._frame[[*names, subject]].map_partitions(partial(_with_owners, subject, owner))
            frame = owned[[*names, owner]].shuffle(on=owner, shuffle_method="tasks")
        self._parts = self._persisted([task(partial(_cells, names, owner, most), each) for each in frame.to_delayed()])

    def tally(self, name: str) -> tuple[pl.Series, np.ndarray]:
        tasks = [task(partial(_tally, name), part) for part in self._parts]
        cells, counts = zip(*dask.compute(*tasks, optimize_graph=False, scheduler=self._client))
        if len({each.dtype for each in cells}) > 1:  # partitions need not have the type that the frame states
            cells = tuple(as_texts(each.to_list()) for each in cells)
        return pl.concat(cells), np.concatenate(counts)

    def source(self, views: Sequence[View], rows: int) -> Source:
        variables = tuple(Variable(view.name, tuple(range(view.size))) for view in views)
        census = Census(variables, (), rows, float(rows), False)
        packed = self._persisted([task(partial(_pack, views), part) for part in self._parts])
        return PartitionSource(census, 1.0, self._budget, packed, self._client)
