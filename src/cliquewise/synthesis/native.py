"""A synthetic column in the type that the real one has in its own library."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cliquewise.model.rarity import is_rare
from cliquewise.synthesis.real import cells_of
from cliquewise.tables.frames.fill import Fill, Repair
from cliquewise.tables.table import Table


@dataclass(frozen=True, eq=False)
class NativeColumn:
    """A few real cells, which are copied where they may be and otherwise lend their type to new values."""

    library: str
    samples: Any  # a cell for each label, then one that is known, and then a gap
    gap_is_blank: bool  # False where the gap's cell is a stray word, which must not be copied

    @classmethod
    def of(
        cls, source: Table, name: str, holders: np.ndarray, gaps: np.ndarray, secret: np.ndarray, all_new: bool
    ) -> NativeColumn:
        """`holders` has a row for each label. The masks say which rows have a gap, and which a value that is secret."""
        known = int(np.argmax(2 * ~gaps + ~secret))
        gap, blank = _usual_gap(cells_of(source, name), gaps)
        rows = np.append(holders, [known, known if gap is None else gap])
        place = source.names.index(name)
        if source.library == "pandas":
            samples = _pandas_samples(source.native.iloc[:, place], rows, secret, all_new)
        elif source.library == "pyarrow":
            samples = _arrow_samples(source.native.column(place), rows, secret, all_new)
        elif source.library == "polars":
            samples = _polars_samples(source.native.to_series(place).alias(""), rows, secret, all_new)
        else:
            samples = source.native[rows, place]
        return cls(source.library, samples, blank)

    def cells(self, values: pl.Series, kept: np.ndarray) -> Any:
        """`kept` has the position of the label that a row may copy, or -1 where it is to have its own value."""
        gaps = values.is_null().to_numpy()
        count = len(self.samples)
        order = np.select([gaps, kept < 0], [count - 1, count - 2], kept)
        if self.library == "pandas":
            cells = self.samples.take(order).reset_index(drop=True)
        else:
            cells = Repair(order, None)(self.samples, self.library)
        if not self.gap_is_blank and gaps.any():
            cells = self._filled(cells, np.flatnonzero(gaps), pl.Series([""] * int(gaps.sum())))
        rows = np.flatnonzero((kept < 0) & ~gaps)
        return self._filled(cells, rows, values.gather(rows)) if rows.size else cells

    def _filled(self, cells: Any, rows: np.ndarray, values: pl.Series) -> Any:
        filled = Repair(None, Fill(rows, values, np.arange(rows.size), "."))(cells, self.library)
        return sys.modules["pandas"].Series(filled) if self.library == "pandas" else filled


def _usual_gap(cells: pl.Series, gaps: np.ndarray) -> tuple[int | None, bool]:
    """A row with a gap as the table writes it, and whether that cell may be copied."""
    rows = np.flatnonzero(gaps)
    if not rows.size:
        return None, cells.dtype != pl.String
    written = cells.gather(rows)
    if written.has_nulls():
        return int(rows[written.is_null().arg_true()[0]]), True
    if written.dtype != pl.String:
        return int(rows[0]), True
    usual = written == written.mode().sort()[0]
    return int(rows[usual.arg_true()[0]]), not is_rare(np.array(usual.sum()))


def _pandas_samples(cells: Any, rows: np.ndarray, secret: np.ndarray, all_new: bool) -> Any:
    """Without the secret categories, which a frame holds even when no row has them."""
    if cells.dtype.name != "category":
        return cells.take(rows)
    if all_new:
        return cells.take(rows).astype(object if cells.hasnans else cells.cat.categories.dtype)
    return cells.take(rows).cat.remove_categories(cells[secret].dropna().unique().tolist())


def _polars_samples(cells: pl.Series, rows: np.ndarray, secret: np.ndarray, all_new: bool) -> pl.Series:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells.gather(rows)
    dtype = cells.dtype
    if isinstance(dtype, pl.Enum):
        hidden = set(cells.filter(secret).unique())
        dtype = pl.String() if all_new else pl.Enum([level for level in dtype.categories if level not in hidden])
    # By way of a list, since a series keeps the text of the cells that it has dropped.
    texts = [None if hidden else text for text, hidden in zip(cells.gather(rows), secret[rows])]
    return pl.Series(texts, dtype=dtype)


def _arrow_samples(cells: Any, rows: np.ndarray, secret: np.ndarray, all_new: bool) -> Any:
    import pyarrow
    from pyarrow import compute

    if not pyarrow.types.is_dictionary(cells.type):
        return Repair(rows, None)(cells, "pyarrow")
    whole = cells.combine_chunks()
    plain = whole.dictionary_decode()
    if all_new:
        return pyarrow.chunked_array([plain.take(rows)])
    levels = whole.dictionary.filter(compute.invert(compute.is_in(whole.dictionary, plain.filter(secret))))
    indices = compute.index_in(plain.take(rows), levels).cast(cells.type.index_type)
    return pyarrow.chunked_array([pyarrow.DictionaryArray.from_arrays(indices, levels, ordered=cells.type.ordered)])
