"""Read Weka's ARFF, dense or sparse, with its declared levels."""

import re
from collections.abc import Iterator

import polars as pl

from cliquewise.errors import CliquewiseError
from cliquewise.tables.io.content import Content
from cliquewise.tables.io.layout import Request
from cliquewise.tables.table import Table, named_table

_ATTRIBUTE = r"""^([ \t]*@attribute)\s+('[^']*'|"[^"]*"|\S+)[ \t]+"""
# The parser knows no dates, and would cut the fraction off an "integer", which the format treats as any number.
_DATE = re.compile(_ATTRIBUTE + r"date\b.*$", re.IGNORECASE | re.MULTILINE)
_INTEGER = re.compile(_ATTRIBUTE + r"(?:integer|real|numeric)\b.*$", re.IGNORECASE | re.MULTILINE)
# It also wants exactly one space after a keyword.
_KEYWORD = re.compile(r"^[ \t]*(@attribute|@relation)[ \t]+", re.IGNORECASE | re.MULTILINE)


def read_arff(content: Content, request: Request) -> Iterator[Table]:
    import arff

    with content.text() as file:
        text, source = file.read(), content.source
    text = _KEYWORD.sub(r"\1 ", re.sub(r"\r\n?", "\n", text))
    text = _INTEGER.sub(r"\1 \2 numeric", _DATE.sub(r"\1 \2 string", text))
    try:
        parsed = arff.load(line.strip() for line in text.split("\n"))
    except (arff.ArffException, ValueError, IndexError) as error:
        raise CliquewiseError(f"{source} is not valid ARFF: {_reason(error)}") from error
    columns = {}
    for position, (name, kind) in enumerate(parsed["attributes"]):
        cells = [row[position] for row in parsed["data"]]
        if isinstance(kind, list):
            levels = [level for level in dict.fromkeys(kind) if level is not None]
            columns[name] = pl.Series(cells, dtype=pl.Enum(levels))
        else:
            columns[name] = pl.Series(cells, dtype=pl.String if kind == "STRING" else pl.Float64)
    yield named_table(pl.DataFrame(columns), untyped=True, nominal=frozenset(columns))


def _reason(error: Exception) -> str:
    try:
        return str(error)[:300]
    except (TypeError, ValueError):  # the parser's own message breaks on a row that holds a percent sign
        return f"bad data at line {getattr(error, 'line', '?')}."
