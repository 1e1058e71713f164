"""Questions about a whole table of cases, from frames in to frames out."""

from typing import Any

import numpy as np

from cliquewise.api.evidence import Given, evidence_from
from cliquewise.data.encoded import gap_code
from cliquewise.errors import listing, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import choice, generator, whole_number
from cliquewise.runtime.threads import spans
from cliquewise.tables.cases import Cases, read_cases
from cliquewise.tables.frames.decode import decode
from cliquewise.tables.options import ReadOptions

_BLOCK_BYTES = 2**26


def read(model: CompiledModel, data: Any, options: ReadOptions) -> Cases:
    return read_cases(data, model.variables, options)


def _rows(cases: Cases) -> Rows:
    return Rows(cases.codes)


def _notify_impossible(impossible: np.ndarray, outcome: str) -> None:
    if impossible.any():
        where = listing((np.flatnonzero(impossible) + 1).tolist(), 5)
        notify(f"{impossible.sum():,} of the rows are impossible in this model and {outcome}: row {where}.")


def log_likelihood(model: CompiledModel, cases: Cases) -> np.ndarray:
    totals = model.engine.log_likelihoods(_rows(cases))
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
    table = _posteriors(model, _rows(cases), target)
    _notify_impossible(np.isnan(table[:, 0]), "have no prediction")
    return table


def predictions(model: CompiledModel, cases: Cases, target: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest state and its probability. Only a block of rows has its whole posterior at a time."""
    best, chances = np.empty(cases.rows, cases.codes.dtype), np.empty(cases.rows)
    block = max(min(_BLOCK_BYTES, model.budget // 4) // (8 * model.cards[target] + len(model.cards)), 1)
    for start, stop in spans(cases.rows, block):
        table = _posteriors(model, _rows(cases).take(slice(start, stop)), target)
        best[start:stop], chances[start:stop] = table.argmax(axis=1), table.max(axis=1)
    best[np.isnan(chances)] = gap_code(best)
    _notify_impossible(np.isnan(chances), "have no prediction")
    return best, chances


def impute(model: CompiledModel, cases: Cases, draws: int | None, seed: Any, exact_text: bool = False) -> Any:
    rng = None if draws is None else generator(seed)
    copies = 1 if draws is None else whole_number("draws", draws, 1)
    require_memory(cases.codes.nbytes * 9 * (copies - 1), model.budget, f"Making {copies:,} imputed tables")
    if rng:
        done = model.engine.drawn_completions(_rows(cases), copies, rng)
    else:
        done = model.engine.likeliest_completions(_rows(cases), set(model.names.positions(cases.absent)))
    if not done.summed_out:
        notify(
            f"The table lacks {listing(cases.absent, 4)}, and summing that out would take too large a table. "
            "The gaps were filled with the likeliest values of all the unobserved variables together."
        )
    _notify_impossible(done.impossible, "keep their gaps")
    tables = [cases.filled(copy.codes, rng, exact_text=exact_text) for copy in done.copies]
    return tables[0] if draws is None else tables


def draw_codes(model: CompiledModel, count: int, given: Given, rng: np.random.Generator) -> np.ndarray:
    with evidence_from(model, given) as evidence:
        return model.engine.draw(count, evidence, rng).codes


def sample(model: CompiledModel, count: int, given: Given, seed: Any, backend: str | None, numbers: bool) -> Any:
    count = whole_number("The number of rows", count, 0)
    library = choice("backend", backend or model.record.library, ("pandas", "polars", "pyarrow"))
    require_memory(9 * count * len(model.cards), model.budget, f"A sample of {count:,} rows")
    rng = generator(seed)
    return decode(model.variables, draw_codes(model, count, given, rng), library, rng if numbers else None)
