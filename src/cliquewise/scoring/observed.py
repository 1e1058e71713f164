"""Judge a link by the rows that have both its ends and its separator.

Gaps drawn from a model that lacks a link do not show it, so a search on completed rows cannot find a weak one. This
can. Each link has its own rows, so the gains add up to no score, and they serve only to start structural EM.
"""

from __future__ import annotations

import numpy as np

from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.rows import RowSource
from cliquewise.kernels.counting import score_observed_links
from cliquewise.kernels.rules import Rule
from cliquewise.scoring.scorer import Scorer


def gaps_as_states(table: EncodedTable) -> RowSource:
    cards = np.array(table.cards)
    codes = np.minimum(table.codes, cards[:, None].astype(table.codes.dtype))
    return RowSource(codes, cards + (table.codes.max(axis=1) == gap_code(codes)), table.weights)


class ObservedScorer(Scorer):
    def __init__(self, source: RowSource, cards: np.ndarray, rule: Rule, slope: float) -> None:
        super().__init__(cards, source.total)
        self._source = source
        self._rule = rule
        self._slope = slope

    def scores(self, sets: np.ndarray) -> np.ndarray:
        raise TypeError("A set has no score of its own here.")

    def link_gains(self, links: np.ndarray) -> np.ndarray:
        links, out, rows = np.ascontiguousarray(links), np.empty(len(links)), self._source.rows
        self._source.divide(
            links,
            lambda a, b, room: score_observed_links(
                rows, self.cards, links[a:b], self._rule, self._slope, room, out[a:b]
            ),
        )
        return out
