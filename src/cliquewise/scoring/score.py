"""The scores. Each but the G-test is a sum over cliques, less separators, of one `Rule`."""

import math
from dataclasses import dataclass

import numpy as np

from cliquewise.kernels.rules import LIKELIHOOD, Rule

NOISE_THRESHOLD = 1e-9
PREDICTIVE_PENALTY = 0.6
_PREDICTIVE_LINK_COST = 2.0
_TIE = 1e-12


@dataclass(frozen=True)
class Score:
    """Searches work in nats for the whole sample, whose size is `total`."""

    name: str
    rule: Rule
    total: float
    floor: float  # the least that a move must be worth

    @property
    def tie(self) -> float:
        return _TIE * self.total

    @property
    def decomposable(self) -> bool:
        return self.name != "g-test"

    @property
    def reported_rule(self) -> Rule:
        """A threshold steers the search, but is no part of the entropy."""
        return self.rule._replace(link_cost=0.0) if self.name == "entropy" else self.rule

    @property
    def scale(self) -> float:
        """What a sum is divided by when it is reported: entropy is given for one row."""
        return self.total if self.name == "entropy" else 1.0

    @property
    def least_gain(self) -> float:
        """For the G-test: no smaller gain is significant, even with one degree of freedom."""
        from scipy.special import chdtri

        return float(0.999 * chdtri(1, math.exp(-self.floor)) / 2)

    def worth(self, gains: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """What moves are ranked by, given their gains under the rule and the parameters that they add."""
        if self.decomposable:
            return gains
        from cliquewise.scoring.significance import log_p_value

        return -log_p_value(2 * gains, parameters)


def penalised(name: str, total: float, parameter_cost: float) -> Score:
    return Score(name, Rule(parameter_cost=parameter_cost), total, _TIE * total)


def predictive(total: float, penalty: float = PREDICTIVE_PENALTY) -> Score:
    """Shrunk parameters cost less than the one nat each of AIC; a link costs more, as it is picked from among many."""
    return Score("predictive", Rule(penalty, _PREDICTIVE_LINK_COST), total, _TIE * total)


def make_score(name: str, total: float, variables: int, threshold: float, alpha: float, prior: float) -> Score:
    match name:
        case "entropy":
            return Score(name, Rule(link_cost=threshold * total), total, 0.0)
        case "g-test":
            return Score(name, LIKELIHOOD, total, -math.log(alpha / max(math.comb(variables, 2), 1)))
        case "predictive":
            return predictive(total)
        case "bdeu":
            return Score(name, Rule(prior=prior), total, _TIE * total)
    return penalised(name, total, 1.0 if name == "aic" else max(math.log(total), 0.0) / 2)


def added_parameters(cards: np.ndarray, links: np.ndarray) -> np.ndarray:
    """(r_a - 1)(r_b - 1) cells(S) for each row (a, b, S...) of a padded batch."""
    states = np.where(links >= 0, cards[links], 1)
    states[:, :2] -= 1
    return np.asarray(states.prod(axis=1))
