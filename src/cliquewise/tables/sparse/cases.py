"""A sparse table for a model that already exists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cliquewise.data.encoded import code_type, gap_code
from cliquewise.data.points import RawPoints, state_points
from cliquewise.errors import CliquewiseError, TooLargeError, listing, notify
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import spans
from cliquewise.tables.cases import Cases
from cliquewise.tables.frames.decode import frame_of
from cliquewise.tables.sparse.table import MOST_CELLS_AS_CODES, SparseTable
from cliquewise.tables.table import Table


@dataclass(frozen=True)
class SparseCases(Cases):
    _sparse: SparseTable
    _places: np.ndarray  # each column's variable, or -1

    @property
    def absent(self) -> tuple[str, ...]:
        return ()

    @cached_property
    def unseen(self) -> np.ndarray:
        return np.zeros(self.codes.shape, bool)

    def cell(self, variable: int, row: int) -> Any:
        return self.variables[variable].states[self.codes[variable, row]]

    def like_the_table(self, values: np.ndarray) -> Any:
        matrix = np.where(self._places[:, None] >= 0, values[self._places], np.nan)
        return (
            matrix.T
            if self._table.library == "numpy"
            else frame_of(dict(zip(self._sparse.items, matrix)), self.library)
        )

    def filled(
        self,
        codes: np.ndarray,
        rng: np.random.Generator | None = None,
        points: Mapping[int, np.ndarray] | None = None,
        *,
        exact_text: bool = True,
    ) -> Any:
        """As a sparse matrix."""
        if self._sparse._others or self._sparse._levels:
            raise CliquewiseError("impute fills numbers in a sparse matrix. For the likeliest items, use recommend.")
        cells = self._sparse._matrix.tocoo(copy=True)
        for at in np.flatnonzero((cells.data != cells.data) & (self._places[cells.col] >= 0)):
            member, row = self._places[cells.col[at]], cells.row[at]
            known = (points or {}).get(member)
            cells.data[at] = (
                np.append(state_points(self.variables[member]), np.nan).take(codes[member, row], mode="clip")
                if known is None
                else known[row]
            )
        return sparse.csr_array(cells)


class SparseReader:
    """The columns are matched once, for all the blocks."""

    def __init__(self, table: SparseTable, variables: Sequence[Variable]) -> None:
        self._table, self._variables, self._kind = (
            table,
            tuple(variables),
            code_type(max(len(each.states) for each in variables)),
        )
        positions, self._gap = {each.name: at for at, each in enumerate(variables)}, int(np.iinfo(self._kind).max)
        self._places = np.array([positions.get(name, -1) for name in table.items], np.int64)
        if table._library == "numpy" and (self._places < 0).all() and len(table.items) == len(variables):
            self._places = np.arange(len(variables))
        if table._others and (new := [name for name in table.items if name not in positions]):
            notify(
                f"The model has never seen {listing(new, 4)}, so "
                f"{'that item was' if len(new) == 1 else 'those items were'} passed over."
            )
        elif (self._places < 0).all() and not table._others:
            raise CliquewiseError(f"No column of the table is in the model, which has {listing(positions, 6)}.")
        self._usual = np.full(len(variables), self._gap, self._kind)
        for member in range(len(variables)) if table._others == "absent" else ():
            self._usual[member] = self._code(member, -1, 0)
        for column in np.flatnonzero(self._places >= 0).tolist() if not table._others else ():
            self._usual[self._places[column]] = self._code(self._places[column], column, 0)

    def _code(self, member: int, column: int, value: Any) -> int:
        variable, levels = self._variables[member], self._table._levels and self._table._levels[column]
        readings = (
            [None]
            if value != value
            else [levels[int(value)]]
            if levels
            else [value, bool(value) if value in (0, 1) else value, int(value) if value in (0, 1) else value]
        )
        return next((state for reading in readings if (state := variable.find(reading)) is not None), self._gap)

    def read(self, rows: slice) -> SparseCases:
        part = self._table[rows]
        cells = part._matrix.tocoo()
        known = self._places[cells.col] >= 0
        columns, places, values = cells.col[known], cells.row[known], cells.data[known]
        distinct, index = np.unique(values, return_inverse=True)
        pairs, index = np.unique(columns.astype(np.int64) * max(distinct.size, 1) + index, return_inverse=True)
        found = [
            self._code(self._places[column], column, distinct[at].item())
            for column, at in zip(*np.divmod(pairs, max(distinct.size, 1)))
        ]
        codes = np.repeat(self._usual[:, None], len(part), axis=1)
        codes[self._places[columns], places] = np.array(found, self._kind)[index]
        if unseen := np.count_nonzero((codes[self._places[columns], places] == gap_code(codes)) & (values == values)):
            notify(f"{unseen:,} cells have values that the model has never seen, treated as unobserved.")
        points = {}
        for column, member in enumerate(self._places.tolist()):
            if member >= 0 and self._variables[member].bins:
                points[member] = RawPoints(np.bincount(places[columns == column], values[columns == column], len(part)))
        keys = pl.Series(
            np.arange(len(self._table))[rows] + 1 if part._keys is None or part._library == "pandas" else part._keys
        )
        native: Any = (
            np.empty((len(part), 0))
            if part._library == "numpy"
            else pl.DataFrame({"basket" if part._others else "row": keys})
        )
        native = frame_of({}, "pandas").reindex(part._keys) if part._library == "pandas" else native
        table = Table(native, part._library, tuple(getattr(native, "columns", ())), weights=part._weights)
        return SparseCases(self._variables, codes, table, {}, {}, points, part, self._places)

    def blocks(self) -> Iterator[SparseCases]:
        size = max(MOST_CELLS_AS_CODES // 2 // len(self._variables), 1)
        return (self.read(slice(*span)) for span in spans(len(self._table), size) or [(0, 0)])

    def whole(self) -> SparseCases:
        if len(self._table) * len(self._variables) > 32 * MOST_CELLS_AS_CODES:
            raise TooLargeError(f"This needs a byte for each cell of {self._table}. Give fewer rows.")
        return self.read(slice(None))
