"""Rings of cliques around a target. A row whose gaps do not lead out of a ring is predicted from that ring alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from sqlglot import exp

from cliquewise.model.forest import Forest
from cliquewise.tables.databases.syntax import Node, case, cell_number, whole

_CLIQUES_OF_A_WIDER_RING = 9
_MOST_CLIQUES = 40
_MOST_ZEROS = 2000


class Rings:
    """`codes` has the expression of each variable that the rows have a column for."""

    def __init__(self, forest: Forest, target: int, codes: Mapping[int, Node]) -> None:
        self._forest = forest
        self._codes = codes
        self._tree = forest.tree
        self._home = self._tree.homes[target]
        self._beside = [list[int]() for _ in self._tree.cliques]
        for clique, parent in enumerate(self._tree.parents):
            if parent >= 0:
                self._beside[clique].append(parent)
                self._beside[parent].append(clique)
        zeros = {at: np.argwhere(forest.part(forest.log_table, at) == -np.inf) for at in range(len(self._beside))}
        self._zeros = {clique: cells for clique, cells in zeros.items() if len(cells)}
        self.cliques = self._rings() if sum(map(len, self._zeros.values())) <= _MOST_ZEROS else []

    def _steps(self, clique: int, last: int | None = None) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Each neighbour but the last, with what the two share."""
        for other in self._beside[clique]:
            if other != last:
                yield other, self._tree.separators[max(clique, other)]

    def _rings(self) -> list[set[int]]:
        """The cliques that no row can close off, and then those that are nearest. Each is worth its own statement."""
        inner = [self._home]
        most = min(len(self._beside) // 2, _MOST_CLIQUES)
        for clique in inner:
            unseen = [other for other, shared in self._steps(clique) if not self._codes.keys() >= set(shared)]
            inner += set(unseen).difference(inner)
        wider = list(inner)
        for clique in wider:
            wider += [other for other in self._beside[clique] if other not in wider][
                : _CLIQUES_OF_A_WIDER_RING + len(inner) - len(wider)
            ]
        rings = [set(inner), *[set(wider)] * (len(wider) > len(inner))]
        return [ring for ring in rings if len(ring) <= most]

    def _is_gap(self, variable: int) -> Node:
        return self._codes[variable].copy() >= whole(self._forest.cards[variable])

    def _leaks(self, ring: set[int], clique: int, last: int | None = None) -> Node:
        """Whether a chain of separators, each with a gap, leads out of the ring."""
        ways = []
        for other, shared in self._steps(clique, last):
            tests = [exp.or_(*map(self._is_gap, shared))] if self._codes.keys() >= set(shared) else []
            ways.append(exp.and_(*tests, *([self._leaks(ring, other, clique)] if other in ring else [])))
        return exp.or_(*ways) if ways else exp.false()

    def _doubts(self) -> Iterator[Node]:
        """A row is surely possible if it meets no zero once each gap has that state which is in the fewest."""
        cards = self._forest.cards
        cliques = self._tree.cliques
        tallies = [np.zeros(card, int) for card in cards]
        for clique, cells in self._zeros.items():
            for member, states in zip(cliques[clique], cells.T):
                tallies[member] += np.bincount(states, minlength=cards[member])

        def state(member: int) -> Node:
            safest = whole(int(tallies[member].argmin()))
            return (
                case([(self._is_gap(member), safest)], self._codes[member].copy()) if member in self._codes else safest
            )

        for clique, cells in self._zeros.items():
            numbers = np.ravel_multi_index(tuple(cells.T), [cards[member] for member in cliques[clique]])
            number = exp.Paren(this=cell_number([(state(member), cards[member]) for member in cliques[clique]]))
            yield exp.In(this=number, expressions=list(map(whole, np.ravel(numbers).tolist())))

    def of_row(self) -> Node:
        """The first ring that will do, or else the number of rings: a row that may be impossible needs all cliques."""
        outside = whole(len(self.cliques))
        closed = [(exp.not_(self._leaks(ring, self._home)), whole(at)) for at, ring in enumerate(self.cliques)]
        return case([*((doubt, outside.copy()) for doubt in self._doubts()), *closed], outside)
