"""Whether a link is the same in several groups."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from cliquewise.data.ranks import orthonormal
from cliquewise.statistics.effects import Effect, effect_of, fisher
from cliquewise.statistics.gaps import moments_of
from cliquewise.statistics.levels import Levels, with_gap
from cliquewise.statistics.partial import Correlation, adjusted, partial_correlation
from cliquewise.statistics.regression import correlation_left
from cliquewise.statistics.samples import Sample

_MOST_STATES = 6  # of a label, to be compared
_FEWEST_ROWS = 10  # of such a state, in every group
_LEAST_VARIANCE = 1e-3  # that the conditions must leave of an end's features
_BORROWED_DEGREES = 10  # the weight of the other groups' design effect, against a group's own degrees of freedom


def _p_value(effects: Sequence[Sequence[Effect]]) -> float:
    """Welch's test on Fisher's scale, from each group's correlations. NaN unless two groups have errors."""
    known = [group for group in effects if group and not any(math.isnan(each.error) for each in group)]
    if len(known) < 2:
        return math.nan
    values, errors, usual, _, degrees, _ = np.moveaxis(np.array(known, float), 2, 0)
    # An error from a few clusters may be far too small by chance, so it is raised toward what the others show.
    inflation = (errors / usual) ** 2
    pooled = np.average(inflation, axis=0, weights=degrees)
    moderated = (degrees * inflation + _BORROWED_DEGREES * pooled) / (degrees + _BORROWED_DEGREES)
    weights = 1 / (np.maximum(inflation, moderated) * usual**2)
    centres = fisher(values)
    gaps = centres - np.average(centres, axis=0, weights=weights)
    count = len(known)
    unsureness = ((1 - weights / weights.sum(axis=0)) ** 2 / degrees).sum(axis=0).mean()
    freedom = gaps[1:].size
    ratio = (weights * gaps**2).sum() / freedom
    return float(fdtrc(freedom, (count**2 - 1) / (3 * unsureness), ratio))


def _shared_levels(groups: Sequence[Sample], end: int) -> Levels:
    """An end with only the features that every group can show: its score, or its states that are common in all."""
    column = groups[0].columns[end]
    if column.signed:
        return replace(column, features=column.features[:1], linear=1)
    size = column.counts.size
    rows = np.min(
        [np.bincount(each.codes[end], None if each.design else each.weights, size) for each in groups], axis=0
    )
    commonest = np.argsort(-column.counts, kind="stable")[:_MOST_STATES]
    common = commonest[rows[commonest] >= _FEWEST_ROWS]
    if common.size < _MOST_STATES:  # the rest join the last, so that no feature rests on a few rows
        common = common[:-1]
    features = orthonormal((np.arange(size)[:, None] == common).astype(float), column.counts).T
    return replace(column, features=with_gap(features), linear=len(features))


def _components(group: Sample, ends: Sequence[Levels]) -> list[Effect]:
    """The partial correlation of each feature of one end with each of the other's. Empty if some do not vary."""
    fit = adjusted(moments_of(Sample([*ends, *group.columns[2:]], group.codes, group.weights, group.design)))
    split = len(ends[0].features)
    # The symmetric root keeps each feature as near as can be to what it is in the other groups.
    roots = np.zeros_like(fit.covariance)
    for block in (slice(0, split), slice(split, None)):
        spreads, axes = np.linalg.eigh(fit.covariance[block, block])
        if not spreads.size or spreads[0] < _LEAST_VARIANCE:
            return []
        roots[block, block] = (axes / np.sqrt(spreads)) @ axes.T
    effects = []
    for first in roots[:split]:
        for second in roots[split:]:
            pair = np.array([first, second])
            value = float(correlation_left(pair @ fit.covariance @ pair.T))
            effects.append(effect_of(Correlation(value, True, fit, pair)))
    return effects


def compare_groups(groups: Sequence[Sample]) -> tuple[list[float], float]:
    """Each group's partial correlation, and the p-value of their being alike."""
    filled = [group for group in groups if group.weights.size]
    correlations = {group: partial_correlation(adjusted(moments_of(group))) for group in filled}
    signed = all(column.signed for column in groups[0].columns[:2])
    shown = {group: each for group, each in correlations.items() if each.signed == signed}
    values = [shown[group].value if group in shown else math.nan for group in groups]
    if signed:
        return values, _p_value([[effect_of(each)] for each in shown.values()])
    if len(filled) < 2:
        return values, math.nan
    ends = [_shared_levels(filled, end) for end in (0, 1)]
    return values, _p_value([_components(group, ends) for group in filled])
