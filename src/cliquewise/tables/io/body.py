"""From a grid of text cells and its layout to a table: names, and only the rows that are data."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, cast

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.runtime.text import unused_name
from cliquewise.tables.io.layout import Layout, Request, Row, is_gap, is_value
from cliquewise.tables.schema.values import Values
from cliquewise.tables.table import Table, named_table, unnamed

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_NOTE = re.compile(r"[*†]|.*\w[: ].*[^\W\d]|.*:", re.DOTALL)  # a footnote's mark, several words, or a heading
_MOST_CLOSING_ROWS = 10
_ROUGH_SUM = 2.1  # times too large or too small: rows may have been hidden, or subtotals counted again
_ROUGH_MEAN = 0.1  # deviations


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
        frames = _data_rows(frames, list(names.values()), layout, request)
    for frame in frames:
        if request.model_names is not None and (closing := listing(_closing_rows(frame).values(), 3)):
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


def _data_rows(frames: Iterator[pl.DataFrame], names: Row, layout: Layout, request: Request) -> Iterator[pl.DataFrame]:
    """Without captions, repeated headers and totals. An empty row says nothing, unless gaps are a state."""
    missing = cast(dict[str, Any], request.options).get("missing")
    keeps_empty = missing == "state" or (isinstance(missing, dict) and "state" in missing.values())
    if not keeps_empty:
        frames = (without_rows(frame, _empty_rows(frame)) for frame in frames)
    captions, earlier_rows = len(layout.captions), 0
    for frame, following in pairwise(chain([next(frames)], (frame for frame in frames if frame.height), [None])):
        assert frame is not None
        while captions and frame.height:
            captions -= _empty_rows(frame.head(1)).is_empty()
            frame = frame.slice(1)
        if layout.header:
            frame = _without_headers(frame, names, request.source)
        yield frame if following is not None else _without_end(frame, earlier_rows, request.source)
        earlier_rows += frame.height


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


def _closing_rows(frame: pl.DataFrame, earlier_rows: int = 0) -> dict[int, str]:
    """The totals and footnotes below a table: each one's first cell, by its position.

    Such a cell occurs nowhere else in its column. `earlier_rows` are those of the chunks before this last one.
    """
    closing: dict[int, str] = {}
    if frame.width < 2 or frame.dtypes[0] != pl.String:
        return closing
    for position in range(frame.height - 1, max(frame.height - 1 - _MOST_CLOSING_ROWS, 1), -1):
        row = frame.row(position)
        label, *others = ("" if cell is None else str(cell).strip() for cell in row)
        if not label and not any(others):
            continue
        sums = _TOTAL.fullmatch(label) and all(is_gap(cell) or is_value(cell) or cell == label for cell in others)
        note = _NOTE.match(label) and not is_value(label) and not any(others)
        if not (sums or note) or (frame.to_series() == row[0]).sum() > 1:
            break
        closing = {position: label[:40], **closing}
    totals = [position for position, label in closing.items() if _TOTAL.fullmatch(label)]
    body = frame.head(min(closing, default=0))
    for position in reversed(totals):
        if not _sums_up(frame.slice(position, 1), body, earlier_rows):
            return {later: label for later, label in closing.items() if later > position}
    return closing


def _sums_up(row: pl.DataFrame, body: pl.DataFrame, earlier_rows: int) -> bool:
    """Whether some cell is roughly its column's sum or count, or every number is its column's mean."""
    are_means = []
    for cell, cells in zip(row.get_columns()[1:], body.get_columns()[1:]):
        values = Values(cells.name, pl.concat([cells, cell]), None)
        numbers = values.numbers(values.decimal_evidence[0] or ".")
        found, above = numbers[-1], numbers[:-1][np.isfinite(numbers[:-1])]
        if not np.isfinite(found):
            continue
        if not above.size:
            if found in (earlier_rows + body.height, np.count_nonzero(~values.gaps) - 1):
                return True
            continue
        total = above.sum() * (1 + earlier_rows / body.height)
        beyond = not above.min() <= found <= above.max()
        roughly = abs(total) / _ROUGH_SUM <= found * np.sign(total) <= abs(total) * _ROUGH_SUM
        # The last chunk of a sorted file says little of the sum, but one row does not outweigh it.
        outweighs = earlier_rows > 0 and abs(found) > np.abs(above).sum()
        if (beyond and (roughly or outweighs)) or (found and np.isclose(found, total, rtol=1e-3)):
            return True
        rounding = 0.5 if found.is_integer() and above.std() > 1 else 0.05
        are_means.append(abs(found - above.mean()) <= _ROUGH_MEAN * above.std() + rounding)
    is_called_mean = str(row.item(0, 0)).strip().lower().startswith(("mean", "average"))
    return all(are_means) and len(are_means) >= (1 if is_called_mean else 3)


def _without_end(frame: pl.DataFrame, earlier_rows: int, source: str) -> pl.DataFrame:
    """Without the totals, notes and empty rows below a table."""
    frame = _without_empty_end(frame)
    if closing := _closing_rows(frame, earlier_rows):
        rows = "row" if len(closing) == 1 else f"{len(closing)} rows"
        notify(f"Left out the last {rows} of {source}, {listing(closing.values(), 3)}, as totals or notes.")
        return _without_empty_end(frame.head(min(closing)))
    return frame


def _without_empty_end(frame: pl.DataFrame) -> pl.DataFrame:
    if _empty_rows(frame.tail(1)).is_empty():
        return frame
    filled = np.setdiff1d(np.arange(frame.height), _empty_rows(frame).to_numpy())
    return frame.head(int(filled.max(initial=-1)) + 1)
