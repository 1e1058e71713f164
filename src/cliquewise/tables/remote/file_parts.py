"""Find the files of a folder or a glob, and read each a chunk of rows at a time."""

import glob
import gzip
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from cliquewise.errors import CliquewiseError
from cliquewise.model.spelling import as_text, parse_number
from cliquewise.runtime.extras import require
from cliquewise.tables.io.delimited import find_grid, read_rows, undecodable
from cliquewise.tables.io.files import streamed_format
from cliquewise.tables.io.layout import empty_rows, unnamed, unused_name, without_headers, without_rows, without_total
from cliquewise.tables.limits import MAX_CELL_LENGTH
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.table import Table, column_names, open_table

# What reading a whole file takes in memory. A text cell of two bytes becomes sixteen.
_BYTES_A_CELL, _BYTES_A_CHARACTER, _GZIP_RATIO = 24, 12, 12
_HEAD_CHARACTERS = 4_000_000
_LONGEST_ROW = 20 * MAX_CELL_LENGTH
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_CELL = r' *(?:(?:"[^"]*")+(?:[^"MARK\r\n][^MARK\r\n]*)?|[^" MARK\r\n][^MARK\r\n]*)?'


@dataclass(frozen=True)
class File:
    path: Path
    keys: tuple[tuple[str, object], ...] = ()  # the columns that folders such as year=2024 stand for


@contextmanager
def _reading(path: Path, encoding: str = "utf-8") -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise undecodable(str(path), encoding) from None
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise CliquewiseError(f"Cannot read {path}: {reason}") from error


def _key(folder: str) -> tuple[str, object]:
    name, text = map(unquote, folder.split("=", 1))
    number = parse_number(text)
    return name, None if text == _NO_KEY else number if as_text(number) == text else text


def find_files(path: str) -> list[File] | None:
    """The files of a folder or a glob, in order of name; None if the path is neither."""
    named = Path(os.path.expanduser(path))
    if os.path.isdir(named) and path:
        root, found = named, list(named.rglob("*"))
    elif not os.path.exists(named) and "\0" not in path and re.search(r"[*?[]", path):
        root = next(parent for parent in named.parents if not re.search(r"[*?[]", str(parent)))
        found = [Path(each) for each in glob.glob(str(named), recursive=True)]
    else:
        return None
    files = []
    for each in sorted(found):
        parts = each.relative_to(root).parts
        # Spark and its kin leave marks and logs, such as _SUCCESS, beside the data.
        if each.is_file() and each.stat().st_size and not any(part[0] in "._" and "=" not in part for part in parts):
            files.append(File(each, tuple(_key(part) for part in parts[:-1] if "=" in part)))
    if not files:
        raise CliquewiseError(f"There is no table file in {path}.")
    return files


def bytes_to_read_whole(path: Path) -> int:
    """An estimate; 0 for a format that cannot be read in any other way."""
    with _reading(path):
        kind, zipped = streamed_format(path)
        if kind == "parquet":
            scan = _scan(path)
            return int(scan.select(pl.len()).collect().item() * len(scan.collect_schema()) * _BYTES_A_CELL)
        return path.stat().st_size * _BYTES_A_CHARACTER * (_GZIP_RATIO if zipped else 1) if kind else 0


def file_chunks(file: File, options: ReadOptions, cells: int) -> Iterator[Table]:
    """At least one table, of about `cells` cells at most.

    A text file leaves its separator and header in `options` for the next, which may be too short to show them.
    """
    path = file.path
    with _reading(path, options.get("encoding", "utf-8")):
        kind, zipped = streamed_format(path)
        if kind is None or "sheet" in options:
            tables: Iterator[Table] = iter([open_table(path, options, None)])
        else:
            tables = _parquet_chunks(path, cells) if kind == "parquet" else _text_chunks(path, zipped, options, cells)
        for table in tables:
            yield _with_keys(table, [(name, value) for name, value in file.keys if name not in table.names])


def _with_keys(table: Table, keys: Sequence[tuple[str, object]]) -> Table:
    if not keys:
        return table
    frame = table.native
    for name, value in keys:
        cells = pl.Series(name, [value]).new_from_index(0, table.rows)
        frame = frame.with_columns(cells) if table.library == "polars" else frame.append_column(name, cells.to_arrow())
    return replace(table, native=frame, names=(*table.names, *dict(keys)))


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _parquet_chunks(path: Path, cells: int) -> Iterator[Table]:
    scan = _scan(path)
    schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
    size = max(1, cells // max(len(schema), 1))
    if rows and pl.Categorical in schema.dtypes() and "pandas" in pl.read_parquet_metadata(path):
        parquet = require("pyarrow.parquet", "The order of pandas categories in a large file", "pyarrow")
        frames = parquet.ParquetFile(path).iter_batches(size)
    else:
        frames = (scan.slice(start, size).collect() for start in range(0, max(rows, 1), size))
    return (open_table(frame, {}, None) for frame in frames)


def _whole_rows(block: str, separator: str) -> int:
    """The length of the block up to its last line end that is outside quotes."""
    if '"' not in block:
        return len(block)
    cell = _CELL.replace("MARK", mark := f"\\x{ord(separator):02x}")
    rows = pl.Series([block]).str.extract_all(rf"\A(?:{cell}(?:{mark}{cell})*[\r\n])*")
    return int(rows.list.first().str.len_chars().item())


def _text_chunks(path: Path, zipped: bool, options: ReadOptions, cells: int) -> Iterator[Table]:
    encoding, source = options.get("encoding", "utf-8"), str(path)
    opener = gzip.open if zipped else open
    with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as text:
        head = [text.readline() for _ in range(options.get("skip", 0))] + text.readlines(_HEAD_CHARACTERS)
        grid = find_grid("".join(head).encode(), source, options, None)
        options.update({"separator": grid.separator, "header": grid.header is not None})
        text.seek(0)
        start = (grid.body_line or len(head) + 1) - 1
        for _ in range(start):
            text.readline()
        del head

        def frames(line: int) -> Iterator[pl.DataFrame]:
            block = ""
            while more := text.read(2 * cells) + text.readline():
                block += more
                # A quote that is never closed must not make one block of the rest of the file.
                stop = _whole_rows(block, grid.separator) if len(block) - len(more) < _LONGEST_ROW else len(block)
                content, block = block[:stop].encode(), block[stop:]
                yield read_rows(content, grid, source, 0, line)
                line += content.count(b"\r" if grid.bare_returns else b"\n")
            yield read_rows(block.encode(), grid, source, 0, line)

        names = _names(grid.header, len(grid.first.cells))
        tidy = (
            without_rows(frame, empty_rows(frame)).rename(dict(zip(frame.columns, names))) for frame in frames(start)
        )
        filled, captions = (frame for frame in tidy if frame.height), grid.captions
        first = next(filled, pl.DataFrame(schema=dict.fromkeys(names, pl.String)))
        for frame, following in pairwise(chain([first], filled, [None])):
            assert frame is not None
            frame, captions = frame.slice(captions), max(captions - frame.height, 0)
            frame = without_headers(frame, source) if grid.header else frame
            frame = without_total(frame, source) if following is None else frame
            yield Table(frame, "polars", names, untyped=True, named=grid.header is not None, all_text=True)


def _names(header: list[str] | None, width: int) -> tuple[str, ...]:
    if header is None:
        return tuple(f"x{position}" for position in range(width))
    return column_names([name or unused_name(unnamed(position), header) for position, name in enumerate(header)])
