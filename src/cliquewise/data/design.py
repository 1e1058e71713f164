"""How a survey's rows were drawn: clusters inside strata. Without clusters, each row is its own."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Design:
    clusters: np.ndarray  # each row's
    strata: np.ndarray  # each cluster's. A cluster stays listed when its rows are left out, as a variance needs
    clustered: bool

    def take(self, rows: np.ndarray) -> Design:
        return replace(self, clusters=self.clusters[rows])

    @cached_property
    def sizes(self) -> np.ndarray:
        """The clusters of each stratum."""
        return np.bincount(self.strata)

    @cached_property
    def degrees(self) -> int:
        """Of freedom: the clusters that hold any of the rows, less the strata that do. It may be 0."""
        holding = np.bincount(self.clusters, minlength=self.strata.size) > 0
        strata = np.count_nonzero(np.bincount(self.strata[holding]))
        return int(np.count_nonzero(holding) - strata)

    def deviations(self, terms: np.ndarray) -> np.ndarray:
        """For sums of each row of `terms` over the table's rows: a matrix D whose D D' estimates their covariance.

        A cluster is measured from its stratum's mean or, if it is alone there, from the mean of all the clusters.
        """
        totals = np.array([np.bincount(self.clusters, each, self.strata.size) for each in terms])
        means = np.array([np.bincount(self.strata, each) for each in totals]) / self.sizes
        means[:, self.sizes == 1] = totals.mean(axis=1, keepdims=True)
        scales = np.sqrt(self.sizes / np.maximum(self.sizes - 1, 1))
        return np.asarray((totals - means[:, self.strata]) * scales[self.strata])

    def variances(self, terms: np.ndarray) -> np.ndarray:
        """Of the sum of each row of `terms`. Every standard error under a design comes from here."""
        return np.asarray((self.deviations(terms) ** 2).sum(axis=1))

    def random_part(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """Which rows lie in a random share of the clusters, spread evenly over the strata."""
        order = np.lexsort((rng.random(self.strata.size), rng.permutation(self.sizes.size)[self.strata]))
        chosen = np.empty(order.size, bool)
        chosen[order] = np.diff(np.floor(rng.random() + share * np.arange(order.size + 1))) > 0
        return chosen[self.clusters]


def kish_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def unevenness(weights: np.ndarray) -> float:
    """How many effective rows one row stands for, among those that sway a variance most. 1 for equal weights."""
    return float((weights**3).sum() * weights.sum() / (weights @ weights) ** 2)
