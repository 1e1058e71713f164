"""A column that another determines: a code and its name, a town and its region, an age and its band."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from cliquewise.model.rarity import is_rare, on_grid
from cliquewise.synthesis.columns import Column
from cliquewise.synthesis.regularities.plan import MOST_COLUMNS, Derivation, Plan

_PAIRS_TO_SCREEN = 300
_ROWS_A_STEP = 10  # at the least, or any column would be a step function of one that never repeats
_LEAST_TIED = 0.3  # of the rows, or the cause is too nearly an identifier to show anything


def find_lookups(plan: Plan, causes: Sequence[Column]) -> None:
    """Derive each free column that one of the causes determines."""
    effects = [column for column in plan.free[:MOST_COLUMNS] if plan.departures(column) > plan.needed]
    if not effects:
        return
    codes = np.array([column.codes for column in effects], np.int32)
    # Of two that determine each other, the one that stays in the model is the given one, or else the label.
    ranked = sorted(causes, key=lambda each: (each not in plan.given, -each.distinct.size, not each.is_label))
    for cause in ranked:
        order = np.argsort(cause.codes, kind="stable")
        tied = np.flatnonzero(np.diff(cause.codes[order]) == 0)
        tied = tied[:: tied.size // _PAIRS_TO_SCREEN + 1]
        plausible = (codes[:, order[tied]] == codes[:, order[tied + 1]]).all(axis=1)
        for effect in (effects[at] for at in np.flatnonzero(plausible)):
            if plan.can_derive(effect, [cause]):
                _derive_if_determined(plan, cause, effect, order)


def _derive_if_determined(plan: Plan, cause: Column, effect: Column, order: np.ndarray) -> None:
    tied = np.diff(cause.codes[order]) == 0
    if np.diff(effect.codes[order])[tied].any():
        return
    table = effect.codes[order[np.append(True, ~tied)]]  # the effect's code for each of the cause's
    steps = np.diff(table[: cause.distinct.size])
    monotone = not cause.is_label and bool((steps >= 0).all() or (steps <= 0).all())
    changes = np.count_nonzero(steps)
    stepped = not cause.is_label and changes <= min(2 * effect.distinct.size, plan.subjects.sizes.size / _ROWS_A_STEP)
    if not (monotone or stepped or _repeats_show_it(plan, cause, effect)):
        return
    if cause in plan.codes:
        plan.set_owner(effect, cause)
    curved = monotone and not effect.is_discrete and changes > cause.distinct.size / 2
    values = np.append(effect.distinct, np.nan)[table[: cause.distinct.size]]
    if curved and cause.is_quantity and np.isfinite(values).all():
        derivation = Derivation(effect, [cause], partial(_on_curve, cause, effect, values))
    else:
        derivation = Derivation(effect, [cause], partial(_looked_up, plan, cause, effect, table), is_lookup=True)
    plan.derive(derivation, f"{effect.name} follows from {cause.name}")


def _repeats_show_it(plan: Plan, cause: Column, effect: Column) -> bool:
    """Whether different subjects with one cause agree on the effect far more often than chance would have it."""
    rows = plan.subjects.firsts(cause.codes)
    holders = np.bincount(cause.codes[rows])
    if not cause.is_label and 2 * holders[is_rare(holders)].sum() > rows.size:
        return False  # as where rows were entered twice: to look the rest of a row up would be to copy it
    ties = rows.size - np.count_nonzero(holders)
    shares = np.bincount(effect.codes[rows]) / rows.size
    return bool(ties > _LEAST_TIED * rows.size and -np.log(shares @ shares) * ties > 2 * plan.needed)


def _looked_up(plan: Plan, cause: Column, effect: Column, table: np.ndarray, values: np.ndarray) -> np.ndarray:
    codes = table.take(cause.places(values), mode="clip")
    return np.append(plan.margin(effect).stand_ins, np.nan)[codes]


def _on_curve(cause: Column, effect: Column, heights: np.ndarray, values: np.ndarray) -> np.ndarray:
    width, height = np.abs(cause.distinct).max(), np.abs(heights).max()  # so that no slope overflows
    return on_grid(height * np.interp(values / width, cause.distinct / width, heights / height), effect.grain)
