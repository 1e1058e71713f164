"""Read a sheet of an Excel or OpenDocument workbook."""

import io
from typing import Any

import polars as pl

from cliquewise.errors import CliquewiseError, listing, not_found, notify
from cliquewise.model.spelling import as_text
from cliquewise.tables.column import typed_series
from cliquewise.tables.io.layout import SAMPLE_ROWS, FileTable, ModelNames, find_layout, finish
from cliquewise.tables.options import ReadOptions


def read_workbook(content: bytes, source: str, options: ReadOptions, model_names: ModelNames) -> FileTable:
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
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
    sample = [[as_text(cell).strip() for cell in row] for row in rows[:SAMPLE_ROWS]]
    layout = find_layout(sample, source, options, model_names)
    body = rows[layout.top + layout.header :]
    columns = {str(position): _column([row[position] for row in body]) for position in range(len(rows[0]))}
    mixed = {
        name: [_as_typed(row[int(name)]) for row in body]
        for name, series in columns.items()
        if model_names is not None
        and series.dtype == pl.String
        and any(type(row[int(name)]) is not str for row in body)
    }
    header = sample[layout.top] if layout.header else None
    return finish(pl.DataFrame(columns), header, layout.captions, source, model_names, mixed)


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


def _as_typed(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 10**15 else cell


def _column(cells: list[Any]) -> pl.Series:
    """A workbook has one type of number, so a column of whole ones is taken for integers."""
    series = typed_series([None if cell == "" else cell for cell in cells])
    if series.dtype == pl.Float64 and ((series == series.floor()) & (series.abs() < 2**53)).all():
        return series.cast(pl.Int64)
    return series
