"""Numbers and dates that are always in order, and the waits between those that lie close together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from cliquewise.model.rarity import on_grid
from cliquewise.synthesis.columns import MOMENTS, Cells, Column
from cliquewise.synthesis.regularities.plan import Condition, Derivation, Plan

_MOST_COLUMNS = 100
_ROWS_TO_SCREEN = 500
_CLOSE = 0.5  # of the middle half of either column, that the middle half of a wait may span
_OFTEN_EQUAL = 0.1  # of the rows
_LARGEST_ATOM = 0.05  # of the rows. A value that more share would be lost if its column were worked out from a wait


@dataclass(frozen=True)
class Pair:
    low: Column
    high: Column
    ordered: bool  # low is never above high, and that is no chance
    closeness: float  # the spread of the wait beside that of the columns


def _spread(values: np.ndarray) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75])))


def pairs_of(columns: list[Column], shares: np.ndarray, needed: float) -> Iterator[Pair]:
    """The pairs of one kind that are in order beyond chance, and the dates that lie close together."""
    quantities = [column for column in columns if column.is_quantity and column.distinct.size > 2][:_MOST_COLUMNS]
    some = slice(None, None, shares.size // _ROWS_TO_SCREEN + 1)
    for low, high in combinations(quantities, 2):
        moments = low.kind in MOMENTS and high.kind in MOMENTS
        waits = high.values[some] - low.values[some]
        if not moments and (low.kind != high.kind or ((waits < 0).any() and (waits > 0).any())):
            continue
        both = low.known & high.known
        if shares[both].sum() <= needed:
            continue
        if np.sign(high.values[both] - low.values[both]).sum() < 0:
            low, high = high, low
        lows, highs = low.values[both], high.values[both]
        by_chance = shares[both] @ (np.searchsorted(np.sort(highs), lows) / highs.size)
        ordered = bool((lows <= highs).all() and by_chance > needed)
        closeness = _spread(highs - lows) / max(min(_spread(lows), _spread(highs)), 1e-300)
        if ordered or (moments and closeness < _CLOSE):
            yield Pair(low, high, ordered, closeness)


def find_orders(plan: Plan, columns: list[Column]) -> None:
    pairs = sorted(pairs_of(columns, plan.subjects.shares, plan.needed), key=lambda pair: pair.closeness)
    orders = {(pair.low, pair.high) for pair in pairs if pair.ordered}
    joined = {column: {column} for column in columns}  # by waits
    for pair in pairs:
        low, high = pair.low, pair.high
        related = bool(plan.sources(low) & plan.sources(high))
        waited = high not in joined[low] and not related and _is_close(pair) and _derive_wait(plan, low, high)
        if waited:
            family = joined[low] | joined[high]
            joined |= dict.fromkeys(family, family)
        implied = any((low, middle) in orders and (middle, high) in orders for middle in columns)
        phrase = f"{low.name} <= {high.name}" if pair.ordered else f"{high.name} lies near {low.name}"
        if pair.ordered:
            strict = not (low.values == high.values).any()
            plan.require(Condition(f"the order {phrase}", partial(_out_of_order, low, high, strict)))
        if waited or (pair.ordered and not implied and not related):
            plan.note(phrase + ", with the wait between them" * (waited and low.kind in MOMENTS))


def _is_close(pair: Pair) -> bool:
    if pair.low.kind in MOMENTS:
        return pair.closeness < 2 * _CLOSE
    equal = np.mean(pair.low.values == pair.high.values) > _OFTEN_EQUAL
    return bool(equal or pair.closeness < _CLOSE / 2)


def _derive_wait(plan: Plan, low: Column, high: Column) -> bool:
    """Draw the wait in place of the later column, or else of the earlier one. Returns whether either could be."""
    for target, start, sign in ((high, low, 1), (low, high, -1)):
        lumpy = np.bincount(target.codes[target.known]).max() > _LARGEST_ATOM * target.codes.size
        if lumpy and target.kind not in MOMENTS:
            continue
        if plan.can_derive(target, [start]) and start.known[target.known].all():
            # Measured from the start as the target's own grid has it, so that a date may wait on a moment.
            waits = on_grid(sign * (target.values - on_grid(start.values, target.grain)), target.grain)
            wait = Column(f"{high.name} - {low.name}", waits, "duration" if low.kind in MOMENTS else low.kind)
            plan.derive(Derivation(target, [start, wait], partial(_after, target, sign)))
            plan.require(Condition(f"the gaps of {start.name}", partial(_has_no_start, start, wait)))
            return True
    return False


def _after(target: Column, sign: int, starts: np.ndarray, waits: np.ndarray) -> np.ndarray:
    return on_grid(on_grid(starts, target.grain) + sign * waits, target.grain)


def _has_no_start(start: Column, wait: Column, cells: Cells) -> np.ndarray:
    return np.asarray(np.isnan(cells[start]) & ~np.isnan(cells[wait]))


def _out_of_order(low: Column, high: Column, strict: bool, cells: Cells) -> np.ndarray:
    return np.asarray(cells[low] >= cells[high] if strict else cells[low] > cells[high])
