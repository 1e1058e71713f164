"""The options that say how a table is read and how its columns are treated."""

import codecs
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, cast, get_args

from cliquewise.errors import CliquewiseError, not_found
from cliquewise.model.spelling import GAP_SPELLINGS, as_text, composed
from cliquewise.tables.limits import MAX_STATES

AUTO = "auto"
FILE_OPTIONS = ("encoding", "separator", "header", "skip", "sheet")
GapMeaning = Literal["auto", "unknown", "state"]
ColumnType = Literal["label", "text", "number", "date", "ordered"]


class ReadOptions(TypedDict, total=False):
    encoding: str  # of a text file; UTF-8 by default
    separator: str  # one character, or "tab"
    header: bool  # whether the first row holds the names
    skip: int  # lines above the table
    sheet: str | int  # a name, or a position from 0
    na: Sequence[str | float] | Mapping[str, Any]  # what marks a gap besides an empty cell; by column, in addition
    decimal: Literal[".", ","]
    dayfirst: bool  # whether 01/02/2024 is in February


class SurveyOptions(ReadOptions, total=False):
    survey_weights: Any  # the name of a column of sampling weights, or one a row. Their scale means nothing
    strata: Any  # the name of a column, or one label a row
    clusters: Any  # the same; a label counts within its stratum


class TableOptions(SurveyOptions, total=False):
    weights: Any  # the name of a column of counts or probabilities, or one weight a row
    missing: GapMeaning | Mapping[str, GapMeaning]
    multiple: Mapping[str, str]  # the columns whose cells hold several answers, each with its separator
    columns: Sequence[str]  # use these only
    exclude: Sequence[str]
    types: ColumnType | Sequence[str] | Mapping[str, ColumnType | Sequence[str]]  # a list has the labels in order
    bins: int | str | Mapping[str, int | str | Sequence[Any]]  # a count or "auto"; for each column, also edges
    binning: Literal["count", "width"]
    min_count: int  # text labels with fewer rows are pooled
    merge_case: bool  # whether YES and yes are one label
    latest_year: int  # that a year of two digits can stand for


# The options that say how rows count, and what the column that each names is reported as.
ROW_ROLES = {
    "weights": "the weights of the rows",
    "survey_weights": "the survey's weights",
    "strata": "the survey's strata",
    "clusters": "the survey's clusters",
}


def role_columns(options: Mapping[str, Any]) -> dict[str, str]:
    """The columns that those options name, each with its option."""
    return {options[role]: role for role in ROW_ROLES if isinstance(options.get(role), str)}


def is_survey(options: Mapping[str, Any]) -> bool:
    return any(options.get(role) is not None for role in ROW_ROLES if role != "weights")


def gap_marks(options: Mapping[str, Any], column: str) -> tuple[str, ...] | None:
    """None where the usual ones apply."""
    na = options.get("na")
    if isinstance(na, Mapping):
        return (*GAP_SPELLINGS, *map(str, na[column])) if column in na else None
    return None if na is None else tuple(map(str, na))


def reading_of(options: Mapping[str, Any]) -> ReadOptions:
    return cast(ReadOptions, {name: value for name, value in options.items() if name in ReadOptions.__annotations__})


def check_read_options(options: Mapping[str, Any]) -> ReadOptions:
    return cast(ReadOptions, _checked(options, ReadOptions.__annotations__))


def check_survey_options(options: Mapping[str, Any]) -> SurveyOptions:
    return cast(SurveyOptions, _checked(options, SurveyOptions.__annotations__))


def check_table_options(options: Mapping[str, Any]) -> TableOptions:
    return cast(TableOptions, _checked(options, TableOptions.__annotations__))


def check_option_names(options: Iterable[str], function: Callable[..., Any]) -> None:
    """A mistyped keyword lands among a function's table options, and may have meant one of its own."""
    known = [*(function.__kwdefaults__ or ()), *TableOptions.__annotations__]
    for name in options:
        if name not in known:
            raise not_found("There is no option", name, known)


def _checked(options: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """The options that are set, each in its one usual form. None counts as not set."""
    for name in options:
        if name not in known:
            raise not_found("There is no option", name, known)
    return {name: _checked_value(name, value) for name, value in options.items() if value is not None}


def _checked_value(name: str, value: Any) -> Any:
    match name:
        case "encoding":
            try:
                "".encode(value)
                return codecs.lookup(value).name
            except (LookupError, TypeError, ValueError):
                raise _bad(name, "the name of a text encoding, such as 'cp1252' or 'utf-16'", value) from None
        case "separator":
            mark = "\t" if value in ("tab", "\\t") else value
            if not (isinstance(mark, str) and len(mark) == 1 and mark.isascii() and mark not in '"\r\n'):
                raise _bad(name, "one ASCII character such as ';', or 'tab'", value)
            return mark
        case "header" | "dayfirst" | "merge_case" if not isinstance(value, bool):
            raise _bad(name, "True or False", value)
        case "skip" | "min_count":
            return _whole(name, value, 0, 10**9)
        case "latest_year":
            return _whole(name, value, 1100, 9999)
        case "sheet" if not isinstance(value, str):
            return _whole(name, value, 0, 10**9)
        case "na" | "missing" if isinstance(value, Mapping):
            return {str(column): _checked_value(name, each) for column, each in value.items()}
        case "multiple" if not (
            isinstance(value, Mapping) and all(isinstance(each, str) and each for each in value.values())
        ):
            raise _bad(name, "a separator for each column, as in {'travel': ';'}", value)
        case "multiple":
            return {str(column): separator for column, separator in value.items()}
        case "na":
            return tuple(as_text(item).strip() for item in _several(name, value))
        case "columns" | "exclude":
            return tuple(str(item) for item in _several(name, value))
        case "decimal":
            return _choice(name, value, (".", ","))
        case "missing":
            return _choice(name, value, get_args(GapMeaning))
        case "binning":
            return _choice(name, value, ("count", "width"))
        case "types" if isinstance(value, Mapping):
            return {str(column): _type_or_scale(kind) for column, kind in value.items()}
        case "types":
            return _type_or_scale(value)
        case "bins" if isinstance(value, Mapping):
            return {str(column): _count_or_edges(column, rule) for column, rule in value.items()}
        case "bins" if isinstance(value, str) and value == AUTO:
            return value
        case "bins" if not isinstance(value, Real):
            raise _bad(name, "a count, 'auto', or a count or edges for each column, as in {'age': [18, 65]}", value)
        case "bins":
            return _whole(name, value, 2, MAX_STATES)
    return value


def _bad(name: str, wanted: str, value: object) -> CliquewiseError:
    return CliquewiseError(f"{name} must be {wanted}, not {value!r:.80}.")


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise _bad(name, f"a whole number from {least} to {most:,}", value)
    return int(value)


def _choice(name: str, value: object, choices: Sequence[str]) -> object:
    if not isinstance(value, str) or value not in choices:
        raise not_found(f"{name} cannot be", value, choices)
    return value


def _several(name: str, value: Any) -> list[Any]:
    if isinstance(value, str | Real):
        return [value]
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise _bad(name, "a list", value)
    return list(value)


def _type_or_scale(kind: Any) -> object:
    if not isinstance(kind, list | tuple):
        return _choice("type", kind, get_args(ColumnType))
    scale = tuple(composed(as_text(label)) for label in kind)
    if not 2 <= len(set(scale)) == len(scale):
        raise _bad("The order of a column", "two labels or more, all different", kind)
    return scale


def _count_or_edges(column: object, rule: Any) -> int | str | tuple[Any, ...]:
    name = f"bins for {column!r}"
    if isinstance(rule, str | Real):
        return AUTO if rule == AUTO else _whole(name, rule, 2, MAX_STATES)
    edges = tuple(_several(name, rule))
    if not 1 <= len(edges) < MAX_STATES:
        raise _bad(name, f"a count, or from 1 to {MAX_STATES - 1:,} edges", rule)
    return edges
