"""Answers about rows that answer a question and lack its filter, which must then lie outside the question's rules.

Where one label is left, it fills the gap. Otherwise the rows that pass the same rules go to the engine together, with
the evidence that a single case would have.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.errors import ImpossibleEvidenceError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE, Rows
from cliquewise.inference.skips import outside_rules
from cliquewise.model.skips import Skip

# For each rule, with its filter's position: a mask of the rows in which a question shows that it does not hold.
Passed = dict[tuple[int, Skip], np.ndarray]


def rules_passed(model: CompiledModel, rows: Rows, target: int | None = None) -> Passed:
    """From the questions that each row answers. A `target` is taken to apply."""
    passed: Passed = {}
    for question, rules in model.rules.items():
        answered = (rows.codes[question] != gap_code(rows.codes)) | (question == target)
        for rule in rules:
            passed[rule] = passed.get(rule, False) | answered
    return passed


def allowed_labels(model: CompiledModel, passed: Passed, at: int, chosen: np.ndarray) -> np.ndarray:
    """(chosen rows, states): a mask of the labels of a filter that the row's answers allow."""
    allowed = np.ones((chosen.size, model.cards[at]), bool)
    for (position, skip), mask in passed.items():
        if position == at:
            allowed &= ~np.outer(mask[chosen], skip.shares(model.variables[at]) > 0)
    return allowed


def lacking(rows: Rows, passed: Passed) -> dict[int, np.ndarray]:
    """For each filter, the positions of the rows that lack it and answer a question behind it."""
    masks: dict[int, np.ndarray] = {}
    for (at, _), mask in passed.items():
        masks[at] = masks.get(at, False) | mask
    places = {at: np.flatnonzero(mask & (rows.codes[at] == gap_code(rows.codes))) for at, mask in masks.items()}
    return {at: chosen for at, chosen in places.items() if chosen.size}


def with_implied(model: CompiledModel, rows: Rows, passed: Passed, target: int | None = None) -> Rows:
    """With each gap in a filter filled where the row's answers leave it one label. The `target` stays hidden."""
    filters = lacking(rows, passed)
    if not filters:
        return rows
    codes = rows.codes.copy()
    for at, chosen in filters.items():
        if at != target and model.variables[at].bins is None:
            allowed = allowed_labels(model, passed, at, chosen)
            is_sure = allowed.sum(axis=1) == 1
            codes[at, chosen[is_sure]] = allowed[is_sure].argmax(axis=1)
    return Rows(codes, rows.points)


def groups(model: CompiledModel, rows: Rows, target: int | None = None) -> Iterator[tuple[slice | np.ndarray, Rows]]:
    """Positions and rows, each group with its evidence. Rows whose answers leave a filter no value are in none."""
    passed = rules_passed(model, rows, target)
    rows = with_implied(model, rows, passed, target)
    marks = [mask & (rows.codes[at] == gap_code(rows.codes)) for (at, _), mask in passed.items()]
    if not any(mask.any() for mask in marks):
        yield slice(None), rows
        return
    patterns = np.packbits(marks, axis=0)
    order = np.lexsort(patterns)
    changes = np.flatnonzero(np.diff(patterns[:, order], axis=1).any(axis=0))
    for chosen in np.split(order, changes + 1):
        rules = compress(passed, (mask[chosen[0]] for mask in marks))
        if (evidence := outside_rules(model, NO_EVIDENCE, rules)) is not None:
            yield chosen, replace(rows.take(chosen), given=evidence)


def answers(
    model: CompiledModel, rows: Rows, ask: Callable[[Rows], np.ndarray], blank: np.ndarray, target: int | None = None
) -> np.ndarray:
    """What `ask` says of each row, with its filters' evidence. Where that is impossible, the row gets `blank`."""
    if not model.rules:
        return ask(rows)
    table = np.full((len(rows), *blank.shape), blank)
    for chosen, group in groups(model, rows, target):
        with suppress(ImpossibleEvidenceError):
            table[chosen] = ask(group)
    return table


def contradictory(model: CompiledModel, rows: Rows, target: int | None = None) -> np.ndarray:
    """A mask of the rows whose answers leave a filter no value, if the `target` applies too."""
    mask = np.ones(len(rows), bool)
    for chosen, _ in groups(model, rows, target):
        mask[chosen] = False
    return mask


def log_likelihoods(model: CompiledModel, rows: Rows) -> np.ndarray:
    """Of each row's cells, and of its filters' lying where its answers allow."""
    return answers(model, rows, model.engine.log_likelihoods, np.array(-np.inf))


def posteriors(model: CompiledModel, rows: Rows, target: int) -> np.ndarray:
    """(rows, states) of a hidden target, among those asked and as the answers allow. NaN for an impossible row."""
    blank = np.full(model.cards[target], np.nan)
    table = answers(model, rows, lambda group: model.engine.posteriors(group, [target])[0], blank, target)
    with np.errstate(invalid="ignore"):
        table /= table.sum(axis=1, keepdims=True)
    return table


def estimates(model: CompiledModel, rows: Rows, target: int, shares: Sequence[float]) -> np.ndarray:
    """For each row, the mean of a hidden number and then these quantiles, within what the row's answers allow."""
    variable = model.variables[target]
    blank = np.full(1 + len(shares), np.nan)
    return answers(model, rows, lambda group: model.engine.estimates(group, target, variable, shares), blank, target)
