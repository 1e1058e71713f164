"""From drawn cells to a frame with the real table's columns, order and types, and with none of its rare labels."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from cliquewise.errors import listing, notify
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.synthesis.columns import Cells, Column
from cliquewise.synthesis.invention import Numbering, numbering
from cliquewise.synthesis.native import NativeColumn
from cliquewise.synthesis.real import RealTable, cells_of
from cliquewise.synthesis.regularities.plan import Plan
from cliquewise.synthesis.synthesiser import Block
from cliquewise.synthesis.writing import as_written
from cliquewise.tables.frames.decode import frame_of


class Frames:
    def __init__(self, real: RealTable, plan: Plan, count: int, for_a_file: bool, rng: np.random.Generator) -> None:
        """For `count` rows in all. Those for a file are polars frames, as are those of a table read from text."""
        self._as_source = not (real.source.untyped or (for_a_file and real.source.library != "polars"))
        self._real = real
        self._plan = plan
        self._columns = {column.name: column for column in real.columns}
        self._subject_keys = {key.name: _numbering(key, count) for key in real.subject_keys}
        self._row_keys = {key.name: _numbering(key, count) for key in real.row_keys}
        self._labels = {column: self._new_labels(column, rng) for column in real.columns if column.labels is not None}
        self._empty = [report.name for report in real.table.columns if report.treatment.endswith("no values")]
        self._answers: dict[str, list[Column]] = {}  # for each column that holds several
        for column in real.columns:
            if column.variable is not None and column.variable.spelling.answer:
                self._answers.setdefault(column.variable.spelling.answer[0], []).append(column)
        wanted = {*self._columns, *self._subject_keys, *self._row_keys, *self._empty, *self._answers}
        self._names = [name for name in real.source.names if name in wanted]
        self._natives = {name: self._native(name) for name in self._names if self._as_source}
        self._notify()

    def _notify(self) -> None:
        real = self._real
        made = {*self._names, *(column.name for column in real.columns)}
        reports = [each for each in real.table.columns if each.name not in made and each.kind != "unread"]
        if lost := [each.name for each in reports if each.treatment.startswith("left out")]:
            notify(f"Left out {listing(lost)}: free text cannot be synthesised.")
        if real.subjects.have_several_rows:
            notify(f"The rows belong to {real.subjects.sizes.size:,} subjects, by {real.subjects.name!r}.")
        if keys := [*self._subject_keys, *self._row_keys]:
            notify(f"Made new identifiers for {listing(keys)}.")
        if codes := [column.name for column in real.columns if column in real.codes]:
            notify(
                f"Made new codes for {listing(codes)}, which could name people. If they do not, --type NAME=label "
                "(types= in Python) keeps those that many share."
            )
        if rare := [each.name for each in self._labels if each not in real.codes and self._renamed(each).size]:
            notify(f"In {listing(rare)}, invented labels replace those of fewer than {FEWEST_SUBJECTS} subjects.")

    def _renamed(self, column: Column) -> np.ndarray:
        """The positions of its labels that get new names."""
        return column.distinct[self._plan.margin(column).renamed].astype(np.int64)

    def _new_labels(self, column: Column, rng: np.random.Generator) -> pl.Series:
        """The column's labels, with the new names dealt out at random."""
        assert column.labels is not None
        renamed = self._renamed(column)
        if not renamed.size:
            return column.labels
        invented = _numbering(column, renamed.size).labels(rng.permutation(renamed.size))
        labels = column.labels if column.labels.dtype.is_numeric() and invented.dtype.is_numeric() else None
        labels = column.labels.cast(pl.String) if labels is None else labels
        places = np.arange(len(labels))
        places[renamed] = len(labels) + np.arange(renamed.size)
        # By way of a list, since a series keeps the text of the cells that it has dropped.
        return pl.Series(pl.concat([labels, invented.cast(labels.dtype)]).gather(places).to_list(), dtype=labels.dtype)

    def _native(self, name: str) -> NativeColumn:
        source = self._real.source
        column = self._columns.get(name)
        if column is None or name in self._subject_keys or name in self._row_keys:
            known = cells_of(source, name).is_not_null().to_numpy()
            return NativeColumn.of(source, name, np.empty(0, np.int64), ~known, known, all_new=True)
        margin = self._plan.margin(column)
        secret = np.append(margin.traceable | margin.renamed, False)[column.codes]
        holders = np.unique(column.codes, return_index=True)[1][: column.distinct.size * column.is_label]
        return NativeColumn.of(source, name, holders, ~column.known, secret, all_new=column in self._real.codes)

    def _series(self, name: str, block: Block) -> pl.Series:
        """A column of the block, typed."""
        count = block.subjects.size
        if name in self._subject_keys:
            return self._with_gaps(self._subject_keys[name].labels(block.subjects), name, block)
        if name in self._row_keys:
            return self._with_gaps(self._row_keys[name].labels(block.start + np.arange(count)), name, block)
        if name in self._answers:
            return _joined_answers(self._answers[name], block.cells)
        if name in self._empty:
            return pl.Series([None] * count, dtype=pl.String)
        column = self._columns[name]
        if column in self._labels:
            return self._labels[column].gather(pl.Series(block.cells[column], nan_to_null=True).cast(pl.UInt32))
        return as_written(column, block.cells[column], self._real.source)

    def _with_gaps(self, identifiers: pl.Series, name: str, block: Block) -> pl.Series:
        if name not in self._columns:
            return identifiers
        return identifiers.scatter(np.flatnonzero(np.isnan(block.cells[self._columns[name]])), None)

    def _like_the_source(self, name: str, block: Block) -> Any:
        column = self._columns.get(name)
        kept = np.full(block.subjects.size, -1)
        if column is not None and column.is_label:
            places = column.places(block.cells[column])
            kept = np.where(np.append(self._plan.margin(column).renamed, True)[places], -1, places)
        return self._natives[name].cells(self._series(name, block), kept)

    def frame(self, block: Block) -> Any:
        if not self._as_source:
            return pl.DataFrame({name: self._series(name, block) for name in self._names})
        source = self._real.source
        columns = {name: self._like_the_source(name, block) for name in self._names}
        if source.library == "numpy":
            return np.column_stack(list(columns.values()))
        frame = frame_of(columns, source.library)
        if source.library == "pandas":
            return frame.set_axis(source.native.columns[[source.names.index(name) for name in columns]], axis=1)
        return frame


def _numbering(column: Column, count: int) -> Numbering:
    assert column.labels is not None
    return numbering(column.name, column.labels, count)


def _joined_answers(answers: list[Column], cells: Cells) -> pl.Series:
    """Cells that list the answers which are ticked."""
    texts = []
    for column in answers:
        assert column.variable is not None
        assert column.variable.spelling.answer is not None
        _, separator, answer = column.variable.spelling.answer
        texts.append(pl.when(column.series(cells[column])).then(pl.lit(answer)))
    joined = pl.select(pl.concat_str(texts, separator=separator, ignore_nulls=True)).to_series()
    return joined.set(joined == "", None)
