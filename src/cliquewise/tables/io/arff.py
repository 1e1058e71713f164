"""Read and write Weka's ARFF: dense or sparse, with declared levels, date formats and the weights of rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError
from cliquewise.model.spelling import as_text
from cliquewise.tables.io.content import Content
from cliquewise.tables.io.layout import Request
from cliquewise.tables.sparse.table import MOST_CELLS_AS_CODES, SparseTable
from cliquewise.tables.table import Table, column_names, named_table

# Commas and white space alike part the words of a line. A quoted word keeps its quotes here, so that '?' is no gap.
_WORD = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[{}]|%.*|[^\0- ,{}%'"]+|['"]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_ESCAPING = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\", "'": r"\'", '"': r"\"", "%": r"\%"})
_NUMERIC = ("numeric", "real", "integer")
# Java's letters for the parts of a date. Of those that a run starts with, the longest counts.
_DATE_PARTS = {
    **{"yyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"},
    **{"Z": "%z", "X": "%z", "z": "%Z"},
}
_DATE_PIECE = re.compile(r"'([^']*)'|([a-zA-Z])\2*|%")


def _unquoted(word: str) -> str:
    def plain(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) == 5:
            return chr(int(code[1:], 16))
        return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPED.get(code, code)

    return _ESCAPE.sub(plain, word[1:-1]) if word[0] in "'\"" else word


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w.+\-:<>=/()]+", text) else f"'{text.translate(_ESCAPING)}'"


def _date_format(java: str) -> str:
    def piece(match: re.Match[str]) -> str:
        if not match[2]:
            return (match[0] if match[1] is None else match[1] or "'").replace("%", "%%")
        if part := next((part for letters, part in _DATE_PARTS.items() if match[0].startswith(letters)), None):
            return part
        raise ValueError(f"{match[0]!r} in a date's format is not supported")

    return _DATE_PIECE.sub(piece, java)


@dataclass
class _Attribute:
    name: str
    kind: str  # "numeric", "nominal", "string" or "date"
    levels: list[str] = field(default_factory=list)
    date_format: str | None = None
    cells: list[object] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # of the cells: a sparse row leaves most out
    _known: dict[str, object] = field(default_factory=lambda: {"?": None})

    @classmethod
    def declared(cls, words: list[str]) -> "_Attribute":
        name, kind = _unquoted(words[0]), words[1].lower()
        if kind == "{" and words[-1] == "}":
            return cls(name, "nominal", list(dict.fromkeys(_unquoted(word) for word in words[2:-1] if word != "?")))
        if kind == "date":
            return cls(name, kind, date_format=_date_format(_unquoted(words[2])) if words[2:] else None)
        if kind not in (*_NUMERIC, "string"):
            raise ValueError(f"{name!r} is of the type {words[1]!r}, which is no column of a table")
        return cls(name, "numeric" if kind in _NUMERIC else kind)

    def _value(self, text: str) -> object:
        if self.kind == "date":
            moment = datetime.strptime(text, self.date_format) if self.date_format else datetime.fromisoformat(text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        if self.kind == "nominal" and text not in self.levels:
            raise ValueError(f"{text!r} is not a declared level of {self.name!r}")
        return float(text) if self.kind == "numeric" else text

    def add(self, row: int, word: str) -> None:
        if word not in self._known:
            self._known[word] = self._value(_unquoted(word))
        self.cells.append(self._known[word])
        self.rows.append(row)

    def stored(self) -> pl.Series:
        """The value of a cell that a sparse row leaves out, and then the cells."""
        kinds: dict[str, tuple[object, pl.DataType]] = {
            "numeric": (0.0, pl.Float64()),
            "nominal": (next(iter(self.levels), None), pl.Enum(self.levels)),
            "string": (None, pl.String()),
            "date": (datetime(1970, 1, 1), pl.Datetime("us")),
        }
        return pl.Series([kinds[self.kind][0], *self.cells], dtype=kinds[self.kind][1])


def _add_row(attributes: list[_Attribute], row: int, words: list[str]) -> float:
    """Return the row's weight."""
    weighted = len(words) > 3 and words[-3] == "{" and words[-1] == "}"
    cells = words[:-3] if weighted else words
    if cells[0] == "{" and cells[-1] == "}" and not len(cells) % 2:
        positions = [int(word) for word in cells[1:-1:2]]
        if len(set(positions)) < len(positions) or not all(0 <= each < len(attributes) for each in positions):
            raise ValueError("a sparse row names a column twice, or one that is not declared")
        for position, word in zip(positions, cells[2::2]):
            attributes[position].add(row, word)
    elif len(cells) == len(attributes) and "{" not in cells:
        for attribute, word in zip(attributes, cells):
            attribute.add(row, word)
    else:
        raise ValueError(f"the row has {len(cells):,} values, and there are {len(attributes):,} attributes")
    return float(words[-2]) if weighted else 1.0


def _parse(content: Content) -> tuple[list[_Attribute], np.ndarray]:
    attributes: list[_Attribute] = []
    weights: list[float] | None = None  # until the data begins
    with content.text() as text:
        for number, line in enumerate(text, 1):
            words = [word for word in _WORD.findall(line) if word[0] != "%"]
            try:
                if not words or (weights is None and words[0].lower() == "@relation"):
                    continue
                if "'" in words or '"' in words:
                    raise ValueError("a quote is never closed")
                if weights is not None:
                    weights.append(_add_row(attributes, len(weights), words))
                elif words[0].lower() == "@attribute" and len(words) > 2:
                    attributes.append(_Attribute.declared(words[1:]))
                elif words[0].lower() == "@data":
                    weights = []
                else:
                    raise ValueError("expected @attribute with a name and a type, or @data")
            except ValueError as error:
                raise CliquewiseError(f"{content.source} is not valid ARFF at line {number:,}: {error}.") from error
    if weights is None:
        raise CliquewiseError(f"{content.source} is not valid ARFF: it has no @data.")
    return attributes, np.array(weights)


def read_arff(content: Content, request: Request) -> Iterator[Table]:
    attributes, weights = _parse(content)
    names, columns = column_names([each.name for each in attributes]), []
    for attribute in attributes:
        index = np.zeros(weights.size, np.int64)
        index[attribute.rows] = np.arange(1, len(attribute.rows) + 1)
        columns.append(attribute.stored().gather(index))
    frame = pl.DataFrame(dict(zip(names, columns)))
    yield named_table(frame, untyped=True, nominal=frozenset(names), weights=_unless_ones(weights))


def _unless_ones(weights: np.ndarray) -> np.ndarray | None:
    return None if (weights == 1).all() else weights


def read_sparse_arff(content: Content) -> SparseTable | None:
    """None unless it is large, and has only numbers and labels, most of them left out."""
    from scipy import sparse

    with content.text() as text:
        lines = (line.lstrip() for line in text)
        if not next((line for line in lines if line[:1] not in ("", "@", "%")), "").startswith("{"):
            return None
    attributes, weights = _parse(content)
    if len(attributes) * weights.size <= MOST_CELLS_AS_CODES or any(
        each.kind not in ("numeric", "nominal") for each in attributes
    ):
        return None
    values = [each.levels.index(cell) if isinstance(cell, str) else cell for each in attributes for cell in each.cells]
    rows = [row for each in attributes for row in each.rows]
    ends = np.cumsum([0, *(len(each.rows) for each in attributes)])
    matrix = sparse.csc_array((np.array(values, float), rows, ends), (weights.size, len(attributes))).tocsr()
    matrix.eliminate_zeros()
    levels = tuple(tuple(each.levels) or None for each in attributes)
    names = column_names([each.name for each in attributes])
    return SparseTable(matrix, names, "polars", _levels=levels if any(levels) else (), _weights=_unless_ones(weights))


def _written(series: pl.Series) -> tuple[str, list[str]]:
    """A column's type, and its words."""
    cells = [None if cell is None or cell != cell else as_text(cell) for cell in series.to_list()]
    levels = series.dtype.categories.to_list() if isinstance(series.dtype, pl.Enum) else sorted(filter(None, {*cells}))
    levels += [""] * ("" in cells and "" not in levels)
    nominal = f"{{{','.join(map(_quoted, levels))}}}" if levels and not series.dtype.is_temporal() else "STRING"
    words = {cell: "?" if cell is None else _quoted(cell) for cell in set(cells)}
    return "NUMERIC" if series.dtype.is_numeric() else nominal, [words[cell] for cell in cells]


def write_arff(frame: pl.DataFrame, path: Path) -> None:
    columns = [_written(series) for series in frame]
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("@RELATION table\n\n")
        for position, (name, (kind, _)) in enumerate(zip(frame.columns, columns)):
            file.write(f"@ATTRIBUTE {_quoted(name or f'x{position}')} {kind}\n")
        file.write("\n@DATA\n")
        file.writelines(f"{','.join(row)}\n" for row in zip(*(words for _, words in columns)))
