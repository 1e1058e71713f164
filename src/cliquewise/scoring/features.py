"""Choose each variable's features, and correlate them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.ranks import has_trend, level_features
from cliquewise.data.sparse import SparseSource
from cliquewise.kernels.trends import Trends
from cliquewise.model.factors import entropy
from cliquewise.runtime import policy
from cliquewise.scoring.correlations import Levels, feature_starts, levels_of

_MOST_INDICATORS = 32  # of a label in a clique, all of whose features are factorised together
_LINKS_A_CURVE = 2  # a curve makes each link of its variable dearer


@dataclass(frozen=True, eq=False)
class Features:
    """An ordered variable's features are its normal score and any curves; a label's are its indicators."""

    levels: Levels
    values: list[np.ndarray]  # for each variable, (levels, features)
    ordered: np.ndarray
    correlations: np.ndarray  # float32; the features of one variable are uncorrelated

    @cached_property
    def first(self) -> np.ndarray:
        """Each variable's first feature, and then their number."""
        return feature_starts(self.values)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each feature's variable."""
        return np.repeat(np.arange(len(self.values)), np.diff(self.first))

    @cached_property
    def curves(self) -> np.ndarray:
        """Which features are an ordered variable's, other than its normal score."""
        return np.asarray(self.ordered[self.owners] & (np.arange(self.owners.size) != self.first[self.owners]))

    def moments(self, power: int) -> np.ndarray:
        """The mean of this power of each feature."""
        pairs = zip(self.levels.counts, self.values)
        return np.concatenate([counts / max(counts.sum(), 1e-300) @ values**power for counts, values in pairs])

    def tail_factors(self, rows: float, cost: float) -> np.ndarray:
        """For each feature, its factors in the next two terms of a correlation's tail probability (Cramer's series)."""
        z = math.sqrt(2 * cost)
        by_skew = np.abs(self.moments(3)) * math.sqrt(z**3 / 6 / math.sqrt(rows))
        by_kurtosis = np.maximum(self.moments(4) - 3, 0) * math.sqrt(z**4 / 24 / rows)
        return np.column_stack([by_skew, by_kurtosis])

    def significant(self, some: np.ndarray, others: np.ndarray, rows: float, cost: float, more: float) -> np.ndarray:
        """Which correlations between these features gain `more` nats than `cost`, with skew and gaps allowed for."""
        tails = self.tail_factors(rows, cost)
        needed = cost + more + tails[some] @ tails[others].T
        if self.levels.dilution.size:
            needed *= self.levels.dilution[np.ix_(self.owners[some], self.owners[others])]
        return np.asarray(rows / 2 * self.correlations[np.ix_(some, others)] ** 2 > needed)

    def keeping(self, kept: np.ndarray) -> Features:
        """Only the features that this mask marks."""
        if kept.all():
            return self
        values = [each[:, mask] for each, mask in zip(self.values, np.split(kept, self.first[1:-1]))]
        return Features(self.levels, values, self.ordered, self.correlations[np.ix_(kept, kept)])


def can_correlate(dataset: Dataset, most_indicators: int) -> bool:
    """Whether there is room for the features' correlations. If not, the summary will say so."""
    ordered = np.array([has_trend(variable) for variable in dataset.variables])
    if np.where(ordered, 1, np.minimum(np.array(dataset.cards) - 1, most_indicators)).sum() > policy.MOST_FEATURES:
        policy.give_up(f"Past {policy.MOST_FEATURES:,} numbers and states, links are judged by their tables alone.")
        return False
    if ordered.any() and dataset.table is None and isinstance(dataset.source, SparseSource):
        policy.give_up("A large sparse table keeps no ranks, so its links were judged by their tables alone.")
        return False
    return True


def correlate(
    dataset: Dataset, curves: list[int], most_indicators: int, completions: int = 1, rarest_first: bool = False
) -> Features:
    """The features, with so many curves for each ordered variable if there is room, and their correlations.

    With gaps, the correlations are the mean over so many `completions`.
    """
    ordered = np.array([has_trend(variable) for variable in dataset.variables])
    levels = levels_of(dataset)
    values = [
        level_features(variable, counts, most, most_indicators, rarest_first)
        for variable, counts, most in zip(dataset.variables, levels.counts, curves)
    ]
    count = int(feature_starts(values)[-1])
    too_many = count > policy.MOST_FEATURES_TO_SCAN_CURVES
    if ordered.any() and (too_many or count**2 * dataset.size > policy.MOST_PRODUCTS_TO_SCAN_CURVES):
        policy.give_up("The table is too large to scan for curves, so a dependence that is no trend may be missed.")
        values = [each[:, :1] if trend else each for each, trend in zip(values, ordered)]
    return Features(levels, values, ordered, levels.correlations(values, completions))


def _codes_of_labels(features: Features) -> np.ndarray:
    """The ordered variables that a label determines. Their trends would gain more than their entropy."""
    squares = features.correlations[np.ix_(features.ordered[features.owners], ~features.ordered[features.owners])] ** 2
    found = np.zeros(len(features.values), bool)
    if not squares.size:
        return found
    label_starts = np.unique(features.owners[~features.ordered[features.owners]], return_index=True)[1]
    explained = np.add.reduceat(squares, label_starts, axis=1)
    gains = np.zeros((found.size, label_starts.size))
    np.add.at(gains, features.owners[features.ordered[features.owners]], -np.log(np.maximum(1 - explained, 1e-9)) / 2)
    for variable in np.flatnonzero(gains.max(axis=1) > 0.5):
        counts = features.levels.counts[variable]
        found[variable] = gains[variable].max() > entropy(counts / counts.sum())
    return found


def find_trends(dataset: Dataset, parameter_cost: float, dearest_link: float) -> Trends | None:
    """What a chordal search needs to score trends; None if tables must do. The caller sets the price of a link."""
    if not any(map(has_trend, dataset.variables)) or not can_correlate(dataset, _MOST_INDICATORS):
        return None
    features = correlate(dataset, [2] * len(dataset.variables), _MOST_INDICATORS)
    cost = parameter_cost + dearest_link
    # Under a plain trend two curves go together, but a curve does not go with the other's normal score.
    kept = ~features.curves
    curves = np.flatnonzero(features.curves)
    shown = features.significant(curves, np.flatnonzero(kept), dataset.size, cost, _LINKS_A_CURVE * parameter_cost)
    kept[curves] = shown.any(axis=1)
    features = features.keeping(kept)

    heaviest = np.zeros((len(features.values), 2))
    np.maximum.at(heaviest, features.owners, features.tail_factors(dataset.size, cost))
    ordered = features.ordered & ~_codes_of_labels(features)
    dilution = features.levels.dilution
    return Trends(features.correlations, features.first, ordered, heaviest, dilution, dataset.size, parameter_cost, 0.0)
