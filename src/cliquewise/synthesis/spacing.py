"""Turn away the draws that lie nearest to one real row. That undoes a small table's pull on its mixture."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cliquewise.synthesis.auditing.neighbours import Distance, Search
from cliquewise.synthesis.auditing.samples import Sample
from cliquewise.synthesis.columns import Cells, Column

_TURNED_AWAY = 0.1  # of the draws: about what brings training rows and held-out ones equally near
_MOST_ROWS = 10_000  # of the real table; a mixture of more has no lean that can be measured
_MOST_COLUMNS = 100
# With fewer numbers, or more draws, the hollows that this leaves would show where the real rows lie.
_FEWEST_NUMBERS = 4
_MOST_DRAWS_A_ROW = 10
_ATOM_SHARE = 0.1  # of the rows
PILOT_ROWS = 1500


def needs_spacing(columns: Sequence[Column], draws: int) -> bool:
    rows = columns[0].values.size
    numbers = sum(not column.is_discrete for column in columns)
    small = rows <= _MOST_ROWS and len(columns) <= _MOST_COLUMNS
    return small and numbers >= _FEWEST_NUMBERS and draws <= _MOST_DRAWS_A_ROW * rows


def _atoms(column: Column) -> np.ndarray:
    counts = np.bincount(column.codes)[: column.distinct.size]
    return np.asarray(column.distinct[counts >= _ATOM_SHARE * column.codes.size])


class Spacing:
    def __init__(self, columns: Sequence[Column], pilot: Cells) -> None:
        self._first = columns[0]
        self._search = Search(Distance(), columns, self._sample({column: column.values for column in columns}))
        self._atoms = {column: _atoms(column) for column in columns if not column.is_discrete}
        # Rows with more zeros and gaps lie closer together, so each count of them has a threshold of its own.
        ratios = self._ratios(pilot)
        counts = self._atom_counts(pilot)
        self._least = np.zeros(len(self._atoms) + 1)
        for count in np.flatnonzero(np.bincount(counts) * _TURNED_AWAY >= 1):
            self._least[count] = np.quantile(ratios[counts == count], _TURNED_AWAY)

    def _atom_counts(self, cells: Cells) -> np.ndarray:
        shared = [np.isin(cells[column], atoms) | np.isnan(cells[column]) for column, atoms in self._atoms.items()]
        return np.asarray(np.sum(shared, axis=0))

    def _sample(self, cells: Cells) -> Sample:
        return Sample(cells, np.arange(len(cells[self._first])))

    def _ratios(self, cells: Cells) -> np.ndarray:
        """The distance to the nearest real row, beside that to a crowd of them."""
        nearest, crowd = self._search.nearest(self._sample(cells)).T
        return np.where(crowd > 0, nearest / crowd.clip(1e-30), 1)

    def keeps(self, cells: Cells) -> np.ndarray:
        """Which of these drawn rows to keep."""
        return np.asarray(self._ratios(cells) >= self._least[self._atom_counts(cells)])
