"""Read a table for a model that already exists: match its columns to variables, and its cells to states."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from cliquewise.data.encoded import code_type
from cliquewise.data.points import RawPoints, state_points
from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.inference.unseen import nearest_states
from cliquewise.model.spelling import GAP_SPELLINGS, composed, folded
from cliquewise.model.variable import Variable
from cliquewise.tables.cases import NON_ANSWER, Cases, Match, is_text
from cliquewise.tables.encode import load_cases
from cliquewise.tables.forms import as_in_learning, model_names
from cliquewise.tables.options import ReadOptions, check_read_options, gap_marks
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.schema.matching import GAP, UNSEEN, match_values, to_codes, value_points
from cliquewise.tables.schema.values import Values
from cliquewise.tables.sparse.table import as_sparse
from cliquewise.tables.table import Table

_COLUMNS_IN_A_NOTICE = 5
_NAMES_TO_COMPARE = 300  # on each side, which keeps a notice quick on very wide tables
_CELLS_TO_CHOOSE_FROM = 100  # for the three that a notice shows


def read_cases(data: Any, variables: Sequence[Variable], options: ReadOptions, expected: Container[str] = ()) -> Cases:
    """The table's cells as the variables' states. No notice is given if an `expected` name is absent or unused."""
    options = check_read_options(options)
    if (sparse := as_sparse(data)) is not None:
        from cliquewise.tables.sparse.cases import SparseReader

        return SparseReader(sparse, variables, options, read_cases).whole()
    table = as_in_learning(load_cases(data, options, model_names(variables)), variables)
    positions = _positions(table, variables, expected)
    columns = dict(zip(positions, table.columns(list(positions.values()))))
    conventions = Conventions(options)
    readings = {
        row: conventions.add(
            variables[row].name, column.values, gap_spellings(variables[row], options), column.declared
        )
        for row, column in columns.items()
    }
    dtype = code_type(max(len(variable.states) for variable in variables))
    codes = np.full((len(variables), table.rows), np.iinfo(dtype).max, dtype)
    matches = {}
    points = {}
    for row, column in columns.items():
        variable = variables[row]
        values = readings[row]
        decimal, dayfirst = _conventions_for(variable, values, conventions)
        states = match_values(values, variable, decimal, dayfirst)
        marked = states.copy()
        if variable.ordered and values.is_text:
            marked[(states < 0) & values.non_answers] = NON_ANSWER
        matches[row] = Match(positions[row], column, marked, _holds_bin_labels(variable, values), decimal or ".")
        unseen = states == UNSEEN
        if variable.bins is not None or (variable.numeric and unseen.any()):
            numbers = value_points(values, variable, decimal, dayfirst)
            if (labelled := np.isnan(numbers) & (states >= 0)).any():
                numbers = np.where(labelled, state_points(variable).take(states, mode="clip"), numbers)
            points[row] = RawPoints(numbers, column.index)
            if variable.counted:
                states = np.where(unseen & ~np.isnan(numbers), nearest_states(variable, numbers), states)
        if unseen.any() and values.is_text and not is_text(variable):
            # A word among numbers is a gap, as it was in training.
            states[unseen & np.isnan(values.numbers(decimal or "."))] = GAP
        codes[row] = column.spread(to_codes(states, variable, dtype))
    _note_unseen(variables, matches)
    _note_far_outside(variables, points)
    return Cases(tuple(variables), codes, table, matches, options, points)


def _positions(table: Table, variables: Sequence[Variable], expected: Container[str]) -> dict[int, int]:
    """For each variable that has a column, the column's position. Columns without names go in order."""
    if not table.named and not all(re.fullmatch(r"x\d+", variable.name) for variable in variables):
        if len(table.names) != len(variables):
            raise CliquewiseError(
                f"The table has {len(table.names):,} columns and no names, and the model has {len(variables):,} "
                f"variables. Name the columns, or give one for each of {listing(item.name for item in variables)}."
            )
        return {row: row for row in range(len(variables))}
    return match_names(table.names, variables, expected)


def match_names(names: Sequence[str], variables: Sequence[Variable], expected: Container[str] = ()) -> dict[int, int]:
    """For each variable that has a column, the column's position."""
    found: dict[int, int] = {}
    for spelling_of in (str, composed, lambda name: folded(name).removeprefix("'")):
        taken = set(found.values())
        candidates = defaultdict(list)
        wanted = defaultdict(list)
        for position, name in enumerate(names):
            if position not in taken:
                candidates[spelling_of(name)].append(position)
        for row, variable in enumerate(variables):
            if row not in found:
                wanted[spelling_of(variable.name)].append(row)
        found |= {
            rows[0]: candidates[name][0] for name, rows in wanted.items() if len(rows) == len(candidates[name]) == 1
        }
    if not found:
        raise CliquewiseError(
            f"No column of the table is in the model. The table has {listing(names, 6) or 'none'}, "
            f"and the model has {listing((variable.name for variable in variables), 6)}."
        )
    _note_unmatched(names, variables, found, expected)
    return dict(sorted(found.items()))


def _note_unmatched(
    names: Sequence[str], variables: Sequence[Variable], found: Mapping[int, int], expected: Container[str]
) -> None:
    """An absent variable is no fault, and nor is an unused column, but together they may be one under two names."""
    taken = set(found.values())
    unused = [name for position, name in enumerate(names) if position not in taken and name not in expected]
    absent = [each.name for row, each in enumerate(variables) if row not in found and each.name not in expected]
    if not unused or not absent:
        return
    # The likeliest pairs go first, since a long list is cut short.
    letters = {name: re.sub(r"[\W_]", "", folded(name)) for name in (*unused, *absent)}
    pairs = (
        (lost, spare)
        for lost in absent[:_NAMES_TO_COMPARE]
        for spare in unused[:_NAMES_TO_COMPARE]
        if letters[lost] in letters[spare] or letters[spare] in letters[lost]
    )
    alike = {name for pair in pairs for name in pair}
    absent.sort(key=lambda name: name not in alike)
    unused.sort(key=lambda name: name not in alike)
    notify(
        f"The model has {listing(absent, _COLUMNS_IN_A_NOTICE)}, which the table lacks, and the table has "
        f"{listing(unused, _COLUMNS_IN_A_NOTICE)}, which went unused. Rename that column if they are the same."
    )


def gap_spellings(variable: Variable, options: ReadOptions) -> tuple[str, ...]:
    """The texts that mark a gap in the variable's column. One of its labels does not, unless the option says so."""
    if (given := gap_marks(options, variable.name)) is not None:
        return given
    if variable.spelling.na is not None:
        return variable.spelling.na
    return tuple(text for text in GAP_SPELLINGS if text not in variable.states)


def _conventions_for(variable: Variable, values: Values, conventions: Conventions) -> tuple[str | None, bool | None]:
    """The column's decimal mark, and whether its dates have the day first."""
    if not values.is_text or is_text(variable):
        return None, None
    if variable.bins is not None and variable.bins.kind in ("date", "datetime"):
        return None, conventions.dayfirst(variable.name, values, variable.spelling)
    return conventions.decimal(variable.name, values, variable.spelling), None


def _holds_bin_labels(variable: Variable, values: Values) -> bool:
    if variable.bins is None or not values.is_text:
        return False
    named = values.cells.is_in([state for state in variable.states if state is not None]).fill_null(False).to_numpy()
    return bool((named | values.gaps).all() and values.holds(r"^[<>\[(]| to ").any())


def _some_columns(phrases: Sequence[str]) -> str:
    """The first few phrases, each about one column, and a count of the rest."""
    shown = ", ".join(phrases[:_COLUMNS_IN_A_NOTICE])
    if len(phrases) <= _COLUMNS_IN_A_NOTICE:
        return shown
    return f"{shown} and the rest in {len(phrases) - _COLUMNS_IN_A_NOTICE:,} more columns"


def _note_unseen(variables: Sequence[Variable], matches: Mapping[int, Match]) -> None:
    for counted, outcome in ((False, "treated as unobserved"), (True, "taken as the nearest number that it has")):
        total = 0
        phrases = []
        for row, match in matches.items():
            if variables[row].counted != counted or not (match.states == UNSEEN).any():
                continue
            counts = match.column.counts(None) * (match.states == UNSEEN)
            if counts.any():
                cells = match.column.values.filter(counts > 0)[:_CELLS_TO_CHOOSE_FROM]
                examples = listing(sorted({f"{cell!s:.30}" for cell in cells}), 3)
                total += int(counts.sum())
                phrases.append(f"{int(counts.sum()):,} in {variables[row].name!r} ({examples})")
        if total:
            subject = "1 cell has a label" if total == 1 else f"{total:,} cells have labels"
            notify(f"{subject} that the model has never seen, {outcome}: {_some_columns(phrases)}.")


def _note_far_outside(variables: Sequence[Variable], points: Mapping[int, RawPoints]) -> None:
    total = 0
    phrases = []
    for row, raw in points.items():
        bins = variables[row].bins
        if bins is None or not bins.far_outside(raw.values).any():
            continue
        if count := int(bins.far_outside(raw.by_row()).sum()):
            total += count
            phrases.append(f"{count:,} in {variables[row].name!r} (seen: {bins.span})")
    if total:
        subject = "1 cell lies" if total == 1 else f"{total:,} cells lie"
        notify(f"{subject} far outside the values that the model has seen: {_some_columns(phrases)}.")
