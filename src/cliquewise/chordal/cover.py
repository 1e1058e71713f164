"""A chordal graph with small cliques that holds as many of a graph's links as it can, the strongest first."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from cliquewise.chordal.junction import Edge, JunctionForest, junction_forest, neighbours_of
from cliquewise.kernels.elimination import Elimination, Limits, Workspace, eliminate_within, insert_links
from cliquewise.runtime.clock import Deadline

# Work is counted in eliminated vertices, so that the result does not depend on the machine.
_WORK = 1_000_000  # for trying new orders link by link; after that, a link must fit the order that there is
_WORK_ON_RETRIES = 30_000  # a small graph earns several orders for each link
_MOST_ATTEMPTS_A_LINK = 8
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


class _Orders:
    """Finds elimination orders within the limits, for graphs that have some of the links."""

    def __init__(self, limits: Limits, links: np.ndarray, total_cells: float) -> None:
        self._limits = limits
        self._links = links
        self._total_cells = total_cells
        self.count = limits.log_cards.size
        self._widest = min(int(limits.log_max_cells / limits.log_cards.min()), self.count)
        most_links = len(links) + self.count * self._widest
        self._work = Workspace(
            keys=np.empty(2 ** (most_links + most_links // 2).bit_length(), np.int64),
            heads=np.empty(self.count, np.int64),
            entries=np.empty((2 * most_links, 2), np.int64),
            log_cells=np.empty(self.count),
            costs=np.zeros(self.count),
            winners=np.empty(2 * self.count, np.int64),
            stale=np.empty(self.count, np.int64),
            is_stale=np.zeros(self.count, bool),
        )
        self._clique = np.empty(2 * self._widest + 2, np.int64)
        self.held = np.zeros(len(links), bool)
        self.graph = self._blank()
        self._cells = math.inf
        self.spent = 0

    def _blank(self) -> Elimination:
        later = np.empty((self.count, self._widest), np.int64)
        return Elimination(np.empty(self.count, np.int64), later, np.empty(self.count, np.int64))

    def _attempt(self, wanted: np.ndarray, attempt: int, most_cells: float) -> bool:
        """Whether this attempt's order holds the wanted links in so many cells. If it does, it is kept."""
        graph = self._blank()
        cells = eliminate_within(self._links[wanted], self._limits, attempt, self._work, graph)
        self.spent += self.count
        if cells == math.inf or cells > most_cells:
            return False
        self.held = wanted
        self.graph = graph
        self._cells = cells
        return True

    def start(self, spanning: np.ndarray) -> None:
        """Hold links that make no cycle, which always fit."""
        self._attempt(spanning, 0, math.inf)

    def reorder(self, extra: np.ndarray, attempts: int) -> bool:
        """Whether a new order was found that also holds the links at these positions."""
        wanted = self.held.copy()
        wanted[extra] = True
        return any(self._attempt(wanted, attempt, self._total_cells) for attempt in range(attempts))

    def insert(self, extra: np.ndarray) -> bool:
        """Hold those of these links that fit the present order. Return whether all did."""
        held = np.zeros(extra.size, bool)
        room = self._total_cells - self._cells
        self._cells += insert_links(self.graph, self._limits, self._links[extra], room, self._clique, held)
        self.held[extra] = held
        return bool(held.all())

    def shrink(self, attempts: int) -> None:
        """Look for an order with fewer cells."""
        for attempt in range(attempts):
            self._attempt(self.held, attempt, self._cells * (1 - _ROUNDING))


def _hold_in_turn(orders: _Orders, waiting: np.ndarray, deadline: Deadline) -> None:
    """Hold each of the links at these positions that fits beside those before it."""
    attempts = min(max(_WORK_ON_RETRIES // (orders.count * waiting.size), 1), _MOST_ATTEMPTS_A_LINK)
    run = waiting.size // 2
    while run > 1 and not deadline.passed():  # bisection finds a first run of links that all fit
        if orders.reorder(waiting[:run], attempts):
            waiting = waiting[run:]
        run //= 2
    while waiting.size and orders.spent < _WORK and not deadline.passed():
        if not orders.insert(waiting[:1]):
            orders.reorder(waiting[:1], attempts)
        waiting = waiting[1:]
    orders.insert(waiting)


def _chordal_links(
    cards: Sequence[int],
    links: list[Edge],
    max_cells: int,
    total_cells: float,
    forbidden: Collection[Edge],
    deadline: Deadline,
) -> list[Edge]:
    """The links of a chordal graph that holds those of these that fit."""
    closes = _close_cycles(len(cards), links)
    if not closes.any():
        return links
    vertices, pairs = np.unique(links, return_inverse=True)
    places = {vertex: place for place, vertex in enumerate(vertices.tolist())}
    keys = [places[a] << 32 | places[b] for a, b in forbidden if a in places and b in places]
    log_cards = np.log(np.maximum(np.take(cards, vertices), 2))
    limits = Limits(log_cards, math.log(max_cells) + _ROUNDING, np.array(sorted(keys), np.int64))

    orders = _Orders(limits, pairs.reshape(-1, 2), total_cells)
    orders.start(~closes)
    attempts = min(max(_WORK_ON_RETRIES // (4 * orders.count), 1), _MOST_ATTEMPTS)
    if not orders.reorder(np.flatnonzero(closes), attempts):
        _hold_in_turn(orders, np.flatnonzero(closes), deadline)
    orders.shrink(attempts)

    graph = orders.graph
    earlier, columns = np.nonzero(np.arange(graph.later.shape[1]) < graph.sizes[:, None])
    return list(zip(vertices[earlier].tolist(), vertices[graph.later[earlier, columns]].tolist()))


def cover(
    cards: Sequence[int],
    links: Sequence[Edge],
    max_cells: int,
    total_cells: float = math.inf,
    forbidden: Collection[Edge] = (),
    deadline: Deadline | None = None,
) -> JunctionForest:
    """A junction forest that holds each link that fits beside those before it. Pairs are distinct and ascending.

    No clique of several variables has over `max_cells` cells or a forbidden pair, and cycles are closed only while
    the tables have `total_cells` in all. Whether a link fits is NP-complete, so it is judged by min-fill orders.
    """
    small = [(a, b) for a, b in links if max(cards[a], 2) * max(cards[b], 2) <= max_cells]
    chordal = _chordal_links(cards, small, max_cells, total_cells, forbidden, deadline or Deadline())
    return junction_forest(neighbours_of(len(cards), chordal))


def spanning_forest(count: int, links: Sequence[Edge]) -> JunctionForest:
    """The forest of each link that makes no cycle with those before it."""
    closes = _close_cycles(count, links)
    return junction_forest(neighbours_of(count, [link for link, closing in zip(links, closes) if not closing]))
