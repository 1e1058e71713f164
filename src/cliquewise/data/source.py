"""The one thing that scores ask of data: the marginals of sets of variables, in batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

Members = tuple[int, ...]


def padded(sets: Iterable[Sequence[int]]) -> np.ndarray:
    """A batch as kernels take it: a set in each row, followed by -1."""
    sets = list(sets)
    sizes = np.fromiter(map(len, sets), np.int64, len(sets))
    batch = np.full((len(sets), sizes.max(initial=1)), -1, np.int64)
    batch[np.arange(batch.shape[1]) < sizes[:, None]] = np.fromiter(chain.from_iterable(sets), np.int64)
    return batch


def unpadded(sets: np.ndarray) -> list[Members]:
    return [tuple([member for member in row if member >= 0]) for row in sets.tolist()]


class Source(ABC):
    """A source need only give `counts`."""

    remote = False  # each request is a round trip, so only the greedy search runs on it

    def __init__(self, cards: Sequence[int], total: float) -> None:
        self.cards = np.array(cards, np.int64)
        self.card_list: list[int] = self.cards.tolist()
        self.total = total  # what every table sums to: the sample size, or 1 for probabilities

    @abstractmethod
    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        """The sets' tables, flat and end to end, each with its last member varying fastest."""

    @property
    def observed(self) -> "Source":
        """The counts as the rows have them: where they have gaps, with a last state for those."""
        return self

    def known_counts(self, sets: Sequence[Members]) -> np.ndarray:
        """As `counts`, of the rows that have no gap in a set."""
        return self.counts(sets)

    def cycles(self, cells: int) -> int:
        """Roughly what it costs to get one table, in processor cycles. It paces searches without reading a clock."""
        return 1_000_000 + 10 * cells

    def joint_entropy(self) -> float | None:
        """The entropy of all the variables together, if it can be had."""
        return None
