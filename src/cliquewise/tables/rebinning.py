"""Cut the numbers of an encoded table into other bins."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.weights import are_repeats, as_row_counts
from cliquewise.model.variable import Variable
from cliquewise.tables.schema.binning import make_bins

Starts = tuple[float, ...]  # values at which further bins start


class _Column(NamedTuple):
    variable: Variable
    codes: np.ndarray
    treatment: str


class Rebinner:
    """Each column is sorted once, and cut once for each rule."""

    def __init__(self, table: EncodedTable, binning: str) -> None:
        self._table = table
        self._binning = binning
        self._tallies: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray | None]] = {}
        self._columns: dict[tuple[int, int, Starts], _Column] = {}

    def _tally(self, position: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """A column's distinct points, the weight of each and, where weights are not repeats, its rows."""
        if position not in self._tallies:
            weights = as_row_counts(self._table.row_weights)
            assert weights is not None
            points = self._table.points[position]
            finite = np.isfinite(points) & (weights > 0)
            values, places = np.unique(points[finite], return_inverse=True)
            rows = None if are_repeats(weights) else np.bincount(places)
            self._tallies[position] = values, np.bincount(places, weights[finite]), rows
        return self._tallies[position]

    def _cut(self, position: int, count: int, starts: Starts) -> _Column:
        old = self._table.variables[position]
        assert old.bins is not None
        values, counts, rows = self._tally(position)
        bins, labels, treatment = make_bins(
            old.name,
            old.bins.kind,
            values,
            counts,
            count,
            self._binning,
            rows=rows,
            limits=old.bins.limits,
            zone=old.bins.zone,
            starts=starts,
        )
        points = self._table.points[position]
        old_codes = self._table.codes[position]
        without_number = np.where(old_codes == gap_code(old_codes), old_codes, len(bins))
        codes = np.where(np.isnan(points), without_number, np.searchsorted(bins.cuts, points, "right"))
        variable = replace(old, states=labels + old.states[len(old.bins) :], bins=bins)
        return _Column(variable, codes.astype(old_codes.dtype), treatment)

    def _column(self, position: int, count: int, starts: Starts) -> _Column:
        if (position, count, starts) not in self._columns:
            self._columns[position, count, starts] = self._cut(position, count, starts)
        return self._columns[position, count, starts]

    def states(self, position: int, count: int, starts: Starts) -> int:
        """How many states a column has when it is cut so."""
        return len(self._column(position, count, starts).variable.states)

    def with_bins(self, counts: Mapping[int, int], starts: Mapping[int, Starts]) -> EncodedTable:
        """The table with these columns cut anew."""
        variables = list(self._table.variables)
        codes = self._table.codes.copy()
        reports = {report.name: report for report in self._table.columns}
        for position, count in counts.items():
            variable, codes[position], treatment = self._column(position, count, starts.get(position, ()))
            variables[position] = variable
            reports[variable.name] = replace(reports[variable.name], states=len(variable.states), treatment=treatment)
        return replace(self._table, variables=tuple(variables), codes=codes, columns=tuple(reports.values()))
