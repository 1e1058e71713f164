"""Fit runs to one sample of rows, each with a forest of its own."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.data.encoded import code_type
from cliquewise.data.rows import RowSource
from cliquewise.fitting.mixture.em import RunFit, roughly_filled
from cliquewise.inference.mixture.batches import Batches
from cliquewise.inference.mixture.cases import Scored
from cliquewise.kernels.rules import Rule
from cliquewise.model.mixture import Classes, Run, Setting
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.objective import Objective
from cliquewise.search.greedy import greedy
from cliquewise.search.problem import Limits, Problem
from cliquewise.training.mixture.plan import ROWS_FOR_A_FOREST

_SHARE_FOR_A_FOREST = 0.4  # of the rows, drawn afresh for each run, so that the runs' forests differ
_CELLS_A_LINK = 256  # of a clique, for each unit of width; or as many as two-state columns would fill
_FOREST_PENALTY = Rule(0.7, 2.0)  # far below BIC's, since averaging and shrinkage make a false link cheap
_PENALTY_BESIDE_COVARIATES = Rule(1.5, 2.0)  # in a wide row one run outweighs the rest, so averaging hides less
_POOLED_ROUNDS = 6  # of EM for one class, where numbers have gaps


def systematic_sample(weights: np.ndarray, wanted: float, rng: np.random.Generator) -> np.ndarray:
    """The positions of so many rows, in proportion to their weights. Only a row that is due more than once repeats."""
    order = rng.permutation(weights.size)
    reached = np.floor(np.cumsum(weights[order]) * (wanted / weights.sum()) + rng.random())
    return np.repeat(order, np.diff(reached, prepend=0).astype(int))


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Scored
    weights: np.ndarray

    @classmethod
    def of(cls, rows: Scored, weights: np.ndarray) -> Sample:
        """The rows that have weight, in the form that is quickest to fit.

        Equal rows become one or, with numbers, rows that lack the same ones follow each other.
        """
        rows = rows.take(np.flatnonzero(weights))
        weights = weights[weights > 0]
        if rows.scores.size:
            patterns = np.isnan(rows.scores) @ np.random.default_rng(0).integers(2**50, size=rows.scores.shape[1])
            order = np.argsort(patterns, kind="stable")
            return cls(rows.take(order), weights[order])
        keys = rows.levels @ np.random.default_rng(0).integers(2**63, size=rows.levels.shape[1])
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        return cls(rows.take(firsts), np.bincount(places, weights))


class Runs:
    """Fits runs to one sample, and counts what they cost."""

    def __init__(self, classes: Classes, sample: Sample, seed: int) -> None:
        self.classes = classes
        self.sample = sample
        self._seed = seed
        self.filled = roughly_filled(sample.rows, np.random.default_rng(seed)).levels
        alone = self.prepared(Setting(1, 0), 0)
        alone.start(1)
        for _ in range(_POOLED_ROUNDS if np.isnan(sample.rows.scores).any() else 1):
            alone.step()
        self.pooled = alone.run()

    def _some_rows(self, rng: np.random.Generator) -> RowSource:
        """A systematic sample of the rows, in proportion to their weights."""
        weights = self.sample.weights
        levels = self.classes.levels
        wanted = min(_SHARE_FOR_A_FOREST * weights.sum(), ROWS_FOR_A_FOREST)
        chosen = systematic_sample(weights, wanted, rng) if wanted >= 2 else rng.permutation(weights.size)
        return RowSource(self.filled[chosen].T.astype(code_type(int(levels.max()))), levels.tolist())

    def _forest(self, width: int, rng: np.random.Generator) -> JunctionForest:
        """A forest of at most this width, by a greedy search on some of the rows."""
        levels = self.classes.levels
        if not width or np.count_nonzero(levels > 1) < 2:
            return junction_forest(neighbours_of(levels.size, ()))
        penalty = _PENALTY_BESIDE_COVARIATES if self.classes.covariates else _FOREST_PENALTY
        objective = Objective.of_rule(self._some_rows(rng), penalty)
        limits = Limits(width, max(_CELLS_A_LINK * width, 2 ** (width + 1)))
        problem = Problem(objective, limits, int(rng.integers(2**62)))
        return problem.tree(greedy(problem).edges)

    def prepared(self, setting: Setting, number: int) -> RunFit:
        """The run of this number, with its forest, before any round of EM."""
        rng = np.random.default_rng([self._seed, number])
        tree = self._forest(setting.width, rng)
        seed = int(rng.integers(2**62))
        return RunFit(self.classes, self.sample.rows, self.sample.weights, tree, setting, seed)

    def fit(self, setting: Setting, number: int, deadline: Deadline) -> tuple[Run | None, float]:
        """The run, or None if time ran out; and its cost in cycles."""
        if deadline.passed():
            return None, 0.0
        fit = self.prepared(setting, number)
        fit.start(setting.classes, self.pooled)
        for _ in range(setting.rounds):
            if deadline.passed():
                return None, 0.0
            fit.step()
        # Measured: what it takes to list each cell of the rows, and to search for the forest.
        listing = self.filled.size * (30 + 25 * setting.width)
        searching = 4e5 * self.filled.shape[1] * (0.2 + setting.width)
        cycles = setting.rounds * fit.cycles(setting.classes) + listing + searching
        return fit.run(least=FEWEST_SUBJECTS), cycles  # the centre of a smaller class would give its rows away


def held_out_logs(classes: Classes, run: Run, sample: Sample) -> np.ndarray:
    """Each row's log-likelihood under one run."""
    return Batches(replace(classes, runs=(run,))).log_likelihoods(sample.rows)
