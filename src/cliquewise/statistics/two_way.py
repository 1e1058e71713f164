"""Pearson's statistic for a survey's two-way table, with Rao and Scott's (1984) second-order correction."""

from __future__ import annotations

import numpy as np

from cliquewise.statistics.samples import Sample

_MOST_STATES = 20  # the rarer ones are pooled


def rao_scott(sample: Sample) -> tuple[float, float, float]:
    """The statistic, its mean by chance, and its freedom."""
    assert sample.design is not None
    shares, ends = sample.weights / sample.weights.sum(), []
    for codes in sample.codes:
        ranks = np.argsort(np.argsort(-np.bincount(codes, shares), kind="stable"))
        ends.append(np.minimum(ranks, _MOST_STATES - 1)[codes])
    down, across = (int(each.max()) + 1 for each in ends)
    cells = ends[0] * across + ends[1]
    table = np.bincount(cells, shares, down * across)
    expected = np.outer(table.reshape(down, across).sum(axis=1), table.reshape(down, across).sum(axis=0)).ravel()
    contrasts = np.kron(np.diff(np.eye(down)), np.diff(np.eye(across)))
    scaled = contrasts / np.where(table > 0, table, np.inf)[:, None]
    deviations = np.vstack(
        [sample.design.deviations(((each[cells] - table @ each) * shares)[None]) for each in scaled.T]
    )
    effects = np.linalg.pinv(contrasts.T @ scaled) @ (deviations @ deviations.T)
    freedom = effects.trace() ** 2 / max((effects * effects.T).sum(), 1e-300)
    return (
        float(((table - expected) ** 2 / expected).sum()) * cells.size,
        float(effects.trace()) * cells.size,
        float(freedom),
    )
