"""Parent sets, and the linear programme that picks one for each variable, tightened by cluster cuts."""

import math
from dataclasses import dataclass

import numpy as np

from cliquewise.kernels.clusters import grow_cluster
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress
from cliquewise.search.problem import Problem
from cliquewise.search.sets import allowed_sets, count_sets
from cliquewise.search.solver import Programme

_LARGEST_CLUSTER = 32
_MOST_ROUNDS = 60
_LEAST_PROGRESS = 1e-5
OBJECTIVE_SIZE = 1e4  # gains are scaled to this, well clear of the solver's tolerances


@dataclass(frozen=True)
class Families:
    """Candidate parent sets, sorted by child. Each child's first is the empty set."""

    children: np.ndarray
    parents: np.ndarray  # padded with -1
    gains: np.ndarray  # s(P+v) - s(P) - s(v); the empty set stands also for all that were left out, and has their best

    def best_gains(self, gains: np.ndarray | None = None) -> np.ndarray:
        starts = np.flatnonzero(np.diff(self.children, prepend=-1))
        return np.maximum.reduceat(self.gains if gains is None else gains, starts)


def scan_families(problem: Problem, keep: int | None, deadline: Deadline) -> Families | None:
    """Score every allowed parent set, and keep each child's best `keep`, or all. None if time ran out."""
    count = problem.count
    width = problem.bounds.width
    binomial = np.array([[math.comb(top, size) for top in range(count)] for size in range(width + 2)])
    left_out = np.full(count, -np.inf if keep is None else 0.0)
    parts = [(np.empty(0, np.int64), np.empty((0, max(width, 1)), np.int64), np.empty(0))]

    def rank(sets: np.ndarray) -> np.ndarray:
        return np.asarray(sum(binomial[place + 1][sets[:, place]] for place in range(sets.shape[1])))

    def thin_out() -> None:
        children, parents, gains = map(np.concatenate, zip(*parts))
        order = np.lexsort((-gains, children))
        kept = np.arange(order.size) - np.searchsorted(children[order], children[order]) < (keep or order.size)
        np.maximum.at(left_out, children[order[~kept]], gains[order[~kept]])
        parts[:] = [(children[order[kept]], parents[order[kept]], gains[order[kept]])]

    singles = smaller = problem.scorer.singles
    done = 0
    with progress("Scanning parent sets") as show:
        for size in range(2, width + 2):
            current = np.empty(math.comb(count, size) if size <= width else 0)
            for sets in (batch for batch in allowed_sets(problem, size) if batch.shape[1] == size):
                scores = problem.scorer.scores(sets)
                if current.size:
                    current[rank(sets)] = scores
                for place, children in enumerate(np.ascontiguousarray(sets.T)):
                    parents = np.delete(sets, place, axis=1)
                    gains = scores - smaller[rank(parents)] - singles[children]
                    kept = gains > left_out[children]
                    parents = np.pad(parents[kept], ((0, 0), (0, width + 1 - size)), constant_values=-1)
                    parts.append((children[kept], parents, gains[kept]))
                if keep and sum(len(part[0]) for part in parts) > 2 * keep * count:
                    thin_out()
                if deadline.passed():
                    return None
                done += len(sets)
                show(f"{done / count_sets(count, width + 1):.0%}")
            smaller = current
    thin_out()
    children, parents, gains = parts[0]
    at = np.searchsorted(children, np.arange(count))
    return Families(
        np.insert(children, at, np.arange(count)),
        np.insert(parents, at, -1, axis=0),
        np.insert(gains, at, np.maximum(left_out, 0)),
    )


class FamilyProgramme:
    """Any variable can come first in a chordal graph, so the one with most to gain is given no parents."""

    def __init__(self, families: Families) -> None:
        self.families = families
        best = families.best_gains()
        self.root = int(best.argmax())
        self.count = best.size
        self.unit = max(float(np.abs(families.gains).max()), 1e-300) / OBJECTIVE_SIZE
        self.gains = np.where(families.children == self.root, 0, families.gains)
        self.first = np.searchsorted(families.children, np.arange(self.count + 1))
        self.bound = float(best.sum() - best.max())

        self.programme = Programme()
        self.programme.add_columns(self.gains / self.unit, upper=1)
        choices = [np.arange(self.first[child], self.first[child + 1]) for child in range(self.count)]
        self.programme.add_rows([(each, np.ones(each.size)) for each in [*choices, choices[self.root][:1]]], 1, lower=1)
        self._cuts: dict[tuple[int, tuple[int, ...]], tuple[int, np.ndarray]] = {}

    def _violated(self) -> set[tuple[int, tuple[int, ...]]]:
        """New cluster cuts that the present solution breaks, each as its least parents and its members."""
        shares = self.programme.solution[: self.gains.size]
        used = (shares > 1e-6) & (self.families.parents[:, 0] >= 0)
        support = self.families.children[used], self.families.parents[used], shares[used]
        inside = np.empty(self.count, np.bool_)
        rise = np.empty(self.count)
        found = set()
        members = np.empty(min(self.count, _LARGEST_CLUSTER), np.int64)
        for least in range(1, self.families.parents.shape[1] + 1):
            for members[0] in range(self.count):
                if size := grow_cluster(*support, least, inside, rise, members):
                    found.add((least, tuple(sorted(members[:size].tolist()))))
        return found - self._cuts.keys()

    def _cut(self, least: int, cluster: tuple[int, ...]) -> None:
        columns = np.concatenate([np.arange(self.first[child], self.first[child + 1]) for child in cluster])
        inside = np.zeros(self.count + 1, bool)
        inside[list(cluster)] = True
        columns = columns[inside[self.families.parents[columns]].sum(axis=1) >= least]
        row = self.programme.add_rows([(columns, np.ones(columns.size))], len(cluster) - least)[0]
        self._cuts[least, cluster] = row, columns

    def _dual_bound(self) -> float:
        """The Lagrangian of the cuts, which is a bound for any prices at all, however the solver fared."""
        prices = self.programme.prices * self.unit
        gains = self.gains.copy()
        total = 0.0
        for (least, cluster), (row, columns) in self._cuts.items():
            if row < prices.size and prices[row]:
                total += prices[row] * (len(cluster) - least)
                gains[columns] -= prices[row]
        return total + float(self.families.best_gains(gains).sum())

    def tighten(self, deadline: Deadline) -> float:
        """Add cuts while they help. Return the last optimum of the relaxation; `bound` has the best Lagrangian."""
        value = np.inf
        stalls = 0
        with progress("Tightening the bound") as show:
            for _ in range(_MOST_ROUNDS):
                solved = self.programme.solve(deadline)
                self.bound = min(self.bound, self._dual_bound())
                if not solved:
                    break
                stalls = stalls + 1 if self.programme.value * self.unit > value * (1 - _LEAST_PROGRESS) else 0
                value = self.programme.value * self.unit
                show(f"{value:,.4g}")
                if stalls == 3 or not (violated := self._violated()):
                    break
                for cut in sorted(violated):
                    self._cut(*cut)
        return value
