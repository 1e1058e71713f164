"""Counts of rows that have gaps and are out of reach: each table is completed by EM on its own cells."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from cliquewise.data.source import Members, Source
from cliquewise.model.factors import cells_of, margin
from cliquewise.model.forest import table_ends

_MOST_ROUNDS = 30  # EM starts from the whole rows, which are the answer if gaps fall at random
_SETTLED = 1e-5  # of the rows may still move
_MOST_CELLS_WITH_CAUSES = 60_000
_CAUSE_SCORE = 6.0  # deviations of a chi-squared statistic, since every column is tried
_CELLS_A_REQUEST = 4_000_000


def _with_sums(table: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """With one more place on each of the axes, which holds the sum of the others."""
    for axis in axes:
        table = np.concatenate([table, table.sum(axis=axis, keepdims=True)], axis=axis)
    return table


def _spread_back(table: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """Without the last place on each of the axes, which is added to the others."""
    for axis in axes:
        values, gaps = np.split(table, [-1], axis=axis)
        table = values + gaps
    return table


def _first_guess(counts: np.ndarray, shape: Sequence[int], alike: int) -> np.ndarray:
    """The shares that a table takes where no row is whole."""
    guess = np.ones(())
    if counts.ndim > alike:
        guess = complete_table(margin(counts, range(counts.ndim), range(alike)), shape[:alike], alike)
        guess = guess / guess.sum()
    for axis in range(guess.ndim, counts.ndim):
        shares = margin(counts, range(counts.ndim), [axis])[: shape[axis]] + 1e-9
        guess = np.multiply.outer(guess, shares / shares.sum())
    return guess


def complete_table(counts: np.ndarray, shape: Sequence[int], alike: int) -> np.ndarray:
    """The expected counts of this shape, from a table in which some axes have one more state, for gaps.

    Where a later axis skips a question, the table of the first `alike` is taken to be as it is among those asked.
    Where one of those does, the question is taken to be independent.
    """
    axes = [axis for axis, card in enumerate(shape) if counts.shape[axis] > card]
    if not axes:
        return counts
    total = counts.sum()
    table = counts[tuple(map(slice, shape))] + min(1.0, 1e-3 * total) * _first_guess(counts, shape, alike)
    for _ in range(_MOST_ROUNDS):
        last = table
        table = table * _spread_back(counts / np.maximum(_with_sums(table, axes), 1e-300), axes)
        if np.abs(table - last).sum() < _SETTLED * total:
            break
    return np.asarray(table)


class CompletedSource(Source):
    """`observed` has a last state for the gaps of each variable that has some.

    A table is counted together with the column that best explains each member's gaps, where there is room. So gaps
    that depend on one other column bias no table. `coarse` has, for a variable of many levels, the position in
    `observed` of a copy with few, which stands for it there.
    """

    def __init__(self, observed: Source, cards: Sequence[int], coarse: Mapping[int, int] | None = None) -> None:
        super().__init__(cards, observed.total)
        self.remote = observed.remote
        self._observed = observed
        self._coarse = dict(coarse or {})

    @property
    def observed(self) -> Source:
        return self._observed

    def _tables(self, sets: Sequence[Members]) -> Iterator[np.ndarray]:
        """With the states of gaps."""
        cards = self._observed.card_list
        ends = table_ends(cards, sets)
        firsts = np.unique(ends[:-1] // _CELLS_A_REQUEST, return_index=True)[1].tolist()
        for start, stop in pairwise([*firsts, len(sets)]):
            flat = np.split(self._observed.counts(sets[start:stop]), ends[start + 1 : stop] - ends[start])
            for members, table in zip(sets[start:stop], flat):
                yield table.reshape([cards[member] for member in members])

    def _cause_score(self, table: np.ndarray) -> float:
        """How surely the gaps of a pair's first variable depend on its second: a normal score."""
        table = table[:, table.sum(axis=0) > 0]
        rows = table.sum(axis=0)
        rate = table[-1].sum() / max(rows.sum(), 1e-300)
        if rows.size < 2 or not 0 < rate < 1:
            return 0.0
        statistic = ((table[-1] - rate * rows) ** 2 / rows).sum() / (rate * (1 - rate))
        return float((statistic - rows.size + 1) / math.sqrt(2 * (rows.size - 1)))

    @cached_property
    def _causes(self) -> dict[int, int]:
        """For each variable whose gaps depend on some column, the one that they depend on most."""
        gapped = np.flatnonzero(self._observed.cards[: self.cards.size] > self.cards).tolist()
        pairs = sorted({(min(a, b), max(a, b)) for a in gapped for b in range(self.cards.size) if a != b})
        best = dict.fromkeys(gapped, _CAUSE_SCORE)
        causes = {}
        for (a, b), both in zip(pairs, self._tables(pairs)):
            for variable, other, table in ((a, b, both), (b, a, both.T)):
                score = self._cause_score(table[:, : self.card_list[other]]) if variable in best else 0
                if score > best.get(variable, math.inf):
                    best[variable] = score
                    causes[variable] = other
        return causes

    def _with_causes(self, members: Members) -> Members:
        cards = self._observed.card_list
        causes = {self._causes[member] for member in members if member in self._causes}.difference(members)
        for cause in sorted((self._coarse.get(each, each) for each in causes), reverse=True):  # coarse copies first
            if cells_of(cards, members) * cards[cause] <= _MOST_CELLS_WITH_CAUSES:
                members = (*members, cause)
        return members

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        wider = [self._with_causes(tuple(members)) for members in sets]
        tables = [np.empty(0)]
        for members, counted, table in zip(sets, wider, self._tables(wider)):
            # Past a number's threshold, a question's table with that number shows no trend. The others must agree.
            alike = len(members) + sum(member >= self.cards.size for member in counted)
            shape = [*self.cards[list(members)].tolist(), *table.shape[len(members) :]]
            tables.append(margin(complete_table(table, shape, alike), counted, members).ravel())
        return np.concatenate(tables)

    def known_counts(self, sets: Sequence[Members]) -> np.ndarray:
        tables = zip(sets, self._tables(sets))
        known = (table[tuple(slice(self.card_list[member]) for member in members)] for members, table in tables)
        return np.concatenate([np.empty(0), *(table.ravel() for table in known)])

    def known_rows(self, sets: Sequence[Members]) -> np.ndarray:
        """For each set, the rows that have no gap in it."""
        cards = self.card_list
        tables = zip(sets, self._tables(sets))
        return np.array([table[tuple(slice(cards[member]) for member in members)].sum() for members, table in tables])
