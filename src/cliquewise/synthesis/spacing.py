"""Turn away draws that lie nearest to one real row, or equal it too often. That undoes a mixture's lean to its rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cliquewise.model.rarity import is_rare
from cliquewise.synthesis.auditing.leaks import row_keys
from cliquewise.synthesis.auditing.neighbours import Distance, Search
from cliquewise.synthesis.auditing.samples import Sample
from cliquewise.synthesis.columns import LABEL, Cells, Column
from cliquewise.synthesis.subjects import Subjects

_TURNED_AWAY = 0.25  # of the draws: about what brings training rows and held-out ones equally near
_MOST_ROWS = 10_000  # of the real table; a mixture of more has no lean that can be measured
_MOST_COLUMNS = 100
# With fewer numbers, or more draws, the hollows that this leaves would show where the real rows lie.
_FEWEST_NUMBERS = 4
_MOST_DRAWS_A_ROW = 10
_ATOM_SHARE = 0.1  # of the rows
_CROWD_QUANTILES = (0.2, 0.4, 0.6, 0.8, 0.95)
PILOT_ROWS = 1500


def may_lean(columns: Sequence[Column]) -> bool:
    """Whether the table is small enough for its mixture to favour the real rows."""
    return 1 < len(columns) <= _MOST_COLUMNS and columns[0].values.size <= _MOST_ROWS


def needs_spacing(columns: Sequence[Column], draws: int) -> bool:
    numbers = sum(not column.is_discrete for column in columns)
    return numbers >= _FEWEST_NUMBERS and draws <= _MOST_DRAWS_A_ROW * columns[0].values.size


def _atoms(column: Column) -> np.ndarray:
    counts = np.bincount(column.codes)[: column.distinct.size]
    return np.asarray(column.distinct[counts >= _ATOM_SHARE * column.codes.size])


class Spacing:
    def __init__(self, columns: Sequence[Column], pilot: Cells) -> None:
        self._first = columns[0]
        self._search = Search(Distance(), columns, self._sample({column: column.values for column in columns}))
        self._atoms = {column: _atoms(column) for column in columns if not column.is_discrete}
        # Each count of zeros and gaps, and each degree of crowding, has a threshold of its own, and so keeps its share.
        ratios, crowds = self._ratios(pilot)
        self._crowd_cuts = np.quantile(crowds, _CROWD_QUANTILES)
        strata = self._strata(pilot, crowds)
        self._least = np.zeros((len(self._atoms) + 1) * (len(_CROWD_QUANTILES) + 1))
        for stratum in np.flatnonzero(np.bincount(strata) * _TURNED_AWAY >= 1):
            self._least[stratum] = np.quantile(ratios[strata == stratum], _TURNED_AWAY)

    def _strata(self, cells: Cells, crowds: np.ndarray) -> np.ndarray:
        shared = [np.isin(cells[column], atoms) | np.isnan(cells[column]) for column, atoms in self._atoms.items()]
        return np.asarray(np.sum(shared, axis=0) * (len(_CROWD_QUANTILES) + 1) + self._crowd_cuts.searchsorted(crowds))

    def _sample(self, cells: Cells) -> Sample:
        return Sample(cells, np.arange(len(cells[self._first])))

    def _ratios(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The distance to the nearest real row over that to a crowd of them, and the latter."""
        nearest, crowd = self._search.nearest(self._sample(cells)).T
        return np.where(crowd > 0, nearest / crowd.clip(1e-30), 1), crowd

    def keeps(self, cells: Cells) -> np.ndarray:
        """Which of these drawn rows to keep."""
        ratios, crowds = self._ratios(cells)
        return np.asarray(ratios >= self._least[self._strata(cells, crowds)])


class Copies:
    """In coarse columns, new rows equal rare real ones by chance. So do the draws that are kept, and no more often."""

    def __init__(self, columns: Sequence[Column], subjects: Subjects, pilot: Cells, rng: np.random.Generator) -> None:
        self._columns = columns
        self._rng = rng
        keys, codes = np.unique(row_keys({column: column.values for column in columns}, columns), return_inverse=True)
        holders = subjects.holders(Column("", codes.astype(float), LABEL))
        self._rare = keys[is_rare(holders)]
        others = holders[codes] - 1
        meeting = subjects.shares @ ((others > 0) & is_rare(others))
        chance_odds = (meeting + 1) / (subjects.shares.sum() - meeting + 1)
        copied = self._copied(pilot)
        self._kept_share = chance_odds * (np.count_nonzero(~copied) + 1) / (np.count_nonzero(copied) + 1)

    def _copied(self, cells: Cells) -> np.ndarray:
        return np.isin(row_keys(cells, self._columns), self._rare)

    def keeps(self, cells: Cells) -> np.ndarray:
        """Which of these drawn rows to keep, at random."""
        kept = self._rng.random(len(cells[self._columns[0]])) < self._kept_share
        return kept if kept.all() else kept | ~self._copied(cells)
