"""AIM and MST for a table whose joint distribution is small, and the error by which private rows are judged.

They follow the steps and defaults of the scripts in mbi's repository, which take a minute a run on even six columns.
Here the fit, 1,000 steps of mirror descent, works on the whole joint table. The noise is numpy's: this is a yardstick.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import softmax

Members = tuple[int, ...]
_STEPS = 1000
_NOISE_A_CELL = math.sqrt(2 / math.pi)


def triple_error(real: np.ndarray, synthetic: np.ndarray, cards: Sequence[int]) -> float:
    """From codes of shape (columns, rows): the L1 distance of proportions, averaged over all sets of three columns."""

    def shares(codes: np.ndarray, members: Members) -> np.ndarray:
        shape = [cards[member] for member in members]
        cells = np.ravel_multi_index(codes[list(members)], shape)
        return np.bincount(cells, minlength=math.prod(shape)) / cells.size

    triples = combinations(range(len(cards)), 3)
    return float(np.mean([np.abs(shares(real, each) - shares(synthetic, each)).sum() for each in triples]))


class _Joint:
    """The real joint counts, the noisy tables so far, and the joint counts that fit them."""

    def __init__(self, codes: np.ndarray, cards: Sequence[int], rng: np.random.Generator) -> None:
        self._states = np.indices(cards).reshape(len(cards), -1)
        self._cards = cards
        self._rng = rng
        self._real = np.bincount(np.ravel_multi_index(codes, cards), minlength=math.prod(cards))
        self._measured: list[tuple[np.ndarray, np.ndarray, float]] = []
        self._logs = np.zeros(self._real.size)
        self.fitted = np.zeros(self._real.size)

    def query(self, members: Members) -> np.ndarray:
        """The matrix that sums the joint table to that of these columns."""
        shape = [self._cards[member] for member in members]
        return np.eye(math.prod(shape))[:, np.ravel_multi_index(self._states[list(members)], shape)]

    def miss(self, members: Members) -> float:
        return float(np.abs(self.query(members) @ (self._real - self.fitted)).sum())

    def measure(self, members: Members, deviation: float) -> None:
        query = self.query(members)
        self._measured.append((query, self._rng.normal(query @ self._real, deviation), deviation))

    def choose(self, scores: np.ndarray, epsilon: float) -> int:
        return int(np.argmax(epsilon * scores / 2 + self._rng.gumbel(size=scores.size)))

    def fit(self) -> None:
        queries = np.vstack([query / deviation for query, _, deviation in self._measured])
        targets = np.concatenate([counts / deviation for _, counts, deviation in self._measured])
        precisions = [1 / (counts.size * deviation**2) for _, counts, deviation in self._measured]
        total = max(np.average([counts.sum() for _, counts, _ in self._measured], weights=precisions), 1)
        self.fitted = total * softmax(self._logs)
        residuals = queries @ self.fitted - targets
        size = 2 / total
        for _ in range(_STEPS):
            gradient = residuals @ queries
            logs = self._logs - size * gradient
            fitted = total * softmax(logs)
            after = queries @ fitted - targets
            if residuals @ residuals - after @ after >= gradient @ (self.fitted - fitted):
                self._logs, self.fitted, residuals = logs, fitted, after
                size *= 1.01
            else:
                size /= 2

    def rows(self) -> np.ndarray:
        """Drawn by rounding the fitted counts."""
        reached = np.floor(self._rng.random() + np.cumsum(self.fitted))
        return self._states.repeat(np.diff(reached, prepend=0).astype(int), axis=1)


def aim(codes: np.ndarray, cards: Sequence[int], rho: float, rng: np.random.Generator) -> np.ndarray:
    """With all triples as its workload, under which a set's weight is in proportion to its size."""
    joint = _Joint(codes, cards, rng)
    columns = range(len(cards))
    candidates = [members for size in (1, 2, 3) for members in combinations(columns, size)]
    weights = np.array([len(members) / 3 for members in candidates])
    cells = np.array([len(joint.query(members)) for members in candidates])
    step = rho / (16 * len(cards))
    for column in columns:
        joint.measure((column,), (2 * 0.9 * step) ** -0.5)
    left = rho - 0.9 * step * len(cards)
    joint.fit()
    while left > 0:
        step = left if left < 2 * step else step
        left -= step
        deviation = (2 * 0.9 * step) ** -0.5
        allowances = _NOISE_A_CELL * deviation * cells
        misses = np.array([joint.miss(members) for members in candidates])
        chosen = joint.choose(weights * (misses - allowances), math.sqrt(8 * 0.1 * step))
        before = joint.fitted
        joint.measure(candidates[chosen], deviation)
        joint.fit()
        if np.abs(joint.query(candidates[chosen]) @ (joint.fitted - before)).sum() <= allowances[chosen]:
            step *= 4
    joint.fit()
    return joint.rows()


def mst(codes: np.ndarray, cards: Sequence[int], rho: float, rng: np.random.Generator) -> np.ndarray:
    """Without its merging of rare states, which two-state columns do not have."""
    joint = _Joint(codes, cards, rng)
    count = len(cards)
    for column in range(count):
        joint.measure((column,), math.sqrt(3 * count / (2 * rho)))
    joint.fit()
    misses = {pair: joint.miss(pair) for pair in combinations(range(count), 2)}
    tree = nx.empty_graph(count)
    for _ in range(count - 1):
        pairs = [pair for pair in misses if not nx.has_path(tree, *pair)]
        scores = np.array([misses[pair] for pair in pairs])
        tree.add_edge(*pairs[joint.choose(scores, math.sqrt(8 * rho / 3 / (count - 1)))])
    for pair in tree.edges:
        joint.measure(pair, math.sqrt(3 * (count - 1) / (2 * rho)))
    joint.fit()
    return joint.rows()
