"""A variable as levels, and the features that stand for it in a correlation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from cliquewise.data.ranks import has_trend, level_features, mid_ranks
from cliquewise.model.variable import Variable
from cliquewise.statistics.regression import whitening

_CURVES = 4  # enough for any shape over a rating of six points


@dataclass(frozen=True, eq=False)
class Levels:
    """A number's levels are its distinct values. The gaps' state, if there is one, comes last."""

    variable: Variable
    counts: np.ndarray
    features: np.ndarray  # (features, levels + 1), uncorrelated and of variance one. The last column, 0, is a gap's
    linear: int  # how many of them are no curves: a score and a mark of the gaps' state, or a label's indicators
    signed: bool  # whether the first is a normal score, which rises with the levels

    @property
    def on_scale(self) -> int:
        """How many levels come before the gaps' state."""
        return _on_scale(self.variable, self.counts)

    @cached_property
    def leaves_scale(self) -> bool:
        """Whether any row is in the gaps' state."""
        return bool(self.counts[self.on_scale :].any())

    @cached_property
    def entropy(self) -> float:
        shares = self.counts[self.counts > 0] / self.counts.sum()
        return float(-shares @ np.log(shares))


def _on_scale(variable: Variable, counts: np.ndarray) -> int:
    return counts.size - (variable.states[-1] is None)


def with_gap(features: np.ndarray) -> np.ndarray:
    """(features, levels) as `Levels` holds them."""
    return np.hstack([features, np.zeros((len(features), 1))])


def _trend_features(counts: np.ndarray, on_scale: int) -> np.ndarray:
    """The normal score, a mark of the gaps' state, and curves: two that level off in the tails and two that do not."""
    shares = counts / counts.sum()
    ranks = mid_ranks(counts[:on_scale])
    scores = ndtri(ranks)
    centred = 2 * ranks - 1
    shapes = np.array(
        [scores, centred * centred, centred * centred * centred, scores * scores, scores * scores * scores]
    )
    shapes -= (shapes @ shares[:on_scale])[:, None] / shares[:on_scale].sum()
    terms = np.zeros((2 + _CURVES, counts.size))
    terms[0, :on_scale] = shapes[0]
    terms[1, on_scale:] = 1
    terms[1] -= terms[1] @ shares
    terms[2:, :on_scale] = shapes[1:]
    return np.asarray(whitening((terms * shares) @ terms.T) @ terms)


def levels_of(variable: Variable, counts: np.ndarray) -> Levels:
    """From the rows at each level."""
    on_scale = _on_scale(variable, counts)
    has_direction = has_trend(variable) or on_scale == 2
    if has_direction and np.count_nonzero(counts[:on_scale]) > 1:
        linear = 1 + bool(counts[on_scale:].any())
        features = _trend_features(counts, on_scale)
        return Levels(variable, counts, with_gap(features), min(linear, len(features)), True)
    features = level_features(variable, counts).T
    return Levels(variable, counts, with_gap(features), len(features), False)
