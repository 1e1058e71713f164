"""What is absent far beyond chance: two values that never meet, and a value that never meets part of a range."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product

import numpy as np

from cliquewise.model.bins import point_text
from cliquewise.model.variable import MISSING
from cliquewise.synthesis.columns import Cells, Column
from cliquewise.synthesis.regularities.plan import MOST_COLUMNS, Condition, Plan

_MOST_LEVELS = 300
_ATOM_SHARE = 0.1  # of the rows, for a value of a number to be a level of its own
_CROWDED = 10  # how much denser a level's last rows must lie than all the rows beyond them
_LAST_ROWS = 5


@dataclass(frozen=True, eq=False)
class Levels:
    """A column's cells in a few kinds: each of the `atoms`, then any other value, then a gap."""

    column: Column
    atoms: np.ndarray

    @property
    def count(self) -> int:
        return self.atoms.size + 2

    def of(self, values: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.atoms, values)
        places[np.append(self.atoms, np.nan)[places] != values] = self.atoms.size
        return np.asarray(places + np.isnan(values))

    @cached_property
    def real(self) -> np.ndarray:
        return self.of(self.column.values)

    def phrase(self, level: int) -> str:
        column = self.column
        if level < self.atoms.size and column.labels is not None:
            return f"{column.name}={column.labels[int(self.atoms[level])]}"
        if level < self.atoms.size:
            return f"{column.name}={point_text(float(self.atoms[level]), column.kind)}"
        if level > self.atoms.size:
            return f"{column.name}={MISSING}"
        return f"{column.name}={'any other value' if self.atoms.size else 'any value'}"

    def phrases(self, level: int) -> list[str]:
        """Its own, and that of any value if it is one."""
        wider = [f"{self.column.name}=any value"] if level <= self.atoms.size else []
        return [self.phrase(level), *wider]


@dataclass
class Absences:
    pairs: list[tuple[Levels, Levels, np.ndarray]] = field(default_factory=list)  # which of their levels never meet
    walls: list[tuple[Levels, Column, np.ndarray]] = field(default_factory=list)  # the number's ends at each level
    phrases: list[tuple[float, str]] = field(default_factory=list)  # each with the subjects that chance would put there
    _said: set[frozenset[str]] = field(default_factory=set)

    def note(self, expected: float, first: list[str], second: list[str], end: str = "") -> None:
        """That two things never meet, unless it was said of these or of their wider forms, which come after them."""
        if self._said.isdisjoint(map(frozenset, product(first, second))):
            self._said.add(frozenset((first[0], second[0])))
            self.phrases.append((expected, f"{first[0]} with {second[0]}{end}"))

    def broken(self, cells: Cells) -> np.ndarray:
        used = {levels for pair in self.pairs for levels in pair[:2]} | {wall[0] for wall in self.walls}
        drawn = {levels: levels.of(cells[levels.column]) for levels in used}
        broken = np.zeros(len(next(iter(cells.values()))), bool)
        for first, second, never in self.pairs:
            broken |= never[drawn[first], drawn[second]]
        for levels, number, (lows, highs) in self.walls:
            broken |= (cells[number] < lows[drawn[levels]]) | (cells[number] > highs[drawn[levels]])
        return broken


def _levels(plan: Plan, column: Column) -> Levels:
    counts = np.bincount(column.codes, minlength=column.distinct.size)[: column.distinct.size]
    common = ~plan.margin(column).traceable
    if not column.is_discrete:
        common &= counts >= _ATOM_SHARE * column.codes.size
    commonest = np.argsort(-counts * common, kind="stable")[: min(np.count_nonzero(common), _MOST_LEVELS)]
    return Levels(column, column.distinct[np.sort(commonest)])


def find_absences(plan: Plan) -> list[str]:
    """Returns a phrase for each, the most striking first."""
    columns = plan.columns[:MOST_COLUMNS]
    levels = [_levels(plan, column) for column in columns if plan.departures(column) > plan.needed]
    levels = [each for each in levels if np.ptp(each.real)]
    sources = {column: plan.sources(column) for column in columns}
    needed = plan.needed + 2 * np.log(sum(each.count for each in levels) / len(columns) + 1)
    # A skipped question lacks its rare answers too, which no one of them has the rows to show.
    gapped = [each.column for each in levels if each.atoms.size and not each.column.known.all()]
    levels = [*(Levels(column, np.empty(0)) for column in gapped), *levels]
    found = Absences()
    counts = {each: np.bincount(each.real, plan.subjects.shares, each.count) for each in levels}
    for first, second in combinations(levels, 2):
        expected = np.outer(counts[first], counts[second]) / counts[first].sum()
        if expected.max() > needed and sources[first.column].isdisjoint(sources[second.column]):
            _add_pair(found, first, second, expected * (expected > needed))
    for number in (column for column in columns if not column.is_discrete):
        order = np.argsort(number.values, kind="stable")[: np.count_nonzero(number.known)]
        for each in levels:
            if sources[each.column].isdisjoint(sources[number]):
                _add_walls(found, plan, each, number, order, needed)
    if found.pairs or found.walls:
        plan.require(Condition("what is absent from the real rows", found.broken))
    return [phrase for _, phrase in sorted(found.phrases, key=lambda each: -each[0])]


def _is_shown(*columns: Column) -> bool:
    """Whether all are columns of the table, and so mean something to its owner."""
    return all(column.variable is not None for column in columns)


def _add_pair(found: Absences, first: Levels, second: Levels, expected: np.ndarray) -> None:
    seen = np.bincount(first.real * second.count + second.real, minlength=expected.size).reshape(expected.shape)
    never = (seen == 0) & (expected > 0)
    if never.any():
        found.pairs.append((first, second, never))
    if _is_shown(first.column, second.column):
        for row, column in zip(*np.nonzero(never)):
            found.note(expected[row, column], first.phrases(row), second.phrases(column))


def _add_walls(found: Absences, plan: Plan, levels: Levels, number: Column, order: np.ndarray, needed: float) -> None:
    ends = np.full((2, levels.count), [[-np.inf], [np.inf]])
    for side, level, row, expected in _walls(
        levels.real[order], number.values[order], plan.subjects.shares[order], needed
    ):
        ends[side, level] = number.values[order[row]]
        if _is_shown(levels.column, number):
            end = point_text(float(plan.margin(number).safe_values[order[row]]), number.kind)
            found.note(expected, levels.phrases(level), [f"{number.name} {'above' if side else 'below'}"], f" {end}")
    if np.isfinite(ends).any():
        found.walls.append((levels, number, ends))


def _walls(
    levels: np.ndarray, values: np.ndarray, shares: np.ndarray, needed: float
) -> Iterator[tuple[int, int, int, float]]:
    """For rows in order of `values`: the side, the level, its last row there, and the subjects expected beyond.

    Where a tail only thins out, its last row is no wall: the rows next to it must be crowded.
    """
    sizes = np.bincount(levels, shares)
    for level in np.flatnonzero((sizes > needed) & (np.bincount(levels) >= _LAST_ROWS)).tolist():
        places = np.flatnonzero(levels == level)
        below = np.searchsorted(values, values[places[0]])
        above = values.size - np.searchsorted(values, values[places[-1]], "right")
        sides = (places[0], places[_LAST_ROWS - 1], below), (places[-1], places[-_LAST_ROWS], above)
        for side, (last, inner, beyond) in enumerate(sides):
            expected = sizes[level] * beyond / values.size
            if expected > needed and _CROWDED * abs(inner - last) < beyond:
                yield side, level, int(last), float(expected)
