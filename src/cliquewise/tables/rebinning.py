"""Cut the numbers of an encoded table into other bins."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.weights import as_row_counts
from cliquewise.model.variable import Variable
from cliquewise.tables.schema.binning import make_bins


class Rebinner:
    """Each column is sorted once, and cut once for each count."""

    def __init__(self, table: EncodedTable, positions: list[int], binning: str) -> None:
        self.table, self._binning = table, binning
        self._tallies: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._cut: dict[tuple[int, int], tuple[Variable, np.ndarray, str]] = {}
        weights = as_row_counts(table.row_weights)
        assert weights is not None
        for position in positions:
            points = table.points[position]
            finite = np.isfinite(points) & (weights > 0)
            values, places = np.unique(points[finite], return_inverse=True)
            self._tallies[position] = values, np.bincount(places, weights[finite])

    def _column(self, position: int, count: int) -> tuple[Variable, np.ndarray, str]:
        if (position, count) not in self._cut:
            old, points, codes = self.table.variables[position], self.table.points[position], self.table.codes[position]
            assert old.bins is not None
            bins, labels, phrase = make_bins(old.name, old.bins.kind, *self._tallies[position], count, self._binning)
            gaps = np.where(codes == gap_code(codes), codes, len(bins))
            codes = np.where(np.isnan(points), gaps, np.searchsorted(bins.cuts, points, "right")).astype(codes.dtype)
            self._cut[position, count] = (
                replace(old, states=labels + old.states[len(old.bins) :], bins=bins),
                codes,
                phrase,
            )
        return self._cut[position, count]

    def states(self, position: int, count: int) -> int:
        return len(self._column(position, count)[0].states)

    def with_bins(self, counts: Mapping[int, int]) -> EncodedTable:
        variables, codes = list(self.table.variables), self.table.codes.copy()
        reports = {report.name: report for report in self.table.columns}
        for position, count in counts.items():
            variable, codes[position], phrase = self._column(position, count)
            variables[position] = variable
            reports[variable.name] = replace(reports[variable.name], states=len(variable.states), treatment=phrase)
        return replace(self.table, variables=tuple(variables), codes=codes, columns=tuple(reports.values()))
