"""Write a table in the format that its extension names."""

import gzip
import io
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from datetime import date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from cliquewise.errors import CliquewiseError, TooLargeError, no_notices, not_found, notify
from cliquewise.runtime.files import PathLike, replacing
from cliquewise.runtime.text import printable
from cliquewise.tables.inputs import open_table
from cliquewise.tables.io.arff import write_arff
from cliquewise.tables.table import nameless_columns

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".csv.gz": ",", ".tsv.gz": "\t"}
_SHEETS = (".xlsx", ".ods")
_FORMULA = r"^\s*[=+\-@]\s*\S|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-][0-9.,]+(?:[eE][+-]?[0-9]+)?%?\s*$"
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def table_format(path: PathLike | None) -> str:
    """The extension that picks the format. Call it before long work, to refuse an unknown one early."""
    if path is None or path == "-":
        return ".csv"
    known = [*_SEPARATORS, *_WRITERS]
    for extension in known:
        if str(path).lower().endswith(extension):
            return extension
    raise not_found(f"Cannot write {path}: no format of table has the extension", Path(path).suffix, known)


def is_text_format(path: PathLike | None) -> bool:
    return table_format(path) in _SEPARATORS


def write_table(frame: Any, path: PathLike | None, raw: bool = False) -> None:
    """Write the whole file or leave the old one. No path, or "-", is CSV on standard output.

    Unless `raw`, text in a CSV that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    extension = table_format(path)
    if not isinstance(frame, pl.DataFrame):
        frame = open_table(frame, {}, None).to_polars()
    if extension != ".parquet":
        frame = _flat(frame, as_cells=extension in _SHEETS)
    if extension in _SEPARATORS and not raw:
        frame = _without_formulas(frame)
    if path is None or path == "-":
        _print_csv(frame)
        return
    with replacing(path) as scratch:
        if extension in _WRITERS:
            _WRITERS[extension](frame, scratch)
        else:
            with _opened(scratch, extension) as file:
                file.writelines(_csv_blocks(frame, _SEPARATORS[extension]))


def _end_to_end(parts: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """The parts as one, in types that hold them all. An enum gets the levels of every part."""
    schemas = [part.collect_schema() for part in parts]
    for at, name in enumerate(schemas[0]):
        dtypes = [schema[name] for schema in schemas]
        enums = [dtype for dtype in dtypes if isinstance(dtype, pl.Enum)]
        if enums and len(set(dtypes)) > 1:
            levels = pl.concat([each.categories for each in enums]).unique(maintain_order=True)
            wide = pl.Enum(levels) if len(enums) == len(dtypes) else pl.String
            parts = [part.with_columns(pl.nth(at).cast(pl.String).cast(wide)) for part in parts]
    return pl.concat(parts, how="vertical_relaxed", parallel=False)


def write_blocks(frames: Iterable[Any], path: PathLike | None, raw: bool = False) -> None:
    """The same for a table that comes in parts. As text or as Parquet, only one part is in memory at a time."""
    extension, parts = table_format(path), (open_table(frame, {}, None).to_polars() for frame in frames)
    if extension == ".parquet" and path is not None:
        with replacing(path) as scratch, TemporaryDirectory(dir=scratch.parent) as folder:
            files: list[Path] = []
            for part in parts:
                files.append(Path(folder, f"{len(files)}.parquet"))
                _write_parquet(part, files[-1])
            try:
                _end_to_end([pl.scan_parquet(file, glob=False) for file in files]).sink_parquet(scratch)
            except pl.exceptions.PolarsError as error:
                raise CliquewiseError(f"Cannot write {path}: {error}") from error
    elif extension not in _SEPARATORS or (path in (None, "-") and sys.stdout.isatty()):
        held = []
        rows = 0
        for part in parts:
            held.append(part.lazy())
            rows += part.height
            if extension in _SHEETS and rows > _SHEET_ROWS:  # the writer refuses it, so the rest is not made
                break
        write_table(_end_to_end(held).collect(), path, raw)
    else:
        with ExitStack() as stack:
            file: Any
            if path is None or path == "-":
                file = sys.stdout.buffer
            else:
                scratch = stack.enter_context(replacing(path))
                file = stack.enter_context(_opened(scratch, extension))
            for at, part in enumerate(parts):
                with no_notices() if at else nullcontext():
                    part = _flat(part, as_cells=False)
                    file.writelines(
                        _csv_blocks(part if raw else _without_formulas(part), _SEPARATORS[extension], not at)
                    )


def _opened(path: Path, extension: str) -> Any:
    return gzip.open(path, "wb", 6) if extension.endswith(".gz") else path.open("wb")


def _flat(frame: pl.DataFrame, as_cells: bool) -> pl.DataFrame:
    """Only Parquet holds lists, bytes and time zones."""
    columns = {}
    for name, series in nameless_columns(frame).items():
        dtype = series.dtype
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object) or (dtype == pl.Duration and not as_cells):
            series = pl.Series([None if cell is None else str(cell) for cell in series.to_list()], dtype=pl.String)
        elif as_cells and getattr(dtype, "time_zone", None):
            series = series.dt.to_string("iso")
        columns[name] = series
    return pl.DataFrame(columns)


def _is_text(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


def _runs(text: pl.Series) -> pl.Series:
    return (text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)).fill_null(False)


def _without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    columns, changed = {}, 0
    names_run = _runs(pl.Series(frame.columns, dtype=pl.String))
    for (name, series), name_runs in zip(nameless_columns(frame).items(), names_run):
        while name_runs and name in frame.columns:
            name = f"'{name}"
        labels = series.dtype.categories if isinstance(series.dtype, pl.Enum) else series
        if _is_text(series) and _runs(labels.cast(pl.String)).any():
            text = series.cast(pl.String)
            runs = _runs(text)
            series, changed = ("'" + text).zip_with(runs, text), changed + int(runs.sum())
        columns[name], changed = series, changed + name_runs
    if changed:
        cells = "1 cell" if changed == 1 else f"{changed:,} cells"
        notify(f"Put an apostrophe before {cells} that a spreadsheet would run as a formula. --raw turns that off.")
    return pl.DataFrame(columns)


def _print_csv(frame: pl.DataFrame) -> None:
    if sys.stdout.isatty():
        columns = {
            printable(series.name): pl.Series([cell and printable(cell) for cell in series], dtype=pl.String)
            if _is_text(series)
            else series
            for series in frame
        }
        frame = pl.DataFrame(columns)
    sys.stdout.flush()
    for block in _csv_blocks(frame, ","):
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(block)
        else:
            sys.stdout.write(block.decode())
    sys.stdout.flush()


def _csv_blocks(frame: pl.DataFrame, separator: str, header: bool = True) -> Iterator[bytes]:
    """For Python's own streams, so that a closed pipe or a full disk is the usual OSError."""
    for start in range(0, max(frame.height, 1), 50_000):
        # Without an exponent, polars writes a whole float as 22 and not 22.0, which is how it was read.
        block = frame.slice(start, 50_000)
        yield block.write_csv(
            include_header=header and start == 0, separator=separator, float_scientific=False
        ).encode()


def _sheet_rows(frame: pl.DataFrame) -> Any:
    """The header and the rows, with any number that a spreadsheet cannot hold as text."""
    texts = filter(_is_text, nameless_columns(frame).values())
    longest = max((series.cast(pl.String).str.len_chars().max() or 0 for series in texts), default=0)
    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS or longest > _SHEET_CELL:  # type: ignore[operator]
        raise TooLargeError(
            f"A sheet holds {_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} columns and {_SHEET_CELL:,} characters in a "
            "cell, and this table has more. Write .csv or .parquet."
        )

    def cell(value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        too_long = isinstance(value, int) and abs(value) >= 10**15
        return str(value) if too_long or (isinstance(value, date) and value.year < 1900) else value

    yield frame.columns
    yield from ([cell(value) for value in row] for row in frame.iter_rows())


def _write_xlsx(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(packed := io.BytesIO(), {"use_zip64": True, "in_memory": True}) as book:
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": text}) for kind, text in _DATE_FORMATS.items()}
        for row, cells in enumerate(_sheet_rows(frame)):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):
                    sheet.write_string(row, column, cell)  # `write` would make formulas and links of some text
                elif cell is not None:
                    sheet.write(row, column, cell, formats.get(type(cell)))
        sheet.freeze_panes(1, 0)
    path.write_bytes(packed.getbuffer())


def _write_ods(frame: pl.DataFrame, path: Path) -> None:
    import odswriter

    with odswriter.writer(packed := io.BytesIO()) as book:
        sheet = book.new_sheet("Sheet1")
        for cells in _sheet_rows(frame):
            if any(isinstance(cell, str) and _NOT_IN_XML.search(cell) for cell in cells):
                raise CliquewiseError("A cell has a control character, which .ods cannot hold. Write .xlsx or .csv.")
            sheet.writerow(cells)
    path.write_bytes(packed.getbuffer())


def _write_parquet(frame: pl.DataFrame, path: Path) -> None:
    """By way of memory, as for a workbook: both libraries report a full disk in errors of their own."""
    frame.write_parquet(packed := io.BytesIO())
    path.write_bytes(packed.getbuffer())


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
    ".ods": _write_ods,
    ".arff": write_arff,
}
