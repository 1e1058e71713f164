"""Any sparse input as one kind of thing."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.tables.limits import check_width

MOST_CELLS_AS_CODES = 32_000_000  # a smaller table is held as a byte for each cell, like any other


@dataclass(frozen=True, eq=False, repr=False)
class SparseTable:
    """A table of which only some cells are stored. Make one of items with `baskets`."""

    _matrix: Any  # compressed sparse rows. A stored NaN is a gap
    _names: tuple[str, ...]
    _library: str = "numpy"  # of results
    _others: str = ""  # for baskets, what an item that is not listed is: "absent" or "unknown"
    _keys: Any = None  # each basket's own name, or a frame's index
    _levels: tuple[tuple[str, ...] | None, ...] = ()  # where a column's values are positions among labels
    _weights: np.ndarray | None = None

    @property
    def items(self) -> tuple[str, ...]:
        """The names of the columns."""
        return self._names

    def __len__(self) -> int:
        return int(self._matrix.shape[0])

    def __getitem__(self, rows: Any) -> SparseTable:
        """Some of the rows, by a slice, by positions or by a mask."""
        rows = np.atleast_1d(np.arange(len(self))[rows])
        keys, weights = (None if each is None else each[rows] for each in (self._keys, self._weights))
        return replace(self, _matrix=self._matrix[rows], _keys=keys, _weights=weights)

    def __repr__(self) -> str:
        rows, columns = ("baskets", "items") if self._others else ("rows", "columns")
        return f"{len(self):,} {rows} of {len(self._names):,} {columns}"


def _canonical(matrix: Any) -> Any:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise CliquewiseError(
            f"A sparse table must have 2 dimensions and real numbers, not {matrix.ndim} and {matrix.dtype}."
        )
    check_width(matrix.shape[1])
    rows = matrix.tocsr()
    if not rows.has_canonical_format or not rows.data.all():
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows


def as_sparse(data: Any) -> SparseTable | None:
    """None for any other kind of data."""
    if isinstance(data, SparseTable):
        return data
    scipy = sys.modules.get("scipy.sparse")
    if scipy and scipy.issparse(data):
        rows = _canonical(data)
        return SparseTable(rows, tuple(f"x{position}" for position in range(rows.shape[1])))
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame) and _is_one_matrix(set(data.dtypes)):
        return SparseTable(_canonical(data.sparse.to_coo()), tuple(map(str, data.columns)), "pandas", _keys=data.index)
    return None


def _is_one_matrix(dtypes: set[Any]) -> bool:
    """Whether all columns leave out their zeros, and are flags or else numbers. Other frames are read as dense."""
    if not dtypes or not all(isinstance(dtype, sys.modules["pandas"].SparseDtype) for dtype in dtypes):
        return False
    kinds = {dtype.subtype.kind for dtype in dtypes}
    return (kinds == {"b"} or kinds <= set("iuf")) and all(dtype.fill_value == 0 for dtype in dtypes)
