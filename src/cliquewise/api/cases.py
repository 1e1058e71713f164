"""Questions about a whole table of cases, from frames in to frames out."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from cliquewise.data.encoded import gap_code
from cliquewise.errors import CliquewiseError, listing, notices_once, notify
from cliquewise.inference import open_filters, skipped_rows
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.inference.surprise import surprises
from cliquewise.inference.unseen import cell_log_shares
from cliquewise.model.variable import Variable
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import positive_number
from cliquewise.runtime.threads import spans, thread_limit
from cliquewise.tables.case_blocks import block_answers
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.cases import Cases
from cliquewise.tables.frames.decode import points_series
from cliquewise.tables.frames.joined import joined
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.remote.opening import is_dask

Answer = TypeVar("Answer")

_BLOCK_BYTES = 2**26  # of the posteriors that are held at one time


def _expected(model: CompiledModel, target: str | None) -> set[str]:
    """The names that a table may have or lack without a notice: the target, and the columns that learning left out."""
    left_out = {column.name for column in model.record.columns if not column.states}
    return left_out if target is None else {*left_out, str(target)}


def read(model: CompiledModel, data: Any, options: ReadOptions, target: str | None = None) -> Cases:
    """The whole table as cases for the model."""
    return read_cases(data, model.variables, options, _expected(model, target))


def answers_in_blocks(
    model: CompiledModel, data: Any, options: ReadOptions, ask: Callable[[Cases], Answer], target: str | None = None
) -> Iterator[Answer]:
    """What `ask` says of each block of the table's rows. A sparse table or a large file is never whole."""
    return block_answers(data, model.variables, options, _expected(model, target), model.budget, ask)


def _answer_partition(
    model: CompiledModel, options: ReadOptions, ask: Callable[[Cases], Any], target: str | None, frame: Any
) -> Any:
    answer = ask(read(model, frame, options, target))
    if isinstance(answer, np.ndarray):
        return sys.modules["pandas"].Series(answer, frame.index)
    return answer


def answered(
    model: CompiledModel,
    data: Any,
    options: ReadOptions,
    threads: int | None,
    ask: Callable[[Cases], Any],
    target: str | None = None,
    *,
    fills_gaps: bool = False,
) -> Any:
    """What `ask` says of the table: in the table's library, and so lazily for a Dask frame."""
    if is_dask(data):
        from cliquewise.tables.remote.lazy import lazily

        answer = partial(_answer_partition, model, options, ask, target)
        return lazily(data, answer, threads, fills_gaps=fills_gaps)
    with thread_limit(threads), notices_once():
        return joined(list(answers_in_blocks(model, data, options, ask, target)))


def notify_impossible(cases: Cases, impossible: np.ndarray, outcome: str) -> None:
    """Name the rows of this mask, if there are any. The `outcome` reads like "have no prediction"."""
    if impossible.any():
        where = listing((cases.first_row + np.flatnonzero(impossible) + 1).tolist(), 5)
        notify(f"{impossible.sum():,} of the rows are impossible in this model and {outcome}: row {where}.")


def log_shares(model: CompiledModel, cases: Cases) -> np.ndarray:
    """For each row, what its pooled labels and its unseen values add to the log-likelihood of its states."""
    by_variable = cell_log_shares(model, cases.codes, cases.unseen, cases.log_pool_shares)
    return sum(by_variable.values(), np.zeros(cases.rows))


def log_likelihood(model: CompiledModel, cases: Cases) -> np.ndarray:
    """ln P(row) for each row."""
    totals = open_filters.log_likelihoods(model, Rows.of(cases.encoded)) + log_shares(model, cases)
    notify_impossible(cases, totals == -np.inf, "score -inf")
    return np.asarray(totals)


def _blocks(model: CompiledModel, cases: Cases, target: int) -> Iterator[tuple[slice, Rows]]:
    """The rows a block at a time, with the target hidden: a prediction that could read it would be no prediction."""
    rows = Rows.of(cases.encoded)
    row_bytes = 8 * model.cards[target] + len(model.cards)
    for start, stop in spans(cases.rows, max(min(_BLOCK_BYTES, model.budget // 4) // row_bytes, 1)):
        span = slice(start, stop)
        yield span, rows.take(span).hiding(target)


def unanswered(model: CompiledModel, cases: Cases, target: int, impossible: np.ndarray, outcome: str) -> np.ndarray:
    """A mask of the rows that get no answer: those in which the target does not apply, and the impossible ones."""
    rows = Rows.of(cases.encoded)
    skipped = skipped_rows.skipped(model, rows, target)
    if target in model.rules and impossible.any():  # other answers may show that a missing filter skips it
        others = rows.take(impossible).hiding(target)
        ruled_out = open_filters.contradictory(model, others, target)
        skipped[impossible] |= ruled_out & ~open_filters.contradictory(model, others)
    notify_impossible(cases, impossible & ~skipped, outcome)
    return np.asarray(impossible | skipped)


def probabilities(model: CompiledModel, cases: Cases, target: int) -> np.ndarray:
    """(rows, states): the target's posterior given each row's other cells."""
    subject = f"A table of {cases.rows:,} rows by {model.cards[target]:,} states"
    require_memory(16 * cases.rows * model.cards[target], model.budget, subject)
    table = open_filters.posteriors(model, Rows.of(cases.encoded).hiding(target), target)
    table[unanswered(model, cases, target, np.isnan(table[:, 0]), "have no prediction")] = np.nan
    return table


def predictions(model: CompiledModel, cases: Cases, target: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest state of the target, and its probability."""
    best = np.empty(cases.rows, cases.codes.dtype)
    chances = np.empty(cases.rows)
    for span, rows in _blocks(model, cases, target):
        table = open_filters.posteriors(model, rows, target)
        best[span] = table.argmax(axis=1)
        chances[span] = table.max(axis=1)
    chances[unanswered(model, cases, target, np.isnan(chances), "have no prediction")] = np.nan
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
        table[:, span] = open_filters.estimates(model, rows, target, shares).T
    if shares:  # where nearly all the chance lies on one value, the mean can lie past both quantiles
        table[1] = np.minimum(table[1], table[0])
        table[2] = np.maximum(table[2], table[0])
    table[:, unanswered(model, cases, target, np.isnan(table[0]), "have no estimate")] = np.nan
    return {name: typed_points(variable, column) for name, column in zip(names, table)}


def typed_points(variable: Variable, points: np.ndarray) -> pl.Series:
    """Points on a variable's line as its numbers or moments, unrounded."""
    if variable.bins is None:
        return points_series(points, "number")
    return points_series(points, variable.bins.kind, zone=variable.bins.zone)


def surprise(model: CompiledModel, cases: Cases) -> Any:
    """A frame shaped as the table, with each cell's surprise."""
    rows = Rows.of(cases.encoded)
    nats = surprises(model, rows, cases.unseen, cases.log_pool_shares)
    for question in model.rules:  # an answer where none applies is as odd as a value that no row had
        strays = skipped_rows.skipped(model, rows, question)
        nats[question, strays] = np.maximum(nats[question, strays], np.log1p(model.record.rows or 0))
    return cases.like_the_table(nats)
