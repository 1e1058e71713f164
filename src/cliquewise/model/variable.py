"""A variable: its name, its states, and how a raw value finds its state."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError, listing, not_found
from cliquewise.model.bins import YEAR, Bins, to_point
from cliquewise.model.skips import Skip
from cliquewise.model.spelling import (
    BOOLEANS,
    UNDETECTED,
    Spelling,
    as_text,
    composed,
    is_non_answer,
    parse_duration,
    parse_limit,
    parse_moment,
    parse_number,
)

# None labels the state that gaps have under missing="state".
Label = str | int | float | bool | None

MISSING = "(missing)"


def _key(value: object) -> object:
    """Keeps True apart from 1 in a dict."""
    return (value,) if isinstance(value, bool) else value


def plain_value(value: object) -> object:
    """The Python value of a numpy scalar."""
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.timedelta64):
        return value.astype("timedelta64[us]").item()
    if isinstance(value, np.floating):
        return float(str(value))  # 0.1 in single precision is the label 0.1
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Variable:
    name: str
    states: tuple[Label, ...]
    bins: Bins | None = None  # the first len(bins) states are its intervals
    aliases: tuple[tuple[str, int], ...] = ()  # pooled labels and merged spellings, each with its state
    spelling: Spelling = field(default=Spelling(), compare=False)
    ordered: bool = field(default=False, compare=False)  # the states rise, apart from that of gaps
    title: str = field(default="", compare=False)  # what a survey file says that it is
    counted: bool = field(default=False, compare=False)  # unbinned quantities: a new one stands for the nearest
    nominal: bool = field(default=False, compare=False)  # the states are codes, whose size means nothing
    pooled: tuple[tuple[str, float], ...] = field(default=(), compare=False)  # each rare label's share of its pool
    skips: tuple[Skip, ...] = field(default=(), compare=False)  # where it does not apply

    def __post_init__(self) -> None:
        if not self.ordered and self.ordered_by_value:
            object.__setattr__(self, "ordered", True)

    @property
    def numeric(self) -> bool:
        """Whether the states are bins, or numbers that are not mere codes."""
        if self.nominal:
            return False
        labels = self.states[:-1] if self.states[-1:] == (None,) else self.states
        return self.bins is not None or (bool(labels) and all(type(label) in (int, float) for label in labels))

    @property
    def ordered_by_value(self) -> bool:
        """Whether the states show their order themselves."""
        numbers: Any = (state for state in self.states if state is not None)
        return self.bins is not None or (self.numeric and all(low < high for low, high in pairwise(numbers)))

    @cached_property
    def _positions(self) -> dict[object, int]:
        labels = {_key(state): position for position, state in enumerate(self.states)}
        return {**dict(self.aliases), **labels}

    @property
    def missing_state(self) -> int | None:
        """The state that gaps take, if they have one."""
        return self._positions.get(None)

    def find(self, value: object) -> int | None:
        """`index`, with None in place of the error."""
        value = plain_value(value)
        if self.bins is not None and (position := self.bins.find(value)) is not None:
            return position
        if isinstance(value, float) and value != value:
            value = None
        try:
            position = self._positions.get(_key(value))
        except TypeError:  # a list or the like is no label
            return None
        if position is not None or value is None:
            return position
        if isinstance(value, bool):
            spellings = [str(value), str(value).lower(), str(value).upper()]
            return next((self._positions[text] for text in spellings if text in self._positions), None)
        if self.is_non_answer(value):
            return self.missing_state
        if self.bins is not None and (point := self.point(value)) is not None:
            return bisect_right(self.bins.cuts, point)
        position = self._positions.get(composed(as_text(value)))
        if position is None and isinstance(value, str) and value.lower() in BOOLEANS:
            return self._positions.get(_key(BOOLEANS[value.lower()]))
        return position

    def is_non_answer(self, value: object) -> bool:
        """Whether a value is one such as "Don't know", which stands outside this variable's order as a gap does."""
        return self.ordered and isinstance(value, str) and value not in self._positions and is_non_answer(value)

    @property
    def latest_year(self) -> int | None:
        """That a year of two digits stands for: as in training, or else in the century around the training dates."""
        if self.spelling.latest_year or self.bins is None or self.bins.kind not in ("date", "datetime"):
            return self.spelling.latest_year
        first, last = (1970 + int(point // YEAR) for point in (self.bins.lows[0], self.bins.highs[-1]))
        return min((first + last) // 2 + 50, 9999)

    def point(self, value: object) -> float | None:
        """Where a raw value of a binned column lies on its line. None for the label of a bin."""
        if self.bins is None:
            return None
        if not isinstance(value, str):
            return to_point(plain_value(value), self.bins.kind)
        if value in self._positions and not self.bins.is_beyond_limit(self._positions[value]):
            return None
        if self.bins.kind == "duration":
            return parse_duration(value)
        if self.bins.kind != "number":
            return to_point(parse_moment(value.strip(), self.spelling.dayfirst, self.latest_year), self.bins.kind)
        if self.bins.is_beyond_limit(0) and re.match(UNDETECTED, value):
            return self.bins.medians[0]
        limit = parse_limit(value, self.spelling.decimal or ".")
        return None if limit is None else limit.point

    def index(self, value: object) -> int:
        """The position of the state that a label, or a raw value of the column, falls in."""
        position = self.find(value)
        if position is None:
            raise self._no_state(plain_value(value))
        return position

    def parse(self, text: str) -> int:
        """`index` for typed text, in which a number or a boolean has lost its type."""
        word = text.strip()
        readings: list[object] = [text]
        if (number := parse_number(word)) is not None:
            readings.append(number)
        if word.lower() in BOOLEANS:
            readings.append(BOOLEANS[word.lower()])
        if word in (MISSING, ""):
            readings.append(None)
        for reading in readings:
            position = self.find(reading)
            # 01 must not find the text label 1 by way of the number.
            by_number = reading is number and number is not None and self.bins is None
            if position is not None and not (by_number and isinstance(self.states[position], str)):
                return position
        raise self._no_state(text)

    def describe(self, state: int) -> str:
        """A state as people read it."""
        return MISSING if self.states[state] is None else str(self.states[state])

    def _no_state(self, value: object) -> CliquewiseError:
        if self.bins is None:
            return not_found(f"{self.name!r} has no state", value, self.states)
        return CliquewiseError(
            f"{self.name!r} has no state {value!r}. Give a {self.bins.kind}, or choose from {listing(self.states)}."
        )


def declared_variable(name: Any, states: Iterable[Any]) -> Variable:
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in states)
    if not labels or not all(isinstance(label, Label) for label in labels) or len(set(labels)) < len(labels):
        raise CliquewiseError(
            f"The states of {name!r} must be distinct texts, numbers or booleans, not {listing(labels)}."
        )
    return Variable(str(name), labels)
