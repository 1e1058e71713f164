"""The chance that correlated normal scores lie in a box: exact on one side, and else by Genz's (1992) method."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri

_FAR = 40.0  # a score whose density is zero in a float
_PRIMES = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53])


def lattice(boxes: int, points: int, sides: int) -> np.ndarray:
    """(boxes, points, sides) numbers that fill the unit cube evenly. Each box shifts them, so errors cancel."""
    steps = np.sqrt(np.resize(_PRIMES, sides) + 59 * (np.arange(sides) // _PRIMES.size))
    along = np.arange(points)[:, None] * np.append(1 / points, steps[1:])
    shifts = (0.5 + np.arange(boxes)[:, None, None] * steps) % 1 * np.append(1 / points, np.ones(sides - 1))
    return np.asarray((along + shifts) % 1)


def quadrature(points: int, sides: int) -> tuple[np.ndarray, np.ndarray]:
    """(points, sides) numbers in the unit cube, and their weights. On the first side they crowd toward the tails."""
    uniforms = lattice(1, points, sides)[0]
    first = uniforms[:, 0].copy()
    uniforms[:, 0] = first**2 * (3 - 2 * first)
    weights = first * (1 - first)
    return uniforms, weights / weights.sum()


def between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The chance of each interval of a standard score."""
    sign = np.where(lows > 0, -1.0, 1.0)  # the lower tail has the digits
    return np.asarray(np.abs(ndtr(sign * highs) - ndtr(sign * lows)))


def moments_between(lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of a standard score in each interval."""
    ends = np.array([lows, highs]).clip(-_FAR, _FAR)
    densities = np.exp(-(ends**2) / 2) / (np.sqrt(2 * np.pi) * (between(lows, highs) + 1e-300))
    means = (densities[0] - densities[1]).clip(lows, highs)
    squares = 1 + ends[0] * densities[0] - ends[1] * densities[1]
    return means, (squares - means**2).clip(0, 1)


def inside(
    means: np.ndarray, roots: np.ndarray, lows: np.ndarray, highs: np.ndarray, uniforms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points in each box as (boxes, points, sides), and their weights, whose mean is the box's chance.

    `roots` are the Cholesky factors of the covariances.
    """
    noise, weights = np.zeros(uniforms.shape), np.ones(uniforms.shape[:2])
    lows, highs = np.broadcast_to(lows, means.shape), np.broadcast_to(highs, means.shape)
    for side in range(means.shape[1]):
        centres, spreads = (
            means[:, side, None] + (noise[..., :side] @ roots[:, side, :side, None])[..., 0],
            roots[:, side, side, None],
        )
        low, high = ((ends[:, side, None] - centres) / spreads for ends in (lows, highs))
        sign = np.where(low > 0, -1.0, 1.0)  # the lower tail has the digits
        start, stop = ndtr(sign * low), ndtr(sign * high)
        weights *= np.abs(stop - start)
        noise[..., side] = sign * ndtri((start + uniforms[..., side] * (stop - start)).clip(1e-300, 1 - 1e-16))
    return means[:, None] + noise @ roots.mT, weights
