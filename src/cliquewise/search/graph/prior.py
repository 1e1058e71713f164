"""How common and how strong links are, which each table says for itself."""

from __future__ import annotations

import math

import numpy as np

from cliquewise.kernels.evidence import Prior, log_bayes_factors

_WEAKEST = 2.0  # z-score: weaker links cannot be told from none, and would let noise pass for many of them
_RATIO = 1.45  # between one strength and the next
_MOST_STRENGTHS = 12
_PRIOR_LINKS = 4.0  # spread evenly over the strengths, before the table's own links are counted


def first_prior(variables: int, rows: float) -> Prior:
    """The prior before any link is seen: links are rare, and of any strength that so many rows allow."""
    strengths = _WEAKEST * _RATIO ** np.arange(_MOST_STRENGTHS)
    strengths = strengths[strengths <= max(2 * math.sqrt(rows), _WEAKEST)]
    prior = Prior(strengths, np.empty(strengths.size), np.empty(1))
    update_prior(prior, np.zeros(strengths.size), variables)
    return prior


def update_prior(prior: Prior, links: np.ndarray, variables: int) -> None:
    """Set the prior to its posterior mean, given the expected number of links of each strength."""
    count = float(links.sum())
    prior.log_weights[:] = np.log((links + _PRIOR_LINKS / links.size) / (count + _PRIOR_LINKS))
    prior.log_odds[0] = math.log((1 + count) / (variables + math.comb(variables, 2) - count))


def evidence_of(gains: np.ndarray, freedoms: np.ndarray, prior: Prior) -> np.ndarray:
    """Each test's log Bayes factor for a link."""
    out = np.empty(gains.size)
    shares = np.empty(prior.strengths.size)
    log_bayes_factors(np.ascontiguousarray(gains), np.ascontiguousarray(freedoms), prior, shares, out)
    return out


def probability_of(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
