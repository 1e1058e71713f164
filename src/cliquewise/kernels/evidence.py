"""From a link's test statistic to the odds that the link is there."""

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel

# A pair's setting: it has no common neighbour, one, several that are all linked, or two that are not.
APART, WEDGE, CLIQUE, CHORD = SETTINGS = range(4)
_NEGLIGIBLE = 30.0  # nats below the largest term of a sum


class Prior(NamedTuple):
    """What links are like in this table: how common, and how strong."""

    strengths: np.ndarray  # ascending; the mean z-score of a link of one parameter
    log_weights: np.ndarray  # the share of the links that has each strength
    log_odds: np.ndarray  # that a pair is linked, for each of SETTINGS


@inlined
def skewed_gain(z: float, skew: float) -> float:
    """The log-likelihood ratio of a count that lies z deviations out, if it is Poisson with this skewness.

    It is z²/2 for no skew. One coincidence of two rare states has a large z, and gains little.
    """
    excess = abs(z) * skew
    if excess < 1e-3:
        return z * z / 2
    return ((1 + excess) * math.log1p(excess) - excess) / (skew * skew)


@inlined
def _log_ratio(statistic: float, freedom: float, noncentrality: float) -> float:
    """Of the noncentral to the central chi-squared density. Past one degree, by Amos's bound on Bessel ratios."""
    product = math.sqrt(statistic * noncentrality)
    if freedom == 1:
        return product + math.log((1 + math.exp(-2 * product)) / 2) - noncentrality / 2
    below = (freedom - 1) / 2
    above = (freedom + 1) / 2
    root = math.sqrt(above * above + product * product)
    return root - above - below * math.log((below + root) / freedom) - noncentrality / 2


@helper
def log_bayes_factor(gain: float, freedom: float, prior: Prior, shares: np.ndarray) -> float:
    """For a link against none, given its gain in nats. `shares` gets the posterior of its strength."""
    # A link of more parameters must be stronger to be seen at all.
    scale = 1.0 if freedom == 1 else freedom**0.3
    largest = -np.inf
    count = 0
    for strength in prior.strengths:
        shares[count] = prior.log_weights[count] + _log_ratio(2 * gain, freedom, strength * strength * scale)
        largest = max(largest, shares[count])
        count += 1
        if shares[count - 1] < largest - _NEGLIGIBLE:
            break
    total = 0.0
    for index in range(shares.size):
        shares[index] = math.exp(shares[index] - largest) if index < count else 0.0
        total += shares[index]
    for index in range(count):
        shares[index] /= total
    return largest + math.log(total)


@kernel
def log_bayes_factors(
    gains: np.ndarray, freedoms: np.ndarray, prior: Prior, shares: np.ndarray, out: np.ndarray
) -> None:
    """A test with no degree of freedom says nothing either way."""
    for index in range(out.size):
        out[index] = 0.0
        if freedoms[index] > 0:
            out[index] = log_bayes_factor(gains[index], freedoms[index], prior, shares)
