"""The oddest cells of a table, each with what was expected there."""

from __future__ import annotations

import numpy as np

from cliquewise.api.diagnostics.evaluation import EvaluationRows
from cliquewise.export.report.findings import OddCell
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.inference.surprise import surprises
from cliquewise.model.bins import point_text
from cliquewise.model.variable import Label
from cliquewise.tables.cases import Cases

_VISITS, _FEWEST_ROWS = 1e9, 20  # of a model's cells; a longer table has only its least likely rows looked at


def _expected(model: CompiledModel, row: Rows, member: int) -> Label:
    variable, others = model.variables[member], row.hiding(member)
    if variable.bins is None:
        return variable.states[int(np.nan_to_num(model.engine.posteriors(others, [member])[0][0]).argmax())]
    mean = float(variable.bins.rounded(model.engine.estimates(others, member, variable, ())[0])[0])
    return (
        None
        if mean != mean
        else float(f"{mean:.6g}")
        if variable.bins.kind == "number"
        else point_text(round(mean), variable.bins.kind)
    )


def oddest_cells(
    model: CompiledModel, cases: Cases, table: EvaluationRows, logs: np.ndarray, most: int
) -> tuple[OddCell, ...]:
    rows, unseen = Rows(table.codes, dict(table.table.points)), cases.unseen[:, table.numbers - 1]
    flagged = unseen.any(axis=0)
    for member, variable in enumerate(model.variables):
        flagged |= variable.bins.far_outside(rows.points[member]) if variable.bins else False
    chosen = np.lexsort((logs, ~flagged))[: max(int(_VISITS / (model.cells * len(model.cards))), _FEWEST_ROWS)]
    found, cells = np.nan_to_num(surprises(model, rows.take(chosen), unseen[:, chosen]), nan=-1), []
    for member, place in zip(*np.unravel_index(np.argsort(-found.ravel(), kind="stable")[:most], found.shape)):
        number, member = int(table.numbers[chosen[place]]), int(member)
        if found[member, place] > 0:
            value, expected = cases.cell(member, number - 1), _expected(model, rows.take(chosen[[place]]), member)
            value = value if isinstance(value, Label) else str(value)
            cells.append(OddCell(number, model.names[member], value, float(found[member, place]), expected))
    return tuple(cells)
