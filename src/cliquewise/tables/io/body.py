"""From a grid of text cells and its layout to a table: names, and only the rows that are data."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise

import polars as pl

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.runtime.text import unused_name
from cliquewise.tables.io.layout import Layout, Request, Row, is_gap, is_value
from cliquewise.tables.table import Table, named_table, unnamed

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_NOTE = re.compile(r"[*†]|.*\w[: ].*[^\W\d]|.*:", re.DOTALL)  # a footnote's mark, several words, or a heading
_MOST_CLOSING_ROWS = 10


def _is_blank(series: pl.Series) -> pl.Series:
    return series.str.strip_chars().fill_null("") == "" if series.dtype == pl.String else series.is_null()


def _empty_rows(frame: pl.DataFrame) -> pl.Series:
    """The positions of the rows with nothing in them. Each column looks only at the rows that are still in doubt."""
    first, *others = frame.get_columns()
    rows = _is_blank(first).arg_true()
    for series in others:
        if rows.is_empty():
            break
        rows = rows.filter(_is_blank(series.gather(rows)))
    return rows


def without_rows(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return frame.filter(pl.repeat(True, frame.height, eager=True).scatter(rows, False)) if len(rows) else frame


def finish(grids: Iterator[pl.DataFrame], layout: Layout, request: Request, all_text: bool) -> Iterator[Table]:
    """Name the columns of one or more chunks of a grid, and take away its padding."""
    source, first = request.source, next(grids)
    names = _column_names(first, layout.header, request)
    frames: Iterator[pl.DataFrame] = (
        grid[list(names)] if len(names) < grid.width else grid for grid in chain([first], grids)
    )
    if request.model_names is None:
        frames = _data_rows(frames, list(names.values()), layout, source)
    for frame in frames:
        if request.model_names is not None and (closing := listing(_closing_rows(frame), 3)):
            notify(f"{source} seems to end in totals or notes ({closing}). They are read as rows like the rest.")
        frame.columns = list(names.values())
        captions = dict(zip(layout.header or (), zip(*layout.captions)))
        yield named_table(frame, untyped=True, named=layout.header is not None, all_text=all_text, captions=captions)


def _column_names(grid: pl.DataFrame, header: Row | None, request: Request) -> dict[str, str]:
    """By the grid's own names, for each column that is more than padding. One chunk cannot show that it is not."""
    names = [*(header or ()), *[""] * grid.width][: grid.width]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise CliquewiseError(
            f"More than one column of {request.source} is named {listing(repeated)}. "
            "Give each a name of its own, or pass --no-header if the first row is data."
        )
    columns = list(zip(names, grid.get_columns()))
    if header is None:
        # At prediction time a position is all that identifies such a column.
        while request.model_names is None and not request.cells and columns[1:] and _is_blank(columns[-1][1]).all():
            columns.pop()
        return {series.name: f"x{position}" for position, (_, series) in enumerate(columns)}
    columns = [(name, series) for name, series in columns if name or request.cells or not _is_blank(series).all()]
    return {  # an unnamed index column is written back unnamed
        series.name: name or (unused_name(unnamed(position), names) if position else "")
        for position, (name, series) in enumerate(columns)
    }


def _data_rows(frames: Iterator[pl.DataFrame], names: Row, layout: Layout, source: str) -> Iterator[pl.DataFrame]:
    """Without empty rows, captions, repeated headers and totals."""
    frames, captions = (without_rows(frame, _empty_rows(frame)) for frame in frames), len(layout.captions)
    for frame, following in pairwise(chain([next(frames)], (frame for frame in frames if frame.height), [None])):
        assert frame is not None
        frame, captions = frame.slice(captions), max(captions - frame.height, 0)
        frame = _without_headers(frame, names, source) if layout.header else frame
        yield _without_total(frame, source) if following is None else frame


def _without_headers(frame: pl.DataFrame, names: Row, source: str) -> pl.DataFrame:
    """Files that were joined end to end repeat their header. Its names then occur nowhere else."""
    rows = None
    for name, series in zip(names[:50], frame.get_columns()):
        if series.dtype != pl.String or frame.width < 2:
            return frame
        found = (series == name).arg_true()
        if found.is_empty() or (rows is not None and not found.equals(rows)):
            return frame
        rows = found
    assert rows is not None
    if 10 * len(rows) > frame.height:
        return frame
    notify(f"Left out the rows of {source} that repeat its header ({len(rows):,}).")
    return without_rows(frame, rows)


def _closing_rows(frame: pl.DataFrame) -> list[str]:
    """The first cells of the totals and footnotes below a table. Such a cell occurs nowhere else in its column."""
    labels: list[str] = []
    if frame.width < 2 or frame.dtypes[0] != pl.String:
        return labels
    for back in range(1, min(_MOST_CLOSING_ROWS, frame.height - 2) + 1):
        row = frame.row(-back)
        label, *others = ("" if cell is None else str(cell).strip() for cell in row)
        if not label and not any(others):
            continue
        sums = _TOTAL.fullmatch(label) and all(is_gap(cell) or is_value(cell) or cell == label for cell in others)
        note = _NOTE.match(label) and not is_value(label) and not any(others)
        if not (sums or note) or (frame.to_series() == row[0]).sum() > 1:
            break
        labels.insert(0, label[:40])
    return labels


def _without_total(frame: pl.DataFrame, source: str) -> pl.DataFrame:
    """The frame has no empty rows."""
    if closing := _closing_rows(frame):
        rows = "row" if len(closing) == 1 else f"{len(closing)} rows"
        notify(f"Left out the last {rows} of {source}, {listing(closing, 3)}, as totals or notes.")
    return frame.head(frame.height - len(closing))
