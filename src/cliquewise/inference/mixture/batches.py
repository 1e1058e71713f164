"""Many rows under a mixture. A row with gaps in the shifters is spelt out, and its parts are summed."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from cliquewise.inference.mixture.cases import Scored
from cliquewise.inference.mixture.narrowing import Narrowing
from cliquewise.inference.mixture.runs import CANDIDATES, compiled_runs, run_groups
from cliquewise.inference.protocol import NO_EVIDENCE, Evidence
from cliquewise.model.mixture import Classes
from cliquewise.runtime.threads import parallel_map

Result = TypeVar("Result")

_CELLS_A_BLOCK, _MOST_ROWS_A_BLOCK = 400_000, 2048
_REACH = 25.0  # nats behind a row's likeliest class, past which a class is left out of a number's posterior


class Parts(NamedTuple):
    """A number's posterior for some rows, as a list of normal laws and shared values."""

    owners: np.ndarray
    weights: np.ndarray  # those of a row sum to one
    kinds: np.ndarray
    means: np.ndarray
    spreads: np.ndarray


def _by_owner(owners: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(owners, prepend=-1))


def log_sums(logs: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    peaks = logs.max(axis=-1)
    return np.asarray(peaks + np.log(np.exp(logs - peaks[..., None]).sum(axis=-1)))


def pick(logs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each row, drawn in proportion to exp(logs)."""
    reached = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
    return np.asarray((reached < rng.random((len(logs), 1)) * reached[:, -1:]).sum(axis=1))


class Batches:
    def __init__(self, classes: Classes) -> None:
        self.classes = classes
        self.runs = compiled_runs(classes)
        self.narrowing = Narrowing(classes, NO_EVIDENCE)
        self._groups = run_groups(self.runs)
        widest = max(max(run.classes for run in classes.runs), int(classes.levels.sum()) // 4)
        self._block = min(max(_CELLS_A_BLOCK // widest, 16), _MOST_ROWS_A_BLOCK)

    def given(self, evidence: Evidence) -> Batches:
        """For rows that share this evidence, and lack the variables that it is about."""
        other = copy.copy(self)
        other.narrowing = Narrowing(self.classes, evidence)
        return other

    def each(
        self, rows: Scored, work: Callable[[Scored, slice], Result], more: Sequence[int] = (), asked: int = 0
    ) -> list[Result]:
        """`work` on blocks of rows that are spelt out, with their owners counted from the block's first.

        `asked` counts the numbers whose laws the work needs.
        """
        narrowing = self.narrowing
        weighs_numbers = more or narrowing.numbers or not np.isnan(rows.scores).all()
        members = [*self.classes.shifters, *more, *narrowing.to_spell_out()] if weighs_numbers else []

        def run(span: slice) -> Result:
            part = replace(rows.take(span), owners=np.arange(span.stop - span.start))
            return work(narrowing.spelt_out(part, members), span)

        return parallel_map(run, rows.blocks(self.classes, members, max(self._block // narrowing.cost(asked), 1)))

    def _part_logs(self, part: Scored) -> np.ndarray:
        """The log-likelihood of each row that is spelt out."""
        by_group = [log_sums(self.narrowing.weigh(group, part).logs) for group in self._groups]
        return log_sums(np.column_stack(by_group))

    def log_likelihoods(self, rows: Scored) -> np.ndarray:
        def work(part: Scored, _: slice) -> np.ndarray:
            return np.logaddexp.reduceat(self._part_logs(part), _by_owner(part.owners))

        return np.concatenate([np.empty(0), *self.each(rows, work)])

    def memberships(self, rows: Scored) -> np.ndarray:
        def work(part: Scored, _: slice) -> np.ndarray:
            logs = np.hstack([self.narrowing.weigh(run, part).logs for run in self.runs])
            logs = np.logaddexp.reduceat(logs, _by_owner(part.owners))
            return np.asarray(np.exp(logs - log_sums(logs)[:, None]))

        return np.concatenate([np.empty((0, sum(run.classes for run in self.classes.runs))), *self.each(rows, work)])

    def beliefs(self, rows: Scored, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's posterior of these slots, and its log-likelihood."""

        def work(part: Scored, _: slice) -> np.ndarray:
            totals, beliefs = np.full(len(part), -np.inf), np.zeros((len(part), slots.size))
            for run in self.runs:
                logs = self.narrowing.weigh(run, part).logs
                before, totals = totals, np.logaddexp(totals, log_sums(logs))
                beliefs *= np.exp(before - totals)[:, None]
                beliefs += run.beliefs(part, np.exp(logs - totals[:, None]), self.narrowing.likelihoods)[:, slots]
            starts = _by_owner(part.owners)
            logs = np.logaddexp.reduceat(totals, starts)
            return np.column_stack(
                [np.add.reduceat(beliefs * np.exp(totals - logs[part.owners])[:, None], starts), logs]
            )

        found = np.concatenate([np.empty((0, slots.size + 1)), *self.each(rows, work)])
        return found[:, :-1], found[:, -1]

    def of_label(self, rows: Scored, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's posterior of one label, from the likelihood of each of its states; and the row's own."""

        def work(part: Scored, span: slice) -> np.ndarray:
            logs = self._part_logs(part)
            totals = np.logaddexp.reduceat(logs, _by_owner(part.owners))
            table = np.zeros((span.stop - span.start, states))
            np.add.at(table, (part.owners, part.levels[:, position]), np.exp(logs - totals[part.owners]))
            return np.column_stack([table, totals])

        states = self.classes.levels[position]
        found = np.concatenate([np.empty((0, states + 1)), *self.each(rows, work, [position])])
        return found[:, :-1], found[:, -1]

    def of_number(self, rows: Scored, position: int, work: Callable[[Parts, slice], np.ndarray]) -> list[np.ndarray]:
        """`work` on the posterior of a number that every row lacks and the evidence is not about, a block at a time."""
        number = list(self.classes.scales).index(position)

        def block(part: Scored, span: slice) -> np.ndarray:
            found = []
            peaks = np.full(span.stop - span.start, -np.inf)
            for group in self._groups:
                logs, means, covariances = self.narrowing.weigh(group, part, [number])
                peaks = np.maximum(peaks, np.maximum.reduceat(logs.max(axis=1), _by_owner(part.owners)))
                near = logs >= peaks[part.owners, None] - _REACH
                places = np.repeat(np.arange(len(part)), np.count_nonzero(near, axis=1))
                found.append((places, logs[near], means[near], covariances[near]))
            places, logs, means, covariances = map(np.concatenate, zip(*found))
            if len(found) > 1:  # a later group may have left an earlier one's classes behind
                near = logs >= peaks[part.owners][places] - _REACH
                places, logs, means, covariances = (each[near] for each in (places, logs, means, covariances))
            owners = part.owners[places]
            weights = np.exp(logs - peaks[owners])
            weights /= np.bincount(owners, weights)[owners]
            variances = covariances[:, 0, 0]
            if self.narrowing.numbers:
                sources, weights, means, variances = self.narrowing.cut(part, places, weights, means, covariances)
                places = places[sources]
                owners = owners[sources]
            kinds = part.levels[:, position][places]
            return work(Parts(owners, weights, kinds, means.ravel(), np.sqrt(variances)), span)

        return self.each(rows, block, [position], asked=1)

    def completed(self, rows: Scored, rng: np.random.Generator, candidates: int = CANDIDATES) -> Scored:
        """With each row's gaps drawn together from their posterior."""
        runs, seed = self.runs, int(rng.integers(2**62))

        def work(part: Scored, span: slice) -> Scored:
            own, totals, lanes = np.random.default_rng([seed, span.start]), [], []
            for run in runs:
                logs = run.weigh(part).logs
                totals.append(log_sums(logs))
                lanes.append(pick(logs, own))
            noisy = np.column_stack(totals) + own.gumbel(size=(len(part), len(runs)))
            best = np.lexsort((-noisy.max(axis=1), part.owners))[_by_owner(part.owners)]
            chosen, done = noisy[best].argmax(axis=1), part.take(best)
            for at in np.unique(chosen).tolist():
                some = done.take(places := np.flatnonzero(chosen == at))
                runs[at].fill(some, lanes[at][best[places]], own, candidates=candidates)
                done.levels[places], done.scores[places] = some.levels, some.scores
            return done

        return replace(Scored.joined(self.each(rows, work) or [rows]), owners=rows.owners)
