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

    @property
    def degrees(self) -> int:
        """Of freedom: clusters less strata."""
        return max(int(self.strata.size - self.sizes.size), 1)

    def deviations(self, terms: np.ndarray) -> np.ndarray:
        """For sums of each row of `terms` over the table's rows: a matrix D whose D D' estimates their covariance."""
        totals = np.array([np.bincount(self.clusters, each, self.strata.size) for each in terms])
        means = np.array([np.bincount(self.strata, each) for each in totals]) / self.sizes
        return np.asarray(
            (totals - means[:, self.strata]) * np.sqrt(self.sizes / np.maximum(self.sizes - 1, 1))[self.strata]
        )

    def variances(self, terms: np.ndarray) -> np.ndarray:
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
