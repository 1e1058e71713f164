"""Karger and Srebro's linear programme over the paths of a farm, by column generation.

Paths are cells of dense arrays. The first axis picks one of some fixed prefixes, and each further axis one more
vertex, so `weights[d]` has d + 2 axes. A path that may not be used weighs -inf.
"""

from dataclasses import dataclass

import numpy as np

from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress
from cliquewise.search.solver import Programme

Path = tuple[int, ...]

_NEW_BRANCHES = 3
_NEW_LEAVES = 10
_MOST_ROUNDS = 300
_CLOSED_GAP = 1e-7
_PRIMAL_SIMPLEX = 4


@dataclass(frozen=True)
class Relaxed:
    shares: dict[Path, float]
    value: float
    optimal: bool


class _Master:
    """The paths generated so far. Row (p, v) says that v lies at most once below p: sum of x(p...v) <= x(p)."""

    def __init__(self, weights: list[np.ndarray]) -> None:
        self.unit = max(max(float(level.max(initial=0)) for level in weights), 1e-300)
        self.weights = [level / self.unit for level in weights]
        self.programme = Programme(simplex_strategy=_PRIMAL_SIMPLEX)
        self.count = weights[0].shape[1]
        self.programme.add_rows([((), ())] * self.count, 1)
        self.present = [np.zeros(level.shape, bool) for level in weights]
        self.rows = [np.full(level.shape, -1, np.int32) for level in weights]
        self.columns: dict[Path, int] = {}

    def add(self, depth: int, chosen: np.ndarray) -> None:
        paths = [tuple(path) for path in np.argwhere(chosen).tolist()]
        uses = [[(*path[: above + 1], path[-1]) for above in range(1, depth + 1)] for path in paths]
        new = [row for row in dict.fromkeys(row for rows in uses for row in rows) if self.rows[len(row) - 2][row] < 0]
        for row, index in zip(new, self.programme.add_rows([([self.columns[row[:-1]]], [-1]) for row in new], 0)):
            self.rows[len(row) - 2][row] = index
        indices = [[path[-1], *(self.rows[len(row) - 2][row] for row in rows)] for path, rows in zip(paths, uses)]
        entries = [(rows, [1] * len(rows)) for rows in indices]
        self.columns.update(zip(paths, self.programme.add_columns(self.weights[depth][chosen], entries=entries)))
        self.present[depth] |= chosen

    def subtree_values(self, prices: np.ndarray) -> list[np.ndarray]:
        """Each path's reduced cost at these prices, with the best of the paths below it."""
        # A leaf's own row needs no price: taking the leaf only under its parent already keeps it.
        padded = np.append(prices, 0.0)
        charges = [prices[: self.count][None, :]]
        row_prices = [padded[rows] for rows in self.rows[:-1]]
        for depth in range(1, len(self.weights)):
            charges.append(charges[-1][..., None, :] + (row_prices[depth] if depth < len(row_prices) else 0.0))
        values = [level - charge for level, charge in zip(self.weights, charges)]
        for depth in range(len(values) - 1, 0, -1):
            values[depth - 1] += np.maximum(values[depth], 0).sum(axis=-1)
            values[depth - 1] += row_prices[depth].sum(axis=-1) if depth < len(row_prices) else 0.0
        return values

    def add_promising(self, values: list[np.ndarray]) -> bool:
        fresh = [(value > _CLOSED_GAP / self.count) & ~present for value, present in zip(values, self.present)]
        for depth in range(len(values) - 2, -1, -1):
            fresh[depth] |= (values[depth] > 0) & fresh[depth + 1].any(axis=-1)
        chosen = fresh[0]
        for depth, value in enumerate(values):
            if depth:
                most = min(_NEW_LEAVES if depth == len(values) - 1 else _NEW_BRANCHES, self.count)
                ranked = np.where(fresh[depth][chosen], value[chosen], -np.inf)
                best = np.zeros(ranked.shape, bool)
                np.put_along_axis(best, np.argpartition(-ranked, most - 1, axis=1)[:, :most], True, axis=1)
                above = chosen
                chosen = np.zeros(value.shape, bool)
                chosen[above] = best & (ranked > -np.inf)
            self.add(depth, chosen & ~self.present[depth])
        return bool(fresh[0].any())

    def result(self, optimal: bool) -> Relaxed:
        if not self.columns or not self.programme.feasible:
            return Relaxed({}, 0.0, optimal)
        shares = {path: share for path, share in zip(self.columns, self.programme.solution.tolist()) if share > 1e-9}
        return Relaxed(shares, self.programme.value * self.unit, optimal)


def relax(weights: list[np.ndarray], deadline: Deadline) -> Relaxed:
    """Price all paths at once, add the best few, and stop when the bound that the prices give meets the value."""
    if not weights[0].size:
        return Relaxed({}, 0.0, True)
    master = _Master(weights)
    best = Relaxed({}, 0.0, False)
    prices = np.zeros(master.count)
    bound = np.inf
    with progress("Windmill LP") as show:
        for _ in range(_MOST_ROUNDS):
            values = master.subtree_values(prices)
            bound = min(bound, master.unit * (prices[: master.count].sum() + np.maximum(values[0], 0).sum()))
            if bound - best.value <= _CLOSED_GAP * master.unit or not master.add_promising(values):
                return Relaxed(best.shares, best.value, True)
            if not master.programme.solve(deadline):
                break
            best = master.result(False)
            prices = master.programme.prices
            show(f"gap {1 - best.value / bound:.2%}")
    return best


def best_farm(weights: list[np.ndarray], deadline: Deadline) -> Relaxed:
    """The same programme over all its paths, in whole numbers."""
    master = _Master(weights)
    for depth, level in enumerate(weights):
        master.add(depth, level > (0 if depth == len(weights) - 1 else -np.inf))
    if not master.columns:
        return master.result(True)
    master.programme.make_integer(range(len(master.columns)))
    return master.result(master.programme.solve(deadline))
