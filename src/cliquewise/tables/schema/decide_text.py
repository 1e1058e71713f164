"""The states of a column of text."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, listing
from cliquewise.model.spelling import as_text, composed
from cliquewise.model.variable import Variable
from cliquewise.tables.schema.draft import IDENTIFIER, Draft, for_column
from cliquewise.tables.schema.levels import POOLED, is_free_text, merge_spellings, pool_shares, rare_labels
from cliquewise.tables.schema.scales import given_order, known_order, outside_scale

ORDER_ADVICE = (
    "List them from low to high, as in --type NAME=low,mid,high (types={NAME: ['low', 'mid', 'high']} in Python), "
    "and name any answer that stands outside the order with --na."
)


def from_text(draft: Draft) -> Variable | None:
    tally, values = draft.tally, draft.values
    used = draft.present & (tally.counts > 0)
    rows = float(tally.counts[used].sum())
    distinct = values.cells.filter(used).n_unique() if len(values) > 100 else int(np.count_nonzero(used))
    if draft.is_identifier(distinct, rows):
        draft.left_out = IDENTIFIER
        return None
    counts = _label_counts(draft)
    if isinstance(draft.order, tuple) and (variable := _on_given_scale(draft, counts, draft.order)):
        return variable
    if tally.declared:
        draft.kind = "category"
        if draft.order == "ordered" and not tally.ordered:
            # pandas sorts the categories that it infers, so only another order was chosen by someone.
            chosen = list(counts) if list(counts) != sorted(counts) else None
            if states := _order(draft, counts, chosen):
                return Variable(draft.name, tuple(states), ordered=True)
        return Variable(draft.name, tuple(counts), ordered=tally.ordered)

    merging = merge_spellings(counts, draft.options.get("merge_case"))
    draft.notes += merging.notes(draft.name)
    for stray, usual in merging.into.items():
        counts[usual] += counts.pop(stray)
    if merging.into:
        draft.treatments.append(f"{len(merging.into):,} spelling{'s' * (len(merging.into) != 1)} merged")

    min_count = draft.options.get("min_count")
    order = _order(draft, counts) if draft.order == "ordered" else None
    rare = [] if draft.exact or draft.wanted == "label" or order else rare_labels(counts, min_count)
    if draft.may_leave_out and min_count is None and is_free_text(counts, rare):
        draft.left_out, draft.notes = IDENTIFIER, []
        return None
    states = order or sorted(counts.keys() - set(rare))
    positions = {label: position for position, label in enumerate(states)} | dict.fromkeys(rare, len(states))
    if rare:
        pooled = POOLED
        while pooled in counts:
            pooled = f"({pooled})"
        states.append(pooled)
        draft.treatments.append(f"{len(rare):,} rare labels pooled as {pooled}")
        draft.notes.append(
            f"Pooled {len(rare):,} rare labels of {draft.name!r} as {pooled!r}: {listing(rare, 3)}. "
            "--min-count 0 (min_count=0 in Python) keeps them all."
        )
    aliases = [(stray, positions[usual]) for stray, usual in merging.into.items()]
    aliases += [(label, positions[label]) for label in rare]
    by_calendar = not rare and values.cells.dtype in (pl.Date, pl.Datetime, pl.Time)  # their text sorts as they do
    ordered = bool(order) or by_calendar
    return Variable(
        draft.name, tuple(states), aliases=tuple(aliases), ordered=ordered, pooled=pool_shares(counts, rare)
    )


def _order(draft: Draft, labels: Collection[str], chosen: list[str] | None = None) -> list[str] | None:
    """None only for a column that the option does not name."""
    named = for_column(draft.options.get("types"), draft.name)
    order = chosen if named and chosen else known_order(labels)
    if order is None and named:
        outside = outside_scale(labels)
        cause = f"{listing(outside)} is on no scale with the others" if outside else listing(sorted(labels))
        raise CliquewiseError(f"The order of the labels of {draft.name!r} cannot be known: {cause}. {ORDER_ADVICE}")
    if order:
        draft.treatments.append(f"ordered from {order[0]} to {order[-1]}")
    return order


def _on_given_scale(draft: Draft, counts: dict[str, float], scale: tuple[str, ...]) -> Variable | None:
    """Every step is a state, spelt as most rows spell it."""
    labels = sorted((label for label in counts if counts[label] or not draft.tally.declared), key=counts.__getitem__)
    ranks = given_order(labels, scale)
    if outside := [label for label in labels if label not in ranks]:
        problem = f"{draft.name!r} has {listing(sorted(outside), 3)}, which the order in types does not list."
        advice = "Add it there, or name it with --na (na= in Python) if it marks a gap."
        if for_column(draft.options.get("types"), draft.name):
            raise CliquewiseError(f"{problem} {advice}")
        if len(ranks) >= len(outside):
            draft.notes.append(f"{problem} The column was given no order. {advice}")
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
