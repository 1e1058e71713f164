"""Chow and Liu's maximum spanning forest, from one scan of all pairs."""

from itertools import pairwise

import numpy as np

from cliquewise.kernels.moves import Bounds
from cliquewise.kernels.pairs import GainingPairs
from cliquewise.kernels.spanning import Standings, keep_contenders, kruskal
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map
from cliquewise.scoring.objective import Objective


class _Forest:
    """The best forest of the pairs seen so far."""

    def __init__(self, count: int, tie: float) -> None:
        self.tie = tie
        self.pairs = np.empty((0, 2), np.int64)
        self.gains = np.empty(0)
        levels = (np.frexp(np.arange(count + 1))[1] - 1).astype(np.uint8)
        self.standings = Standings(np.arange(count), np.full((levels[-1] + 1, count), -np.inf), levels)

    def merge(self, found: list[tuple[np.ndarray, np.ndarray]]) -> None:
        place, weakest, _ = self.standings
        count = place.size
        line = np.empty_like(place)
        pairs = np.concatenate([self.pairs, *(pairs for pairs, _ in found)])
        gains = np.concatenate([self.gains, *(gains for _, gains in found)])
        order = np.argsort(-gains)
        tied_group = np.cumsum(np.diff(gains[order], prepend=np.inf) < -self.tie)
        order = order[np.argsort((tied_group * count + pairs[order, 0]) * count + pairs[order, 1], kind="stable")]
        taken = np.empty(order.size, np.bool_)
        joint = np.empty(count)
        kruskal(pairs[order], gains[order], np.empty((3, count), np.int64), taken, line, joint)
        self.pairs = pairs[order[taken]]
        self.gains = gains[order[taken]]
        place[line], weakest[0] = np.arange(count), joint[line]
        for level, (halves, wholes) in enumerate(pairwise(weakest)):
            np.minimum(halves[: -(2**level)], halves[2**level :], out=wholes[: -(2**level)])

    def bottlenecks(self) -> np.ndarray:
        """The weakest link on each variable's path to a hub. No path between two is weaker than both of theirs."""
        place, weakest, _ = self.standings
        hub = place[np.bincount(self.pairs.ravel(), minlength=1).argmax()]
        before = np.minimum.accumulate(weakest[0, :hub][::-1])[::-1]
        after = np.minimum.accumulate(weakest[0, hub:-1])
        return np.asarray(np.concatenate([before, [np.inf], after])[place])


def best_forest(objective: Objective, bounds: Bounds) -> np.ndarray:
    """The pairs of the forest, best first, among the allowed ones that gain enough."""
    scorer = objective.scorer
    count = len(scorer.cards)
    free_states = scorer.cards - 1
    forest = _Forest(count, objective.tie)
    floors = np.full(count, objective.least_gain, float)

    def contenders(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a block that could enter the forest, and their gains."""
        start, stop = span
        places, gains = scorer.gaining_pairs(start, stop, bounds.max_cells, floors)
        if not objective.decomposable:
            gains = objective.priorities(gains, free_states[start + places // count] * free_states[places % count])
            places = places[gains >= objective.floor]
            gains = gains[gains >= objective.floor]
        kept = keep_contenders(GainingPairs(places, gains), start, objective.tie, bounds.forbidden, forest.standings)
        return np.column_stack([start + places[:kept] // count, places[:kept] % count]), gains[:kept].copy()

    with progress("Scanning pairs") as show:
        for wave in scorer.pair_blocks() if bounds.width else ():
            forest.merge(parallel_map(contenders, wave))
            if objective.decomposable:
                np.maximum(forest.bottlenecks(), objective.floor, out=floors)
            show(f"{1 - (1 - wave[-1][1] / count) ** 2:.0%}")
    return forest.pairs
