"""A score on one set of data: what a learner climbs. Values are in nats for the whole sample."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.rows import RowSource
from cliquewise.data.source import Source
from cliquewise.data.sparse import SparseSource
from cliquewise.kernels.rules import LIKELIHOOD, Rule
from cliquewise.scoring.rehearsal import RehearsingScorer
from cliquewise.scoring.row_scorer import RowScorer
from cliquewise.scoring.scorer import Scorer, TableScorer
from cliquewise.scoring.sparse_scorer import SparseScorer

_TIE = 1e-12

# How a rule is best applied to each kind of source.
SCORERS: dict[type, Callable[[Any, Rule], Scorer]] = {
    RowSource: RowScorer,
    SparseSource: SparseScorer,
    Source: TableScorer,
}


def rule_scorer(source: Source, rule: Rule = LIKELIHOOD) -> Scorer:
    return next(SCORERS[kind] for kind in type(source).__mro__ if kind in SCORERS)(source, rule)


def sample_rule(dataset: Dataset, parameter: float = 0.0, link: float = 0.0, prior: float = 0.0) -> Rule:
    """Half of the rows are asked for half the gain, and a little more for having many pairs to try.

    A link gains its information times the rows, which halves, plus half a nat a parameter by chance, which does not.
    The luckiest of P unrelated pairs gains about ln P in the whole table, and half of that luck is in each half.
    """
    if dataset.half:  # BDeu charges for parameters by its prior
        luck = math.log(max(math.comb(len(dataset.variables), 2), 1))
        parameter, link = 0.0 if prior else parameter / 2 + 1 / 4, (link + luck) / 2
    return Rule(parameter, link, prior)


@dataclass(frozen=True, eq=False)
class Objective:
    scorer: Scorer
    likelihood: Scorer  # for the trace, and for tests of interactions
    link_cost: float = 0.0  # asked once of a step that adds several links
    threshold: float = 0.0  # a cost of each link that steers the search, but is left out of the reported score
    scale: float = 1.0  # what a value is divided by when it is reported
    ceiling: Callable[[], float] = lambda: math.inf  # no graph gains more
    rule: Rule | None = None  # by which tables are scored
    parameters: np.ndarray | None = None  # each variable's factor in a pair's parameters, if not its states less one
    priced: Callable[[int], Objective] | None = None  # the objective, if so many links are thought to exist

    decomposable = True

    @classmethod
    def of_rule(cls, source: Source, rule: Rule, **details: Any) -> Self:
        likelihood = rule_scorer(source)
        scorer = likelihood if rule == LIKELIHOOD else rule_scorer(source, rule)

        def ceiling() -> float:
            """No model is likelier than the table itself, and no score is above the likelihood."""
            # Every graph pays at least the costs of the empty one, but the same is not true of BDeu's.
            empty, entropy = float((scorer if rule.prior else likelihood).singles.sum()), source.joint_entropy()
            return math.inf if entropy is None else -source.total * entropy - empty

        if source.remote:
            scorer = RehearsingScorer(scorer, rule, source.cards - 1, source.cards)
            likelihood = scorer if rule == LIKELIHOOD else likelihood
        return cls(scorer, likelihood, rule.link_cost, ceiling=ceiling, rule=rule, **details)

    @property
    def reported(self) -> Scorer:
        return self.likelihood if self.threshold else self.scorer

    @property
    def penalised(self) -> bool:
        return self.reported is not self.likelihood

    @property
    def tie(self) -> float:
        return _TIE * self.scorer.total

    @property
    def floor(self) -> float:
        """The least that a move must be worth."""
        return 0.0 if self.threshold else self.tie

    @property
    def least_gain(self) -> float:
        """No smaller gain is worth the floor, however few its parameters."""
        return self.floor

    def worth(self, gains: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """What moves are ranked by, given their gains and the parameters that they add."""
        return gains


def added_parameters(cards: np.ndarray, links: np.ndarray) -> np.ndarray:
    """(r_a - 1)(r_b - 1) cells(S) for each row (a, b, S...) of a padded batch."""
    states = np.where(links >= 0, cards[links], 1)
    states[:, :2] -= 1
    return np.asarray(states.prod(axis=1))
