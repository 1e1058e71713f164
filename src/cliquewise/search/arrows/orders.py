"""Run the search over orders, in rounds: the kernel works on the sets that are known, and asks for the others."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

import numpy as np

from cliquewise.chordal.arrows import Arrow, parents_of
from cliquewise.chordal.junction import Edge
from cliquewise.data.source import padded
from cliquewise.kernels import orders, parents
from cliquewise.kernels.orders import Ordering, improve_order
from cliquewise.kernels.parents import MOST_CANDIDATES, Families, remember_sets
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.search.arrows.knowledge import Knowledge
from cliquewise.search.arrows.score import GRAIN, ArrowScorer

MOST_PARENTS = 17  # of two states each, they pass the usual max_cells
_SLOTS_A_VARIABLE = 2048  # of each cache, at least
_MOST_SLOTS = 2**22
_REQUESTS_A_VARIABLE = 300  # in one round
_COPY_COST = 8 * GRAIN  # of an arrow at a variable, for each earlier copy of it: so one copy gets them all


def _ranking(scorer: ArrowScorer) -> tuple[np.ndarray, np.ndarray]:
    """The columns in an order of their contents, and then of their names; and for each, its earlier copies."""
    marks = (scorer.singles / scorer.total).round(9)
    if scorer.ordered.any():
        # Numbers all have the same ranks, but not the same correlations.
        squares = np.einsum("ij,ij->i", scorer.trends.correlations, scorer.trends.correlations, dtype=float)
        sums = np.diff(np.cumsum([0, *squares])[scorer.trends.first])
        marks = np.where(scorer.ordered, sums.round(3), marks)
    columns = np.lexsort((np.array(scorer.names), marks))
    return columns, np.arange(columns.size) - np.searchsorted(marks[columns], marks[columns])


def _families(arrow_costs: np.ndarray, required: Sequence[Sequence[int]]) -> Families:
    """The required parents are each variable's first candidates."""
    count = arrow_costs.size
    variables = np.zeros((count, parents.WORD + 1), np.int64)
    variables[:, parents.REQUIRED] = [2 ** len(family) - 1 for family in required]
    variables[:, parents.WORD] = np.random.default_rng(0).integers(1, 2**63, count)
    slots = min(1 << (count * _SLOTS_A_VARIABLE).bit_length(), _MOST_SLOTS)
    return Families(
        variables=variables,
        arrow_costs=arrow_costs,
        sets=np.zeros((slots, 1), np.int64),
        set_scores=np.empty(slots),
        choices=np.zeros((slots, parents.CHOICE_COLUMNS), np.int64),
        choice_scores=np.empty(slots),
        requests=np.empty((_REQUESTS_A_VARIABLE * count, MOST_PARENTS + 2), np.int64),
        tallies=np.zeros(parents.TALLIES, np.int64),
    )


def _first_ordering(count: int, knowledge: Knowledge, seed: int) -> Ordering:
    state = np.zeros((orders.STATE_ROWS, count), np.int64)
    state[orders.ORDER] = knowledge.order(count)
    state[orders.PLACE] = np.argsort(state[orders.ORDER])
    state[orders.TIER] = [knowledge.tiers.get(variable, -1) for variable in range(count)]
    counters = np.zeros(orders.COUNTERS, np.int64)
    counters[orders.SEED] = seed
    return Ordering(state, np.zeros((2, count)), np.empty((0, 3), np.int64), counters)


class OrderSearch:
    """An order, and each variable's best parents among its candidates that come before it.

    Variables go by `ranks` here, which their contents decide, so that the order of the columns sways nothing.
    """

    def __init__(self, scorer: ArrowScorer, knowledge: Knowledge, seed: int, apart: Collection[Edge] = ()) -> None:
        self.scorer = scorer
        self.count = scorer.cards.size
        self.columns, copies = _ranking(scorer)
        self.ranks = np.argsort(self.columns)
        self.knowledge = knowledge.renumbered(dict(enumerate(self.ranks.tolist())))
        self.allowed = self.knowledge.allowed(self.count)  # by parent and child
        for pair in apart:
            a, b = self.ranks[list(pair)]
            self.allowed[a, b] = self.allowed[b, a] = False
        self.candidates = list(map(list, parents_of(self.count, self.knowledge.required)))
        self._families = _families(scorer.arrow_cost / 2 + _COPY_COST * copies, self.candidates)
        self._ordering = _first_ordering(self.count, self.knowledge, seed)
        self._write_candidates()

    def scores(self, sets: np.ndarray) -> np.ndarray:
        """Of a padded batch of ranks. Members are put in order, so that rounding never depends on who asked."""
        sets = -np.sort(-sets, axis=1)
        sets = sets[:, : max(np.count_nonzero(sets.max(axis=0) >= 0), 1)]
        return self.scorer.scores(np.append(self.columns, -1)[sets])

    def _write_candidates(self) -> None:
        bits: dict[Arrow, int] = {}
        for child, candidates in enumerate(self.candidates):
            self._families.variables[child, : len(candidates)] = candidates
            bits.update({(parent, child): 1 << place for place, parent in enumerate(candidates)})
        pairs = sorted({*bits, *((child, parent) for parent, child in bits)})
        rivals = [(other, bits.get((other, each), 0), bits.get((each, other), 0)) for each, other in pairs]
        starts = np.searchsorted([each for each, _ in pairs], np.arange(self.count + 1))
        self._ordering.state[orders.FIRST_RIVAL] = starts[:-1]
        self._ordering.state[orders.LAST_RIVAL] = starts[1:]
        self._ordering = self._ordering._replace(rivals=np.array(rivals, np.int64).reshape(-1, 3))

    def consider(self, pairs: Iterable[Sequence[int]]) -> None:
        """Make each pair's ends candidates of each other, as far as is allowed."""
        for pair in pairs:
            for parent, child in (pair, pair[::-1]):
                candidates = self.candidates[child]
                has_room = parent not in candidates and len(candidates) < MOST_CANDIDATES
                if has_room and self.allowed[parent, child]:
                    candidates.append(parent)
        self._write_candidates()

    def consider_triples(self, of_columns: Iterable[Sequence[int]]) -> None:
        """Before any round: let each member of a triple try the other two as parents at once."""
        triples = [sorted(self.ranks[list(triple)].tolist()) for triple in of_columns]
        self.consider(pair for triple in triples for pair in combinations(triple, 2))
        hidden = self._families.variables[:, parents.HIDDEN]
        for triple in triples:
            for child in triple:
                places = [place for place, parent in enumerate(self.candidates[child]) if parent in triple]
                if len(places) == 2 and not hidden[child]:
                    hidden[child] = sum(1 << place for place in places)

    def improve(self, shakes: range = range(0)) -> bool:
        """One round: reach an order that no move betters, and make these shakes. Returns whether it lacked any set."""
        improve_order(self._families, self._ordering, shakes.start, shakes.stop)
        defer_interrupts()
        return bool(self._families.tallies[parents.REQUESTS])

    def fetch(self) -> None:
        """Score the sets that the last round lacked."""
        count = self._families.tallies[parents.REQUESTS]
        if count:
            remember_sets(self._families, self.scores(self._families.requests[:count, 1:]))

    @property
    def places(self) -> np.ndarray:
        """Of each variable, in the order."""
        return np.asarray(self._ordering.state[orders.PLACE])

    def score_and_gain(self) -> tuple[float, float]:
        """Of the present network, and its excess over that of no arrows."""
        found = self.parents()
        families = self.scores(padded((child, *family) for child, family in enumerate(found)))
        with np.errstate(invalid="ignore"):  # required parents stand even where they cannot be scored
            scores = families - self.scores(padded(found))
        singles = self.scorer.singles[self.columns]
        score = np.where(np.isfinite(scores), scores, singles).sum() - self.scorer.arrow_cost * sum(map(len, found))
        return float(score), float(score - singles.sum())

    def parents(self) -> list[tuple[int, ...]]:
        """Of each variable, ascending."""
        masks = self._ordering.state[orders.PARENTS].tolist()
        return [
            tuple(sorted(parent for place, parent in enumerate(candidates) if mask >> place & 1))
            for mask, candidates in zip(masks, self.candidates)
        ]
