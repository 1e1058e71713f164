"""bins="auto": how finely to cut each number.

`max_cells` makes width and resolution compete. So the search runs at each of a few provisional counts; the numbers
that their neighbours pin down most closely then get the room that is left; and held-out rows choose among the results.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.data.dataset import Dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.ranks import level_features
from cliquewise.data.weights import held_out_weights
from cliquewise.errors import CliquewiseError, no_notices
from cliquewise.fitting.smoothing import FlatPrior
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.rows import log_likelihoods
from cliquewise.model.factors import cells_of
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress
from cliquewise.scoring.correlations import RowLevels, feature_starts
from cliquewise.scoring.scores import ADDITIVE
from cliquewise.search.learners import Greedy
from cliquewise.tables.options import AUTO, TableOptions
from cliquewise.tables.rebinning import Rebinner
from cliquewise.training.parameters import fit_tree
from cliquewise.training.plan import Plan, choose_estimator
from cliquewise.training.structure import find_structure

_PROVISIONAL = (5, 8, 12, 17, 30)
_LADDER = (5, 6, 8, 10, 12, 14, 17, 20, 24, 30, 36, 45, 60)
_ROWS_A_BIN = 15
_NATS_A_BIN = 1.0
_FEWEST_ROWS = 50


def auto_columns(options: TableOptions) -> tuple[Collection[str] | str | None, TableOptions]:
    """The columns whose bins are "auto", or AUTO for all, or None; and the options with that taken out."""
    bins, rest = options.get("bins"), {name: value for name, value in options.items() if name != "bins"}
    if isinstance(bins, str) and bins == AUTO:
        return AUTO, cast(TableOptions, rest)
    if isinstance(bins, Mapping):
        auto = [str(name) for name, rule in bins.items() if isinstance(rule, str) and rule == AUTO]
        fixed = {name: _PROVISIONAL[0] if str(name) in auto else rule for name, rule in bins.items()}
        return auto or None, cast(TableOptions, {**rest, "bins": fixed})
    return None, options


def fine_smoothing(dataset: Dataset, smoothing: float | str | None) -> float | str | None:
    """Fine bins leave most cells empty, whatever the score."""
    return ADDITIVE if smoothing is None and dataset.rows else smoothing


class Resolution:
    def __init__(self, dataset: Dataset, columns: Collection[str] | str, binning: str, max_cells: int) -> None:
        table, self._dataset, self._max_cells = dataset.table, dataset, max_cells
        binned = [
            at for at, each in enumerate(dataset.variables) if each.bins and (columns == AUTO or each.name in columns)
        ]
        if table is None or (binned and (dataset.ranks_only or not table.raw_points)):
            raise CliquewiseError("bins='auto' needs the numbers themselves in memory: give one file, or a frame.")
        self.counts, self._rebinner = dict.fromkeys(binned, _PROVISIONAL[0]), Rebinner(table, binned, binning)
        levels = RowLevels(table)
        features = [level_features(each, own, curves=0) for each, own in zip(table.variables, levels.counts)]
        self._first, self._correlations = feature_starts(features), levels.correlations(features).astype(float)

    def dataset(self, counts: Mapping[int, int]) -> Dataset:
        table = self._rebinner.with_bins(counts)
        return replace(self._dataset, variables=table.variables, table=table, columns=table.columns, own_source=None)

    def _unexplained(self, position: int, around: Collection[int]) -> float:
        """The share of a number's variance, in normal scores, that its neighbours leave."""
        own, others = self._first[position], [at for each in around for at in range(*self._first[each : each + 2])]
        if own == self._first[position + 1]:
            return 1.0
        shared = self._correlations[own, others]
        explained = shared @ np.linalg.solve(
            self._correlations[np.ix_(others, others)] + 1e-4 * np.eye(len(others)), shared
        )
        return float(np.clip(1 - explained, 1e-4, 1))

    def refined(self, counts: Mapping[int, int], tree: JunctionForest) -> dict[int, int]:
        """Move up the ladder, each time the number that gains most for the room that it takes."""
        counts, rows, cards = dict(counts), self._dataset.size, list(self._dataset.cards)
        neighbours = neighbours_of(len(cards), tree.cliques)
        left = {position: self._unexplained(position, sorted(neighbours[position])) for position in counts}
        cliques = {position: [clique for clique in tree.cliques if position in clique] for position in counts}
        for position, count in counts.items():
            cards[position] = self._rebinner.states(position, count)

        def step(position: int) -> tuple[float, int]:
            """Bins of equal count hide a share of about bins^-1.4 of a normal score's variance."""
            now, finer = counts[position], next((count for count in _LADDER if count > counts[position]), 0)
            if not finer or finer * _ROWS_A_BIN > rows:
                return 0.0, now
            before, after = (left[position] + (1 - left[position]) * count**-1.4 for count in (now, finer))
            gain = rows / 2 * math.log(before / after) - _NATS_A_BIN * (finer - now)
            return gain / math.log(finer / now), finer

        steps = {position: step(position) for position in counts}
        while steps and steps[position := max(steps, key=steps.__getitem__)][0] > 0:
            finer, before = steps.pop(position)[1], cards[position]
            cards[position] = self._rebinner.states(position, finer)
            if all(cells_of(cards, clique) <= self._max_cells for clique in cliques[position]):
                counts[position] = finer
                steps[position] = step(position)
            else:
                cards[position] = before
        return counts

    def _dependence(
        self, counts: Mapping[int, int], held: np.ndarray, plan: Plan, smoothing: Any, deadline: Deadline
    ) -> float:
        """What the links add to the likelihood of held-out rows. Unlike the likelihood, it compares across bins."""

        def training(dataset: Dataset) -> Dataset:
            table = dataset.rows_in_memory
            rest = replace(table, weights=table.row_weights - held).take(table.row_weights > held)
            size = float(rest.row_weights.sum())
            return replace(dataset, rows=size, table=replace(rest, weights=None) if table.weights is None else rest)

        outcome = find_structure(training(self.dataset(counts)), replace(plan, learner=Greedy(prune=True)), deadline)
        tree = outcome.problem.tree(outcome.found.edges)
        whole = self.dataset(self.refined(counts, tree))
        rows, codes = training(whole), whole.rows_in_memory.codes[:, held > 0].copy()
        linked = fit_tree(rows, tree, choose_estimator(rows, smoothing), plan.budget, deadline)
        apart = fit_tree(
            rows, junction_forest(neighbours_of(len(rows.cards), ())), FlatPrior(1.0), plan.budget, deadline
        )
        logs = [log_likelihoods(ForestEngine(forest, plan.budget), codes) for forest in (linked, apart)]
        return float(np.average(logs[0] - logs[1], weights=held[held > 0]))

    def choose(self, plan: Plan, smoothing: Any, validation: Any, deadline: Deadline) -> None:
        """Set `counts`, at which the search is to run."""
        table: EncodedTable = self._dataset.rows_in_memory
        if validation is not None and not isinstance(validation, Real):
            raise CliquewiseError("With bins='auto', validation must be a share of the rows, such as 0.2.")
        if not self.counts or self._dataset.exact or table.rows < _FEWEST_ROWS:
            return
        rng, best = np.random.default_rng(plan.seed), -math.inf
        held = held_out_weights(table.weights, table.rows, float(validation or 0.2), rng, table.design)
        with no_notices(), progress("Trying resolutions on held-out rows") as show:
            for count in _PROVISIONAL:
                counts = dict.fromkeys(self.counts, count)
                cards = self.dataset(counts).cards
                given = junction_forest(neighbours_of(len(cards), plan.start or plan.limits.base))
                if deadline.passed() or count * _ROWS_A_BIN > self._dataset.size or not plan.limits.admit(cards, given):
                    break
                show(f"{count} bins")
                if (worth := self._dependence(counts, held, plan, smoothing, deadline)) <= best:
                    break
                self.counts, best = counts, worth
