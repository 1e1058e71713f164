"""Questions about a whole table of cases, from frames in to frames out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cliquewise.data.encoded import gap_code
from cliquewise.errors import CliquewiseError, listing, notices_once, notify
from cliquewise.inference import skipped_rows
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Completions, Rows
from cliquewise.inference.surprise import surprises
from cliquewise.inference.unseen import cell_log_shares
from cliquewise.model.mixture import Classes
from cliquewise.model.skips import filters_of
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import generator, positive_number, whole_number
from cliquewise.runtime.threads import spans, thread_limit
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.cases import Cases
from cliquewise.tables.frames.decode import points_series
from cliquewise.tables.frames.joined import joined
from cliquewise.tables.inputs import refuse_file_options
from cliquewise.tables.options import ROW_ROLES, ReadOptions, check_read_options
from cliquewise.tables.sparse.files import sparse_file
from cliquewise.tables.sparse.table import as_sparse

_BLOCK_BYTES = 2**26  # of the posteriors that are held at one time
_BYTES_A_FILLED_CELL = 9  # its code, and its label or number


def read(model: CompiledModel, data: Any, options: ReadOptions, target: str | None = None) -> Cases:
    """The table as cases for the model. It need not have the `target`, and may have columns that learning left out."""
    left_out = {column.name for column in model.record.columns if not column.states}
    return read_cases(data, model.variables, options, left_out if target is None else {*left_out, str(target)})


def answered(
    model: CompiledModel,
    data: Any,
    options: ReadOptions,
    threads: int | None,
    ask: Callable[[Cases], Any],
    target: str | None = None,
) -> Any:
    """What `ask` says of the table. A sparse one is asked a block of rows at a time, so that it is never whole."""
    with thread_limit(threads), notices_once():
        sparse = as_sparse(sparse_file(data))
        if sparse is None:
            return ask(read(model, data, options, target))
        from cliquewise.tables.sparse.cases import SparseReader

        refuse_file_options(options, "already in memory")
        reader = SparseReader(sparse, model.variables, check_read_options(options), read_cases)
        return joined([ask(block) for block in reader.blocks()])


def _notify_impossible(impossible: np.ndarray, outcome: str) -> None:
    if impossible.any():
        where = listing((np.flatnonzero(impossible) + 1).tolist(), 5)
        notify(f"{impossible.sum():,} of the rows are impossible in this model and {outcome}: row {where}.")


def log_shares(model: CompiledModel, cases: Cases) -> np.ndarray:
    """For each row, what its pooled labels and its unseen values add to the log-likelihood of its states."""
    by_variable = cell_log_shares(model, cases.codes, cases.unseen, cases.log_pool_shares)
    return sum(by_variable.values(), np.zeros(cases.rows))


def log_likelihood(model: CompiledModel, cases: Cases) -> np.ndarray:
    """ln P(row) for each row."""
    rows = skipped_rows.with_implied(model, Rows.of(cases.encoded))
    totals = model.engine.log_likelihoods(rows) + log_shares(model, cases)
    _notify_impossible(totals == -np.inf, "score -inf")
    return np.asarray(totals)


def _blocks(model: CompiledModel, cases: Cases, target: int) -> Iterator[tuple[slice, Rows]]:
    """The rows a block at a time, with the target hidden: a prediction that could read it would be no prediction."""
    rows = Rows.of(cases.encoded)
    row_bytes = 8 * model.cards[target] + len(model.cards)
    for start, stop in spans(cases.rows, max(min(_BLOCK_BYTES, model.budget // 4) // row_bytes, 1)):
        span = slice(start, stop)
        yield span, rows.take(span).hiding(target)


def _unanswered(model: CompiledModel, cases: Cases, target: int, impossible: np.ndarray, outcome: str) -> np.ndarray:
    """A mask of the rows that get no answer: those in which the target does not apply, and the impossible ones."""
    skipped = skipped_rows.skipped(model, Rows.of(cases.encoded), target)
    _notify_impossible(impossible & ~skipped, outcome)
    return np.asarray(impossible | skipped)


def probabilities(model: CompiledModel, cases: Cases, target: int) -> np.ndarray:
    """(rows, states): the target's posterior given each row's other cells."""
    subject = f"A table of {cases.rows:,} rows by {model.cards[target]:,} states"
    require_memory(16 * cases.rows * model.cards[target], model.budget, subject)
    table = skipped_rows.posteriors(model, Rows.of(cases.encoded).hiding(target), target)
    table[_unanswered(model, cases, target, np.isnan(table[:, 0]), "have no prediction")] = np.nan
    return table


def predictions(model: CompiledModel, cases: Cases, target: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest state of the target, and its probability."""
    best = np.empty(cases.rows, cases.codes.dtype)
    chances = np.empty(cases.rows)
    for span, rows in _blocks(model, cases, target):
        table = skipped_rows.posteriors(model, rows, target)
        best[span] = table.argmax(axis=1)
        chances[span] = table.max(axis=1)
    chances[_unanswered(model, cases, target, np.isnan(chances), "have no prediction")] = np.nan
    best[np.isnan(chances)] = gap_code(best)
    return best, chances


def estimates(model: CompiledModel, cases: Cases, target: int, interval: float | None) -> dict[str, pl.Series]:
    """The columns of the answer: each row's mean of the target and, with an `interval`, its two ends."""
    variable = model.variables[target]
    if not variable.numeric:
        raise CliquewiseError(f"{variable.name!r} holds labels, which have no mean. Use predict or predict_proba.")
    names = [variable.name]
    shares = []
    if interval is not None:
        tail = (1 - positive_number("interval", interval, below=1)) / 2
        names = ["estimate", "low", "high"]
        shares = [tail, 1 - tail]
    table = np.empty((len(names), cases.rows))
    for span, rows in _blocks(model, cases, target):
        table[:, span] = skipped_rows.estimates(model, rows, target, shares).T
    if shares:  # where nearly all the chance lies on one value, the mean can lie past both quantiles
        table[1] = np.minimum(table[1], table[0])
        table[2] = np.maximum(table[2], table[0])
    table[:, _unanswered(model, cases, target, np.isnan(table[0]), "have no estimate")] = np.nan
    kind = variable.bins.kind if variable.bins else "number"
    zone = variable.bins.zone if variable.bins else ""
    return {name: points_series(column, kind, zone=zone) for name, column in zip(names, table)}


def surprise(model: CompiledModel, cases: Cases) -> Any:
    """A frame shaped as the table, with each cell's surprise."""
    rows = Rows.of(cases.encoded)
    nats = surprises(model, skipped_rows.with_implied(model, rows), cases.unseen, cases.log_pool_shares)
    for question in model.rules:  # an answer where none applies is as odd as a value that no row had
        strays = skipped_rows.skipped(model, rows, question)
        nats[question, strays] = np.maximum(nats[question, strays], np.log1p(model.record.rows or 0))
    if model.rules:
        nats[(cases.codes == gap_code(cases.codes)) & ~cases.unseen] = np.nan
    return cases.like_the_table(nats)


def _drawn_completions(
    model: CompiledModel, cases: Cases, rows: Rows, copies: int, rng: np.random.Generator
) -> Completions:
    """A mixture is fitted afresh for each copy, so that the copies differ by the uncertainty of the model too."""
    if not isinstance(model.record.distribution, Classes) or not cases.rows:
        return model.engine.drawn_completions(rows, copies, rng)
    from cliquewise.training.mixture.redrawing import proper_completions

    roles = {phrase: role for role, phrase in ROW_ROLES.items()}
    weighting = {
        roles[column.treatment]: column.name
        for column in model.record.columns
        if column.treatment in roles and column.name in cases.names
    }
    table = replace(cases.weighted(weighting), codes=rows.codes)
    return proper_completions(model, table, model.names.positions(cases.absent), copies, rng)


def impute(model: CompiledModel, cases: Cases, draws: int | None, seed: Any, exact_text: bool = False) -> Any:
    """The table with its gaps filled by their likeliest values or, with `draws`, a list of so many drawn tables."""
    rows = skipped_rows.with_implied(model, Rows.of(cases.encoded))
    absent = set(model.names.positions(cases.absent)) - filters_of(model.rules)  # they decide what is filled
    if draws is None:
        rng = None
        rows = skipped_rows.with_filters_chosen(model, rows, None)
        done = model.engine.likeliest_completions(rows, absent)
    else:
        rng = generator(seed)
        copies = whole_number("draws", draws, 1)
        size = _BYTES_A_FILLED_CELL * cases.codes.nbytes * (copies - 1)
        require_memory(size, model.budget, f"Making {copies:,} imputed tables")
        done = _drawn_completions(model, cases, rows, copies, rng)
    if not done.summed_out:
        notify(
            f"The table lacks {listing(cases.absent, 4)}, and summing that out would take too large a table. "
            "The gaps were filled with the likeliest values of all the unobserved variables together."
        )
    _notify_impossible(done.impossible, "keep their gaps")
    tables = []
    for copy in done.copies:
        copy = skipped_rows.obeying_rules(model, rows, copy, rng)
        tables.append(cases.filled(copy.codes, rng, copy.points, exact_text=exact_text))
    return tables[0] if draws is None else tables
