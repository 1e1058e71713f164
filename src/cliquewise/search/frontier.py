"""The links that a growing graph could take next."""

import numpy as np

from cliquewise.chordal.editable import EditableGraph
from cliquewise.kernels.heap import pop_legal, push_links
from cliquewise.search.problem import Problem


class Frontier:
    """While links are only added, an illegal pair stays illegal, and a score stays right, until its separator grows."""

    def __init__(self, problem: Problem, graph: EditableGraph, floor: float) -> None:
        self._problem = problem
        self._graph = graph
        self._floor = floor
        self._tie = problem.objective.tie
        # A heap, of which `_count` entries are in use.
        self._gains = np.empty(1024)
        self._keys = np.empty(1024, np.int64)
        self._count = 0
        self._link = graph.blank_links(1)[0]

    def offer(self, links: np.ndarray) -> None:
        if not len(links):
            return
        if self._count + len(links) > self._gains.size:
            size = 2 * (self._count + len(links))
            self._gains = np.resize(self._gains, size)
            self._keys = np.resize(self._keys, size)
        priorities = self._problem.priorities(links)
        self._count = push_links(self._gains, self._keys, self._count, links, priorities, self._floor, self._tie)

    def take_best(self) -> tuple[int, ...]:
        """The best legal link, as (a, b, separator...), or nothing if none reaches the floor."""
        graph = self._graph
        self._count, size = pop_legal(
            self._gains, self._keys, self._count, self._tie, graph.matrix, graph.bounds, graph.buffers, self._link
        )
        return tuple(self._link[:size].tolist())
