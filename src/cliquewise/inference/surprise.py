"""How odd each cell is, given the rest of its row."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.data.points import state_points
from cliquewise.errors import ImpossibleEvidenceError
from cliquewise.inference import open_filters
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.inference.unseen import cell_log_shares
from cliquewise.model.bins import Bins
from cliquewise.model.skips import filters_of
from cliquewise.runtime.threads import spans

_SUSPECT = 7.0  # nats, or one in a thousand: such a cell is hidden when the others of its row are judged
_MOST_SUSPECTS = 2  # in a row; each costs one more pass
_LEAST_CHANCE = 1e-300
_TIE = 1 + 1e-9  # states whose chances differ by rounding are equally odd
_EDGE_ROWS = 2  # further out than so many rows from an end, a model knows nothing of the tail
_ROWS_IF_UNKNOWN = 10_000  # for a model that was not counted from rows
_NATS_A_RANGE = 10.0  # times ln(1 + distance past the edge, in ranges): a tail that falls by e in a tenth of the range
_NEVER_SEEN = 10.0  # nats more, for a new label in a column whose labels seemed to be complete
_BLOCK_BYTES = 2**25  # of the posteriors of all the cells of some rows


class _Edge(NamedTuple):
    """Where a number's tail stops being the model's to judge."""

    point: float
    step: float  # nats for lying past it at all, which is odd where many rows pile up on the edge


def _edges(bins: Bins, rows: float) -> tuple[_Edge, _Edge]:
    """The low edge and the high one."""
    last = len(bins) - 1
    share = min(_EDGE_ROWS * len(bins) / rows, 0.5)  # of an outer bin
    low = float(bins.rounded(bins.quantiles(0, np.array(share))))
    high = float(bins.rounded(bins.quantiles(last, np.array(1 - share))))
    piles = np.array([bins.below(0, low, True), 1 - bins.below(last, high, False)])
    steps = np.log(np.maximum(piles / share, 1))
    return _Edge(low, steps[0]), _Edge(high, steps[1])


def _nats_past(points: np.ndarray, low: _Edge, high: _Edge) -> np.ndarray:
    """What lying past an edge adds to a value's surprise."""
    half_range = (high.point / 2 - low.point / 2) or 0.5
    half_distances = np.abs(points / 2 - points.clip(low.point, high.point) / 2)
    with np.errstate(over="ignore"):
        ranges = np.nan_to_num(half_distances / half_range)
    return np.asarray(
        _NATS_A_RANGE * np.log1p(ranges) + low.step * (points < low.point) + high.step * (points > high.point)
    )


def _label_tails(posteriors: np.ndarray, states: np.ndarray, log_shares: np.ndarray | float) -> np.ndarray:
    """For each row, the chance of its own label or of a state that is no likelier."""
    chances = posteriors[np.arange(len(states)), np.minimum(states, posteriors.shape[1] - 1)] * np.exp(log_shares)
    no_likelier = posteriors.sum(axis=1, where=posteriors <= _TIE * chances[:, None])
    return np.asarray(no_likelier + np.where(np.less(log_shares, 0), chances, 0))


def _as_answers_allow(posteriors: np.ndarray, states: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """A filter's posteriors over the labels that its questions allow. A row that breaks a rule keeps them all."""
    breaks_a_rule = ~allowed[np.arange(len(states)), np.minimum(states, allowed.shape[1] - 1)]
    kept = posteriors * (allowed | breaks_a_rule[:, None])
    return np.asarray(kept / kept.sum(axis=1, keepdims=True).clip(_LEAST_CHANCE))


def _chances(model: CompiledModel, rows: Rows, log_shares: Mapping[int, np.ndarray]) -> np.ndarray:
    """(variables, rows): the chance of a value at least so odd as each cell's, given the others of its row."""
    left_out = model.engine.left_out(rows, model.variables)
    passed = open_filters.rules_passed(model, rows)
    for at in filters_of(model.rules) & left_out.labels.keys():
        allowed = open_filters.allowed_labels(model, passed, at, np.arange(len(rows)))
        left_out.labels[at] = _as_answers_allow(left_out.labels[at], rows.codes[at], allowed)
    chances = np.empty(rows.codes.shape)
    for member, tails in left_out.tails.items():
        chances[member] = tails
    for member, posteriors in left_out.labels.items():
        chances[member] = _label_tails(posteriors, rows.codes[member], log_shares.get(member, 0.0))
    return chances


def _chances_by_group(model: CompiledModel, rows: Rows, log_shares: Mapping[int, np.ndarray]) -> np.ndarray:
    """The same with what the rows' answers say of missing filters, unless that is impossible."""
    chances = np.empty(rows.codes.shape)
    waiting = np.ones(len(rows), bool)

    def judge(chosen: slice | np.ndarray, group: Rows) -> None:
        chances[:, chosen] = _chances(model, group, {member: logs[chosen] for member, logs in log_shares.items()})
        waiting[chosen] = False

    for chosen, group in open_filters.groups(model, rows):
        with suppress(ImpossibleEvidenceError):
            judge(chosen, group)
    if (rest := np.flatnonzero(waiting)).size:
        judge(rest, rows.take(rest))
    return chances


def _judged_once(
    model: CompiledModel, rows: Rows, log_shares: Mapping[int, np.ndarray], edges: Mapping[int, tuple[_Edge, _Edge]]
) -> np.ndarray:
    """(variables, rows): each cell's surprise given all the others of its row. NaN for a gap."""
    inside = {member: rows.points[member].clip(low.point, high.point) for member, (low, high) in edges.items()}
    chances = _chances_by_group(model, Rows(rows.codes, inside), log_shares)
    nats = -np.log(chances.clip(_LEAST_CHANCE, 1))
    for member, ends in edges.items():
        nats[member] += _nats_past(rows.points[member], *ends)
    return np.where(rows.codes == gap_code(rows.codes), np.nan, nats + 0.0)


def _judged(
    model: CompiledModel, rows: Rows, log_shares: Mapping[int, np.ndarray], edges: Mapping[int, tuple[_Edge, _Edge]]
) -> np.ndarray:
    """The same, with the oddest cells of each row hidden while its others are judged."""
    nats = _judged_once(model, rows, log_shares, edges)
    hidden = np.zeros(nats.shape, bool)
    for _ in range(_MOST_SUSPECTS):
        open_cells = np.where(hidden, 0, np.nan_to_num(nats))
        suspects = np.flatnonzero(open_cells.max(axis=0) > _SUSPECT)
        if not suspects.size:
            break
        hidden[open_cells.argmax(axis=0)[suspects], suspects] = True
        others = rows.take(suspects).hiding_cells(hidden[:, suspects])
        again = _judged_once(model, others, {member: logs[suspects] for member, logs in log_shares.items()}, edges)
        nats[:, suspects] = np.where(hidden[:, suspects], nats[:, suspects], again)
    return nats


def surprises(
    model: CompiledModel, rows: Rows, unseen: np.ndarray, in_pools: Mapping[int, np.ndarray] | None = None
) -> np.ndarray:
    """(variables, rows): -ln of the chance of a value at least so odd. NaN for a gap.

    `unseen` marks the cells that training never saw, and `in_pools` has the log of each pooled label's share.
    """
    log_shares = cell_log_shares(model, rows.codes, unseen, in_pools or {})
    edges = {
        member: _edges(variable.bins, model.record.rows or _ROWS_IF_UNKNOWN)
        for member, variable in enumerate(model.variables)
        if variable.bins
    }
    nats = np.empty(rows.codes.shape)
    block = max(min(_BLOCK_BYTES, model.budget // 8) // (8 * sum(model.cards)), 1)
    for start, stop in spans(len(rows), block):
        span = slice(start, stop)
        shares = {member: logs[span] for member, logs in log_shares.items()}
        nats[:, span] = _judged(model, rows.take(span), shares, edges)
    for member in np.flatnonzero(unseen.any(axis=1)).tolist():
        variable = model.variables[member]
        summed_out = unseen[member] & np.isnan(nats[member])
        nats[member, summed_out] = _NEVER_SEEN * (not variable.pooled) - log_shares[member][summed_out]
        if variable.counted and member in rows.points:
            values = state_points(variable)
            nats[member] += _nats_past(rows.points[member], _Edge(np.nanmin(values), 0), _Edge(np.nanmax(values), 0))
    return nats
