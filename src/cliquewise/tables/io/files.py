"""Read a file, or standard input, with the reader for its format: whole, or a chunk of rows at a time."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.files import PathLike
from cliquewise.tables.io.arff import read_arff
from cliquewise.tables.io.content import Content
from cliquewise.tables.io.delimited import read_delimited, undecodable
from cliquewise.tables.io.layout import ModelNames, Request
from cliquewise.tables.io.parquet import parquet_cells, read_parquet
from cliquewise.tables.io.statistical import read_statistical
from cliquewise.tables.io.workbook import read_workbook
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.table import Table

Reader = Callable[[Content, Request], Iterator[Table]]

# Standard input has no extension, so a format is also known by how it begins.
_FORMATS: tuple[tuple[Reader, str | None, bytes], ...] = (
    (read_workbook, None, rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
    (read_parquet, ".parquet", rb"PAR1\x15"),
    (read_arff, ".arff", rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*[\r\n])*@relation\s"),
    (partial(read_statistical, "read_dta"), ".dta", rb"<stata_dta>"),
    (partial(read_statistical, "read_sav"), ".sav", rb"\$FL[23]@"),
    (partial(read_statistical, "read_por"), ".por", rb"(?s).{40}ASCII SPSS PORT FILE"),
    (partial(read_statistical, "read_sas7bdat"), ".sas7bdat", rb"\0{12}\xc2\xea\x81\x60"),
    (partial(read_statistical, "read_xport"), ".xpt", rb"HEADER RECORD\*{7}LIB"),
)
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0e-\x19]")
# What reading a whole file takes in memory. A text cell of two bytes becomes sixteen.
_BYTES_A_CELL, _BYTES_A_CHARACTER, _GZIP_RATIO = 24, 12, 12


def _reader(content: Content) -> Reader:
    extension = Path(content.source.lower().removesuffix(".gz")).suffix
    text = content.head.decode(content.encoding, "ignore")
    for reader, known, start in _FORMATS:
        if extension == known or re.match(start, content.head) or re.match(start, text.encode()):
            return reader
    return read_delimited


def _is_binary(content: Content) -> bool:
    text = content.head.decode(content.encoding, "ignore")[:4096]
    return len(_CONTROL_CHARACTER.findall(text)) > min(8, len(text) / 4) or text.startswith("%PDF-")


@contextmanager
def opened(path: PathLike, options: ReadOptions) -> Iterator[Content]:
    source, encoding = "standard input" if path == "-" else str(path), options.get("encoding", "utf-8")
    try:
        yield Content.of(path, encoding)
    except UnicodeError:
        raise undecodable(source, encoding) from None
    except (OSError, EOFError, zlib.error) as error:
        raise CliquewiseError(f"Cannot read {source}: {getattr(error, 'strerror', None) or error}.") from error


def read_file(path: PathLike, options: ReadOptions, model_names: ModelNames, cells: int = 0) -> Iterator[Table]:
    """One table; or with `cells`, where the format allows it, one or more of about that size."""
    with opened(path, options) as content:
        reader = _reader(content)
        if reader is read_delimited and _is_binary(content):
            raise undecodable(content.source, content.encoding)
        if "sheet" in options and reader is not read_workbook:
            raise CliquewiseError(f"sheet picks a sheet of a workbook, and {content.source} is not one.")
        yield from reader(content, Request(content.source, options, model_names, cells))


def bytes_to_read_whole(path: Path) -> int:
    """An estimate; 0 for a format that cannot be read in any other way."""
    with opened(path, {}) as content:
        if (reader := _reader(content)) is read_parquet and not content.zipped:
            return parquet_cells(content) * _BYTES_A_CELL
        size = path.stat().st_size * (_GZIP_RATIO if content.zipped else 1)
        return size * _BYTES_A_CHARACTER if reader is read_delimited else 0
