"""Cells that were read as they stand, and may well mean something else."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from cliquewise.model.variable import Variable
from cliquewise.tables.options import gap_marks
from cliquewise.tables.schema.draft import Draft
from cliquewise.tables.schema.kinds import Reading

_OTHER_GAP_WORDS = frozenset({"null", "."})  # each is also used as a label
_TOTALS = frozenset({"total", "totals", "subtotal", "grand total"})
_SERIALS = (10_000, 60_000)  # a spreadsheet counts days from 1900: these are 1927 to 2064
_DATE_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:dates?|dob|dt|day|datum|fecha|when|time|timestamp|born|birthday|start|end|created|at|on)(?:$|[\W_]))|[a-z]Date"
)


def doubts(draft: Draft, reading: Reading, variable: Variable) -> Iterator[str]:
    if reading.kind == "text" and not draft.tally.declared:
        yield from _about_labels(draft, variable)
    elif reading.kind == "number" and reading.points is not None:
        read = draft.present & np.isfinite(reading.points)
        yield from _about_serials(draft, reading.points[read])


def _about_labels(draft: Draft, variable: Variable) -> Iterator[str]:
    labels = [state for state in variable.states if isinstance(state, str)]
    if totals := [label for label in labels if label.lower() in _TOTALS]:
        yield f"In {draft.name!r}, {totals[0]!r} is a label. If its rows add up other rows, remove them."
    if gap_marks(draft.options, draft.name) is not None:
        return
    if words := sorted(_OTHER_GAP_WORDS.intersection(labels)):
        yield f"In {draft.name!r}, {words[0]!r} is a label. If it marks a gap, name it with --na (na= in Python)."


def several_answers(draft: Draft) -> Iterator[str]:
    """A few words in many combinations."""
    if (
        draft.kind != "text"
        or not 3 < len(draft.values) < 5000
        or not draft.values.is_text
        or not draft.values.holds("[;,|]", ";,|").any()
    ):
        return
    cells = draft.values.cells.filter(draft.present).unique()
    for mark in ";|,":
        parts = cells.str.split(mark).explode().str.strip_chars()
        few, alone = parts.n_unique() < min(len(cells), 50), parts.is_in(cells.implode()).sum()
        if few and len(parts) > 1.4 * len(cells) and 2 * alone > len(parts):
            yield (
                f"The cells of {draft.name!r} seem to hold several answers. For a column for each, pass "
                f"multiple={{{draft.name!r}: {mark!r}}} (--multiple 'NAME={mark}')."
            )
            return


def _about_serials(draft: Draft, numbers: np.ndarray) -> Iterator[str]:
    if (
        draft.wanted is None
        and numbers.size
        and _DATE_NAME.search(draft.name)
        and _SERIALS[0] <= numbers.min() <= numbers.max() <= _SERIALS[1]
    ):
        first = date(1899, 12, 30) + timedelta(int(numbers.min()))
        yield (
            f"{draft.name!r} was read as numbers. If they are a spreadsheet's dates ({numbers.min():.0f} is {first}), "
            "format the column as dates there, and save it again."
        )
