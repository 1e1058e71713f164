"""The states of a column of numbers or moments: its values, or bins."""

from typing import Any

import numpy as np

from cliquewise.model.spelling import parse_number
from cliquewise.model.variable import Label, Variable
from cliquewise.tables.limits import DEFAULT_BINS, FEW_VALUES, are_few_numbers
from cliquewise.tables.schema.binning import make_bins
from cliquewise.tables.schema.draft import IDENTIFIER, Draft, for_column
from cliquewise.tables.schema.kinds import Reading


def from_points(draft: Draft, reading: Reading) -> Variable | None:
    assert reading.points is not None
    read = draft.present & ~np.isnan(reading.points)
    points, counts = _distinct(reading.points[read], draft.tally.counts[read])
    own_rule = for_column(draft.options.get("bins"), draft.name)
    rule = own_rule or (count if isinstance(count := draft.options.get("bins"), int) else DEFAULT_BINS)
    finite = np.isfinite(points)
    if reading.kind == "number":
        whole = bool(finite.all() and not (np.floor(points) < points).any())
        draft.kind = "integer" if whole else "number"
        if whole and draft.is_identifier(len(points), counts.sum(), float(points[-1]) - float(points[0]) + 1):
            draft.left_out = IDENTIFIER
            return None
        # Fractions that hardly repeat are measurements, however small the table.
        measured = not whole and not draft.exact and len(points) > max(DEFAULT_BINS, counts.sum() / 2)
        few = are_few_numbers(len(points), np.inf if draft.exact else counts.sum()) and not measured
        few |= draft.order is not None and whole and len(points) <= FEW_VALUES
        if not finite.any() or (not own_rule and (few or draft.tally.declared or draft.wanted == "label")):
            states = _number_labels(draft, reading.points, read, whole)
            counted = len(states) > 2 and not draft.tally.declared and draft.wanted != "label"
            return Variable(draft.name, states, ordered=draft.tally.ordered, counted=counted)
    binning = draft.options.get("binning", "count")
    bins, labels, phrase = make_bins(draft.name, reading.kind, points[finite], counts[finite], rule, binning)
    draft.kind = draft.kind if reading.kind == "number" else bins.kind
    draft.treatments.insert(0, phrase)
    return Variable(draft.name, labels, bins)


def _distinct(points: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(points) > 1000 and (counts == 1).all():  # needs a plain sort only, which is far quicker
        distinct, repeats = np.unique(points, return_counts=True)
        return distinct, repeats.astype(float)
    distinct, position = np.unique(points, return_inverse=True)
    return distinct, np.bincount(position, counts)


def _number_labels(draft: Draft, points: np.ndarray, read: np.ndarray, whole: bool) -> tuple[Label, ...]:
    labels: list[Any] = (points[read] + 0.0).tolist()
    if whole and max(map(abs, labels)) >= 2**53:  # past what a float holds exactly
        cells = draft.values.cells.filter(read).to_list()
        labels = [
            (parse_number(cell) if isinstance(cell, str) else cell) or label for cell, label in zip(cells, labels)
        ]
    distinct = dict.fromkeys(map(int, labels) if whole else labels)
    return tuple(distinct if draft.tally.declared and (draft.tally.ordered or not draft.order) else sorted(distinct))
