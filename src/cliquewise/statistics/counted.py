"""Moments from tables of pairs, for rows that are not in memory or are too many to visit for each link.

The covariances, and so the effects, are those of the rows. The errors go by the spread of the ends' own table.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

import numpy as np

from cliquewise.data.completed import CompletedSource
from cliquewise.data.source import Members, Source
from cliquewise.model.forest import table_ends
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import spans
from cliquewise.statistics.levels import Levels, levels_of
from cliquewise.statistics.moments import Moments
from cliquewise.statistics.samples import Sample

_CELLS_A_REQUEST = 8_000_000


class CountedMoments(Moments):
    """Its sample has the cells of the ends' table as rows."""

    whole_rows = False

    def __init__(self, sample: Sample, columns: Sequence[Levels], covariance: np.ndarray) -> None:
        super().__init__(sample, columns)
        self.covariance = covariance

    def stand_ins(self, mix: np.ndarray) -> np.ndarray:
        """The ends' own features, each end's mixed so as to have the covariance that the conditions leave it."""
        values = self.sample.values([len(column.features) for column in self.sample.columns])
        values -= (values @ self.sample.shares)[:, None]
        left = mix @ self.covariance @ mix.T
        for start, stop in pairwise(self.starts[: len(self.sample.columns) + 1]):
            spreads, axes = np.linalg.eigh(left[start:stop, start:stop])
            values[start:stop] = (axes * np.sqrt(spreads.clip(0))) @ axes.T @ values[start:stop]
        return values

    def on_scale(self, sample: Sample) -> Moments:
        """Each covariance is scaled up to the rows that have it, as if the gaps' states fell at random."""
        scores = self.starts[:2]
        covariance = self.covariance.copy()
        for at, column in zip(scores, self.columns):
            scale = np.sqrt(column.counts.sum() / column.counts[: column.on_scale].sum())
            covariance[at] *= scale
            covariance[:, at] *= scale
        pair = Moments(sample).covariance[np.ix_(scores, scores)]
        spreads = np.sqrt(np.maximum(pair.diagonal(), 1e-300))
        covariance[np.ix_(scores, scores)] = pair / np.outer(spreads, spreads)
        return CountedMoments(sample, self.columns, covariance)


class PairTables:
    """The tables of all pairs within some sets of variables, fetched at once and kept as covariances of features."""

    def __init__(self, variables: Sequence[Variable], source: Source, sets: Sequence[Members]) -> None:
        self._source = source
        singles = [(member,) for member in sorted({member for members in sets for member in members})]
        self._levels = {single[0]: levels_of(variables[single[0]], counts) for single, counts in self._tables(singles)}
        ends = {tuple(sorted(members[:2])) for members in sets}
        pairs = sorted({pair for members in sets for pair in combinations(sorted(members), 2)})
        self._blocks: dict[Members, np.ndarray] = {}
        self._end_tables: dict[Members, np.ndarray] = {}
        known = source.known_rows(sorted(ends)) if isinstance(source, CompletedSource) else [source.total] * len(ends)
        shares = {pair: max(rows, 1e-3) / source.total for pair, rows in zip(sorted(ends), known)}
        for pair, table in self._tables(pairs):
            first, second = (self._levels[member].features[:, :-1] for member in pair)
            self._blocks[pair] = first @ table @ second.T / source.total
            if pair in ends:
                self._end_tables[pair] = table * shares[pair]  # gaps that were filled are no evidence

    def _tables(self, sets: Sequence[Members]) -> Iterable[tuple[Members, np.ndarray]]:
        cards = self._source.card_list
        for start, stop in spans(len(sets), max(_CELLS_A_REQUEST // max(cards) ** 2, 1)):
            batch = sets[start:stop]
            tables = np.split(self._source.counts(batch), table_ends(cards, batch)[1:-1])
            for members, table in zip(batch, tables):
                yield members, table.reshape([cards[member] for member in members])

    def moments(self, members: Members, ends: int = 2) -> CountedMoments:
        """For one of the sets, whose first `ends` members are the ends."""
        columns = [self._levels[member] for member in members]
        starts = np.cumsum([0, *(len(column.features) for column in columns)]).tolist()
        places = {member: slice(start, stop) for member, start, stop in zip(members, starts, starts[1:])}
        covariance = np.zeros((starts[-1], starts[-1]))
        for a, b in combinations(sorted(members), 2):
            covariance[places[a], places[b]] = self._blocks[a, b]
        covariance += covariance.T + np.eye(starts[-1])
        table = columns[0].counts
        if ends == 2:
            a, b = members[:2]
            table = self._end_tables[a, b] if a < b else self._end_tables[b, a].T
        sample = Sample(columns[:ends], np.array(np.nonzero(table)), table[table > 0], None)
        return CountedMoments(sample, columns, covariance)
