"""Reduce the rows to what the sampler reads: their features' correlations."""

from __future__ import annotations

import math

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.encoded import gap_code
from cliquewise.data.ranks import has_trend
from cliquewise.kernels.regressions import Moments
from cliquewise.model.variable import Variable
from cliquewise.runtime import policy
from cliquewise.scoring.features import Features, can_correlate, correlate
from cliquewise.scoring.latent import latent_correlations

_RIDGE = 1e-5  # keeps the gain of a copied column finite
_INDICATORS = 100  # of a label, while all the labels together have no more than...
_INDICATORS_IN_ALL = 3000
_FEWEST_INDICATORS = 8
_COLUMNS_FOR_MORE_CURVES = 300
_MOST_CURVES = 10
_CURVE_COST = 5.0  # nats, over the price of choosing among the pairs: a curve makes each link of its variable dearer
_LEAST_CURVE = 0.03  # of a trend's square: uneven steps of a rating bend a plain trend by less
_COMPLETIONS_A_GAP = 40  # times the share of gaps: their mean has little of the noise of one
_PRODUCTS_FOR_COMPLETIONS = 1e11


def weight_moments(dataset: Dataset) -> tuple[float, float]:
    """The factors by which a survey's uneven weights raise the skewness and the kurtosis of a sum."""
    if dataset.table is None or dataset.table.design is None:
        return 1.0, 1.0
    weights = dataset.table.row_weights
    weights = weights * weights.sum() / (weights @ weights)
    return float(np.average(weights**2, weights=weights)), float(np.average(weights**3, weights=weights))


def _curves(variable: Variable, columns: int) -> int:
    """How many curves to try: enough for any shape of a few levels, or of five bins."""
    if columns > _COLUMNS_FOR_MORE_CURVES:
        return 2
    return 4 if variable.bins else min(len(variable.states) - 2, _MOST_CURVES)


def _completions(dataset: Dataset) -> int:
    """How many times the gaps are to be drawn."""
    if not dataset.has_gaps:
        return 1
    codes = dataset.rows_in_memory.codes
    wanted = _COMPLETIONS_A_GAP * float(np.mean(codes == gap_code(codes)))
    affordable = _PRODUCTS_FOR_COMPLETIONS / (codes.size * (4 * len(codes) + 1000))
    return max(round(min(wanted, affordable)), 1)


def _with_curves_that_show(features: Features, rows: float) -> Features:
    """Without the curves that go with no feature of another variable by more than a plain trend would make them."""
    curves = np.flatnonzero(features.curves)
    if not curves.size:
        return features
    everything = np.arange(features.owners.size)
    shown = features.significant(curves, everything, rows, math.log(everything.size**2), _CURVE_COST)
    kept = ~features.curves
    some, others = np.nonzero(shown)
    some = curves[some]
    scores = features.first[features.owners[some]]
    bend = features.correlations[some, others] ** 2
    # Under a plain trend two curves go together, though less than the trends do.
    partners = np.where(features.curves[others], features.first[features.owners[others]], others)
    trend = features.correlations[scores, partners] ** 2 * np.where(features.curves[others], 1, _LEAST_CURVE)
    kept[some[(bend > trend) & (features.owners[some] != features.owners[others])]] = True
    return features.keeping(kept)


def moments_of(dataset: Dataset) -> Moments | None:
    """None for a table that is too wide, whose pairs are then screened by their counts."""
    labels = sum(not has_trend(variable) for variable in dataset.variables)
    if labels == len(dataset.variables) > policy.MOST_LABELS_TO_CORRELATE:
        return None
    many = sum(card > _FEWEST_INDICATORS for card in dataset.cards)
    indicators = int(np.clip(_INDICATORS_IN_ALL // max(min(many, labels), 1), _FEWEST_INDICATORS, _INDICATORS))
    if not can_correlate(dataset, indicators):
        return None
    curves = [_curves(variable, len(dataset.variables)) for variable in dataset.variables]
    features = correlate(dataset, curves, indicators, _completions(dataset), rarest_first=True)
    features = _with_curves_that_show(features, dataset.size)

    count = features.owners.size
    views = np.empty((1 + features.ordered.any(), count, count), np.float32)
    views[0] = features.correlations
    reliability = latent_correlations(features, views[1]) if len(views) > 1 else np.ones(count)
    views *= 1 - _RIDGE
    for view in views:
        np.fill_diagonal(view, 1)
    # A pair's moment is the product of its features', so each takes the root of the weights' factor.
    by_skew, by_kurtosis = weight_moments(dataset)
    skewness = np.abs(features.moments(3)) * math.sqrt(by_skew)
    kurtosis = features.moments(4) * math.sqrt(by_kurtosis)
    return Moments(views, features.first, skewness, kurtosis, reliability, features.levels.dilution, dataset.size)
