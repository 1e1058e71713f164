"""A database column read as text, as a number or as a moment, with NULL wherever a cell is not one."""

from sqlglot import exp

from cliquewise.tables.databases.syntax import (
    CALENDAR,
    MOMENTS,
    NUMERIC,
    Node,
    call,
    case,
    cast,
    epoch,
    key,
    literal,
    not_nan,
    whole,
)

# Short enough that no number which matches can overflow a double, which PostgreSQL would make an error.
_NUMBER = "^[+-]?([0-9]{1,99}[.]?[0-9]{0,99}|[.][0-9]{1,99})([eE][+-]?[0-9]{1,2})?$"
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,30})?)?"
# Only days that the calendar has, and zones that PostgreSQL knows: it would make any other an error.
_YEAR = "([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_DAY = "((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_BY_FOUR = "(0[48]|[2468][048]|[13579][26])"
_DATE = f"({_YEAR}-{_DAY}|([0-9]{{2}}{_BY_FOUR}|{_BY_FOUR}00)-02-29)"
_ZONE = "(Z|[+-](0[0-9]|1[0-5])(:[0-5][0-9])?)"
_PATTERNS = {
    "TIME": f"^{_CLOCK}$",
    "TIMESTAMP": f"^{_DATE}([ T]{_CLOCK})?$",
    "TIMESTAMPTZ": f"^{_DATE}[ T]{_CLOCK}{_ZONE}$",
}


def _text(text: str) -> Node:
    return exp.Literal.string(text)


def as_text(column: Node, dialect: str) -> Node:
    return key(call("COALESCE", call("TRIM", cast(column, "TEXT")), _text("")), "text", dialect)


def _matches(text: Node, pattern: str) -> Node:
    return exp.RegexpLike(this=text.copy(), expression=_text(pattern))


def _converted(text: Node, to: str, dialect: str) -> Node:
    converted = cast(text.copy(), to)
    return exp.TryCast(**converted.args) if dialect == "duckdb" else converted


def _number_in(text: Node, dialect: str, comma_decimals: bool) -> Node:
    # SQLite turns text into a number, to compare it with one, only if all of it is a number.
    test = cast(text.copy(), "DOUBLE").eq(text) if dialect == "sqlite" else _matches(text, _NUMBER)
    if comma_decimals:  # 1.200 may be a thousand and more
        test = exp.and_(test, exp.not_(text.like(_text("%.___"))))
    return case([(test, _converted(text, "DOUBLE", dialect))])


def as_number(column: Node, kind: str, dialect: str, comma_decimals: bool) -> Node:
    if kind == "integer":
        return column
    if kind == "long":
        return not_nan(column, dialect)
    if kind in NUMERIC:
        return call("NULLIF", key(column, kind, dialect), literal(float("nan"), dialect))
    written = _number_in(call("TRIM", cast(column.copy(), "TEXT")), dialect, comma_decimals)
    if kind == "any":
        return case([(call("TYPEOF", column.copy()).isin(_text("integer"), _text("real")), column)], written)
    return written


def _sqlite_seconds(text: Node, clock_only: bool) -> Node:
    digit = "[0-9]"
    start = f"{digit * 2}:*" if clock_only else f"{digit * 4}-*"  # or a number would be read as a Julian day
    moment = exp.DPipe(this=_text("1970-01-01 "), expression=text.copy()) if clock_only else text
    seconds, precise, rounded = (cast(call("STRFTIME", _text(f"%{form}"), moment.copy()), "DOUBLE") for form in "sfS")
    valid: Node = exp.Glob(this=text.copy(), expression=_text(start))
    if not clock_only:  # or February 30 would be read as a day in March
        day = call("SUBSTR", text.copy(), whole(1), whole(10))
        valid = exp.and_(valid, call("DATE", day, _text("+0 days")).eq(day))
    return case([(valid, seconds + (precise - rounded))])


def as_seconds(column: Node, kind: str, dialect: str, wanted: str) -> Node:
    """Text must be in the order year-month-day. `wanted` is the kind of the variable's bins."""
    if kind in MOMENTS:
        fits = kind == wanted or (kind in CALENDAR and wanted in CALENDAR)
        return key(column, kind, dialect) if fits else cast(exp.Null(), "DOUBLE")
    if wanted == "duration":
        return as_number(column, kind, dialect, False)
    text = call("TRIM", cast(column, "TEXT"))
    if dialect == "sqlite":
        return _sqlite_seconds(text, wanted == "time")
    types = ["TIME"] if wanted == "time" else ["TIMESTAMP", "TIMESTAMPTZ"]
    return case((_matches(text, _PATTERNS[to]), epoch(_converted(text, to, dialect))) for to in types)
