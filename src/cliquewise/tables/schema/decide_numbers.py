"""The states of a column of numbers or moments: its values, or bins."""

from typing import Any

import numpy as np

from cliquewise.model.spelling import parse_number
from cliquewise.model.variable import Label, Variable
from cliquewise.tables.limits import DEFAULT_BINS, FEW_VALUES, VERY_FEW_VALUES, are_few_numbers
from cliquewise.tables.schema.binning import make_bins
from cliquewise.tables.schema.draft import Draft, for_column
from cliquewise.tables.schema.identifiers import has_code_name
from cliquewise.tables.schema.kinds import Reading
from cliquewise.tables.schema.levels import with_pool


def from_points(draft: Draft, reading: Reading) -> Variable | None:
    """None for an identifier."""
    assert reading.points is not None
    read = draft.present & ~np.isnan(reading.points)
    points, counts = _distinct(reading.points[read], draft.tally.counts[read])
    rows = counts if draft.tally.rows is None else _distinct(reading.points[read], draft.tally.rows[read])[1]
    named_rule = for_column(draft.options.get("bins"), draft.name)
    finite = np.isfinite(points)
    if reading.kind == "number":
        whole = bool(finite.all() and not (np.floor(points) < points).any())
        draft.kind = "integer" if whole else "number"
        if whole and draft.leave_out_identifier(rows, points):
            return None
        may_be_labels = not named_rule and reading.limits == (None, None)
        if may_be_labels and whole and _are_codes(draft, len(points)):
            return _codes(draft, _number_labels(draft, reading.points, read, whole), points, counts)
        if not finite.any() or (may_be_labels and _stay_labels(draft, counts, whole)):
            states = _number_labels(draft, reading.points, read, whole)
            counted = len(states) > 2 and not draft.tally.declared and draft.wanted != "label"
            return Variable(draft.name, states, ordered=draft.tally.ordered, counted=counted)
    count = draft.options.get("bins")
    bins, labels, phrase = make_bins(
        draft.name,
        reading.kind,
        points[finite],
        counts[finite],
        named_rule or (count if isinstance(count, int) else DEFAULT_BINS),
        draft.options.get("binning", "count"),
        rows=np.full(np.count_nonzero(finite), np.inf) if draft.exact else rows[finite],
        limits=reading.limits,
        zone=draft.tally.origin.zone,
    )
    draft.kind = draft.kind if reading.kind == "number" else bins.kind
    draft.treatments.insert(0, phrase)
    return Variable(draft.name, labels, bins)


def _stay_labels(draft: Draft, counts: np.ndarray, whole: bool) -> bool:
    values = len(counts)
    if draft.tally.declared or draft.wanted == "label" or (draft.order and whole and values <= FEW_VALUES):
        return True
    if draft.exact:
        return are_few_numbers(values, np.inf)
    # Fractions that hardly repeat are measurements, however small the table.
    measured = not whole and values > max(DEFAULT_BINS, counts.sum() / 2)
    return are_few_numbers(values, counts.sum()) and not measured


def _are_codes(draft: Draft, values: int) -> bool:
    return draft.are_codes or (draft.may_be_codes and values > VERY_FEW_VALUES and has_code_name(draft.name))


def _codes(draft: Draft, states: tuple[Label, ...], points: np.ndarray, counts: np.ndarray) -> Variable:
    draft.treatments.append("codes, with no order")
    if draft.are_codes:
        draft.notes.append(
            f"{draft.name!r} was read as codes: other columns depend on it, but not on its order. "
            "--type NAME=number (types= in Python) keeps it a number."
        )
    variable = Variable(draft.name, tuple(sorted(states)), nominal=True)  # type: ignore[type-var]
    if len(states) != len(points):  # too long for floats to tell apart, and so to count
        return variable
    return with_pool(draft, variable, dict(zip(map(str, variable.states), counts.tolist())))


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
