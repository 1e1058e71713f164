"""What the training rows say about a model: each link's effect, a quick check of fit, and the sample's sizes."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.design import kish_size
from cliquewise.data.encoded import EncodedTable, code_type, gap_code
from cliquewise.errors import notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.model.record import Assessment, Deferred, ModelRecord
from cliquewise.training.caveats import chi_squared_tail
from cliquewise.training.link_effects import link_effects, observed_tables

_PAIRS_TO_CHECK, _VISITS_TO_CHECK = 150, 2e7
_MOST_CELLS_TO_KEEP, _MOST_ROWS_TO_KEEP = 50_000_000, 50_000  # a wide table's links take longer than its search
_MANY_OFF, _FEWEST_OFF = 0.25, 5


def _pairs_off(dataset: Dataset, model: CompiledModel) -> tuple[int, int]:
    """As `check` counts them, among the pairs of a few variables with others. Also how many were checked."""
    cards, count, rng = model.cards, len(model.cards), np.random.default_rng(0)
    wanted, anchors, visits = rng.permutation(count).tolist(), list[int](), 0
    for variable in wanted[: min(-(-_PAIRS_TO_CHECK // count) + 2, count - 1)]:
        if (visits := visits + cards[variable] * model.cells) <= _VISITS_TO_CHECK or (
            not anchors and cards[variable] <= 16
        ):
            anchors.append(variable)
    others = [each for each in wanted[:_PAIRS_TO_CHECK] if cards[each] <= 256]
    pairs = [(a, b) for a in anchors for b in others if b not in anchors or a < b]
    if not pairs or model.network.refusal:
        return 0, 0
    codes = np.empty((count, sum(cards[each] for each in anchors)), code_type(max(cards)))
    codes[:] = gap_code(codes)
    down, across = (dict(zip(each, np.cumsum([0, *(cards[at] for at in each)]))) for each in (anchors, others))
    for anchor, start in down.items():
        codes[anchor, start : start + cards[anchor]] = np.arange(cards[anchor])
    given, logs = model.engine.posteriors(Rows(codes), others)
    joint, off = np.nan_to_num(given) * np.exp(logs)[:, None], 0
    for (a, b), seen in zip(pairs, observed_tables(dataset, pairs)):
        due = np.maximum(joint[down[a] : down[a] + cards[a], across[b] : across[b] + cards[b]] * seen.sum(), 1e-300)
        nats = max(float(seen[seen > 0] @ np.log(seen[seen > 0] / due[seen > 0])), 0.0)
        off += chi_squared_tail(2 * nats, max(seen.size - 1, 1)) * math.comb(count, 2) < 0.05
    return len(pairs), off


def _state_rows(table: EncodedTable, position: int) -> tuple[float, ...]:
    assert table.design is not None
    codes, card = table.codes[position], table.cards[position]
    weights, sizes = table.row_weights * (codes < card), []
    if not weights.any():
        return (1.0,) * card
    for state in range(card):
        share = np.average(codes == state, weights=weights)
        variance = table.design.variances((weights * ((codes == state) - share))[None])[0] / weights.sum() ** 2
        # A variance from a handful of rows is too unsure to go by.
        sure = min((codes == state).sum(), (weights > 0).sum() - (codes == state).sum()) >= 10 and variance > 0
        sizes.append(float(share * (1 - share) / variance) if sure else kish_size(weights))
    return tuple(sizes)


def _assess(dataset: Dataset, record: ModelRecord, fit: tuple[int, int] | None) -> Assessment:
    model, table = CompiledModel(record), dataset.table
    assessment = Assessment(link_effects(dataset, model), *(fit or _pairs_off(dataset, model)))
    if table is not None and (table.design or dataset.has_gaps):
        seen = [np.average(codes != gap_code(codes), weights=table.weights) for codes in table.codes]
        assessment = replace(assessment, seen=tuple(max(float(share), 1e-9) for share in seen))
    if table is not None and table.design:
        sizes = tuple(_state_rows(table, position) for position in range(len(table.variables)))
        assessment = replace(assessment, state_rows=sizes, degrees=table.design.degrees)
    return assessment


def assessed(record: ModelRecord, dataset: Dataset, check_now: bool) -> ModelRecord:
    """The rest waits until it is wanted, unless the rows cannot be kept for that."""
    if dataset.exact or dataset.origin is not None:
        return record
    fit = _pairs_off(dataset, CompiledModel(record)) if check_now else None
    if fit and fit[1] >= max(_MANY_OFF * fit[0], _FEWEST_OFF):
        notify(misfit_sentence(*fit))
    assess = Deferred(partial(_assess, replace(dataset, own_source=None) if dataset.table else dataset, record, fit))
    long = check_now and dataset.table and dataset.table.rows > _MOST_ROWS_TO_KEEP
    if dataset.source.remote if dataset.table is None else long and dataset.table.codes.size > _MOST_CELLS_TO_KEEP:
        assess()
    return replace(record, assess=assess)


def misfit_sentence(checked: int, off: int) -> str:
    return (
        f"Of {checked:,} pairs that were checked, {off:,} differ from the model by more than chance, so its "
        "independences are only approximate. `check` lists the worst, and `independence_test` tests one. To predict, "
        "`learn_mixture` fits more closely."
    )
