"""The states of a column of text."""

from collections import defaultdict

import numpy as np
import polars as pl

from cliquewise.errors import listing
from cliquewise.model.spelling import as_text, composed
from cliquewise.model.variable import Variable
from cliquewise.tables.schema.draft import IDENTIFIER, Draft
from cliquewise.tables.schema.levels import POOLED, is_free_text, merge_spellings, rare_labels


def from_text(draft: Draft) -> Variable | None:
    tally, values = draft.tally, draft.values
    used = draft.present & (tally.counts > 0)
    rows = float(tally.counts[used].sum())
    distinct = values.cells.filter(used).n_unique() if len(values) > 100 else int(np.count_nonzero(used))
    if draft.is_identifier(distinct, rows):
        draft.left_out = IDENTIFIER
        return None
    counts = _label_counts(draft)
    if tally.declared:
        draft.kind = "category"
        return Variable(draft.name, tuple(counts))

    merging = merge_spellings(counts, draft.options.get("merge_case"))
    draft.notes += merging.notes(draft.name)
    for stray, usual in merging.into.items():
        counts[usual] += counts.pop(stray)
    if merging.into:
        draft.treatments.append(f"{len(merging.into):,} spelling{'s' * (len(merging.into) != 1)} merged")

    min_count = draft.options.get("min_count")
    rare = [] if draft.exact or draft.wanted == "label" else rare_labels(counts, min_count)
    if draft.may_leave_out and min_count is None and is_free_text(counts, rare):
        draft.left_out, draft.notes = IDENTIFIER, []
        return None
    states = sorted(counts.keys() - set(rare))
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
    return Variable(draft.name, tuple(states), aliases=tuple(aliases + [(label, positions[label]) for label in rare]))


def _label_counts(draft: Draft) -> dict[str, float]:
    counts: dict[str, float] = defaultdict(float)
    verbatim = draft.tally.declared and draft.values.cells.dtype == pl.String
    for cell, count, present in zip(draft.values.items, draft.tally.counts.tolist(), draft.present.tolist()):
        if present:
            counts[cell if verbatim else composed(as_text(cell))] += count
    return dict(counts)
