"""A source for which a round trip is the cost."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from cliquewise.data.count_cache import CountCache
from cliquewise.data.source import Members, Source
from cliquewise.errors import CliquewiseError
from cliquewise.model.forest import table_ends


class RemoteSource(Source):
    """`mass` is the weight of all rows, and each unit of it counts `unit`."""

    remote = True

    def __init__(self, cards: Sequence[int], mass: float, unit: float, budget: int) -> None:
        super().__init__(cards, mass * unit)
        self.trips = self.bytes_received = 0
        self._mass, self._unit = mass, unit
        # The tables of the search are wanted again for its trace and its parameters.
        self._cache = CountCache(self.cards, self._checked_fetch, budget // 8)

    @abstractmethod
    def fetch(self, sets: Sequence[Members]) -> np.ndarray:
        """The weight of the rows in each cell, laid out as `counts` is. It adds to `trips` and `bytes_received`."""

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        return self._cache.counts(sets) * self._unit

    def _checked_fetch(self, sets: list[Members]) -> list[np.ndarray]:
        flat, ends = self.fetch(sets), table_ends(self.card_list, sets)
        if flat.min() < 0 or not np.allclose(np.add.reduceat(flat, ends[:-1]), self._mass, rtol=1e-10, atol=0):
            raise changed_rows()
        return np.split(flat, ends[1:-1])


def changed_rows() -> CliquewiseError:
    return CliquewiseError(
        "The table gave other rows when it was read again. It must not change while it is learned from, "
        "and a query must not draw random numbers or have a LIMIT without an ORDER BY."
    )
