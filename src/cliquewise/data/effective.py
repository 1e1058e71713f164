"""How many independent rows a survey is worth when it comes to links."""

from __future__ import annotations

import numpy as np

from cliquewise.data.design import kish_size
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.ranks import level_codes, level_features

_MOST_VARIABLES = 400


def effective_rows(table: EncodedTable) -> float:
    """Kish's size or, with clusters, the rows over the mean design effect of the strongest pairs, if that is less."""
    design = table.design
    weights = table.weights
    assert design is not None
    assert weights is not None
    size = kish_size(weights)
    if not design.clustered:
        return size
    weights = weights * (size / weights.sum())
    scores = []
    for position in range(0, len(table.variables), len(table.variables) // _MOST_VARIABLES + 1):
        codes, count = level_codes(table, position)
        features = level_features(table.variables[position], np.bincount(codes, weights, count + 1)[:count])
        scores += [np.append(features[:, 0], 0)[codes]] if features.size else []
    if len(scores) < 2:
        return size
    values = np.array(scores)
    squares = (values * weights) @ values.T
    correlations = squares / np.sqrt(np.outer(squares.diagonal(), squares.diagonal()))
    firsts, seconds = np.triu_indices(len(values), 1)
    effects = []
    for at in np.argsort(-np.abs(correlations[firsts, seconds]), kind="stable")[: len(values)]:
        a = values[firsts[at]]
        b = values[seconds[at]]
        influence = a * b - correlations[firsts[at], seconds[at]] * (a * a + b * b) / 2
        influence -= np.average(influence, weights=weights)
        if (spread := weights @ influence**2) > 1e-6 * size:
            effects.append(design.variances((weights * influence)[None])[0] / spread)
    return size / max(float(np.mean(effects)) if effects else 1.0, 1.0)
