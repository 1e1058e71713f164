"""Encode any table: choose its columns, tally them, decide their states, and look up each row's codes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from cliquewise.data.encoded import EncodedTable, code_type, gap_code
from cliquewise.data.points import RawPoints
from cliquewise.data.weights import are_repeats, as_row_counts, is_distribution
from cliquewise.errors import CliquewiseError, not_found, notify
from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable
from cliquewise.tables.column import Column
from cliquewise.tables.forms import Answers, remembering, with_answers_apart
from cliquewise.tables.inputs import open_table
from cliquewise.tables.options import ROW_ROLES, TableOptions, role_columns
from cliquewise.tables.schema.codes import sample_rows
from cliquewise.tables.schema.decide import Decision, decide_columns
from cliquewise.tables.schema.matching import GAP, UNSEEN, match_values, to_codes, value_points
from cliquewise.tables.schema.values import Values
from cliquewise.tables.skips.find import with_skips
from cliquewise.tables.skips.rows import RowCrosser
from cliquewise.tables.table import Table
from cliquewise.tables.weighting import note_sampling_weights, read_weighting

_COUNT_NAME = re.compile(r"(?i)_?(?:freq|frequency|counts?|n|weights?|wt|prob|probability)_?")


def encode_columns(data: Any, options: TableOptions) -> EncodedTable:
    table = open_table(data, options, None)
    check_not_empty(table.names, table.rows)
    multiple = options.get("multiple", {})
    choose_columns(table.names, {"multiple": multiple})
    table, answers = with_answers_apart(table, multiple)
    chosen = choose_columns(table.names, for_answers(options, answers))
    weights, design = read_weighting(table, options)
    if design is None:
        note_sampling_weights(weights)
    columns = table.columns(chosen)
    repeats, row_counts = design is None and are_repeats(weights), as_row_counts(weights)
    if not repeats:
        columns = [column.occurring() for column in columns]
    tallies = [column.tally(table.names[at], row_counts, table.untyped) for at, column in zip(chosen, columns)]

    def sample() -> list[Column]:
        rows = sample_rows(table.rows, len(columns), weights if repeats else None)
        return [column.take(rows) for column in columns]

    exact = is_distribution(weights)
    decisions = decide_columns(tallies, options, exact=exact, keep_weightless=not repeats, sample=sample)
    variables = tuple(remembering(each, table, answers) for each in kept_variables(decisions, options))
    kept = [(decision.values, column) for decision, column in zip(decisions, columns) if decision.variable]
    points = {
        row: RawPoints(value_points(values, each, each.spelling.decimal, each.spelling.dayfirst), column.index)
        for row, (each, (values, column)) in enumerate(zip(variables, kept))
        if each.bins is not None
    }
    codes = encode_rows(table, variables, kept, weights)
    reports = column_reports(table.names, decisions, options)
    encoded = EncodedTable(variables, codes, weights, reports, table.frame_library, points, design)
    variables, reports = with_skips(variables, reports, options, RowCrosser(encoded))
    return replace(encoded, variables=variables, columns=reports)


def for_answers(options: TableOptions, answers: Answers) -> TableOptions:
    """A column of several answers gives way to theirs, in what is chosen and left out."""
    if not answers:
        return options
    lists: Any = {
        name: [*listed, *(new for new, (old, *_) in answers.items() if old in listed)]
        for name in ("columns", "exclude")
        if (listed := cast(Any, options.get(name)))
    }
    return cast(TableOptions, {**options, **lists, "exclude": [*lists.get("exclude", ()), *options["multiple"]]})


def encode_rows(
    table: Table, variables: Sequence[Variable], columns: Sequence[tuple[Values, Column]], weights: np.ndarray | None
) -> np.ndarray:
    codes = np.empty((len(variables), table.rows), code_type(max(len(variable.states) for variable in variables)))

    def encode(row: int) -> None:
        values, column = columns[row]
        codes[row] = column.spread(training_codes(values, variables[row], codes.dtype.type))

    table.map(encode, range(len(variables)))
    if weights is not None and not weights.all():  # such a row may hold a label that no other has, which is no gap
        weightless = codes[:, weights == 0]
        codes[:, weights == 0] = np.where(weightless == gap_code(codes), 0, weightless)
    return codes


def check_not_empty(names: Sequence[str], rows: int) -> None:
    if not rows or not names:
        raise CliquewiseError(f"The table has no {'rows' if names else 'columns'}.")


def kept_variables(decisions: Sequence[Decision], options: TableOptions) -> tuple[Variable, ...]:
    if options.keys().isdisjoint(ROW_ROLES):
        _hint_at_weights(decisions)
    variables = tuple(decision.variable for decision in decisions if decision.variable)
    if not variables:
        reasons = "; ".join(f"{item.report.name!r} is {item.report.treatment}" for item in decisions[:3])
        raise CliquewiseError(f"No column is left to learn from: {reasons}.")
    return variables


def training_codes(values: Values, variable: Variable, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """The code of each value of the column that the variable was decided from."""
    states = match_values(values, variable, variable.spelling.decimal, variable.spelling.dayfirst)
    states[states == UNSEEN] = GAP  # stray words
    return to_codes(states, variable, dtype)


def choose_columns(names: Sequence[str], options: TableOptions) -> list[int]:
    """The positions of the columns to encode, in the table's order. Every name in an option must exist."""
    known = set(names)
    for option, named in options.items():
        for name in named if option in ("columns", "exclude") or isinstance(named, Mapping) else ():  # type: ignore[attr-defined]
            if name not in known:
                raise not_found(f"{option} names a column that is not in the table:", name, names)
    wanted = set(options.get("columns", names)) - set(options.get("exclude", ()))
    wanted -= role_columns(options).keys()
    if not wanted:
        raise CliquewiseError("The options columns, exclude and weights leave no column to learn from.")
    return [position for position, name in enumerate(names) if name in wanted]


def _hint_at_weights(decisions: Sequence[Decision]) -> None:
    for decision in decisions:
        name, kind = decision.report.name, decision.report.kind
        # Body weight is a measurement, and n is a name like any other among columns called a, b and c.
        plain = name.lower() in ("weight", "wt", "n") and decision is not decisions[-1]
        if _COUNT_NAME.fullmatch(name) and kind in ("integer", "number") and not plain:
            notify(
                f"{name!r} was read as a column like any other. If it says how often each row occurs, "
                f"pass --weights {name} (weights={name!r} in Python)."
            )


def column_reports(
    names: Sequence[str], decisions: Sequence[Decision], options: TableOptions
) -> tuple[ColumnReport, ...]:
    decided = {decision.report.name: decision.report for decision in decisions}
    for name, role in role_columns(options).items():
        decided[name] = ColumnReport(name, role.removeprefix("survey_"), 0, 0, ROW_ROLES[role])
    decided |= {
        name: ColumnReport(name, "text", 0, 0, "split: a column for each answer")
        for name in options.get("multiple", {})
    }
    return tuple(decided.get(name) or ColumnReport(name, "unread", 0, 0, "left out: as asked") for name in names)
