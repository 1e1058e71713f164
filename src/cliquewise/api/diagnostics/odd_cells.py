"""The oddest cells of a table, each with what was expected there."""

from __future__ import annotations

import numpy as np

from cliquewise.api.diagnostics.evaluation import EvaluationRows
from cliquewise.export.report.findings import OddCell
from cliquewise.inference import open_filters
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.inference.surprise import surprises
from cliquewise.model.bins import point_text
from cliquewise.model.variable import Label
from cliquewise.tables.cases import Cases

_MOST_VISITS = 1e8  # of a model's cells: a longer table has only its least likely rows looked at
_FEWEST_ROWS = 20  # that are looked at, however large the model
_DIGITS = 6  # of an expected number


def _expected(model: CompiledModel, row: Rows, member: int) -> Label:
    """A cell's likeliest label, or its mean, given the rest of its row."""
    variable = model.variables[member]
    others = row.hiding(member)
    if variable.bins is None:
        chances = open_filters.posteriors(model, others, member)[0]
        return variable.states[int(np.nan_to_num(chances).argmax())]
    mean = float(variable.bins.rounded(open_filters.estimates(model, others, member, ())[0])[0])
    if np.isnan(mean):
        return None
    if variable.bins.kind != "number":
        return point_text(round(mean), variable.bins.kind)
    return mean if variable.bins.whole else float(f"{mean:.{_DIGITS}g}")


def oddest_cells(
    model: CompiledModel, cases: Cases, table: EvaluationRows, logs: np.ndarray, most: int
) -> tuple[OddCell, ...]:
    """Up to `most` cells, the oddest first. `logs` are the log-likelihoods of the table's rows."""
    rows = Rows.of(table.table)
    flagged = np.asarray(cases.unseen.any(axis=0))[table.numbers - 1]
    for member, variable in enumerate(model.variables):
        if variable.bins:
            flagged |= variable.bins.far_outside(rows.points[member])
    chosen = np.lexsort((logs, ~flagged))[: max(int(_MOST_VISITS / model.cells), _FEWEST_ROWS)]
    originals = table.numbers[chosen] - 1
    in_pools = {member: shares[originals] for member, shares in cases.log_pool_shares.items()}
    nats = np.nan_to_num(surprises(model, rows.take(chosen), cases.unseen[:, originals], in_pools))
    oddest = np.argsort(-nats.ravel(), kind="stable")[:most]
    cells = []
    for member, place in np.column_stack(np.unravel_index(oddest, nats.shape)).tolist():
        if nats[member, place] <= 0:
            break
        value = cases.cell(member, int(originals[place]))
        if not isinstance(value, Label):
            value = str(value)
        expected = _expected(model, rows.take(chosen[[place]]), member)
        cells.append(
            OddCell(int(originals[place]) + 1, model.names[member], value, float(nats[member, place]), expected)
        )
    return tuple(cells)
