"""How finely to cut each number.

A number whose bins the user left open is cut wherever a linked variable changes inside a bin.

With bins="auto" their count is chosen too. `max_cells` makes width and resolution compete. So the search runs at each
of a few provisional counts; the numbers that their neighbours pin down most closely then get the room that is left;
and held-out rows choose among the results.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.data.dataset import Dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.ranks import level_features
from cliquewise.errors import CliquewiseError, no_notices
from cliquewise.fitting.smoothing import FlatPrior
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.rows import log_likelihoods
from cliquewise.model.factors import cells_of
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.policy import give_up
from cliquewise.runtime.progress import progress
from cliquewise.scoring.correlations import RowLevels, feature_starts
from cliquewise.scoring.scores import ADDITIVE
from cliquewise.search.learners import Greedy
from cliquewise.tables.options import AUTO, TableOptions
from cliquewise.tables.rebinning import Rebinner
from cliquewise.training.changes import Changes
from cliquewise.training.parameters import fit_tree
from cliquewise.training.plan import Plan, choose_estimator
from cliquewise.training.structure import find_structure
from cliquewise.training.tuning import Split, ladder, tune

_PROVISIONAL = (5, 8, 12, 17, 30)  # the first is the usual count
_LADDER = (5, 6, 8, 10, 12, 14, 17, 20, 24, 30, 36, 45, 60)
_ROWS_A_BIN = 15
_NATS_A_BIN = 1.0
_HIDDEN_POWER = -1.4  # bins of equal count hide a share of about bins^-1.4 of a normal score's variance
_FEWEST_ROWS = 50  # to hold any out
_HELD_OUT_SHARE = 0.2


def _is_auto(rule: object) -> bool:
    return isinstance(rule, str) and rule == AUTO


def has_auto_bins(options: TableOptions) -> bool:
    """Whether any column's bins are "auto"."""
    bins = options.get("bins")
    return any(map(_is_auto, bins.values() if isinstance(bins, Mapping) else [bins]))


def fine_smoothing(dataset: Dataset, smoothing: float | str | None) -> float | str | None:
    """Fine bins leave most cells empty, whatever the score."""
    return ADDITIVE if smoothing is None and dataset.rows else smoothing


def resolution_for(dataset: Dataset, options: TableOptions, max_cells: int) -> Resolution:
    """What the options leave open about the bins of a dataset that was read with them."""
    bins = options.get("bins")
    rules: Mapping[str, Any]
    if isinstance(bins, Mapping):
        rules = {str(name): rule for name, rule in bins.items()}
    else:
        rules = dict.fromkeys(dataset.names, bins)
    auto = [name for name, rule in rules.items() if _is_auto(rule)]
    unset = [name for name in dataset.names if rules.get(name) is None and "binning" not in options]
    return Resolution(dataset, set(auto), options.get("binning", "count"), max_cells, set(unset))


@dataclass(frozen=True)
class _Trial:
    count: int  # of every number's bins, in the search


class Resolution:
    """`columns` have bins="auto", and `unset` have the usual bins. Both may be cut where the rows change."""

    def __init__(
        self,
        dataset: Dataset,
        columns: Collection[str],
        binning: str,
        max_cells: int,
        unset: Collection[str],
    ) -> None:
        self._dataset = dataset
        self._binning = binning
        self._max_cells = max_cells
        binned = {each.name: position for position, each in enumerate(dataset.variables) if each.bins}
        auto = [position for name, position in binned.items() if name in columns]
        table = dataset.table
        has_numbers = table is not None and bool(table.raw_points) and not table.has_only_ranks
        if auto and not has_numbers:
            raise CliquewiseError("bins='auto' needs the numbers themselves in memory: give one file, or a frame.")
        self.counts = dict.fromkeys(auto, _PROVISIONAL[0])  # at which the search is to run
        self._open = [position for name, position in binned.items() if position in self.counts or name in unset]
        self._lacks_numbers = bool(self._open) and not has_numbers and not dataset.exact
        if not has_numbers or dataset.exact:
            self._open = []
        self._starts: dict[int, tuple[float, ...]] = {}  # the values at which further bins start

    @cached_property
    def _rebinner(self) -> Rebinner:
        return Rebinner(self._dataset.rows_in_memory, self._binning)

    def dataset(self, counts: Mapping[int, int]) -> Dataset:
        """With so many bins for these numbers, and the cuts that have been made at changes."""
        counts = {**dict.fromkeys(self._starts, _PROVISIONAL[0]), **counts}
        if not counts:
            return self._dataset
        table = self._rebinner.with_bins(counts, self._starts)
        rows = self._dataset.as_rows
        return replace(rows, variables=table.variables, table=table, columns=table.columns, completion=None)

    def cut_at_changes(self, groups: Sequence[Sequence[int]], deadline: Deadline) -> Dataset:
        """The dataset with a further bin wherever a variable of one group changes inside one, if each group still fits.

        The groups are links or families.
        """
        dataset = self.dataset(self.counts)
        if self._lacks_numbers:
            give_up("Bins were not cut where the rows change inside them, since that needs the numbers in memory.")
        if not self._open:
            return dataset
        changes = Changes(dataset.rows_in_memory)
        cards = list(dataset.cards)
        neighbours = neighbours_of(len(cards), groups)
        holders: dict[int, list[Sequence[int]]] = {}
        for group in groups:
            for member in group:
                holders.setdefault(member, []).append(group)
        for position in self._open:
            if neighbours[position] and not deadline.passed():
                others = max(cells_of(cards, group) for group in holders[position]) // cards[position]
                room = self._max_cells // others - cards[position]
                starts = changes.of(position, sorted(neighbours[position]))[: max(room, 0)]
                if starts:
                    self._starts[position] = tuple(starts)
                    cards[position] += len(starts)
        return self.dataset(self.counts) if self._starts else dataset

    @cached_property
    def _correlations(self) -> tuple[np.ndarray, np.ndarray]:
        """Of all the variables' features, and where each variable's start."""
        table = self._dataset.rows_in_memory
        levels = RowLevels(table)
        features = [level_features(each, counts, curves=0) for each, counts in zip(table.variables, levels.counts)]
        return levels.correlations(features).astype(float), feature_starts(features)

    def _unexplained(self, position: int, neighbours: Collection[int]) -> float:
        """The share of a number's variance, in normal scores, that its neighbours leave."""
        correlations, starts = self._correlations
        if starts[position] == starts[position + 1]:
            return 1.0
        others = [feature for each in neighbours for feature in range(starts[each], starts[each + 1])]
        shared = correlations[starts[position], others]
        slopes = np.linalg.solve(correlations[np.ix_(others, others)] + 1e-4 * np.eye(len(others)), shared)
        return float(np.clip(1 - shared @ slopes, 1e-4, 1))

    def _states(self, position: int, count: int) -> int:
        return self._rebinner.states(position, count, self._starts.get(position, ()))

    def refined(self, counts: Mapping[int, int], tree: JunctionForest) -> dict[int, int]:
        """The counts after moving up the ladder, each time the number that gains most for the room that it takes."""
        counts = dict(counts)
        rows = self._dataset.size
        cards = list(self.dataset(counts).cards)
        neighbours = neighbours_of(len(cards), tree.cliques)
        unexplained = {position: self._unexplained(position, sorted(neighbours[position])) for position in counts}

        def step(position: int) -> tuple[float, int]:
            """The gain, for the room taken, of a number's next count; and that count."""
            count = counts[position]
            finer = next((rung for rung in _LADDER if rung > count), 0)
            if not finer or finer * _ROWS_A_BIN > rows:
                return 0.0, count
            noise = unexplained[position]
            before = noise + (1 - noise) * count**_HIDDEN_POWER
            after = noise + (1 - noise) * finer**_HIDDEN_POWER
            gain = rows / 2 * math.log(before / after) - _NATS_A_BIN * (finer - count)
            return gain / math.log(finer / count), finer

        steps = {position: step(position) for position in counts}
        while steps:
            position = max(steps, key=steps.__getitem__)
            gain, finer = steps.pop(position)
            if gain <= 0:
                break
            wider = cards.copy()
            wider[position] = self._states(position, finer)
            if all(cells_of(wider, clique) <= self._max_cells for clique in tree.cliques if position in clique):
                cards = wider
                counts[position] = finer
                steps[position] = step(position)
        return counts

    def _dependence(
        self, counts: Mapping[int, int], held: np.ndarray, plan: Plan, smoothing: Any, deadline: Deadline
    ) -> float:
        """What the links add to the likelihood of held-out rows. Unlike the likelihood, it compares across bins."""

        def parts(dataset: Dataset) -> tuple[Dataset, EncodedTable]:
            split = Split(dataset.rows_in_memory, held)
            size = float(split.training.row_weights.sum())
            return replace(dataset.as_rows, rows=size, table=split.training), split.held_out

        coarse, _ = parts(self.dataset(counts))
        outcome = find_structure(coarse, replace(plan, learner=Greedy(prune=True)), deadline)
        tree = outcome.tree
        training, held_out = parts(self.dataset(self.refined(counts, tree)))
        linked = fit_tree(training, tree, choose_estimator(training, smoothing), plan.budget, deadline)
        unlinked = junction_forest(neighbours_of(len(training.cards), ()))
        apart = fit_tree(training, unlinked, FlatPrior(1.0), plan.budget, deadline)
        logs = [log_likelihoods(ForestEngine(forest, plan.budget), held_out.codes) for forest in (linked, apart)]
        return float(np.average(logs[0] - logs[1], weights=held_out.weights))

    def choose(self, plan: Plan, smoothing: Any, validation: Any, deadline: Deadline) -> None:
        """Set `counts` by held-out rows."""
        if not self.counts:
            return
        if validation is not None and not isinstance(validation, Real):
            raise CliquewiseError("With bins='auto', validation must be a share of the rows, such as 0.2.")
        table = self._dataset.rows_in_memory
        if self._dataset.exact or table.rows < _FEWEST_ROWS or deadline.passed():
            return
        split = Split.at_random(table, float(validation or _HELD_OUT_SHARE), np.random.default_rng(plan.seed))
        given = junction_forest(neighbours_of(len(table.cards), plan.start or plan.limits.base))

        def affordable(_: _Trial, trial: _Trial) -> bool:
            if deadline.passed() or trial.count * _ROWS_A_BIN > self._dataset.size:
                return False
            return plan.limits.admit(self.dataset(dict.fromkeys(self.counts, trial.count)).cards, given)

        with no_notices(), progress("Trying resolutions on held-out rows") as show:

            def dependence(trial: _Trial) -> float:
                show(f"{trial.count} bins")
                counts = dict.fromkeys(self.counts, trial.count)
                return self._dependence(counts, split.held_weights, plan, smoothing, deadline)

            best = tune(_Trial(_PROVISIONAL[0]), [ladder("count", _PROVISIONAL)], dependence, affordable)
        self.counts = dict.fromkeys(self.counts, best.count)
