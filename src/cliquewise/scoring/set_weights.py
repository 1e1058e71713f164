"""Weights on sets, given outright. A graph scores the weights of all its complete sets."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from cliquewise.data.source import Members
from cliquewise.scoring.scorer import CachingScorer


class WeightScorer(CachingScorer):
    """s(S) is the sum of the weights of the subsets of S."""

    def __init__(self, count: int, weights: Mapping[Members, float]) -> None:
        super().__init__(np.full(count, 2), max(map(abs, weights.values()), default=0.0) or 1.0)
        self._weights = weights
        self._sizes = sorted(set(map(len, weights)))

    def score_new(self, sets: list[Members]) -> np.ndarray:
        weight = self._weights.get
        return np.array(
            [sum(weight(part, 0.0) for size in self._sizes for part in combinations(each, size)) for each in sets],
            float,
        )
