"""Find a network with arrows: a search over orders, among candidates that grow with what it has found."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cliquewise.chordal.arrows import Parents, arrows_of, parents_of
from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.errors import listing
from cliquewise.model.factors import cells_of
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress
from cliquewise.scoring.objective import Objective
from cliquewise.search.arrows.knowledge import Knowledge
from cliquewise.search.arrows.orders import OrderSearch
from cliquewise.search.arrows.score import ArrowScorer
from cliquewise.search.arrows.screening import Screen, spouses
from cliquewise.search.problem import Limits, Problem
from cliquewise.search.triples import hidden_triples

_FIRST_CANDIDATES = 8  # of each variable
_MORE_CANDIDATES = 4  # in each stage
_STAGES = 4
_FEWEST_SHAKES = 150  # in each stage, which has one for each variable: more gain next to nothing
_REPLAYS = 3
_MOST_ROUNDS_TO_SETTLE = 30  # each lets every family grow by one parent


@dataclass(frozen=True)
class FoundArrows:
    parents: list[tuple[int, ...]]
    score: float
    gain: float  # over no arrows


def _settle(search: OrderSearch, deadline: Deadline) -> None:
    """Move variables until none has a better place, and no set is lacking."""
    for _ in range(_MOST_ROUNDS_TO_SETTLE):
        if not search.improve() or deadline.passed():
            return
        search.fetch()


def _shake(search: OrderSearch, shakes: range, deadline: Deadline) -> None:
    """Make the same shakes a few times, since each time asks for the sets that let the next go further."""
    for _ in range(_REPLAYS):
        if deadline.passed() or not search.improve(shakes):
            return
        search.fetch()


def _note_crowding(dataset: Dataset, parents: Parents, by_trend: np.ndarray, max_cells: int) -> None:
    """Name the children that had no room for one more parent. A table of labels runs out of rows sooner than that."""
    crowded = []
    for child, family in enumerate(parents):
        cells = cells_of(dataset.cards, (*family, child)) * int(np.median(dataset.cards))
        if cells > max_cells and (by_trend[[*family, child]].any() or cells < dataset.size):
            crowded.append(child)
    if crowded:
        policy.give_up(
            f"There was no room for another parent of {listing(dataset.names.of(crowded), 5)}, so arrows near them "
            "may be wrong. A larger max_cells makes room."
        )


def find_arrows(
    dataset: Dataset,
    knowledge: Knowledge,
    max_cells: int,
    seed: int,
    deadline: Deadline,
    effort: float = 1.0,
    apart: Collection[Edge] = (),
) -> FoundArrows:
    """For a dataset that has no gaps, or has been completed. Pairs that are `apart` get no arrow unless required."""
    scorer = ArrowScorer(dataset, max_cells)
    search = OrderSearch(scorer, knowledge, seed, apart)
    screen = Screen(search)
    search.consider(screen.closest_pairs(_FIRST_CANDIDATES))
    if not scorer.ordered.all():
        problem = Problem(Objective(scorer.likelihood, scorer.likelihood), Limits(), deadline=deadline)
        triples = hidden_triples(problem, scorer.remote)
        search.consider_triples([triple.members for triple in triples])
    _settle(search, deadline)

    shakes = max(round(effort * max(search.count, _FEWEST_SHAKES)), 1)
    with progress("Searching for arrows") as show:
        for stage in range(_STAGES):
            if deadline.passed():
                policy.give_up("The search for arrows was stopped before its end, so some may be missing or wrong.")
                break
            search.consider([*screen.missed_parents(_MORE_CANDIDATES), *spouses(search)])
            if scorer.cycles_spent < policy.CYCLES_TO_SHAKE_ORDERS or deadline.limited:
                _shake(search, range(stage * shakes, (stage + 1) * shakes), deadline)
            else:
                policy.give_up("The search for arrows was cut short, as counting was slow. A time_limit allows more.")
            _settle(search, deadline)
            show(f"stage {stage + 1} of {_STAGES}")

    columns = search.columns.tolist()
    arrows = [(columns[parent], columns[child]) for parent, child in arrows_of(search.parents())]
    parents = parents_of(search.count, arrows)
    _note_crowding(dataset, parents, scorer.ordered, max_cells)
    score, gain = search.score_and_gain()
    unit = dataset.size / scorer.total
    return FoundArrows(parents, score * unit, gain * unit)
