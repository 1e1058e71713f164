"""Whether something befalls more subjects than chance allows, and by enough to matter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# Of each of the four kinds of check. The tests are discrete and most have a floor, so together they stay under 5%.
LEVEL = 0.015
_LEAST_ODDS_RATIO = 2.0  # in a large table, any synthesiser leans a little towards its training rows
# How many of the rows of chance lie under each threshold that is tried, as a share, and its part of the level.
_THRESHOLDS = ((0.0, 0.5), (0.005, 0.2), (0.02, 0.1), (0.1, 0.1), (1.0, 0.1))


@dataclass(frozen=True)
class Excess:
    found: float  # a share of the subjects
    chance: float
    p_value: float  # 1 where the excess is too slight to matter

    def among(self, tests: float) -> Excess:
        """Allowing for its being one of so many."""
        return Excess(self.found, self.chance, min(self.p_value * tests, 1.0))


def _matters(found: float, chance: float) -> bool:
    return found > chance and found * (1 - chance) >= _LEAST_ODDS_RATIO * chance * (1 - found)


def over_rate(hits: np.ndarray, chance: float) -> Excess:
    """Of a mask over the subjects, beside a known chance."""
    from scipy.stats import binom  # a slow import, which synthesis need not wait for

    found = float(hits.mean())
    return Excess(found, chance, float(binom.sf(hits.sum() - 1, hits.size, chance)) if _matters(found, chance) else 1.0)


def over_sample(hits: np.ndarray, chance_hits: float, chance_count: float) -> Excess:
    """Of a mask over the subjects, beside the count among so many that chance alone acts on. It is Fisher's test."""
    from scipy.stats import hypergeom

    found = float(hits.mean())
    chance = chance_hits / chance_count
    if not _matters(found, chance):
        return Excess(found, chance, 1.0)
    total = hits.size + round(chance_count)
    return Excess(
        found, chance, float(hypergeom.sf(hits.sum() - 1, total, hits.sum() + np.ceil(chance_hits), hits.size))
    )


def of_low_scores(scores: np.ndarray, chance_scores: np.ndarray, least: float = 0.0) -> Excess:
    """The clearest excess of scores under a threshold, among a few thresholds. An infinite score is under none.

    An excess counts only if it is more than the share `least`.
    """
    ordered = np.append(np.sort(chance_scores), np.inf)
    tried = []
    for share, part in _THRESHOLDS:
        threshold = ordered[int(np.ceil(share * chance_scores.size))]
        under = int(np.count_nonzero(chance_scores < threshold))
        excess = over_sample(scores < threshold, under, chance_scores.size).among(1 / part)
        tried.append(excess if excess.found - excess.chance > least else replace(excess, p_value=1.0))
    return clearest(tried) if min(each.p_value for each in tried) < 1 else tried[2]


def clearest(excesses: Sequence[Excess]) -> Excess:
    return min(excesses, key=lambda each: (each.p_value, each.chance - each.found))
