"""`check`: the pairs and the rows on which a model and a table disagree most."""

from typing import Any, Unpack

import numpy as np
from scipy.special import kl_div

from cliquewise.api.cases import log_shares
from cliquewise.api.diagnostics.evaluation import EvaluationRows, read_rows
from cliquewise.api.diagnostics.odd_cells import oddest_cells
from cliquewise.api.model import Model, compiled
from cliquewise.data.encoded import gap_code
from cliquewise.errors import TooLargeError
from cliquewise.export.report.findings import FitCheck, PairMisfit, UnlikelyRow
from cliquewise.fitting.pair_fit import PairFit, PairStates, has_densities, pair_fit
from cliquewise.inference import open_filters
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.inference.surprise import surprises
from cliquewise.model.factors import FactorSet
from cliquewise.model.forest import Forest
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import whole_number
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import SurveyOptions

_MOST_STATES = 10_000  # of all the variables together: every pair's table is a block of a matrix of this side
_BYTES_A_CELL = 40


def _pair_misfit(model: CompiledModel, fit: PairFit, index: int) -> PairMisfit:
    a, b = fit.pairs[index].tolist()
    observed = fit.states.block(fit.observed, (a, b))
    expected = fit.states.block(fit.expected, (a, b))
    # The deviance, because a single row in a rare cell is many standard deviations off and means little.
    row, column = np.unravel_index(np.argmax(kl_div(observed, expected)), observed.shape)
    return PairMisfit(
        pair=model.names.link((a, b)),
        linked=isinstance(model.record.distribution, Forest | FactorSet) and b in model.moral.neighbours[a],
        divergence=float(fit.nats[index] / fit.sizes[index]),
        distance=float(np.abs(observed - expected).sum() / (2 * fit.sizes[index])),
        beyond_chance=bool(fit.beyond_chance[index]),
        states=(model.variables[a].states[row], model.variables[b].states[column]),
        observed=float(observed[row, column]),
        expected=float(expected[row, column]),
    )


def _worst_pairs(model: CompiledModel, rows: EvaluationRows, most: int) -> tuple[tuple[PairMisfit, ...], int, int]:
    """Also the number of pairs that some row has, and of those that differ by more than chance."""
    states = PairStates(model.cards, range(len(model.cards)))
    fit = pair_fit(model, states, states.of_rows(rows.codes, rows.table.weights), rows.evidence, exact=True)
    # By chance alone, large tables and tables of few rows diverge most, so real misfits come first.
    ranked = np.lexsort((-fit.nats / fit.sizes, ~fit.beyond_chance))[:most]
    worst = tuple(_pair_misfit(model, fit, index) for index in ranked.tolist())
    return worst, len(fit.pairs), int(fit.beyond_chance.sum())


def _culprit(model: CompiledModel, case: Rows) -> tuple[Rows, int]:
    """The cell whose hiding makes a row likeliest, and as much of the row as it is to be judged by."""
    row = case.codes[:, 0]
    if has_densities(model):  # they do not compare with probabilities
        return case, int(np.nanargmax(surprises(model, case, np.zeros(case.codes.shape, bool))[:, 0]))
    gap = gap_code(row)
    cells = np.flatnonzero(row != gap)
    trials = np.repeat(row[:, None], cells.size, axis=1)
    trials[cells, np.arange(cells.size)] = gap
    logs = model.engine.log_likelihoods(Rows(trials))
    best = int(logs.argmax())
    if logs[best] == -np.inf:
        # No one cell is to blame, so take the first that is impossible after those before it.
        trials[np.arange(row.size)[:, None] > cells] = gap
        best = int(np.isfinite(model.engine.log_likelihoods(Rows(trials))).sum()) - 1
    trials[cells[best], best] = row[cells[best]]
    return Rows(trials[:, [best]].copy()), int(cells[best])


def _unlikely_row(model: CompiledModel, row: Rows, number: int, log_likelihood: float) -> UnlikelyRow:
    case, member = _culprit(model, row)
    variable = model.variables[member]
    state = case.codes[member, 0]
    chances = np.nan_to_num(open_filters.posteriors(model, case.hiding(member), member)[0])
    likeliest = variable.states[int(chances.argmax())]
    return UnlikelyRow(number, log_likelihood, variable.name, variable.states[state], float(chances[state]), likeliest)


def check(
    model: Model,
    data: Any,
    *,
    pairs: int = 10,
    rows: int = 10,
    weights: Any = None,
    threads: int | None = None,
    **reading: Unpack[SurveyOptions],
) -> FitCheck:
    """The `pairs` whose tables in the data differ most from the model's, and the least likely `rows` and cells.

    Every pair is checked, linked or not. `weights` is a column's name, or one number a row.
    """
    inner = compiled(model, "model")
    pairs = whole_number("pairs", pairs, 0)
    rows = whole_number("rows", rows, 0)
    states = sum(inner.cards)
    if pairs:
        advice = "With pairs=0, only the rows are checked."
        if states > _MOST_STATES:
            raise TooLargeError(f"Pairs are checked for up to {_MOST_STATES:,} states in all, not {states:,}. {advice}")
        require_memory(_BYTES_A_CELL * states**2, inner.budget, "Checking every pair", advice)
    with thread_limit(threads):
        table, cases = read_rows(data, inner.variables, weights, reading, inner.record.columns)
        logs = open_filters.log_likelihoods(inner, table.rows) + log_shares(inner, cases)[table.numbers - 1]
        worst, checked, beyond_chance = _worst_pairs(inner, table, pairs) if pairs else ((), 0, 0)
        unlikely = tuple(
            _unlikely_row(inner, table.rows.take(np.array([at])), int(table.numbers[at]), float(logs[at]))
            for at in np.argsort(logs, kind="stable")[:rows]
        )
        cells = oddest_cells(inner, cases, table, logs, rows) if rows else ()
    return FitCheck(worst, unlikely, checked, beyond_chance, table.mean(logs), cells)
