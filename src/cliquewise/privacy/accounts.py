"""OpenDP's mechanisms, each charged to one budget of zero-concentrated privacy before it runs."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.extras import require

_MARGIN = 1 + 1e-9  # on every scale, so that rounding never takes a cost above what was asked for
_FURTHEST_THRESHOLD = 12  # deviations; OpenDP cannot state a smaller chance than that of about 8


class Noisy(NamedTuple):
    """Counts, each with independent noise of this deviation."""

    counts: np.ndarray
    deviation: float


@cache
def _opendp() -> Any:
    require("opendp", "Differential privacy", "cliquewise[private]")
    from opendp import combinators, domains, measurements, measures, metrics, mod

    mod.enable_features("contrib")
    return _OpenDP(combinators, domains, measurements, measures, metrics)


class _OpenDP(NamedTuple):
    """Its parts, without the prelude, which imports scikit-learn."""

    combinators: Any
    domains: Any
    measurements: Any
    measures: Any
    metrics: Any


def _gaussian(scale: float) -> Any:
    dp = _opendp()
    vectors = dp.domains.vector_domain(dp.domains.atom_domain(T="i64"))
    return dp.measurements.make_gaussian(vectors, dp.metrics.l2_distance(T="i64"), scale)


def _thresholded(scale: float, threshold: int) -> Any:
    dp = _opendp()
    maps = dp.domains.map_domain(dp.domains.atom_domain(T="i64"), dp.domains.atom_domain(T="i64"))
    metric = dp.metrics.l02inf_distance(dp.metrics.absolute_distance(T="i64"))
    return dp.measurements.make_gaussian_threshold(maps, metric, scale, threshold)


def _noisy_max(scale: float) -> Any:
    dp = _opendp()
    vectors = dp.domains.vector_domain(dp.domains.atom_domain(T="i64"))
    metric = dp.metrics.linf_distance(T="i64", monotonic=False)
    return dp.measurements.make_noisy_max(vectors, metric, dp.measures.zero_concentrated_divergence(), scale)


def _least(passes: Callable[[int], bool], low: int, high: int) -> int:
    """The least whole number above `low` that passes, given that `high` does."""
    while high - low > 1:
        middle = (low + high) // 2
        if passes(middle):
            high = middle
        else:
            low = middle
    return high


@cache
def rho_for(epsilon: float, delta: float) -> float:
    """The largest budget, to a part in a million, that OpenDP converts to this epsilon and delta."""

    def measurement(millionths: int) -> Any:
        return _gaussian(math.exp(millionths / 2e6))

    def passes(millionths: int) -> bool:
        profile = _opendp().combinators.make_zCDP_to_approxDP(measurement(millionths)).map(1)
        return bool(profile.delta(epsilon) <= delta)

    # The logarithm of the variance. The simple bound, rho + 2 sqrt(rho ln(1/delta)), passes with room to spare.
    simple = (math.sqrt(epsilon - math.log(delta)) - math.sqrt(-math.log(delta))) ** 2
    high = round(-1e6 * math.log(simple))
    return float(measurement(_least(passes, high - 5_000_000, high)).map(1))


class Accounts:
    """A neighbouring table has up to `unit` rows more or fewer. Nothing runs that the budget cannot pay for."""

    def __init__(self, rho: float, delta: float, unit: int) -> None:
        self.rho = rho
        self.unit = unit
        self._rho_left = Fraction(rho)
        self._delta_left = Fraction(delta)

    @property
    def left(self) -> float:
        """The rho that is not yet spent."""
        return float(self._rho_left)

    def deviation(self, rho: float) -> float:
        """Of the noise that this much buys for one table of counts."""
        return _MARGIN * self.unit / math.sqrt(2 * rho)

    def cost(self, deviation: float) -> float:
        """The rho of one table of counts with this much noise."""
        return (self.unit / deviation) ** 2 / 2

    def _charge(self, rho: float, delta: float = 0.0) -> None:
        if Fraction(rho) > self._rho_left or Fraction(delta) > self._delta_left:
            raise RuntimeError("A measurement would overspend the privacy budget. This is a fault in cliquewise.")
        self._rho_left -= Fraction(rho)
        self._delta_left -= Fraction(delta)

    def noisy(self, counts: np.ndarray, rho: float) -> Noisy:
        """From a table in which each row counts once, and whose cells were fixed without the rows."""
        deviation = self.deviation(rho)
        mechanism = _gaussian(deviation)
        self._charge(mechanism.map(self.unit))
        return Noisy(np.array(mechanism(counts.astype(np.int64)), float), deviation)

    def frequent(self, counts: np.ndarray, rho: float, delta: float) -> tuple[np.ndarray, Noisy]:
        """From the counts of the labels that occur: the positions of those that may be named, and their counts."""
        deviation = self.deviation(rho)
        distance = (self.unit, self.unit, self.unit)  # the labels that can change, by how much in all, and each

        def passes(threshold: int) -> bool:
            return bool(_thresholded(deviation, threshold).map(distance)[1] <= delta)

        highest = self.unit + math.ceil(_FURTHEST_THRESHOLD * deviation)
        if not passes(highest):
            raise CliquewiseError("delta is too small to find labels with. Raise it, or list the labels in types.")
        threshold = _least(passes, self.unit, highest)
        self._charge(*_thresholded(deviation, threshold).map(distance))
        # OpenDP bounds the chance of passing a threshold, and keeps a count that only reaches it. Hence one more.
        kept = _thresholded(deviation, threshold + 1)(dict(enumerate(counts.tolist())))
        return np.array(list(kept), np.int64), Noisy(np.array(list(kept.values()), float), deviation)

    def best(self, scores: np.ndarray, rho: float) -> int:
        """The position of a high score, among whole numbers that one row moves by 1 at most, either way."""
        mechanism = _noisy_max(self.deviation(rho))
        self._charge(mechanism.map(self.unit))
        return int(mechanism(scores.astype(np.int64)))
