"""Cross filters with questions in rows that are in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np

from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.ranks import level_codes
from cliquewise.data.skipped import skipped_rows
from cliquewise.data.weights import are_repeats
from cliquewise.model.skips import Skip
from cliquewise.tables.schema.codes import sample_rows
from cliquewise.tables.skips.judging import Crossing

_MOST_IN_A_BYTE = 255
_SORTED_FILTERS = 16  # are kept: neighbouring questions mostly share theirs


def _sums_by_level(marks: np.ndarray, levels: np.ndarray, count: int) -> np.ndarray:
    """(columns, levels) from (rows, columns) of bytes that are 0 or 1. Eight columns are added at once, as one word."""
    order = np.argsort(levels, kind="stable")
    ends = np.searchsorted(levels[order], np.arange(count + 1))
    starts = np.union1d(ends[ends < levels.size], np.arange(0, levels.size, _MOST_IN_A_BYTE))
    blocks = np.add.reduceat(marks.take(order, axis=0).view(np.uint64), starts).view(np.uint8)
    running = np.vstack([np.zeros(marks.shape[1], np.int64), blocks.cumsum(axis=0, dtype=np.int64)])
    return np.diff(running[np.searchsorted(starts, ends)], axis=0).T


class RowCrosser:
    def __init__(self, table: EncodedTable) -> None:
        self._table = table
        self._sorted = lru_cache(_SORTED_FILTERS)(self._distinct_points)

    @cached_property
    def _repeats(self) -> np.ndarray:
        """How many rows each stands for. One that a survey gives much weight is still one."""
        weights = self._table.row_weights
        return weights if self._table.design is None and are_repeats(weights) else (weights > 0).astype(float)

    def rough(self, questions: Sequence[int]) -> Iterator[Crossing]:
        table = self._table
        rows = sample_rows(table.rows, len(table.variables), self._repeats)
        sample = EncodedTable(table.variables, table.codes, None, raw_points=table.raw_points).take(rows)
        answered = np.zeros((sample.rows, -(-len(questions) // 8) * 8), np.uint8)
        answered[:, : len(questions)] = (sample.codes[list(questions)] != gap_code(sample.codes)).T
        for position, variable in enumerate(sample.variables):
            levels, count = level_codes(sample, position)
            count -= variable.bins is not None and variable.missing_state is not None
            answers = _sums_by_level(answered, levels, count)[: len(questions)]
            yield Crossing(np.bincount(levels, minlength=count)[:count], answers)

    def _distinct_points(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """A column's points in order, and each row's place among them. A gap's is past the last."""
        points, levels = np.unique(self._table.points[position], return_inverse=True)
        return points[~np.isnan(points)], levels

    def exact(self, filter_: int, question: int, earlier: Sequence[tuple[int, Skip]]) -> Crossing:
        table = self._table
        points = None
        levels = table.codes[filter_]
        count = table.cards[filter_]
        if table.variables[filter_].bins is not None:
            points, levels = self._sorted(filter_)
            count = points.size
        weights = self._repeats * ~skipped_rows(table.variables, earlier, table.codes, table.points)
        rows = np.bincount(levels, weights, count)[:count]
        answers = np.bincount(levels, weights * (table.codes[question] != gap_code(table.codes)), count)[:count]
        if points is None:
            return Crossing(rows, answers)
        held = rows > 0
        return Crossing(rows[held], answers[held], points[held], points[held])
