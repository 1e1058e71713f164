"""Settle the links between labels by their counts, and add those that only an interaction shows.

The features' correlations take a label's dependence on its neighbours to be linear. Where it is not, they invent
links and miss some. A test inside the strata of the neighbours assumes nothing.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.ranks import has_trend
from cliquewise.model.variable import Variable
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.progress import progress
from cliquewise.search.graph.count_tests import CountTests, Question
from cliquewise.search.graph.prior import evidence_of, probability_of, setting_of, update_prior
from cliquewise.search.graph.sampler import Fixed, Proposal
from cliquewise.search.triples import HiddenTriple

_MOST_ROUNDS = 12
_MOST_FLIPS = 3  # of one pair: the tests sum to no score, so they could go round in a circle
_CONTENDER = 0.01  # the least probability by the features at which an unlinked pair is tested
_MOST_SPOUSES = 5000  # unlinked pairs with a common neighbour that are tested, those of small neighbourhoods first
_INTERACTING = 0.1  # the prior share of links whose association changes with a third variable
_LEAST_INFORMATION = 0.25  # of the other end's: with less, an end's neighbours all but fix it, and its test is blind
_LEAST_SYNERGY = 0.2  # of a hidden triple's, that must outlast the conditions: an echo keeps less
_VARIABLES_TO_SEARCH = 64  # for the paths between a pair
_MOST_NEIGHBOURS = 12  # of a variable that is no hub
_MOST_MODIFIERS = 3
_RETESTS = 2  # of each pair, on average, in a table that has more than...
_FEW_PAIRS = 2000
_LEAST_EFFICIENCY = 0.3  # of a real trend's gain, that an exact test of the table would show
_LEEWAY = 1.5  # log-odds by which the counts may differ from the features by chance, which have seen more graphs
_SURE = 0.95  # where the features are, and the counts are not, chance is not the cause
_RIVALRY = 0.3  # two pairs with one end in common wait for each other if their other ends go together this much


class _Evidence(NamedTuple):
    """The tests of a pair, averaged over its ends."""

    exact: bool  # the conditions say all that the neighbours do
    gain: float  # of a common association
    freedom: float
    common: float  # its log Bayes factor
    change_gain: float
    change: float
    modifiers: float
    rows_kept: float  # the share of the pair's rows that have its conditions too


class Verdict(NamedTuple):
    """What the counts say of a pair, given the graph."""

    log_odds: float
    gain: float
    by_interaction: bool


_NO_VERDICT = Verdict(0.0, 0.0, False)


class Confirmation:
    """A local search from the proposal. Each round tests a batch of pairs, so that a database is asked seldom."""

    def __init__(
        self,
        proposal: Proposal,
        tests: CountTests,
        variables: Sequence[Variable],
        triples: Sequence[HiddenTriple],
        fixed: Fixed,
        widths: np.ndarray | None,
    ) -> None:
        """`widths` is each variable's number of features; None where none were consulted, and the counts are alone."""
        self._tests = tests
        self._prior = proposal.prior
        self._alone = widths is None
        # A variable that needed a curve for every other level has no trend to speak of, and is as good as a label.
        self._labels = [
            not has_trend(variable) or (variable.bins is None and width > 1 and 2 * width >= len(variable.states))
            for variable, width in zip(variables, [0] * len(variables) if widths is None else widths.tolist())
        ]
        self._discrete = [variable.bins is None for variable in variables]
        self._required = fixed.required
        self._fixed = fixed.required | fixed.forbidden
        self._proposed = proposal.links()
        self._probabilities = proposal.by_pair(proposal.probabilities)
        self._associations: dict[int, dict[int, float]] = defaultdict(dict)
        for (a, b), association in proposal.by_pair(proposal.associations.round(6)).items():
            self._associations[a][b] = association
            self._associations[b][a] = association
        self._triples: dict[Edge, HiddenTriple] = {}
        for triple in triples:
            for a, b in combinations(triple.members, 2):
                self._triples.setdefault((a, b), triple)
        contenders = (pair for pair in self._probabilities if self._alone or self._probabilities[pair] >= _CONTENDER)
        self._candidates = {
            pair for pair in contenders if self._alone or self._is_discrete(pair)
        } | self._triples.keys()
        self._neighbours: list[set[int]] = [set() for _ in self._labels]
        for pair in self._proposed.keys() | self._required:
            self._flip(pair)
        self._flips: Counter[Edge] = Counter()
        self.verdicts: dict[Edge, Verdict] = {}

    def _counts_decide(self, pair: Edge) -> bool:
        return self._alone or (self._labels[pair[0]] and self._labels[pair[1]])

    def _is_discrete(self, pair: Edge) -> bool:
        return self._discrete[pair[0]] and self._discrete[pair[1]]

    def _linked(self, pair: Edge) -> bool:
        return pair[1] in self._neighbours[pair[0]]

    def _flip(self, pair: Edge) -> None:
        self._neighbours[pair[0]] ^= {pair[1]}
        self._neighbours[pair[1]] ^= {pair[0]}

    def _spouses(self) -> set[Edge]:
        """Pairs with a common neighbour. Two causes of it can have no correlation at all."""
        spouses: set[Edge] = set()
        for neighbours in sorted(self._neighbours, key=len):
            discrete = sorted(each for each in neighbours if self._discrete[each])
            if len(spouses) + math.comb(len(discrete), 2) > _MOST_SPOUSES:
                break
            spouses.update(combinations(discrete, 2))
        return spouses

    def _separator(self, variable: int, other: int) -> set[int]:
        """The variable's neighbours by which the other can reach it; all, where a short search cannot tell."""
        neighbours = self._neighbours
        around = neighbours[variable] - {other}
        unreached = set(around)
        visited = {variable, other, *around}
        queue = [other]
        for each in queue:
            beyond = neighbours[each]
            if not unreached or len(queue) + len(beyond) > _VARIABLES_TO_SEARCH:
                return around
            if len(beyond) > 1 or each == other:  # a leaf leads only back
                unreached -= beyond
                new = beyond - visited
                visited |= new
                queue += sorted(new)
        return around - unreached

    def _question(self, pair: Edge, variable: int, other: int) -> tuple[Question, bool]:
        """The pair given one end's neighbours, those that bear on both ends first; and whether all of them fit."""
        common = self._neighbours[variable] & self._neighbours[other]
        is_hub = len(self._neighbours[variable]) > _MOST_NEIGHBOURS
        between = common if is_hub else self._separator(variable, other)
        if not between and pair not in self._triples:
            return Question(pair, ()), not is_hub
        near = self._associations[variable]
        far = self._associations[other]
        wanted = sorted(between, key=lambda each: (-min(near.get(each, 0), far.get(each, 0)), each))
        if pair in self._triples:
            (third,) = set(self._triples[pair].members).difference(pair)
            wanted = [third, *(each for each in wanted if each != third)]
            common.add(third)
        conditions, exact = self._tests.conditions(variable, other, wanted)
        modifiers = [each for each in conditions if each in common][:_MOST_MODIFIERS]
        return Question((*sorted(conditions), *pair), tuple(sorted(modifiers))), exact and not is_hub

    def _is_testable(self, pair: Edge) -> bool:
        """Between two hubs, the few conditions that a table holds would say less than the features, which had all."""
        fewer = min(len(self._neighbours[pair[0]]), len(self._neighbours[pair[1]]))
        return self._alone or fewer <= _MOST_NEIGHBOURS or pair in self._triples

    def _judge(self, pairs: Sequence[Edge]) -> None:
        """Test each pair from both ends. Arrays here have a row for each pair and a column for each end."""
        questions = {
            pair: [self._question(pair, *ends) for ends in (pair, pair[::-1])]
            for pair in filter(self._is_testable, pairs)
        }
        # With no exact test, the counts can only doubt a link of labels, or find a hidden triple's.
        tested = [
            pair
            for pair, sides in questions.items()
            if any(exact for _, exact in sides)
            or (self._counts_decide(pair) and (self._alone or pair in self._proposed or self._linked(pair)))
            or pair in self._triples
        ]
        self.verdicts.update(dict.fromkeys(pairs, _NO_VERDICT))
        if not tested:
            return
        asked = [side for pair in tested for side in questions[pair]]
        answers = self._tests.ask([question for question, _ in asked])
        exact = np.array([whole for _, whole in asked]).reshape(-1, 2)
        information = answers.information.reshape(-1, 2)
        # An exact test is believed over one that is not, unless it is blind.
        exact &= information >= _LEAST_INFORMATION * information[:, ::-1]
        weights = np.where(exact.any(axis=1, keepdims=True), exact, True).astype(float)
        weights /= weights.sum(axis=1, keepdims=True)

        def mean(figures: np.ndarray) -> list[float]:
            return list((figures.reshape(-1, 2) * weights).sum(axis=1).tolist())

        evidence = map(
            _Evidence,
            np.asarray(exact.any(axis=1)).tolist(),
            mean(answers.gain),
            mean(answers.freedom),
            mean(evidence_of(answers.gain, answers.freedom, self._prior)),
            mean(answers.change_gain),
            mean(evidence_of(answers.change_gain, answers.change_freedom, self._prior)),
            mean(np.array([len(question.modifiers) for question, _ in asked])),
            mean(np.array([self._tests.rows_kept(question.members[:-2]) for question, _ in asked])),
        )
        self.verdicts.update(zip(tested, map(self._verdict, tested, evidence)))

    def _interaction(self, pair: Edge, evidence: _Evidence, exact: bool) -> float:
        """The log Bayes factor for a link whose association changes with a third variable."""
        triple = self._triples.get(pair)
        # Without exact conditions, what is left of a confounder can pass for a small interaction.
        least = 0.0 if exact else max(evidence.gain, _LEAST_SYNERGY * triple.synergy if triple else 0.0)
        if evidence.change_gain <= least:
            return -math.inf
        choices = len(self._labels) if triple else max(evidence.modifiers, 1)
        return evidence.change + math.log(_INTERACTING / choices)

    def _verdict(self, pair: Edge, evidence: _Evidence) -> Verdict:
        """Between labels the counts decide. They overrule a trend only where it plainly is not there."""
        exact = evidence.exact and self._counts_decide(pair)
        interaction = self._interaction(pair, evidence, exact)
        common = -math.inf
        if pair in self._proposed and not self._counts_decide(pair):
            # A table spends many parameters, so it can miss a weak trend.
            most = evidence.gain - evidence.freedom / 2 + math.sqrt(2 * evidence.freedom)
            refuted = (
                evidence.exact
                and self._is_discrete(pair)
                and most < _LEAST_EFFICIENCY * evidence.rows_kept * self._proposed[pair]
            )
            common = evidence.common if refuted else math.inf
        elif exact or self._alone or pair in self._proposed:
            common = evidence.common
        by_interaction = interaction > max(evidence.common, 0)
        total = float(np.logaddexp(common, interaction + max(common, 0) if exact else interaction))
        log_odds = total + self._prior.log_odds[setting_of(self._neighbours, *pair)]
        if not self._alone and self._probabilities.get(pair, 0) < _SURE:
            log_odds += _LEEWAY if pair in self._proposed else -_LEEWAY
        return Verdict(float(log_odds), evidence.gain + evidence.change_gain * by_interaction, by_interaction)

    def _wanted(self, pair: Edge) -> bool:
        verdict = self.verdicts[pair]
        return self._linked(pair) if verdict is _NO_VERDICT else verdict.log_odds > 0

    def _are_rivals(self, pair: Edge, flipped: dict[int, list[int]]) -> bool:
        """Whether a flip of this round may have changed what the counts say of this pair."""
        for variable, other in (pair, pair[::-1]):
            far = self._associations[other]
            least = _RIVALRY * far.get(variable, 0)
            if any(far.get(each, 0) >= least for each in flipped[variable]):
                return True
        return False

    def _flip_the_clearest(self, pairs: Iterable[Edge]) -> set[int]:
        """Flip the pairs that the counts contradict, except where two may stand for one. Returns their ends."""
        wrong = [pair for pair in pairs if self._wanted(pair) != self._linked(pair) and self._flips[pair] < _MOST_FLIPS]
        wrong.sort(key=lambda pair: (-round(abs(self.verdicts[pair].log_odds), 6), pair))
        flipped: dict[int, list[int]] = defaultdict(list)
        for pair in wrong:
            if not self._are_rivals(pair, flipped):
                self._flip(pair)
                self._flips[pair] += 1
                flipped[pair[0]].append(pair[1])
                flipped[pair[1]].append(pair[0])
        return {variable for variable, others in flipped.items() if others}

    def run(self, deadline: Deadline) -> None:
        """Test and flip until the tests agree with the graph."""
        changed: set[int] = set()
        tests_left = (1 + _RETESTS) * max(len(self._candidates), _FEW_PAIRS)
        with progress("Testing links by their counts") as show:
            for number in range(1, _MOST_ROUNDS + 1):
                self._candidates |= self._spouses()
                self._candidates -= self._fixed
                stale = [pair for pair in self._candidates if pair not in self.verdicts or not changed.isdisjoint(pair)]
                if not stale or tests_left <= 0:
                    return
                tests_left -= len(stale)
                self._judge(sorted(stale))
                defer_interrupts()
                changed = self._flip_the_clearest(stale)
                show(f"round {number}")
                if self._alone:
                    strengths = self._prior.strengths.size
                    links = sum(map(len, self._neighbours)) / 2
                    update_prior(self._prior, np.full(strengths, links / strengths), len(self._labels))
                if changed and deadline.passed():
                    policy.give_up("The search was cut short, so some links were not tested again.")
                    return

    def links(self) -> dict[Edge, float]:
        """Each link of the graph, and what it gains in nats."""
        links = [(a, b) for a, neighbours in enumerate(self._neighbours) for b in sorted(neighbours) if a < b]
        gains = {pair: verdict.gain for pair, verdict in self.verdicts.items()} | self._proposed
        return {link: gains.get(link, 0.0) for link in links}

    def probabilities(self) -> dict[Edge, float]:
        """Of each pair that was considered. The counts can only doubt a proposed link, and only back another."""
        probabilities = self._probabilities | dict.fromkeys(self._required, 1.0)
        by_counts = probability_of(np.array([verdict.log_odds for verdict in self.verdicts.values()]))
        for (pair, verdict), probability in zip(self.verdicts.items(), by_counts.tolist()):
            linked = self._linked(pair)
            if verdict is _NO_VERDICT and linked == (pair in self._proposed):
                continue
            if (probability >= 0.5) != linked:  # the search ended before this was settled
                probability = 0.5 if linked else 0.49
            if pair in self._proposed:
                probabilities[pair] = min(probabilities[pair], probability)
            else:
                probabilities[pair] = max(probabilities.get(pair, 0.0), probability)
        return probabilities

    def interactions(self, links: Collection[Edge]) -> list[tuple[int, int, int]]:
        """The hidden triples that these links hold, and that one of them needs."""
        triples = dict.fromkeys(
            triple.members
            for pair, triple in self._triples.items()
            if pair in self.verdicts and self.verdicts[pair].by_interaction
        )
        return [(a, b, c) for a, b, c in triples if all(pair in links for pair in combinations((a, b, c), 2))]
