"""The flags of every command that reads a table."""

import csv
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from cyclopts import Group, Parameter

from cliquewise.errors import CliquewiseError

if TYPE_CHECKING:
    from cliquewise.tables.options import ReadOptions, TableOptions

_READING = Group("Reading the table", sort_key=10)
_COLUMNS = Group("Treating the columns", sort_key=11)

_Read = Parameter(group=_READING, show_default=False, negative_iterable=(), negative_none=())
_Survey = Parameter(group=Group("A survey's design", sort_key=12), show_default=False, negative_none=())
_Treat = Parameter(group=_COLUMNS, show_default=False, negative_iterable=(), negative_none=())


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ReadFlags:
    encoding: Annotated[str | None, _Read] = None
    """The encoding of a text file, such as cp1252 or utf-16. UTF-8 by default."""
    separator: Annotated[str | None, _Read] = None
    """The character between cells, or "tab". By default a comma, semicolon, tab or bar, whichever the file has."""
    header: Annotated[bool | None, _Read, Parameter(negative="--no-header")] = None
    """Whether the first row holds the names of the columns. By default its cells decide."""
    skip: Annotated[int | None, _Read] = None
    """The number of lines above the table. By default a title is found and skipped."""
    sheet: Annotated[str | None, _Read] = None
    """The name of the sheet to read from a workbook. The first by default."""
    na: Annotated[list[str] | None, _Read, Parameter(allow_leading_hyphen=True)] = None
    """What marks a gap besides an empty cell, in place of NA, NULL, ? and their like. Repeat it, or use commas.
    NAME=MARK adds one for a single column."""
    decimal: Annotated[Literal[".", ","] | None, _Read, Parameter(show_choices=False)] = None
    """The decimal mark, a point or a comma, where 1,234 could be read either way."""
    dayfirst: Annotated[bool | None, _Read, Parameter(negative="--no-dayfirst")] = None
    """Whether 01/02/2024 is the first of February."""

    def options(self) -> "ReadOptions":
        """The options that were set."""
        options = {item.name: value for item in fields(self) if (value := getattr(self, item.name)) is not None}
        marks = [text.partition("=") for text in options.get("na", ())]
        for name in options.keys() & {"na", "columns", "exclude"}:
            options[name] = [part for text in options[name] for part in _split(text)]
        if marks and all(column and listed for column, _, listed in marks):
            options["na"] = {
                name: [part for column, _, listed in marks if column == name for part in _split(listed)]
                for name, *_ in marks
            }
        elif any(column and listed for column, _, listed in marks):
            raise CliquewiseError("Give --na for all columns, or as NAME=... for each, but not both.")
        return cast("ReadOptions", options)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SurveyFlags(ReadFlags):
    survey_weights: Annotated[str | None, _Survey] = None
    """The column of a survey's sampling weights."""
    strata: Annotated[str | None, _Survey] = None
    """The column of a survey's strata."""
    clusters: Annotated[str | None, _Survey] = None
    """The column of a survey's clusters, or primary sampling units."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TableFlags(SurveyFlags):
    weights: Annotated[str | None, _Treat] = None
    """The column that holds each row's count or probability."""
    missing: Annotated[list[str] | None, _Treat] = None
    """What a gap means, for all columns or as NAME=...: unknown, or a state of its own. The default is auto: a gap that
    another column explains means that the question does not apply, and any other is unknown."""
    multiple: Annotated[list[str] | None, _Treat] = None
    """NAME=SEPARATOR, for a column whose cells hold several answers."""
    columns: Annotated[list[str] | None, _Treat] = None
    """Use only these columns. Repeat it, or use commas."""
    exclude: Annotated[list[str] | None, _Treat] = None
    """Leave these columns out. Repeat it, or use commas."""
    types: Annotated[list[str] | None, _Treat, Parameter(name="--type")] = None
    """NAME=TYPE, or one TYPE for every column: label (keep every value), text, number, date or ordered; or the
    labels from low to high, with commas between them."""
    bins: Annotated[list[str] | None, _Treat] = None
    """A count for every binned column, which is 5 by default; auto, for as many as the rows bear; NAME=COUNT; or
    NAME=EDGE,EDGE,... (one edge: 18,)."""
    binning: Annotated[Literal["count", "width"] | None, _Treat] = None
    """Whether bins hold equal counts, which is the default, or have equal widths."""
    min_count: Annotated[int | None, _Treat] = None
    """Pool the text labels that have fewer rows than this. 0 pools none."""
    merge_case: Annotated[bool | None, _Treat, Parameter(negative="--no-merge-case")] = None
    """Whether labels that differ only in case are one. By default only a stray spelling is merged."""
    latest_year: Annotated[int | None, _Treat] = None
    """The latest year that two digits can stand for: with 1999, 47 is 1947. By default a column's range decides."""

    def options(self) -> "TableOptions":
        options = cast(dict[str, Any], super().options())
        for name in options.keys() & {"missing", "multiple"}:
            options[name] = _for_columns(f"--{name}", options[name])
        if self.types:
            kinds = _for_columns("--type", self.types)
            options["types"] = _type(kinds) if isinstance(kinds, str) else {name: _type(kinds[name]) for name in kinds}
        if self.bins:
            rules = _for_columns("--bins", self.bins)
            options["bins"] = _bins(rules) if isinstance(rules, str) else {name: _bins(rules[name]) for name in rules}
        return cast("TableOptions", options)


def _split(text: str) -> list[str]:
    """Items between commas. One that holds a comma goes in double quotes."""
    return [part.strip() for part in next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])]


def _for_columns(flag: str, texts: list[str]) -> str | dict[str, str]:
    """One setting for all columns, or NAME=SETTING for some."""
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    if not all("=" in text for text in texts):
        raise CliquewiseError(f"Give {flag} once for all columns, or as NAME=... for each, but not both.")
    return {name.strip(): setting.strip() for name, _, setting in (text.rpartition("=") for text in texts)}


def _type(text: str) -> str | list[str]:
    return _split(text) if "," in text else text


def _bins(text: str) -> int | str | list[str]:
    return int(text) if text.isdecimal() else text if text == "auto" else [edge for edge in _split(text) if edge]
