"""Select, measure and fit, in rounds, after AIM (McKenna, Mullins, Sheldon and Miklau 2022).

A table can be measured with its states as they are, or merged into a few groups, which takes less noise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from cliquewise.chordal.cover import Cover
from cliquewise.chordal.junction import Edge
from cliquewise.data.encoded import code_type
from cliquewise.data.rows import RowSource
from cliquewise.data.source import Members
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.rows import draw
from cliquewise.model.factors import cells_of
from cliquewise.privacy.cells import View
from cliquewise.privacy.curator import Curator
from cliquewise.privacy.domains import Domain
from cliquewise.privacy.fitting import Fit, Measured
from cliquewise.privacy.grouping import even_groups
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress

_ROUNDS_A_COLUMN = 4
_MOST_ROUNDS = 150
_SHARE_TO_SELECT = 0.1
_NOISE_A_CELL = 0.5  # deviations that a fitted table keeps; a raw one has 0.8, but tables that overlap average it
_GROUPS = (8, 3)  # of the coarser views of a column
_SMALLEST_GROUP = 3.0  # in deviations
_LEAST_SHARE = 0.3  # the same: what the prior gives a state that noise has emptied
_MOST_SETS = 700  # pairs of columns, and triples, that one round considers
_FOREST_CELLS = 2  # times max_cells, for all the cliques
_DRAWS = (5_000, 100_000)  # that the model's tables are estimated from, at least and at most
_DRAWS_A_VARIANCE = 0.25  # times the squared ratio of rows to noise; a cell's error is then below the noise
_STEPS_A_ROUND = 15
_LAST_STEPS = (300, 1000)  # at least and at most
_LAST_WORK = 6e7  # steps times the forest's cells
_GROWTH = 2  # of a round's budget, after a table that hardly moved the model


def _groupings(domain: Domain, deviation: float) -> list[np.ndarray]:
    """Each state's group: in the column itself, and then in ever coarser views. Gaps are never merged with values."""
    variable = domain.variable
    sizes = domain.counts.clip(0)
    values = sizes.size - (variable.missing_state is not None)
    order = np.arange(values) if variable.numeric else np.argsort(-sizes[:values], kind="stable")
    groupings = [np.arange(sizes.size)]
    for most in (10 * values, *_GROUPS) if values > 2 else ():
        groups = np.empty(sizes.size, np.int64)
        groups[order] = even_groups(sizes[order], most, _SMALLEST_GROUP * deviation)
        groups[values:] = groups[:values].max() + 1
        groupings.append(groups if 0 < groups.max() < groupings[-1].max() else groupings[-1])
    return groupings


class Rounds:
    def __init__(
        self, curator: Curator, domains: Sequence[Domain], max_cells: int, budget: int, rng: np.random.Generator
    ) -> None:
        self._curator = curator
        self._budget = budget
        self._rng = rng
        self._cards = [domain.counts.size for domain in domains]
        self._varied = [at for at, card in enumerate(self._cards) if card > 1]
        self._rho = curator.accounts.left / min(_ROUNDS_A_COLUMN * len(domains), _MOST_ROUNDS)  # of the next round
        self._cover = Cover(self._cards, range(len(domains)), max_cells, _FOREST_CELLS * max_cells + sum(self._cards))
        self._too_large: set[Members] = set()
        self.links: dict[Edge, None] = {}

        # A view is a column with a grouping. Each column has one at each level, and levels may share one.
        self._views: list[tuple[int, np.ndarray]] = []
        self._levels: list[list[int]] = []
        for at, domain in enumerate(domains):
            levels: list[int] = []
            for groups in _groupings(domain, self._deviation):
                if not levels or groups is not self._views[-1][1]:
                    self._views.append((at, groups))
                levels.append(len(self._views) - 1)
            self._levels.append(levels + levels[-1:] * (2 + len(_GROUPS) - len(levels)))
        self._sizes = [int(groups.max()) + 1 for _, groups in self._views]
        views = [(domains[at].view, groups) for at, groups in self._views]
        curator.use([View(view.name, view.coding, groups[view.groups]) for view, groups in views])

        self._measured: dict[Members, Measured] = {}
        self._shares = []
        for levels, domain in zip(self._levels, domains):
            self._record((levels[0],), domain.counts, domain.precisions)
            counts = np.maximum(domain.counts, _LEAST_SHARE / np.sqrt(domain.precisions))
            self._shares.append(counts / counts.sum())

    @property
    def _deviation(self) -> float:
        return self._curator.accounts.deviation((1 - _SHARE_TO_SELECT) * self._rho)

    @property
    def total(self) -> float:
        """The number of rows, as all the measurements together tell it."""
        sums = [each.counts.sum() for each in self._measured.values()]
        weights = [1 / (1 / each.precisions).sum() for each in self._measured.values()]
        return max(float(np.average(sums, weights=weights)), 1.0)

    def _record(self, views: Members, counts: np.ndarray, precisions: np.ndarray) -> None:
        if views in self._measured:
            self._measured[views].add(counts, precisions)
            return
        members, groups = zip(*(self._views[view] for view in views))
        self._measured[views] = Measured(members, groups, counts, precisions, np.zeros(counts.size))

    def _some_sets(self, size: int) -> list[Members]:
        """All the sets of so many columns, or some at random. Triples then grow from links."""
        columns = self._varied
        if math.comb(len(columns), size) <= _MOST_SETS:
            return list(combinations(columns, size))
        starts = list(self.links) if size == 3 else [(each,) for each in columns]
        if not starts:
            return []
        picks = self._rng.integers([len(starts), len(columns)], size=(_MOST_SETS, 2))
        sets = {tuple(sorted({*starts[start], columns[more]})) for start, more in picks}
        return sorted(members for members in sets if len(members) == size)

    def _fits(self, members: Members) -> bool:
        links = [link for link in combinations(members, 2) if link not in self.links]
        if links and members not in self._too_large and not self._cover.would_hold(links):
            self._too_large.add(members)
        return not links or members not in self._too_large

    def _candidates(self) -> list[Members]:
        """Sets of views that the forest can hold, and that have more rows than noise."""
        most_cells = self.total / (_NOISE_A_CELL * self._deviation)
        candidates: list[Members] = [(levels[0],) for levels in self._levels]
        for members in [*self._some_sets(2), *self._some_sets(3)]:
            levels = [self._levels[member][1:] for member in members]
            choices = dict.fromkeys(product(*levels) if len(members) == 2 else zip(*levels))
            small = [views for views in choices if cells_of(self._sizes, views) <= most_cells]
            if small and self._fits(members):
                candidates += small
        return candidates

    def _expected(self, model: ForestEngine, sets: Sequence[Members]) -> np.ndarray:
        """The model's tables, from enough draws for their error to be small beside the noise."""
        total = self.total
        count = int(np.clip((total / self._deviation) ** 2 * _DRAWS_A_VARIANCE, *_DRAWS))
        codes = draw(model, count, self._rng)
        dtype = code_type(max(self._sizes))
        viewed = np.array([groups.astype(dtype).take(codes[at]) for at, groups in self._views])
        return RowSource(viewed, self._sizes, unit=total / count).counts(sets)

    def _fit(self) -> Fit:
        return Fit(self._shares, self._cover.forest(), list(self._measured.values()), self._budget)

    def _round(self, model: ForestEngine) -> tuple[ForestEngine, bool]:
        """The model after one more table, and whether that moved it by more than noise would."""
        candidates = self._candidates()
        allowances = _NOISE_A_CELL * self._deviation * np.array([cells_of(self._sizes, each) for each in candidates])
        expected = self._expected(model, candidates)
        chosen = self._curator.worst_fitted(candidates, expected, allowances, _SHARE_TO_SELECT * self._rho)
        views = candidates[chosen]
        noisy = self._curator.table(views, (1 - _SHARE_TO_SELECT) * self._rho)
        self._record(views, noisy.counts, np.full(noisy.counts.size, noisy.deviation**-2))

        links = list(combinations(self._measured[views].members, 2))
        self.links |= dict.fromkeys(links)
        self._cover.hold(links, Deadline())
        fit = self._fit()
        place = list(self._measured).index(views)
        before = fit.tables()[place]
        fit.improve(self.total, _STEPS_A_ROUND)
        moved = self.total * np.abs(fit.tables()[place] - before).sum()
        return fit.model(), bool(moved > allowances[chosen])

    def run(self) -> ForestEngine:
        """Spend all that is left of the budget, and return the model."""
        accounts = self._curator.accounts
        model = self._fit().model()
        with progress("Measuring") as show:
            is_last = False
            while not is_last:
                is_last = accounts.left < 2 * self._rho
                if is_last:
                    self._rho = accounts.left
                model, moved = self._round(model)
                if not moved:
                    self._rho *= _GROWTH
                show(f"{1 - accounts.left / accounts.rho:.0%} of the budget")
            fit = self._fit()
            fit.improve(self.total, int(np.clip(_LAST_WORK / model.forest.log_table.size, *_LAST_STEPS)))
        return fit.model()
