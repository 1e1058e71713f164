"""Choose each variable's features, and work out what the trends between them gain and cost."""

from __future__ import annotations

import math

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.ranks import has_trend, level_features
from cliquewise.data.sparse import SparseSource
from cliquewise.errors import notify
from cliquewise.kernels.trends import Trends
from cliquewise.scoring.correlations import feature_starts, levels_of

_MOST_FEATURES = 16_000  # their correlations take a gigabyte
_PRODUCTS_TO_SCAN_CURVES = 1e11
_MOST_TO_SCAN_CURVES = 4_000
_LINKS_A_CURVE = 2  # a curve makes each link of its variable dearer


def _tails(features: np.ndarray, counts: np.ndarray, rows: float, cost: float) -> np.ndarray:
    """For each feature, its factors in the next two terms of a correlation's tail probability (Cramer's series)."""
    shares, z = counts / max(counts.sum(), 1e-300), math.sqrt(2 * cost)
    skew, kurtosis = np.abs(shares @ features**3), np.maximum(shares @ features**4 - 3, 0)
    return np.column_stack([skew * math.sqrt(z**3 / 6 / math.sqrt(rows)), kurtosis * math.sqrt(z**4 / 24 / rows)])


def find_trends(dataset: Dataset, parameter_cost: float, dearest_link: float) -> Trends | None:
    """None if tables must do. The price of a link is left for the caller to set."""
    ordered, rows = np.array([has_trend(variable) for variable in dataset.variables]), dataset.size
    if not ordered.any():
        return None
    if np.where(ordered, 1, np.minimum(np.array(dataset.cards) - 1, 32)).sum() > _MOST_FEATURES:
        notify(f"Trends need at most {_MOST_FEATURES:,} numbers and states, so links were judged by tables alone.")
        return None
    if isinstance(dataset.own_source, SparseSource):
        notify("Trends need each row's ranks, which are not kept here, so links were judged by tables alone.")
        return None
    levels = levels_of(dataset)
    features = [level_features(variable, counts) for variable, counts in zip(dataset.variables, levels.counts)]
    if (count := feature_starts(features)[-1]) > _MOST_TO_SCAN_CURVES or count**2 * rows > _PRODUCTS_TO_SCAN_CURVES:
        features = [each[:, :1] if trend else each for each, trend in zip(features, ordered)]
    first, correlations, cost = feature_starts(features), levels.correlations(features), parameter_cost + dearest_link
    tails = np.concatenate([_tails(each, counts, rows, cost) for each, counts in zip(features, levels.counts)])
    owners = np.repeat(np.arange(ordered.size), np.diff(first))
    kept = ~ordered[owners] | (np.arange(owners.size) == first[owners])

    # Under a plain trend two curves go together, but a curve does not go with the other's normal score.
    curves, plain = np.flatnonzero(~kept), np.flatnonzero(kept)
    if curves.size:
        needed = cost + _LINKS_A_CURVE * parameter_cost + tails[curves] @ tails[plain].T
        needed *= levels.dilution[np.ix_(owners[curves], owners[plain])] if levels.dilution.size else 1
        kept[curves] = (rows / 2 * correlations[np.ix_(curves, plain)] ** 2 > needed).any(axis=1)
        correlations = correlations[np.ix_(kept, kept)]

    heaviest = np.zeros((ordered.size, 2))
    np.maximum.at(heaviest, owners[kept], tails[kept])
    first = np.searchsorted(owners[kept], np.arange(ordered.size + 1))
    return Trends(correlations, first, ordered, heaviest, levels.dilution, rows, parameter_cost, 0.0)
