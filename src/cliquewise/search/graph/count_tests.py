"""Judge pairs by their counts, inside the strata of one end's neighbours."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.source import Members, Source, padded
from cliquewise.kernels.strata import LEAST_LOG_COUNT, LOG_COUNT_STEP, StrataScratch, Tables, Tails, test_in_strata
from cliquewise.runtime.threads import parallel_map
from cliquewise.search.graph.moments import weight_moments

_ROWS_A_STRATUM = 2  # on average; a stratum of one row says nothing
_MOST_CELLS = 16_384  # of one table
_CELLS_IN_ALL = 1e7  # of the tables for all the pairs
_FEWEST_CELLS = 32
_MOST_CONDITIONS = 10
_CELLS_A_REQUEST = 4_000_000
_LEAST_ROWS_KEPT = 0.15  # of a pair's, by conditions that have gaps


class Question(NamedTuple):
    """Whether the last two members are independent given the others."""

    members: Members
    modifiers: Members  # the conditions by whose states the association may change


class Answers(NamedTuple):
    """An array for each figure, with an entry for each question."""

    gain: np.ndarray  # of an association that is the same in all strata, in nats
    freedom: np.ndarray
    information: np.ndarray  # the variance of the counts: little where the conditions all but fix one end
    change_gain: np.ndarray  # of its change with a modifier
    change_freedom: np.ndarray


@cache
def _cell_moments() -> np.ndarray:
    """The mean and the variance of twice `skewed_gain`, for a Poisson count of each expectation up to about 20."""
    expected = np.exp(np.arange(LEAST_LOG_COUNT, 3.1, LOG_COUNT_STEP))[:, None]
    counts = np.arange(80)
    chances = np.exp(counts * np.log(expected) - expected - np.cumsum(np.log(np.maximum(counts, 1))))
    excess = np.abs(counts - expected) / expected
    statistics = 2 * expected * ((1 + excess) * np.log1p(excess) - excess)
    mean = (chances * statistics).sum(axis=1)
    variance = (chances * statistics**2).sum(axis=1) - mean**2
    # Beyond the table, a count is as good as normal.
    return np.vstack([np.column_stack([mean, variance]), [1.0, 2.0]])


class CountTests:
    """`source` counts each gap as a last state. A test is on the rows that have all its members."""

    def __init__(self, dataset: Dataset, source: Source, pairs: int) -> None:
        self._source = source
        self._valued = np.array(dataset.cards)
        self._coarse = [variable.bins is not None for variable in dataset.variables]
        self._seen = [1.0] * len(dataset.variables)
        gapped = np.flatnonzero(source.cards > self._valued).tolist()
        if gapped:
            gaps = source.counts([(each,) for each in gapped])[np.cumsum(source.cards[gapped]) - 1]
            for variable, count in zip(gapped, gaps.tolist()):
                self._seen[variable] = 1 - count / source.total
        self._most_strata = dataset.size / _ROWS_A_STRATUM
        self._most_cells = np.clip(_CELLS_IN_ALL / max(pairs, 1), _FEWEST_CELLS, _MOST_CELLS).item()
        by_skew, by_kurtosis = weight_moments(dataset)
        self._tails = Tails(_cell_moments(), by_skew, 9 * (by_kurtosis - 1) / dataset.size)
        self._known: dict[Question, list[float]] = {}

    def rows_kept(self, conditions: Sequence[int]) -> float:
        """About the share of the rows that have all these."""
        return math.prod([self._seen[condition] for condition in conditions])

    def conditions(self, a: int, b: int, wanted: Sequence[int]) -> tuple[list[int], bool]:
        """As many of the wanted conditions as the rows allow, in turn; and whether they say all that the wanted do."""
        cards = self._source.card_list
        room = min(self._most_strata, self._most_cells / (cards[a] * cards[b]))
        kept: list[int] = []
        rows = 1.0
        for condition in wanted[: 2 * _MOST_CONDITIONS]:
            enough_rows = rows * self._seen[condition] >= _LEAST_ROWS_KEPT
            if cards[condition] <= room and enough_rows and len(kept) < _MOST_CONDITIONS:
                kept.append(condition)
                room /= cards[condition]
                rows *= self._seen[condition]
        return kept, len(kept) == len(wanted) and not any(self._coarse[condition] for condition in kept)

    def _answer(self, questions: Sequence[Question], counts: np.ndarray) -> np.ndarray:
        """A row of figures for each question, from their tables end to end."""
        members = padded(question.members for question in questions)
        modifiers = padded(question.modifiers for question in questions)
        marked = (members[:, :, None] == modifiers[:, None, :]).any(axis=2) & (members >= 0)
        states = int(self._source.cards[members].max())
        scratch = StrataScratch(np.empty((3, states**2)), np.empty((2, states)), np.empty(3))
        out = np.empty((len(questions), len(Answers._fields)))
        tables = Tables(counts, members, marked, self._source.cards, self._valued)
        test_in_strata(tables, self._tails, scratch, out)
        return out

    def ask(self, questions: Sequence[Question]) -> Answers:
        """The answers, from as few requests for counts as memory allows. None is worked out twice."""
        new = [question for question in dict.fromkeys(questions) if question not in self._known]
        cards = self._source.card_list
        ends = np.cumsum([math.prod([cards[member] for member in question.members]) for question in new])
        requests = np.unique(ends // _CELLS_A_REQUEST, return_index=True)[1].tolist()
        batches = [new[start:stop] for start, stop in zip(requests, [*requests[1:], len(new)])]

        def answer(batch: list[Question]) -> np.ndarray:
            return self._answer(batch, self._source.counts([question.members for question in batch]))

        answered = map(answer, batches) if self._source.remote else parallel_map(answer, batches)
        for batch, figures in zip(batches, answered):
            self._known.update(zip(batch, figures.tolist()))
        return Answers(*np.array([self._known[question] for question in questions]).reshape(-1, 5).T)
