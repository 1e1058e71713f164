"""The states of a column of numbers or moments, from its noisy pieces."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from cliquewise.model.bins import DAY, Bins, Profile
from cliquewise.model.rarity import on_grid
from cliquewise.model.variable import Variable
from cliquewise.privacy.grouping import even_groups
from cliquewise.privacy.ranges import Pieces
from cliquewise.tables.limits import FEW_VALUES
from cliquewise.tables.schema.binning import bin_label

_SMALLEST_BIN = 3.0  # in deviations of the noise
_EMPTY_PIECE = 0.05  # the same: what a piece counts for inside its bin, if noise hides its rows


def every_value(edges: np.ndarray, grain: float) -> np.ndarray | None:
    """All the values on the grid between the outer edges, if they are few enough to be the states."""
    if not grain or edges[-1] - edges[0] > (FEW_VALUES + 0.5) * grain:
        return None
    return on_grid(edges[0] + grain * np.arange(round((edges[-1] - edges[0]) / grain)), grain)


def few_values(pieces: Pieces) -> np.ndarray | None:
    """The values that the rows seem to have, if they are few enough to be the states."""
    values = every_value(pieces.edges, pieces.grain)
    filled = pieces.counts > 0
    if values is None and 0 < filled.sum() <= FEW_VALUES and (pieces.lows == pieces.highs)[filled].all():
        return np.asarray(pieces.lows[filled])
    return values


def _profile(lows: np.ndarray, highs: np.ndarray, counts: np.ndarray, grain: float) -> Profile:
    """Even within each piece. On a grid, each value stands for all that round to it."""
    shares = np.cumsum([0, *counts]) / counts.sum()
    shares[-1] = 1
    margin = 0.499 * grain
    values = np.column_stack([lows - margin, highs + margin]).ravel().clip(lows[0], highs[-1])
    mean = float(np.average(lows / 2 + highs / 2, weights=counts))
    return Profile(tuple(values.tolist()), tuple(shares.clip(max=1).repeat(2)[1:-1].tolist()), mean)


def binned_variable(name: str, kind: str, zone: str, pieces: Pieces, cuts: np.ndarray, most: int) -> Variable:
    """With bins at those of the cuts that lie among the pieces, or without any, about `most` of like size."""
    weights = np.maximum(pieces.counts, _EMPTY_PIECE * pieces.deviation)
    if cuts.size:
        groups = np.searchsorted(cuts, pieces.lows, "right")
    else:
        groups = even_groups(weights, most, _SMALLEST_BIN * pieces.deviation)
    starts = [0, *(np.flatnonzero(np.diff(groups)) + 1)]
    spans = [slice(*ends) for ends in pairwise([*starts, groups.size])]
    grain = pieces.grain
    profiles = tuple(_profile(pieces.lows[span], pieces.highs[span], weights[span], grain) for span in spans)
    middles = np.array([np.interp(0.5, each.shares, each.values) for each in profiles])
    bins = Bins(
        kind,
        tuple(pieces.lows[starts[1:]].tolist()),
        tuple(each.values[0] for each in profiles),
        tuple(each.values[-1] for each in profiles),
        tuple(on_grid(middles, grain).tolist()),
        DAY if kind == "date" else float(grain >= 1),
        profiles,
        grain,
        zone=zone,
    )
    labels = [bin_label(bins, at, bins.lows[at] == bins.highs[at]) for at in range(len(bins))]
    return Variable(name, tuple(labels), bins)
