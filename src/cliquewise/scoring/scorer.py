"""A scorer gives s(S) for batches of sets. A chordal graph scores its cliques less its separators."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from cliquewise.data.source import Members, Source, unpadded
from cliquewise.kernels.counting import Rows
from cliquewise.kernels.pairs import GainingPairs
from cliquewise.kernels.rules import N_LOG_N, Rule, score_tables
from cliquewise.kernels.trends import Trends
from cliquewise.model.forest import table_ends

Result = TypeVar("Result")

_CELLS_A_REQUEST = 4_000_000


class Scorer(ABC):
    """A scorer need only give `scores`. The rest have defaults, which it may replace with something faster."""

    remote = False  # each request is a round trip, so only the greedy search runs on it
    compiled: tuple[Rows, Rule, Trends] | None = None  # what the annealer's loop needs to score a set by itself

    def __init__(self, cards: np.ndarray, total: float) -> None:
        self.cards = cards
        self.total = total

    @abstractmethod
    def scores(self, sets: np.ndarray) -> np.ndarray:
        """s(S) for each set of a padded batch."""

    @cached_property
    def singles(self) -> np.ndarray:
        return self.scores(np.arange(len(self.cards))[:, None])

    def cycles(self, cells: int) -> int:
        """Roughly what it costs to score one set, in processor cycles. It paces searches without reading a clock."""
        return 10_000 + 500 * cells

    def run(self, search: Callable[[], Result]) -> Result:
        """Carry out a search that has no side effects. A remote scorer may rehearse it to learn what to fetch."""
        return search()

    def link_gains(self, links: np.ndarray) -> np.ndarray:
        """s(S+a+b) - s(S+a) - s(S+b) + s(S) for each row (a, b, S...) of a padded batch."""
        parts = np.repeat(links[None], 4, axis=0)
        parts[[1, 3], :, 0] = parts[[2, 3], :, 1] = -1
        both, with_b, with_a, neither = self.scores(parts.reshape(-1, links.shape[1])).reshape(4, -1)
        return np.asarray((both + neither) - (with_a + with_b))

    def pair_blocks(self) -> list[list[tuple[int, int]]]:
        """How to ask for `pair_gains`: waves, one after another, of spans that may be asked for at the same time."""
        count = len(self.cards)
        size = max(1, 200_000 // count)
        return [[(start, min(start + size, count))] for start in range(0, count, size)]

    def pair_gains(self, start: int, stop: int, max_cells: int) -> np.ndarray:
        """The gain of linking a, from start to stop, with each b. It is -inf unless a < b and their table fits."""
        gains = np.full((stop - start, len(self.cards)), -np.inf)
        a, b = np.nonzero(np.triu(np.outer(self.cards[start:stop], self.cards) <= max_cells, start + 1))
        gains[a, b] = self.link_gains(np.column_stack([a + start, b]))
        return gains

    def gaining_pairs(self, start: int, stop: int, max_cells: int, floors: np.ndarray) -> GainingPairs:
        """Of `pair_gains`, all that reach the lower of their ends' finite floors, and none that reach no floor."""
        gains = self.pair_gains(start, stop, max_cells).ravel()
        places = np.flatnonzero(gains >= floors.min())
        return GainingPairs(places, gains[places])


class CachingScorer(Scorer):
    """For scores that are dear: each set is scored once."""

    def __init__(self, cards: np.ndarray, total: float) -> None:
        super().__init__(cards, total)
        self._known: dict[Members, float] = {(): 0.0}

    @abstractmethod
    def score_new(self, sets: list[Members]) -> np.ndarray:
        """s(S) for distinct, ascending sets."""

    def scores(self, sets: np.ndarray) -> np.ndarray:
        known = self._known
        wanted = unpadded(np.sort(sets, axis=1))
        new = [members for members in dict.fromkeys(wanted) if members not in known]
        known.update(zip(new, self.score_new(new).tolist()))
        return np.array([known[members] for members in wanted], np.float64)


class TableScorer(CachingScorer):
    """A rule, applied to the tables of any source."""

    def __init__(self, source: Source, rule: Rule) -> None:
        super().__init__(source.cards, source.total)
        self.source = source
        self.rule = rule

    def cycles(self, cells: int) -> int:
        return self.source.cycles(cells)

    def score_new(self, sets: list[Members]) -> np.ndarray:
        ends = table_ends(self.source.card_list, sets)
        scores = np.empty(len(sets))
        sizes = np.array([len(members) for members in sets], np.int64)
        start = 0
        while start < len(sets):
            stop = max(int(np.searchsorted(ends, ends[start] + _CELLS_A_REQUEST)) - 1, start + 1)
            tables = self.source.counts(sets[start:stop])
            batch_ends = ends[start : stop + 1] - ends[start]
            score_tables(tables, batch_ends, sizes[start:stop], self.rule, N_LOG_N, scores[start:stop])
            start = stop
        return scores
