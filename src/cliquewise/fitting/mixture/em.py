"""Fit one run of a mixture by EM. Every class is shrunk toward what the classes have in common."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.fitting.mixture.normals import fit_normals
from cliquewise.fitting.mixture.totals import Totals
from cliquewise.inference.mixture.batches import Batches
from cliquewise.inference.mixture.cases import Scored
from cliquewise.inference.mixture.runs import child_spans, families_of, gaussians, group_lengths
from cliquewise.kernels.class_em import Layout, Listed, Prior, Sums, expect, fit_tables
from cliquewise.kernels.gaussians import gaussian_scratch
from cliquewise.model.mixture import Classes, Run, Setting

_ROUNDS_A_COMPLETION = 3
_CANDIDATES = 4  # for the gaps of a row's covariates; EM draws them again and again
_SHARES_A_CLASS = 1500  # of rows, that the sums of its numbers are made from


def roughly_filled(rows: Scored, rng: np.random.Generator) -> Scored:
    """Each gap among the levels gets the value of a random row. A score stays unknown."""
    levels = rows.levels.copy()
    for column in levels.T:
        if (gaps := column < 0).any():
            column[gaps] = rng.choice(column[~gaps], gaps.sum()) if not gaps.all() else 0
    return replace(rows, levels=levels)


class RunFit:
    """Gaps among the labels are skipped where that is exact, and are otherwise drawn afresh every few rounds."""

    def __init__(
        self, classes: Classes, rows: Scored, weights: np.ndarray, tree: JunctionForest, shrinkage: Setting, seed: int
    ) -> None:
        self._classes, self._rows, self._weights, self._tree, self._shrinkage = classes, rows, weights, tree, shrinkage
        self._rng, self._families = np.random.default_rng(seed), families_of(tree, classes.levels)
        gaps = rows.levels < 0
        needed = [
            *classes.shifters,
            *classes.covariates,
            *{member for clique in tree.cliques if len(clique) > 1 for member in clique},
        ]
        self._open = np.flatnonzero(gaps[:, needed].any(axis=1))
        self._filled = roughly_filled(rows, self._rng) if self._open.size else rows
        self._list()
        self._rough = shrinkage.rounds > 0  # a run that goes on until it settles needs exact sums
        self.rounds, self.log_likelihood = 0, -np.inf

    @property
    def exact(self) -> bool:
        """Whether no gap is drawn, so that the likelihood settles."""
        return not self._open.size

    def _list(self) -> None:
        families, count = self._families, len(self._rows)
        columns, total = np.ascontiguousarray(self._filled.levels.T), int(families.starts[-1])
        cells, counts = np.empty(columns.shape, np.int32), np.empty(total)
        commonest, spans = np.empty(len(cells), np.int64), child_spans(families)
        shares = np.empty(total)
        for family, (own, start, stop) in enumerate(zip(cells, families.starts.tolist(), families.starts[1:].tolist())):
            first, *rest = families.members[family, : families.sizes[family]].tolist()
            own[:] = columns[first]
            for member in rest:
                own *= np.int32(families.cards[member])
                own += columns[member]
            counts[start:stop] = np.bincount(own + 1, self._weights, stop - start + 1)[1:]
            commonest[family] = start + counts[start:stop].argmax()
            child = counts[start:stop].reshape(-1, spans[family]).sum(axis=0) + min(self._shrinkage.states, 0.5)
            shares[start:stop].reshape(-1, spans[family])[:] = child / child.sum()
            own[:] = np.where(own < 0, total + family, own + start)
        lengths = group_lengths(families)
        pooled = counts + shares * (borrowed := min(self._shrinkage.states, 1.0) * np.repeat(lengths, lengths) ** 0.5)
        pooled /= np.repeat(np.add.reduceat(counts, np.cumsum(lengths) - lengths), lengths) + borrowed
        self._layout, self._pooled = Layout(families.starts, spans, commonest, shares), pooled
        listed = (cells != commonest[:, None]).T
        ends = np.zeros(count + 1, np.int64)
        np.cumsum(listed.sum(axis=1), out=ends[1:])
        terms = self._filled.terms(self._classes)
        normals = self._filled.normals(self._classes)
        self._listed = Listed(ends, cells.T[listed].astype(np.uint32), self._weights, normals, terms)

    def cycles(self, count: int) -> float:
        """Roughly what one round with so many classes costs. It paces the search without reading a clock."""
        classes = self._classes
        numbers = len(classes.scales)
        rows = len(self._rows)
        gaps = np.isnan(self._rows.scores[:1000])
        unknown = gaps.sum(axis=1).mean()
        changes = np.diff(gaps, axis=0).any(axis=1).sum() / len(gaps)
        lanes = self._listed.cells.size / rows * 0.55 + 12 + numbers * (numbers + 2 * len(classes.shifters) + 6) * 0.5
        lanes += unknown * numbers * 0.5 + changes * (unknown**3 / 8 + 12 * unknown + 40 * bool(unknown))
        each = (count + 32) * lanes + 15 * (numbers**2 + unknown**3) + 300 * bool(numbers)
        for_covariates = (classes.normals**2 - numbers**2) * (3 + count / 3)
        for_normals = 40 * (classes.normals + classes.first_terms[-1]) ** 2 * bool(numbers)
        fixed = count * (self._families.starts[-1] * 45 + for_normals)
        return float((rows + 3 * self._open.size) * each + rows * for_covariates + fixed + 5e5)

    def _blank_sums(self, count: int) -> Sums:
        numbers, cells = self._classes.normals, int(self._families.starts[-1]) + len(self._classes.cards)
        side = (int(self._classes.first_terms[-1]) + numbers) * bool(numbers)
        least = (
            min(self._weights.mean() * len(self._rows) / count / _SHARES_A_CLASS, self._weights.mean()) * self._rough
        )
        arrays = np.zeros(count), np.zeros((cells, count), np.float32), np.zeros((count, side, side))
        return Sums(*arrays, np.empty(count, np.float32), np.empty(count), np.empty(numbers), np.zeros(count), least)

    def start(self, count: int, pooled: Run | None = None) -> None:
        """Each class starts near a random row, with the spread and the shifts of the `pooled` run of one class."""
        sums, listed, numbers = self._blank_sums(count), self._listed, self._classes.normals
        distinct = count <= np.count_nonzero(self._weights)
        centres = self._rng.choice(len(self._rows), count, not distinct, self._weights / self._weights.sum())
        sums.sizes[:] = pull = 0.4 * max(self._shrinkage.states, 1)
        for lane, row in enumerate(centres.tolist()):
            sums.counts[listed.cells[listed.ends[row] : listed.ends[row + 1]], lane] = pull
        spans, shrinkage = self._layout.spans, self._shrinkage
        rows = float(shrinkage.states), 2 * min(shrinkage.states, 1.0), float(shrinkage.tables)
        self._prior = Prior(
            self._pooled.copy(), np.ones((spans.sum(), count)), *rows, np.empty((3, spans.max() + 1, count))
        )
        gentle, self._prior = (
            self._prior,
            self._prior._replace(rows_for_tilts=max(rows[0], 1.0), rows_for_tables=max(rows[2], 4.0)),
        )
        self._fit_tables(sums)
        self._prior, self._prior.odds[:] = gentle, self._pooled
        self._means = np.zeros((self._classes.first_terms[-1], numbers, count))
        self._roots = np.repeat(np.eye(numbers)[..., None], count, axis=2)
        if pooled is not None and numbers:
            self._means, self._roots = self._means + pooled.means, np.repeat(pooled.roots.astype(float), count, axis=2)
            shifted = pooled.means[listed.terms[centres], :, 0].sum(axis=1)
            self._means[0] += np.nan_to_num(listed.scores[centres] - shifted).T

    def _fit_tables(self, sums: Sums) -> None:
        self._sizes = sums.sizes + min(self._shrinkage.states, 0.5)
        self._usual, self._changes = np.log(self._sizes / self._sizes.sum()), np.empty_like(sums.counts)
        fit_tables(self._layout, sums, self._prior, self._usual, self._changes)
        self._tables = sums.counts[: self._families.starts[-1]]

    def _expected_sums(self) -> Sums:
        count = self._sizes.size
        sums = self._blank_sums(count)
        law = gaussians(self._means, self._roots, len(self._classes.covariates))
        scratch = gaussian_scratch(self._classes.normals, count)
        self.log_likelihood = expect(self._listed, self._usual, self._changes, law, scratch, sums)
        return sums

    def _draw_gaps(self, run: Run) -> None:
        batches = Batches(replace(self._classes, runs=(run,)))
        drawn = batches.completed(self._rows.take(self._open), self._rng, _CANDIDATES)
        self._filled.levels[self._open] = drawn.levels
        self._list()

    def _count_from_commonest(self) -> None:
        """Make the changes those from the cells that are now commonest."""
        moved = self._changes[self._layout.commonest]
        families = np.arange(len(moved))
        self._usual += moved.sum(axis=0)
        self._changes -= moved[np.append(np.repeat(families, np.diff(self._families.starts)), families)]

    def step(self) -> None:
        sums = self._expected_sums()
        self._fit_tables(sums)
        if self._classes.scales:
            self._means, self._roots = fit_normals(self._classes, sums.products, self._shrinkage)
        self.rounds += 1
        if self._open.size and self.rounds % _ROUNDS_A_COMPLETION == 1:
            self._draw_gaps(self.run())
            self._count_from_commonest()

    def totals_under(self, run: Run) -> Totals:
        """What these rows add to one round of EM for a run that has this forest, and was fitted elsewhere."""
        if self._open.size:
            self._draw_gaps(run)
        self._sizes = run.weights
        self._means = run.means
        self._roots = run.roots
        self._usual = np.log(run.weights, dtype=float)
        self._changes = np.vstack([np.log(run.tables), np.zeros((len(self._classes.cards), run.classes), np.float32)])
        self._count_from_commonest()
        sums = self._expected_sums()
        counts, gaps = np.split(sums.counts.astype(float), [self._families.starts[-1]])
        unlisted = sums.sizes - gaps - np.add.reduceat(counts, self._families.starts[:-1])
        counts[self._layout.commonest] = unlisted.clip(0)
        return Totals(sums.sizes, counts, sums.products)

    def run(self, least: float = 0.0) -> Run:
        """Without the classes that have fewer rows than `least`."""
        kept = np.flatnonzero(self._sizes >= min(least, self._sizes.max()))
        arrays = self._sizes / self._sizes[kept].sum(), self._tables, self._means, self._roots
        return Run(self._tree, *(each.take(kept, axis=-1).astype(np.float32) for each in arrays))
