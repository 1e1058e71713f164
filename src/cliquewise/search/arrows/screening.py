"""Which pairs are worth trying as arrows."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from cliquewise.chordal.arrows import Arrow
from cliquewise.data.source import padded
from cliquewise.runtime import policy
from cliquewise.runtime.threads import spans
from cliquewise.search.arrows.orders import OrderSearch

_PAIRS_AT_ONCE = 500_000


class Screen:
    """Knows what each pair of variables gains alone."""

    def __init__(self, search: OrderSearch) -> None:
        self._search = search
        count = search.count
        singles = search.scores(np.arange(count)[:, None])
        gains = np.full((count, count), -np.inf)
        for start, stop in spans(count - 1, max(_PAIRS_AT_ONCE // count, 1)):
            a, b = np.nonzero(np.arange(start, stop)[:, None] < np.arange(count))
            a += start
            gains[a, b] = gains[b, a] = search.scores(np.column_stack([a, b])) - singles[a] - singles[b]
        most = policy.MOST_REMOTE_PARTNERS if search.scorer.remote else policy.MOST_PARTNERS
        allowed = np.where(search.allowed, gains, -np.inf)
        partners = np.argsort(-allowed, axis=0, kind="stable")[:most]
        children = np.broadcast_to(np.arange(count), partners.shape)
        is_possible = allowed[partners, children] > -np.inf
        self._arrows = np.column_stack([partners[is_possible], children[is_possible]])
        self._gains = allowed[partners, children][is_possible]

    def _best_few(self, arrows: np.ndarray, gains: np.ndarray, most: int) -> list[Arrow]:
        """For each child, the arrows that gain most, if they gain at all; best first."""
        paying = np.flatnonzero(gains > 0)
        counts = [0] * self._search.count
        found = []
        for parent, child in arrows[paying[np.argsort(-gains[paying], kind="stable")]].tolist():
            if counts[child] < most:
                counts[child] += 1
                found.append((parent, child))
        return found

    def closest_pairs(self, most: int) -> list[Arrow]:
        """For each variable, the few that tell most about it alone."""
        return self._best_few(self._arrows, self._gains, most)

    def missed_parents(self, most: int) -> list[Arrow]:
        """For each variable, the few before it that are no candidates and would tell most beside its parents."""
        search = self._search
        is_open = search.places[:, None] < search.places
        for child, candidates in enumerate(search.candidates):
            is_open[candidates, child] = False
        arrows = self._arrows[is_open[tuple(self._arrows.T)]]
        if not arrows.size:
            return []
        parents = padded(search.parents())
        families = np.column_stack([np.arange(search.count), parents])
        others = parents[arrows[:, 1]]
        with np.errstate(invalid="ignore"):  # between two sets that are too large
            present = search.scores(families) - search.scores(parents)
            with_child = search.scores(np.column_stack([arrows, others]))
            gains = with_child - search.scores(np.column_stack([arrows[:, 0], others])) - present[arrows[:, 1]]
        return self._best_few(arrows, gains, most)


def spouses(search: OrderSearch) -> list[Arrow]:
    """The pairs with a common child. An arrow of theirs can only be turned round by way of a link between them."""
    return sorted({pair for family in search.parents() for pair in combinations(family, 2)})
