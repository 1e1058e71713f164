"""A real column as synthesis and the audit see it: one float a row, whatever its type."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from cliquewise.model.rarity import on_grid
from cliquewise.model.variable import Variable
from cliquewise.tables.frames.decode import points_series
from cliquewise.tables.limits import FEW_VALUES, are_few_numbers
from cliquewise.tables.schema.profiles import column_grain

LABEL = "label"
MOMENTS = ("date", "datetime")
_MOSTLY = 0.65  # of the distinct values; by chance, a tenth of them keep a step that is ten times as coarse
EXACT_INTEGERS = 2**53  # that a float holds
DIGIT_FORMATS = ("%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%d%m%Y", "%m%d%Y", "%y%m%d")
_FIRST_YEAR = 1500


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: np.ndarray  # each row's point on the line, or the position of its label; NaN for a gap
    kind: str = "number"  # a kind of bins, or LABEL
    labels: pl.Series | None = None  # None for a number, and for labels that only a regularity uses
    variable: Variable | None = None  # as the table was read; None for a column that is not the table's own
    as_digits: str = ""  # for moments that are written as whole numbers, such as 20210131: their format

    @property
    def is_label(self) -> bool:
        return self.kind == LABEL

    @cached_property
    def known(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.values))

    @cached_property
    def distinct(self) -> np.ndarray:
        """The values that occur, in order."""
        return np.unique(self.values[self.known])

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's position among the distinct values. A gap comes after them all."""
        return np.searchsorted(self.distinct, self.values)

    @cached_property
    def grain(self) -> float:
        """The step of which every value is a multiple, or 0."""
        finite = self.distinct[np.isfinite(self.distinct)]
        return column_grain(finite, self.kind) if finite.size else 0.0

    @cached_property
    def usual_step(self) -> float:
        """The coarsest decimal step that most values keep, as ages keep whole years but for a few; else the grain."""
        finite = self.distinct[np.isfinite(self.distinct)]
        if self.kind != "number" or not self.grain or finite.size <= FEW_VALUES:
            return self.grain
        steps = 10.0 ** np.arange(np.floor(np.log10(self.grain)) + 1, np.log10(np.ptp(finite)))
        kept = [step for step in steps.tolist() if np.mean(on_grid(finite, step) == finite) >= _MOSTLY]
        return max([self.grain, *kept])

    @cached_property
    def is_discrete(self) -> bool:
        """Whether a model takes its values as states: labels, and numbers with few values."""
        if self.is_label or np.count_nonzero(np.isfinite(self.distinct)) < 2:
            return True
        if self.variable is not None and not self.as_digits:
            return self.variable.bins is None
        return are_few_numbers(self.distinct.size, self.values.size)

    @cached_property
    def is_quantity(self) -> bool:
        """Whether arithmetic on it has a meaning."""
        return not self.is_label and self.distinct.size > 1 and bool(np.isfinite(self.distinct).all())

    def places(self, values: np.ndarray) -> np.ndarray:
        """As `codes`, for any values: the position of the nearest distinct one."""
        return np.where(np.isnan(values), self.distinct.size, nearest(self.distinct, values))

    def series(self, values: np.ndarray) -> pl.Series:
        """These values as the labels, numbers or moments that they stand for."""
        if self.labels is not None:
            return self.labels.gather(pl.Series(values, nan_to_null=True).cast(pl.UInt32))
        return points_series(values, self.kind, self._is_whole and not (np.floor(values) < values).any())

    @cached_property
    def _is_whole(self) -> bool:
        small = (np.abs(self.distinct) < EXACT_INTEGERS).all()
        return bool(small and (np.floor(self.distinct) == self.distinct).all())


Cells = dict[Column, np.ndarray]  # rows that were drawn, as the `values` of each column


def taken(cells: Cells, rows: np.ndarray) -> Cells:
    return {column: values[rows] for column, values in cells.items()}


def nearest(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the position of the nearest of some points that are in order."""
    if points.size < 2:
        return np.zeros(len(values), np.int64)
    above = np.searchsorted(points, values).clip(1, points.size - 1)
    with np.errstate(invalid="ignore", over="ignore"):
        return above - ((values - points[above - 1] <= points[above] - values) | (values == points[above - 1]))


def moments_of_digits(numbers: np.ndarray, form: str) -> np.ndarray:
    """The points of moments such as 20210131, in a format of `strftime`. NaN for a number that is none."""
    width = len(datetime(2000, 1, 1).strftime(form))
    plausible = (numbers >= 10 ** (width - 2)) & (numbers < 10**width) & (np.floor(numbers) == numbers)
    texts = pl.Series(np.where(plausible, numbers, 0).astype(np.int64)).cast(pl.String).str.zfill(width)
    moments = texts.str.to_datetime(form, time_unit="ms", strict=False)
    seconds = moments.dt.epoch("s").cast(pl.Float64).to_numpy()
    return np.where((moments.dt.year() >= _FIRST_YEAR).fill_null(False).to_numpy(), seconds, np.nan)


def are_written_as(column: Column, form: str) -> bool:
    """Whether all of a column's numbers are moments in that format. Its ends rule most columns out."""
    return not any(
        np.isnan(moments_of_digits(each, form)).any() for each in (column.distinct[[0, -1]], column.distinct)
    )
