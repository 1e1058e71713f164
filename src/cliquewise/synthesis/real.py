"""Read the real table once for synthesis and for the audit: its columns, its identifiers and its subjects."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.weights import is_distribution
from cliquewise.errors import CliquewiseError, no_notices, not_found
from cliquewise.model.spelling import GAP_SPELLINGS
from cliquewise.synthesis.columns import DIGIT_FORMATS, EXACT_INTEGERS, LABEL, Column, are_written_as, moments_of_digits
from cliquewise.synthesis.identities import (
    could_be_people,
    find_subject,
    find_unnamed_subject,
    is_numbered_key,
    names_rows,
    names_the_same,
)
from cliquewise.synthesis.subjects import Subjects
from cliquewise.tables.column import typed_series
from cliquewise.tables.encode import LoadedTable
from cliquewise.tables.inputs import take_rows
from cliquewise.tables.limits import FEW_VALUES
from cliquewise.tables.schema.draft import for_column
from cliquewise.tables.schema.identifiers import IDENTIFIER, has_quantity_name
from cliquewise.tables.table import Table

_LONGEST_NAME, _MOST_SPACES = 64, 2  # past either, a cell is free text


@dataclass(frozen=True, eq=False)
class RealTable:
    source: Table  # the cells as they came
    table: EncodedTable
    columns: list[Column]  # those that are modelled, in the table's order
    codes: frozenset[Column]  # those of them whose labels could name people, and are all replaced
    subjects: Subjects
    subject_keys: list[Column]  # each names the subjects
    row_keys: list[Column]  # each names the rows
    free_text: list[Column]

    @property
    def keys(self) -> list[Column]:
        """All the columns that are not modelled, since they name rows or subjects."""
        return [*self.subject_keys, *self.row_keys, *self.free_text]


def cells_of(source: Table, name: str) -> pl.Series:
    [column] = source.columns([source.names.index(name)])
    cells = column.values.alias("")  # polars takes a name such as ^id$ for a pattern
    return cells if column.index is None else cells.gather(column.index)


def texts_of(source: Table, name: str) -> pl.Series:
    """A column's cells as trimmed text, with null for a gap, and a whole number without its point."""
    texts = cells_of(source, name).cast(pl.String).str.strip_chars().str.replace(r"^(-?[0-9]+)\.0$", "$1")
    return texts.set(texts.is_in(["", "NaN", *GAP_SPELLINGS]).fill_null(False), None)


def labelled(name: str, cells: pl.Series) -> Column:
    positions = cells.rank("dense").cast(pl.Float64).to_numpy() - 1
    return Column(name, positions, LABEL, cells.drop_nulls().unique().sort())


def _column(source: Table, table: EncodedTable, position: int) -> Column:
    variable = table.variables[position]
    if variable.bins is not None:
        return Column(variable.name, table.points[position], variable.bins.kind, None, variable)
    states = [state for state in variable.states if state is not None]
    labels = typed_series(states)
    codes = table.codes[position].astype(np.int64).clip(max=len(states))
    if variable.numeric and len(states) <= FEW_VALUES and (labels.cast(pl.Float64).abs() < EXACT_INTEGERS).all():
        return Column(variable.name, np.array([*states, np.nan])[codes], "number", None, variable)
    if variable.pooled:  # each label of the pool counts by itself here
        pool = dict(variable.aliases)[variable.pooled[0][0]]
        cells = labels.extend_constant(None, 1).gather(codes)
        cells = texts_of(source, variable.name).zip_with(pl.Series(codes == pool), cells.cast(pl.String))
        return replace(labelled(variable.name, cells), variable=variable)
    return Column(variable.name, np.where(codes < len(states), codes, np.nan), LABEL, labels, variable)


def _with_dates(column: Column) -> Column:
    """The column as dates, if each of its numbers is one."""
    if column.kind != "number" or column.distinct.size < 2 or has_quantity_name(column.name):
        return column
    # A few postcodes can spell dates by chance, unless the year is in full and comes first.
    forms = [form for form in DIGIT_FORMATS if form.startswith("%Y") or column.distinct.size > FEW_VALUES]
    for form in forms:
        if are_written_as(column, form):
            kind = "datetime" if "%H" in form else "date"
            return replace(column, values=moments_of_digits(column.values, form), kind=kind, as_digits=form)
    return column


def _is_free_text(column: Column) -> bool:
    assert column.labels is not None
    wordy = column.labels.str.count_matches(" ") > _MOST_SPACES
    long = column.labels.str.len_chars() > _LONGEST_NAME
    return bool(2 * (wordy | long).sum() > len(column.labels))


def _encoded(loaded: LoadedTable) -> tuple[Table, EncodedTable]:
    """With gaps as states, and without the rows that count for nothing."""
    with no_notices(about="Left out"), no_notices(about="Pooled"):
        table = loaded.encode(missing="state")
    if table.design is None and is_distribution(table.weights):
        raise CliquewiseError("Synthesis needs rows, and weights that sum to 1 are an exact distribution.")
    counted = np.flatnonzero(table.row_weights)
    if counted.size == table.rows:
        return loaded.table, table
    return take_rows(loaded.table, counted), table.take(counted)


def read_real(loaded: LoadedTable, subject: str | None, kept: Collection[str] = ()) -> RealTable:
    """`kept` names columns whose codes are to stay as they are, besides those that the option `types` names."""
    source, table = _encoded(loaded)
    if subject is not None and subject not in source.names:
        raise not_found("subject names a column that is not in the table:", subject, source.names)
    columns = [_with_dates(_column(source, table, at)) for at in range(len(table.variables))]
    left_out = [report.name for report in table.columns if report.treatment.endswith(IDENTIFIER)]
    identifiers = [labelled(name, texts_of(source, name)) for name in left_out]
    free_text = [column for column in identifiers if column.name != subject and _is_free_text(column)]
    codes = [column for column in identifiers if column not in free_text]
    kept = {*kept, *(each.name for each in columns if for_column(loaded.options.get("types"), each.name))}
    for at, column in enumerate(columns):
        if column.name not in kept and (could_be_people(column, columns) or is_numbered_key(column, columns)):
            columns[at] = column if column.is_label else labelled(column.name, texts_of(source, column.name))
            codes.append(columns[at])
    columns += [column for column in codes if column not in columns]

    key = find_subject(codes, columns) if subject is None else labelled(subject, texts_of(source, subject))
    telling = key or find_unnamed_subject([column for column in columns if column.name not in kept], columns)
    if telling is None:
        subjects = Subjects.one_a_row(table.row_weights if table.design is None else np.ones(table.rows))
    else:
        subjects = Subjects.named_by(telling)
    subject_keys = [each for each in codes if each.name != subjects.name and names_the_same(each, subjects)]
    subject_keys += [key] if key and key.name in _read_names(table) else []
    keyed = {column.name for column in subject_keys}
    row_keys = [column for column in codes if column.name not in keyed and names_rows(column, subjects)]
    keyed |= {column.name for column in row_keys}
    columns = [column for column in columns if column.name not in keyed]
    if not columns:
        raise CliquewiseError("Every column is an identifier or free text, so there is nothing to synthesise.")
    # Of an identifier, only its gaps are modelled.
    gapped = [each for each in (*subject_keys, *row_keys) if each is not key and not each.known.all()]
    columns += [Column(each.name, np.where(each.known, 0.0, np.nan)) for each in gapped]
    places = {report.name: at for at, report in enumerate(table.columns)}
    columns.sort(key=lambda each: places[each.name])
    renamed = frozenset(codes).intersection(columns)
    return RealTable(source, table, columns, renamed, subjects, subject_keys, row_keys, free_text)


def _read_names(table: EncodedTable) -> set[str]:
    return {report.name for report in table.columns if report.states or report.treatment.endswith(IDENTIFIER)}
