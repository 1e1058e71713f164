"""How near rows lie to each other, by two measures, and each row's nearest subjects. It is all brute force."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.runtime.threads import Result, parallel_map, spans
from cliquewise.synthesis.auditing.samples import Sample
from cliquewise.synthesis.columns import Column

_PAIRS_A_BLOCK = 2**17  # that stay in the cache
_FURTHEST = 1e6  # deviations
_GRADES = 400  # that a number is cut into, by rank
_KEPT_SHARE = 0.5  # of a leaked row's cells, that are taken to be near the real ones


class Measure(Protocol):
    """A sum of costs, one for each column. Lower is nearer."""

    def prepared(self, column: Column, values: np.ndarray) -> np.ndarray: ...

    def costs(self, column: Column, probes: np.ndarray, among: np.ndarray) -> np.ndarray:
        """For prepared values: (probes, among), in single precision."""


class Distance:
    """The sum of the absolute differences of standardised numbers, of their gaps, and of label indicators."""

    def prepared(self, column: Column, values: np.ndarray) -> np.ndarray:
        if column.is_label:
            return np.nan_to_num(values, nan=-2).astype(np.int32)[None]
        finite = column.values[np.isfinite(column.values)]
        size = np.abs(finite).max(initial=0) or 1
        centre, spread = (np.mean(finite / size), np.std(finite / size)) if finite.size else (0, 1)
        with np.errstate(over="ignore"):
            standard = np.nan_to_num((values / size - centre) / (spread or 1)).clip(-_FURTHEST, _FURTHEST)
        return np.array([standard] if column.known.all() else [standard, np.isnan(values)], np.float32)

    def costs(self, column: Column, probes: np.ndarray, among: np.ndarray) -> np.ndarray:
        if column.is_label:
            return np.asarray((probes[0, :, None] != among[0]) * np.float32(2))
        costs = np.abs(probes[0, :, None] - among[0])
        if len(probes) > 1:
            costs += probes[1, :, None] != among[1]
        return np.asarray(costs)


class Linkage:
    """Minus the evidence that two rows are one record: each column counts by how seldom rows agree so closely.

    This is the weight of Fellegi and Sunter (1969). Unlike a distance, it sees a row of which only a part is copied.
    """

    def __init__(self) -> None:
        self._grades: dict[Column, tuple[np.ndarray, np.ndarray]] = {}

    def _graded(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """The first value of each grade, and the share of the rows before each grade, a gap, and a new label."""
        if column not in self._grades:
            firsts = column.distinct
            if not column.is_discrete:
                # A grade holds several rows, or a new row would share one where a real row never does.
                rows = max(column.known.sum() // _GRADES + 1, FEWEST_SUBJECTS)
                firsts = np.unique(np.sort(column.values[column.known])[::rows])
            counts = np.bincount(_grades_of(column, firsts, column.values), minlength=firsts.size + 2) + 0.5
            self._grades[column] = firsts, (np.append(0, np.cumsum(counts)) / counts.sum()).astype(np.float32)
        return self._grades[column]

    def prepared(self, column: Column, values: np.ndarray) -> np.ndarray:
        return _grades_of(column, self._graded(column)[0], values)[None]

    def shares(self, column: Column, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For two grades, the share of the real rows that agree with one as closely as the other does."""
        firsts, reached = self._graded(column)
        low, high = np.minimum(first, second), np.maximum(first, second)
        comparable = (low == high) if column.is_label else (low == high) | (high < firsts.size)
        return np.where(comparable & (high <= firsts.size), reached[high + 1] - reached[low], np.float32(1))

    def costs(self, column: Column, probes: np.ndarray, among: np.ndarray) -> np.ndarray:
        every_grade = np.arange(self._graded(column)[0].size + 2)
        costs = -np.log(1 - _KEPT_SHARE + _KEPT_SHARE / self.shares(column, probes[0, :, None], every_grade))
        return np.asarray(costs.take(among[0], axis=1))


def _grades_of(column: Column, firsts: np.ndarray, values: np.ndarray) -> np.ndarray:
    grades = (np.searchsorted(firsts, values, "right") - 1).clip(0)
    if column.is_label:
        grades[~np.isin(values, firsts)] = firsts.size + 1
    return np.where(np.isnan(values), firsts.size, grades)


class Search:
    """Among the rows of one sample, which it sorts by subject."""

    def __init__(self, measure: Measure, columns: Sequence[Column], among: Sample) -> None:
        self._measure = measure
        self._columns = columns
        self.among = among.take(np.argsort(among.subjects, kind="stable"))
        self._prepared = [measure.prepared(column, self.among.cells[column]) for column in columns]
        self._subjects, self._starts = np.unique(self.among.subjects, return_index=True)

    def each_block(self, probes: Sample, work: Callable[[Iterator[np.ndarray], slice], Result]) -> list[Result]:
        """`work` on each column's costs, for the probes a block at a time."""
        prepared = [self._measure.prepared(column, probes.cells[column]) for column in self._columns]

        def block(span: tuple[int, int]) -> Result:
            rows = slice(*span)
            parts = zip(self._columns, prepared, self._prepared)
            return work((self._measure.costs(column, own[:, rows], among) for column, own, among in parts), rows)

        return parallel_map(block, spans(len(probes), max(_PAIRS_A_BLOCK // len(self.among), 1)))

    def nearest_two(self, costs: np.ndarray, barred: np.ndarray | None = None) -> np.ndarray:
        """For each probe, the cost of the nearest subject, and of the last of the nearest few that make a crowd."""
        if self._starts.size < len(self.among):
            costs = np.minimum.reduceat(costs, self._starts, axis=1)
        if barred is not None:
            costs[np.arange(len(costs)), np.searchsorted(self._subjects, barred)] = np.inf
        last = max(min(FEWEST_SUBJECTS, self._starts.size - 1) - 1, 0)
        few = np.partition(costs, last, axis=1)[:, : last + 1]
        return np.column_stack([few.min(axis=1), few[:, last]])

    def nearest(self, probes: Sample, own: bool = False) -> np.ndarray:
        """`nearest_two` by all the columns. With `own`, the probes are rows of the sample, and skip their subjects."""

        def work(costs: Iterator[np.ndarray], rows: slice) -> np.ndarray:
            total = next(costs)
            for each in costs:
                total += each
            return self.nearest_two(total, probes.subjects[rows] if own else None)

        return np.vstack([np.empty((0, 2)), *self.each_block(probes, work)])
