"""Read CSV and its kin as text, cell for cell.

polars reads a regular file. The csv module reads the first rows, to find the table, and the whole of a file that polars
refuses or would misread: it is slower, but lenient about spaces and line ends, and knows the line of each row.
"""

import csv
import mmap
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from cliquewise.errors import CliquewiseError, notify
from cliquewise.tables.column import Origin
from cliquewise.tables.io.body import finish, without_rows
from cliquewise.tables.io.content import Content
from cliquewise.tables.io.layout import BASKET_ADVICE, SAMPLE_ROWS, Layout, Request, find_layout
from cliquewise.tables.limits import MAX_CELL_LENGTH, cell_too_long, check_width
from cliquewise.tables.table import Table

# On a tie the earlier one wins, because commas also stand in numbers and in prose.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"])"?\s*')
_FENCE = re.compile(r"^(?:`{3,}|~{3,})\w*[ \t]*(?=\r?$)", re.MULTILINE)
_SAMPLE_CHARACTERS = 2_000_000
_BLOCK_CELLS = 1_000_000
_FEWEST_NAMED_ROWS = 5
_LONGEST_ROW = 20 * MAX_CELL_LENGTH
_CELL = r' *(?:(?:"[^"]*")+(?:[^"MARK\r\n][^MARK\r\n]*)?|[^" MARK\r\n][^MARK\r\n]*)?'
_END = "\ufdd0\ufdd1"  # Unicode keeps these out of every text


@dataclass(frozen=True)
class _Record:
    line: int  # where it starts, from 1
    cells: list[str]

    @property
    def blank(self) -> bool:
        return len(self.cells) <= 1 and not "".join(self.cells).strip()


@dataclass(frozen=True)
class _Grid:
    """Where a file's table is, and how its lines are split."""

    separator: str
    first: _Record  # the header, or else the first row
    layout: Layout
    lines_above: int | None  # the rows; None if there are no rows
    bare_returns: bool
    origin: Origin


def undecodable(source: str, encoding: str) -> CliquewiseError:
    return CliquewiseError(
        f"{source} is not {encoding.upper()} text. Name its encoding with --encoding (encoding= in Python), "
        "such as cp1252 for a CSV file from Excel on Windows, or utf-16 for its 'Unicode Text'. If it is a binary "
        "file, save it as CSV, Parquet, a workbook, or a Stata, SPSS or SAS file."
    )


def read_delimited(content: Content, request: Request) -> Iterator[Table]:
    content = _unfenced(content)
    grid = _find_grid(content, request)
    if request.cells:  # the next file of a folder may be too short to show these
        request.options.update({"separator": grid.separator, "header": grid.layout.header is not None})
    if grid.lines_above is None or not request.cells:
        whole = b"" if grid.lines_above is None else content.utf8()
        frames = iter([_read_rows(whole, grid, content.source, grid.lines_above or 0)])
    else:
        frames = _read_chunks(content, grid, grid.lines_above, request.cells)
    tables = finish(frames, grid.layout, request, all_text=True)
    return (replace(table, origin=grid.origin) for table in tables)


def _unfenced(content: Content) -> Content:
    """A table that was copied with its Markdown fence."""
    if not _FENCE.match(content.head.decode(content.encoding, "ignore").lstrip("\ufeff \r\n")):
        return content
    with content.text() as text:
        return Content(content.source, _FENCE.sub("", text.read()).strip("\r\n").encode() + b"\n", "utf-8")


def _read_chunks(content: Content, grid: _Grid, line: int, cells: int) -> Iterator[pl.DataFrame]:
    with content.text() as text:
        for _ in range(line):
            text.readline()
        block = ""
        while more := text.read(2 * cells) + text.readline():
            block += more
            # A quote that is never closed must not make one block of the rest of the file.
            stop = _whole_rows(block, grid.separator) if len(block) - len(more) < _LONGEST_ROW else len(block)
            rows, block = block[:stop].encode(), block[stop:]
            yield _read_rows(rows, grid, content.source, 0, line)
            line += rows.count(b"\r" if grid.bare_returns else b"\n")
        yield _read_rows(block.encode(), grid, content.source, 0, line)


def _whole_rows(block: str, separator: str) -> int:
    """The length of the block up to its last line end that is outside quotes."""
    if '"' not in block:
        return len(block)
    cell = _CELL.replace("MARK", mark := f"\\x{ord(separator):02x}")
    rows = pl.Series([block]).str.extract_all(rf"\A(?:{cell}(?:{mark}{cell})*[\r\n])*")
    return int(rows.list.first().str.len_chars().item())


def _read_rows(utf8: Path | bytes, grid: _Grid, source: str, skip: int, lines_before: int = 0) -> pl.DataFrame:
    """The rows after `skip` lines of a file, or of a part of one that has `lines_before` it."""
    if utf8 and not grid.bare_returns:
        frame = _read_regular(utf8, grid.separator, skip, len(grid.first.cells))
        if frame is not None:
            return frame
    with Content(source, utf8, "utf-8").text() as text:
        records = _records(islice(text, skip, None), grid.separator, lines_before + skip, source)
        return _read_by_record(records, grid.first, source)


def _find_grid(content: Content, request: Request) -> _Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    source, options = request.source, request.options
    skip = options.get("skip", 0)
    with content.text() as text:
        head = list(_at_most(islice(text, skip, skip + SAMPLE_ROWS), _SAMPLE_CHARACTERS))
    separator = options.get("separator")
    if head and (declared := _SEPARATOR_LINE.fullmatch(head[0])):
        separator, skip, head = separator or declared[1], skip + 1, head[1:]
    if separator is None:
        separator = find_separator(head)

    with content.text() as text:
        records = _records(islice(text, skip, None), separator, skip, source)
        sample = [next(records, _Record(0, []))]
        check_width(len(sample[0].cells))
        sample += islice(records, max(10, min(SAMPLE_ROWS, 200_000 // (len(sample[0].cells) + 1))))
        if "separator" not in options:
            _refuse_requoted(sample, separator, source)
        layout = find_layout([[cell.strip() for cell in record.cells] for record in sample], request)
        first, body = sample[layout.top], sample[layout.body :]
        if layout.header and _has_row_names(first, body):
            notify(f"The header of {source} is one name short, so the first column was read as an index with no name.")
            first, layout = replace(first, cells=["", *first.cells]), replace(layout, header=["", *layout.header])
        width = len(first.cells)
        check_width(width)
        if width == 1 and "separator" not in options and body and min(spaced := _widths(head, " ")) == max(spaced) > 1:
            notify(f"{source} was read as one column. If spaces separate its cells, pass --separator ' '.")
    bare_returns = any(line.endswith("\r") for line in head)
    origin = Origin(separator == ",", _has_bare_na(head[first.line - 1 - skip :], separator))
    return _Grid(separator, first, layout, body[0].line - 1 if body else None, bare_returns, origin)


def _has_row_names(header: _Record, body: list[_Record]) -> bool:
    """R's write.table numbers the rows, and leaves no place for that in the header."""
    rows = [record.cells for record in body if not record.blank]
    if len(header.cells) < 2 or len(rows) < _FEWEST_NAMED_ROWS or {len(row) for row in rows} != {len(header.cells) + 1}:
        return False
    names = [row[0].strip() for row in rows]
    return names == [str(number + 1) for number in range(len(rows))] and any(row[-1].strip() for row in rows)


def _at_most(lines: Iterable[str], characters: int) -> Iterator[str]:
    for line in lines:
        yield line
        if (characters := characters - len(line)) < 0:
            return


def _split(lines: Iterable[str], separator: str) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(lines: Iterable[str], separator: str, skipped: int, source: str) -> Iterator[_Record]:
    # The csv module takes an unclosed quote to the end without a word; it then swallows the mark that we put there.
    reader = _split(chain(lines, [_END]), separator)
    line = skipped + 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith(_END):
                if cells != [_END]:
                    raise CliquewiseError(f"Line {line:,} of {source} opens a quote that is never closed.")
                return
            yield _Record(line, cells)
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise cell_too_long(f"Line {line:,} of {source} opens a quote that is never closed, or") from None


def _widths(lines: Iterable[str], separator: str) -> list[int]:
    try:
        return [len(cells) for cells in _split(lines, separator) if len(cells) > 1 or "".join(cells).strip()] or [1]
    except csv.Error:
        return [1]


def find_separator(head: list[str], ragged: bool = False) -> str:
    """The mark that splits the most of a file's first lines into the same number of cells.

    Where lines may be `ragged`, one that splits only some of them will do.
    """

    def merit(separator: str) -> tuple[float, bool, int]:
        widths = _widths(head, separator)
        width, rows = Counter(reversed(widths)).most_common(1)[0]
        if width > 1:
            return rows / len(widths), widths[0] > 1, 0
        return 0, widths[0] > 1, sum(each > 1 for each in widths) if ragged else 0

    best = max(_SEPARATORS, key=merit)
    return best if any(merit(best)) else ","


def _has_bare_na(head: list[str], separator: str) -> bool:
    """Whether the file quotes its words, as R does, all but NA."""
    text = "".join(head)
    unquoted = re.sub(r'"[^"]*"', "", text).replace(separator, "\n").splitlines()
    words = {cell.strip() for cell in unquoted if re.match(r" *[^\W\d]", cell)}
    return '"' in text and '"NA"' not in text and words <= {"NA", "TRUE", "FALSE", "NaN", "Inf"}


def _refuse_requoted(sample: list[_Record], separator: str, source: str) -> None:
    """A spreadsheet that opens a file with the wrong separator saves each line as one quoted cell."""
    records = [record for record in sample if not record.blank]
    alone = [record for record in records if len(record.cells) == 1]
    if len(records) < 2 or 2 * len(alone) < len(records):
        return
    for inner in _SEPARATORS:
        width = _widths([separator.join(records[0].cells)], inner)[0]
        hidden = [record for record in alone if _widths(record.cells, inner) == [width]]
        if width > 1 and 2 * len(hidden) >= len(records):
            raise CliquewiseError(
                f"Line {hidden[0].line} of {source} is one quoted cell that holds {width} columns. A spreadsheet "
                f"re-quotes a file like this when it opens it with the wrong separator and saves it. Use the original "
                f"file, or split the column at {inner!r} (Text to Columns) and save it again."
            )


def _read_regular(content: Path | bytes, separator: str, skip: int, width: int) -> pl.DataFrame | None:
    """The rows by polars, or None if the file is not of a form that it reads rightly."""
    if separator == " " or _has_space_before_quote(content, separator):
        return None
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        frame = pl.read_csv(content, has_header=False, separator=separator, skip_lines=skip, schema=schema, glob=False)
        if width == 1 or not frame.to_series(width - 1).has_nulls():
            return frame
        # polars pads a short row and a blank line with nulls, so each row that ends in one is held against its line.
        lines = pl.read_lines(content, glob=False).to_series()[skip:]
    except pl.exceptions.PolarsError:
        return None
    if len(lines) != frame.height:
        return None
    rows = frame.to_series(width - 1).is_null().arg_true()
    lines = lines.gather(rows)
    marks = lines.str.replace_all('"[^"]*"', "").str.count_matches(separator, literal=True)
    blank = (marks == 0) & (lines.str.strip_chars() == "")
    return without_rows(frame, rows.filter(blank)) if (blank | (marks == width - 1)).all() else None


def _has_space_before_quote(content: Path | bytes, separator: str) -> bool:
    """polars would keep such quotes as part of the cell."""
    if isinstance(content, Path):
        with content.open("rb") as file, closing(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)) as mapped:
            return _holds_spaced_quote(mapped, separator)
    return _holds_spaced_quote(content, separator)


def _holds_spaced_quote(content: bytes | mmap.mmap, separator: str) -> bool:
    if content.find(b'"') < 0:
        return False
    return re.search(b' "(?<=[%s\n ] ")' % re.escape(separator.encode()), content) is not None


def _read_by_record(records: Iterable[_Record], first: _Record, source: str) -> pl.DataFrame:
    width = len(first.cells)
    needed = width if width == 1 or first.cells[-1].strip() else width - 1  # a separator may end the header alone

    def rows() -> Iterator[list[str]]:
        for record in records:
            cells = record.cells
            if len(cells) == width:
                yield cells
            elif record.blank and width > 1:
                continue
            elif not "".join(cells).strip() or (len(cells) >= needed and not "".join(cells[width:]).strip()):
                yield [*cells, *[""] * width][:width]
            else:
                raise CliquewiseError(
                    f"Line {record.line:,} of {source} has {len(cells):,} cell{'s' * (len(cells) != 1)}, "
                    f"where line {first.line} has {width:,}. Mend that row: a cell that holds the separator needs "
                    "quotes. If the table starts lower or has another separator, pass --skip or --separator. "
                    + BASKET_ADVICE
                )

    schema = dict.fromkeys(map(str, range(width)), pl.String)
    blocks, remaining = [pl.DataFrame(schema=schema)], rows()
    while block := list(islice(remaining, _BLOCK_CELLS // width)):
        blocks.append(pl.DataFrame(block, schema=schema, orient="row"))
    return pl.concat(blocks).select(pl.all().replace("", None))
