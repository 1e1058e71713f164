"""The first step of encoding: from a column's tally to its variable."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cliquewise.errors import CliquewiseError, TooLargeError, listing, notify
from cliquewise.model.columns import ColumnReport
from cliquewise.model.spelling import BOOLEANS, GAP_SPELLINGS, Spelling
from cliquewise.model.variable import Variable
from cliquewise.tables.column import Column, Tally
from cliquewise.tables.limits import MAX_STATES
from cliquewise.tables.options import TableOptions, gap_marks
from cliquewise.tables.schema.codes import FEWEST_CODES, find_codes
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.schema.decide_numbers import from_points
from cliquewise.tables.schema.decide_text import ORDER_ADVICE, from_text
from cliquewise.tables.schema.doubts import doubts, several_answers
from cliquewise.tables.schema.draft import Draft, for_column
from cliquewise.tables.schema.identifiers import IDENTIFIER
from cliquewise.tables.schema.kinds import Reading, read_column
from cliquewise.tables.schema.lookalikes import gap_codes
from cliquewise.tables.schema.matching import match_values
from cliquewise.tables.schema.values import Values

_MOST_NOTES = 10

# From the variables and the positions of the candidates, the positions of those that are codes.
CodeFinder = Callable[[Sequence[Variable], Sequence[int]], list[int]]


@dataclass(frozen=True)
class Decision:
    variable: Variable | None  # None for a column that is left out
    report: ColumnReport
    values: Values


def decide_columns(
    tallies: Sequence[Tally],
    options: TableOptions,
    *,
    exact: bool = False,
    keep_weightless: bool = False,
    sample: Callable[[], Sequence[Column]] | None = None,
    code_finder: CodeFinder | None = None,
) -> list[Decision]:
    """Decide the columns of one table, and give notice of what was done to them.

    With `keep_weightless`, a value with a count of zero is still a state, so tallies must list only values that occur.
    `sample` gives some rows, as a column for each tally. It is called only if whole numbers could be codes.
    A source that gives out no rows has a `code_finder` instead.
    """
    conventions = Conventions(options)
    cleaned = [
        conventions.add(each.name, each.values, gap_marks(options, each.name), each.declared) for each in tallies
    ]
    drafts = [_draft(tally, values, options, exact, keep_weightless) for tally, values in zip(tallies, cleaned)]
    readings = [_read(draft, conventions) for draft in drafts]
    _settle_na(drafts, readings)
    readings = [_without_gap_codes(draft, reading, conventions) for draft, reading in zip(drafts, readings)]
    decisions = [_decide(draft, reading) for draft, reading in zip(drafts, readings)]
    if sample:
        code_finder = partial(_codes_in_sample, sample, drafts)
    for at in _codes(drafts, readings, decisions, code_finder) if code_finder else ():
        drafts[at] = replace(drafts[at], are_codes=True, treatments=[], notes=[])
        decisions[at] = _decide(drafts[at], readings[at])
    _note_unordered(decisions, options)
    _note_treatments(drafts)
    return decisions


def _draft(tally: Tally, values: Values, options: TableOptions, exact: bool, keep_weightless: bool) -> Draft:
    types = options.get("types")
    named = for_column(types, tally.name)
    wanted = types if isinstance(types, str | tuple) else named
    order = None
    if wanted == "ordered" or isinstance(wanted, tuple):
        order = wanted
        wanted = "text" if isinstance(named, tuple) else None
    occurs = (tally.counts > 0) | tally.declared | keep_weightless
    return Draft(tally, values, options, exact, occurs, wanted, order, gap_marks(options, tally.name))


def _read(draft: Draft, conventions: Conventions) -> Reading:
    values = draft.values
    if not (draft.present & (draft.tally.counts > 0)).any():
        return Reading("empty")
    if draft.wanted is None and for_column(draft.options.get("bins"), draft.name) and values.is_text:
        has_numbers = not np.isnan(values.numbers(values.decimal_evidence[0] or ".")).all()
        draft.wanted = "number" if has_numbers else None
    return read_column(draft.tally, values, draft.present, draft.wanted, conventions)


def _settle_na(drafts: Sequence[Draft], readings: Sequence[Reading]) -> None:
    """Among words, NA may be North America or Namibia. It is a label, unless the table shows that it marks gaps."""
    holders = [(draft, reading) for draft, reading in zip(drafts, readings) if _has_unsettled_na(draft)]
    texts = [draft for draft, reading in holders if reading.kind == "text"]
    if not texts:
        return
    names = listing((draft.name for draft in texts), 4)
    if texts[0].tally.origin.bare_na or any(reading.kind not in ("text", "empty") for _, reading in holders):
        notify(f"'NA' marks gaps in this table, in {names} too. If it is a label, pass --na= (na=[] in Python).")
        return
    notify(f"In {names}, 'NA' is a label. If it marks a gap, pass --na NAME=NA (na={{NAME: ['NA']}} in Python).")
    for draft in texts:
        draft.set_gap_marks(tuple(mark for mark in draft.na or GAP_SPELLINGS if mark != "NA"))


def _without_gap_codes(draft: Draft, reading: Reading, conventions: Conventions) -> Reading:
    """The reading with numbers such as 999 as gaps, unless the user has said what the column or its gaps are."""
    if reading.kind != "number" or draft.na is not None or draft.wanted or draft.tally.declared or draft.exact:
        return reading
    assert reading.points is not None
    read = draft.present & np.isfinite(reading.points) & ~draft.values.worded_as_limits
    codes = gap_codes(reading.points[read], draft.rows[read])
    if not codes:
        return reading
    draft.set_gap_marks((*GAP_SPELLINGS, *map(str, codes)))
    draft.notes.append(
        f"In {draft.name!r}, read {listing(codes)} as a gap: it lies far from the other numbers. "
        "--type NAME=number (types= in Python) keeps it."
    )
    return _read(draft, conventions)


def _has_unsettled_na(draft: Draft) -> bool:
    """Whether NA is a gap in the column only because it usually is one."""
    values, named = draft.values, draft.options.get("na", {})
    if (
        not values.is_text
        or draft.tally.declared
        or not isinstance(named, Mapping)
        or "NA" in named.get(draft.name, ())
    ):
        return False
    gaps = values.gaps & (draft.tally.counts > 0)
    return bool(gaps.any() and (values.raw.filter(gaps).str.strip_chars() == "NA").any())


def _codes(
    drafts: Sequence[Draft],
    readings: Sequence[Reading],
    decisions: Sequence[Decision],
    code_finder: CodeFinder,
) -> list[int]:
    """The positions of the columns of whole numbers that the rows show to be codes."""
    kept = [at for at, decision in enumerate(decisions) if decision.variable]
    variables = [decision.variable for decision in decisions if decision.variable]
    candidates = [
        position
        for position, (at, variable) in enumerate(zip(kept, variables))
        if drafts[at].kind == "integer"
        and (variable.bins or len(variable.states) >= FEWEST_CODES)
        and variable.numeric
        and drafts[at].may_be_codes
        and readings[at].limits == (None, None)
    ]
    if not candidates or len(kept) < 2:
        return []
    return [kept[position] for position in code_finder(variables, candidates)]


def _codes_in_sample(
    sample: Callable[[], Sequence[Column]],
    drafts: Sequence[Draft],
    variables: Sequence[Variable],
    candidates: Sequence[int],
) -> list[int]:
    by_name = {draft.name: (draft, column) for draft, column in zip(drafts, sample())}

    def sampled(position: int) -> tuple[np.ndarray, np.ndarray]:
        variable = variables[position]
        draft, column = by_name[variable.name]
        values, spelling = draft.values, variable.spelling
        if column.index is not None and len(column.values) > len(column.index):
            column = Column(column.values.gather(column.index), None, column.declared)
        if column.values is not draft.tally.values:
            values = Values(variable.name, column.values, spelling.na, column.declared)
        states = match_values(values, variable, spelling.decimal, spelling.dayfirst)
        numbers = values.numbers(spelling.decimal or ".") if draft.kind == "integer" else states
        return column.spread(np.maximum(states, -1)), column.spread(numbers)

    return find_codes(variables, candidates, sampled)


def _note_treatments(drafts: Sequence[Draft]) -> None:
    left_out = defaultdict(list)
    for draft in drafts:
        if draft.left_out:
            left_out[draft.left_out].append(draft.name)
    for reason, names in left_out.items():
        advice = " --type NAME=label (types= in Python) keeps a column." if reason == IDENTIFIER else ""
        notify(f"Left out {listing(names)}: {reason}.{advice}")
    notes = [note for draft in drafts for note in (*draft.notes, *several_answers(draft))]
    for note in notes[:_MOST_NOTES]:
        notify(note)
    if len(notes) > _MOST_NOTES:
        notify(f"{len(notes) - _MOST_NOTES:,} more notices about columns are not shown. --dry-run lists every column.")


def _note_unordered(decisions: Sequence[Decision], options: TableOptions) -> None:
    """An order that is asked of every column is given to those that can take it."""
    types = options.get("types")
    texts = [each.variable for each in decisions if each.variable and each.report.kind in ("text", "category")]
    if isinstance(types, tuple) and not any(variable.ordered for variable in texts):
        raise CliquewiseError(f"No column has its labels among {listing(types)}, the order that types gives.")
    if types == "ordered" and (names := [variable.name for variable in texts if not variable.ordered]):
        notify(f"The labels of {listing(names)} show no order, and were given none. {ORDER_ADVICE}")


def _variable(draft: Draft, reading: Reading) -> Variable | None:
    """None for a column that is left out, and the draft then says why."""
    if reading.kind == "empty":
        draft.left_out = "no values"
        return None
    if reading.points is not None:
        return from_points(draft, reading)
    if for_column(draft.options.get("bins"), draft.name):
        raise CliquewiseError(f"bins names {draft.name!r}, which holds neither numbers nor dates.")
    if reading.kind == "boolean":
        return _from_booleans(draft)
    if reading.kind == "text":
        return from_text(draft)
    draft.left_out = "lists, records or bytes"
    return None


def _decide(draft: Draft, reading: Reading) -> Decision:
    values = draft.values
    draft.kind = reading.kind
    variable = _variable(draft, reading)
    strays = np.zeros(len(values), bool)
    if reading.points is not None:
        strays = draft.present & np.isnan(reading.points)
    elif variable is not None and variable.ordered and values.non_answers.any():
        strays = draft.present & np.array([variable.is_non_answer(cell) for cell in values.items])
    gaps = float(draft.tally.counts[values.gaps | strays].sum())
    if variable is None:
        report = ColumnReport(draft.name, draft.kind, 0, round(gaps), f"left out: {draft.left_out}")
        return Decision(None, report, values)
    _note_strays(draft, strays & (draft.tally.counts > 0), reading)
    draft.notes += doubts(draft, reading, variable)
    merge_case = draft.options.get("merge_case")
    spelling = Spelling(draft.na, reading.decimal, reading.dayfirst, merge_case, latest_year=reading.latest_year)
    if spelling != variable.spelling:
        variable = replace(variable, spelling=spelling)
    if gaps and _gaps_are_a_state(draft, variable):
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


def _gaps_are_a_state(draft: Draft, variable: Variable) -> bool:
    """As asked; or else for a tick box, which has one label or none, and would otherwise count as a constant."""
    missing = draft.options.get("missing")
    asked = missing if isinstance(missing, str) else for_column(missing, draft.name)
    if asked in ("state", "unknown"):
        return bool(asked == "state")
    [label, *others] = variable.states
    return not others and variable.bins is None and (isinstance(label, str) or label == 1)


def _note_strays(draft: Draft, strays: np.ndarray, reading: Reading) -> None:
    if not strays.any():
        return
    words = sorted({str(word)[:30] for word in draft.values.cells.filter(strays)})
    count = max(1, round(draft.tally.counts[strays].sum()))
    cells = f"{count:,} cell{'s' * (count != 1)}"
    verb = "is a gap" if count == 1 else "are gaps"
    draft.treatments.append(f"{cells} of words read as gaps")
    if reading.points is None:
        draft.notes.append(
            f"{draft.name!r} is a scale, so {cells} outside it ({listing(words, 4)}) {verb}. "
            "--type NAME=label (types= in Python) keeps every answer, with no order."
        )
    else:
        noun = "date" if reading.kind == "datetime" else reading.kind
        draft.notes.append(
            f"{draft.name!r} is a column of {noun}s, so {cells} with words ({listing(words, 4)}) {verb}. "
            "--type NAME=text (types= in Python) keeps words as labels."
        )


def _from_booleans(draft: Draft) -> Variable:
    cells = (cell for cell, present in zip(draft.values.items, draft.present) if present)
    states = list(dict.fromkeys(BOOLEANS[cell.lower()] if isinstance(cell, str) else cell for cell in cells))
    return Variable(draft.name, tuple(states if draft.tally.declared else sorted(states)))
