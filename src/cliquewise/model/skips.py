"""Skip rules: the values of a filter column at which a question does not apply.

A model learns a question as if everyone had been asked, with the skipped cells as gaps. The rules then say which cells
of a row exist.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cliquewise.errors import listing
from cliquewise.model.bins import point_text

if TYPE_CHECKING:
    from cliquewise.model.variable import Label, Variable


@dataclass(frozen=True)
class Skip:
    """Its methods take the filter's variable."""

    filter: str
    labels: tuple[Label, ...] = ()
    span: tuple[float, float] | None = None  # for a filter with bins: its points from and to, ends included

    def shares(self, variable: Variable) -> np.ndarray:
        """For each state, the share of its rows that skip the question."""
        if self.span is None:
            return np.array([state in self.labels for state in variable.states], float)
        assert variable.bins is not None
        shares = np.zeros(len(variable.states))
        shares[: len(variable.bins)] = variable.bins.shares_between(*self.span).clip(0, 1).round(12)
        return shares

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is in the span."""
        assert self.span is not None
        return np.asarray((self.span[0] <= points) & (points <= self.span[1]))

    def describe(self, variable: Variable) -> str:
        """A clause such as "'sex' is 'male'"."""
        if self.span is None:
            labels = listing(("blank" if label is None else label for label in self.labels), 4)
            return f"{self.filter!r} is {'one of ' * (len(self.labels) > 1)}{labels}"
        assert variable.bins is not None
        low, high = (point_text(end, variable.bins.kind) if math.isfinite(end) else None for end in self.span)
        if low is None:
            return f"{self.filter!r} is up to {high}"
        if high is None:
            return f"{self.filter!r} is from {low} on"
        return f"{self.filter!r} is {low}" if low == high else f"{self.filter!r} is from {low} to {high}"


# For each question that has some: its rules, each with its filter's position. Any one of them skips it.
Rules = dict[int, list[tuple[int, Skip]]]


def rules_of(variables: Sequence[Variable]) -> Rules:
    """The variables' rules by position. One whose filter is not among them is left out."""
    if not any(variable.skips for variable in variables):
        return {}
    positions = {variable.name: position for position, variable in enumerate(variables)}
    rules: Rules = {}
    for question, variable in enumerate(variables):
        if held := [(positions[skip.filter], skip) for skip in variable.skips if skip.filter in positions]:
            rules[question] = held
    return rules


def filters_of(rules: Rules) -> set[int]:
    """The positions of all the filters."""
    return {at for held in rules.values() for at, _ in held}


def filter_links(variables: Sequence[Variable]) -> frozenset[tuple[int, int]]:
    """Each question paired with each of its filters, as ascending positions."""
    rules = rules_of(variables)
    return frozenset((min(question, at), max(question, at)) for question in rules for at, _ in rules[question])


def clauses(variables: Sequence[Variable]) -> dict[str, list[str]]:
    """The questions' names, under a clause that says where they do not apply."""
    found: dict[str, list[str]] = {}
    for question, rules in rules_of(variables).items():
        clause = " or ".join(skip.describe(variables[at]) for at, skip in rules)
        found.setdefault(clause, []).append(variables[question].name)
    return found
