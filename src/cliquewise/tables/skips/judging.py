"""Whether one filter skips one question, from the rows that answer it at each of the filter's levels.

A skip leaves next to no answer at some levels, beyond what chance gives. Along an order it also starts at once: where
answers only thin out toward one end, the gaps are merely likelier there.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cliquewise.model.bins import DAY
from cliquewise.model.skips import Skip
from cliquewise.model.variable import Variable

_FEWEST_ROWS = 5  # that a rule skips
_ROWS_BESIDE_OTHER_GAPS = 25  # fewer may be one family or class, unless they have most of the question's gaps
_STRAYS = 0.02  # real tables have slips: the skipped rows may answer at this share of the others' rate...
_STRAY_ANSWERS = 0.1  # ...if they give no more than this share of all the answers
_STRAYS_OF_A_LABEL = 0.04  # one label of several may have more, by chance
_BLANKS_A_STRAY = 20  # a span reaches past an answer only to take in so many blanks
_CHANCE_OF_A_LABEL = 0.1  # a label whose few rows would be all blank more often than this shows nothing
# The edge of a skip is the rows beside it that should give a sixth of the answers, within these bounds.
_EDGE_PARTS = 6
_EDGE_ANSWERS = (7, 20)
_EDGE_SHARE = 0.5  # of those, it must give


class Crossing(NamedTuple):
    """A filter against questions, in the rows that have the filter. Its levels are its states or, with bins, rise."""

    rows: np.ndarray  # at each level
    answers: np.ndarray  # at each level; with several questions, a row for each
    lows: np.ndarray | None = None  # with bins, each level's least point...
    highs: np.ndarray | None = None  # ...and its greatest


class Finding(NamedTuple):
    skip: Skip
    evidence: float  # in nats, less the price of choosing the levels


def _entropy(answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The nats that it takes to say which of the rows answer."""
    counts = np.stack([rows, answers, rows - answers])
    whole, answered, blank = counts * np.log(np.maximum(counts, 1e-300))
    return np.asarray(whole - answered - blank)


def _gain(crossing: Crossing, skipped: np.ndarray) -> np.ndarray:
    """In log-likelihood, from a rate of answers for the skipped levels and another for the rest."""
    rows = np.broadcast_to(crossing.rows, crossing.answers.shape)
    counts = np.stack([crossing.answers, rows]).astype(float)
    inside = (counts * skipped).sum(axis=-1)
    whole = counts.sum(axis=-1)
    return np.asarray(_entropy(*whole) - _entropy(*inside) - _entropy(*(whole - inside)))


def _running_blanks(crossing: Crossing) -> np.ndarray:
    """Before each level and after the last: the blanks so far, less what the answers so far cost."""
    steps = crossing.rows - (1 + _BLANKS_A_STRAY) * crossing.answers
    return np.concatenate([np.zeros_like(steps[..., :1]), steps.cumsum(axis=-1)], axis=-1)


def _blankest_run(crossing: Crossing) -> np.ndarray:
    """For each question, a mask of the neighbouring levels that have most blanks for their answers."""
    running = _running_blanks(crossing)
    places = np.arange(running.shape[-1])
    stop = (running - np.minimum.accumulate(running, axis=-1)).argmax(axis=-1)[..., None]
    start = np.where(places <= stop, running, np.inf).argmin(axis=-1)[..., None]
    return np.asarray((start <= places[:-1]) & (places[:-1] < stop))


def _blank_labels(crossing: Crossing) -> np.ndarray:
    """For each question, a mask of the labels that have hardly an answer, in enough rows to show it."""
    blank = crossing.answers <= _STRAYS_OF_A_LABEL * crossing.rows
    answers = (crossing.answers * ~blank).sum(axis=-1, keepdims=True)
    rows = (crossing.rows * ~blank).sum(axis=-1, keepdims=True)
    blank_rate = (rows - answers + 0.5) / (rows + 1)
    return np.asarray(blank & (crossing.rows * np.log(blank_rate) < math.log(_CHANCE_OF_A_LABEL)))


def promise(crossing: Crossing, variable: Variable) -> np.ndarray:
    """For each of many questions, about the most evidence that `judge` could find, in nats."""
    return _gain(crossing, _blankest_run(crossing) if variable.bins else _blank_labels(crossing))


def are_strays(crossing: Crossing, skipped: np.ndarray) -> bool:
    """Whether the answers at these levels are few enough to be slips."""
    strays = crossing.answers[skipped].sum()
    others = crossing.answers[~skipped].sum()
    if not others:
        return False
    expected = crossing.rows[skipped].sum() * others / crossing.rows[~skipped].sum()
    return bool(strays + math.sqrt(strays) <= _STRAYS * expected and strays <= _STRAY_ANSWERS * others)


def _starts_at_once(crossing: Crossing, skipped: np.ndarray) -> bool:
    """Whether the rows on each side of the skipped levels answer about as often as the rest."""
    rate = crossing.answers[~skipped].sum() / crossing.rows[~skipped].sum()
    wanted = np.clip(crossing.answers.sum() / _EDGE_PARTS, *_EDGE_ANSWERS)
    asked = np.flatnonzero(~skipped & (crossing.rows > 0))
    ends = np.flatnonzero(skipped)[[0, -1]]
    for side in (asked[asked < ends[0]][::-1], asked[asked > ends[1]]):
        if (
            crossing.lows is not None
            and crossing.highs is not None
            and (crossing.lows < crossing.highs)[side[:1]].any()
        ):
            side = side[1:]  # a level of several values may straddle the threshold
        edge = side[: np.searchsorted(crossing.rows[side].cumsum(), wanted / rate) + 1]
        expected = rate * crossing.rows[edge].sum()
        if expected >= _FEWEST_ROWS and crossing.answers[edge].sum() < _EDGE_SHARE * expected:
            return False
    return True


def _is_skip(crossing: Crossing, skipped: np.ndarray, variable: Variable) -> bool:
    other_gaps = (crossing.rows - crossing.answers)[~skipped].sum()
    fewest = np.clip(other_gaps, _FEWEST_ROWS, _ROWS_BESIDE_OTHER_GAPS)
    if crossing.rows[skipped].sum() < fewest or not are_strays(crossing, skipped):
        return False
    return not variable.ordered or _starts_at_once(crossing, skipped)


def _judge_labels(crossing: Crossing, variable: Variable) -> Finding | None:
    skipped = _blank_labels(crossing)
    while crossing.answers[skipped].any() and not are_strays(crossing, skipped):
        skipped[np.argmax(skipped * crossing.answers / np.maximum(crossing.rows, 1))] = False
    if not _is_skip(crossing, skipped, variable):
        return None
    choices = math.log(math.comb(int(np.count_nonzero(crossing.rows)), int(skipped.sum())))
    labels = tuple(variable.states[state] for state in np.flatnonzero(skipped))
    return Finding(Skip(variable.name, labels), float(_gain(crossing, skipped)) - choices)


def _roundest(skipped: float, asked: float, kind: str) -> float:
    """The roundest point from a skipped value up to, but without, its neighbour. So a model keeps no row's own."""
    if not (math.isfinite(skipped) and math.isfinite(asked)):
        return skipped if math.isfinite(skipped) else math.nextafter(asked, skipped)
    direction = math.copysign(1, asked - skipped)
    first = math.ceil(math.log10(max(abs(skipped), abs(asked))))
    units = [10.0**power for power in range(min(first, 308), max(first - 15, -300), -1)]
    for unit in units if kind == "number" else (DAY, 3600.0, 60.0, 1.0):
        point = float(f"{direction * math.ceil(round(direction * skipped / unit, 9)) * unit:.15g}")
        if direction * skipped <= direction * point < direction * asked:
            return point + 0.0
    return skipped


def _span(crossing: Crossing, skipped: np.ndarray, kind: str) -> tuple[float, float]:
    assert crossing.lows is not None
    assert crossing.highs is not None
    first, last = np.flatnonzero(skipped)[[0, -1]]
    low = float(crossing.lows[first])
    high = float(crossing.highs[last])
    if low == high and math.isfinite(low):  # such as the zero of an amount, which says nothing of small ones
        return -math.inf if first == 0 else low, math.inf if last == skipped.size - 1 else high
    low = -math.inf if first == 0 else _roundest(low, float(crossing.highs[first - 1]), kind)
    high = math.inf if last == skipped.size - 1 else _roundest(high, float(crossing.lows[last + 1]), kind)
    return low, high


def _judge_span(crossing: Crossing, variable: Variable) -> Finding | None:
    """A span at either end is tried before one in the middle."""
    assert variable.bins is not None
    running = _running_blanks(crossing)
    places = np.arange(crossing.rows.size)
    at_ends = [places < running.argmax(), places >= running.argmin()]
    choices = math.log(min(crossing.rows.size, crossing.answers.sum()) + 1)  # of each edge
    for edges, spans in ((1, at_ends), (2, [_blankest_run(crossing)])):
        if spans := [skipped for skipped in spans if _is_skip(crossing, skipped, variable)]:
            skipped = max(spans, key=lambda each: float(_gain(crossing, each)))
            skip = Skip(variable.name, span=_span(crossing, skipped, variable.bins.kind))
            return Finding(skip, float(_gain(crossing, skipped)) - edges * choices)
    return None


def judge(crossing: Crossing, variable: Variable) -> Finding | None:
    """The rule by which this filter may skip one question, or None."""
    if not 0 < crossing.answers.sum() < crossing.rows.sum():
        return None
    return _judge_span(crossing, variable) if variable.bins else _judge_labels(crossing, variable)


def skipped_levels(crossing: Crossing, skip: Skip, variable: Variable) -> np.ndarray:
    """A mask of the levels that a rule skips."""
    return skip.shares(variable) > 0 if crossing.lows is None else skip.covers(crossing.lows)
