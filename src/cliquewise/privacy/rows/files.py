"""The cells of a file, with nothing detected from its rows, and no row that can make the reading fail."""

from __future__ import annotations

import csv
import io
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from cliquewise.errors import CliquewiseError, no_notices, not_found
from cliquewise.model.spelling import GAP_SPELLINGS
from cliquewise.privacy.cells import Stored
from cliquewise.privacy.rows.frames import Column, as_texts, held, polars_column, polars_columns
from cliquewise.privacy.rows.held import HeldRows
from cliquewise.tables.io.content import Content, stream_of
from cliquewise.tables.io.files import read_file
from cliquewise.tables.io.folders import File, find_files
from cliquewise.tables.io.statistical import PROGRAMS, read_stored
from cliquewise.tables.io.stored_moments import as_moments
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.table import column_names

_SEPARATORS = ",;\t|"
_LONGEST_CELL = 2**31 - 1  # the lines of a cell that the reader gave up on would be read again, as rows
_CELLS_A_BATCH = 500_000
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SURVEY_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_LIKE_A_VALUE = re.compile(r"[^\w]*[0-9][\W0-9TZeE]*")  # a number, a date or a time


def _names(first: Sequence[str], options: ReadOptions) -> tuple[str, ...]:
    """From the first row alone. Unless the caller vouches for it, it must look like nothing but names."""
    if not first:
        raise CliquewiseError("The first row is empty. Give skip, the number of lines above the table.")
    if options.get("header") is False:
        return column_names([f"x{position}" for position in range(len(first))])
    cells = [cell.strip() for cell in first]
    named = [cell for cell in cells if cell]
    doubtful = len(set(named)) < len(named) or not all(cells[1:])  # R and pandas leave the first name empty
    doubtful |= any(cell in GAP_SPELLINGS or _LIKE_A_VALUE.fullmatch(cell) for cell in named)
    if doubtful and "header" not in options:
        raise CliquewiseError(
            "The first row may be someone's values, and with epsilon names are public, so this is not guessed. "
            "Give header=True or header=False (--header or --no-header), and skip for any lines above the table."
        )
    return column_names(cells)


def _text_columns(names: Sequence[str], rows: Iterator[Sequence[str | None]]) -> list[Column]:
    parts = [[pl.Series(dtype=pl.String)] for _ in names]
    while batch := list(islice(rows, max(_CELLS_A_BATCH // len(names), 1))):
        for part, cells in zip(parts, zip(*batch)):
            part.append(pl.Series(cells, dtype=pl.String).str.strip_chars().replace("", None))
    return [(Stored(name), pl.concat(part)) for name, part in zip(names, parts)]


def _records(lines: Sequence[str], start: int, separator: str, width: int) -> Iterator[list[str]]:
    """The well-formed records of this width. Any other line is dropped by itself: an open quote swallows nothing."""
    while start < len(lines):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        done = 0
        try:
            for record in reader:
                if len(record) < width or any(record[width:]):
                    break
                done = reader.line_num
                yield record[:width]
        except csv.Error:
            pass
        start += done + 1


def _separator(first_line: str, options: ReadOptions, extension: str) -> str:
    """Only a line of names may choose it. A row could hold more of another."""
    if "separator" in options:
        return options["separator"]
    if options.get("header", True):
        return max(_SEPARATORS, key=re.sub('"[^"]*"', "", first_line).count)
    return "\t" if extension in (".tsv", ".tab") else ","


def _delimited(content: Content, options: ReadOptions, extension: str) -> list[Column]:
    with stream_of(content.unzipped()) as stream:
        text = stream.read().decode(content.encoding, "replace").removeprefix("\ufeff")
    lines = io.StringIO(text, newline="").readlines()[options.get("skip", 0) :]
    has_names = options.get("header", True)
    if not lines or (has_names and re.search("[\0\ufffd]", lines[0])):
        raise CliquewiseError(
            f"The first line of {content.source} is no text in {content.encoding}. Give its encoding. With epsilon, a "
            "file must be delimited text, Parquet, a workbook, or of Stata, SPSS or SAS."
        )
    separator = _separator(lines[0], options, extension)
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        names = _names(next(reader), options)
    except csv.Error:
        raise CliquewiseError(f"The first line of {content.source} cannot be read as names.") from None
    start = reader.line_num if has_names else 0
    return _text_columns(names, _records(lines, start, separator, len(names)))


def _workbook(content: Content, options: ReadOptions) -> list[Column]:
    import python_calamine as calamine

    if options.get("header") is False:
        raise CliquewiseError("With epsilon, a sheet needs a row of names. Without one, its rows would set its width.")
    try:
        with stream_of(content.unzipped()) as stream, calamine.CalamineWorkbook.from_filelike(stream) as book:
            sheet = options.get("sheet", 0)
            if isinstance(sheet, int) and sheet < len(book.sheet_names):
                sheet = book.sheet_names[sheet]
            if sheet not in book.sheet_names:
                raise not_found(f"{content.source} has no sheet", sheet, book.sheet_names)
            rows = book.get_sheet_by_name(str(sheet)).to_python(skip_empty_area=False)[options.get("skip", 0) :]
    except calamine.CalamineError:
        raise CliquewiseError(f"{content.source} is not a workbook that can be read.") from None
    first = as_texts(rows[0] if rows else ()).fill_null("").to_list()
    while first and not first[-1]:  # a sheet is as wide as its longest row
        first.pop()
    names = _names(first, options)
    # A blank row above another is part of the sheet, and one below the last is not. So none counts.
    filled = [row for row in rows[1:] if any(cell != "" for cell in row[: len(names)])]
    return _text_columns(names, (as_texts(row[: len(names)]).to_list() for row in filled))


def _survey_column(name: str, cells: pl.Series, facts: Any, program: str) -> Column:
    """A column with value labels is text. Its codes stay unseen, for one rare label may have shifted them all."""
    labels = facts.variable_value_labels.get(name)
    if labels:
        levels = tuple(dict.fromkeys(label.strip() for label in labels.values()))
        ordered = facts.variable_measure.get(name) == "ordinal"
        return Stored(name, levels=levels, ordered=ordered), as_texts(labels.get(cell, cell) for cell in cells)
    if facts.readstat_variable_types[name] == "string":
        return polars_column(name, cells.cast(pl.String))
    single = facts.readstat_variable_types[name] == "float"
    numbers = cells.cast(pl.Float32 if single else pl.Float64)
    display = facts.original_variable_types[name] or ""
    if as_moments(numbers.clear(), program, display).dtype == pl.Time:  # a duration, if one cell is past midnight
        return Stored(name, "duration"), numbers.cast(pl.Float64)
    stored, series = polars_column(name, as_moments(numbers, program, display))
    return replace(stored, dtype=None), series


def _survey(reader: str, content: Content, options: ReadOptions) -> list[Column]:
    try:
        stored = content.unzipped()
        frame, facts = read_stored(
            reader, stored, content.source, options.get("encoding"), disable_datetime_conversion=True
        )
    except UnicodeError:
        raise CliquewiseError(f"Cannot read {content.source}. Give its encoding.") from None
    return [_survey_column(cells.name, cells, facts, PROGRAMS[reader]) for cells in frame]


def _parquet(content: Content, public_levels: bool) -> list[Column]:
    if public_levels and isinstance(content.stored, Path):  # this reader also finds the levels that pandas saved
        [table] = read_file(content.stored, {}, None)
        columns = polars_columns(table.native)
        return [(replace(each, ordered=each.name not in table.nominal), cells) for each, cells in columns]
    try:
        return polars_columns(pl.read_parquet(content.unzipped(), glob=False, hive_partitioning=False))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise CliquewiseError(f"{content.source} is not a whole Parquet file.") from None


def _columns(content: Content, options: ReadOptions, public_levels: bool, extension: str) -> list[Column]:
    if content.head.startswith(_WORKBOOK):
        return _workbook(content, options)
    if "sheet" in options:
        raise CliquewiseError(f"sheet picks a sheet of a workbook, and {content.source} is not one.")
    if content.head.startswith(b"PAR1\x15"):
        return _parquet(content, public_levels)
    if extension in _SURVEY_READERS:
        return _survey(_SURVEY_READERS[extension], content, options)
    if extension == ".arff":
        raise CliquewiseError("With epsilon, an ARFF file is not read. Save the table as CSV or Parquet.")
    return _delimited(content, options, extension)


def _file_columns(file: File, source: str, options: ReadOptions, public_levels: bool) -> list[Column]:
    """Messages call it `source`, since the name of a part may be a value."""
    extension = Path(file.path.name.lower().removesuffix(".gz")).suffix
    try:
        content = Content.of("-" if source == "-" else file.path, options.get("encoding", "utf-8"))
        columns = _columns(replace(content, source=source), options, public_levels, extension)
    except (OSError, EOFError, zlib.error) as error:
        raise CliquewiseError(
            f"Cannot read {source}: {getattr(error, 'strerror', None) or 'it is cut short'}."
        ) from None
    rows = len(columns[0][1]) if columns else 0
    present = {stored.name for stored, _ in columns}
    return columns + [(Stored(name), as_texts([key] * rows)) for name, key in file.keys if name not in present]


def file_rows(path: str | os.PathLike, options: ReadOptions, public_levels: bool) -> HeldRows:
    """The rows of a file, a folder, a glob or standard input."""
    source = os.fspath(path)
    with no_notices():
        files = None if source == "-" else find_files(source)
        parts = [_file_columns(file, source, options, public_levels) for file in files or [File(Path(source))]]
    schemas = {tuple((stored.name, stored.kind, cells.dtype) for stored, cells in part) for part in parts}
    if len(schemas) > 1:
        raise CliquewiseError(f"With epsilon, the files of {source} must have the same columns and types.")
    return held([(pieces[0][0], pl.concat([cells for _, cells in pieces])) for pieces in zip(*parts)])
