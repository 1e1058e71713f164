"""`check`: the pairs and the rows on which a model and a table disagree most."""

from typing import Any, Unpack

import numpy as np
from scipy.special import chdtrc, rel_entr

from cliquewise.api.diagnostics.evaluation import EvaluationRows, read_rows
from cliquewise.api.diagnostics.odd_cells import oddest_cells
from cliquewise.api.model import Model, compiled
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.errors import TooLargeError
from cliquewise.export.report.findings import FitCheck, PairMisfit, UnlikelyRow
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE, Rows
from cliquewise.inference.surprise import surprises
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import whole_number
from cliquewise.runtime.threads import spans, thread_limit
from cliquewise.tables.options import SurveyOptions

_MOST_STATES = 10_000  # of all the variables together: every pair's table is a block of a matrix of this side
_BYTES_A_CELL = 40
_CELLS_A_BLOCK = 4_000_000
_ALPHA = 0.05
_MOST_DRAWN_CELLS = 10_000_000


def _data_pairs(rows: EvaluationRows, owners: np.ndarray, states: np.ndarray) -> np.ndarray:
    """For every two states, the rows that have both. A gap matches no state."""
    together = np.zeros((owners.size, owners.size))
    for start, stop in spans(rows.counts.size, max(_CELLS_A_BLOCK // owners.size, 1000)):
        marks = (rows.codes[owners, start:stop] == states[:, None]) * np.sqrt(rows.counts[start:stop])
        together += marks @ marks.T
    return together


def _model_pairs(model: CompiledModel, owners: np.ndarray, states: np.ndarray, like: np.ndarray) -> np.ndarray:
    """For every two states, the probability of both: one row of evidence for each state."""
    codes = np.full((len(model.cards), owners.size), gap_code(like), like.dtype)
    codes[owners, np.arange(owners.size)] = states
    given, logs = model.engine.posteriors(Rows(codes), range(len(model.cards)))
    return np.nan_to_num(given, copy=False) * np.exp(logs)[:, None]


def _worst_pairs(model: CompiledModel, rows: EvaluationRows, most: int) -> tuple[tuple[PairMisfit, ...], int, int]:
    """Also the number of pairs that some row has, and of those that differ by more than chance."""
    cards, ends = np.array(model.cards), np.cumsum([0, *model.cards])
    owners = np.repeat(np.arange(cards.size), cards)
    states = np.arange(owners.size) - ends[owners]
    observed, evidence = _data_pairs(rows, owners, states), rows.evidence
    if model.engine.keeps_numbers:  # the bins of two numbers have no closed form, so rows are drawn
        count = int(np.clip(20 * rows.counts.sum() * evidence, 20_000, _MOST_DRAWN_CELLS // cards.size))
        drawn = EncodedTable(
            model.variables, model.engine.draw(count, NO_EVIDENCE, np.random.default_rng(0)).codes, None
        )
        expected = (_data_pairs(EvaluationRows(drawn, np.arange(count)), owners, states) + 0.1) / count
        evidence /= 1 + rows.counts.sum() * evidence / count
    else:
        expected = _model_pairs(model, owners, states, rows.codes)

    def by_pair(cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(cells, ends[:-1], axis=1), ends[:-1], axis=0)

    sizes = by_pair(observed)
    expected *= sizes[np.ix_(owners, owners)]
    firsts, seconds = np.nonzero(np.triu(sizes, 1))
    nats = np.maximum(by_pair(rel_entr(observed, expected))[firsts, seconds], 0)
    freedom = np.maximum(cards[firsts] * cards[seconds] - 1, 1)
    beyond_chance = chdtrc(freedom, 2 * nats * evidence) * nats.size < _ALPHA

    def misfit(at: int) -> PairMisfit:
        a, b = int(firsts[at]), int(seconds[at])
        seen, due = (table[ends[a] : ends[a + 1], ends[b] : ends[b + 1]] for table in (observed, expected))
        # The deviance, because a single row in a rare cell is many standard deviations off and means little.
        i, j = np.unravel_index(np.argmax(rel_entr(seen, due) - seen + due), seen.shape)
        return PairMisfit(
            pair=model.names.link((a, b)),
            linked=not model.engine.keeps_numbers and b in model.neighbours[a],
            divergence=float(nats[at] / sizes[a, b]),
            distance=float(np.abs(seen - due).sum() / (2 * sizes[a, b])),
            beyond_chance=bool(beyond_chance[at]),
            states=(model.variables[a].states[i], model.variables[b].states[j]),
            observed=float(seen[i, j]),
            expected=float(due[i, j]),
        )

    # By chance alone, large tables and tables of few rows diverge most, so real misfits come first.
    ranked = np.lexsort((-nats / sizes[firsts, seconds], ~beyond_chance))[:most]
    return tuple(map(misfit, ranked.tolist())), nats.size, int(beyond_chance.sum())


def _unlikely_row(model: CompiledModel, case: Rows, number: int, log_likelihood: float) -> UnlikelyRow:
    """The most surprising cell is the one whose hiding makes the row likeliest. Densities do not compare so."""
    row = case.codes[:, 0]
    if model.engine.keeps_numbers:
        member = int(np.nanargmax(surprises(model, case, np.zeros((row.size, 1), bool))[:, 0]))
        return _row_with(model, case, member, number, log_likelihood)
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
    return _row_with(model, Rows(trials[:, [best]].copy()), int(cells[best]), number, log_likelihood)


def _row_with(model: CompiledModel, case: Rows, member: int, number: int, log_likelihood: float) -> UnlikelyRow:
    variable, state = model.variables[member], case.codes[member, 0]
    chances = model.engine.posteriors(case.hiding(member), [member])[0][0]
    label, likeliest = variable.states[state], variable.states[int(chances.argmax())]
    return UnlikelyRow(number, log_likelihood, variable.name, label, float(chances[state]), likeliest)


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
    pairs, rows, states = whole_number("pairs", pairs, 0), whole_number("rows", rows, 0), sum(inner.cards)
    if pairs:
        advice = "With pairs=0, only the rows are checked."
        if states > _MOST_STATES:
            raise TooLargeError(f"Pairs are checked for up to {_MOST_STATES:,} states in all, not {states:,}. {advice}")
        require_memory(_BYTES_A_CELL * states**2, inner.budget, "Checking every pair", advice)
    with thread_limit(threads):
        table, cases = read_rows(data, inner.variables, weights, reading, inner.record.columns)
        logs = inner.engine.log_likelihoods(table.rows)
        worst, checked, beyond_chance = _worst_pairs(inner, table, pairs) if pairs else ((), 0, 0)
        unlikely = tuple(
            _unlikely_row(inner, table.rows.take(np.array([at])), int(table.numbers[at]), float(logs[at]))
            for at in np.argsort(logs, kind="stable")[:rows]
        )
        cells = oddest_cells(inner, cases, table, logs, rows) if rows else ()
    return FitCheck(worst, unlikely, checked, beyond_chance, table.mean(logs), cells)
