"""Each variable's regression on its neighbours, kept as an inverse correlation matrix that grows and shrinks."""

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.evidence import skewed_gain
from cliquewise.kernels.jit import helper, inlined, kernel

_LEAST_VARIANCE = 1e-6  # of a feature that the others determine
# Of the observed residual variance. Polychoric correlations that leave less do not fit together, and are set aside.
_LEAST_LATENT_SHARE = 0.05
# The partial correlation that is put down to misfit: where the conditions explain half of each end, and at most.
_MISFIT = 0.02
_MOST_MISFIT = 0.06
_BIAS_NOISE = 0.4  # of a correlation's variance
_NORMAL_KURTOSES = 9.0  # of a product of two


class Moments(NamedTuple):
    """All that the regressions know of the rows."""

    correlations: np.ndarray  # float32 (views, features, features): as observed and, with ordered variables, latent
    first: np.ndarray  # each variable's first feature, and then their number
    skewness: np.ndarray  # of each feature, with that of the weights
    kurtosis: np.ndarray
    reliability: np.ndarray  # of each feature: its squared correlation with the latent normal
    dilution: np.ndarray  # float32: for each pair, the rows over those that have both. Empty without gaps
    rows: float


class Regressions(NamedTuple):
    """For each variable, the inverse correlations of its own features, which come first, and its neighbours'.

    One more slot, the last, is spare.
    """

    inverses: np.ndarray  # (views, cells): a square of `capacity` for each variable, from `cell_starts`
    features: np.ndarray  # a run of `capacity` for each variable, from `starts`
    starts: np.ndarray
    cell_starts: np.ndarray
    capacity: np.ndarray
    sizes: np.ndarray
    views: np.ndarray  # how many of them are sound, and so kept up


class RegressionScratch(NamedTuple):
    slopes: np.ndarray  # (widest block, largest capacity)
    blocks: np.ndarray  # (views, 2 x widest block, the same)
    places: np.ndarray  # 2 x widest block
    variances: np.ndarray  # the same


@helper
def _regress(moments: Moments, state: Regressions, view: int, variable: int, feature: int, slopes: np.ndarray) -> None:
    """The slopes of a feature on those that the variable's regression holds."""
    size = state.sizes[variable]
    features = state.features[state.starts[variable] :]
    for column in range(size):
        slopes[column] = 0.0
    for row in range(size):
        correlation = moments.correlations[view, feature, features[row]]
        inverse = state.inverses[view, state.cell_starts[variable] + row * state.capacity[variable] :]
        for column in range(size):
            slopes[column] += correlation * inverse[column]


@inlined
def _unexplained(
    moments: Moments, state: Regressions, view: int, variable: int, pair: tuple[int, int], slopes: np.ndarray
) -> float:
    """The covariance of two features' residuals, given the slopes of the first."""
    covariance = np.float64(moments.correlations[view, pair[0], pair[1]])
    features = state.features[state.starts[variable] :]
    for row in range(state.sizes[variable]):
        covariance -= slopes[row] * moments.correlations[view, pair[1], features[row]]
    return covariance


@helper
def add_neighbour(moments: Moments, state: Regressions, variable: int, other: int, scratch: RegressionScratch) -> None:
    """Border the variable's inverses with the other's features. The caller has made sure of the room."""
    slopes = scratch.slopes[0]
    stride = state.capacity[variable]
    for feature in range(moments.first[other], moments.first[other + 1]):
        size = state.sizes[variable]
        least = 0.0
        for view in range(state.views[variable]):
            _regress(moments, state, view, variable, feature, slopes)
            variance = max(_unexplained(moments, state, view, variable, (feature, feature), slopes), _LEAST_VARIANCE)
            if variance < least:
                state.views[variable] = view
                break
            least = max(_LEAST_LATENT_SHARE * variance, 2 * _LEAST_VARIANCE)
            inverse = state.inverses[view, state.cell_starts[variable] :]
            for row in range(size):
                factor = slopes[row] / variance
                line = inverse[row * stride :]
                for column in range(size):
                    line[column] += factor * slopes[column]
                inverse[row * stride + size] = -factor
                inverse[size * stride + row] = -factor
            inverse[size * stride + size] = 1 / variance
        state.features[state.starts[variable] + size] = feature
        state.sizes[variable] += 1


@helper
def remove_neighbour(moments: Moments, state: Regressions, variable: int, other: int) -> None:
    """Sum the other's features out of the variable's inverses. The last feature takes each one's place."""
    features = state.features[state.starts[variable] :]
    stride = state.capacity[variable]
    for place in range(state.sizes[variable] - 1, -1, -1):
        if not moments.first[other] <= features[place] < moments.first[other + 1]:
            continue
        last = state.sizes[variable] - 1
        for view in range(state.views[variable]):
            inverse = state.inverses[view, state.cell_starts[variable] :]
            pivots = inverse[place * stride :]
            for row in range(last + 1):
                if row != place:
                    line = inverse[row * stride :]
                    factor = line[place] / pivots[place]
                    for column in range(last + 1):
                        line[column] -= factor * pivots[column]
            for column in range(last + 1):
                inverse[place * stride + column] = inverse[last * stride + column]
            for row in range(last + 1):
                inverse[row * stride + place] = inverse[row * stride + last]
        features[place] = features[last]
        state.sizes[variable] = last


@inlined
def has_room(moments: Moments, state: Regressions, variable: int, other: int) -> bool:
    return state.sizes[variable] + moments.first[other + 1] - moments.first[other] <= state.capacity[variable]


@inlined
def _find_places(moments: Moments, state: Regressions, slot: int, width: int, other: int, places: np.ndarray) -> bool:
    """Where both ends' features lie in a regression. False if the other is no neighbour."""
    found = False
    for place in range(state.sizes[slot]):
        feature = state.features[state.starts[slot] + place]
        if place < width:
            places[place] = place
        elif moments.first[other] <= feature < moments.first[other + 1]:
            places[width + feature - moments.first[other]] = place
            found = True
    return found


@helper
def _bordered_block(
    moments: Moments, state: Regressions, view: int, slot: int, width: int, other: int, scratch: RegressionScratch
) -> bool:
    """Complete the two ends' block of the inverse as it would be were the other added. False if it is unsound."""
    block = scratch.blocks[view]
    offset = moments.first[other] - width
    size = moments.first[other + 1] - offset
    for new in range(width, size):
        slopes = scratch.slopes[new - width]
        _regress(moments, state, view, slot, offset + new, slopes)
        for row in range(width):
            block[row, new] = block[new, row] = -slopes[row]
        for row in range(width, new + 1):
            covariance = _unexplained(moments, state, view, slot, (offset + new, offset + row), slopes)
            block[row, new] = block[new, row] = -covariance
    for new in range(width, size):  # Beaton's sweep, in reverse
        variance = max(-block[new, new], _LEAST_VARIANCE)
        if view and variance < max(_LEAST_LATENT_SHARE * scratch.variances[new], 2 * _LEAST_VARIANCE):
            return False
        scratch.variances[new] = variance
        for row in range(size):
            if row != new:
                entry = block[row, new]
                factor = entry / variance
                for column in range(size):
                    block[row, column] += factor * block[new, column]
                block[row, new] = entry
        for row in range(size):
            block[row, new] = block[new, row] = block[row, new] / variance
        block[new, new] = 1 / variance
    return True


@helper
def _whiten(block: np.ndarray, start: int, stop: int, size: int) -> None:
    """Make one end's features uncorrelated, so that the entries between the ends are separate tests."""
    for pivot in range(start, stop):
        for row in range(pivot + 1, stop):
            factor = block[row, pivot] / block[pivot, pivot]
            for column in range(size):
                block[row, column] -= factor * block[pivot, column]
        for row in range(pivot + 1, stop):
            for column in range(size):
                if not start <= column < stop:
                    block[column, row] = block[row, column]


@inlined
def _skew(moments: Moments, feature: int, partner: int, rows: float) -> float:
    """Of the correlation of two unrelated features. Heavy tails count as the skew that would do as much harm."""
    excess = max(moments.kurtosis[feature] * moments.kurtosis[partner] - _NORMAL_KURTOSES, 0.0) / rows
    return max(moments.skewness[feature] * moments.skewness[partner] / math.sqrt(rows), min(excess, math.sqrt(excess)))


@inlined
def _square(inverse: np.ndarray, row: int, column: int) -> float:
    """Of a partial correlation."""
    return min(inverse[row, column] ** 2 / (inverse[row, row] * inverse[column, column]), 1 - _LEAST_VARIANCE)


@inlined
def _inflation(precision: float) -> float:
    """A feature's explained variance over its unexplained."""
    return max(precision - 1, 0.0)


@inlined
def _rows_with_both(moments: Moments, variable: int, other: int) -> float:
    return moments.rows / moments.dilution[variable, other] if moments.dilution.size else moments.rows


@helper
def regression_gain(
    moments: Moments, state: Regressions, slot: int, variable: int, other: int, scratch: RegressionScratch
) -> float:
    """What the other adds to the rest of the variable's regression, which is kept at `slot`, in nats.

    What shows in only one view is discounted: coarse levels invent links in the observed correlations, and a
    dependence on the levels themselves invents them in the latent ones.
    """
    width = moments.first[variable + 1] - moments.first[variable]
    size = width + moments.first[other + 1] - moments.first[other]
    linked = _find_places(moments, state, slot, width, other, scratch.places)
    known = size if linked else width
    sound = 0
    for view in range(state.views[slot]):
        block = scratch.blocks[view]
        inverse = state.inverses[view, state.cell_starts[slot] :]
        for row in range(known):
            for column in range(known):
                block[row, column] = inverse[scratch.places[row] * state.capacity[slot] + scratch.places[column]]
        if not linked and not _bordered_block(moments, state, view, slot, width, other, scratch):
            break
        sound = view
        if size > 2:
            _whiten(block, 0, width, size)
            _whiten(block, width, size, size)

    # One row for the mean and half of one for the tail of Student's t.
    rows = _rows_with_both(moments, variable, other) - (state.sizes[slot] + size - known - 2) - 1.5
    if rows <= 0:
        return 0.0
    observed = scratch.blocks[0]
    latent = scratch.blocks[sound]
    gain = 0.0
    for row in range(width):
        feature = moments.first[variable] + row
        for column in range(width, size):
            partner = moments.first[other] + column - width
            square = _square(observed, row, column)
            # Where the conditions all but fix the ends, much of what is left is the misfit of a linear model.
            misfit = _inflation(observed[row, row] * (1 - square)) * _inflation(observed[column, column] * (1 - square))
            nats = -math.log1p(-square)
            if sound:
                # Latent residuals can be small, but their noise is that of the observed ones.
                noise = max(latent[row, row] / observed[row, row], 1.0) / moments.reliability[feature]
                noise *= max(latent[column, column] / observed[column, column], 1.0) / moments.reliability[partner]
                agree = observed[row, column] * latent[row, column] > 0
                inferred = -math.log1p(-_square(latent, row, column)) / noise if agree else 0.0
                # A bias is taken off as far as it stands out from the noise, which taking it off adds to.
                bias = max(math.sqrt(nats) - math.sqrt(inferred), 0.0)
                nats = (math.sqrt(nats) - bias * bias**2 / (bias**2 + _BIAS_NOISE / rows)) ** 2
            nats -= min(_MISFIT**2 * misfit, _MOST_MISFIT**2)
            if nats > 0:
                square = -math.expm1(-nats)
                gain += skewed_gain(math.sqrt(rows * square), _skew(moments, feature, partner, rows)) * nats / square
    return gain


@kernel
def build_regressions(moments: Moments, state: Regressions, pairs: np.ndarray, scratch: RegressionScratch) -> None:
    """Add the second of each pair to the regression of the first. Each variable must first be paired with itself."""
    for index in range(len(pairs)):
        add_neighbour(moments, state, pairs[index, 0], pairs[index, 1], scratch)


@inlined
def offer(partners: np.ndarray, scores: np.ndarray, partner: int, score: float) -> None:
    """Insert a partner into a list of the best, which is sorted, if it belongs there."""
    place = scores.size
    while place and scores[place - 1] < score:
        place -= 1
        if place + 1 < scores.size:
            partners[place + 1] = partners[place]
            scores[place + 1] = scores[place]
    if place < scores.size:
        partners[place] = partner
        scores[place] = score


@kernel
def offer_pairs(pairs: np.ndarray, gains: np.ndarray, partners: np.ndarray, scores: np.ndarray) -> None:
    """Offer each end of each pair to the other's list."""
    for index in range(gains.size):
        for end in range(2):
            variable = pairs[index, end]
            offer(partners[variable], scores[variable], pairs[index, 1 - end], gains[index])


@kernel
def screen_residuals(
    moments: Moments,
    state: Regressions,
    span: tuple[int, int],
    covariances: np.ndarray,
    totals: np.ndarray,
    partners: np.ndarray,
    scores: np.ndarray,
) -> None:
    """For each variable of the span, the others whose residuals go most with its own: the likeliest missing links."""
    first = moments.first
    for variable in range(span[0], span[1]):
        totals[:] = 0.0
        for row in range(first[variable + 1] - first[variable]):
            inverse = state.inverses[0, state.cell_starts[variable] + row * state.capacity[variable] :]
            covariances[:] = 0.0
            for place in range(state.sizes[variable]):
                correlations = moments.correlations[0, state.features[state.starts[variable] + place]]
                weight = np.float32(inverse[place] / math.sqrt(inverse[row]))
                for feature in range(covariances.size):
                    covariances[feature] += weight * correlations[feature]
            for other in range(totals.size):
                rows = _rows_with_both(moments, variable, other)
                features = state.features[state.starts[other] :]
                for column in range(first[other + 1] - first[other]):
                    theirs = state.inverses[0, state.cell_starts[other] + column * state.capacity[other] :]
                    covariance = 0.0
                    for place in range(state.sizes[other]):
                        covariance += theirs[place] * covariances[features[place]]
                    square = rows * covariance * covariance / theirs[column]
                    if square > 4:  # skew matters only in the tail
                        skew = _skew(moments, first[variable] + row, first[other] + column, rows)
                        square = 2 * skewed_gain(math.sqrt(square), skew)
                    totals[other] += square
        for other in range(totals.size):
            freedom = (first[variable + 1] - first[variable]) * (first[other + 1] - first[other])
            if freedom and other != variable:
                offer(partners[variable], scores[variable], other, (totals[other] - freedom) / math.sqrt(freedom))
