"""What may leave of each column: its shared values as they are, and stand-ins for the rest."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from cliquewise.model.rarity import FEWEST_SUBJECTS, avoiding, blurred, is_rare, on_grid
from cliquewise.synthesis.columns import Column, nearest
from cliquewise.synthesis.subjects import Subjects

# In an exponential tail, the furthest subject lies about three times as far past the fifth as that does past the tenth.
_TAIL_REACH = 3.0
_CROWD_SHAKE = 3  # steps of the grid over which a rare value in a crowd is spread


def _is_scale(column: Column) -> bool:
    """Whether its labels are steps, or yes and no, among which a new one would make no sense."""
    if column.variable is None or column.labels is None:
        return False
    return column.variable.ordered or column.labels.dtype == pl.Boolean


class Margin:
    """Of one column. Each array has an entry for each of its distinct values."""

    def __init__(self, column: Column, subjects: Subjects, owners: Subjects | None = None, coded: bool = False) -> None:
        """`owners` are codes that determine the column and could be people: a value must have enough of those too."""
        self.column = column
        self._subjects = owners or subjects
        self.holders = subjects.holders(column)
        if owners is not None:
            self.holders = np.minimum(self.holders, owners.holders(column))
        self.traceable = self._subjects.traceable(column, self.holders)
        # Labels keep their positions through synthesis, and get their new names as the frame is made.
        self._has_names = column.is_label and (coded or not _is_scale(column))
        self.renamed = (self.traceable | coded) & self._has_names

    @cached_property
    def stand_ins(self) -> np.ndarray:
        """A rare step of a scale gives way to the nearest shared one, and a rare measurement to a blend."""
        points = self.column.distinct
        if self._has_names or not self.traceable.any():
            return points
        shared = points[~self.traceable]
        if self.column.is_discrete and shared.size:
            return np.asarray(shared[nearest(shared, points)])
        finite = np.isfinite(points)
        if self._subjects.count(np.isfinite(self.column.values)) < FEWEST_SUBJECTS:
            return np.where(self.traceable, np.nan, points)  # too few have any value for a blend to hide them
        holders = np.where(self.traceable, 1, FEWEST_SUBJECTS)[finite]
        blends = blurred(points[finite], holders, self.column.usual_step)
        blends = np.where(self.traceable[finite], self._tails_drawn_in(blends), blends)
        ends = points.clip(blends[0], blends[-1])
        stand_ins = np.where(self.traceable, ends, points)
        stand_ins[finite] = avoiding(blends, points[finite], self.traceable[finite], self.column.usual_step)
        return stand_ins

    def _tails_drawn_in(self, values: np.ndarray) -> np.ndarray:
        """So that a tail which is a few subjects' own, however many values they have, ends where the others lead."""
        ends = self._subjects.inner_range(self.column)
        inner_ends = self._subjects.inner_range(self.column, 2 * FEWEST_SUBJECTS)
        values = values.copy()
        for end, inner, beyond in zip(ends, inner_ends, (values < ends[0], values > ends[1])):
            reach = _TAIL_REACH * (end - inner)
            if beyond.any() and np.abs(values[beyond] - end).max() > abs(reach):
                steps = np.linspace(0, reach, np.count_nonzero(beyond) + 2)[1:-1]
                values[beyond] = on_grid(np.sort(end + steps), self.column.usual_step)
        return values

    @cached_property
    def _forbidden(self) -> np.ndarray:
        """All that are traceable, unless the grid is so full that a stand-in had to land on one."""
        return np.asarray(self.traceable & ~np.isin(self.column.distinct, self.stand_ins))

    @cached_property
    def safe_values(self) -> np.ndarray:
        """The stand-in of each real row."""
        return np.append(self.stand_ins, np.nan)[self.column.codes]

    @cached_property
    def _widths(self) -> np.ndarray:
        """Over which a draw of each is spread."""
        with np.errstate(invalid="ignore", over="ignore"):
            gaps = np.nan_to_num(np.diff(self.stand_ins), posinf=0)
        widths = np.minimum(np.append(gaps, 0), np.append(0, gaps))
        return np.where(self.traceable, widths, is_rare(self.holders) * _CROWD_SHAKE * self.column.usual_step)

    def draw(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A value like each of these distinct values, or a gap for the code after the last."""
        values = np.append(self.stand_ins, np.nan)[codes]
        if self.column.is_discrete:
            return values
        widths = np.append(self._widths, 0)[codes]
        moved = np.flatnonzero(widths)
        shaken = on_grid(values[moved] + widths[moved] * (rng.random(moved.size) - 0.5), self.column.usual_step)
        values[moved] = avoiding(shaken, self.column.distinct, self.traceable, self.column.usual_step)
        return values

    def reveals(self, values: np.ndarray) -> np.ndarray:
        """Which of these values are traceable ones of the real column."""
        if not self._forbidden.any():
            return np.zeros(values.size, bool)
        places = nearest(self.column.distinct, values)
        return np.asarray(self._forbidden[places] & (self.column.distinct[places] == values))

    def outside(self, values: np.ndarray) -> np.ndarray:
        """Which of these values lie past the ends of the stand-ins."""
        return np.asarray((values < self.stand_ins[0]) | (values > self.stand_ins[-1]))
