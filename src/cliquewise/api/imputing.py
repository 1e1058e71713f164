"""`impute` for a table that may come in blocks or partitions, which must share one set of uncertain models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cliquewise.api import cases
from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import listing, no_notices, notify
from cliquewise.inference import open_filters, skipped_rows
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Completions, Rows
from cliquewise.model.mixture import Classes
from cliquewise.model.skips import filters_of
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import generator, whole_number
from cliquewise.runtime.threads import parallel_map, thread_limit
from cliquewise.tables.case_blocks import sample_of_blocks
from cliquewise.tables.cases import Cases
from cliquewise.tables.options import ROW_ROLES, ReadOptions
from cliquewise.tables.remote.opening import is_dask

if TYPE_CHECKING:
    from cliquewise.training.mixture.redrawing import Refit

_BYTES_A_FILLED_CELL = 9  # its code, and its label or number
_MOST_ROWS_TO_REFIT = 100_000  # of a table that is never whole


def _with_implied(model: CompiledModel, table: Cases) -> Rows:
    rows = Rows.of(table.encoded)
    return open_filters.with_implied(model, rows, open_filters.rules_passed(model, rows))


def _refits(model: CompiledModel, table: Cases, copies: int, rng: np.random.Generator) -> list[Refit] | None:
    """A mixture is fitted afresh for each copy, so that the copies differ by the uncertainty of the model too."""
    if not isinstance(model.record.distribution, Classes) or not table.rows:
        return None
    from cliquewise.training.mixture.redrawing import refits

    roles = {phrase: role for role, phrase in ROW_ROLES.items()}
    weighting = {
        roles[column.treatment]: column.name
        for column in model.record.columns
        if column.treatment in roles and column.name in table.names
    }
    weighted = replace(table.weighted(weighting), codes=_with_implied(model, table).codes)
    return refits(model, weighted, model.names.positions(table.absent), copies, rng)


def _shared_refits(
    model: CompiledModel, data: Any, options: ReadOptions, copies: int, rng: np.random.Generator
) -> list[Refit] | None:
    """From a random sample of a table that comes in parts. Refits of each part's own would average their error out."""
    if not isinstance(model.record.distribution, Classes):
        return None
    rows = min(int(model.record.rows or 1), _MOST_ROWS_TO_REFIT)
    with no_notices():
        sample = sample_of_blocks(data, model.variables, options, model.budget, rows, rng)
        table = None if sample is None else cases.read(model, sample, options)
    return None if table is None else _refits(model, table, copies, rng)


def _tables(
    model: CompiledModel, table: Cases, rows: Rows, done: Completions, rng: np.random.Generator | None, exact_text: bool
) -> list[Any]:
    """Each completion as a table like the one given."""
    cases.notify_impossible(table, done.impossible, "keep their gaps")
    copies = (skipped_rows.obeying_rules(model, rows, copy, rng) for copy in done.copies)
    return [table.filled(copy.codes, rng, copy.points, exact_text=exact_text) for copy in copies]


def likeliest(model: CompiledModel, table: Cases, exact_text: bool = False) -> Any:
    """The table with each row's gaps filled by their likeliest values."""
    absent = set(model.names.positions(table.absent)) - filters_of(model.rules)  # they decide what is filled
    rows = skipped_rows.with_filters_chosen(model, Rows.of(table.encoded), None, absent)
    done = model.engine.likeliest_completions(rows, absent)
    if not done.summed_out:
        notify(
            f"The table lacks {listing(table.absent, 4)}, and summing that out would take too large a table. "
            "The gaps were filled with the likeliest values of all the unobserved variables together."
        )
    return _tables(model, table, rows, done, None, exact_text)[0]


def _drawn(
    model: CompiledModel,
    copies: int,
    refits: Sequence[Refit] | None,
    rng: np.random.Generator,
    table: Cases,
    exact_text: bool = False,
) -> list[Any]:
    """So many tables with their gaps drawn. With no `refits`, a mixture's are made from these rows."""
    size = _BYTES_A_FILLED_CELL * table.codes.nbytes * (copies - 1)
    require_memory(size, model.budget, f"Making {copies:,} imputed tables")
    rows = _with_implied(model, table)
    refits = refits or _refits(model, table, copies, rng)
    if refits is None or not table.rows:
        return _tables(model, table, rows, model.engine.drawn_completions(rows, copies, rng), rng, exact_text)
    encoded: EncodedTable = replace(table.encoded, codes=rows.codes)
    filled = parallel_map(lambda pair: pair[0].completed(encoded, pair[1]), zip(refits, rng.spawn(copies)))
    return _tables(model, table, rows, Completions(filled, np.zeros(table.rows, bool)), rng, exact_text)


def drawing(
    model: CompiledModel, data: Any, options: ReadOptions, draws: int, seed: Any, exact_text: bool = False
) -> Callable[[Cases], list[Any]]:
    """What makes the drawn tables of each of the data's blocks in turn."""
    copies = whole_number("draws", draws, 1)
    rng = generator(seed)
    refits = _shared_refits(model, data, options, copies, rng)
    return partial(_drawn, model, copies, refits, rng, exact_text=exact_text)


def _drawn_partition(
    model: CompiledModel, options: ReadOptions, refits: Sequence[Refit] | None, frame: Any, rng: np.random.Generator
) -> Any:
    return _drawn(model, 1, refits, rng, cases.read(model, frame, options))[0]


def _lazy_copies(
    model: CompiledModel, frame: Any, options: ReadOptions, draws: int, seed: Any, threads: int | None
) -> list[Any]:
    """A lazy Dask frame for each draw."""
    from cliquewise.tables.remote.lazy import lazily_drawn

    copies = whole_number("draws", draws, 1)
    rng = generator(seed)
    with thread_limit(threads):
        refits = _shared_refits(model, frame, options, copies, rng)
    frames = []
    for copy, copy_seed in enumerate(rng.integers(2**63, size=copies).tolist()):
        draw = partial(_drawn_partition, model, options, refits and [refits[copy]])
        frames.append(lazily_drawn(frame, draw, copy_seed, threads))
    return frames


def impute(
    model: CompiledModel, data: Any, options: ReadOptions, draws: int | None, seed: Any, threads: int | None
) -> Any:
    """The table with its gaps filled by their likeliest values or, with `draws`, a list of so many drawn tables."""
    if draws is None:
        return cases.answered(model, data, options, threads, partial(likeliest, model), fills_gaps=True)
    if is_dask(data):
        return _lazy_copies(model, data, options, draws, seed, threads)
    with thread_limit(threads):
        return cases.answered(model, data, options, threads, drawing(model, data, options, draws, seed))
