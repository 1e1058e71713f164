"""A variable that takes in new rows: it gains their labels, and its bins gain their values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from cliquewise.errors import TooLargeError
from cliquewise.model.bins import Bins
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.model.variable import Variable
from cliquewise.model.wild import tamed
from cliquewise.tables.schema.binning import measured_bins
from cliquewise.tables.schema.scales import evident_order

_MOST_NEW_LABELS = 1000  # each multiplies the tables that hold it; so many are no longer the same column
_MOST_STAND_INS = 200  # for the old rows of one bin; its profile has far fewer knots


def with_labels(variable: Variable, labels: Sequence[Any]) -> Variable:
    """The variable with more states. States that were sorted stay so, and the state of gaps stays last."""
    if len(labels) > _MOST_NEW_LABELS:
        raise TooLargeError(f"{variable.name!r} has {len(labels):,} new labels, and the limit is {_MOST_NEW_LABELS:,}.")
    old: list[Any] = [state for state in variable.states if state is not None]
    comparable = len({isinstance(state, str) for state in (*old, *labels)}) == 1
    was_sorted = comparable and all(low < high for low, high in pairwise(old))
    stays_sorted = was_sorted and (variable.numeric or not variable.ordered)
    values = [*old, *labels]
    order = None
    if stays_sorted:
        order = sorted(values)
    elif variable.ordered and all(isinstance(value, str) for value in values):
        order = evident_order(values)
    states = (*(order or values), *variable.states[len(old) :])
    aliases = tuple((text, states.index(variable.states[state])) for text, state in variable.aliases)
    return replace(variable, states=states, aliases=aliases, ordered=variable.ordered and order is not None)


def _stand_ins(bins: Bins, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values that lie as each bin's old rows did, and how many of those rows each stands for."""
    points = []
    counts = []
    for state in np.flatnonzero(rows > 0).tolist():
        count = int(np.clip(rows[state] / FEWEST_SUBJECTS, 1, _MOST_STAND_INS))
        values = bins.rounded(bins.quantiles(state, (np.arange(count) + 0.5) / count))
        points.append(values.clip(bins.lows[state], bins.highs[state]))
        counts.append(np.full(count, rows[state] / count))
    return np.concatenate([[], *points]), np.concatenate([[], *counts])


def with_values(variable: Variable, old_rows: np.ndarray, points: np.ndarray, weights: np.ndarray) -> Variable:
    """The variable with the same cuts, whose bins hold these values beside the `old_rows` of each state."""
    bins = variable.bins
    known = np.isfinite(points) & (weights > 0)
    if bins is None or not known.any():
        return variable
    old_points, old_counts = _stand_ins(bins, old_rows[: len(bins)])
    values, places = np.unique(np.append(old_points, points[known]), return_inverse=True)
    values, counts = tamed(values, np.bincount(places, np.append(old_counts, weights[known])))
    step = bins.step if bins.step and not (values % bins.step).any() else 0.0
    kind = "datetime" if bins.kind == "date" and not step else bins.kind
    grown = measured_bins(kind, list(bins.cuts), values, counts, step)

    # The stand-ins reach neither end of their bin, and have only roughly its mean.
    states = np.searchsorted(bins.cuts, old_points, "right")
    totals = np.bincount(np.searchsorted(bins.cuts, values, "right"), counts, len(bins))
    old_means = np.array([profile.mean for profile in bins.outlines])
    shifts = np.bincount(states, old_counts * (old_means[states] - old_points), len(bins)) / totals.clip(1e-300)
    lows = np.minimum(bins.lows, grown.lows).tolist()
    highs = np.maximum(bins.highs, grown.highs).tolist()
    profiles = [
        replace(profile, mean=float(np.clip(profile.mean + shift, low, high)))
        for profile, shift, low, high in zip(grown.profiles, shifts, lows, highs)
    ]
    grown = replace(grown, lows=tuple(lows), highs=tuple(highs), profiles=tuple(profiles))
    return replace(variable, bins=replace(grown, limits=bins.limits, zone=bins.zone))
