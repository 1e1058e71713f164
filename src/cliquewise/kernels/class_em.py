"""One round of EM for classes that share a forest. A row lists only the cells that are not their family's commonest."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.gaussians import Gaussians, GaussianScratch, condition, moments
from cliquewise.kernels.jit import helper, kernel, unrolled_kernel

_REACH = 10.0  # nats behind a row's likeliest class, past which a class gets none of it


class Listed(NamedTuple):
    ends: np.ndarray  # of each row's cells, from 0
    cells: np.ndarray
    weights: np.ndarray
    scores: np.ndarray  # (rows, numbers), with NaN for an unknown one
    terms: np.ndarray  # (rows, 1 + shifters)


class Sums(NamedTuple):
    sizes: np.ndarray  # of the classes
    counts: np.ndarray  # float32 (cells, classes)
    products: np.ndarray  # (classes, terms + numbers, the same): the lower triangle
    lanes: np.ndarray  # float32 (classes)
    logs: np.ndarray
    filled: np.ndarray  # (numbers)
    owed: np.ndarray  # (classes): small shares of rows add up here, and the row that passes `least` stands for them all
    least: float


@helper
def _add_numbers(rows: Listed, index: int, unknown: int, scratch: GaussianScratch, sums: Sums, lane: int) -> None:
    products, filled, terms, weight = sums.products[lane], sums.filled, rows.terms[index], sums.owed[lane]
    first = products.shape[0] - filled.size
    if unknown:
        moments(scratch, unknown, lane)
        for at in range(unknown):
            filled[scratch.order[at]] = scratch.mean[at]
            for before in range(at + 1):
                products[first + scratch.order[at], first + scratch.order[before]] += (
                    weight * scratch.covariance[at, before]
                )
    for at in range(terms.size):
        for before in range(at + 1):
            products[terms[at], terms[before]] += weight
    for number in range(filled.size):
        own, weighted = products[first + number], weight * filled[number]
        for term in terms:
            own[term] += weighted
        own = own[first:]
        for before in range(number + 1):
            own[before] += weighted * filled[before]


@unrolled_kernel
def expect(
    rows: Listed, usual: np.ndarray, changes: np.ndarray, law: Gaussians, scratch: GaussianScratch, sums: Sums
) -> float:
    """Add every row to the sums, shared among the classes, and return the log-likelihood.

    `usual` is each class's log-probability of itself and the commonest cells; `changes` is what another cell adds.
    """
    total, lanes, logs, classes = 0.0, sums.lanes, sums.logs, usual.size
    for index in range(rows.weights.size):
        cells = rows.cells[rows.ends[index] : rows.ends[index + 1]]
        lanes[:] = 0
        for cell in cells:
            own = changes[cell]
            for lane in range(classes):
                lanes[lane] += own[lane]
        for lane in range(classes):
            logs[lane] = usual[lane] + lanes[lane]
        unknown = condition(law, rows.scores[index], rows.terms[index], scratch, logs) if sums.filled.size else 0
        peak, mass = logs[0], 0.0
        for lane in range(classes):
            peak = max(peak, logs[lane])
        for lane in range(classes):
            lanes[lane] = math.exp(np.float32(logs[lane] - peak)) if logs[lane] > peak - _REACH else 0
            mass += lanes[lane]
        weight = rows.weights[index]
        total, scale = total + weight * (peak + math.log(mass)), np.float32(weight / mass)
        for lane in range(classes):
            lanes[lane] *= scale
            sums.sizes[lane] += lanes[lane]
        for cell in cells:
            own = sums.counts[cell]
            for lane in range(classes):
                own[lane] += lanes[lane]
        for number in range(sums.filled.size):
            sums.filled[number] = rows.scores[index, number]
        for lane in range(classes if sums.filled.size else 0):
            sums.owed[lane] += lanes[lane]
            if lanes[lane] > 0 and sums.owed[lane] > sums.least:
                _add_numbers(rows, index, unknown, scratch, sums, lane)
                sums.owed[lane] = 0.0
    return total


class Layout(NamedTuple):
    """The cells of all the families are followed by one for each family's gaps."""

    starts: np.ndarray
    spans: np.ndarray  # each child's states
    commonest: np.ndarray
    shares: np.ndarray  # for each cell, its child's share of the rows


class Prior(NamedTuple):
    """A class's table is shrunk toward a product: the odds that all classes share, times the class's own tilt."""

    odds: np.ndarray  # (cells)
    tilts: np.ndarray  # (each family's states in turn, classes)
    rows_for_tilts: float
    rows_for_odds: float
    rows_for_tables: float
    work: np.ndarray  # (3, most states or 2, classes)


@helper
def _weigh_group(counts: np.ndarray, odds: np.ndarray, tilts: np.ndarray, rows: np.ndarray, scale: np.ndarray) -> None:
    """For one state of the parents: each class's rows, and what turns odds times tilts into probabilities."""
    rows[:], scale[:] = 0.0, 0.0
    for state in range(odds.size):
        for lane in range(rows.size):
            rows[lane] += counts[state, lane]
            scale[lane] += odds[state] * tilts[state, lane]
    for lane in range(rows.size):
        scale[lane] = 1 / scale[lane]


@helper
def _fit_family(counts: np.ndarray, shares: np.ndarray, odds: np.ndarray, tilts: np.ndarray, prior: Prior) -> None:
    """One step of proportional fitting for the tilts and for the odds; then the counts become the table."""
    seen, due, rows, scale, span = prior.work[0], prior.work[1], prior.work[2, 0], prior.work[2, 1], shares.size
    _weigh_group(counts, shares, tilts, rows, scale)
    for state in range(span):
        imagined = prior.rows_for_tilts * shares[state]
        for lane in range(rows.size):
            seen[state, lane], due[state, lane] = imagined, imagined * tilts[state, lane] * scale[lane]
    for group in range(0, odds.size, span):
        _weigh_group(counts[group:], odds[group : group + span], tilts, rows, scale)
        for state in range(span):
            own, shared = counts[group + state], odds[group + state]
            for lane in range(rows.size):
                seen[state, lane] += own[lane]
                due[state, lane] += rows[lane] * shared * tilts[state, lane] * scale[lane]
    for state in range(span):
        for lane in range(rows.size):
            tilts[state, lane] *= seen[state, lane] / due[state, lane]
    for group in range(0, odds.size, span):
        _weigh_group(counts[group:], odds[group : group + span], tilts, rows, scale)
        mass = 0.0
        for state in range(span):
            own, shared = counts[group + state], odds[group + state]
            had, expected = prior.rows_for_odds * shares[state], prior.rows_for_odds * shared
            for lane in range(rows.size):
                chance = shared * tilts[state, lane] * scale[lane]
                had, expected = had + own[lane], expected + rows[lane] * chance
                own[lane] = max(
                    (own[lane] + prior.rows_for_tables * chance) / (rows[lane] + prior.rows_for_tables), 1e-30
                )
            odds[group + state] = shared * had / expected
            mass += odds[group + state]
        for state in range(span):
            odds[group + state] /= mass


@kernel
def fit_tables(layout: Layout, sums: Sums, prior: Prior, usual: np.ndarray, changes: np.ndarray) -> None:
    """Turn `sums.counts` into the tables, and set what `expect` reads of them."""
    counts, classes, rows, first = sums.counts, usual.size, sums.logs, 0
    for family in range(layout.spans.size):
        start, stop, span = layout.starts[family], layout.starts[family + 1], layout.spans[family]
        common, gaps = layout.commonest[family], layout.starts[-1] + family
        for lane in range(classes):
            rows[lane] = sums.sizes[lane] - counts[gaps, lane]
        for cell in range(start, stop):
            for lane in range(classes):
                rows[lane] -= counts[cell, lane]
        for lane in range(classes):
            counts[common, lane] = max(rows[lane], 0)
        tilts, first = prior.tilts[first : first + span], first + span
        _fit_family(counts[start:stop], layout.shares[start : start + span], prior.odds[start:stop], tilts, prior)
        for lane in range(classes):
            changes[gaps, lane] = -math.log(counts[common, lane])
            usual[lane] -= changes[gaps, lane]
        for cell in range(start, stop):
            for lane in range(classes):
                changes[cell, lane] = math.log(counts[cell, lane]) + changes[gaps, lane]
