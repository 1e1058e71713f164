"""The rows that have all of some variables, with each variable as levels and their features."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cliquewise.data.design import Design
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.ranks import has_trend, level_features, normal_scores
from cliquewise.model.variable import Variable

_CURVES_OF_A_RATING = 4


@dataclass(frozen=True, eq=False)
class Levels:
    """A number's levels are its distinct values. The gaps' state, if there is one, comes last."""

    variable: Variable
    counts: np.ndarray

    @property
    def valued(self) -> int:
        return self.counts.size - (self.variable.states[-1] is None)

    @property
    def signed(self) -> bool:
        """Whether it has a direction."""
        return has_trend(self.variable) or self.valued == 2

    @cached_property
    def scores(self) -> np.ndarray:
        """0 for the gaps' state."""
        return np.append(normal_scores(self.counts[: self.valued]), np.zeros(self.counts.size - self.valued))

    @cached_property
    def features(self) -> np.ndarray:
        return level_features(self.variable, self.counts, 2 if self.variable.bins else _CURVES_OF_A_RATING)

    @cached_property
    def linear(self) -> np.ndarray:
        """What a partial correlation adjusts for."""
        return level_features(self.variable, self.counts, curves=0)


@dataclass(frozen=True, eq=False)
class Sample:
    columns: Sequence[Levels]  # a, b, and then the conditions
    codes: np.ndarray
    weights: np.ndarray  # without a design, how many rows each stands for
    design: Design | None

    @property
    def rows(self) -> float:
        return float(self.weights.size if self.design else self.weights.sum())

    def take(self, chosen: np.ndarray) -> Sample:
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Sample(
            self.columns, self.codes.take(rows, axis=1), self.weights[rows], self.design and self.design.take(rows)
        )

    def values(self, member: int, by_level: np.ndarray) -> np.ndarray:
        """(features, rows)."""
        return np.ascontiguousarray(by_level.T).take(self.codes[member], axis=1)

    def cells(self, members: Sequence[int]) -> tuple[np.ndarray, int]:
        """Each row's joint level of these members, numbered densely, and how many there are."""
        cells, count = np.zeros(self.weights.size, np.int64), 1
        for position, member in enumerate(members):
            cells, count = (
                cells * self.columns[member].counts.size + self.codes[member],
                count * self.columns[member].counts.size,
            )
            if count > 8 * cells.size:
                kinds, cells = np.unique(cells, return_inverse=True)
                count = kinds.size
            elif count > cells.size or position + 1 == len(members):
                numbers = np.cumsum(np.bincount(cells, minlength=count) > 0)
                cells, count = numbers[cells] - 1, int(numbers[-1])
        return cells, count

    def merged(self) -> Sample:
        """With equal rows as one, where that makes them much fewer."""
        if (
            self.design
            or math.prod(each.counts.size for each in self.columns if each.variable.bins) > self.weights.size
        ):
            return self
        cells, count = self.cells(range(len(self.columns)))
        holders = np.empty(count, np.int64)
        holders[cells] = np.arange(cells.size)
        return replace(self.take(holders), weights=np.bincount(cells, self.weights))

    def variances(self, terms: np.ndarray) -> np.ndarray:
        """Of the weighted sum of each row of `terms`, which has a mean of about zero."""
        return self.design.variances(terms * self.weights) if self.design else np.asarray(terms**2 @ self.weights)


class Samples:
    """Each column of a table is ranked once."""

    def __init__(self, table: EncodedTable) -> None:
        self._table, self._known = table, dict[int, tuple[Levels, np.ndarray]]()

    def _column(self, position: int) -> tuple[Levels, np.ndarray]:
        if position not in self._known:
            table, variable = self._table, self._table.variables[position]
            count, own = len(variable.states), table.codes[position]
            codes = own
            if variable.bins is not None:
                points = table.points[position]
                values, codes = np.unique(points, return_inverse=True)
                count = int(np.count_nonzero(values == values)) + (variable.states[-1] is None)
            codes = np.where(own == gap_code(own), -1, codes.astype(np.int32 if count > 127 else np.int8))
            counts = np.bincount(codes.astype(np.int64) + 1, table.weights, count + 1)[1 : count + 1]
            self._known[position] = Levels(variable, counts.astype(float)), codes
        return self._known[position]

    def of(self, members: Sequence[int], among: np.ndarray | bool = True) -> Sample:
        columns, codes = zip(*map(self._column, members))
        sample = Sample(columns, np.array(codes), self._table.row_weights, self._table.design)
        whole = (sample.codes.min(axis=0) >= 0) & (sample.weights > 0) & among
        return sample if whole.all() else sample.take(whole)


def sample_of_counts(variables: Sequence[Variable], table: np.ndarray) -> Sample:
    """For rows that are not in memory. A number's levels are then its bins."""
    axes = range(table.ndim)
    columns = [Levels(each, table.sum(axis=(*axes[:at], *axes[at + 1 :]))) for at, each in enumerate(variables)]
    return Sample(columns, np.array(np.nonzero(table)), table[table > 0], None)
