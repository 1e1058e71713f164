"""An output never destroys an input."""

import csv
import gzip
import json
import os
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from cliquewise.errors import CliquewiseError, no_notices
from cliquewise.runtime.files import PathLike, replacing, same_file
from cliquewise.tables.databases.urls import database_file
from cliquewise.tables.remote.table import SQLTable

# What a workbook of nothing but cells is made of, and what else its XML can hold.
_PLAIN_PART = re.compile(
    r"\[Content_Types].xml|_rels/.*|docProps/(?:app|core).xml"
    r"|xl/(?:_rels/.*|theme/.*|(?:workbook|styles|sharedStrings).xml|worksheets/sheet1.xml)"
)
_MORE_THAN_CELLS = re.compile(
    rb"<(?:\w+:)?(?:f|mergeCell|hyperlink|dataValidation|conditionalFormatting|definedName|sheetProtection)[ >/]"
    rb'|patternType="solid"|hidden="(?:1|true)"|<(?:\w+:)?sheet [^>]*name="(?!Sheet1?")'
)


def reads_file(data: Any, path: PathLike) -> bool:
    """Whether `path` is a file that reading `data` opens. That may be a path, folder, glob, URL or standard input."""
    if isinstance(data, SQLTable):
        data = data.connection
    if not isinstance(data, str | os.PathLike) or "\0" in (text := os.fspath(data)):
        return False
    if text == "-":
        with suppress(OSError, ValueError, AttributeError):  # it may be closed, or no file
            return os.path.samestat(os.fstat(sys.stdin.fileno()), os.stat(os.path.expanduser(path)))
        return False
    if same_file(database_file(text) or text, path):
        return True
    if not os.path.exists(os.path.expanduser(path)):
        return False

    from cliquewise.tables.io.folders import find_files

    with suppress(CliquewiseError), no_notices():
        return any(same_file(file.path, path) for file in find_files(text) or ())
    return False


def refuse_overwriting(output: PathLike, inputs: Iterable[Any]) -> None:
    """For use before any work."""
    if os.fspath(output) != "-" and any(reads_file(data, output) for data in inputs):
        raise CliquewiseError(f"Cannot write {output}: it is also an input, which would be lost. Name another file.")


@contextmanager
def extending(table: Path) -> Iterator[Path]:
    """Yield a scratch path for the table with its gaps filled or with more columns.

    It replaces the table if nothing else in the file is lost by that.
    """
    with replacing(table) as scratch:
        yield scratch
        if loss := _loss(table.expanduser().resolve(), scratch):
            raise CliquewiseError(f"Cannot write {table} in place: {loss}. Name another file.")


def _loss(old: Path, new: Path) -> str | None:
    """What the old file has and the new one lacks, as a clause."""
    name = new.name.lower()
    try:
        if name.endswith(".parquet"):
            return _parquet_loss(old, new)
        if name.endswith(".xlsx"):
            return _workbook_loss(old) or _grid_loss(_sheet_rows(old), _sheet_rows(new))
        if name.removesuffix(".gz").endswith((".csv", ".tsv")):
            return _grid_loss(_text_rows(old, name), _text_rows(new, name))
    except (csv.Error, zipfile.BadZipFile, gzip.BadGzipFile):
        return "its format would change"
    return "only its cells would be kept"


def _grid_loss(old: Iterable[list[Any]], new: Iterable[list[Any]]) -> str | None:
    """Cells below the header are not compared, since a gap that was filled may have been written in any way."""
    for number, (before, after) in enumerate(zip_longest(old, new)):
        if before is None or after is None or len(before) > len(after):
            return "its layout would change, or a title, note or total be lost"
        names = zip(before, after) if number == 0 else ()
        if any(str(was).strip() not in ("", str(now).strip()) for was, now in names):
            return "its first line would change"
    return None


def _text_rows(path: Path, name: str) -> Iterator[list[str]]:
    opener: Any = gzip.open if name.endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as file:
        yield from filter(None, csv.reader(file, delimiter="\t" if ".tsv" in name else ","))


def _sheet_rows(path: Path) -> list[list[Any]]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        return book.get_sheet_by_index(0).to_python()


def _workbook_loss(path: Path) -> str | None:
    with zipfile.ZipFile(path) as book:
        parts = [name for name in book.namelist() if not name.endswith("/")]
        if all(_PLAIN_PART.fullmatch(name) and not _MORE_THAN_CELLS.search(book.read(name)) for name in parts):
            return None
    return "only its cells would be kept, and not the sheet's name, formulas, colours, comments or the like"


def _parquet_loss(old: Path, new: Path) -> str | None:
    import polars as pl

    with old.open("rb") as before, new.open("rb") as after:
        metadata = pl.read_parquet_metadata(before)
        before.seek(0)
        columns = pl.read_parquet_schema(before)
        kept = pl.read_parquet_schema(after)
    pandas = json.loads(metadata.get("pandas", "{}"))
    indexed = any(isinstance(index, str) for index in pandas.get("index_columns", ()))
    if indexed or metadata.keys() - {"ARROW:schema", "pandas"}:
        return "its metadata would be lost"
    if any(kept.get(name) != dtype for name, dtype in columns.items()):
        return "its columns would change"
    return None
