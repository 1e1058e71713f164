"""Rows on which models are evaluated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cliquewise.data.effective import effective_rows
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.weights import are_repeats, as_row_counts
from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.inference.protocol import Rows
from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.cases import Cases
from cliquewise.tables.options import ROW_ROLES, check_survey_options, reading_of


@dataclass(frozen=True, eq=False)
class EvaluationRows:
    table: EncodedTable  # its weights are positive: the number of rows that each stands for
    numbers: np.ndarray  # each row's place in its table, from 1

    @property
    def codes(self) -> np.ndarray:
        """(variables, rows)."""
        return self.table.codes

    @property
    def counts(self) -> np.ndarray:
        """The number of rows that each stands for."""
        return self.table.row_weights

    @property
    def rows(self) -> Rows:
        """The rows as an engine takes them."""
        return Rows(self.codes, self.table.points)

    @property
    def evidence(self) -> float:
        """What a unit of weight is worth in independent rows. Uneven weights are worth less than their sum."""
        if self.table.design is not None:
            return effective_rows(self.table) / float(self.counts.sum())
        return 1.0 if are_repeats(self.counts) else float(self.counts.sum() / (self.counts @ self.counts))

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of a value for each row."""
        return float(np.average(values, weights=self.counts))

    def difference(self, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
        """The mean of second - first, and its standard error. Pairing by row cancels what the models agree on."""
        with np.errstate(invalid="ignore"):  # both may find a row impossible
            differences = second - first
            mean = self.mean(differences)
            residuals = differences - mean
            total = self.counts.sum()
            if self.table.design is not None:
                [variance] = self.table.design.variances((self.counts * residuals)[None])
                return mean, float(np.sqrt(variance) / total)
            # A survey's weight scales one observation, where a count stands for several.
            spread = (self.counts if are_repeats(self.counts) else self.counts**2) @ residuals**2
        return mean, float(np.sqrt(spread / (total * (total - 1)))) if total > 1 else np.inf


def evaluation_rows(table: EncodedTable) -> EvaluationRows:
    """The rows of a table that have some weight and some known cell."""
    table = table if table.design else replace(table, weights=as_row_counts(table.weights))
    # A row with no known cell is certain in every model, and would only dilute the average.
    kept = np.flatnonzero(table.row_weights * (table.codes != gap_code(table.codes)).any(axis=0))
    if not kept.size:
        raise CliquewiseError("The table has no cell that the model knows, so there is nothing to judge it on.")
    return EvaluationRows(table.take(kept), kept + 1)


def design_of(columns: Sequence[ColumnReport], options: Mapping[str, Any]) -> Any:
    """The options for the design that a model was learned with, unless these options say how rows count."""
    if not options.keys().isdisjoint(ROW_ROLES):
        return {}
    roles = {phrase: role for role, phrase in ROW_ROLES.items() if role != "weights"}
    return {roles[column.treatment]: column.name for column in columns if column.treatment in roles}


def _design_of_learning(cases: Cases, columns: Sequence[ColumnReport]) -> dict[str, str]:
    """The options for the design that the model was learned with, if the table has its columns; or else none."""
    design = design_of(columns, {})
    if not design or not set(cases.names).issuperset(design.values()):
        return {}
    notify(f"The survey's design was taken from {listing(design.values())}, as in learning.")
    return design


def read_rows(
    data: Any,
    variables: Sequence[Variable],
    weights: Any,
    options: Mapping[str, Any],
    columns: Sequence[ColumnReport] = (),
) -> tuple[EvaluationRows, Cases]:
    """The rows to judge a model on, and the whole table as cases. `columns` are those of its training table."""
    options = {**check_survey_options(options), **({} if weights is None else {"weights": weights})}
    cases = read_cases(data, variables, reading_of(options))
    if options.keys().isdisjoint(ROW_ROLES):
        options = _design_of_learning(cases, columns)
    return evaluation_rows(cases.weighted(options) if cases.rows else cases.encoded), cases
