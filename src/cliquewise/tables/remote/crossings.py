"""Cross filters with questions by counts, for rows that are not in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cliquewise.data.source import Source
from cliquewise.model.factors import cells_of, margin
from cliquewise.model.forest import table_ends
from cliquewise.model.skips import Skip
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import spans
from cliquewise.tables.skips.find import Crosser
from cliquewise.tables.skips.judging import Crossing

_MOST_LEVELS = 250  # of a number: each age has its own, and an amount's threshold is found to 0.4% of the rows
_MOST_CELLS = 4_000_000  # of a request


def finest(variable: Variable, points: np.ndarray, counts: np.ndarray) -> Variable:
    """A binned variable with a bin for each of its tallied points or, among many, for each narrow range of them."""
    assert variable.bins is not None
    known = np.isfinite(points) & (counts > 0)
    values, places = np.unique(points[known], return_inverse=True)
    starts = np.arange(values.size)
    if values.size > _MOST_LEVELS:
        running = np.bincount(places, counts[known]).cumsum()
        steps = np.diff(np.floor(running / running[-1] * (_MOST_LEVELS - 1e-6)), prepend=0)
        # A value that fills a level by itself, such as the zero of an amount, shares it with no other.
        starts = np.union1d([0, *np.flatnonzero(steps > 1)], np.flatnonzero(steps[:-1]) + 1)
    lows = tuple(values[starts].tolist())
    highs = tuple(values[np.append(starts[1:], values.size) - 1].tolist())
    bins = replace(variable.bins, cuts=lows[1:], lows=lows, highs=highs, medians=lows, profiles=())
    states = (*(f"level {level}" for level in range(len(bins))), *variable.states[len(variable.bins) :])
    return replace(variable, states=states, bins=bins)


def _levels(variable: Variable) -> int:
    return len(variable.bins or variable.states)


class CountCrosser:
    """From counts with a last state for gaps, of variables with ranks and with fine levels. Each is made on demand.

    Any `rows` serve in their place, except for a number's threshold.
    """

    def __init__(
        self,
        ranked: Sequence[Variable],
        ranked_source: Callable[[], Source],
        fine: Sequence[Variable],
        fine_source: Callable[[], Source],
        rows: Crosser | None,
    ) -> None:
        self._ranked = ranked
        self._ranked_source = ranked_source
        self._fine = fine
        self._fine_source = fine_source
        self._rows = rows

    def rough(self, questions: Sequence[int]) -> Iterator[Crossing]:
        if self._rows is not None:
            yield from self._rows.rough(questions)
            return
        source = self._ranked_source()
        cards = source.card_list
        step = max(_MOST_CELLS // (max(cards) * sum(cards[question] for question in questions)), 1)
        for start, stop in spans(len(self._ranked), step):
            pairs = sorted({tuple(sorted({at, question})) for at in range(start, stop) for question in questions})
            tables = dict(zip(pairs, np.split(source.counts(pairs), table_ends(cards, pairs)[1:-1])))
            for at in range(start, stop):
                answers = []
                for question in questions:
                    pair = tuple(sorted({at, question}))
                    table = tables[pair].reshape([cards[member] for member in pair])
                    table = np.diag(table) if at == question else margin(table, pair, (at, question))
                    answers.append(table[: _levels(self._ranked[at]), :-1].sum(axis=1))
                yield Crossing(table[: _levels(self._ranked[at])].sum(axis=1), np.array(answers))

    def exact(self, filter_: int, question: int, earlier: Sequence[tuple[int, Skip]]) -> Crossing:
        filters = {filter_, *(at for at, _ in earlier)}
        has_numbers = any(self._fine[at].bins for at in filters)
        if self._rows is not None and not has_numbers:
            return self._rows.exact(filter_, question, earlier)
        source = self._fine_source() if has_numbers else self._ranked_source()
        members = tuple(sorted({question, *filters}))
        variable = self._fine[filter_]
        if cells_of(source.card_list, members) > _MOST_CELLS:
            return Crossing(np.zeros(_levels(variable)), np.zeros(_levels(variable)))
        table = source.counts([members]).reshape(source.cards[list(members)]).copy()
        for at, skip in earlier:
            bins = self._fine[at].bins
            skipped = skip.covers(np.array(bins.lows)) if bins else skip.shares(self._fine[at]) > 0
            np.moveaxis(table, members.index(at), 0)[np.flatnonzero(skipped)] = 0
        table = margin(table, members, (filter_, question))[: _levels(variable)]
        rows = table.sum(axis=1)
        answers = table[:, :-1].sum(axis=1)
        if variable.bins is None:
            return Crossing(rows, answers)
        held = rows > 0
        return Crossing(
            rows[held], answers[held], np.array(variable.bins.lows)[held], np.array(variable.bins.highs)[held]
        )
