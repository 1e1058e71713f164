"""Judge a link by the p-value of its G-test."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, gammaincc, gammaln

from cliquewise.scoring.objective import Objective

_FRACTION_TERMS = 24


def log_p_value(statistic: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Of a chi-squared statistic, far past where the p-value itself is zero."""
    shape, x = np.broadcast_arrays(np.asarray(degrees) / 2, np.maximum(statistic, 0) / 2)
    tail = np.where(shape > 0, gammaincc(np.maximum(shape, 0.5), x), 1.0)
    far = tail < 1e-280
    logs = np.log(np.where(far, 1.0, tail))
    shape = shape[far]
    x = x[far]
    # Legendre's continued fraction for the incomplete gamma function, which converges at once this far out.
    denominator = x + 2 * _FRACTION_TERMS + 1 - shape
    for term in range(_FRACTION_TERMS, 0, -1):
        denominator = x + 2 * term - 1 - shape + term * (shape - term) / denominator
    logs[far] = shape * np.log(x) - x - gammaln(shape) - np.log(denominator)
    return logs


@dataclass(frozen=True, eq=False)
class Significance(Objective):
    level: float = 0.05  # of each test

    decomposable = False

    @property
    def floor(self) -> float:
        return -math.log(self.level)

    @property
    def least_gain(self) -> float:
        return float(0.999 * chdtri(1, self.level) / 2)

    def priorities(self, gains: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        return -log_p_value(2 * gains, parameters)
