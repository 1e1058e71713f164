"""One run of a mixture, made ready for the kernels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.data.source import padded
from cliquewise.inference.mixture.cases import Scored
from cliquewise.kernels.class_forest import ClassTables, Families, ForestScratch, draw_in_classes, weigh_classes
from cliquewise.kernels.class_sums import add_log_likelihoods, empty_messages
from cliquewise.kernels.gaussians import Gaussians, Wanted, gaussian_scratch, weigh_scores
from cliquewise.kernels.left_out import LEFT_OUT_LANES, Cells, Leaving, LeftOutScratch, Masses, Roles, leave_cells_out
from cliquewise.model.mixture import ORDINARY, Classes, Run
from cliquewise.runtime.threads import spans

NO_LIKELIHOODS = np.empty(0)
_NO_BELIEFS = np.empty((0, 0))
_CELLS_A_BLOCK = 2_000_000
_CLASSES_A_GROUP = 128
_PRECISIONS_A_GROUP = 200_000
CANDIDATES = 64  # draws of a row's covariates, of which its scores pick one


def families_of(tree: JunctionForest, levels: np.ndarray) -> Families:
    members = padded((*parents, child) for child, parents in tree.families())
    sizes, cells = (members >= 0).sum(axis=1), np.where(members >= 0, levels[members], 1).prod(axis=1)
    homes = np.argsort(members[np.arange(len(members)), sizes - 1])
    starts = np.cumsum([0, *cells])
    slots = np.cumsum([0, *levels])
    return Families(members, sizes, starts, levels.astype(np.int64), homes, slots, np.arange(sizes.size))


def child_spans(families: Families) -> np.ndarray:
    return np.asarray(families.cards[families.members[np.arange(families.sizes.size), families.sizes - 1]])


def group_lengths(families: Families) -> np.ndarray:
    """For each joint state of each family's parents, the child's states."""
    return np.repeat(child_spans(families), np.diff(families.starts) // child_spans(families))


def gaussians(means: np.ndarray, roots: np.ndarray, given: int = 0) -> Gaussians:
    """The classes' laws. The density is that of the others given so many of the last columns, which must be known."""
    lower = np.moveaxis(roots, -1, 0).astype(np.float64)[..., : len(roots) - given]
    precision = np.ascontiguousarray(np.moveaxis(lower @ lower.mT, 0, -1))
    constants = np.log(np.diagonal(lower, axis1=1, axis2=2)).sum(axis=1) + given * np.log(2 * np.pi) / 2
    return Gaussians(np.ascontiguousarray(means, np.float64), precision, constants)


def _densities(law: Gaussians, normals: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(rows, classes): the log-density of each row's known columns."""
    logs = np.zeros((len(normals), law.constants.size))
    nothing = Wanted(np.empty(0, np.int64), np.empty((0, 0, 0)), np.empty((0, 0, 0, 0)))
    weigh_scores(law, np.ascontiguousarray(normals), terms, gaussian_scratch(*law.means.shape[1:]), logs, nothing)
    return logs


class Weighed(NamedTuple):
    logs: np.ndarray  # (rows, classes): of the class and the row together
    means: np.ndarray  # of the scores that were asked for
    covariances: np.ndarray


class Laws(NamedTuple):
    joint: Gaussians  # of the scores and the covariates
    covariates: Gaussians  # of those alone


def _with_numbers(logs: np.ndarray, classes: Classes, laws: Laws, rows: Scored, numbers: Sequence[int]) -> Weighed:
    """From the `logs` of the rows' levels, to which the densities of their scores are added."""
    count = len(numbers)
    wanted = Wanted(np.array(numbers, np.int64), np.zeros((*logs.shape, count)), np.zeros((*logs.shape, count, count)))
    if count or not np.isnan(rows.scores).all():
        normals = rows.normals(classes)
        terms = rows.terms(classes)
        if classes.covariates:
            logs -= _densities(laws.covariates, normals[:, rows.scores.shape[1] :], terms)
        weigh_scores(laws.joint, normals, terms, gaussian_scratch(normals.shape[1], logs.shape[1]), logs, wanted)
    return Weighed(logs, wanted.means, wanted.covariances)


class CompiledRun:
    def __init__(self, classes: Classes, run: Run, total_weight: float) -> None:
        self.classes, self.run, self.families = classes, run, families_of(run.tree, classes.levels)
        lengths, chances = group_lengths(self.families), run.tables.astype(np.float64, order="C")
        chances /= np.repeat(np.add.reduceat(chances, np.cumsum(lengths) - lengths), lengths, axis=0)
        self._tables = ClassTables(chances, np.log(chances), NO_LIKELIHOODS)
        self.log_weights, self.law = (
            np.log(run.weights.astype(np.float64) / total_weight),
            gaussians(run.means, run.roots),
        )
        numbers = len(classes.scales)
        self._precisions = np.moveaxis(self.law.precision[:numbers, :numbers], -1, 0)
        self.laws = Laws(self.law, gaussians(run.means[:, numbers:], run.roots[numbers:, numbers:]))

    @cached_property
    def covariance_roots(self) -> np.ndarray:
        """(classes, numbers, numbers): of the scores, given the covariates."""
        return np.linalg.cholesky(np.linalg.inv(self._precisions))

    @cached_property
    def _slopes(self) -> np.ndarray:
        """(classes, numbers, covariates)."""
        numbers = len(self.classes.scales)
        return np.asarray(
            -np.linalg.solve(self._precisions, np.moveaxis(self.law.precision[:numbers, numbers:], -1, 0))
        )

    def _scratch(self) -> ForestScratch:
        starts, count = self.families.starts, self.run.classes
        pool, messages = (np.empty((cells, count)) for cells in (starts[-1], np.diff(starts).max()))
        return ForestScratch(pool, messages, np.zeros((3, count)), np.zeros((5, starts.size - 1), np.int64))

    def label_logs(self, rows: Scored, likelihoods: np.ndarray = NO_LIKELIHOODS) -> np.ndarray:
        logs, tables = np.tile(self.log_weights, (len(rows), 1)), self._tables._replace(likelihoods=likelihoods)
        if likelihoods.size:
            weigh_classes(self.families, tables, rows.levels, self._scratch(), logs, _NO_BELIEFS)
        else:
            messages = empty_messages(self.families, self.run.classes, len(rows))
            add_log_likelihoods(self.families, tables, rows.levels, messages, logs)
        return logs

    def weigh(self, rows: Scored, numbers: Sequence[int] = (), likelihoods: np.ndarray = NO_LIKELIHOODS) -> Weighed:
        return _with_numbers(self.label_logs(rows, likelihoods), self.classes, self.laws, rows, numbers)

    def beliefs(self, rows: Scored, weights: np.ndarray, likelihoods: np.ndarray = NO_LIKELIHOODS) -> np.ndarray:
        """(rows, slots): each level's posterior in each class, summed with these weights."""
        out, tables = np.zeros((len(rows), self.families.slots[-1])), self._tables._replace(likelihoods=likelihoods)
        weigh_classes(self.families, tables, rows.levels, self._scratch(), np.ascontiguousarray(weights), out)
        return out

    @cached_property
    def _roles(self) -> Roles:
        members = self.families.members
        count = self.families.cards.size
        cards = np.where(members >= 0, self.families.cards[members], 1)
        strides = np.cumprod(cards[:, ::-1], axis=1)[:, ::-1] // cards
        holders, places = np.nonzero(members >= 0)
        order = np.argsort(members[holders, places], kind="stable")
        first_holder = np.cumsum([0, *np.bincount(members[holders, places])])
        numbers = np.full(count, -1)
        numbers[list(self.classes.scales)] = np.arange(len(self.classes.scales))
        shifts = np.full(count, -1)
        shifts[list(self.classes.shifters)] = 1 + np.arange(len(self.classes.shifters))
        covariates = np.full(count, -1)
        values = np.zeros(self.families.slots[-1])
        for place, (member, own) in enumerate(self.classes.covariates.items()):
            covariates[member] = place
            values[self.families.slots[member] : self.families.slots[member + 1]] = own
        return Roles(first_holder, holders[order], strides[holders, places][order], numbers, shifts, covariates, values)

    def _leaving(self, law: Gaussians) -> Leaving:
        normals, count = law.means.shape[1:]
        pushes = np.ascontiguousarray(np.einsum("ijc,tjc->tic", law.precision, law.means))
        return Leaving(law, pushes, gaussian_scratch(normals, count), *np.empty((2, normals, count)))

    def leave_cells_out(self, rows: Scored, masses: Masses, likelihoods: np.ndarray) -> None:
        """Add this run's part in each cell's posterior, given the others of its row. No shifter may be a gap."""
        count = self.run.classes
        scratch = LeftOutScratch(
            forest=self._scratch(),
            ratios=np.empty((self.families.cards.max(), count)),
            lanes=np.zeros((LEFT_OUT_LANES, count)),
            solved=np.empty((self.classes.normals, count)),
            marks=np.zeros(self.families.sizes.size, bool),
            nearby=np.empty(self.families.sizes.size, np.int64),
            slots=np.zeros(self.families.slots[-1]),
        )
        normals = rows.normals(self.classes)
        cells = Cells(rows.levels, normals, rows.terms(self.classes), self.label_logs(rows, likelihoods), rows.owners)
        laws = map(self._leaving, self.laws)
        tables = self._tables._replace(likelihoods=likelihoods)
        leave_cells_out(self.families, tables, *laws, self._roles, cells, scratch, masses)

    def centres(self, rows: Scored, chosen: np.ndarray) -> np.ndarray:
        """(rows, numbers): the means in each row's own class. No shifter or covariate may be a gap."""
        numbers = rows.scores.shape[1]
        means = self.law.means[rows.terms(self.classes), :, chosen[:, None]].sum(axis=1)
        if self.classes.covariates:
            offsets = rows.normals(self.classes)[:, numbers:] - means[:, numbers:]
            for lane in np.unique(chosen):
                own = chosen == lane
                means[own, :numbers] += offsets[own] @ self._slopes[lane].T
        return np.asarray(means[:, :numbers])

    def draw_labels(
        self, rows: Scored, chosen: np.ndarray, rng: np.random.Generator, likelihoods: np.ndarray = NO_LIKELIHOODS
    ) -> None:
        """Draw the gaps among each row's levels from its own class's forest, in place."""
        tables = self._tables._replace(likelihoods=likelihoods)
        draw_in_classes(self.families, tables, rows.levels, chosen, rng.random(rows.levels.shape), self._scratch())

    def _draw_covariates(
        self, rows: Scored, chosen: np.ndarray, rng: np.random.Generator, likelihoods: np.ndarray, candidates: int
    ) -> None:
        """Where a row has scores and lacks a covariate, its levels are the pick of some draws, by how they fit."""
        numbers = rows.scores.shape[1]
        lacking = (rows.levels[:, list(self.classes.covariates)] < 0).any(axis=1)
        waiting = np.flatnonzero(lacking & ~np.isnan(rows.scores).all(axis=1))
        cells = candidates * rows.levels.shape[1] + numbers**2
        for start, stop in spans(waiting.size, max(_CELLS_A_BLOCK // cells, 1)):
            places = waiting[start:stop]
            sources = np.repeat(places, candidates)
            drawn = rows.take(sources)
            self.draw_labels(drawn, chosen[sources], rng, likelihoods)
            offsets = np.nan_to_num(drawn.scores - self.centres(drawn, chosen[sources]))
            offsets = offsets.reshape(places.size, candidates, numbers)
            gaps = np.isnan(rows.scores[places])
            roots = self.covariance_roots[chosen[places]]
            covariances = np.where(gaps[:, :, None] | gaps[:, None], np.eye(numbers), roots @ roots.mT)
            logs = -(offsets @ np.linalg.inv(covariances) * offsets).sum(axis=2) / 2
            picks = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
            rows.levels[places] = drawn.levels[np.arange(places.size) * candidates + picks]

    def fill(
        self,
        rows: Scored,
        chosen: np.ndarray,
        rng: np.random.Generator,
        likelihoods: np.ndarray = NO_LIKELIHOODS,
        candidates: int = CANDIDATES,
    ) -> None:
        """Draw the gaps of each row from its own class, in place."""
        count = rows.scores.shape[1]
        if self.classes.covariates:
            self._draw_covariates(rows, chosen, rng, likelihoods, candidates)
        self.draw_labels(rows, chosen, rng, likelihoods)
        ordinary = rows.levels[:, list(self.classes.scales)] == ORDINARY
        wanting = np.flatnonzero((np.isnan(rows.scores) & ordinary).any(axis=1))
        for start, stop in spans(wanting.size, max(_CELLS_A_BLOCK // max(count, 1) ** 2, 1)):
            places = wanting[start:stop]
            part = rows.take(places)
            own = chosen[places]
            gaps = np.isnan(part.scores)
            centres = self.centres(part, own)
            noise = rng.normal(size=(*part.scores.shape, 1))
            if gaps.all():
                offsets = self.covariance_roots[own] @ noise
            else:  # a known score gets a row of the identity, so that all rows are solved alike
                precision = self._precisions[own]
                pulls = precision @ np.where(gaps, 0, part.scores - centres)[..., None]
                precision = np.where(gaps[:, :, None] & gaps[:, None], precision, np.eye(count))
                offsets = np.linalg.solve(precision, np.linalg.cholesky(precision) @ noise - pulls)
            drawn = np.where(gaps, centres + offsets[..., 0], part.scores)
            rows.scores[places] = np.where(ordinary[places], drawn, np.nan)


def compiled_runs(classes: Classes) -> list[CompiledRun]:
    total = sum(float(run.weights.sum(dtype=np.float64)) for run in classes.runs)
    return [CompiledRun(classes, run, total) for run in classes.runs]


class RunGroup:
    """Runs whose classes are weighed side by side. The kernel of the normal law is slow on a few at a time."""

    def __init__(self, runs: Sequence[CompiledRun]) -> None:
        self._runs = runs

    @cached_property
    def _laws(self) -> Laws:
        if len(self._runs) == 1:
            return self._runs[0].laws
        return Laws(*map(_side_by_side, zip(*(run.laws for run in self._runs))))

    def weigh(self, rows: Scored, numbers: Sequence[int] = (), likelihoods: np.ndarray = NO_LIKELIHOODS) -> Weighed:
        """As a run does, for the classes of all these in turn."""
        logs = np.hstack([run.label_logs(rows, likelihoods) for run in self._runs])
        return _with_numbers(logs, self._runs[0].classes, self._laws, rows, numbers)


def _side_by_side(laws: Sequence[Gaussians]) -> Gaussians:
    return Gaussians(*(np.concatenate(arrays, axis=-1) for arrays in zip(*laws)))


def run_groups(runs: Sequence[CompiledRun]) -> list[RunGroup]:
    """The runs in order, in groups of as many as keep their precisions in the processor's cache."""
    most_classes = min(_CLASSES_A_GROUP, _PRECISIONS_A_GROUP // max(runs[0].classes.normals, 1) ** 2)
    groups: list[list[CompiledRun]] = []
    for run in runs:
        if groups and sum(each.run.classes for each in (*groups[-1], run)) <= most_classes:
            groups[-1].append(run)
        else:
            groups.append([run])
    return [RunGroup(group) for group in groups]
