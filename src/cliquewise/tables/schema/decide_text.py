"""The states of a column of text."""

from collections import defaultdict

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, listing
from cliquewise.model.spelling import as_text, composed, is_non_answer
from cliquewise.model.variable import Variable
from cliquewise.tables.schema.draft import Draft, for_column
from cliquewise.tables.schema.levels import Merging, merge_spellings, with_pool
from cliquewise.tables.schema.scales import evident_order, given_order, outside_scale, possible_order

_FEWEST_STEPS = 3  # beside yes and no, "Don't know" is a third answer
_MOST_STEPS = 200  # more labels than this are on no scale, and are not tried

ORDER_ADVICE = (
    "List them from low to high, as in --type NAME=low,mid,high (types={NAME: ['low', 'mid', 'high']} in Python), "
    "and name any answer that stands outside the order with --na."
)


def from_text(draft: Draft) -> Variable | None:
    """None for an identifier."""
    if draft.leave_out_identifier(_rows_of_labels(draft)):
        return None
    counts = _label_counts(draft)
    if isinstance(draft.order, tuple) and (variable := _on_given_scale(draft, counts, draft.order)):
        return variable
    if draft.tally.declared:
        draft.kind = "category"
        order = _order(draft, list(counts))
        return Variable(draft.name, tuple(order or counts), ordered=bool(order))

    merging = _merging(counts, draft.options.get("merge_case"))
    draft.notes += merging.notes(draft.name)
    for stray, usual in merging.into.items():
        counts[usual] += counts.pop(stray)
    if merging.into:
        draft.treatments.append(f"{len(merging.into):,} spelling{'s' * (len(merging.into) != 1)} merged")

    order = _order(draft, sorted(counts))
    positions = {label: position for position, label in enumerate(order or sorted(counts))}
    aliases = tuple((stray, positions[usual]) for stray, usual in merging.into.items() if usual in positions)
    by_calendar = draft.values.cells.dtype in (pl.Date, pl.Datetime, pl.Time)  # their text sorts as they do
    variable = Variable(draft.name, tuple(positions), aliases=aliases, ordered=bool(order) or by_calendar)
    return variable if order else with_pool(draft, variable, counts)


def _merging(counts: dict[str, float], merge_case: bool | None) -> Merging:
    """On a scale, Agree and agree are one step, however many rows each has."""
    merging = merge_spellings(counts, merge_case)
    if merge_case is None and merging.suspects and len(counts) <= _MOST_STEPS:
        whole = merge_spellings(counts, True)
        if evident_order([label for label in counts if label not in whole.into and not is_non_answer(label)]):
            return whole
    return merging


def _rows_of_labels(draft: Draft) -> np.ndarray:
    """How many rows have each label. A tally may list a label more than once."""
    used = draft.present & (draft.rows > 0)
    cells = draft.values.cells.filter(used)
    if cells.n_unique() == len(cells):
        return draft.rows[used]
    frame = pl.DataFrame({"label": cells, "rows": draft.rows[used]})
    return frame.group_by("label").sum()["rows"].to_numpy()


def _order(draft: Draft, labels: list[str]) -> list[str] | None:
    """The steps of the column's scale from low to high, without answers such as "Don't know". None if it has none."""
    named = draft.order == "ordered" and for_column(draft.options.get("types"), draft.name)
    if len(labels) > _MOST_STEPS and not (draft.tally.ordered or draft.order):
        return None
    steps = [label for label in labels if not is_non_answer(label)]
    if len(steps) < (2 if named else _FEWEST_STEPS) or (draft.wanted and not draft.order):  # all are to be kept
        steps = labels
    # pandas sorts the categories that it infers, so only another order was chosen by someone.
    if draft.tally.ordered or (named and draft.tally.declared and labels != sorted(labels)):
        order = steps if named or evident_order(steps) else labels
    elif draft.order == "ordered":
        order = possible_order(steps) or []
    else:
        order = evident_order(steps) or []
    if not order and named:
        outside = outside_scale(steps)
        cause = f"{listing(outside)} is on no scale with the others" if outside else listing(sorted(steps))
        raise CliquewiseError(f"The order of the labels of {draft.name!r} cannot be known: {cause}. {ORDER_ADVICE}")
    if order and not draft.tally.ordered:
        draft.treatments.append(f"ordered from {order[0]} to {order[-1]}")
    return order or None


def _on_given_scale(draft: Draft, counts: dict[str, float], scale: tuple[str, ...]) -> Variable | None:
    """Every step is a state, as most rows write it."""
    labels = sorted((label for label in counts if counts[label] or not draft.tally.declared), key=counts.__getitem__)
    ranks = given_order(labels, scale)
    if outside := [label for label in labels if label not in ranks and not is_non_answer(label)]:
        problem = f"{draft.name!r} has {listing(sorted(outside), 3)}, which the order in types does not list."
        advice = "Add it there, or name it with --na (na= in Python) if it marks a gap."
        if for_column(draft.options.get("types"), draft.name):
            raise CliquewiseError(f"{problem} {advice}")
        if len(ranks) >= len(outside):
            draft.notes.append(f"{problem} The column was given no order. {advice}")
        return None
    if not ranks:
        return None
    usual = {rank: label for label, rank in ranks.items()}
    states = tuple(usual.get(rank, step) for rank, step in enumerate(scale))
    draft.treatments.append(f"ordered from {states[0]} to {states[-1]}")
    aliases = tuple((label, rank) for label, rank in ranks.items() if label != states[rank])
    return Variable(draft.name, states, aliases=aliases, ordered=True)


def _label_counts(draft: Draft) -> dict[str, float]:
    counts: dict[str, float] = defaultdict(float)
    verbatim = draft.tally.declared and draft.values.cells.dtype == pl.String
    for cell, count, present in zip(draft.values.items, draft.tally.counts.tolist(), draft.present.tolist()):
        if present:
            counts[cell if verbatim else composed(as_text(cell))] += count
    return dict(counts)
