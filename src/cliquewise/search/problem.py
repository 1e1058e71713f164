"""What a learner is given, and what it returns."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cliquewise.chordal.editable import bit_matrix
from cliquewise.chordal.junction import Edge, JunctionForest, junction_forest, neighbours_of
from cliquewise.data.source import padded
from cliquewise.kernels.counting import MOST_MEMBERS
from cliquewise.kernels.moves import Bounds
from cliquewise.model.factors import cells_of
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.objective import Objective, added_parameters
from cliquewise.scoring.scorer import Scorer
from cliquewise.search.spanning import best_forest

DEFAULT_MAX_CELLS = 100_000


@dataclass(frozen=True)
class Limits:
    width: int | None = None
    max_cells: int = DEFAULT_MAX_CELLS
    required: frozenset[Edge] = frozenset()
    forbidden: frozenset[Edge] = frozenset()
    base: tuple[Edge, ...] = ()  # a chordal graph within the limits that has the required links

    def admit(self, cards: Sequence[int], tree: JunctionForest) -> bool:
        """Whether the forest keeps within these limits."""
        return (
            (self.width is None or tree.width <= self.width)
            and all(len(clique) == 1 or cells_of(cards, clique) <= self.max_cells for clique in tree.cliques)
            and (not self.forbidden or self.forbidden.isdisjoint(tree.edges()))
        )


@dataclass(frozen=True, eq=False)
class Problem:
    objective: Objective
    limits: Limits = Limits()
    seed: int = 0
    deadline: Deadline = field(default_factory=Deadline)
    budget: int = 2**33
    start: list[Edge] | None = None
    sampled: bool = False  # the counts are a sample's, in which interactions can be tested for
    effort: float = 1.0  # the share of the usual work that a learner with no natural end should do
    most_cycles: float = math.inf  # of that usual work
    known_forest: np.ndarray | None = None  # spares a scan of all pairs

    @property
    def scorer(self) -> Scorer:
        return self.objective.scorer

    @cached_property
    def cards(self) -> list[int]:
        return list(self.scorer.cards.tolist())

    @property
    def count(self) -> int:
        return len(self.cards)

    @cached_property
    def bounds(self) -> Bounds:
        """The limits as kernels take them. The width is never more than `max_cells` could allow."""
        limits = self.limits
        cards = self.scorer.cards
        members = int((np.cumsum(np.log(np.sort(cards[cards > 1]))) <= math.log(limits.max_cells) + 1e-9).sum())
        members += sum(self.cards[vertex] == 1 for vertex in {vertex for edge in limits.base for vertex in edge})
        width = min(max(members - 1, 0), MOST_MEMBERS - 2, self.count if limits.width is None else limits.width)
        return Bounds(cards, width, limits.max_cells, bit_matrix(self.count, limits.forbidden))

    @cached_property
    def forest_pairs(self) -> np.ndarray:
        """The best link across any two components is always one of these."""
        return best_forest(self.objective, self.bounds) if self.known_forest is None else self.known_forest

    def priorities(self, links: np.ndarray) -> np.ndarray:
        """What adding each link of a padded batch is ranked by: its gain, or for a test how significant that is."""
        gains = self.scorer.link_gains(links)
        if self.objective.decomposable:
            return gains
        return self.objective.priorities(gains, added_parameters(self.scorer.cards, links))

    def tree(self, edges: Iterable[Edge]) -> JunctionForest:
        """The junction forest of a chordal graph."""
        return junction_forest(neighbours_of(self.count, edges))

    def tree_value(self, tree: JunctionForest, scorer: Scorer | None = None) -> float:
        """The sum over cliques less separators, by the objective's own scorer unless another is given."""
        scores = (scorer or self.scorer).scores(padded(tree.cliques + tree.separators))
        return float(scores[: len(tree.cliques)].sum() - scores[len(tree.cliques) :].sum())

    def value(self, edges: Iterable[Edge], scorer: Scorer | None = None) -> float:
        """The value of a chordal graph."""
        return self.tree_value(self.tree(edges), scorer)

    def reported_value(self, edges: Iterable[Edge]) -> float:
        """The value of a chordal graph as users see it."""
        return self.value(edges, self.objective.reported)

    def empty_value(self, scorer: Scorer | None = None) -> float:
        """The value of the graph with no links."""
        return float((scorer or self.scorer).singles.sum())


@dataclass(frozen=True)
class Move:
    """One step of a search: links (a, b, separator...) that were added in turn, or one that was removed."""

    links: tuple[tuple[int, ...], ...]
    removed: bool = False


@dataclass(frozen=True)
class Farm:
    paths: tuple[tuple[int, ...], ...]
    gain: float
    lp_value: float
    guarantee: float | None
    conditions: str


@dataclass(frozen=True)
class Found:
    edges: list[Edge]
    moves: list[Move] | None = None  # from the empty graph, if the learner went one step at a time
    stages: tuple[tuple[str, float], ...] = ()  # the values reached on the way
    upper_bound: float | None = None  # on the gain, by the objective's own scorer
    interactions: tuple[tuple[int, ...], ...] = ()
    arcs: tuple[Edge, ...] = ()
    farm: Farm | None = None
    method: str = ""  # the learner that had the last word, if it was handed to another
