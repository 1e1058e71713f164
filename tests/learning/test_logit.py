"""The multinomial logit, against a general optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from cliquewise.fitting.logit import fit_logit


@pytest.mark.parametrize("seed", range(12))
def test_a_logit_reaches_the_most_probable_effects(seed):
    """With repeated terms, empty conditions and, for the later seeds, a child that its parents all but fix."""
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(3, 12))
    design = np.vstack([np.full(12, 30.0), terms, terms[:1]])
    child = np.hstack([rng.normal(size=(4, 1)), 0.5 * np.eye(4)])
    chances = np.exp(log_softmax(seed * rng.normal(size=(4, 3)) @ terms, axis=0))
    counts = rng.poisson(chances * rng.choice([0, 3, 300], 12)).astype(float)
    totals = counts.sum(axis=1, keepdims=True) + 1 / 4
    offset = np.log(totals / totals.sum())

    def loss(flat):
        return flat @ flat / 2 - (counts * log_softmax(offset + child @ flat.reshape(5, 5) @ design, axis=0)).sum()

    effects = fit_logit(design, counts, child)
    effects[:, :1] -= offset / 30
    reached = loss((np.linalg.pinv(child) @ effects).ravel())
    assert reached == pytest.approx(minimize(loss, np.zeros(25)).fun, abs=0.5)
