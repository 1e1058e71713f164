"""Open a file, or standard input, with the reader for its format."""

import gzip
import io
import re
import sys
import zlib
from pathlib import Path

import polars as pl

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.runtime.files import PathLike, read_bytes
from cliquewise.tables.io.arff import read_arff
from cliquewise.tables.io.delimited import read_delimited, undecodable
from cliquewise.tables.io.layout import FileTable, ModelNames
from cliquewise.tables.io.workbook import read_workbook
from cliquewise.tables.options import ReadOptions

# Standard input has no extension, so a format is known by how it begins.
_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*[\r\n])*@relation\s", re.IGNORECASE)
_HEAD_BYTES = 65_536


def streamed_format(file: Path) -> tuple[str | None, bool]:
    """The format, "parquet" or "text", if the file can be read in parts; and whether it is gzipped."""
    zipped, suffixes = _head(file).startswith(_GZIP), Path(file.name.lower()).suffixes[-2:]
    with gzip.open(file) if zipped else file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if head.startswith(_PARQUET) or suffixes[-1:] == [".parquet"]:
        return None if zipped else "parquet", zipped
    return None if head.startswith(_WORKBOOKS) or ".arff" in suffixes or _ARFF.match(head) else "text", zipped


def read_file(path: PathLike, options: ReadOptions, model_names: ModelNames) -> FileTable:
    source = "standard input" if path == "-" else str(path)
    try:
        return _read(_content(path), source, options, model_names)
    except (OSError, EOFError, zlib.error) as error:
        raise CliquewiseError(f"Cannot read {source}: {getattr(error, 'strerror', None) or error}.") from error


def _content(path: PathLike) -> Path | bytes:
    """A plain file stays on disk; a pipe can be read only once."""
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise CliquewiseError("Nothing is piped to standard input. Name a file in place of '-'.")
        return sys.stdin.buffer.read()
    if len(str(path)) > 4096 or "\0" in str(path):
        raise CliquewiseError(f"Expected the path of a table, not {str(path)[:60]!r}.")
    file = Path(path).expanduser()
    return file.resolve() if file.is_file() else read_bytes(path)


def _whole(content: Path | bytes) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def _head(content: Path | bytes) -> bytes:
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
        return stream.read(_HEAD_BYTES)


def _read(content: Path | bytes, source: str, options: ReadOptions, model_names: ModelNames) -> FileTable:
    if _head(content).startswith(_GZIP):
        content = gzip.decompress(_whole(content))
    suffixes = Path(source.lower()).suffixes[-2:]
    if _head(content).startswith(_WORKBOOKS):
        return read_workbook(_whole(content), source, options, model_names)
    if "sheet" in options:
        raise CliquewiseError(f"sheet picks a sheet of a workbook, and {source} is not one.")
    if _head(content).startswith(_PARQUET) or suffixes[-1:] == [".parquet"]:
        return _read_parquet(content, source)
    encoding = options.get("encoding", "utf-8")
    try:
        if encoding != "utf-8":
            content = _whole(content).decode(encoding).encode()
        if ".arff" in suffixes or _ARFF.match(_head(content)):
            return read_arff(_whole(content).decode("utf-8-sig"), source)
    except UnicodeError:
        raise undecodable(source, encoding) from None
    return read_delimited(content, source, options, model_names)


def _read_parquet(content: Path | bytes, source: str) -> FileTable:
    try:
        frame = pl.read_parquet(content, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise CliquewiseError(f"{source} is not a whole Parquet file: {str(error).splitlines()[0]}") from error
    if pl.Categorical in frame.dtypes and "pandas" in pl.read_parquet_metadata(content):
        frame = _with_declared_levels(frame, content, source)
    return FileTable(frame, untyped=False)


def _with_declared_levels(frame: pl.DataFrame, content: Path | bytes, source: str) -> pl.DataFrame:
    """pandas saves the order of its categories, and the unused ones, where only pyarrow reads them."""
    names = [name for name, dtype in frame.schema.items() if dtype == pl.Categorical]
    try:
        from pyarrow import parquet
    except ImportError:
        notify(f"The categories of {listing(names)} in {source} were sorted. Install pyarrow to keep their order.")
        return frame
    table = parquet.ParquetFile(content if isinstance(content, Path) else io.BytesIO(content)).read(names)
    levels = {name: table[name].combine_chunks().dictionary.to_pylist() for name in names}
    return frame.with_columns(frame[name].cast(pl.String).cast(pl.Enum(levels[name])) for name in names)
