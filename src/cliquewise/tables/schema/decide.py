"""The first step of encoding: from a column's tally to its variable. No row is needed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cliquewise.errors import CliquewiseError, TooLargeError, listing, notify
from cliquewise.model.columns import ColumnReport
from cliquewise.model.spelling import BOOLEANS, Spelling
from cliquewise.model.variable import Variable
from cliquewise.tables.column import Tally
from cliquewise.tables.limits import MAX_STATES
from cliquewise.tables.options import TableOptions, gap_marks
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.schema.decide_numbers import from_points
from cliquewise.tables.schema.decide_text import ORDER_ADVICE, from_text
from cliquewise.tables.schema.doubts import doubts, several_answers
from cliquewise.tables.schema.draft import IDENTIFIER, Draft, for_column
from cliquewise.tables.schema.kinds import read_column
from cliquewise.tables.schema.values import Values

_MOST_NOTES = 10


@dataclass(frozen=True)
class Decision:
    variable: Variable | None  # None for a column that is left out
    report: ColumnReport
    values: Values


def decide_columns(
    tallies: Sequence[Tally], options: TableOptions, *, exact: bool = False, keep_weightless: bool = False
) -> list[Decision]:
    """Decide the columns of one table, and give notice of what was done to them.

    With `keep_weightless`, a value with a count of zero is still a state, so tallies must list only values that occur.
    """
    conventions = Conventions(options)
    readings = [
        conventions.add(tally.name, tally.values, gap_marks(options, tally.name), tally.declared) for tally in tallies
    ]
    decisions, notes, left_out = [], [], defaultdict(list)
    for tally, values in zip(tallies, readings):
        types = options.get("types")
        own = for_column(types, tally.name)
        wanted, order = types if isinstance(types, str | tuple) else own, None
        if wanted == "ordered" or isinstance(wanted, tuple):
            wanted, order = "text" if isinstance(own, tuple) else None, wanted
        present = ~values.gaps & ((tally.counts > 0) | tally.declared | keep_weightless)
        draft = Draft(tally, values, options, exact, present, wanted, order)
        decisions.append(_decide(draft, conventions, gap_marks(options, tally.name)))
        notes += draft.notes
        if draft.left_out:
            left_out[draft.left_out].append(tally.name)
        notes += several_answers(draft)
    _note_unordered(decisions, options)
    for reason, names in left_out.items():
        advice = " --type NAME=label (types= in Python) keeps a column." if reason == IDENTIFIER else ""
        notify(f"Left out {listing(names)}: {reason}.{advice}")
    for note in notes[:_MOST_NOTES]:
        notify(note)
    if len(notes) > _MOST_NOTES:
        notify(f"{len(notes) - _MOST_NOTES:,} more notices about columns are not shown. --dry-run lists every column.")
    return decisions


def _note_unordered(decisions: Sequence[Decision], options: TableOptions) -> None:
    """An order that is asked of every column is given to those that can take it."""
    types = options.get("types")
    texts = [each.variable for each in decisions if each.variable and each.report.kind in ("text", "category")]
    if isinstance(types, tuple) and not any(variable.ordered for variable in texts):
        raise CliquewiseError(f"No column has its labels among {listing(types)}, the order that types gives.")
    if types == "ordered" and (names := [variable.name for variable in texts if not variable.ordered]):
        notify(f"The labels of {listing(names)} show no order, and were given none. {ORDER_ADVICE}")


def _decide(draft: Draft, conventions: Conventions, na: tuple[str, ...] | None) -> Decision:
    tally, values = draft.tally, draft.values
    variable, unknown = None, values.gaps
    if not (draft.present & (tally.counts > 0)).any():
        draft.left_out = "no values"
    else:
        if draft.wanted is None and for_column(draft.options.get("bins"), draft.name) and values.is_text:
            has_numbers = not np.isnan(values.numbers(values.decimal_evidence[0] or ".")).all()
            draft.wanted = "number" if has_numbers else None
        reading = read_column(tally, values, draft.present, draft.wanted, conventions)
        draft.kind = reading.kind
        if reading.points is not None:
            unknown = np.isnan(reading.points)
            _note_strays(draft, draft.present & unknown)
            variable = from_points(draft, reading)
        elif for_column(draft.options.get("bins"), draft.name):
            raise CliquewiseError(f"bins names {draft.name!r}, which holds neither numbers nor dates.")
        elif reading.kind == "boolean":
            variable = _from_booleans(draft)
        elif reading.kind == "text":
            variable = from_text(draft)
        else:
            draft.left_out = "lists, records or bytes"
        if variable is not None:
            draft.notes += doubts(draft, reading, variable)
        spelling = Spelling(na, reading.decimal, reading.dayfirst, draft.options.get("merge_case"))
        if variable is not None and spelling != variable.spelling:
            variable = replace(variable, spelling=spelling)

    gaps = float(tally.counts[unknown].sum())
    if variable is None:
        return Decision(
            None, ColumnReport(draft.name, draft.kind, 0, round(gaps), f"left out: {draft.left_out}"), values
        )
    if gaps and "state" in (missing := draft.options.get("missing"), for_column(missing, draft.name)):
        variable = replace(variable, states=(*variable.states, None))
        draft.treatments.append("gaps are a state")
    if len(variable.states) > MAX_STATES:
        raise TooLargeError(
            f"Column {draft.name!r} has {len(variable.states):,} states, and the limit is {MAX_STATES:,}. "
            "Pool them with min_count, or leave the column out with exclude."
        )
    shown_gaps = max(round(gaps), int(gaps > 0))
    report = ColumnReport(draft.name, draft.kind, len(variable.states), shown_gaps, "; ".join(draft.treatments))
    return Decision(variable, report, values)


def _note_strays(draft: Draft, strays: np.ndarray) -> None:
    if strays.any():
        words = sorted({str(word)[:30] for word in draft.values.cells.filter(strays)})
        count = max(1, round(draft.tally.counts[strays].sum()))
        cells = f"{count:,} cell{'s' * (count != 1)}"
        noun = "number" if draft.kind == "number" else "time" if draft.kind == "time" else "date"
        draft.treatments.append(f"{cells} of words read as gaps")
        draft.notes.append(
            f"{draft.name!r} is a column of {noun}s, so {cells} with words ({listing(words, 4)}) "
            f"{'is a gap' if count == 1 else 'are gaps'}. --type NAME=text (types= in Python) keeps words as labels."
        )


def _from_booleans(draft: Draft) -> Variable:
    cells = (cell for cell, present in zip(draft.values.items, draft.present) if present)
    states = list(dict.fromkeys(BOOLEANS[cell.lower()] if isinstance(cell, str) else cell for cell in cells))
    return Variable(draft.name, tuple(states if draft.tally.declared else sorted(states)))
