"""Users' names and values as pieces of SQL, and the few other pieces that every statement is made of."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from cliquewise.errors import CliquewiseError

Node = Any  # a sqlglot expression

# What a column holds. "instant" is a timestamp with a time zone, "rounded" is single precision, "long" is decimals
# that are all whole and too long for a double, and "any" is every column of SQLite.
CALENDAR = ("date", "datetime", "instant")
MOMENTS = (*CALENDAR, "time", "duration")
NUMERIC = ("integer", "long", "number", "rounded", "decimal", "money")
WHOLE = ("integer", "long", "boolean", "other")
REAL = ("number", "rounded", "decimal", "money", *MOMENTS)

SELECTS_A_UNION = 400  # SQLite allows 500

_ENDS_OF_TIME = {"-infinity": -62_135_596_800, "infinity": 253_402_300_799}  # the seconds of the years 1 to 9999
_NAME_BYTES = 63  # in PostgreSQL
_TERMS_A_SUM = 50
_BRANCHES = 8  # SQLite's parser allows little nesting, so a search tree is wide and shallow
_UNPORTABLE = re.compile("([\\\\\0-\x1f\x7f-\x9f])")  # settings and clients differ on what these mean inside quotes


def name(text: str) -> Node:
    if "\0" in text or not text:
        raise CliquewiseError(f"{text!r} cannot be a name in a database.")
    return exp.Identifier(this=text, quoted=True)


def kept_name(text: str, dialect: str) -> str:
    """PostgreSQL cuts a long name short without an error."""
    return text.encode()[:_NAME_BYTES].decode(errors="ignore") if dialect == "postgres" else text


def compared_name(text: str, dialect: str) -> bytes:
    """Names for which this is the same are one name to the database. Two of the three ignore the case of A to Z."""
    return kept_name(text, dialect).encode() if dialect == "postgres" else text.encode().lower()


def our_column(column: str, table: str | None = None) -> Node:
    """A column whose name is ours."""
    return exp.Column(this=exp.Identifier(this=column), table=table and exp.Identifier(this=table))


def named(value: Node, alias: str) -> Node:
    return exp.Alias(this=value, alias=exp.Identifier(this=alias))


def whole(number: int) -> Node:
    return exp.Literal(this=str(int(number)), is_string=False)


def real(number: float) -> Node:
    """SQLite may read it one bit off, and only if it is finite. `literal` is exact."""
    return cast(exp.Literal.string(repr(number)), "DOUBLE")


def cast(value: Node, to: str) -> Node:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type[to]))


def call(function: str, *arguments: Node) -> Node:
    """A function that sqlglot must not translate."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def chained(operator: type, parts: Iterable[Node]) -> Node:
    return reduce(lambda left, right: operator(this=left, expression=right), parts)


def balanced_sum(terms: Sequence[Node]) -> Node:
    """SQLite and DuckDB allow an expression a depth of 1,000."""
    if len(terms) <= _TERMS_A_SUM:
        return chained(exp.Add, terms or [whole(0)])
    starts = range(0, len(terms), _TERMS_A_SUM)
    return balanced_sum([exp.Paren(this=chained(exp.Add, terms[start : start + _TERMS_A_SUM])) for start in starts])


def cell_number(axes: Sequence[tuple[Node, int]], start: int = 0) -> Node:
    """Where a cell lies in a flat table, from its state and the number of states on each axis. The last is fastest."""
    terms = []
    stride = 1
    for state, card in reversed(axes):
        if card > 1:
            terms.append(state if stride == 1 else exp.Mul(this=state, expression=whole(stride)))
            stride *= card
    return chained(exp.Add, [*terms, whole(start)] if start or not terms else terms)


def case(branches: Iterable[tuple[Node, Node]], otherwise: Node = None) -> Node:
    tests = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(ifs=tests, default=otherwise) if tests else otherwise or exp.Null()


def is_null(value: Node) -> Node:
    return exp.Is(this=value, expression=exp.Null())


def rising(value: Node) -> Node:
    """For ORDER BY, whose direction is a setting in DuckDB."""
    return exp.Ordered(this=value, desc=False)


def union(selects: Sequence[Node]) -> Node:
    return reduce(lambda left, right: exp.Union(this=left, expression=right, distinct=False), selects)


def select(columns: Iterable[Node], source: Node | str = None, alias: str | None = None) -> Node:
    """`source` is a table, a query, or the name of one of our common table expressions."""
    query = exp.Select(expressions=list(columns))
    return query if source is None else query.from_(aliased(source, alias), copy=False)


def aliased(source: Node | str, alias: str | None) -> Node:
    if isinstance(source, str):
        source = exp.Table(this=exp.Identifier(this=source))
    elif not isinstance(source, exp.Table):
        source = exp.Subquery(this=source)
    if alias:
        source.set("alias", exp.TableAlias(this=exp.Identifier(this=alias)))
    return source


def common(alias: str, query: Node, materialized: bool | None = None) -> Node:
    return exp.CTE(this=query, alias=exp.TableAlias(this=exp.Identifier(this=alias)), materialized=materialized)


def having_first(tables: Sequence[Node], query: Node) -> Node:
    """The query, after a WITH clause of these common table expressions."""
    if tables:
        query.set("with_", exp.With(expressions=list(tables)))
    return query


def literal(value: Any, dialect: str) -> Node:
    if value is None:
        return exp.Null()
    if isinstance(value, bytes):
        return exp.HexString(this=value.hex())
    if isinstance(value, float):
        return _exact_real(value) if dialect == "sqlite" else real(value)
    if not isinstance(value, str):
        return whole(value)
    character = "CHAR" if dialect == "sqlite" else "CHR"
    pieces = [
        call(character, whole(ord(piece))) if position % 2 else exp.Literal.string(piece)
        for position, piece in enumerate(_UNPORTABLE.split(value))
    ]
    return pieces[0] if len(pieces) == 1 else exp.Paren(this=chained(exp.DPipe, pieces))


def _exact_real(value: float) -> Node:
    """SQLite may read a decimal one bit off, which would move the edge of a bin. Powers of two are exact."""
    if math.isinf(value):
        return exp.Literal(this="9e999" if value > 0 else "-9e999", is_string=False)
    if value.is_integer() and abs(value) < 2**53:
        return exp.Literal(this=f"{value:.1f}", is_string=False)
    fraction, exponent = math.frexp(value)
    result = cast(whole(int(fraction * 2**53)), "DOUBLE")
    exponent = exponent - 53
    while exponent:
        step = max(-62, min(62, exponent))
        scale = whole(2 ** abs(step))
        result = (
            exp.Mul(this=result, expression=scale)
            if step > 0
            else exp.Div(this=result, expression=scale, typed=True, safe=True)
        )
        exponent -= step
    return exp.Paren(this=result)


def bytewise(text: Node, dialect: str) -> Node:
    """Whatever the column's collation, A is not a."""
    return exp.Collate(this=text, expression=exp.Var(this="BINARY" if dialect == "sqlite" else '"C"'))


def not_nan(decimal: Node, dialect: str) -> Node:
    return call("NULLIF", decimal, exp.Literal.string("NaN")) if dialect == "postgres" else decimal


def epoch(moment: Node) -> Node:
    """The seconds of a time, of a duration, or of a date since 1970 began in UTC."""
    return cast(call("DATE_PART", exp.Literal.string("epoch"), moment), "DOUBLE")


def _calendar_seconds(column: Node, kind: str) -> Node:
    if kind == "datetime":  # DuckDB compares the epoch of a TIMESTAMP_S, _MS or _NS in the wrong unit
        column = cast(column, "TIMESTAMP")
    ends = [(column.eq(exp.Literal.string(word)), whole(seconds)) for word, seconds in _ENDS_OF_TIME.items()]
    return case(ends, epoch(column))


def key(column: Node, kind: str, dialect: str) -> Node:
    """A column as something that compares exactly: an integer, a double, or text. A moment is its seconds."""
    if kind == "any":
        return bytewise(call("COALESCE", column, exp.Null()), dialect)  # without the column's type affinity
    if kind in CALENDAR:
        return _calendar_seconds(column, kind)
    match kind:
        case "time" | "duration":
            return epoch(column)
        case "money":
            return cast(cast(column, "DECIMAL"), "DOUBLE")
        case "integer":
            return column
        case "boolean":
            return cast(column, "INT")
        case "other":
            return case([(exp.Not(this=is_null(column)), whole(1))])
        case "number":
            return cast(column, "DOUBLE")
        case "long":
            return exp.cast(not_nan(column, dialect), "DECIMAL(38, 0)", copy=False)
        case "rounded" | "decimal":
            return cast(cast(column, "TEXT"), "DOUBLE")  # by way of text, so that 0.1 stays 0.1
    return bytewise(cast(column, "TEXT"), dialect)


def by_range(value: Callable[[], Node], cuts: Sequence[Any], results: Sequence[int], dialect: str) -> Node:
    """results[i] where cuts[i - 1] <= value < cuts[i], by a search whose time grows with the log of their number."""
    if len(results) == 1:
        return whole(results[0])
    size = -(-len(results) // _BRANCHES)
    starts = range(0, len(results), size)
    *lower, last = (by_range(value, cuts[at : at + size - 1], results[at : at + size], dialect) for at in starts)
    tests = (exp.LT(this=value(), expression=literal(cuts[at - 1], dialect)) for at in starts[1:])
    return case(zip(tests, lower), last)
