"""Weights on sets, given outright. A graph is worth the weights of all its complete sets."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from cliquewise.data.source import Members, Source
from cliquewise.kernels.rules import Rule


class WeightSource(Source):
    """s(S) is the sum of the weights of the subsets of S, whatever the rule. There are no tables behind it."""

    def __init__(self, count: int, weights: Mapping[Members, float]) -> None:
        super().__init__([2] * count, max(map(abs, weights.values()), default=0.0) or 1.0)
        self._weights, self._sizes = weights, sorted(set(map(len, weights)))

    def cycles(self, cells: int) -> int:
        return 10_000 + 500 * cells

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        raise TypeError("weights on sets have no tables")

    def _score_new_sets(self, sets: list[Members], rule: Rule) -> np.ndarray:
        weight = self._weights.get
        return np.array(
            [sum(weight(part, 0.0) for size in self._sizes for part in combinations(each, size)) for each in sets],
            float,
        )
