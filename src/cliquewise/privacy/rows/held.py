"""What any place that holds private rows must give, and the rows that are held in memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import polars as pl

from cliquewise.data.encoded import code_type
from cliquewise.data.rows import RowSource
from cliquewise.data.source import Source
from cliquewise.errors import CliquewiseError
from cliquewise.privacy.cells import Stored, View

Cells = Mapping[str, pl.Series]  # by column


class Rows(Protocol):
    library: str  # that results come back in
    columns: list[Stored]

    def keep(self, names: Sequence[str], subject: str | None, most: int) -> None:
        """From now on, count these columns alone, in at most so many rows of each subject."""

    def tally(self, name: str) -> tuple[pl.Series, np.ndarray]:
        """A column's cells, and the rows that have each. A cell may be listed more than once."""

    def source(self, views: Sequence[View], rows: int) -> Source:
        """The counts of sets of views, given the number of rows."""


@contextmanager
def failures_withheld() -> Iterator[None]:
    """Run what reads the rows. The words of a database, or of a frame's own steps, may quote a cell."""
    try:
        yield
    except (CliquewiseError, MemoryError):
        raise
    except Exception as error:
        raise CliquewiseError(
            f"Reading the rows failed with {type(error).__name__}. Its message is withheld, since it may quote a row. "
            "Read the table by itself to see it."
        ) from None


def capped(cells: Cells, subjects: pl.Series, most: int) -> dict[str, pl.Series]:
    """At most so many rows of each subject, chosen by a hash of its own rows alone. A row of nobody's is dropped."""
    columns = {str(position): series for position, series in enumerate(cells.values())}
    frame = pl.DataFrame({**columns, "subject": subjects.cast(pl.String)}).drop_nulls("subject")
    # Equal rows are numbered, so that each has its own chance.
    frame = frame.with_columns(copy=pl.int_range(pl.len()).over(frame.columns))
    frame = frame.with_columns(hash=frame.hash_rows())
    frame = frame.filter(pl.col("hash").rank("ordinal").over("subject") <= most)
    return {name: frame[position] for name, position in zip(cells, columns)}


def tally_of(cells: pl.Series) -> tuple[pl.Series, np.ndarray]:
    counted = cells.alias("cell").value_counts(name="rows")
    return counted["cell"], counted["rows"].to_numpy().astype(np.int64)


def view_codes(cells: Cells, views: Sequence[View]) -> np.ndarray:
    """Of shape (views, rows)."""
    codings = {view.name: view.coding for view in views}
    codes = {name: coding.codes(cells[name]) for name, coding in codings.items()}
    dtype = code_type(max(view.size for view in views))
    return np.array([view.groups.astype(dtype).take(codes[view.name]) for view in views])


class HeldRows:
    """Rows in memory."""

    def __init__(self, columns: Sequence[Stored], cells: Cells, library: str) -> None:
        self.columns = list(columns)
        self.library = library
        self._cells = cells

    def keep(self, names: Sequence[str], subject: str | None, most: int) -> None:
        cells = {name: self._cells[name] for name in names}
        self._cells = cells if subject is None else capped(cells, self._cells[subject], most)

    def tally(self, name: str) -> tuple[pl.Series, np.ndarray]:
        return tally_of(self._cells[name])

    def source(self, views: Sequence[View], rows: int) -> Source:
        return RowSource(view_codes(self._cells, views), [view.size for view in views])
