"""Questions about a whole table of cases, from frames in to frames out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from cliquewise.api.evidence import Given, evidence_from
from cliquewise.data.encoded import gap_code
from cliquewise.errors import CliquewiseError, listing, no_notices, notices_once, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Completions, Rows
from cliquewise.inference.surprise import surprises
from cliquewise.model.mixture import Classes
from cliquewise.model.variable import Variable
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import choice, generator, positive_number, whole_number
from cliquewise.runtime.threads import parallel_map, spans, thread_limit
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.cases import Cases
from cliquewise.tables.frames.decode import decode, points_series
from cliquewise.tables.frames.joined import joined
from cliquewise.tables.inputs import refuse_file_options
from cliquewise.tables.options import ROW_ROLES, ReadOptions
from cliquewise.tables.sparse.table import as_sparse, sparse_file

_BLOCK_BYTES = 2**26


def read(model: CompiledModel, data: Any, options: ReadOptions) -> Cases:
    return read_cases(data, model.variables, options)


def answered(
    model: CompiledModel, data: Any, options: ReadOptions, threads: int | None, ask: Callable[[Cases], Any]
) -> Any:
    """A sparse table is asked a block of rows at a time, so that it is never whole."""
    with thread_limit(threads), notices_once():
        if (sparse := as_sparse(sparse_file(data))) is None:
            return ask(read(model, data, options))
        from cliquewise.tables.sparse.cases import SparseReader

        refuse_file_options(options, "already in memory")
        return joined([ask(block) for block in SparseReader(sparse, model.variables).blocks()])


def rows_of(model: CompiledModel, cases: Cases) -> Rows:
    return Rows(cases.codes, dict(cases.points) if model.engine.keeps_numbers else {})


def _notify_impossible(impossible: np.ndarray, outcome: str) -> None:
    if impossible.any():
        where = listing((np.flatnonzero(impossible) + 1).tolist(), 5)
        notify(f"{impossible.sum():,} of the rows are impossible in this model and {outcome}: row {where}.")


def log_likelihood(model: CompiledModel, cases: Cases) -> np.ndarray:
    totals = model.engine.log_likelihoods(rows_of(model, cases))
    _notify_impossible(totals == -np.inf, "score -inf")
    return totals


def _posteriors(model: CompiledModel, rows: Rows, target: int) -> np.ndarray:
    """The target's own column is hidden: a prediction that could read it would be no prediction."""
    table = model.engine.posteriors(rows.hiding(target), [target])[0]
    table /= table.sum(axis=1, keepdims=True)
    return table


def probabilities(model: CompiledModel, cases: Cases, target: int) -> np.ndarray:
    subject = f"A table of {cases.rows:,} rows by {model.cards[target]:,} states"
    require_memory(16 * cases.rows * model.cards[target], model.budget, subject)
    table = _posteriors(model, rows_of(model, cases), target)
    _notify_impossible(np.isnan(table[:, 0]), "have no prediction")
    return table


def _block(model: CompiledModel, target: int) -> int:
    return max(min(_BLOCK_BYTES, model.budget // 4) // (8 * model.cards[target] + len(model.cards)), 1)


def predictions(model: CompiledModel, cases: Cases, target: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest state and its probability. Only a block of rows has its whole posterior at a time."""
    best, chances = np.empty(cases.rows, cases.codes.dtype), np.empty(cases.rows)
    rows = rows_of(model, cases)
    for start, stop in spans(cases.rows, _block(model, target)):
        table = _posteriors(model, rows.take(slice(start, stop)), target)
        best[start:stop], chances[start:stop] = table.argmax(axis=1), table.max(axis=1)
    best[np.isnan(chances)] = gap_code(best)
    _notify_impossible(np.isnan(chances), "have no prediction")
    return best, chances


def estimates(model: CompiledModel, cases: Cases, target: int, interval: float | None) -> dict[str, pl.Series]:
    variable = model.variables[target]
    if not variable.numeric:
        raise CliquewiseError(f"{variable.name!r} holds labels, which have no mean. Use predict or predict_proba.")
    tail = None if interval is None else (1 - positive_number("interval", interval, below=1)) / 2
    shares, rows = () if tail is None else (tail, 1 - tail), rows_of(model, cases).hiding(target)
    parts = [
        model.engine.estimates(rows.take(slice(*span)), target, variable, shares)
        for span in spans(cases.rows, _block(model, target))
    ]
    table = np.concatenate([np.empty((0, 1 + len(shares))), *parts])
    _notify_impossible(np.isnan(table[:, 0]), "have no estimate")
    names, kind = (
        ["estimate", "low", "high"] if shares else [variable.name],
        variable.bins.kind if variable.bins else "number",
    )
    return {name: points_series(np.ascontiguousarray(column), kind) for name, column in zip(names, table.T)}


def surprise(model: CompiledModel, cases: Cases) -> Any:
    return cases.like_the_table(surprises(model, Rows(cases.codes, dict(cases.points)), cases.unseen))


def memberships(model: CompiledModel, cases: Cases) -> tuple[Variable, np.ndarray]:
    """The hidden class as a variable, and each row's posterior of it."""
    from cliquewise.inference.mixture.cases import scored

    engine: Any = model.engine
    table = engine.batches.memberships(scored(engine.classes, rows_of(model, cases))[0])
    return Variable("class", tuple(f"class {at + 1}" for at in range(table.shape[1]))), table


def _proper_completions(model: CompiledModel, cases: Cases, copies: int, rng: np.random.Generator) -> Completions:
    """Each from a mixture of its own, so that they differ by the uncertainty of the model too."""
    from cliquewise.inference.mixture.engine import MixtureEngine
    from cliquewise.training.mixture.redrawing import is_training_table, redrawn

    roles = {phrase: role for role, phrase in ROW_ROLES.items()}
    named = {
        roles[each.treatment]: each.name
        for each in model.record.columns
        if each.treatment in roles and each.name in cases.names
    }
    table, rows = cases.weighted(named) if cases.rows else None, rows_of(model, cases)
    table = table if table and is_training_table(model, table) else None

    def complete(own: np.random.Generator) -> Rows:
        return MixtureEngine(redrawn(model, table, own), model.budget).drawn_completions(rows, 1, own).copies[0]

    with no_notices():
        return Completions(parallel_map(complete, rng.spawn(copies)), np.zeros(cases.rows, bool))


def impute(model: CompiledModel, cases: Cases, draws: int | None, seed: Any, exact_text: bool = False) -> Any:
    rng = None if draws is None else generator(seed)
    copies = 1 if draws is None else whole_number("draws", draws, 1)
    require_memory(cases.codes.nbytes * 9 * (copies - 1), model.budget, f"Making {copies:,} imputed tables")
    if rng and isinstance(model.record.distribution, Classes):
        done = _proper_completions(model, cases, copies, rng)
    elif rng:
        done = model.engine.drawn_completions(rows_of(model, cases), copies, rng)
    else:
        done = model.engine.likeliest_completions(rows_of(model, cases), set(model.names.positions(cases.absent)))
    if not done.summed_out:
        notify(
            f"The table lacks {listing(cases.absent, 4)}, and summing that out would take too large a table. "
            "The gaps were filled with the likeliest values of all the unobserved variables together."
        )
    _notify_impossible(done.impossible, "keep their gaps")
    tables = [cases.filled(copy.codes, rng, copy.points, exact_text=exact_text) for copy in done.copies]
    return tables[0] if draws is None else tables


def draw_rows(model: CompiledModel, count: int, given: Given, rng: np.random.Generator, numbers: bool) -> Rows:
    """A number that the evidence gives, exactly or as a range, is kept to that."""
    with evidence_from(model, given) as evidence:
        rows = model.engine.draw(count, evidence, rng)
    points = dict(rows.points)
    for member, ends in evidence.ranges.items():
        if numbers and member not in points and (bins := model.variables[member].bins):
            points[member] = bins.draw(rows.codes[member], rng, ends)
    return Rows(rows.codes, points)


def sample(model: CompiledModel, count: int, given: Given, seed: Any, backend: str | None, numbers: bool) -> Any:
    count = whole_number("The number of rows", count, 0)
    library = choice("backend", backend or model.record.library, ("pandas", "polars", "pyarrow"))
    require_memory(9 * count * len(model.cards), model.budget, f"A sample of {count:,} rows")
    rng = generator(seed)
    rows = draw_rows(model, count, given, rng, numbers)
    return decode(model.variables, rows.codes, library, rng if numbers else None, rows.points)
