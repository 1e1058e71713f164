"""The scores and their registry. The command reads this for its help, so the work is imported only when it runs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from cliquewise.runtime import policy
from cliquewise.runtime.options import Options, option, positive_number

if TYPE_CHECKING:
    from cliquewise.data.dataset import Dataset
    from cliquewise.kernels.rules import Rule
    from cliquewise.scoring.objective import Objective

HIERARCHICAL = "hierarchical"
ADDITIVE = "additive"
NOISE_THRESHOLD = 1e-9  # nats a row: below this, a link of an exact distribution is rounding


@dataclass(frozen=True, eq=False)
class Score(Options):
    """Giving an option that a score declares asks for that score."""

    name: ClassVar[str]
    title: ClassVar[str]
    needs_rows: ClassVar[bool] = True
    decomposable: ClassVar[bool] = True  # it gives a value to a whole graph
    dearer_with_rows: ClassVar[bool] = False  # a parameter costs half the logarithm of the rows
    most_cycles: ClassVar[float] = math.inf  # of annealing, without a time limit
    smoothing: float | str | None = None  # that was asked for, or else that the score is made for
    halved: bool = False  # it is given a random half of the rows, and should find there what it would in all

    def objective(self, dataset: Dataset) -> Objective:
        """The score on this data."""
        raise NotImplementedError

    def on_tables(self) -> Score:
        """The score to draw completions under: one whose cliques the rows can fill."""
        return self

    def has_trends(self, dataset: Dataset) -> bool:
        """Whether some link of this data could be judged by a trend."""
        return False

    def _whole_size(self, dataset: Dataset) -> float:
        return dataset.size * (2 if self.halved else 1)

    def _bic_cost(self, dataset: Dataset) -> float:
        return max(math.log(self._whole_size(dataset)), 0.0) / 2

    def _rule(self, dataset: Dataset, parameter_cost: float = 0.0, link_cost: float = 0.0, prior: float = 0.0) -> Rule:
        """The costs as kernels take them. Half of the rows are asked for half the gain, and a little more.

        A link gains its information times the rows, which halves, plus half a nat a parameter by chance, which does
        not. The luckiest of P unrelated pairs gains about ln P in the whole table, and half of that in each half.
        """
        from cliquewise.kernels.rules import Rule

        if not self.halved:
            return Rule(parameter_cost, link_cost, prior)
        link_cost = (link_cost + math.log(_pairs(dataset))) / 2
        if prior:  # BDeu charges for parameters by its prior
            return Rule(0.0, link_cost, prior)
        return Rule(parameter_cost / 2 + 1 / 4, link_cost)

    def _penalised(self, dataset: Dataset, **costs: float) -> Objective:
        from cliquewise.scoring.objective import Objective

        return Objective.of_rule(dataset.source, self._rule(dataset, **costs))


def _pairs(dataset: Dataset) -> int:
    return max(math.comb(len(dataset.variables), 2), 1)


class BIC(Score):
    name = "bic"
    title = "BIC"
    dearer_with_rows = True

    def objective(self, dataset: Dataset) -> Objective:
        return self._penalised(dataset, parameter_cost=self._bic_cost(dataset))


@dataclass(frozen=True, eq=False)
class EBIC(Score):
    name = "ebic"
    title = "Extended BIC"
    dearer_with_rows = True
    most_cycles = policy.DEFAULT_SCORE_CYCLES

    smoothing: float | str | None = ADDITIVE
    trends: bool = True

    def objective(self, dataset: Dataset) -> Objective:
        from cliquewise.scoring.ebic import ebic_objective
        from cliquewise.scoring.features import find_trends

        parameter_cost = self._bic_cost(dataset)
        heavy = dataset.unevenness  # a heavy row in a rare cell counts as several rows that agree

        def rule_for(links: int) -> Rule:
            price = max(math.log(_pairs(dataset) / (links + 1)), 0.0)
            return self._rule(dataset, parameter_cost, heavy * price + (heavy - 1) * parameter_cost)

        dearest = rule_for(0)
        trends = find_trends(dataset, dearest.parameter_cost, dearest.link_cost) if self.trends else None
        return ebic_objective(dataset, rule_for, trends)

    def on_tables(self) -> Score:
        return replace(self, trends=False)

    def has_trends(self, dataset: Dataset) -> bool:
        from cliquewise.data.ranks import has_trend

        return self.trends and any(map(has_trend, dataset.variables))


class AIC(Score):
    name = "aic"
    title = "AIC"

    def objective(self, dataset: Dataset) -> Objective:
        return self._penalised(dataset, parameter_cost=1.0)


class BDeu(Score):
    name = "bdeu"
    title = "BDeu"

    def objective(self, dataset: Dataset) -> Objective:
        size = self.smoothing if isinstance(self.smoothing, int | float) else None
        return self._penalised(dataset, prior=float(size or 1))


@dataclass(frozen=True, eq=False)
class GTest(Score):
    name = "g-test"
    title = "Log-likelihood"
    decomposable = False

    alpha: float | None = option(
        "For g-test: the chance of any false link; 0.05 by default.",
        typed=float,
        check=partial(positive_number, below=1),
    )

    def objective(self, dataset: Dataset) -> Objective:
        from cliquewise.kernels.rules import LIKELIHOOD
        from cliquewise.scoring.significance import Significance

        return Significance.of_rule(dataset.source, LIKELIHOOD, level=(self.alpha or 0.05) / _pairs(dataset))


@dataclass(frozen=True, eq=False)
class Entropy(Score):
    name = "entropy"
    title = "Negative entropy"
    needs_rows = False

    threshold: float | None = option(
        "For entropy: the least information, in nats, that earns a link.", typed=float, check=positive_number
    )

    def objective(self, dataset: Dataset) -> Objective:
        from cliquewise.scoring.objective import Threshold

        link_cost = (self.threshold or NOISE_THRESHOLD) * self._whole_size(dataset)
        if self.halved:  # its parameters then have a cost too
            return self._penalised(dataset, link_cost=link_cost)
        return Threshold.of_rule(dataset.source, self._rule(dataset, link_cost=link_cost))


@dataclass(frozen=True, eq=False)
class Predictive(Score):
    """Shrunk parameters cost less than the one nat each of AIC; a link costs more, as it is picked from among many."""

    name = "predictive"
    title = "Predictive score"

    smoothing: float | str | None = HIERARCHICAL
    penalty: float = 0.6

    def objective(self, dataset: Dataset) -> Objective:
        return self._penalised(dataset, parameter_cost=self.penalty, link_cost=2.0)


SCORES: dict[str, type[Score]] = {score.name: score for score in (EBIC, BIC, AIC, BDeu, GTest, Entropy, Predictive)}
