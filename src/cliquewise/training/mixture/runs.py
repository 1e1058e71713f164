"""Fit runs to one sample of rows, each with a forest of its own."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.data.rows import RowSource
from cliquewise.fitting.mixture.em import RunFit, roughly_filled
from cliquewise.inference.mixture.batches import Batches
from cliquewise.inference.mixture.cases import Scored
from cliquewise.kernels.rules import Rule
from cliquewise.model.mixture import Classes, Run, Setting
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.objective import Objective
from cliquewise.search.greedy import greedy
from cliquewise.search.problem import Limits, Problem

_ROWS_FOR_A_FOREST = 50_000
_CELLS_OF_A_CLIQUE = 256  # or the width's worth of two-state columns


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Scored
    weights: np.ndarray

    @classmethod
    def of(cls, rows: Scored, weights: np.ndarray) -> Sample:
        """Equal rows become one or, with numbers, rows that lack the same ones follow each other."""
        rows, weights = rows.take(np.flatnonzero(weights)), weights[weights > 0]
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
        self.classes, self.sample, self._seed = classes, sample, seed
        self.filled = roughly_filled(sample.rows, np.random.default_rng(seed)).levels
        alone = self.prepared(Setting(1, 0), 0)
        alone.start(1)
        for _ in range(6 if np.isnan(sample.rows.scores).any() else 1):
            alone.step()
        self.pooled = alone.run()

    def problem(self, width: int | None, cells: int, rule: Rule, rng: np.random.Generator, share: float) -> Problem:
        """On a random share of the rows, so that the runs' forests differ."""
        weights, levels = self.sample.weights, self.classes.levels
        wanted = min(share * weights.sum(), _ROWS_FOR_A_FOREST)
        order = rng.permutation(weights.size)
        reached = np.floor(np.cumsum(weights[order]) * (wanted / weights.sum()) + rng.random())
        chosen = np.repeat(order, np.diff(reached, prepend=0).astype(int)) if wanted >= 2 else order
        source = RowSource(self.filled[chosen].T.astype(np.uint8 if levels.max() < 256 else np.uint16), levels.tolist())
        return Problem(Objective.of_rule(source, rule), Limits(width, cells), int(rng.integers(2**62)))

    def _forest(self, width: int, rng: np.random.Generator) -> JunctionForest:
        levels = self.classes.levels
        if not width or np.count_nonzero(levels > 1) < 2:
            return junction_forest(neighbours_of(levels.size, ()))
        problem = self.problem(width, max(_CELLS_OF_A_CLIQUE * width, 2 << width), Rule(0.7, 2.0), rng, 0.4)
        return problem.tree(greedy(problem).edges)

    def prepared(self, setting: Setting, number: int) -> RunFit:
        rng = np.random.default_rng([self._seed, number])
        tree, seed = self._forest(setting.width, rng), int(rng.integers(2**62))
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
        listing = self.filled.size * (30 + 25 * setting.width) + 4e5 * self.filled.shape[1] * (0.2 + setting.width)
        return fit.run(least=1.0), setting.rounds * fit.cycles(setting.classes) + listing


def held_out_logs(classes: Classes, run: Run, sample: Sample) -> np.ndarray:
    return Batches(replace(classes, runs=(run,))).log_likelihoods(sample.rows)
