"""A scorer on a remote source, in few round trips.

The search is rehearsed on what is known, with a guess for each link that is not. One trip then counts every set that
was guessed at. A rehearsal that needed no guess is the real search, so guesses change the trips and never the result.
"""

from collections.abc import Callable

import numpy as np

from cliquewise.data.source import Members, padded, unpadded
from cliquewise.kernels.rules import Rule
from cliquewise.runtime.progress import progress
from cliquewise.scoring.scorer import Result, Scorer

_SHARE = 0.5  # of a link's information that is expected to survive one more variable in its separator


class RehearsingScorer(Scorer):
    """A link is guessed to cost by the `free` parameters of its ends, times the `strata` of its separator."""

    remote = True

    def __init__(self, inner: Scorer, rule: Rule, free: np.ndarray, strata: np.ndarray) -> None:
        super().__init__(inner.cards, inner.total)
        self._inner = inner
        self._rule = rule
        self._free = free
        self._strata = strata
        self._gains: dict[Members, float] = {}
        self._guesses: dict[Members, float] | None = None  # None outside a rehearsal

    def scores(self, sets: np.ndarray) -> np.ndarray:
        return self._inner.scores(sets)

    def cycles(self, cells: int) -> int:
        return self._inner.cycles(cells)

    def pair_gains(self, start: int, stop: int, max_cells: int) -> np.ndarray:
        """The forest of best pairs is worked out only once, so a pair is never guessed at."""
        gains = self._inner.pair_gains(start, stop, max_cells)
        a, b = np.nonzero(np.isfinite(gains))
        self._gains.update(zip(zip((a + start).tolist(), b.tolist()), gains[a, b].tolist()))
        return gains

    def run(self, search: Callable[[], Result]) -> Result:
        with progress("Counting") as show:
            rounds = 0
            while True:
                guesses = self._guesses = {}
                try:
                    result = search()
                finally:
                    self._guesses = None
                if not guesses:
                    return result
                self._learn_gains(list(guesses))
                show(f"round {(rounds := rounds + 1)}")

    def _learn_gains(self, links: list[Members]) -> None:
        if links:
            self._gains.update(zip(links, self._inner.link_gains(padded(links)).tolist()))

    def link_gains(self, links: np.ndarray) -> np.ndarray:
        if self._guesses is None or links.shape[1] == 2:
            return self._inner.link_gains(links)
        known = self._gains
        guessed = self._guesses
        wanted = unpadded(links)
        self._learn_gains([link for link in wanted if len(link) == 2 and link not in known])
        for link in wanted:
            if link not in known and link not in guessed:
                guessed[link] = self._guess(link, guessed)
        return np.array([known[link] if link in known else guessed[link] for link in wanted], np.float64)

    def _guess(self, link: Members, guessed: dict[Members, float]) -> float:
        """From what the same two variables gain given a smaller separator."""
        smaller = [link[:position] + link[position + 1 :] for position in range(2, len(link))]
        found = [(other, gain) for other in smaller if (gain := self._gains.get(other, guessed.get(other))) is not None]
        if not found:
            if link[:2] not in self._gains:
                return -self._cost(link)
            found = [(link[:2], self._gains[link[:2]])]
        information = min((gain + self._cost(other)) * _SHARE ** (len(link) - len(other)) for other, gain in found)
        return information - self._cost(link)

    def _cost(self, link: Members) -> float:
        parameters = self._free[link[0]] * self._free[link[1]] * self._strata[list(link[2:])].prod()
        return float(self._rule.parameter_cost * parameters + self._rule.link_cost)
