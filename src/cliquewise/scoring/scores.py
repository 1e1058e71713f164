"""The scores and their registry. The command reads this for its help, so the work is imported only when it runs."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from cliquewise.runtime.options import Options, option, positive_number

if TYPE_CHECKING:
    from cliquewise.data.dataset import Dataset
    from cliquewise.scoring.objective import Objective

HIERARCHICAL = "hierarchical"
NOISE_THRESHOLD = 1e-9


@dataclass(frozen=True, eq=False)
class Score(Options):
    """Giving an option that a score declares asks for that score."""

    name: ClassVar[str]
    title: ClassVar[str]
    needs_rows: ClassVar[bool] = True
    decomposable: ClassVar[bool] = True  # it gives a value to a whole graph
    smoothing: float | str | None = None  # that was asked for, or else that the score is made for

    def objective(self, dataset: "Dataset") -> "Objective":
        raise NotImplementedError


def _pairs(dataset: "Dataset") -> int:
    return max(math.comb(len(dataset.variables), 2), 1)


def _penalised(dataset: "Dataset", parameter: float = 0.0, link: float = 0.0, prior: float = 0.0) -> "Objective":
    """Half of the rows are asked for half the gain, and a little more for having many pairs to try.

    A link gains its information times the rows, which halves, plus half a nat a parameter by chance, which does not.
    The luckiest of P unrelated pairs gains about ln P in the whole table, and half of that luck is in each half.
    """
    from cliquewise.kernels.rules import Rule
    from cliquewise.scoring.objective import Objective

    if dataset.half:  # BDeu charges for parameters by its prior
        parameter, link = 0.0 if prior else parameter / 2 + 1 / 4, (link + math.log(_pairs(dataset))) / 2
    return Objective.of_rule(dataset.source, Rule(parameter, link, prior))


class BIC(Score):
    name, title = "bic", "BIC"

    def objective(self, dataset: "Dataset") -> "Objective":
        return _penalised(dataset, max(math.log(dataset.size * (1 + dataset.half)), 0.0) / 2)


class AIC(Score):
    name, title = "aic", "AIC"

    def objective(self, dataset: "Dataset") -> "Objective":
        return _penalised(dataset, 1.0)


class BDeu(Score):
    name, title = "bdeu", "BDeu"

    def objective(self, dataset: "Dataset") -> "Objective":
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

    def objective(self, dataset: "Dataset") -> "Objective":
        from cliquewise.kernels.rules import LIKELIHOOD
        from cliquewise.scoring.significance import Significance

        return Significance.of_rule(dataset.source, LIKELIHOOD, level=(self.alpha or 0.05) / _pairs(dataset))


@dataclass(frozen=True, eq=False)
class Entropy(Score):
    name, title, needs_rows = "entropy", "Negative entropy", False
    threshold: float | None = option(
        "For entropy: the least information, in nats, that earns a link.", typed=float, check=positive_number
    )

    def objective(self, dataset: "Dataset") -> "Objective":
        objective = _penalised(dataset, link=(self.threshold or NOISE_THRESHOLD) * dataset.size * (1 + dataset.half))
        return replace(objective, threshold=0.0 if dataset.half else objective.link_cost, scale=dataset.size)


@dataclass(frozen=True, eq=False)
class Predictive(Score):
    """Shrunk parameters cost less than the one nat each of AIC; a link costs more, as it is picked from among many."""

    name, title = "predictive", "Predictive score"
    smoothing: float | str | None = HIERARCHICAL
    penalty: float = 0.6

    def objective(self, dataset: "Dataset") -> "Objective":
        return _penalised(dataset, self.penalty, 2.0)


SCORES: dict[str, type[Score]] = {score.name: score for score in (BIC, AIC, BDeu, GTest, Entropy, Predictive)}
