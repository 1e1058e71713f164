"""Read a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from cliquewise.errors import CliquewiseError, listing, not_found, notify
from cliquewise.model.spelling import as_text
from cliquewise.tables.column import typed_series
from cliquewise.tables.io.body import finish
from cliquewise.tables.io.content import Content, stream_of
from cliquewise.tables.io.layout import SAMPLE_ROWS, Request, find_layout
from cliquewise.tables.table import Table


def read_workbook(content: Content, request: Request) -> Iterator[Table]:
    import python_calamine as calamine

    source, options = request.source, request.options
    try:
        with stream_of(content.unzipped()) as stream, calamine.CalamineWorkbook.from_filelike(stream) as book:
            visible = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            sheet = _chosen_sheet(book, visible, options.get("sheet"), source)
            # `skip` counts the rows that the user sees, empty ones included.
            rows = sheet.to_python()[max(0, options.get("skip", 0) - (sheet.start or (0, 0))[0]) :]
    except calamine.CalamineError as error:
        raise CliquewiseError(f"{source} is not a workbook that can be read: {error}") from error
    layout = find_layout([[as_text(cell).strip() for cell in row] for row in rows[:SAMPLE_ROWS]], request)
    body = rows[layout.body :]
    columns = {str(position): _column([row[position] for row in body]) for position in range(len(rows[0]))}
    return finish(iter([pl.DataFrame(columns)]), layout, replace(request, cells=0), all_text=False)


def _chosen_sheet(book: Any, visible: list[str], wanted: str | int | None, source: str) -> Any:
    if isinstance(wanted, int) and wanted < len(book.sheet_names):
        wanted = book.sheet_names[wanted]
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise not_found(f"{source} has no sheet", wanted, book.sheet_names)
        return book.get_sheet_by_name(wanted)
    filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    if not filled:
        raise CliquewiseError(f"{source} is empty.")
    filled.sort(key=lambda sheet: sheet.width == 1 or sheet.height == 1)  # a cover sheet is no table
    if len(filled) > 1:
        others = listing(sheet.name for sheet in filled[1:])
        notify(f"Read the sheet {filled[0].name!r} of {source}. --sheet (sheet= in Python) picks another: {others}.")
    return filled[0]


def _column(cells: list[Any]) -> pl.Series:
    """A workbook has one type of number, so a column of whole ones is taken for integers."""
    series = typed_series([None if cell == "" else cell for cell in cells])
    if series.dtype == pl.Float64 and ((series == series.floor()) & (series.abs() < 2**53)).all():
        return series.cast(pl.Int64)
    return series
