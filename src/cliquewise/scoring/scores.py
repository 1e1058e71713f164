"""The scores and their registry. The command reads this for its help, so the work is imported only when it runs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from cliquewise.runtime.options import Options, option, positive_number

if TYPE_CHECKING:
    from cliquewise.data.dataset import Dataset
    from cliquewise.scoring.objective import Objective

HIERARCHICAL, ADDITIVE = "hierarchical", "additive"
NOISE_THRESHOLD = 1e-9


@dataclass(frozen=True, eq=False)
class Score(Options):
    """Giving an option that a score declares asks for that score."""

    name: ClassVar[str]
    title: ClassVar[str]
    needs_rows: ClassVar[bool] = True
    decomposable: ClassVar[bool] = True  # it gives a value to a whole graph
    dearer_with_rows: ClassVar[bool] = False  # a parameter costs half the logarithm of the rows
    smoothing: float | str | None = None  # that was asked for, or else that the score is made for

    def objective(self, dataset: Dataset) -> Objective:
        raise NotImplementedError

    def on_tables(self) -> Score:
        """The score to draw completions under: one whose cliques the rows can fill."""
        return self

    def has_trends(self, dataset: Dataset) -> bool:
        return False


def _pairs(dataset: Dataset) -> int:
    return max(math.comb(len(dataset.variables), 2), 1)


def _penalised(dataset: Dataset, parameter: float = 0.0, link: float = 0.0, prior: float = 0.0) -> Objective:
    from cliquewise.scoring.objective import Objective, sample_rule

    return Objective.of_rule(dataset.source, sample_rule(dataset, parameter, link, prior))


class BIC(Score):
    name, title, dearer_with_rows = "bic", "BIC", True

    def objective(self, dataset: Dataset) -> Objective:
        return _penalised(dataset, max(math.log(dataset.size * (1 + dataset.half)), 0.0) / 2)


@dataclass(frozen=True, eq=False)
class EBIC(Score):
    name, title, dearer_with_rows = "ebic", "Extended BIC", True

    smoothing: float | str | None = ADDITIVE
    trends: bool = True

    def objective(self, dataset: Dataset) -> Objective:
        from cliquewise.scoring.ebic import ebic_objective

        return ebic_objective(dataset, self.trends)

    def on_tables(self) -> Score:
        return replace(self, trends=False)

    def has_trends(self, dataset: Dataset) -> bool:
        from cliquewise.data.ranks import has_trend

        return self.trends and any(map(has_trend, dataset.variables))


class AIC(Score):
    name, title = "aic", "AIC"

    def objective(self, dataset: Dataset) -> Objective:
        return _penalised(dataset, 1.0)


class BDeu(Score):
    name, title = "bdeu", "BDeu"

    def objective(self, dataset: Dataset) -> Objective:
        size = self.smoothing if isinstance(self.smoothing, int | float) else None
        return _penalised(dataset, prior=float(size or 1))


@dataclass(frozen=True, eq=False)
class GTest(Score):
    name, title, decomposable = "g-test", "Log-likelihood", False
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
    name, title, needs_rows = "entropy", "Negative entropy", False
    threshold: float | None = option(
        "For entropy: the least information, in nats, that earns a link.", typed=float, check=positive_number
    )

    def objective(self, dataset: Dataset) -> Objective:
        objective = _penalised(dataset, link=(self.threshold or NOISE_THRESHOLD) * dataset.size * (1 + dataset.half))
        return replace(objective, threshold=0.0 if dataset.half else objective.link_cost, scale=dataset.size)


@dataclass(frozen=True, eq=False)
class Predictive(Score):
    """Shrunk parameters cost less than the one nat each of AIC; a link costs more, as it is picked from among many."""

    name, title = "predictive", "Predictive score"
    smoothing: float | str | None = HIERARCHICAL
    penalty: float = 0.6

    def objective(self, dataset: Dataset) -> Objective:
        return _penalised(dataset, self.penalty, 2.0)


SCORES: dict[str, type[Score]] = {score.name: score for score in (EBIC, BIC, AIC, BDeu, GTest, Entropy, Predictive)}
