"""A chordal graph with small cliques that holds as many of a graph's links as it can, the strongest first."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np

from cliquewise.chordal.junction import Edge, JunctionForest, junction_forest, neighbours_of
from cliquewise.kernels.elimination import Elimination, Limits, Workspace, eliminate_within, insert_links
from cliquewise.runtime.clock import Deadline

# Work is counted in eliminated vertices, so that the result does not depend on the machine.
_WORK = 1_000_000  # for trying new orders link by link; after that, a link must fit the order that there is
_WORK_ON_RETRIES = 30_000  # a small graph earns several orders for each link
_MOST_ATTEMPTS_A_LINK = 40
_MOST_ATTEMPTS = 200  # on a whole graph
_ROUNDING = 1e-9  # of a sum of logarithms


def _close_cycles(count: int, links: Sequence[Edge]) -> np.ndarray:
    """For each link, whether the links before it already join its ends."""
    roots = list(range(count))

    def root_of(vertex: int) -> int:
        while roots[vertex] != vertex:
            roots[vertex] = roots[roots[vertex]]
            vertex = roots[vertex]
        return vertex

    closes = []
    for a, b in links:
        root_a = root_of(a)
        root_b = root_of(b)
        closes.append(root_a == root_b)
        roots[root_a] = root_b
    return np.array(closes, bool)


class Cover:
    """A chordal graph that grows by each link that fits beside those before it. Pairs are ascending.

    No clique of several variables has over `max_cells` cells or a forbidden pair, and cycles are closed only while
    the tables have `total_cells` in all. Whether a link fits is NP-complete, so it is judged by min-fill orders.
    """

    def __init__(
        self,
        cards: Sequence[int],
        vertices: Collection[int],
        max_cells: int,
        total_cells: float = math.inf,
        forbidden: Collection[Edge] = (),
    ) -> None:
        """Only `vertices` will ever be linked, so the others cost no time."""
        self._cards = [max(card, 2) for card in cards]
        self._max_cells = max_cells
        self._total_cells = total_cells
        self._forbidden = forbidden
        self._vertices = np.array(sorted(vertices), np.int64)
        places = {vertex: place for place, vertex in enumerate(self._vertices.tolist())}
        keys = sorted(places[a] << 32 | places[b] for a, b in forbidden if a in places and b in places)
        log_cards = np.log(np.take(self._cards, self._vertices).clip(max=max_cells))  # a variable alone always fits
        self._limits = Limits(log_cards, math.log(max_cells) + _ROUNDING, np.array(keys, np.int64))
        self._widest = min(int(max_cells).bit_length(), len(places))
        self._offered: dict[Edge, None] = {}
        self._links = np.empty((0, 2), np.int64)  # those offered, by their ends' places among the vertices
        self._held = np.empty(0, bool)
        self._graph: Elimination | None = None  # not needed before the first cycle
        self._cells = 0.0
        self._spent = 0

    @cached_property
    def _workspace(self) -> Workspace:
        count = self._vertices.size
        most_links = len(self._links) + count * self._widest
        return Workspace(
            keys=np.empty(2 ** (most_links + most_links // 2).bit_length(), np.int64),
            heads=np.empty(count, np.int64),
            entries=np.empty((2 * most_links, 2), np.int64),
            log_cells=np.empty(count),
            costs=np.zeros(count),
            winners=np.empty(2 * count, np.int64),
            stale=np.empty(count, np.int64),
            is_stale=np.zeros(count, bool),
        )

    def _blank(self) -> Elimination:
        count = self._vertices.size
        later = np.empty((count, self._widest), np.int64)
        return Elimination(np.empty(count, np.int64), later, np.empty(count, np.int64))

    def _attempt(self, wanted: np.ndarray, attempt: int, most_cells: float) -> bool:
        """Whether this attempt's order holds the wanted links in so many cells. If it does, it is kept."""
        graph = self._blank()
        cells = eliminate_within(self._links[wanted], self._limits, attempt, self._workspace, graph)
        self._spent += self._vertices.size
        if cells == math.inf or cells > most_cells:
            return False
        self._held = wanted
        self._graph = graph
        self._cells = cells
        return True

    def _reorder(self, extra: np.ndarray, attempts: int) -> bool:
        """Whether a new order was found that also holds the links at these positions."""
        wanted = self._held.copy()
        wanted[extra] = True
        return any(self._attempt(wanted, attempt, self._total_cells) for attempt in range(attempts))

    def _insert(self, extra: np.ndarray) -> bool:
        """Hold those of these links that fit the present order. Return whether all did."""
        held = np.zeros(extra.size, bool)
        room = self._total_cells - self._cells
        scratch = np.empty(2 * self._widest + 2, np.int64)
        self._cells += insert_links(self._graph, self._limits, self._links[extra], room, scratch, held)
        self._held[extra] = held
        return bool(held.all())

    def _hold_in_turn(self, waiting: np.ndarray, deadline: Deadline) -> None:
        """Hold each of the links at these positions that fits beside those before it."""
        attempts = min(max(_WORK_ON_RETRIES // (self._vertices.size * waiting.size), 1), _MOST_ATTEMPTS_A_LINK)
        run = waiting.size // 2
        while run > 1 and not deadline.passed():  # bisection finds a first run of links that all fit
            if self._reorder(waiting[:run], attempts):
                waiting = waiting[run:]
            run //= 2
        while waiting.size and self._spent < _WORK and not deadline.passed():
            if not self._insert(waiting[:1]):
                self._reorder(waiting[:1], attempts)
            waiting = waiting[1:]
        self._insert(waiting)

    def hold(self, links: Iterable[Edge], deadline: Deadline) -> None:
        """Offer more links, strongest first. Those that are held already stay."""
        new = [link for link in dict.fromkeys(links) if link not in self._offered and link not in self._forbidden]
        new = [(a, b) for a, b in new if self._cards[a] * self._cards[b] <= self._max_cells]
        if not new:
            return
        waiting = np.arange(len(new)) + len(self._offered)
        self._offered |= dict.fromkeys(new)
        self._links = np.concatenate([self._links, np.searchsorted(self._vertices, new)])
        self._held = np.append(self._held, np.zeros(len(new), bool))
        self.__dict__.pop("_workspace", None)
        was_ordered = self._graph is not None
        if not was_ordered:
            self._held = ~_close_cycles(len(self._cards), list(self._offered))
            waiting = np.flatnonzero(~self._held)
            if not waiting.size:
                return
            self._attempt(self._held, 0, math.inf)
        attempts = min(max(_WORK_ON_RETRIES // (4 * self._vertices.size), 1), _MOST_ATTEMPTS)
        if not self._reorder(waiting, attempts):
            self._hold_in_turn(waiting, deadline)
        if was_ordered and not self._held[waiting].any():
            return
        for attempt in range(attempts):  # another order may need fewer cells
            self._attempt(self._held, attempt, self._cells * (1 - _ROUNDING))

    def would_hold(self, links: Iterable[Edge]) -> bool:
        """Whether `hold` is sure to hold all of a few more links. Nothing changes."""
        new = np.array([link for link in links if link not in self._offered], np.int64).reshape(-1, 2)
        wanted = np.concatenate([self._links[self._held], np.searchsorted(self._vertices, new)])
        cells = eliminate_within(wanted, self._limits, 0, self._workspace, self._blank())
        return bool(cells < math.inf and cells <= self._total_cells)

    def hold_some(self, links: Iterable[Edge], wanted: int, deadline: Deadline) -> list[Edge]:
        """Offer links, so many at a time, until half as many are held. Return those that are."""
        waiting = [link for link in links if link not in self._offered]
        before = len(self._offered)
        while waiting and self._held[before:].sum() < wanted / 2:
            self.hold(waiting[:wanted], deadline)
            waiting = waiting[wanted:]
        return [link for link, held in zip(list(self._offered)[before:], self._held[before:]) if held]

    def forest(self) -> JunctionForest:
        """Of the links that are held, and those that close their cycles."""
        if self._graph is None:
            pairs = self._links
        else:
            earlier, columns = np.nonzero(np.arange(self._widest) < self._graph.sizes[:, None])
            pairs = np.column_stack([earlier, self._graph.later[earlier, columns]])
        return junction_forest(neighbours_of(len(self._cards), self._vertices[pairs].tolist()))


def spanning_forest(count: int, links: Sequence[Edge]) -> JunctionForest:
    """The forest of each link that makes no cycle with those before it."""
    closes = _close_cycles(count, links)
    return junction_forest(neighbours_of(count, [link for link, closing in zip(links, closes) if not closing]))
