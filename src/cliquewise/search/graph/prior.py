"""How common and how strong links are, which each table says for itself."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cliquewise.kernels.evidence import APART, CHORD, CLIQUE, SETTINGS, WEDGE, Prior, log_bayes_factors

_WEAKEST = 2.0  # z-score: weaker links cannot be told from none, and would let noise pass for many of them
_RATIO = 1.45  # between one strength and the next
_MOST_STRENGTHS = 12
_PRIOR_LINKS_A_SETTING = 1.0  # of belief that the setting makes no difference
_FEW_PAIRS_A_VARIABLE = 2.0
_FEW_OF_THE_PAIRS = 0.15
_MOST_PROBABILITY = 0.9
_MOST_ODDS = 0.5  # in real tables nearly every pair has some slight dependence, which must not link them all
_PRIOR_LINKS_IN_ALL = 0.5  # Jeffreys' prior: a table may well have none
_PRIOR_LINKS = 2.0  # spread evenly over the strengths, before the table's own links are counted


def first_prior(variables: int, rows: float) -> Prior:
    """The prior before any link is seen: links are rare, and of any strength that so many rows allow."""
    strengths = _WEAKEST * _RATIO ** np.arange(_MOST_STRENGTHS)
    strengths = strengths[strengths <= max(2 * math.sqrt(rows), _WEAKEST)]
    prior = Prior(strengths, np.empty(strengths.size), np.empty(len(SETTINGS)))
    update_prior(prior, np.zeros(strengths.size), variables)
    return prior


def update_prior(prior: Prior, links: np.ndarray, variables: int) -> None:
    """Set the prior to its posterior mean, given the expected number of links of each strength."""
    count = float(links.sum())
    prior.log_weights[:] = np.log((links + _PRIOR_LINKS / links.size) / (count + _PRIOR_LINKS))
    odds = (_PRIOR_LINKS_IN_ALL + count) / (variables + math.comb(variables, 2) - count)
    prior.log_odds[:] = math.log(min(odds, _MOST_ODDS))


def update_settings(prior: Prior, probabilities: np.ndarray, settings: np.ndarray, wedges: float, count: int) -> None:
    """After `update_prior`, tell pairs apart by their setting: a grid has no chord, and a chordal graph every one.

    `settings` is that of each candidate, and `wedges` the number of paths of two links among `count` variables.
    """
    links = np.bincount(settings, probabilities, len(SETTINGS))
    pairs = np.bincount(settings, minlength=len(SETTINGS)).astype(float)
    # The pairs that are no candidates have one common neighbour, or none.
    others = math.comb(count, 2) - settings.size
    pairs[WEDGE] += np.clip(wedges - pairs[WEDGE] - 2 * pairs[CLIQUE:].sum(), 0, others)
    pairs[APART] = math.comb(count, 2) - pairs[WEDGE:].sum()
    odds = (links + _PRIOR_LINKS_A_SETTING) / (pairs - links + _PRIOR_LINKS_A_SETTING / np.exp(prior.log_odds))
    # Only a setting that few pairs are in may make a link likelier than not.
    few = min(_FEW_PAIRS_A_VARIABLE * count, _FEW_OF_THE_PAIRS * math.comb(count, 2))
    most = np.clip(few / np.maximum(pairs, 1), 0, _MOST_PROBABILITY)
    prior.log_odds[:] = np.log(np.minimum(odds, np.maximum(most / (1 - most), _MOST_ODDS)))


def setting_of(neighbours: Sequence[set[int]], a: int, b: int) -> int:
    """Which of the SETTINGS a pair is in."""
    common = neighbours[a] & neighbours[b]
    if any(len(neighbours[each] & common) < len(common) - 1 for each in common):
        return CHORD
    return min(len(common), CLIQUE)


def evidence_of(gains: np.ndarray, freedoms: np.ndarray, prior: Prior) -> np.ndarray:
    """Each test's log Bayes factor for a link."""
    out = np.empty(gains.size)
    shares = np.empty(prior.strengths.size)
    log_bayes_factors(np.ascontiguousarray(gains), np.ascontiguousarray(freedoms), prior, shares, out)
    return out


def probability_of(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
