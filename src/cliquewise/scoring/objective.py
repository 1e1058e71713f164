"""A score on one set of data: what a learner climbs. Values are in nats for the whole sample."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cliquewise.data.rows import RowSource
from cliquewise.data.source import Source
from cliquewise.data.sparse import SparseSource
from cliquewise.kernels.rules import LIKELIHOOD, Rule
from cliquewise.scoring.rehearsal import RehearsingScorer
from cliquewise.scoring.row_scorer import RowScorer
from cliquewise.scoring.scorer import Scorer, TableScorer
from cliquewise.scoring.sparse_scorer import SparseScorer

_TIE = 1e-12  # nats a row: gains that differ by less differ only by rounding

# How a rule is best applied to each kind of source.
SCORERS: dict[type, Callable[[Any, Rule], Scorer]] = {
    RowSource: RowScorer,
    SparseSource: SparseScorer,
    Source: TableScorer,
}


def rule_scorer(source: Source, rule: Rule = LIKELIHOOD) -> Scorer:
    """The fastest scorer that applies the rule to this kind of source."""
    kind = next(kind for kind in type(source).__mro__ if kind in SCORERS)
    return SCORERS[kind](source, rule)


@dataclass(frozen=True, eq=False)
class Objective:
    """A penalised likelihood: a move is made if it raises the score."""

    scorer: Scorer
    likelihood: Scorer  # for the trace, and for tests of interactions
    ceiling: Callable[[], float] = lambda: math.inf  # no graph gains more
    rule: Rule | None = None  # by which tables are scored

    decomposable = True

    @classmethod
    def of_rule(cls, source: Source, rule: Rule, **details: Any) -> Self:
        """The objective that scores the source's tables by the rule."""
        likelihood = rule_scorer(source)
        scorer = likelihood if rule == LIKELIHOOD else rule_scorer(source, rule)

        def ceiling() -> float:
            """No model is likelier than the table itself, and no score is above the likelihood."""
            entropy = source.joint_entropy()
            if entropy is None:
                return math.inf
            # Every graph pays at least the costs of the empty one, but the same is not true of BDeu's.
            baseline = scorer if rule.prior else likelihood
            return -source.total * entropy - float(baseline.singles.sum())

        if source.remote:
            scorer = RehearsingScorer(scorer, rule, source.cards - 1, source.cards)
            likelihood = scorer if rule == LIKELIHOOD else likelihood
        return cls(scorer, likelihood, ceiling, rule, **details)

    @property
    def reported(self) -> Scorer:
        """The scorer whose values users see."""
        return self.scorer

    @property
    def scale(self) -> float:
        """What a value is divided by when it is reported."""
        return 1.0

    @property
    def unreported_link_cost(self) -> float:
        """What each link costs in the search, but not in the reported score."""
        return 0.0

    @property
    def step_cost(self) -> float:
        """The cost of a link that is asked only once of a step that adds several."""
        return self.rule.link_cost if self.rule else 0.0

    @property
    def free_parameters(self) -> np.ndarray:
        """Each variable's factor in the parameters of a pair."""
        return np.asarray(self.scorer.cards - 1)

    @property
    def has_trends(self) -> bool:
        """Whether a clique can cost fewer parameters than its table has."""
        return False

    @property
    def penalised(self) -> bool:
        return self.reported is not self.likelihood

    @property
    def tie(self) -> float:
        return _TIE * self.scorer.total

    @property
    def floor(self) -> float:
        """The least priority at which a move is made."""
        return self.tie

    @property
    def least_gain(self) -> float:
        """No smaller gain reaches the floor, however few its parameters."""
        return self.floor

    def priorities(self, gains: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """What moves are ranked by, given their gains and the parameters that they add."""
        return gains


@dataclass(frozen=True, eq=False)
class Threshold(Objective):
    """The entropy itself, in nats a row, where a link is taken only if it gains a threshold."""

    @property
    def reported(self) -> Scorer:
        return self.likelihood

    @property
    def scale(self) -> float:
        return self.scorer.total

    @property
    def unreported_link_cost(self) -> float:
        return self.step_cost

    @property
    def floor(self) -> float:
        return 0.0


def added_parameters(cards: np.ndarray, links: np.ndarray) -> np.ndarray:
    """(r_a - 1)(r_b - 1) cells(S) for each row (a, b, S...) of a padded batch."""
    states = np.where(links >= 0, cards[links], 1)
    states[:, :2] -= 1
    return np.asarray(states.prod(axis=1))
