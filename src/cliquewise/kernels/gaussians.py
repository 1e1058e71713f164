"""A row of normal scores, some of them unknown, under the normal law of every class at once."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel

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
    )  # (numbers, numbers, classes): Cholesky's, of the unknown scores' precision, its diagonal inverted
    lanes: np.ndarray  # (3, classes): room, the constant of the known scores' density, and a row's log-density
    order: np.ndarray  # the unknown numbers, after them the known, and last how many are unknown
    mean: np.ndarray  # of the unknown scores, in one class
    covariance: np.ndarray
    inverse: np.ndarray


def gaussian_scratch(numbers: int, classes: int) -> GaussianScratch:
    wide, square = (numbers, classes), (numbers, numbers)
    shapes = wide, wide, (*square, classes), (3, classes), None, numbers, square, square
    return GaussianScratch(*(np.full(numbers + 1, -1) if shape is None else np.empty(shape) for shape in shapes))


@inlined
def add_products(out: np.ndarray, left: np.ndarray, right: np.ndarray, sign: float) -> None:
    for lane in range(out.size):
        out[lane] += sign * left[lane] * right[lane]


@helper
def _factorise(law: Gaussians, scratch: GaussianScratch, unknown: int) -> None:
    factor, order, product, constants = scratch.factor, scratch.order, scratch.lanes[0], scratch.lanes[1]
    for lane in range(product.size):
        product[lane], constants[lane] = 1.0, law.constants[lane] - (len(factor) - unknown) * _HALF_LOG_TWO_PI
    for at in range(unknown):
        for before in range(at + 1):
            entry, source, pivot = factor[at, before], law.precision[order[at], order[before]], factor[before, before]
            for lane in range(entry.size):
                entry[lane] = source[lane]
            for inner in range(before):
                add_products(entry, factor[at, inner], factor[before, inner], -1.0)
            for lane in range(entry.size if before < at else 0):
                entry[lane] *= pivot[lane]
        pivot = factor[at, at]
        for lane in range(pivot.size):
            pivot[lane] = 1 / math.sqrt(pivot[lane])
            product[lane] *= pivot[lane]
        for lane in range(product.size if at + 1 == unknown or at % 32 == 31 else 0):
            constants[lane], product[lane] = constants[lane] + math.log(product[lane]), 1.0


@helper
def condition(law: Gaussians, scores: np.ndarray, terms: np.ndarray, scratch: GaussianScratch, logs: np.ndarray) -> int:
    """Add the log-density of the known scores to `logs`, and return how many are unknown.

    A row with the gaps of the row before it costs less.
    """
    offsets, pulls, factor, lanes, order = (
        scratch.offsets,
        scratch.pulls,
        scratch.factor,
        scratch.lanes[0],
        scratch.order,
    )
    count, unknown, known, same = scores.size, 0, scores.size, True
    for number in range(count):
        own, gap, constant = offsets[number], math.isnan(scores[number]), law.means[0, number]
        start, sign = 0.0 if gap else scores[number], 1.0 if gap else -1.0
        for lane in range(own.size):
            own[lane] = start + sign * constant[lane]
        for term in terms[1:]:
            means = law.means[term, number]
            for lane in range(own.size):
                own[lane] += sign * means[lane]
        known -= not gap
        same &= order[unknown if gap else known] == number
        order[unknown if gap else known] = number
        unknown += gap
    if not same or order[count] != unknown:
        order[count] = unknown
        _factorise(law, scratch, unknown)
    for at in range(unknown, count):
        number = order[at]
        own, diagonal = offsets[number], law.precision[number, number]
        for lane in range(lanes.size):
            lanes[lane] = 0.5 * diagonal[lane] * own[lane]
        for other in order[unknown:at]:
            add_products(lanes, law.precision[number, other], offsets[other], 1.0)
        add_products(logs, lanes, own, -1.0)
    for at in range(unknown):
        pull, pivot = pulls[at], factor[at, at]
        pull[:] = 0.0
        for other in order[unknown:count]:
            add_products(pull, law.precision[order[at], other], offsets[other], 1.0)
        for before in range(at):
            add_products(pull, factor[at, before], pulls[before], -1.0)
        for lane in range(pull.size):
            pull[lane] *= pivot[lane]
            logs[lane] += 0.5 * pull[lane] * pull[lane]
    constants = scratch.lanes[1]
    for lane in range(logs.size):
        logs[lane] += constants[lane]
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
    means: np.ndarray  # (rows, classes, numbers)
    covariances: np.ndarray


@helper
def _invert_column(factor: np.ndarray, place: int, unknown: int) -> None:
    """Put one column of the factor's inverse in that row of its upper triangle, which is free."""
    for at in range(place + 1, unknown):
        entry = factor[place, at]
        entry[:] = 0.0
        for inner in range(place, at):
            add_products(entry, factor[at, inner], factor[place, inner], -1.0)
        pivot = factor[at, at]
        for lane in range(entry.size):
            entry[lane] *= pivot[lane]


@helper
def _wanted_moments(scratch: GaussianScratch, unknown: int, wanted: Wanted, index: int) -> None:
    """After `condition`: one row's means and covariances of the wanted scores, in every class."""
    factor = scratch.factor
    total = scratch.lanes[0]
    for down in range(wanted.numbers.size):
        place = _place(scratch.order, wanted.numbers[down])
        _invert_column(factor, place, unknown)
        total[:] = 0.0
        for at in range(place, unknown):
            add_products(total, factor[place, at], scratch.pulls[at], 1.0)
        for lane in range(total.size):
            wanted.means[index, lane, down] = scratch.offsets[wanted.numbers[down], lane] - total[lane]
        for across in range(down + 1):
            other = _place(scratch.order, wanted.numbers[across])
            total[:] = 0.0
            for at in range(max(place, other), unknown):
                add_products(total, factor[place, at], factor[other, at], 1.0)
            for lane in range(total.size):
                wanted.covariances[index, lane, down, across] = total[lane]
                wanted.covariances[index, lane, across, down] = total[lane]


@helper
def _repeats(scores: np.ndarray, terms: np.ndarray, index: int) -> bool:
    """Whether a row has the scores and the terms of the row before it."""
    for term in range(terms.shape[1]):
        if terms[index, term] != terms[index - 1, term]:
            return False
    for number in range(scores.shape[1]):
        now = scores[index, number]
        before = scores[index - 1, number]
        if now != before and not (math.isnan(now) and math.isnan(before)):
            return False
    return True


@kernel
def weigh_scores(
    law: Gaussians, scores: np.ndarray, terms: np.ndarray, scratch: GaussianScratch, logs: np.ndarray, wanted: Wanted
) -> None:
    """Add each row's log-density in each class to `logs`, and fill in the moments that are wanted."""
    densities = scratch.lanes[2]
    unknown = 0
    for index in range(len(scores)):
        if index == 0 or not _repeats(scores, terms, index):
            densities[:] = 0.0
            unknown = condition(law, scores[index], terms[index], scratch, densities)
        total = logs[index]
        for lane in range(total.size):
            total[lane] += densities[lane]
        _wanted_moments(scratch, unknown, wanted, index)
