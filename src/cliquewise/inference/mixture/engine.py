"""The questions of the protocol, for a mixture."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.errors import notify
from cliquewise.inference.estimates import binned_estimates
from cliquewise.inference.mixture.batches import Batches, Parts
from cliquewise.inference.mixture.binned import binned_log_likelihoods
from cliquewise.inference.mixture.cases import Scored, scored, states_of, unscored
from cliquewise.inference.mixture.left_out import left_out
from cliquewise.inference.mixture.numbers import Number
from cliquewise.inference.mixture.pieces import pieces_given
from cliquewise.inference.mixture.question import Question
from cliquewise.inference.protocol import NO_EVIDENCE, Completions, Evidence, LeftOut, Rows
from cliquewise.model.factors import entropy
from cliquewise.model.mixture import Classes
from cliquewise.model.variable import Variable
from cliquewise.runtime.memory import require_memory

_BYTES_A_PARAMETER = 24  # itself, its logarithm and working space
_DOUBT_AT_ONCE = 0.4  # cells are fixed together while their chances of being wrong sum to less
_DOUBT_GROWTH = 1.5  # a round, so that a row of many gaps takes few rounds
_FEW_IN_A_CASE = 20  # open labels, among which the doubt does not grow
_FEW_IN_A_ROW = 6  # the same in a table, where every round is a pass over its rows
_STATES_TO_SPELL_OUT = 4  # of a label that is asked about
_STATES_AMONG_GAPS = 64


class MixtureEngine:
    def __init__(self, classes: Classes, budget: int) -> None:
        require_memory(_BYTES_A_PARAMETER * sum(run.size for run in classes.runs), budget, "This mixture")
        self.classes = classes
        self._batches = Batches(classes)
        self._numbers = {position: Number(scale) for position, scale in classes.scales.items()}
        self._slots = self._batches.runs[0].families.slots

    def log_evidence(self, evidence: Evidence) -> float:
        return Question(self._batches, evidence).log_evidence()

    def _level_marginals(self, evidence: Evidence) -> list[np.ndarray]:
        """For each variable, the posterior of its levels in the forests."""
        question = Question(self._batches, evidence)
        beliefs = np.split(question.beliefs(), self._slots[1:-1])
        for member in question.open_covariates:
            if member not in self._numbers:
                beliefs[member] = self.posterior([member], evidence)
        return beliefs

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        beliefs = self._level_marginals(evidence)
        return [self.posterior([at], evidence) if at in self._numbers else belief for at, belief in enumerate(beliefs)]

    def posterior(self, members: Sequence[int], evidence: Evidence) -> np.ndarray:
        return Question(self._batches, evidence, members).posterior(members)

    def entropy(self, members: Sequence[int], evidence: Evidence) -> float:
        return entropy(self.posterior(members, evidence))

    def most_likely(self, members: Sequence[int] | None, evidence: Evidence) -> list[int]:
        if members is not None:
            table = self.posterior(members, evidence)
            return [int(state) for state in np.unravel_index(table.argmax(), table.shape)]
        notify("A mixture's most likely joint state is not exact: its variables are fixed in turn, the surest first.")
        doubt = _DOUBT_AT_ONCE
        while True:
            waiting = [at for at in evidence.unobserved(len(self.classes.cards)) if at not in self._numbers]
            if not waiting:
                return [int(belief.argmax()) for belief in self.marginals(evidence)]
            beliefs = self._level_marginals(evidence)
            waiting.sort(key=lambda at: -beliefs[at].max())
            doubts = np.cumsum([1 - beliefs[at].max() for at in waiting])
            for at in waiting[: max(int(np.count_nonzero(doubts < doubt)), 1)]:
                is_best = np.arange(beliefs[at].size) == beliefs[at].argmax()
                evidence = evidence.observing(at, np.where(is_best, 0, -np.inf))
            if len(waiting) > _FEW_IN_A_CASE:
                doubt *= _DOUBT_GROWTH

    def draw(self, count: int, evidence: Evidence, rng: np.random.Generator) -> Rows:
        rows = unscored(self.classes, Question(self._batches, evidence).draw(count, rng))
        points = dict(rows.points)
        for member, ends in evidence.ranges.items():
            points[member] = np.full(count, ends[0]) if member in evidence.exact else points[member].clip(*ends)
            rows.codes[member] = states_of(self.classes.scales[member], points[member])
        return Rows(rows.codes, points)

    def log_likelihoods(self, rows: Rows) -> np.ndarray:
        cases, stretch = scored(self.classes, rows)
        return np.asarray(self._batches.given(rows.given).log_likelihoods(cases) + stretch)

    def binned_log_likelihoods(self, rows: Rows) -> np.ndarray:
        if not any(member in rows.points for member in self._numbers):
            return self.log_likelihoods(rows)
        notify("The mixture is scored on the network's bins by an estimate from drawn classes, which is a little low.")
        return binned_log_likelihoods(self._batches, rows)

    def memberships(self, rows: Rows) -> np.ndarray:
        """(rows, classes): each row's posterior of the hidden class, which only a mixture has."""
        return self._batches.given(rows.given).memberships(scored(self.classes, rows)[0])

    def _chances(self, cases: Scored, member: int, given: Evidence) -> np.ndarray:
        """(rows, states): the posterior of a number that every row lacks."""
        number = self._numbers[member]
        chances: Callable[[Parts, int], np.ndarray] = number.chances
        if member in given.likelihoods:
            pieces = pieces_given(self.classes.scales[member], given, member, by_bin=True)
            chances = partial(number.chances_within, pieces=pieces)
        batches = self._batches.given(given.only([other for other in given.likelihoods if other != member]))
        tables = batches.of_number(cases, member, lambda parts, span: chances(parts, span.stop - span.start))
        return np.concatenate([np.empty((0, self.classes.cards[member])), *tables])

    def _slots_of(self, labels: Sequence[int]) -> np.ndarray:
        """The slots of these variables' states, end to end."""
        return np.array([slot for member in labels for slot in range(*self._slots[member : member + 2])], np.int64)

    def _pays_to_spell_out(self, cases: Scored, label: int) -> bool:
        """Whether a pass for each state beats one pass there and back. The passes share the work of other gaps."""
        has_other_gaps = np.count_nonzero(cases.levels < 0) > len(cases)
        return bool(self.classes.levels[label] <= (_STATES_AMONG_GAPS if has_other_gaps else _STATES_TO_SPELL_OUT))

    def _beliefs(self, cases: Scored, labels: Sequence[int], given: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Each row's posteriors of these labels, end to end, and its log-likelihood.

        A covariate hears from the numbers only if it is spelt out, so each that is a gap takes a pass of its own.
        """
        batches = self._batches.given(given)
        covariates = [member for member in labels if member in self.classes.covariates]
        if len(labels) == 1 and (covariates or self._pays_to_spell_out(cases, labels[0])):
            return batches.of_label(cases, labels[0])
        beliefs, logs = batches.beliefs(cases, self._slots_of(labels))
        tables = dict(zip(labels, np.split(beliefs, np.cumsum(self.classes.levels[list(labels)]), axis=1)))
        has_scores = ~np.isnan(cases.scores).all(axis=1)
        for member in covariates:
            gaps = np.flatnonzero(has_scores & (cases.levels[:, member] < 0))
            tables[member][gaps] = batches.of_label(cases.take(gaps), member)[0]
        return beliefs, logs

    def posteriors(self, rows: Rows, members: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        cases, stretch = scored(self.classes, rows)
        labels = [member for member in members if member not in self._numbers]
        tables = {}
        if labels:
            beliefs, logs = self._beliefs(cases, labels, rows.given)
            tables = dict(zip(labels, np.split(beliefs, np.cumsum(self.classes.levels[labels]), axis=1)))
        else:
            logs = self._batches.given(rows.given).log_likelihoods(cases)
        for member in set(members) - set(labels):
            tables[member] = (rows.codes[member, :, None] == np.arange(self.classes.cards[member])).astype(float)
            gaps = np.flatnonzero(cases.levels[:, member] < 0)
            tables[member][gaps] = self._chances(cases.take(gaps), member, rows.given)
        return np.hstack([tables[member] for member in members]), logs + stretch

    def _estimates(self, rows: Rows, member: int, shares: Sequence[float]) -> np.ndarray:
        def work(parts: Parts, span: slice) -> np.ndarray:
            number = self._numbers[member]
            count = span.stop - span.start
            return np.column_stack([number.means(parts, count), *number.quantiles(parts, count, shares)])

        tables = self._batches.given(rows.given).of_number(scored(self.classes, rows)[0], member, work)
        return np.concatenate([np.empty((0, 1 + len(shares))), *tables])

    def estimates(self, rows: Rows, member: int, variable: Variable, shares: Sequence[float]) -> np.ndarray:
        if member in self._numbers and member not in rows.given.likelihoods:
            return self._estimates(rows, member, shares)
        posteriors = self.posteriors(rows, [member])[0]
        return binned_estimates(variable, posteriors, self.posterior([member], NO_EVIDENCE), shares)

    def left_out(self, rows: Rows, variables: Sequence[Variable]) -> LeftOut:
        return left_out(self._batches.given(rows.given), rows)

    def _fix_labels(self, cases: Scored, labels: list[int]) -> None:
        """The surest gaps of a row are filled first, and the others then know of them."""
        starts = np.cumsum([0, *self.classes.levels[labels]])
        doubt = _DOUBT_AT_ONCE
        while (waiting := np.flatnonzero((cases.levels[:, labels] < 0).any(axis=1))).size:
            beliefs = self._beliefs(cases.take(waiting), labels, NO_EVIDENCE)[0]
            levels = cases.levels[waiting[:, None], labels]
            best = np.column_stack([each.argmax(axis=1) for each in np.split(beliefs, starts[1:-1], axis=1)])
            doubts = np.where(levels < 0, 1 - np.maximum.reduceat(beliefs, starts[:-1], axis=1), np.inf)
            order = np.argsort(doubts, axis=1, kind="stable")
            sure = np.take_along_axis(doubts, order, axis=1).cumsum(axis=1) < doubt
            sure[:, 0] = True
            np.put_along_axis(sure, order, sure.copy(), axis=1)
            cases.levels[waiting[:, None], labels] = np.where(sure, best, levels)
            if (levels < 0).sum(axis=1).max() > _FEW_IN_A_ROW:
                doubt *= _DOUBT_GROWTH

    def likeliest_completions(self, rows: Rows, absent: Collection[int]) -> Completions:
        """A number gets its mean given the row and its filled labels, or a shared value that is likelier than not."""
        cases = scored(self.classes, rows)[0]
        codes = rows.codes.copy()
        points = {member: rows.points[member].copy() for member in self._numbers}
        present = [member for member in range(len(codes)) if member not in absent]
        if labels := [member for member in present if member not in self._numbers]:
            self._fix_labels(cases, labels)
            codes[labels] = cases.levels[:, labels].T
        for member in set(present).difference(labels):
            gaps = np.flatnonzero(cases.levels[:, member] < 0)

            def work(parts: Parts, span: slice, number: Number = self._numbers[member]) -> np.ndarray:
                return number.filling(parts, span.stop - span.start)

            points[member][gaps] = np.concatenate([[], *self._batches.of_number(cases.take(gaps), member, work)])
            codes[member, gaps] = states_of(self.classes.scales[member], points[member][gaps])
        return Completions([Rows(codes, points)], np.zeros(len(cases), bool))

    def drawn_completions(self, rows: Rows, copies: int, rng: np.random.Generator) -> Completions:
        cases = scored(self.classes, rows)[0]
        gaps = np.flatnonzero((cases.levels < 0).any(axis=1))
        done = []
        for _ in range(copies):
            drawn = unscored(self.classes, self._batches.completed(cases.take(gaps), rng))
            codes = rows.codes.copy()
            codes[:, gaps] = np.where(codes[:, gaps] == gap_code(codes), drawn.codes, codes[:, gaps])
            points = {member: rows.points[member].copy() for member in self._numbers}
            for member, values in points.items():
                values[gaps] = np.where(np.isnan(values[gaps]), drawn.points[member], values[gaps])
            done.append(Rows(codes, points))
        return Completions(done, np.zeros(len(cases), bool))
