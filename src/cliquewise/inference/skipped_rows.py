"""Skip rules in rows that are filled or drawn: a filter lets its answers apply, and a skipped cell is a gap."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.data.skipped import skipped_rows
from cliquewise.errors import ImpossibleEvidenceError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.open_filters import groups, lacking, posteriors, rules_passed, with_implied
from cliquewise.inference.protocol import Rows
from cliquewise.model.bins import Bins
from cliquewise.model.mixture import Classes
from cliquewise.model.skips import Skip, filters_of

_TRIES = 50  # to draw a value of a bin that a rule cuts; a row that fails so often takes the bin's nearer end


def skipped(model: CompiledModel, rows: Rows, question: int) -> np.ndarray:
    """A mask of the rows whose filters show that the question does not apply."""
    return skipped_rows(model.variables, model.rules.get(question, ()), rows.codes, rows.points)


def _allowed_points(bins: Bins, states: np.ndarray, spans: Mapping[Skip, np.ndarray], seed: Any) -> np.ndarray:
    """A value of each row's bin, outside each span whose mask marks the row."""
    rng = np.random.default_rng(seed)
    points = np.empty(states.size)
    waiting = np.arange(states.size)
    for _ in range(_TRIES):
        points[waiting] = bins.draw(states[waiting], rng)
        waiting = np.flatnonzero(np.any([mask & skip.covers(points) for skip, mask in spans.items()], axis=0))
        if not waiting.size:
            break
    for skip, mask in spans.items():
        for ends in (bins.highs, bins.lows):
            points = np.where(mask & skip.covers(points), np.take(ends, states), points)
    return points


def _likeliest_together(model: CompiledModel, rows: Rows, absent: Collection[int]) -> np.ndarray:
    """The codes, with a network's likeliest completion of each possible row that lacks a filter."""
    codes = rows.codes.copy()
    for chosen, group in groups(model, rows):
        if group.given.likelihoods:
            with suppress(ImpossibleEvidenceError):
                codes[:, chosen] = model.engine.likeliest_completions(group, absent).copies[0].codes
    return codes


def _chosen_states(model: CompiledModel, rows: Rows, at: int, rng: np.random.Generator | None) -> np.ndarray:
    """Each row's likeliest state of a filter, or a draw. An impossible row keeps its gap."""
    chances = posteriors(model, rows, at)
    states = chances.argmax(axis=1)
    if rng is not None:
        running = chances.cumsum(axis=1)
        states = (running[:, :-1] <= rng.random((len(rows), 1)) * running[:, -1:]).sum(axis=1)
    return np.where(np.isnan(chances[:, 0]), gap_code(rows.codes), states)


def with_filters_chosen(
    model: CompiledModel, rows: Rows, rng: np.random.Generator | None, absent: Collection[int] = ()
) -> Rows:
    """With every gap filled in a filter whose question is answered: by the likeliest value allowed, or by a draw."""
    passed = rules_passed(model, rows)
    rows = with_implied(model, rows, passed)
    filters = lacking(rows, passed)
    together = None
    if filters and rng is None and not isinstance(model.record.distribution, Classes):
        together = _likeliest_together(model, rows, absent)
    for at, chosen in filters.items():
        states = _chosen_states(model, rows.take(chosen), at, rng) if together is None else together[at, chosen]
        possible = states != gap_code(rows.codes)
        chosen = chosen[possible]
        states = states[possible]
        codes = rows.codes.copy()
        codes[at, chosen] = states
        points: dict[int, np.ndarray] = {}
        if (bins := model.variables[at].bins) is not None:
            spans = {skip: mask[chosen] for (position, skip), mask in passed.items() if position == at}
            points[at] = rows.points[at].copy()
            points[at][chosen] = _allowed_points(bins, states, spans, rng or 0)
        rows = Rows(codes, ChainMap(points, rows.points))  # type: ignore[arg-type]
    return rows


def blanked(model: CompiledModel, rows: Rows, kept: Collection[int] = ()) -> Rows:
    """With a gap in each cell that does not apply, but for the `kept` variables. Number filters need their points."""
    if not model.rules:
        return rows
    codes = rows.codes.copy()
    points = dict(rows.points)
    for question in model.rules.keys() - kept:
        mask = skipped(model, rows, question)
        codes[question, mask] = gap_code(codes)
        if question in points:
            points[question] = np.where(mask, np.nan, points[question])
    return Rows(codes, points)


def _redrawn(model: CompiledModel, rows: Rows, filled: Rows, rng: np.random.Generator) -> Rows:
    """With the rows drawn again in which a drawn filter skips a question that was answered."""
    wrong = np.zeros(len(rows), bool)
    for rule, mask in rules_passed(model, rows).items():
        was_gap = rows.codes[rule[0]] == gap_code(rows.codes)
        wrong |= mask & was_gap & skipped_rows(model.variables, [rule], filled.codes, filled.points)
    if not wrong.any():
        return filled
    narrowed = with_filters_chosen(model, rows.take(wrong), rng)
    [again] = model.engine.drawn_completions(narrowed, 1, rng).copies
    again = with_filter_points(model, again, rng, narrowed)
    codes = filled.codes.copy()
    codes[:, wrong] = again.codes
    points = {member: values.copy() for member, values in filled.points.items()}
    for member, values in points.items():
        values[wrong] = again.points[member]
    return Rows(codes, points)


def with_filter_points(
    model: CompiledModel, filled: Rows, rng: np.random.Generator | None, known: Rows | None = None
) -> Rows:
    """Where an engine gave a number filter only its bin: with the `known` value, or else the median or a draw."""
    points = dict(filled.points)
    for at in sorted(filters_of(model.rules) - points.keys()):
        if (bins := model.variables[at].bins) is not None:
            codes = filled.codes[at]
            inside = np.append(bins.medians, np.nan).take(codes, mode="clip") if rng is None else bins.draw(codes, rng)
            points[at] = inside if known is None else np.where(np.isnan(known.points[at]), inside, known.points[at])
    return Rows(filled.codes, points)


def obeying_rules(model: CompiledModel, rows: Rows, filled: Rows, rng: np.random.Generator | None) -> Rows:
    """A completion of the rows, drawn if there is an `rng`, in which what does not apply is still a gap."""
    if not model.rules:
        return filled
    filled = with_filter_points(model, filled, rng, rows)
    return blanked(model, filled if rng is None else _redrawn(model, rows, filled, rng))
