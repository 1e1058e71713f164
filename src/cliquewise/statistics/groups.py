"""Whether a link is the same in several groups."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, fdtrc

from cliquewise.data.ranks import has_trend, orthonormal
from cliquewise.statistics.effects import Effect, adjusted, effect_of
from cliquewise.statistics.samples import Sample

_MOST_STATES, _FEWEST_ROWS = 6, 10  # of a label's state, in every group


def _tail(statistic: float, freedom: int, groups: Sequence[Sample], spare: float) -> float:
    design = groups[0].design
    degrees = min(spare, design.degrees) if design else spare
    return float(fdtrc(freedom, degrees, statistic / freedom) if degrees < 1e4 else chdtrc(freedom, statistic))


def _effects_differ(effects: Sequence[Effect], groups: Sequence[Sample]) -> float:
    """Cochran's Q, on Fisher's scale."""
    known = [each for each in effects if each.value == each.value]
    if len(known) < 2:
        return math.nan
    centres, weights = (
        np.arctanh(np.clip([each.value for each in known], -0.999999, 0.999999)),
        np.array([each.error**-2 for each in known]),
    )
    statistic = weights @ (centres - np.average(centres, weights=weights)) ** 2
    return _tail(statistic, len(known) - 1, groups, min(each.freedom for each in known))


def _shared_features(groups: Sequence[Sample], member: int) -> np.ndarray:
    column = groups[0].columns[member]
    if has_trend(column.variable):
        return column.scores[:, None]
    rows = [
        np.bincount(each.codes[member], None if each.design else each.weights, column.counts.size) for each in groups
    ]
    common = [
        state
        for state in np.argsort(-column.counts)[:_MOST_STATES]
        if min(each[state] for each in rows) >= _FEWEST_ROWS
    ]
    states = np.arange(column.counts.size)[:, None] == np.array(
        common[: len(common) - (len(common) < _MOST_STATES)], int
    )
    return orthonormal(states.astype(float), column.counts)


def _tables_differ(groups: Sequence[Sample]) -> float:
    """The same for each correlation between the features of a and of b."""
    features, correlations, weights = [_shared_features(groups, member) for member in (0, 1)], [], []
    for group in groups if all(each.size for each in features) else ():
        *ends, spare = adjusted(group, *features)
        total = group.weights.sum()
        for at, values in enumerate(ends):
            spreads, axes = np.linalg.eigh((values * group.weights) @ values.T / total)
            ends[at] = (axes / np.sqrt(np.maximum(spreads, 1e-9))) @ axes.T @ values
            spare = spare if spreads[0] > 1e-3 else 0
        if spare > _FEWEST_ROWS:
            terms = (ends[0][:, None] * ends[1]).reshape(-1, group.weights.size)
            correlations.append(terms @ group.weights / total)
            variances = group.variances(terms - correlations[-1][:, None]) / total**2 * group.rows / spare
            weights.append(1 / np.maximum(variances, 1 / spare))
    if len(weights) < 2:
        return math.nan
    gaps = np.array(correlations) - np.average(correlations, axis=0, weights=weights)
    return _tail(float((np.array(weights) * gaps**2).sum()), gaps[1:].size, groups, math.inf)


def compare_groups(groups: Sequence[Sample]) -> tuple[list[Effect], float]:
    """Each group's effect, and the p-value of their being alike."""
    effects, signed = list(map(effect_of, groups)), all(each.signed for each in groups[0].columns[:2])
    return effects, _effects_differ(effects, groups) if signed else _tables_differ(
        [each for each in groups if each.rows]
    )
