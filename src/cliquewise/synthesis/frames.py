"""From a draft to a frame with the real table's columns, order and types."""

from __future__ import annotations

import os.path
from typing import Any

import numpy as np
import polars as pl

from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import listing, notify
from cliquewise.model.columns import ColumnReport
from cliquewise.synthesis.columns import Draft
from cliquewise.tables.frames.decode import frame_of, points_series, state_labels
from cliquewise.tables.frames.fill import Fill, Repair
from cliquewise.tables.schema.draft import IDENTIFIER
from cliquewise.tables.table import Table, nameless_columns

_LONGEST_IDENTIFIER = 64


class Frames:
    def __init__(self, source: Table, table: EncodedTable) -> None:
        self._source, self._variables = source, table.variables
        self._cells = dict(zip(source.names, nameless_columns(source.to_polars()).values()))
        self._labels = {
            at: self._typed_labels(table, at) for at, each in enumerate(table.variables) if each.bins is None
        }
        spare = [column for column in table.columns if not column.states and column.kind != "unread"]
        self._identifiers = [column.name for column in spare if self._is_identifier(column)]
        self._empty = [column.name for column in spare if column.treatment.endswith("no values")]
        if lost := [
            each.name
            for each in spare
            if each.treatment.startswith("left out") and each.name not in self._identifiers + self._empty
        ]:
            notify(f"Left out {listing(lost)}: free text cannot be synthesised.")
        if self._identifiers:
            notify(f"Made new identifiers for {listing(self._identifiers)}.")

    def _typed_labels(self, table: EncodedTable, position: int) -> pl.Series:
        """Each real row's label. A rare one stays itself."""
        variable, codes = table.variables[position], table.codes[position]
        labels = state_labels(variable).extend_constant(None, 1).gather(np.minimum(codes, len(variable.states)))
        if variable.aliases and labels.dtype == pl.String:
            labels = self._cells[variable.name].cast(pl.String).str.strip_chars().zip_with(labels.is_not_null(), labels)
        return labels

    def labels(self, position: int) -> pl.Series:
        return self._labels[position]

    def _is_identifier(self, column: ColumnReport) -> bool:
        cells = self._cells[column.name].drop_nulls()
        if not column.treatment.endswith(IDENTIFIER) or not (cells.dtype.is_numeric() or cells.dtype == pl.String):
            return False
        texts = cells.cast(pl.String).str.strip_chars()
        return not (texts.str.contains(" ") | (texts.str.len_chars() > _LONGEST_IDENTIFIER)).any()

    def _new_identifiers(self, name: str, start: int, count: int) -> pl.Series:
        """None of them is a real one."""
        texts = self._cells[name].drop_nulls().cast(pl.String).str.strip_chars()
        digits = texts.str.extract(r"(\d{1,18})(?:\.0)?$").cast(pl.Int64)
        fresh = pl.int_range(count, eager=True) + (int(digits.max() or 0) + 1 + start)  # type: ignore[arg-type]
        if texts.str.contains(r"^-?[1-9]\d{0,17}(\.0)?$|^0$").all():
            return fresh
        prefix = os.path.commonprefix(texts.to_list()).rstrip("0123456789")  # noqa: RUF071 - these are no paths
        return prefix + fresh.cast(pl.String).str.zfill(
            max(min(texts.str.len_chars().to_list()) - len(prefix), 0) if digits.null_count() == 0 else 0
        )

    def typed(self, draft: Draft) -> pl.DataFrame:
        """The variables, with numbers and dates as such."""
        columns = {}
        for at, variable in enumerate(self._variables):
            if variable.bins is None:
                cells = self._labels[at].gather(draft.donors[at])
            else:
                points = draft.points[at]
                whole = variable.bins.whole and not (np.isinf(points) | (np.floor(points) < points)).any()
                cells = points_series(points, variable.bins.kind, whole)
            if (defined := draft.defined.get(variable.name)) is not None:
                cells = defined.cast(cells.dtype, strict=False).zip_with(
                    defined.is_not_null() & cells.is_not_null(), cells
                )
            columns[variable.name] = cells
        return pl.DataFrame(columns)

    def _like_the_source(self, name: str, donors: np.ndarray, values: pl.Series | None) -> Any:
        source, place = self._source, self._source.names.index(name)
        if source.library == "pandas":
            cells = source.native.iloc[:, place].take(donors).reset_index(drop=True)
        elif source.library == "numpy":
            cells = source.native[donors, place]
        else:
            whole = source.native.column(place) if source.library == "pyarrow" else self._cells[name]
            cells = Repair(donors, None)(whole, source.library)
        if values is None or not (rows := values.is_not_null().arg_true().to_numpy()).size:
            return cells
        return Repair(None, Fill(rows, values.drop_nulls(), np.arange(rows.size), "."))(cells, source.library)

    def frame(self, draft: Draft, start: int) -> Any:
        """`start` rows have gone before. A table that was read from text comes back typed."""
        typed, source, columns = self.typed(draft), self._source, dict[str, Any]()
        positions = {variable.name: at for at, variable in enumerate(self._variables)}
        for name in source.names:
            if name in positions:
                at, donors = positions[name], draft.donors[positions[name]]
                values = typed[name] if at in draft.points or name in draft.defined or source.untyped else None
            elif name in self._identifiers or name in self._empty:
                donors = np.zeros(len(draft), np.int64)
                values = (
                    self._new_identifiers(name, start, len(draft))
                    if name in self._identifiers
                    else pl.Series([None] * len(draft), dtype=pl.String)
                )
            else:
                continue
            columns[name] = values if source.untyped else self._like_the_source(name, donors, values)
        if source.library == "numpy":
            return np.column_stack(list(columns.values())) if columns else np.empty((0, 0))
        frame = frame_of(columns, source.library)
        kept = [at for at, name in enumerate(source.names) if name in columns]
        return frame.set_axis(source.native.columns[kept], axis=1) if source.library == "pandas" else frame
