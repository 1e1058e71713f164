"""An interval for the population's answer to a question: sampling error, and the model's own.

Sampling: the delta method gives each probability's variance, and so the rows that it rests on. It never rests on more
than the rows' own table of any pair in the question does.

The model's error: each pair in the question, a target with a condition or with another target, shifts the answer's
log-odds by as much as the rows' table of that pair differs from the model's. On each side the shifts add in squares,
less what chance would give, and count for at least the largest. Two more shifts join them: for
interactions among the strongest conditions, which no pair shows; and for a number's place inside its bin.

The ends are Jeffreys' for that many rows, about the answer as shifted down and as shifted up.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtri, stdtrit

from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.joints import joint_table
from cliquewise.inference.protocol import NO_EVIDENCE, Evidence
from cliquewise.inference.skips import among_asked
from cliquewise.model.assessment import Assessment
from cliquewise.model.bins import Bins
from cliquewise.model.factors import aligned_to, logarithm
from cliquewise.model.forest import row_lengths
from cliquewise.model.skips import Skip

_MOST_VISITS = 5e9  # of cells: each cell of the answer takes one pass over the model
_CELLS_A_PASS = 20_000  # that the fixed cost of a pass is worth
_TINY = 1e-12
_MOST_ROWS = 1e15
# The deviation of the interaction of two conditions, over the geometric mean of their effects on the log-odds.
_INTERACTION = 0.25


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.asarray(logit(np.clip(chances, _TINY, 1 - _TINY)))


class _Error(NamedTuple):
    """What one pair says of an answer's log-odds. Each array broadcasts against the answer."""

    shift: np.ndarray  # from the model's to the rows'
    variance: np.ndarray  # of the rows' own


class _Question:
    def __init__(
        self, model: CompiledModel, members: Sequence[int], evidence: Evidence, answer: np.ndarray, level: float
    ) -> None:
        if model.record.privacy:
            raise CliquewiseError("A private model has no intervals: they would leave out its noise.")
        has_fitted_arrows = model.arrows is not None and model.record.assess
        if model.record.rows is None or (model.network.factor_set and not has_fitted_arrows):
            raise CliquewiseError(
                "An interval needs a model whose tables were counted from rows, and this one has none."
            )
        self._rows = model.record.rows
        self._assessment = model.record.assessment or Assessment()
        self._model = model
        self._members = list(members)
        self._evidence = evidence
        self._answer = answer
        self._level = level
        self._engine = model.network.whole
        given = {variable: logs for variable, logs in evidence.likelihoods.items() if variable not in members}
        # A pair's table is already of those who were asked, so a filter that is only implied adds no error to it.
        stated = {variable: logs for variable, logs in given.items() if variable not in evidence.implied}
        self._conditions = {variable: np.exp(logs - logs.max()) for variable, logs in (stated or given).items()}

    def _spread(self, values: np.ndarray, *scope: int) -> np.ndarray:
        """A table over some of the members, to broadcast against the answer."""
        return aligned_to(values, scope, self._members)

    def _allowed(self, member: int) -> np.ndarray:
        """How far the evidence on a target itself allows each of its states."""
        logs = self._evidence.likelihoods.get(member, np.zeros(self._model.cards[member]))
        return np.asarray(np.exp(logs - logs.max()))

    def allowed_cells(self) -> np.ndarray:
        """Of the answer: those that the evidence does not rule out."""
        each = [self._spread(self._allowed(member) > 0, member) for member in self._members]
        return np.asarray(np.all(np.broadcast_arrays(*each), axis=0))

    def _seen(self, variable: int) -> float:
        return self._assessment.seen[variable] if self._assessment.seen else 1.0

    @cached_property
    def _degrees(self) -> int:
        """Of freedom, in a survey: those of the condition whose rows lie in the fewest clusters."""
        by_state = self._assessment.state_degrees
        conditions = self._conditions.items() if by_state else ()
        of_groups = [int(np.max(by_state[other] * (kept > 0))) for other, kept in conditions]
        return min([self._assessment.degrees, *of_groups])

    def _efficiency(self, member: int) -> np.ndarray:
        """For each state: what a row is worth toward its proportion, under a survey's design."""
        assessment = self._assessment
        if not assessment.state_rows:
            return np.ones(self._model.cards[member])
        quantile = (1 + self._level) / 2
        few_clusters = (ndtri(quantile) / stdtrit(max(self._degrees, 1), quantile)) ** 2
        return np.asarray(np.array(assessment.state_rows[member]) * few_clusters / (self._seen(member) * self._rows))

    @cached_property
    def _sample_sizes(self) -> np.ndarray:
        """For each cell of the answer: the rows of the sample, less those lost to gaps and to a survey's design."""
        efficiencies = np.broadcast_arrays(*(self._spread(self._efficiency(each), each) for each in self._members))
        known = min(map(self._seen, self._evidence.likelihoods), default=1.0)
        known *= np.prod([self._seen(member) for member in self._members])
        return np.asarray(self._rows * known * np.min(efficiencies, axis=0))

    def _only(self, member: int, state: int) -> np.ndarray:
        return logarithm(np.arange(self._model.cards[member]) == state)

    def resting_rows(self) -> np.ndarray:
        """For each cell of the answer, the rows whose plain proportion would vary as much as it does."""
        if self.is_measured and len(self._members) == len(self._conditions) == 1:
            return np.full(self._answer.shape, _MOST_ROWS)  # the pair's own table will give fewer
        engine = self._engine
        given = engine.given(self._evidence.likelihoods)
        lengths = row_lengths(self._model.cards, self._model.tree)
        starts = np.cumsum(lengths) - lengths
        shares = np.add.reduceat(engine.clique_marginals, starts)
        tables = np.maximum(np.exp(engine.forest.log_table), 1e-300)
        rows = np.full(self._answer.shape, np.inf)
        for cell in np.ndindex(*rows.shape):
            chance = self._answer[cell]
            if _TINY < chance < 1 - _TINY:
                states = {member: self._only(member, state) for member, state in zip(self._members, cell)}
                slopes = given.given(states).clique_marginals - given.clique_marginals
                spreads = np.add.reduceat(slopes**2 / tables, starts) - np.add.reduceat(slopes, starts) ** 2
                variance = (spreads / (self._sample_sizes[cell] * shares + 1)).sum()
                rows[cell] = (1 - chance) / max(chance * variance, 1e-300) - 1
        known = np.isfinite(rows)
        if known.any():  # a cell that no row has rests on the rows of the others
            rows[~known] = np.median(rows[known])
        else:
            rows[...] = self._sample_sizes.min() * np.exp(engine.log_evidence(self._evidence.likelihoods))
        return rows

    @cached_property
    def _stored(self) -> dict[tuple[int, int], tuple[float, ...]]:
        return {table.pair: table.counts for table in self._assessment.pair_tables}

    def _counts(self, a: int, b: int) -> np.ndarray | None:
        """The rows' table of a pair, if it was kept."""
        cards = self._model.cards
        counts = self._stored.get((min(a, b), max(a, b)))
        if counts is None:
            return None
        return np.reshape(counts, (cards[a], cards[b])) if a < b else np.reshape(counts, (cards[b], cards[a])).T

    def _error(self, modelled: np.ndarray, counts: np.ndarray | None, rows: float, scope: Sequence[int]) -> _Error:
        """Of probabilities over some members. With no `counts` of them, so many `rows` would have given some."""
        modelled = np.clip(modelled, _TINY, 1 - _TINY)
        observed = modelled
        if counts is None:
            rows /= self._assessment.pair_dispersion
        else:
            rows = float(counts.sum())
            if rows:
                observed = counts / rows
        efficiency = np.min(np.broadcast_arrays(*np.ix_(*map(self._efficiency, scope))), axis=0)
        shift = _log_odds(observed) - _log_odds(modelled)
        variance = 1 / np.maximum(rows * efficiency * modelled * (1 - modelled), 1e-300)
        if len(scope) < len(self._members):  # a cell of a larger table moves in proportion to its margin
            shift = np.log(np.maximum(observed, _TINY) / modelled)
            variance = variance * (1 - modelled) ** 2
        return _Error(self._spread(shift, *scope), self._spread(variance, *scope))

    def _among_asked(self, *variables: int) -> ForestEngine:
        """The model of those to whom all the variables apply, who are the rows that their table was counted in."""
        asked = among_asked(self._model, NO_EVIDENCE, variables) or NO_EVIDENCE
        return self._engine.given(asked.likelihoods)

    def _prior(self, variable: int) -> np.ndarray:
        return joint_table(self._among_asked(variable), [variable])

    def _with_conditions(self, member: int, others: Sequence[int]) -> dict[int, np.ndarray]:
        """For each of some conditions with the same skip rules, its probability with each of the member's states."""
        engine = self._among_asked(member, *others)
        conditions = {other: self._conditions[other] for other in others}
        if len(others) <= self._model.cards[member]:  # a pass for each condition, or one for each state
            joints = {}
            for other, kept in conditions.items():
                chance = joint_table(engine, [other]) @ kept
                joints[other] = chance * engine.marginals({other: logarithm(kept)})[engine.slots(member)]
            return joints
        joint = np.zeros((self._model.cards[member], sum(self._model.cards)))
        for state, chance in enumerate(joint_table(engine, [member])):
            if chance > 0:
                joint[state] = chance * engine.marginals({member: self._only(member, state)})
        return {other: joint[:, engine.slots(other)] @ kept for other, kept in conditions.items()}

    @cached_property
    def _given_each(self) -> dict[int, dict[int, np.ndarray]]:
        """For each member and condition: the probability of the condition with each state that is allowed."""
        by_rules: dict[tuple[Skip, ...], list[int]] = {}
        for other in self._conditions:
            by_rules.setdefault(self._model.variables[other].skips, []).append(other)
        return {
            member: {
                other: joint * self._allowed(member)
                for others in by_rules.values()
                for other, joint in self._with_conditions(member, others).items()
            }
            for member in self._members
        }

    def pair_errors(self) -> Iterator[_Error]:
        """Of each target with each condition, and of each two targets."""
        for member in self._members:
            for other, joint in self._given_each[member].items():
                counts = self._counts(member, other)
                rows = self._rows * joint.sum() * self._seen(member) * self._seen(other)
                in_group = None if counts is None else counts @ self._conditions[other] * self._allowed(member)
                yield self._error(joint / max(joint.sum(), 1e-300), in_group, rows, [member])
        for a, b in combinations(self._members, 2):
            allowed = np.outer(self._allowed(a), self._allowed(b))
            joint = joint_table(self._among_asked(a, b), (a, b)) * allowed
            counts = self._counts(a, b)
            rows = self._rows * joint.sum() * self._seen(a) * self._seen(b)
            yield self._error(joint / joint.sum(), None if counts is None else counts * allowed, rows, [a, b])

    def interaction_variance(self) -> np.ndarray:
        """Of the log-odds, from each two of the three conditions that sway each target most."""
        variance = np.zeros(self._answer.shape)
        for member in self._members if len(self._conditions) > 1 else ():
            shares = self._prior(member) * self._allowed(member)
            prior = _log_odds(shares / shares.sum())
            effects = [
                _log_odds(joint / max(joint.sum(), 1e-300)) - prior for joint in self._given_each[member].values()
            ]
            strongest = np.sort(np.abs(effects), axis=0)[-3:]
            products = np.sum([a * b for a, b in combinations(strongest, 2)], axis=0)
            variance += self._spread(_INTERACTION**2 * products, member)
        return variance

    def _shift_inside_bin(self, variable: int, bins: Bins, state: int) -> np.ndarray:
        """How far the trend from this bin to the next would move the log-odds, at the number's place in the bin."""
        shares = joint_table(self._engine, [variable])[: len(bins)]
        shares = shares / shares.sum()
        low, high = self._evidence.ranges[variable]
        inside = (bins.below(state, low, inclusive=False) + bins.below(state, high, inclusive=True)) / 2
        half_row = min(0.5 / self._rows, 0.25)
        score = ndtri(np.clip(shares[:state].sum() + inside * shares[state], half_row, 1 - half_row))
        scores = ndtri(np.clip(np.cumsum(shares) - shares / 2, _TINY, 1 - _TINY))
        beside = state + 1 if score > scores[state] else state - 1
        if not 0 <= beside < len(bins):  # in an outer bin the trend is carried on
            beside = 2 * state - beside

        others = {other: logs for other, logs in self._evidence.likelihoods.items() if other != variable}
        table = joint_table(self._engine.given(others), [variable, *self._members])[beside]
        if not table.any() or scores[beside] == scores[state]:
            return np.zeros(self._answer.shape)
        rise = _log_odds(table / table.sum()) - _log_odds(self._answer)
        return np.asarray(rise * (score - scores[state]) / (scores[beside] - scores[state]))

    def shifts_inside_bins(self) -> Iterator[np.ndarray]:
        """For each condition that is a number, known more closely than its bin."""
        for variable in self._evidence.ranges.keys() & self._conditions.keys():
            bins = self._model.variables[variable].bins
            states = np.flatnonzero(self._conditions[variable])
            if bins is not None and len(bins) > 1 and states.size == 1:
                yield self._shift_inside_bin(variable, bins, int(states[0]))

    @property
    def is_measured(self) -> bool:
        """Whether the model's error was. Files of format versions 1 and 2 do not have it."""
        return self._assessment.pair_dispersion > 0


def _total_shift(errors: Sequence[_Error], sign: int, shape: tuple[int, ...]) -> np.ndarray:
    """The square of how far the pairs together may move the answer, up or down."""
    largest = np.zeros(shape)
    beyond_chance = np.zeros(shape)
    for shift, variance in errors:
        square = np.maximum(sign * shift, 0) ** 2
        largest = np.maximum(largest, square)
        beyond_chance += np.maximum(square - variance, 0)
    return np.maximum(largest, beyond_chance)


def answer_interval(
    model: CompiledModel, members: Sequence[int], evidence: Evidence, answer: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends for each cell of an answer."""
    question = _Question(model, members, evidence, answer, level)
    if answer.size * max(model.cells, _CELLS_A_PASS) > _MOST_VISITS:
        raise TooLargeError(f"Intervals for {answer.size:,} cells would take too long. Ask about fewer variables.")
    if set(members).isdisjoint(evidence.unobserved(len(model.cards))):
        return answer, answer

    rows = question.resting_rows()
    shifted = {-1: answer, 1: answer}
    if question.is_measured:
        errors = list(question.pair_errors())
        spread = np.clip(answer * (1 - answer), _TINY, None)
        for error in errors:
            rows = np.minimum(rows, 1 / (spread * error.variance))
        inside_bins = list(question.shifts_inside_bins())
        interaction = ndtri((1 + level) / 2) ** 2 * question.interaction_variance()
        for sign in shifted:
            square = _total_shift(errors, sign, answer.shape) + interaction
            square += sum(np.maximum(sign * shift, 0) ** 2 for shift in inside_bins)
            shifted[sign] = expit(_log_odds(answer) + sign * np.sqrt(square))
    rows = np.clip(rows, 0, _MOST_ROWS)
    low = betaincinv(shifted[-1] * rows + 0.5, (1 - shifted[-1]).clip(0) * rows + 0.5, (1 - level) / 2)
    high = betaincinv(shifted[1] * rows + 0.5, (1 - shifted[1]).clip(0) * rows + 0.5, (1 + level) / 2)
    if question.is_measured:  # as Jeffreys' interval does where no row, or every row, has the state
        low[shifted[-1] * rows < 1e-3] = 0
        high[(1 - shifted[1]) * rows < 1e-3] = 1
    return np.minimum(low, answer), np.maximum(high * question.allowed_cells(), answer)
