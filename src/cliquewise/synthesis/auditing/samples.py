"""Synthetic or held-out rows, read as the real table's columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.points import state_points
from cliquewise.errors import CliquewiseError, listing, no_notices
from cliquewise.synthesis.columns import Cells, Column, moments_of_digits, taken
from cliquewise.synthesis.real import RealTable, labelled, texts_of
from cliquewise.synthesis.subjects import Subjects
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import load_table
from cliquewise.tables.options import ReadOptions, TableOptions, reading_of
from cliquewise.tables.table import Table

NEW = -1.0  # stands for any label that the real table lacks
_MOST_ROWS_A_SUBJECT = 20  # in a sample, so that it holds many subjects
_LARGEST_SUBJECTS = 3  # times the real ones' mean size; past that, a table's subject column means something else
_SAME_PEOPLE = 0.9  # of the rows with a real subject's code, that also have that subject's constants


@dataclass(frozen=True, eq=False)
class Sample:
    cells: Cells  # also of the identifiers that it has
    subjects: np.ndarray  # each row's, in any numbering

    def __len__(self) -> int:
        return int(self.subjects.size)

    def take(self, rows: np.ndarray) -> Sample:
        return Sample(taken(self.cells, rows), self.subjects[rows])

    @cached_property
    def _numbered(self) -> np.ndarray:
        return np.unique(self.subjects, return_inverse=True)[1]

    def some(self, most: int, rng: np.random.Generator) -> Sample:
        """Up to so many rows, from subjects that are taken at random."""
        places = rng.permutation(len(self))[self._numbered]
        order = np.lexsort((rng.random(len(self)), places))
        ranks = np.arange(len(self)) - np.searchsorted(places[order], places[order])
        return self.take(order[ranks < _MOST_ROWS_A_SUBJECT][:most])

    def least(self, values: np.ndarray) -> np.ndarray:
        """For each subject, the least of its rows' values."""
        found = np.full(self._numbered.max() + 1, np.inf)
        np.minimum.at(found, self._numbered, values)
        return found

    def any(self, rows: np.ndarray) -> np.ndarray:
        """For each subject, whether this mask is true for one of its rows."""
        return np.asarray(np.bincount(self._numbered, rows) > 0)


def real_sample(real: RealTable) -> Sample:
    return Sample({column: column.values for column in (*real.columns, *real.keys)}, real.subjects.of_rows)


def read_sample(data: Any, real: RealTable, reading: ReadOptions, role: str) -> Sample:
    """A column of identifiers or codes may be absent."""
    columns = [column for column in real.columns if column.variable is not None and column not in real.codes]
    variables = [column.variable for column in columns if column.variable is not None]
    with no_notices():
        loaded = load_table(data, cast(TableOptions, reading))
        source = loaded.table
        cases = read_cases(source, variables or real.table.variables, reading_of(loaded.options))
    if variables and cases.absent:
        raise CliquewiseError(f"The {role} table lacks {listing(cases.absent)}. Leave such columns out with exclude.")
    cells = {column: _values(cases.encoded, at, column, source) for at, column in enumerate(columns)}
    for column in (*real.codes, *real.keys):
        if column.name in source.names:
            cells[column] = _positions(texts_of(source, column.name), column)
    subjects = np.arange(source.rows)
    if real.subjects.have_several_rows and real.subjects.name in source.names:
        named = Subjects.named_by(labelled(real.subjects.name, texts_of(source, real.subjects.name)))
        if named.sizes.mean() <= _LARGEST_SUBJECTS * real.subjects.sizes.mean():
            subjects = named.of_rows
    return Sample(cells, subjects)


def _plain(texts: pl.Series) -> pl.Series:
    """A reader may have made the number 7 of the code 007."""
    return texts.cast(pl.String).str.strip_chars().str.replace(r"^0+([0-9]+)$", "$1")


def _positions(texts: pl.Series, column: Column) -> np.ndarray:
    assert column.labels is not None
    labels = _plain(column.labels)
    plain = _plain(texts)
    if labels.str.to_lowercase().n_unique() == labels.n_unique():  # so a change of case hides no identifier
        labels = labels.str.to_lowercase()
        plain = plain.str.to_lowercase()
    known = {label: at for at, label in enumerate(labels)}
    positions = plain.replace_strict(known, default=NEW, return_dtype=pl.Float64).to_numpy()
    return np.where(texts.is_null(), np.nan, positions)


def _values(table: EncodedTable, position: int, column: Column, source: Table) -> np.ndarray:
    variable = table.variables[position]
    codes = table.codes[position]
    if not column.is_label:
        raw = table.raw_points.get(position)
        numbers = np.append(state_points(variable), np.nan).take(codes, mode="clip") if raw is None else raw.by_row()
        return moments_of_digits(numbers, column.as_digits) if column.as_digits else numbers
    if not variable.pooled:
        states = [np.nan if state is None else at for at, state in enumerate(variable.states)]
        return np.array([*states, NEW]).take(codes, mode="clip")
    by_state = np.append(_positions(pl.Series(variable.states, dtype=pl.String), column), NEW).take(codes, mode="clip")
    if column.name not in source.names:
        return by_state
    return np.where(by_state == NEW, _positions(texts_of(source, column.name), column), by_state)


def of_other_subjects(held_out: Sample, real: RealTable) -> Sample:
    """Without the rows of subjects that the real table has too. A code that merely recurs is another subject's."""
    key = next((key for key in real.subject_keys if key.name == real.subjects.name), None)
    if key is None or key not in held_out.cells or not (known := held_out.cells[key] >= 0).any():
        return held_out
    twins = np.unique(key.codes, return_index=True)[1][held_out.cells[key][known].astype(np.int64)]
    same = np.ones(twins.size, bool)
    for column in real.columns:
        if column in held_out.cells and real.subjects.is_constant(column):
            same &= np.isclose(held_out.cells[column][known], column.values[twins], rtol=1e-12, atol=0, equal_nan=True)
    return held_out.take(np.flatnonzero(~known)) if same.mean() > _SAME_PEOPLE else held_out
