"""Tell codes from quantities where no row may be fetched.

The test sets a column of whole numbers against one other at a time. So rows that have the same table for each of
those pairs do as well as the real ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cliquewise.data.source import Source
from cliquewise.model.variable import Variable
from cliquewise.tables.schema.codes import SAMPLE_ROWS, find_codes

_MOST_NUMBERS = SAMPLE_ROWS // 5  # with more, a sample has too few rows of each to show anything
_MOST_CELLS = 1_000_000  # of a pair's table


def codes_from_pairs(
    variables: Sequence[Variable],
    candidates: Sequence[int],
    tallied: Callable[[Variable], tuple[np.ndarray, np.ndarray]],
    counting: Callable[[Sequence[Variable]], Source],
) -> list[int]:
    """What `find_codes` gives.

    `tallied` gives a candidate's numbers, in order, and the rows of each. `counting` gives a source for variables.
    """
    samples = {at: _Numbers(*tallied(variables[at])) for at in candidates}
    others = {at: _asked_for(variables, at, each) for at, each in samples.items() if each.values.size <= _MOST_NUMBERS}
    others = {at: asked for at, asked in others.items() if asked}
    if not others:
        return []

    # The source has each variable, with a last state for gaps; and then each binned candidate, number by number.
    counted = [each if None in each.states else replace(each, states=(*each.states, None)) for each in variables]
    by_number = {}
    for at in others:
        states = (*samples[at].values.tolist(), None)
        by_number[at] = at if counted[at].states == states else len(counted)
        if by_number[at] != at:
            counted.append(replace(variables[at], states=states, bins=None))
    source = counting(counted)
    pairs = {_pair(source, by_number[at], other) for at, asked in others.items() for other in asked}
    source.counts(sorted(filter(None, pairs)))  # in one trip; the source keeps them

    variables = list(variables)
    places = list(range(len(variables)))
    found = []
    # The densest first, so that a product's code is known for a label when its price is judged.
    for at in sorted(others, key=lambda at: np.ptp(samples[at].values)):
        if find_codes(variables, [at], partial(_made_up_column, source, places, at, by_number[at], samples[at])):
            found.append(at)
            places[at] = by_number[at]
            variables[at] = Variable(variables[at].name, tuple(samples[at].values.tolist()), nominal=True)
    return sorted(found)


class _Numbers:
    """A candidate's column in the made-up rows, which are in order of its numbers."""

    def __init__(self, values: np.ndarray, counts: np.ndarray) -> None:
        self.values = values
        self._counts = counts
        self._rng = np.random.default_rng(0)
        self._is_sample = counts.sum() > SAMPLE_ROWS
        self._sizes = counts.round().astype(int)
        if self._is_sample:
            self._sizes = self._rng.multinomial(SAMPLE_ROWS, counts / counts.sum())

    def column(self) -> tuple[np.ndarray, np.ndarray]:
        return np.repeat(np.arange(self.values.size), self._sizes), np.repeat(self.values, self._sizes)

    def beside(self, table: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Another column, from its rows by number and state, of which the last is that of gaps. None is all gaps."""
        if table is None:
            states = np.full(self._sizes.sum(), -1)
            return states, states
        table = table[: self.values.size]
        if self._is_sample:
            table = self._rng.multinomial(self._sizes, table / self._counts[:, None])
        in_turn = np.append(np.arange(table.shape[1] - 1), -1)
        states = np.repeat(np.tile(in_turn, self.values.size), table.round().astype(int).ravel())
        return states, states


def _asked_for(variables: Sequence[Variable], candidate: int, numbers: _Numbers) -> list[int]:
    """The columns that the test would set the candidate against: none, if its numbers alone rule out codes."""
    asked = []

    def column(position: int) -> tuple[np.ndarray, np.ndarray]:
        if position == candidate:
            return numbers.column()
        asked.append(position)
        return numbers.beside(None)

    find_codes(variables, [candidate], column)
    return asked


def _pair(source: Source, first: int, second: int) -> tuple[int, ...]:
    """The two in order, or neither if their table is too large."""
    fits = source.card_list[first] * source.card_list[second] <= _MOST_CELLS
    return tuple(sorted((first, second))) if fits else ()


def _made_up_column(
    source: Source, places: Sequence[int], candidate: int, place: int, numbers: _Numbers, position: int
) -> tuple[np.ndarray, np.ndarray]:
    """A variable's column, spread over the candidate's numbers as it is among the real rows."""
    if position == candidate:
        return numbers.column()
    pair = _pair(source, place, places[position])
    if not pair:
        return numbers.beside(None)
    table = source.counts([pair]).reshape([source.card_list[member] for member in pair])
    return numbers.beside(table if pair[0] == place else table.T)
