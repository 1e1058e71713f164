"""A source for which a round trip is the cost.

The search is rehearsed on what is known, with a guess for each link that is not. One trip then counts every set that
was guessed at. A rehearsal that needed no guess is the real search, so guesses change the trips and never the result.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from cliquewise.data.source import Members, Result, Source, padded, unpadded
from cliquewise.errors import CliquewiseError
from cliquewise.kernels.rules import Rule
from cliquewise.model.forest import table_ends
from cliquewise.runtime.progress import progress

_SHARE = 0.5  # of a link's information that is expected to survive one more variable in its separator
_BYTES_A_KEPT_TABLE = 200


class RemoteSource(Source):
    """`mass` is the weight of all rows, and each unit of it counts `unit`."""

    remote = True

    def __init__(self, cards: Sequence[int], mass: float, unit: float, budget: int) -> None:
        super().__init__(cards, mass * unit)
        self.trips = self.bytes_received = 0
        self._mass, self._unit, self._room = mass, unit, budget // 8
        self._tables: dict[Members, np.ndarray] = {}
        self._gains: dict[Rule, dict[Members, float]] = {}
        self._guesses: dict[Rule, dict[Members, float]] | None = None  # None outside a rehearsal

    @abstractmethod
    def fetch(self, sets: Sequence[Members]) -> np.ndarray:
        """The weight of the rows in each cell, laid out as `counts` is. It adds to `trips` and `bytes_received`."""

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        ordered = [tuple(sorted(members)) for members in sets]
        fresh = self._fetch_tables([members for members in dict.fromkeys(ordered) if members not in self._tables])
        tables = [np.empty(0)]
        for members, key in zip(sets, ordered):
            table = fresh[key] if key in fresh else self._tables[key]
            if tuple(members) != key:
                table = table.reshape(self.cards[list(key)]).transpose([key.index(each) for each in members]).ravel()
            tables.append(table)
        return np.concatenate(tables) * self._unit

    def _fetch_tables(self, sets: list[Members]) -> dict[Members, np.ndarray]:
        if not sets:
            return {}
        flat, ends = self.fetch(sets), table_ends(self.cards.tolist(), sets)
        if flat.min() < 0 or not np.allclose(np.add.reduceat(flat, ends[:-1]), self._mass, rtol=1e-10, atol=0):
            raise changed_rows()
        tables = dict(zip(sets, np.split(flat, ends[1:-1])))
        # The tables of the search are wanted again for its trace and its parameters.
        if (size := flat.nbytes + _BYTES_A_KEPT_TABLE * len(sets)) <= self._room:
            self._tables |= tables
            self._room -= size
        return tables

    def run(self, search: Callable[[], Result]) -> Result:
        with progress("Counting") as show:
            while True:
                guesses = self._guesses = {}
                try:
                    result = search()
                finally:
                    self._guesses = None
                if not any(guesses.values()):
                    return result
                for rule, links in guesses.items():
                    self._learn_gains(list(links), rule)
                show(f"{self.trips:,} round trips")

    def _learn_gains(self, links: list[Members], rule: Rule) -> None:
        if links:
            self._gains[rule].update(zip(links, super().link_gains(padded(links), rule).tolist()))

    def link_gains(self, links: np.ndarray, rule: Rule) -> np.ndarray:
        # The forest of best pairs is worked out only once, so a pair is never guessed at.
        if self._guesses is None or links.shape[1] == 2:
            return super().link_gains(links, rule)
        known, guessed = self._gains.setdefault(rule, {}), self._guesses.setdefault(rule, {})
        wanted = unpadded(links)
        self._learn_gains([link for link in wanted if len(link) == 2 and link not in known], rule)
        for link in wanted:
            if link not in known and link not in guessed:
                guessed[link] = self._guess(link, rule, known, guessed)
        return np.array([known[link] if link in known else guessed[link] for link in wanted], np.float64)

    def _guess(self, link: Members, rule: Rule, known: dict[Members, float], guessed: dict[Members, float]) -> float:
        """From what the same two variables gain given a smaller separator."""
        smaller = [link[:position] + link[position + 1 :] for position in range(2, len(link))]
        found = [(other, gain) for other in smaller if (gain := known.get(other, guessed.get(other))) is not None]
        if not found:
            scores, (a, b) = self._known_scores.get(rule, {}), link[:2]
            if (a, b) not in scores:
                return -self._cost(link, rule)
            found = [((a, b), scores[a, b] - scores[a,] - scores[b,])]
        information = min(
            (gain + self._cost(other, rule)) * _SHARE ** (len(link) - len(other)) for other, gain in found
        )
        return information - self._cost(link, rule)

    def _cost(self, link: Members, rule: Rule) -> float:
        parameters = (self.cards[link[0]] - 1) * (self.cards[link[1]] - 1) * self.cards[list(link[2:])].prod()
        return float(rule.parameter_cost * parameters + rule.link_cost)


def changed_rows() -> CliquewiseError:
    return CliquewiseError(
        "The table gave other rows when it was read again. It must not change while it is learned from, "
        "and a query must not draw random numbers or have a LIMIT without an ORDER BY."
    )
