"""Rows on which models are evaluated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.data.weights import are_repeats, as_row_counts
from cliquewise.errors import CliquewiseError
from cliquewise.model.variable import Variable
from cliquewise.tables.cases import read_cases
from cliquewise.tables.options import ReadOptions


@dataclass(frozen=True, eq=False)
class EvaluationRows:
    codes: np.ndarray
    counts: np.ndarray  # positive: the number of rows that each stands for
    numbers: np.ndarray  # each row's place in its table, from 1

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.counts))

    def difference(self, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
        """The mean of second - first, and its standard error. Pairing by row cancels what the models agree on."""
        with np.errstate(invalid="ignore"):  # both may find a row impossible
            gaps = second - first
            mean, total = self.mean(gaps), self.counts.sum()
            # A survey's weight scales one observation, where a count stands for several.
            spread = (self.counts if are_repeats(self.counts) else self.counts**2) @ (gaps - mean) ** 2
        return mean, float(np.sqrt(spread / (total * (total - 1)))) if total > 1 else np.inf


def read_rows(data: Any, variables: Sequence[Variable], weights: Any, reading: ReadOptions) -> EvaluationRows:
    cases = read_cases(data, variables, reading)
    counts = as_row_counts(cases.weights(weights)) if cases.rows else None
    counts = np.ones(cases.rows) if counts is None else counts
    # A row with no known cell is certain in every model, and would only dilute the average.
    kept = np.flatnonzero(counts * (cases.codes != gap_code(cases.codes)).any(axis=0))
    if not kept.size:
        raise CliquewiseError("The table has no cell that the model knows, so there is nothing to judge it on.")
    return EvaluationRows(cases.codes.take(kept, axis=1), counts[kept], kept + 1)
