"""Read a table for a model that already exists: match its columns to variables, and its cells to states."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from cliquewise.data.encoded import code_type
from cliquewise.data.points import RawPoints, state_points
from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.model.spelling import GAP_SPELLINGS, composed, folded
from cliquewise.model.variable import Variable
from cliquewise.tables.cases import Cases, Match, is_text
from cliquewise.tables.forms import as_in_learning, model_names
from cliquewise.tables.inputs import open_table
from cliquewise.tables.options import ReadOptions, check_read_options, gap_marks
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.schema.matching import GAP, UNSEEN, match_values, to_codes, value_points
from cliquewise.tables.schema.values import Values
from cliquewise.tables.sparse.table import as_sparse
from cliquewise.tables.table import Table


def read_cases(data: Any, variables: Sequence[Variable], options: ReadOptions) -> Cases:
    options = check_read_options(options)
    if (sparse := as_sparse(data)) is not None:
        from cliquewise.tables.sparse.cases import SparseReader

        return SparseReader(sparse, variables).whole()
    table = as_in_learning(open_table(data, options, model_names(variables)), variables)
    positions = _positions(table, variables)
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
    matches, unseen, points = {}, {}, {}
    for row, column in columns.items():
        variable, values = variables[row], readings[row]
        decimal, dayfirst = _conventions_for(variable, values, conventions)
        states = match_values(values, variable, decimal, dayfirst)
        as_labels = _holds_bin_labels(variable, values)
        matches[row] = Match(positions[row], column, states.copy(), as_labels, decimal or ".")
        if variable.bins is not None or (variable.numeric and (states == UNSEEN).any()):
            numbers = value_points(values, variable, decimal, dayfirst)
            if (labelled := np.isnan(numbers) & (states >= 0)).any():
                numbers = np.where(labelled, state_points(variable).take(states, mode="clip"), numbers)
            points[row] = RawPoints(numbers, column.index)
        if (states == UNSEEN).any() and (counts := column.counts(None) * (states == UNSEEN)).any():
            unseen[variable.name] = (int(counts.sum()), values.cells.filter(counts > 0)[:100].to_list())
            if not is_text(variable) and values.is_text:  # a word among numbers is a gap, as it was in training
                states[(states == UNSEEN) & np.isnan(values.numbers(decimal or "."))] = GAP
        codes[row] = column.spread(to_codes(states, variable, dtype))
    _note_unseen(unseen)
    _note_far_outside(variables, points)
    return Cases(tuple(variables), codes, table, matches, options, points)


def match_column(variable: Variable, cells: pl.Series) -> np.ndarray:
    """The state of each cell of a column that comes alone, or GAP, or UNSEEN."""
    conventions = Conventions({})
    values = conventions.add(variable.name, cells, gap_spellings(variable, {}), False)
    return match_values(values, variable, *_conventions_for(variable, values, conventions))


def _positions(table: Table, variables: Sequence[Variable]) -> dict[int, int]:
    if not table.named and not all(re.fullmatch(r"x\d+", variable.name) for variable in variables):
        if len(table.names) != len(variables):
            raise CliquewiseError(
                f"The table has {len(table.names):,} columns and no names, and the model has {len(variables):,} "
                f"variables. Name the columns, or give one for each of {listing(item.name for item in variables)}."
            )
        return {row: row for row in range(len(variables))}
    return match_names(table.names, variables)


def match_names(names: Sequence[str], variables: Sequence[Variable]) -> dict[int, int]:
    """For each variable that has a column, the column's position."""
    found: dict[int, int] = {}
    for spelt in (str, composed, lambda name: folded(name).removeprefix("'")):
        taken = set(found.values())
        candidates, wanted = defaultdict(list), defaultdict(list)
        for position, name in enumerate(names):
            if position not in taken:
                candidates[spelt(name)].append(position)
        for row, variable in enumerate(variables):
            if row not in found:
                wanted[spelt(variable.name)].append(row)
        found |= {
            rows[0]: candidates[name][0] for name, rows in wanted.items() if len(rows) == len(candidates[name]) == 1
        }
    if not found:
        raise CliquewiseError(
            f"No column of the table is in the model. The table has {listing(names, 6) or 'none'}, "
            f"and the model has {listing((variable.name for variable in variables), 6)}."
        )
    _note_misspelt(names, variables, found)
    return dict(sorted(found.items()))


def _note_misspelt(names: Sequence[str], variables: Sequence[Variable], found: Mapping[int, int]) -> None:
    """An absent column is no fault, unless the table has a spare one of nearly its name."""
    taken = set(found.values())
    spare = {re.sub(r"[\W_]", "", folded(name)): name for position, name in enumerate(names) if position not in taken}
    absent = (variable.name for row, variable in enumerate(variables) if row not in found)
    for name in absent if spare else ():
        if near := spare.get(re.sub(r"[\W_]", "", folded(name))):
            notify(f"The model has {name!r} and the table has {near!r}. Rename that column if they are the same.")
            return


def gap_spellings(variable: Variable, options: ReadOptions) -> tuple[str, ...]:
    """A spelling that is a label of the model is no gap, unless the option says so."""
    if (given := gap_marks(options, variable.name)) is not None:
        return given
    if variable.spelling.na is not None:
        return variable.spelling.na
    return tuple(text for text in GAP_SPELLINGS if text not in variable.states)


def _conventions_for(variable: Variable, values: Values, conventions: Conventions) -> tuple[str | None, bool | None]:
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


def _note_unseen(unseen: Mapping[str, tuple[int, list[Any]]]) -> None:
    if unseen:
        total = sum(count for count, _ in unseen.values())
        shown = [
            f"{count:,} in {name!r} ({listing(sorted({f'{cell!s:.30}' for cell in cells}), 3)})"
            for name, (count, cells) in list(unseen.items())[:5]
        ]
        more = f" and the rest in {len(unseen) - 5:,} more columns" if len(unseen) > 5 else ""
        cells = "1 cell has a label" if total == 1 else f"{total:,} cells have labels"
        notify(f"{cells} that the model has never seen, treated as unobserved: {', '.join(shown)}{more}.")


def _note_far_outside(variables: Sequence[Variable], points: Mapping[int, RawPoints]) -> None:
    far = {}
    for row, raw in points.items():
        if (bins := variables[row].bins) and bins.far_outside(raw.values).any():
            far[row] = int(bins.far_outside(raw.by_row()).sum()), bins.span
    if total := sum(count for count, _ in far.values()):
        shown = [f"{count:,} in {variables[row].name!r} (seen: {span})" for row, (count, span) in far.items() if count]
        more = f" and the rest in {len(shown) - 5:,} more columns" if len(shown) > 5 else ""
        cells = "1 cell lies" if total == 1 else f"{total:,} cells lie"
        notify(f"{cells} far outside the values that the model has seen: {', '.join(shown[:5])}{more}.")
