"""Pearson's statistic for a survey's two-way table, with Rao and Scott's (1984) second-order correction."""

from __future__ import annotations

import numpy as np

from cliquewise.statistics.effects import LEAST_DESIGN_EFFECT
from cliquewise.statistics.samples import Sample

_MOST_STATES = 20  # the rarer ones are pooled


def _by_size(codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The codes renumbered from the commonest."""
    ranks = np.argsort(np.argsort(-np.bincount(codes, shares), kind="stable"))
    return np.asarray(np.minimum(ranks, _MOST_STATES - 1)[codes])


def rao_scott(sample: Sample) -> tuple[float, float]:
    """The statistic over its mean by chance, and its degrees of freedom."""
    assert sample.design is not None
    shares = sample.shares
    first, second = (_by_size(codes, shares) for codes in sample.codes)
    down = int(first.max()) + 1
    across = int(second.max()) + 1
    cells = first * across + second
    table = np.bincount(cells, shares, down * across)
    square = table.reshape(down, across)
    expected = np.outer(square.sum(axis=1), square.sum(axis=0)).ravel()
    contrasts = np.kron(np.diff(np.eye(down)), np.diff(np.eye(across)))
    scaled = contrasts / np.where(table > 0, table, np.inf)[:, None]
    terms = ((each[cells] - table @ each) * shares for each in scaled.T)
    deviations = np.vstack([sample.design.deviations(each[None]) for each in terms])
    design_effects = np.linalg.pinv(contrasts.T @ scaled) @ (deviations @ deviations.T)
    # Where the table is sparse, the formula can give next to nothing.
    least = LEAST_DESIGN_EFFECT * (down - 1) * (across - 1) / cells.size
    chance = max(design_effects.trace(), least)
    freedom = design_effects.trace() ** 2 / max((design_effects * design_effects.T).sum(), 1e-300)
    return float(((table - expected) ** 2 / expected).sum() / chance), max(float(freedom), 1.0)
