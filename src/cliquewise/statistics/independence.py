"""Test a against b, given conditions.

Features of a and of b are taken as residuals: within each joint state of the discrete conditions, and from a spline
in each number. Their products are then tested three ways, which share the level: the trend alone, all the features,
and each stratum for itself, where a dependence that changes sign does not cancel.
"""

from __future__ import annotations

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from cliquewise.data.design import kish_size
from cliquewise.data.ranks import has_trend
from cliquewise.statistics.residuals import residuals, whitened
from cliquewise.statistics.samples import Sample
from cliquewise.statistics.two_way import rao_scott

TREND, ANY_SHAPE, BY_STRATUM = "trend", "any shape", "within strata"
SHARES = {TREND: 0.91, ANY_SHAPE: 0.07, BY_STRATUM: 0.02}
_MOST_FEATURES, _FEATURES_IN_A_STRATUM = 16, 3
ROWS_A_STRATUM = 10  # to be tested for itself
_LEAST_SPARE_SHARE = 0.2  # of the rows, that strata must leave
_MOST_KNOTS, _ROWS_A_TERM = 12, 8
_PRODUCTS_FOR_A_SHAPE = 2e7
_SHUFFLES, _CELLS_TO_SHUFFLE, _FEWEST_SHUFFLES = 2000, 2e8, 200


class Verdict(NamedTuple):
    statistic: float  # over what chance would give on average
    p_value: float
    against: str  # the part of the test that spoke loudest


NO_VERDICT = Verdict(math.nan, math.nan, "")


def _strata(sample: Sample) -> tuple[np.ndarray, list[int]]:
    """Each row's stratum, and the conditions that are left to regression: numbers, and any that strata cannot bear."""
    columns = sample.columns
    discrete = [at for at in range(2, len(columns)) if not columns[at].variable.bins]
    discrete.sort(key=lambda at: (has_trend(columns[at].variable), columns[at].counts.size))
    while (found := sample.cells(discrete))[1] > (1 - _LEAST_SPARE_SHARE) * sample.rows and discrete:
        discrete.pop()
    return found[0], [at for at in range(2, len(columns)) if at not in discrete]


def _regressors(sample: Sample, members: list[int]) -> list[np.ndarray]:
    numbers = [at for at in members if sample.columns[at].variable.bins]
    room = sample.rows / _ROWS_A_TERM
    knots = int(min(sample.rows ** (1 / 3), _MOST_KNOTS, room / max(len(numbers), 1)))
    terms = [sample.values(at, sample.columns[at].features) for at in members]
    scores = [sample.columns[at].scores[sample.codes[at]] for at in numbers]
    terms += [np.maximum(each - np.linspace(-1.8, 1.8, knots)[:, None], 0) for each in scores]
    if math.comb(len(numbers), 2) <= room:
        terms += [(a * b)[None] for a, b in combinations(scores, 2)]
    return terms


class _Residuals:
    """With the rows in the order of their strata."""

    def __init__(self, sample: Sample) -> None:
        strata, smooth = _strata(sample)
        order = np.argsort(strata.astype(np.min_scalar_type(strata.max())), kind="stable")
        self.sample = sample = sample.take(order)
        self.strata, self.smooth, weights = strata[order], bool(smooth), sample.weights
        self.starts = np.flatnonzero(np.diff(self.strata, prepend=-1))
        self.lengths = np.diff(self.starts, append=order.size)
        self.sizes = self.lengths.astype(float) if sample.design else self.sums(weights)
        a, b = (sample.values(at, sample.columns[at].features[:, :_MOST_FEATURES]) for at in (0, 1))
        values = np.vstack([a, b, *_regressors(sample, smooth)])
        values -= np.repeat(self.sums(values * weights) / self.sums(weights), self.lengths, axis=1)
        left, rank = residuals(values[: len(a) + len(b)], values[len(a) + len(b) :], weights)
        self.a, self.b = whitened(left[: len(a)], weights), whitened(left[len(a) :], weights)
        self.spare = sample.rows - self.starts.size - rank
        # A residual is smaller than the noise that it stands for.
        self.lost = (sample.rows - self.starts.size) / max(self.spare, 1e-9)
        self.regained = np.repeat(self.sizes / np.maximum(self.sizes - 1, 0.5), self.lengths)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=-1)

    def chance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """For each stratum, the mean of its summed products' squares if a were shuffled among its rows."""
        weights, totals = self.sample.weights, self.sums(self.sample.weights)
        spreads = self.sums((a * a).sum(axis=0) * weights) * self.sums((b * b).sum(axis=0) * weights) / totals**2
        mass = self.sums(weights**2) if self.sample.design else totals
        return np.asarray(spreads * mass * self.regained[self.starts] * self.lost)

    def pooled(self, features: int) -> tuple[float, float, float]:
        """The summed products of so many features: their squared length, its mean by chance, and its freedom."""
        a, b, weights, design = self.a[:features], self.b[:features], self.sample.weights, self.sample.design
        length, chance, count = float((((a * weights) @ b.T) ** 2).sum()), self.chance(a, b).sum(), len(a) * len(b)
        if design is not None and design.clustered:
            deviations = np.vstack([design.deviations(b * (each * weights)) for each in a])
            covariance = deviations.T @ deviations if count > design.strata.size else deviations @ deviations.T
            spread = covariance.trace() * self.sample.rows / self.spare
            return length, max(spread, chance / 2), max(covariance.trace() ** 2 / max((covariance**2).sum(), 1e-300), 1)
        scale = np.sqrt(self.regained) * (weights if design else np.sqrt(weights))
        if self.smooth or design:  # the spread may change along a number, or with the weight
            own = self.lost * (a * a).sum(axis=0) * (b * b).sum(axis=0) @ scale**2
            chance = max(own, chance / 2 if design else chance)
        if count == 1:
            return length, chance, 1.0
        some = slice(None, None, int(weights.size // max(_PRODUCTS_FOR_A_SHAPE / count**2, 500)) + 1)
        terms = (a[:, None, some] * (b[:, some] * scale[some])).reshape(count, -1)
        squares = (terms**2).sum(axis=0)
        repeats = squares @ (squares if design else squares / np.maximum(weights[some], 1))
        freedom = (squares.sum() ** 2 - repeats) / max(((terms @ terms.T) ** 2).sum() - repeats, 1e-300)
        return length, chance, float(np.clip(freedom, 1, count))

    def stratum_lengths(self, b: np.ndarray) -> np.ndarray:
        """Summed over the large strata, for `b` as it is or for a stack of its shuffles."""
        weighted, b = self.a[:_FEATURES_IN_A_STRATUM] * self.sample.weights, b[..., :_FEATURES_IN_A_STRATUM, :]
        lengths = sum((self.sums(b * each) ** 2).sum(axis=-2) for each in weighted)
        return np.asarray(lengths @ ((self.sizes >= ROWS_A_STRATUM) / self.sizes))

    def by_stratum(self) -> tuple[float, float, float]:
        a, b, shares = self.a[:_FEATURES_IN_A_STRATUM], self.b[:_FEATURES_IN_A_STRATUM], []
        for values in (a, b):
            products = self.sums(values[:, None] * (values * self.sample.weights))
            shares.append((products**2).sum(axis=(0, 1)) / np.maximum(products.trace() ** 2, 1e-300))
        chances = self.chance(a, b) * (self.sizes >= ROWS_A_STRATUM) / self.sizes
        freedom = chances.sum() ** 2 / max(chances**2 @ (shares[0] * shares[1]), 1e-300)
        return float(self.stratum_lengths(self.b)), float(chances.sum()), float(freedom)

    def shuffled(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Each part's length with b shuffled inside the strata. The first is that of the rows as they are."""
        found: list[np.ndarray] = []
        while sum(each.shape[1] for each in found) <= count:
            keys = self.strata + rng.random((min(max(2_000_000 // self.b.size, 1), count + 1), self.strata.size))
            keys[0] = keys[0] if found else np.arange(self.strata.size)
            b = np.moveaxis(self.b[:, keys.argsort(axis=1)], 0, 1)
            squares = (b @ self.a.T) ** 2
            found.append(np.array([squares[:, 0, 0], squares.sum(axis=(1, 2)), self.stratum_lengths(b)]))
        return dict(zip(SHARES, np.hstack(found)))

    @property
    def sparse(self) -> bool:
        """Whether some products are too rare, or the rows too few, for the usual approximations."""
        peaks = [(values**4 @ self.sample.weights).max() / self.sample.weights.sum() for values in (self.a, self.b)]
        return bool(self.spare < 150 or self.spare < 10 * peaks[0] * peaks[1])


def _by_shuffling(left: _Residuals, shares: dict[str, float], rng: np.random.Generator) -> tuple[float, bool]:
    """The mid-p-value of the smallest p over its share, and whether it is as small as so many shuffles can show."""
    count = int(np.clip(_CELLS_TO_SHUFFLE / (20 * left.b.size), _FEWEST_SHUFFLES, _SHUFFLES))
    lengths, ranks = left.shuffled(count, rng), []
    for part, share in shares.items():
        own = lengths[part].astype(np.float32)  # so that ties are ties
        ordered = np.sort(own)
        ranks.append((2 * own.size - np.searchsorted(ordered, own) - np.searchsorted(ordered, own, "right")) / share)
    least = np.min(ranks, axis=0)
    return float(((least < least[0]).mean() + (least <= least[0]).mean()) / 2), bool((least <= least[0]).sum() == 1)


def judge_independence(sample: Sample, rng: np.random.Generator | None = None) -> Verdict:
    """With `rng`, a sparse table of plain rows is judged by shuffling."""
    if sample.rows < 3 or not (left := _Residuals(sample)).a.size or not left.b.size or left.spare < 1:
        return NO_VERDICT
    design, signed = sample.design, all(each.signed for each in sample.columns[:2])
    parts = {TREND: left.pooled(1)} if signed else {}
    if not signed or len(left.a) * len(left.b) > 1:
        two_way = design and len(sample.columns) == 2 and not any(each.variable.bins for each in sample.columns)
        parts[ANY_SHAPE] = rao_scott(sample) if two_way else left.pooled(_MOST_FEATURES)
    if (left.sizes >= ROWS_A_STRATUM).sum() > 1 and (own := left.by_stratum())[1] > 0:
        first = left.pooled(1)[1] / left.chance(left.a[:1], left.b[:1]).sum() if design or left.smooth else 1.0
        parts[BY_STRATUM] = own[0], own[1] * max(first, 1), own[2]
    if not (parts := {part: found for part, found in parts.items() if found[1] > 1e-9}):
        return NO_VERDICT
    shares = {part: SHARES[part] / sum(SHARES[each] for each in parts) for part in parts}

    def verdict(part: str) -> Verdict:
        length, chance, freedom = parts[part]
        if design is None:
            return Verdict(length / chance, chdtrc(freedom, freedom * length / chance) / shares[part], part)
        degrees = design.degrees if design.clustered else min(design.degrees, kish_size(sample.weights))
        return Verdict(length / chance, fdtrc(freedom, freedom * degrees, length / chance) / shares[part], part)

    best = min(map(verdict, parts), key=lambda each: each.p_value)
    p_value = min(float(best.p_value), 1.0)
    if rng is not None and design is None and (sample.weights == 1).all() and left.sparse:
        # Shuffles cannot tell one small p-value from another, nor allow for a spread that changes along a number.
        exact, smallest = _by_shuffling(left, shares, rng)
        p_value = min(p_value, exact) if smallest else max(exact, p_value * left.smooth)
    return best._replace(statistic=float(best.statistic), p_value=p_value)
