"""The second step of encoding: from a column's raw values and its variable to codes.

Training and prediction both come through here, which is what makes their encodings the same.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cliquewise.model.bins import DAY, Bins
from cliquewise.model.spelling import BOOLEANS, folded, is_plain_word, parse_number
from cliquewise.model.variable import Variable
from cliquewise.tables.column import python_value
from cliquewise.tables.schema.values import Values, are_widened

GAP = -1
UNSEEN = -2


def match_values(values: Values, variable: Variable, decimal: str | None, dayfirst: bool | None) -> np.ndarray:
    """The state of each value, or GAP, or UNSEEN."""
    states = np.where(values.gaps, GAP, UNSEEN)
    bins = variable.bins
    if bins is not None:
        points = value_points(values, variable, decimal, dayfirst)
        states = np.where(np.isnan(points), states, np.searchsorted(bins.cuts, points, side="right"))
        if (named := _named_bins(values, variable)) is not None:
            states = np.where(named >= 0, named, states)
    elif not values.cells.dtype.is_nested():
        matcher = _Matcher(variable, values, decimal or ".")
        found: dict[object, int] = {}
        for position in np.flatnonzero(~values.gaps).tolist():
            cell = values.items[position]
            if cell not in found:
                found[cell] = matcher.state(cell, position)
            states[position] = found[cell]
        if variable.ordered and values.is_text:
            rest = np.flatnonzero((states == UNSEEN) | (states == variable.missing_state))
            states[rest[values.non_answers[rest]]] = GAP
    return states


def _named_bins(values: Values, variable: Variable) -> np.ndarray | None:
    """The bin that each cell is the label of, or -1. None if no cell is one."""
    labels = {label: state for state, label in enumerate(variable.states) if label is not None}
    if not values.is_text or not values.cells.is_in(list(labels)).any():
        return None
    return values.cells.replace_strict(labels, default=-1).to_numpy()


def value_points(values: Values, variable: Variable, decimal: str | None, dayfirst: bool | None) -> np.ndarray:
    """Each value as a number of the variable's kind, or NaN."""
    bins = variable.bins
    if bins is None:
        return values.numbers(decimal or ".")
    if bins.kind == "number":
        return _measurements(values, variable, bins, decimal or ".")
    kind, seconds = values.moments(bool(dayfirst), variable.latest_year)
    if bins.kind == "duration":
        return (
            seconds if values.cells.dtype == pl.Duration else np.fmax(values.durations, values.numbers(decimal or "."))
        )
    if bins.kind == "time" and kind == "duration":
        return np.where((seconds >= 0) & (seconds < DAY), seconds, np.nan)
    return seconds if kind == ("time" if bins.kind == "time" else "datetime") else np.full(len(values), np.nan)


def _measurements(values: Values, variable: Variable, bins: Bins, decimal: str) -> np.ndarray:
    """The label of a bin, such as <20, is no measurement, unless it is a limit that the training cells named."""
    points = values.numbers(decimal)
    if not bins.grain and are_widened(np.array(bins.lows + bins.highs)):  # as versions 1 and 2 of the format may be
        points = _widened(points)
    if bins.is_beyond_limit(0):
        points = np.where(values.undetected, bins.medians[0], points)
    if values.worded_as_limits.any() and (named := _named_bins(values, variable)) is not None:
        ordinary = [state for state in range(len(bins)) if not bins.is_beyond_limit(state)]
        points = np.where(np.isin(named, ordinary) & values.worded_as_limits, np.nan, points)
    return points


def _widened(numbers: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.asarray(numbers).astype(np.float32).astype(float)


def to_codes(states: np.ndarray, variable: Variable, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """An unseen label is unobserved, even where gaps have a state."""
    unknown = np.iinfo(dtype).max
    gap = unknown if variable.missing_state is None else variable.missing_state
    return np.where(states >= 0, states, np.where(states == GAP, gap, unknown)).astype(dtype)


class _Matcher:
    """Finds a label that another file or library spells, or types, in another way."""

    def __init__(self, variable: Variable, values: Values, decimal: str) -> None:
        self.variable, self.values, self.decimal = variable, values, decimal

    def state(self, cell: object, position: int) -> int:
        state = self.variable.find(cell)
        if state is None and isinstance(cell, str):
            state = self._by_text(cell.strip(), position)
        elif state is None and isinstance(cell, int | float) and not isinstance(cell, bool):
            state = self._by_number.get(cell)  # a reader made 1 of the code 01
        elif state is None and isinstance(cell, datetime):
            state = self.variable.find(python_value(cell))  # the label may be of the same moment in UTC
        if state is None and self._has_widened_states:
            number = self.values.numbers(self.decimal)[position]
            state = self.variable.find(_widened(number).item()) if number == number else None
        return UNSEEN if state is None else state

    def _by_text(self, text: str, position: int) -> int | None:
        variable = self.variable
        if text.lower() in BOOLEANS and (state := variable.find(BOOLEANS[text.lower()])) is not None:
            return state
        if self._has_numbers and not np.isnan(number := self.values.numbers(self.decimal)[position]):
            return variable.find(parse_number(text) if abs(number) >= 2**53 else number)
        if text.startswith("'") and (state := variable.find(text[1:])) is not None:
            return state  # the apostrophe that keeps a spreadsheet from running text
        merge_case = variable.spelling.merge_case
        if merge_case or (merge_case is None and is_plain_word(text)):
            return self._by_folded.get(folded(text))
        return None

    @cached_property
    def _has_numbers(self) -> bool:
        return any(type(state) in (int, float) for state in self.variable.states)

    @cached_property
    def _has_widened_states(self) -> bool:
        """As a model of version 1 or 2 of the format may."""
        return are_widened(np.array([state for state in self.variable.states if type(state) is float]))

    @cached_property
    def _by_number(self) -> dict[Hashable, int]:
        return _unambiguous(self._texts, parse_number)

    @cached_property
    def _by_folded(self) -> dict[Hashable, int]:
        return _unambiguous(self._texts, folded)

    @property
    def _texts(self) -> list[tuple[str, int]]:
        labels = [(label, state) for state, label in enumerate(self.variable.states) if isinstance(label, str)]
        return [*labels, *self.variable.aliases]


def _unambiguous(labels: Iterable[tuple[str, int]], key: Callable[[str], Hashable]) -> dict[Hashable, int]:
    states = defaultdict(set)
    for label, state in labels:
        states[key(label)].add(state)
    return {found: state.pop() for found, state in states.items() if len(state) == 1}
