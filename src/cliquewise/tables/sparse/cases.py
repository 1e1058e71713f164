"""A sparse table for a model that already exists."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cliquewise.data.encoded import EncodedTable, code_type, gap_code
from cliquewise.data.points import state_points
from cliquewise.errors import CliquewiseError, TooLargeError, listing, notify
from cliquewise.model.variable import Label, Variable
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.threads import spans
from cliquewise.tables.cases import Cases
from cliquewise.tables.frames.decode import frame_of
from cliquewise.tables.options import ReadOptions, gap_marks, role_columns
from cliquewise.tables.sparse.dense import dense_table
from cliquewise.tables.sparse.table import MOST_CELLS_AS_CODES, SparseTable
from cliquewise.tables.table import Table
from cliquewise.tables.weighting import read_weighting, read_weights, role_position

DenseReader = Callable[[Table, Sequence[Variable], ReadOptions], Cases]

_MOST_CELLS_AT_ONCE = 32 * MOST_CELLS_AS_CODES


@dataclass(frozen=True)
class SparseCases(Cases):
    _sparse: SparseTable
    _places: np.ndarray  # each column's variable, or -1
    _dense: Cases | None  # the columns that were read as those of any table are
    _dense_members: Sequence[int]  # their variables

    @property
    def absent(self) -> tuple[str, ...]:
        return ()

    @cached_property
    def unseen(self) -> np.ndarray:
        unseen = np.zeros(self.codes.shape, bool)
        if self._dense:
            unseen[self._dense_members] = self._dense.unseen
        return unseen

    @cached_property
    def log_pool_shares(self) -> dict[int, np.ndarray]:
        shares = self._dense.log_pool_shares if self._dense else {}
        return {self._dense_members[row]: logs for row, logs in shares.items()}

    def new_labels(self, row: int) -> list[Label]:
        if self._dense and row in self._dense_members:
            return self._dense.new_labels(self._dense_members.index(row))
        return []

    def cell(self, variable: int, row: int) -> Any:
        if self._dense and variable in self._dense_members:
            return self._dense.cell(self._dense_members.index(variable), row)
        return self.variables[variable].states[self.codes[variable, row]]

    def _role_table(self, options: Mapping[str, Any]) -> Table:
        roles = role_columns(options)
        for name, role in roles.items():
            role_position(self._sparse.items, name, role)
        return dense_table(self._sparse, memory_budget(None), list(roles))

    def weights(self, weights: Any) -> np.ndarray | None:
        return read_weights(self._role_table({"weights": weights}), weights, {})

    def weighted(self, options: Mapping[str, Any]) -> EncodedTable:
        weights, design = read_weighting(self._role_table(options), options)
        return replace(self.encoded, weights=weights, design=design)

    def like_the_table(self, values: np.ndarray) -> Any:
        matrix = np.where(self._places[:, None] >= 0, values[self._places], np.nan)
        if self._table.library == "numpy":
            return matrix.T
        return frame_of(dict(zip(self._sparse.items, matrix)), self.library)

    def filled(
        self,
        codes: np.ndarray,
        rng: np.random.Generator | None = None,
        points: Mapping[int, np.ndarray] | None = None,
        *,
        exact_text: bool = True,
    ) -> Any:
        """The table as a sparse matrix, with the gaps among its stored cells filled."""
        if self._sparse._others or self._sparse._levels:
            raise CliquewiseError("impute fills numbers in a sparse matrix. For the likeliest items, use recommend.")
        cells = self._sparse._matrix.tocoo(copy=True)
        members = self._places[cells.col]
        unknown = (self.codes[members, cells.row] == gap_code(self.codes)) & ~self.unseen[members, cells.row]
        gaps = (members >= 0) & (np.isnan(cells.data) | (unknown & np.isin(members, self._dense_members)))
        for member in np.unique(members[gaps]).tolist():
            entries = gaps & (members == member)
            rows = cells.row[entries]
            if points and member in points:
                values = points[member][rows]
            else:
                values = np.append(state_points(self.variables[member]), np.nan).take(codes[member, rows], mode="clip")
            if cells.dtype.kind != "f" and (np.floor(values) != values).any():
                cells = cells.astype(float)
            cells.data[entries] = values
        return sparse.csr_array(cells)


class SparseReader:
    """Looks each stored value up among its variable's states. The columns are matched once, for all the blocks.

    A column that needs more, as bins, marks of gaps and new values do, is made dense and given to `read_dense`.
    Baskets have no such column.
    """

    def __init__(
        self,
        table: SparseTable,
        variables: Sequence[Variable],
        options: ReadOptions | None = None,
        read_dense: DenseReader | None = None,
    ) -> None:
        self._table = table
        self._variables = tuple(variables)
        self._options = options or {}
        self._read_dense = None if table._others else read_dense
        self._code_type = code_type(max(len(variable.states) for variable in variables))
        self._gap = int(np.iinfo(self._code_type).max)
        self._places = _places(table, variables)
        self._unstored = np.full(len(variables), self._gap, self._code_type)  # each variable's code there
        self._odd_columns: set[int] = set()  # those that are always made dense
        if table._others == "absent":
            self._unstored[:] = [self._code(member, -1, 0) for member in range(len(variables))]
        for column in () if table._others else np.flatnonzero(self._places >= 0).tolist():
            member = self._places[column]
            variable = variables[member]
            self._unstored[member] = self._code(member, column, 0)
            marked = variable.spelling.na or gap_marks(self._options, variable.name)
            if variable.bins or variable.pooled or marked or self._unstored[member] == self._gap:
                self._odd_columns.add(column)

    def _code(self, member: int, column: int, value: Any) -> int:
        levels = self._table._levels and self._table._levels[column]
        labels: list[Any]
        if value != value:
            labels = [None]
        elif levels:
            labels = [levels[int(value)]]
        else:
            labels = [value, bool(value), int(value)] if value in (0, 1) else [value]
        states = map(self._variables[member].find, labels)
        return next((state for state in states if state is not None), self._gap)

    def read(self, rows: slice) -> SparseCases:
        part = self._table[rows]
        cells = part._matrix.tocoo()
        looked_up = self._places >= 0
        looked_up[list(self._odd_columns if self._read_dense else ())] = False
        kept = looked_up[cells.col]
        columns = cells.col[kept]
        values = cells.data[kept]
        stored_codes = self._stored_codes(columns, values)
        codes = np.repeat(self._unstored[:, None], len(part), axis=1)
        codes[self._places[columns], cells.row[kept]] = stored_codes

        unseen = (stored_codes == self._gap) & (values == values)
        odd = sorted(self._odd_columns.union(np.unique(columns[unseen]).tolist()))
        members = self._places[odd].tolist() if self._read_dense else []
        dense = None
        points = {}
        if odd and self._read_dense:
            variables = [self._variables[member] for member in members]
            table = dense_table(part, memory_budget(None), [part.items[column] for column in odd])
            table = replace(table, names=tuple(variable.name for variable in variables), named=True)
            dense = self._read_dense(table, variables, self._options)
            codes[members] = np.where(dense.codes == gap_code(dense.codes), self._code_type(self._gap), dense.codes)
            points = {members[row]: raw for row, raw in dense.encoded.raw_points.items()}
        elif unseen.any():
            notify(f"{unseen.sum():,} cells have values that the model has never seen, treated as unobserved.")
        keys = self._key_table(part, rows)
        return SparseCases(self._variables, codes, keys, {}, {}, points, part, self._places, dense, members)

    def _stored_codes(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The code of each stored cell. Each pair of a column and a value is looked up once."""
        distinct, index = np.unique(values, return_inverse=True)
        size = max(distinct.size, 1)
        pairs, index = np.unique(columns.astype(np.int64) * size + index, return_inverse=True)
        found = [
            self._code(self._places[column], column, distinct[at].item()) for column, at in zip(*np.divmod(pairs, size))
        ]
        return np.asarray(np.array(found, self._code_type)[index])

    def _key_table(self, part: SparseTable, rows: slice) -> Table:
        """What results stand beside: the rows' index, names or numbers."""
        native: Any
        if part._library == "numpy":
            native = np.empty((len(part), 0))
        elif part._library == "pandas":
            native = frame_of({}, "pandas").reindex(part._keys)
        else:
            keys = np.arange(len(self._table))[rows] + 1 if part._keys is None else part._keys
            native = pl.DataFrame({"basket" if part._others else "row": pl.Series(keys)})
        return Table(native, part._library, tuple(getattr(native, "columns", ())), weights=part._weights)

    @property
    def _block_rows(self) -> int:
        return max(MOST_CELLS_AS_CODES // 2 // len(self._variables), 1)

    @property
    def has_blocks(self) -> bool:
        """Whether there is more than one."""
        return len(self._table) > self._block_rows

    def blocks(self) -> Iterator[SparseCases]:
        return (self.read(slice(*span)) for span in spans(len(self._table), self._block_rows) or [(0, 0)])

    def whole(self) -> SparseCases:
        if len(self._table) * len(self._variables) > _MOST_CELLS_AT_ONCE:
            raise TooLargeError(f"This needs a byte for each cell of {self._table}. Give fewer rows.")
        return self.read(slice(None))


def _places(table: SparseTable, variables: Sequence[Variable]) -> np.ndarray:
    """Each column's variable, or -1. The columns of a matrix go in order, unless the model has their names."""
    positions = {variable.name: at for at, variable in enumerate(variables)}
    places = np.array([positions.get(name, -1) for name in table.items], np.int64)
    if table._others:
        if new := [name for name in table.items if name not in positions]:
            subject = "that item was" if len(new) == 1 else "those items were"
            notify(f"The model has never seen {listing(new, 4)}, so {subject} passed over.")
    elif (places < 0).all():
        if table._library != "numpy" or len(table.items) != len(variables):
            raise CliquewiseError(f"No column of the table is in the model, which has {listing(positions, 6)}.")
        return np.arange(len(variables))
    return places
