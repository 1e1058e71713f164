"""The covariance of some columns' features, and what each row adds to it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cliquewise.statistics.levels import Levels
from cliquewise.statistics.samples import Sample


class Moments:
    """From complete rows. A *mix* has a row of coefficients, one for each feature, for each of some combinations."""

    whole_rows = True  # whether every row has a value of every feature

    def __init__(self, sample: Sample, columns: Sequence[Levels] | None = None) -> None:
        self.sample = sample
        self.columns = sample.columns if columns is None else columns
        sizes = [len(column.features) for column in self.columns]
        self.starts = np.cumsum([0, *sizes])
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self.places = np.arange(self.owners.size) - self.starts[self.owners]
        self.is_linear = self.places < np.array([column.linear for column in self.columns])[self.owners]

    @cached_property
    def _means_and_covariance(self) -> tuple[np.ndarray, np.ndarray]:
        products = self.sample.feature_products() / self.sample.total
        means = products[-1, :-1]
        return means, products[:-1, :-1] - means[:, None] * means

    @cached_property
    def covariance(self) -> np.ndarray:
        return self._means_and_covariance[1]

    def centred(self, features: np.ndarray) -> np.ndarray:
        """(features, rows), for a mask that takes some first features of each column."""
        values = self.sample.values(self._counts(features))
        values -= self._means_and_covariance[0][features, None]
        return values

    def combined(self, mix: np.ndarray, features: np.ndarray) -> np.ndarray:
        """`mix @ centred(features)`, without ever holding the latter."""
        return self.sample.combined(mix, self._counts(features), mix @ self._means_and_covariance[0][features])

    def _counts(self, features: np.ndarray) -> list[int]:
        return list(np.bincount(self.owners[features], minlength=len(self.columns)).tolist())

    def stand_ins(self, mix: np.ndarray) -> np.ndarray:
        """Where rows are not whole: for each combination, values whose products vary as much as its own would."""
        raise NotImplementedError

    def products(self, mix: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For two combinations and their values, each row's term in the first's variance, their covariance, and the
        second's variance."""
        first, second = values
        return np.array([first * first, first * second, second * second])

    def on_scale(self, sample: Sample) -> Moments:
        """The same for `sample`: the rows in which neither end is in the gaps' state."""
        return Moments(sample)
