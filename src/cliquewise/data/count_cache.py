"""Tables of counts that were dear to get, kept while there is room."""

from collections.abc import Callable, Sequence

import numpy as np

from cliquewise.data.source import Members

_BYTES_A_KEPT_TABLE = 200


class CountCache:
    """`count` is asked for ascending sets, and returns a flat table for each."""

    def __init__(self, cards: np.ndarray, count: Callable[[list[Members]], list[np.ndarray]], room: int) -> None:
        self._cards, self._count, self._room = cards, count, room
        self._tables: dict[Members, np.ndarray] = {}

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        ordered = [tuple(sorted(members)) for members in sets]
        new = [members for members in dict.fromkeys(ordered) if members not in self._tables]
        fresh = dict(zip(new, self._count(new))) if new else {}
        if (size := sum(table.nbytes + _BYTES_A_KEPT_TABLE for table in fresh.values())) <= self._room:
            self._tables |= fresh
            self._room -= size
        tables = [np.empty(0)]
        for members, key in zip(sets, ordered):
            table = fresh[key] if key in fresh else self._tables[key]
            if tuple(members) != key:
                table = table.reshape(self._cards[list(key)]).transpose([key.index(each) for each in members]).ravel()
            tables.append(table)
        return np.concatenate(tables)
