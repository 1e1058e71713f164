"""A table or a query that a user named, with its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import polars as pl
import sqlglot
from sqlglot import TokenType, exp

from cliquewise.errors import CliquewiseError
from cliquewise.tables.databases import syntax
from cliquewise.tables.databases.engines import Database
from cliquewise.tables.databases.syntax import Node
from cliquewise.tables.table import column_names

_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.VALUES, TokenType.L_PAREN)
_DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_QUERY = "_cw_query"
_ROW = "t"


@dataclass(frozen=True)
class Relation:
    dialect: str
    parts: tuple[str, ...]  # of a table's name; empty for a query
    query: str
    kinds: dict[str, str]  # what each column holds
    levels: dict[str, list[str]] = field(default_factory=dict)  # of each ENUM

    def column(self, column: str) -> Node:
        # SQLite reads a quoted name that it cannot find as a string, unless the name has a table before it.
        return exp.Column(this=syntax.name(column), table=exp.Identifier(this=_ROW))

    def key(self, column: str) -> Node:
        return syntax.key(self.column(column), self.kinds[column], self.dialect)

    def select(self, columns: Sequence[Node]) -> Node:
        """It must end up in a statement that has gone through `statement`."""
        return syntax.select(columns, table_node(self.parts) if self.parts else _QUERY, _ROW)

    def statement(self, query: Node, tables: Sequence[Node] = ()) -> Node:
        """The user's query goes in as it was written: a translation could change its meaning."""
        users = [] if self.parts else [syntax.common(_QUERY, exp.Var(this=f"\n{self.query}\n"))]
        return syntax.having_first([*users, *tables], query)


def table_node(parts: Sequence[str]) -> Node:
    return exp.Table(**{place: syntax.name(part) for place, part in zip(("this", "db", "catalog"), parts[::-1])})


def _as_query(text: str, dialect: str) -> str | None:
    """The text without its final semicolon, or None if it does not begin as a query does."""
    try:
        tokens = sqlglot.tokenize(text, dialect)
    except sqlglot.errors.TokenError:
        return None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        text = text[: tokens.pop().start]
    types = [token.token_type for token in tokens]
    if len(types) < 2 or types[0] not in _QUERY_STARTS:
        return None
    depths = list(accumulate(_DEPTH.get(each, 0) for each in types))
    if TokenType.SEMICOLON in types or min(depths) < 0 or depths[-1]:
        raise CliquewiseError("A query must be one SELECT statement, whose brackets match.")
    return text


def name_relation(table: Any, dialect: str, database: Database | None) -> Relation:
    """Text is the table of that very name if there is one, else a query, else a schema and a name."""
    parts = (table,) if isinstance(table, str) else table
    if not (isinstance(parts, tuple) and 1 <= len(parts) <= 3 and all(isinstance(part, str) for part in parts)):
        raise CliquewiseError(f"A table must be given as its name, (schema, name), or a query, not {table!r:.60}.")
    if isinstance(table, str) and not table.isidentifier() and not (database and database.has_table(table)):
        if query := _as_query(table, dialect):
            return Relation(dialect, (), query, {})
        parts = tuple(table.split(".", 2))
    return Relation(dialect, parts, "", {})


def find_relation(table: Any, database: Database) -> Relation:
    relation = name_relation(table, database.dialect, database)
    cursor = database.execute(relation.statement(relation.select([exp.Star()]).limit(0, copy=False)))
    described = [(column[0], column[1]) for column in cursor.description]
    cursor.fetchall()
    column_names([column for column, _ in described])
    kinds = {column: database.kind(code) for column, code in described}
    levels = {column: listed for column, code in described if (listed := database.levels(code))}
    return replace(relation, kinds=kinds, levels=levels)


def with_long_decimals(relation: Relation, columns: Sequence[str], database: Database) -> Relation:
    """The same, knowing which of these columns hold whole decimals that a double would merge.

    The values tell, because PostgreSQL has decimals of no declared scale.
    """

    def rank(column: str) -> Node:
        value = syntax.not_nan(relation.column(column), relation.dialect)
        size = syntax.call("ABS", value.copy())
        unfit = exp.or_(
            value.neq(syntax.call("FLOOR", value.copy())),
            syntax.cast(size.copy(), "DOUBLE") >= syntax.literal(1e37, relation.dialect),
        )
        return exp.Max(this=syntax.case([(unfit, syntax.whole(2)), (size > syntax.whole(2**53), syntax.whole(1))]))

    if not (decimals := [column for column in columns if relation.kinds[column] == "decimal"]):
        return relation
    [ranks] = database.rows(relation.statement(relation.select(list(map(rank, decimals)))))
    return replace(relation, kinds=relation.kinds | {name: "long" for name, top in zip(decimals, ranks) if top == 1})


def from_keys(keys: pl.Series, kind: str) -> pl.Series:
    """The values that `syntax.key` stood for."""
    if keys.null_count() == len(keys):
        return keys.cast(pl.String)
    if kind in ("integer", "long") and not keys.dtype.is_integer():  # past 64 bits they come as decimals or digits
        numbers = keys.cast(pl.Int128, strict=False)
        return numbers if numbers.null_count() == keys.null_count() else keys
    if kind == "boolean":
        return keys.cast(pl.Boolean)
    if kind == "other":
        return keys.cast(pl.String).cast(pl.Binary)
    if kind not in syntax.MOMENTS:
        return keys
    seconds = keys.floor()
    fractions = ((keys - seconds) * 1e6).round()
    microseconds = seconds.cast(pl.Int64, strict=False) * 10**6 + fractions.cast(pl.Int64, strict=False)
    if kind == "time":
        return (microseconds * 1000).cast(pl.Time, strict=False)
    if kind == "duration":
        return microseconds.cast(pl.Duration("us"))
    moments = microseconds.cast(pl.Datetime("us", "UTC" if kind == "instant" else None))
    return moments.cast(pl.Date) if kind == "date" else moments
