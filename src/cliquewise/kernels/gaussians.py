"""A row of normal scores, some of them unknown, under the normal law of every class at once."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, kernel

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Gaussians(NamedTuple):
    means: np.ndarray  # (terms, numbers, classes)
    precision: np.ndarray  # (numbers, numbers, classes)
    constants: np.ndarray  # half the logarithm of each precision's determinant


class GaussianScratch(NamedTuple):
    offsets: np.ndarray  # (numbers, classes): a known score less its mean, or an unknown one's mean
    pulls: np.ndarray
    factor: (
        np.ndarray
    )  # (numbers, numbers, classes): Cholesky's, of the unknown scores' precision; the diagonal inverted
    lanes: np.ndarray
    order: np.ndarray  # the unknown numbers, and after them the known
    mean: np.ndarray  # of the unknown scores, in one class
    covariance: np.ndarray
    inverse: np.ndarray


def gaussian_scratch(numbers: int, classes: int) -> GaussianScratch:
    wide, square = (numbers, classes), (numbers, numbers)
    shapes = wide, wide, (*square, classes), classes, numbers, numbers, square, square
    return GaussianScratch(*(np.empty(shape, np.int64 if at == 4 else np.float64) for at, shape in enumerate(shapes)))


@helper
def _add_products(out: np.ndarray, left: np.ndarray, right: np.ndarray, sign: float) -> None:
    for lane in range(out.size):
        out[lane] += sign * left[lane] * right[lane]


@helper
def condition(law: Gaussians, scores: np.ndarray, terms: np.ndarray, scratch: GaussianScratch, logs: np.ndarray) -> int:
    """Add the log-density of the known scores to `logs`, and return how many are unknown."""
    offsets, pulls, factor, lanes, order = scratch.offsets, scratch.pulls, scratch.factor, scratch.lanes, scratch.order
    count, unknown, known = scores.size, 0, scores.size
    for number in range(count):
        own, gap = offsets[number], math.isnan(scores[number])
        own[:] = 0.0 if gap else scores[number]
        for term in terms:
            means, sign = law.means[term, number], 1.0 if gap else -1.0
            for lane in range(own.size):
                own[lane] += sign * means[lane]
        known -= not gap
        order[unknown if gap else known] = number
        unknown += gap
    for at in range(unknown, count):
        number, lanes[:] = order[at], 0.0
        _add_products(lanes, law.precision[number, number], offsets[number], 0.5)
        for other in order[unknown:at]:
            _add_products(lanes, law.precision[number, other], offsets[other], 1.0)
        _add_products(logs, lanes, offsets[number], -1.0)
    lanes[:] = 1.0
    for at in range(unknown):
        pull = pulls[at]
        pull[:] = 0.0
        for other in order[unknown:]:
            _add_products(pull, law.precision[order[at], other], offsets[other], 1.0)
        for before in range(at + 1):
            entry, source = factor[at, before], law.precision[order[at], order[before]]
            for lane in range(entry.size):
                entry[lane] = source[lane]
            for inner in range(before):
                _add_products(entry, factor[at, inner], factor[before, inner], -1.0)
            if before < at:
                pivot = factor[before, before]
                for lane in range(entry.size):
                    entry[lane] *= pivot[lane]
                _add_products(pull, entry, pulls[before], -1.0)
        pivot = factor[at, at]
        for lane in range(pivot.size):
            pivot[lane] = 1 / math.sqrt(pivot[lane])
            pull[lane] *= pivot[lane]
            lanes[lane] *= pivot[lane]
        _add_products(logs, pull, pull, 0.5)
        if at + 1 == unknown or at % 32 == 31:
            for lane in range(logs.size):
                logs[lane], lanes[lane] = logs[lane] + math.log(lanes[lane]), 1.0
    for lane in range(logs.size):
        logs[lane] += law.constants[lane] - (count - unknown) * _HALF_LOG_TWO_PI
    return unknown


@helper
def moments(scratch: GaussianScratch, unknown: int, lane: int) -> None:
    """After `condition`: the mean and the covariance of the unknown scores in one class."""
    factor, inverse = scratch.factor, scratch.inverse
    for row in range(unknown):
        for column in range(row + 1):
            value = 1.0 if row == column else 0.0
            for inner in range(column, row):
                value -= factor[row, inner, lane] * inverse[inner, column]
            inverse[row, column] = value * factor[row, row, lane]
    for row in range(unknown):
        value = scratch.offsets[scratch.order[row], lane]
        for inner in range(row, unknown):
            value -= inverse[inner, row] * scratch.pulls[inner, lane]
        scratch.mean[row] = value
        for column in range(row + 1):
            value = 0.0
            for inner in range(row, unknown):
                value += inverse[inner, row] * inverse[inner, column]
            scratch.covariance[row, column] = scratch.covariance[column, row] = value


@helper
def _place(order: np.ndarray, number: int) -> int:
    at = 0
    while order[at] != number:
        at += 1
    return at


class Wanted(NamedTuple):
    numbers: np.ndarray  # unknown in every row
    reach: float  # a class is skipped if it is so many nats behind the row's likeliest
    means: np.ndarray  # (rows, classes, numbers)
    covariances: np.ndarray


@kernel
def weigh_scores(
    law: Gaussians, scores: np.ndarray, terms: np.ndarray, scratch: GaussianScratch, logs: np.ndarray, wanted: Wanted
) -> None:
    for index in range(len(scores)):
        own, numbers = logs[index], wanted.numbers
        unknown = condition(law, scores[index], terms[index], scratch, own)
        least = -np.inf
        for value in own:
            least = max(least, value - wanted.reach)
        for lane in range(own.size if numbers.size else 0):
            if own[lane] >= least:
                moments(scratch, unknown, lane)
                for down in range(numbers.size):
                    row = _place(scratch.order, numbers[down])
                    wanted.means[index, lane, down] = scratch.mean[row]
                    for across in range(numbers.size):
                        column = _place(scratch.order, numbers[across])
                        wanted.covariances[index, lane, down, across] = scratch.covariance[row, column]
