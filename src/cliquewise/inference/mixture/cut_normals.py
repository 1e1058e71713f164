"""Normal laws of several numbers, cut to boxes: the chance of a box, and what it makes of one more number."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cliquewise.inference.mixture.rectangles import between, inside, moments_between, quadrature

_POINTS_ON_ONE_SIDE = 32
_POINTS_ON_SEVERAL = 512
_SLIGHT_WEIGHT = 1e-8
# A law with less skew than either is taken as normal, which moves a probability by at most about 2% of that skew.
_SLIGHT_SKEW = 1e-2
_SLIGHT_WEIGHTED_SKEW = 1e-5
_LEAST_CHANCE = 1e-300


class Normals(NamedTuple):
    """Normal laws that the evidence has cut, each as a weighted sum of whole ones."""

    sources: np.ndarray  # the law that each is a part of
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray


class Boxes(NamedTuple):
    """For some laws, each way to take one piece of every number."""

    sources: np.ndarray
    lows: np.ndarray  # (boxes, numbers), less the law's means
    highs: np.ndarray
    weights: np.ndarray

    def take(self, chosen: np.ndarray) -> Boxes:
        return Boxes(*(each[chosen] for each in self))


def _points_in(boxes: Boxes, covariances: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
    """Offsets from the means as (boxes, points, numbers), and their weights, whose sum is the box's chance."""
    sides = boxes.lows.shape[1]
    uniforms, weights = quadrature(points, sides)
    uniforms = np.broadcast_to(uniforms, (len(boxes.sources), points, sides))
    roots = np.linalg.cholesky(covariances[boxes.sources, :sides, :sides])
    offsets, chances = inside(np.zeros(boxes.lows.shape), roots, boxes.lows, boxes.highs, uniforms)
    return offsets, chances * weights


def _standardised(boxes: Boxes, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of boxes of one side, in standard deviations."""
    spreads = np.sqrt(covariances[boxes.sources, 0, 0])
    return boxes.lows[:, 0] / spreads, boxes.highs[:, 0] / spreads


def box_chances(boxes: Boxes, covariances: np.ndarray) -> np.ndarray:
    """Of each box, times its weight. The last side needs no points, since its chance is exact."""
    sides = boxes.lows.shape[1]
    if sides == 1:
        chances = between(*_standardised(boxes, covariances))
    else:
        chances = _points_in(boxes, covariances, points_for(sides - 1))[1].sum(axis=1)
    return np.asarray(boxes.weights * chances + _LEAST_CHANCE)


def points_for(sides: int) -> int:
    """To integrate over so many sides."""
    return _POINTS_ON_ONE_SIDE if sides == 1 else _POINTS_ON_SEVERAL


def _by_moments(boxes: Boxes, means: np.ndarray, covariances: np.ndarray) -> tuple[Normals, np.ndarray]:
    """The second number in each box of the first, as one normal law of the exact mean and variance; and its skew."""
    centres, variances = moments_between(*_standardised(boxes, covariances))
    laws = covariances[boxes.sources]
    slopes = laws[:, 0, 1] / np.sqrt(laws[:, 0, 0])
    residuals = laws[:, 1, 1] - slopes**2
    skews = (1 - variances) * np.abs(slopes / np.sqrt(residuals)) ** 3  # a bound, but for a constant
    centres = means[boxes.sources] + slopes * centres
    return Normals(boxes.sources, boxes.weights, centres, residuals + slopes**2 * variances), skews


def _by_points(boxes: Boxes, means: np.ndarray, covariances: np.ndarray) -> Normals:
    """The last number, given each point in each box of the others."""
    points = points_for(boxes.lows.shape[1])
    offsets, chances = _points_in(boxes, covariances, points)
    chances += _LEAST_CHANCE
    weights = boxes.weights[:, None] * (chances / chances.sum(axis=1, keepdims=True))
    laws = covariances[boxes.sources]
    slopes = np.linalg.solve(laws[:, :-1, :-1], laws[:, :-1, -1:])
    centres = means[boxes.sources, None] + (offsets @ slopes)[..., 0]
    residuals = laws[:, -1, -1] - (laws[:, -1:, :-1] @ slopes)[:, 0, 0]
    return Normals(boxes.sources.repeat(points), weights.ravel(), centres.ravel(), residuals.repeat(points))


def last_number(boxes: Boxes, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Normals:
    """Its law given that the others lie in the boxes. `means` are its own, and the `weights` of a row sum to one."""
    chances = box_chances(boxes, covariances)
    shares = chances / np.bincount(boxes.sources, chances)[boxes.sources]
    boxes = boxes._replace(weights=weights[boxes.sources] * shares)
    if boxes.lows.shape[1] > 1:
        return _by_points(boxes.take(boxes.weights > _SLIGHT_WEIGHT), means, covariances)
    normals, skews = _by_moments(boxes, means, covariances)
    is_skewed = (skews > _SLIGHT_SKEW) & (skews * boxes.weights > _SLIGHT_WEIGHTED_SKEW)
    skewed = _by_points(boxes.take(is_skewed), means, covariances)
    return Normals(*(np.concatenate([whole[~is_skewed], parts]) for whole, parts in zip(normals, skewed)))
