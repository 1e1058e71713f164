"""The one thing that learners ask of data: the marginals of sets of variables, in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from cliquewise.kernels.rules import N_LOG_N, Rule, score_tables
from cliquewise.model.forest import table_ends

Members = tuple[int, ...]
Result = TypeVar("Result")

_CELLS_A_REQUEST = 4_000_000


def padded(sets: Iterable[Sequence[int]]) -> np.ndarray:
    """A batch as kernels take it: a set in each row, followed by -1."""
    sets = list(sets)
    width = max(map(len, sets), default=0) or 1
    return np.array([(*members, *(-1,) * (width - len(members))) for members in sets], np.int64).reshape(-1, width)


def unpadded(sets: np.ndarray) -> list[Members]:
    return [tuple([member for member in row if member >= 0]) for row in sets.tolist()]


class Source(ABC):
    """A source need only give `counts`. The rest have defaults, which it may replace with something faster."""

    remote = False  # each request is a round trip, so only the greedy search runs on it

    def __init__(self, cards: Sequence[int], total: float) -> None:
        self.cards = np.array(cards, np.int64)
        self.total = total  # what every table sums to: the sample size, or 1 for probabilities
        self._known_scores: dict[Rule, dict[Members, float]] = {}

    @abstractmethod
    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        """The sets' tables, flat and end to end, each with its last member varying fastest."""

    def cycles(self, cells: int) -> int:
        """Roughly what it costs to get one table, in processor cycles. It paces searches without reading a clock."""
        return 1_000_000 + 10 * cells

    def joint_entropy(self) -> float | None:
        """The entropy of all the variables together, if it can be had."""
        return None

    def run(self, search: Callable[[], Result]) -> Result:
        """Carry out a search that has no side effects. A remote source may rehearse it to learn what to fetch."""
        return search()

    def _score_new_sets(self, sets: list[Members], rule: Rule) -> np.ndarray:
        ends, scores = table_ends(self.cards.tolist(), sets), np.empty(len(sets))
        sizes, start = np.array([len(members) for members in sets], np.int64), 0
        while start < len(sets):
            stop = max(int(np.searchsorted(ends, ends[start] + _CELLS_A_REQUEST)) - 1, start + 1)
            tables = self.counts(sets[start:stop])
            score_tables(
                tables, ends[start : stop + 1] - ends[start], sizes[start:stop], rule, N_LOG_N, scores[start:stop]
            )
            start = stop
        return scores

    def scores(self, sets: np.ndarray, rule: Rule) -> np.ndarray:
        """s(S) for each set of a padded batch."""
        known = self._known_scores.setdefault(rule, {(): 0.0})
        wanted = unpadded(np.sort(sets, axis=1))
        new = [members for members in dict.fromkeys(wanted) if members not in known]
        known.update(zip(new, self._score_new_sets(new, rule).tolist()))
        return np.array([known[members] for members in wanted], np.float64)

    def link_gains(self, links: np.ndarray, rule: Rule) -> np.ndarray:
        """s(S+a+b) - s(S+a) - s(S+b) + s(S) for each row (a, b, S...) of a padded batch."""
        parts = np.repeat(links[None], 4, axis=0)
        parts[[1, 3], :, 0] = parts[[2, 3], :, 1] = -1
        both, with_b, with_a, neither = self.scores(parts.reshape(-1, links.shape[1]), rule).reshape(4, -1)
        return np.asarray((both + neither) - (with_a + with_b))

    def pair_blocks(self) -> list[list[tuple[int, int]]]:
        """How to ask for `pair_gains`: waves, one after another, of spans that may be asked for at the same time."""
        count = len(self.cards)
        size = max(1, 200_000 // count)
        return [[(start, min(start + size, count))] for start in range(0, count, size)]

    def pair_gains(self, start: int, stop: int, rule: Rule, max_cells: int) -> np.ndarray:
        """The gain of linking a, from start to stop, with each b. It is -inf unless a < b and their table fits."""
        gains = np.full((stop - start, len(self.cards)), -np.inf)
        a, b = np.nonzero(np.triu(np.outer(self.cards[start:stop], self.cards) <= max_cells, start + 1))
        gains[a, b] = self.link_gains(np.column_stack([a + start, b]), rule)
        return gains
