"""A synthetic cell is the cell of a real row, its donor, so that it has the column's own type and spelling.

A number's donor is the row of the same rank, which gives the column its own shape: its tails and its shared values.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cliquewise.data.encoded import EncodedTable
from cliquewise.inference.mixture.cases import Scored
from cliquewise.model.mixture import ORDINARY, Classes


@dataclass(eq=False)
class Draft:
    """Synthetic rows, before they are a frame."""

    donors: np.ndarray  # (variables, rows)
    points: dict[int, np.ndarray]
    defined: dict[str, pl.Series] = field(default_factory=dict)  # by a rule; null where the drawn cell stays

    def __len__(self) -> int:
        return int(self.donors.shape[1])

    def take(self, rows: np.ndarray) -> Draft:
        points, defined = (
            {at: own[rows] for at, own in self.points.items()},
            {name: own[rows] for name, own in self.defined.items()},
        )
        return Draft(self.donors[:, rows], points, defined)


class Donors:
    def __init__(self, table: EncodedTable, classes: Classes, real: Scored, pilot: Scored) -> None:
        """`pilot` is a large draw, from which the rank of a drawn score is read."""
        self._classes, self.real_points = classes, {position: table.points[position] for position in classes.scales}
        self._orders, self._reached, self._bounds, self._pilot, self._room = [], [], [], {}, {}
        for position, (levels, count) in enumerate(zip(real.levels.T, classes.levels)):
            order = np.lexsort((self.real_points.get(position, levels), levels))
            reached = np.cumsum([0, *table.row_weights[order]])
            self._orders.append(order)
            self._reached.append(reached)
            self._bounds.append(reached[np.searchsorted(levels[order], np.arange(count + 1))])
        for number, (position, points) in enumerate(self.real_points.items()):
            self._pilot[position] = np.sort(pilot.scores[pilot.levels[:, position] == ORDINARY, number])
            values, places, counts = np.unique(points, return_inverse=True, return_counts=True)
            with np.errstate(invalid="ignore"):
                gaps = np.nan_to_num(np.diff(values), posinf=0)
            # A value that only one row has is moved a little, unless such values are themselves the exception.
            room = np.minimum(np.append(gaps, 0), np.append(0, gaps)) * (counts == 1)
            self._room[position] = (room * ((counts == 1).sum() > 0.05 * points.size))[places]

    def nearest(self, position: int, point: float) -> int:
        return int(np.nanargmin(np.abs(self.real_points[position] - point)))

    def draft(self, rows: Scored, unmoved: set[int], rng: np.random.Generator) -> tuple[Draft, np.ndarray]:
        """Also which rows have a donor for every cell: a declared level that no row has gives none."""
        donors, points, whole = np.empty(rows.levels.T.shape, np.int64), {}, np.ones(len(rows), bool)
        numbers = {position: number for number, position in enumerate(self._classes.scales)}
        for position, (levels, bounds) in enumerate(zip(rows.levels.T, self._bounds)):
            shares = rng.random(len(rows))
            if position in numbers:
                ranks = (np.searchsorted(self._pilot[position], rows.scores[:, numbers[position]]) + shares) / (
                    self._pilot[position].size + 1
                )
                shares = np.where(levels == ORDINARY, ranks, shares)
            low, high = bounds[levels], bounds[levels + 1]
            places = np.searchsorted(self._reached[position], low + shares * (high - low), "right") - 1
            donors[position], whole = self._orders[position].take(places, mode="clip"), whole & (low < high)
            if position in numbers:
                values, room = self.real_points[position][donors[position]], self._room[position][donors[position]]
                moved = self._classes.scales[position].bins.rounded(values + room * (rng.random(len(rows)) - 0.5))
                points[position] = values if position in unmoved else np.where(room > 0, moved, values)
        return Draft(donors, points), whole
