"""Skip rules in many rows: an answer narrows its filters, and a cell that does not apply is a gap."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.data.skipped import skipped_rows
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.estimates import binned_estimates
from cliquewise.inference.protocol import NO_EVIDENCE, Rows
from cliquewise.model.bins import Bins
from cliquewise.model.skips import Skip, filters_of

_TRIES = 50  # to draw a value of a bin that a rule cuts; a row that fails so often takes the bin's nearer end

# For each rule, with its filter's position: a mask of the rows in which a question shows that it does not hold.
Passed = dict[tuple[int, Skip], np.ndarray]


def skipped(model: CompiledModel, rows: Rows, question: int) -> np.ndarray:
    """A mask of the rows whose filters show that the question does not apply."""
    return skipped_rows(model.variables, model.rules.get(question, ()), rows.codes, rows.points)


def rules_passed(model: CompiledModel, rows: Rows, target: int | None = None) -> Passed:
    """From the questions that each row answers. A `target` is taken to apply."""
    passed: Passed = {}
    for question, rules in model.rules.items():
        answered = (rows.codes[question] != gap_code(rows.codes)) | (question == target)
        for rule in rules:
            passed[rule] = passed.get(rule, False) | answered
    return passed


def state_shares(model: CompiledModel, passed: Passed, at: int, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """(chosen rows, states): the share of each of a filter's states that the row's answers allow."""
    shares = np.ones((1, model.cards[at]))
    for (position, skip), mask in passed.items():
        if position == at:
            shares = shares - mask[chosen, None] * skip.shares(model.variables[at])
    return shares.clip(0)


def _open_filters(rows: Rows, passed: Passed) -> dict[int, np.ndarray]:
    """For each filter, the positions of the rows that lack it and answer a question behind it."""
    masks: dict[int, np.ndarray] = {}
    for (at, _), mask in passed.items():
        masks[at] = masks.get(at, False) | mask
    places = {at: np.flatnonzero(mask & (rows.codes[at] == gap_code(rows.codes))) for at, mask in masks.items()}
    return {at: chosen for at, chosen in places.items() if chosen.size}


def with_implied(model: CompiledModel, rows: Rows, target: int | None = None) -> Rows:
    """With each gap in a filter filled where the row's answers leave it one label. The `target` stays hidden."""
    passed = rules_passed(model, rows, target)
    filters = _open_filters(rows, passed)
    if not filters:
        return rows
    codes = rows.codes.copy()
    for at, chosen in filters.items():
        if at != target and model.variables[at].bins is None:
            allowed = state_shares(model, passed, at, chosen) > 0
            is_sure = allowed.sum(axis=1) == 1
            codes[at, chosen[is_sure]] = allowed[is_sure].argmax(axis=1)
    return Rows(codes, rows.points)


def loosely_known(model: CompiledModel, rows: Rows, target: int | None = None) -> dict[int, np.ndarray]:
    """For each filter but the `target`, the rows whose answers narrow it to several values, which engines overlook."""
    passed = rules_passed(model, rows, target)
    filters = _open_filters(with_implied(model, rows, target), passed)
    return {at: chosen for at, chosen in filters.items() if at != target}


def posteriors(model: CompiledModel, rows: Rows, target: int) -> np.ndarray:
    """(rows, states) of a hidden target, among those asked and as the answers allow. NaN for an impossible row."""
    table = model.engine.posteriors(with_implied(model, rows, target), [target])[0]
    if model.rules:
        table *= state_shares(model, rules_passed(model, rows), target)
    with np.errstate(invalid="ignore"):
        table /= table.sum(axis=1, keepdims=True)
    return table


def estimates(model: CompiledModel, rows: Rows, target: int, shares: Sequence[float]) -> np.ndarray:
    """For each row, the mean of a hidden number and then these quantiles, within what the row's answers allow."""
    variable = model.variables[target]
    table = model.engine.estimates(with_implied(model, rows, target), target, variable, shares)
    passed = rules_passed(model, rows)
    if (chosen := _open_filters(rows, passed).get(target)) is not None:
        prior = model.engine.posterior([target], NO_EVIDENCE)
        table[chosen] = binned_estimates(variable, posteriors(model, rows.take(chosen), target), prior, shares)
    return table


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


def with_filters_chosen(model: CompiledModel, rows: Rows, rng: np.random.Generator | None) -> Rows:
    """With every gap filled in a filter whose question is answered: by the likeliest value allowed, or by a draw."""
    rows = with_implied(model, rows)
    passed = rules_passed(model, rows)
    for at, chosen in _open_filters(rows, passed).items():
        chances = posteriors(model, rows.take(chosen), at)
        possible = ~np.isnan(chances[:, 0])
        chosen = chosen[possible]
        running = chances[possible].cumsum(axis=1)
        states = chances[possible].argmax(axis=1)
        if rng is not None:
            states = (running[:, :-1] <= rng.random((chosen.size, 1)) * running[:, -1:]).sum(axis=1)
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
