"""Whose rows they are. Rarity counts subjects, so that one person's many rows hide no one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquewise.model.rarity import FEWEST_SUBJECTS, is_rare
from cliquewise.synthesis.columns import Column

_CROWD_STEPS = 2  # of a grid, on each side of a value
_SLIPS = 0.05  # of the changes that chance would give: a constant with a few typing errors is still one


@dataclass(frozen=True, eq=False)
class Subjects:
    of_rows: np.ndarray  # numbered from 0
    repeats: np.ndarray  # how many people each stands for: more than 1 only in a table of counts
    name: str | None = None  # of the column that says so; None where each row is its own subject

    @classmethod
    def one_a_row(cls, repeats: np.ndarray) -> Subjects:
        return cls(np.arange(repeats.size), repeats)

    @classmethod
    def named_by(cls, column: Column) -> Subjects:
        """A row with a gap there is a subject of its own."""
        of_rows = np.where(column.known, column.codes, column.distinct.size + np.cumsum(~column.known) - 1)
        return cls(of_rows, np.ones(of_rows.max() + 1), column.name)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The rows of each."""
        return np.bincount(self.of_rows)

    @property
    def have_several_rows(self) -> bool:
        return self.sizes.size < self.of_rows.size

    @cached_property
    def shares(self) -> np.ndarray:
        """How much of a person each row is."""
        return np.asarray((self.repeats / self.sizes)[self.of_rows])

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of rows that follow each other in one subject."""
        order = np.argsort(self.of_rows, kind="stable")
        same = np.diff(self.of_rows[order]) == 0
        return order[:-1][same], order[1:][same]

    def firsts(self, codes: np.ndarray) -> np.ndarray:
        """One row for each subject and code that go together."""
        if not self.have_several_rows:
            return np.arange(codes.size)
        return np.unique(codes * self.sizes.size + self.of_rows, return_index=True)[1]

    def count(self, rows: np.ndarray) -> float:
        """The people among the rows where this mask is true."""
        return float(self.repeats[np.unique(self.of_rows[rows])].sum())

    def holders(self, column: Column) -> np.ndarray:
        """How many people have each distinct value."""
        rows = self.firsts(column.codes)
        # Counts that repeat a measurement are more likely sampling weights than so many people who are alike.
        repeats = self.repeats[self.of_rows[rows]] if column.is_discrete else None
        return np.bincount(column.codes[rows], repeats, column.distinct.size + 1)[:-1]

    def inner_range(self, column: Column, count: int = FEWEST_SUBJECTS) -> tuple[float, float]:
        """The lowest and the highest value that `count` subjects reach."""
        rows = np.flatnonzero(np.isfinite(column.values))
        rows = rows[np.argsort(column.values[rows], kind="stable")]
        ends = []
        for order in (rows, rows[::-1]):
            arrivals = np.sort(np.unique(self.of_rows[order], return_index=True)[1])
            ends.append(float(column.values[order[arrivals[:count][-1]]]))
        return min(ends), max(ends)

    def traceable(self, column: Column, holders: np.ndarray) -> np.ndarray:
        """Which distinct values could be traced to their holders: the rare ones, but for those in a crowd.

        Where enough subjects lie within two steps of a grid, any draw would hit a value, and a hole would betray it.
        """
        rare = is_rare(holders)
        if column.is_discrete or not column.usual_step or not rare.any():
            return rare
        points = column.distinct
        reach = (_CROWD_STEPS + 0.5) * column.usual_step
        reached = np.append(0, np.cumsum(holders))
        around = reached[np.searchsorted(points, points + reach, "right")]
        around = around - reached[np.searchsorted(points, points - reach)]
        low, high = self.inner_range(column)
        return np.asarray(rare & (is_rare(around) | (points < low) | (points > high)))

    def surprise_of_constancy(self, column: Column) -> float:
        """How often the column would change within subjects by chance, if it all but never does; otherwise 0."""
        before, after = self._neighbours
        shares = np.bincount(column.codes) / column.codes.size
        expected = before.size * (1 - shares @ shares)
        changes = np.count_nonzero(column.codes[before] != column.codes[after])
        return float(expected * (changes <= _SLIPS * expected))

    def is_constant(self, column: Column) -> bool:
        return self.surprise_of_constancy(column) > 0
