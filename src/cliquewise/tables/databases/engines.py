"""What differs among SQLite, DuckDB and PostgreSQL: transactions, types, and the way rows go in and out."""

import sqlite3
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from decimal import Decimal
from typing import Any

import polars as pl
from sqlglot import exp

from cliquewise.errors import CliquewiseError
from cliquewise.tables.column import typed_series
from cliquewise.tables.databases.syntax import Node, literal, rising, select, whole
from cliquewise.tables.databases.urls import FORMS, connected

DIALECTS = ("sqlite", "duckdb", "postgres")

_CELLS_A_BATCH = 500_000


def _by_type(**types: str) -> dict[str, str]:
    return {each: kind for kind, listed in types.items() for each in listed.split(",")}


def key_series(keys: Sequence[Any]) -> pl.Series:
    """A decimal is a key only if it is whole."""
    return typed_series([int(each) if type(each) is Decimal else each for each in keys])


def sql_text(statement: Node | str, dialect: str, pretty: bool = False) -> str:
    return statement if isinstance(statement, str) else str(statement.sql(dialect, copy=False, pretty=pretty))


class Database(ABC):
    dialect: str  # as sqlglot names it
    bytes_a_fetched_cell = 90  # it passes through a Python object

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.statements = 0
        self.steady = True  # every statement inside `reading` sees the same rows

    @abstractmethod
    def _execute(self, text: str) -> Any:
        """A cursor whose rows are tuples."""

    @abstractmethod
    def kind(self, type_code: Any) -> str:
        """What a column of this type holds, as `syntax.key` takes it."""

    def levels(self, type_code: Any) -> list[str]:
        """The labels of an ENUM, in their order."""
        return []

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """A read-only snapshot. A transaction that the user has open stays open."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """All or nothing. Inside a transaction that the user has open, committing is left to the user."""

    @abstractmethod
    def insert(self, table: Node, rows: pl.DataFrame) -> None: ...

    @abstractmethod
    def has_table(self, table: str) -> bool:
        """Whether this name alone, without a schema, finds a table or a view."""

    @abstractmethod
    def has_own_table(self, table: str) -> bool:
        """Whether the schema that new tables go to has a table or a view of this name."""

    @abstractmethod
    def has_temporary_table(self, table: str) -> bool:
        """Whether this name would find a temporary table before one in that schema."""

    def execute(self, statement: Node | str) -> Any:
        self.statements += 1
        return self._execute(sql_text(statement, self.dialect))

    def rows(self, statement: Node | str) -> list[tuple]:
        return list(self.execute(statement).fetchall())

    def columns(self, query: Node) -> list[pl.Series]:
        cursor = self.execute(query)
        columns: list[list[Any]] = [[] for _ in cursor.description]
        while batch := cursor.fetchmany(_CELLS_A_BATCH // len(columns)):
            for column, cells in zip(columns, zip(*batch)):
                column += cells
        return [key_series(column) for column in columns]

    def _finds(self, catalogue: Node, *tests: Node) -> bool:
        return bool(self.rows(select([whole(1)], catalogue).where(*tests, copy=False)))


class SQLite(Database):
    dialect = "sqlite"

    def _execute(self, text: str) -> Any:
        cursor = self.connection.cursor()
        cursor.row_factory = None
        return cursor.execute(text)

    def kind(self, type_code: Any) -> str:
        return "any"

    @contextmanager
    def reading(self) -> Iterator[None]:
        [(before,)] = self.rows("PRAGMA query_only")
        with self.writing():
            self.execute("PRAGMA query_only = 1")
            try:
                yield
            finally:
                self.execute(f"PRAGMA query_only = {int(before)}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        outermost = not self.connection.in_transaction
        self.execute("SAVEPOINT cliquewise")
        try:
            yield
            self.execute("RELEASE cliquewise")
        except BaseException:
            if self.connection.in_transaction:  # some errors roll back by themselves
                for statement in ("ROLLBACK",) if outermost else ("ROLLBACK TO cliquewise", "RELEASE cliquewise"):
                    self.execute(statement)
            raise

    def insert(self, table: Node, rows: pl.DataFrame) -> None:
        marks = exp.values([tuple(exp.Placeholder() for _ in rows.columns)])
        self.connection.executemany(sql_text(exp.insert(marks, table), self.dialect), rows.iter_rows())

    def has_table(self, table: str) -> bool:
        return self._finds(exp.Table(this=exp.func("pragma_table_info", literal(table, self.dialect))))

    def _has_table_in(self, schema: str, table: str) -> bool:
        return self._finds(exp.Table(this=exp.func("pragma_table_info", literal(table, self.dialect), f"'{schema}'")))

    def has_own_table(self, table: str) -> bool:
        return self._has_table_in("main", table)

    def has_temporary_table(self, table: str) -> bool:
        return self._has_table_in("temp", table)


class DuckDB(Database):
    dialect = "duckdb"
    bytes_a_fetched_cell = 40
    _KINDS = _by_type(
        integer="tinyint,smallint,integer,bigint,hugeint,utinyint,usmallint,uinteger,ubigint,uhugeint",
        number="double",
        rounded="float",
        decimal="decimal",
        boolean="boolean",
        date="date",
        datetime="timestamp,timestamp_s,timestamp_ms,timestamp_ns",
        instant="timestamp with time zone",
        time="time",
        duration="interval",
        other="list,array,struct,map,blob",
    )

    def _execute(self, text: str) -> Any:
        return self.connection.execute(text)  # a cursor would be another connection, without the temporary tables

    def kind(self, type_code: Any) -> str:
        return self._KINDS.get(type_code.id, "text")

    def levels(self, type_code: Any) -> list[str]:
        return list(dict(type_code.children)["values"]) if type_code.id == "enum" else []

    def _in_transaction(self) -> bool:
        """A second BEGIN would abort the user's transaction, so it cannot be the test."""
        return self.rows("SELECT txid_current()") == self.rows("SELECT txid_current()")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        # DuckDB has no savepoints. An error aborts the user's transaction as a whole, so nothing is left behind.
        if self._in_transaction():
            yield
            return
        self.execute(begin)
        try:
            yield
        except BaseException:
            self.execute("ROLLBACK")
            raise
        self.execute("COMMIT")

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN TRANSACTION READ ONLY")

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN TRANSACTION")

    def columns(self, query: Node) -> list[pl.Series]:
        self.statements += 1
        return pl.DataFrame(self.connection.sql(sql_text(query, self.dialect))).get_columns()

    def insert(self, table: Node, rows: pl.DataFrame) -> None:
        self.connection.register("_cw_new", _ArrowStream(rows))
        self.execute(exp.insert(select([exp.Star()], "_cw_new"), table))
        self.connection.unregister("_cw_new")

    def _has_table_where(self, place: str, table: str) -> bool:
        same = exp.func("lower", exp.column("table_name")).eq(exp.func("lower", literal(table, self.dialect)))
        return self._finds(exp.to_table("information_schema.tables"), same, place)

    def has_table(self, table: str) -> bool:
        return self.has_own_table(table) or self.has_temporary_table(table)

    def has_own_table(self, table: str) -> bool:
        return self._has_table_where("table_schema = current_schema() AND table_catalog = current_database()", table)

    def has_temporary_table(self, table: str) -> bool:
        return self._has_table_where("table_catalog = 'temp'", table)


class _ArrowStream:
    """DuckDB reads a polars frame through pyarrow, and this without it."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


class PostgreSQL(Database):
    dialect = "postgres"
    _KINDS = _by_type(
        integer="int2,int4,int8",
        number="float8",
        rounded="float4",
        decimal="numeric",
        money="money",
        boolean="bool",
        date="date",
        datetime="timestamp",
        instant="timestamptz",
        time="time",
        duration="interval",
        other="bytea,json,jsonb,record",
    )

    def _execute(self, text: str) -> Any:
        from psycopg.rows import tuple_row

        return self.connection.cursor(row_factory=tuple_row).execute(text, prepare=False)

    def kind(self, type_code: Any) -> str:
        known = self.connection.adapters.types.get(type_code)
        if known is None:
            return "text"
        is_array = known.oid != type_code
        return "other" if is_array else self._KINDS.get(known.name, "text")

    def levels(self, type_code: Any) -> list[str]:
        if self.connection.adapters.types.get(type_code):  # a built-in type
            return []
        labels = exp.select("enumlabel").from_("pg_catalog.pg_enum").where(exp.column("enumtypid").eq(type_code))
        return [label for (label,) in self.rows(labels.order_by(rising(exp.column("enumsortorder"))))]

    def _speak_utf8(self) -> None:
        """Under SQL_ASCII, which means no encoding, the driver sends only ASCII and returns text as bytes."""
        if self.connection.info.parameter_status("client_encoding") == "SQL_ASCII":
            self.execute("SET LOCAL client_encoding = 'UTF8'")

    @contextmanager
    def reading(self) -> Iterator[None]:
        idle = self.connection.info.transaction_status.name == "IDLE"
        with self.connection.transaction(force_rollback=True):
            # Compiling a statement of a thousand sums takes far longer than running it. Doubles must come back exact.
            self.execute(
                f"SET TRANSACTION {'ISOLATION LEVEL REPEATABLE READ, ' * idle}READ ONLY; "
                "SET LOCAL jit = off; SET LOCAL extra_float_digits = 3"
            )
            self._speak_utf8()
            self.steady = idle or self.rows("SHOW transaction_isolation")[0][0] in ("repeatable read", "serializable")
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        before = self.connection.info.parameter_status("client_encoding")
        with self.connection.transaction():
            self._speak_utf8()
            yield
            self.execute(f"SET LOCAL client_encoding = '{before}'")  # for the rest of the user's transaction

    def insert(self, table: Node, rows: pl.DataFrame) -> None:
        with self.connection.cursor().copy(f"COPY {sql_text(table, self.dialect)} FROM STDIN") as copy:
            for row in rows.iter_rows():
                copy.write_row(row)

    def _found(self, *parts: Node) -> object:
        """What identifies the relation that the parts of a name find, or None."""
        name = exp.func("concat_ws", "'.'", *(exp.func("quote_ident", part) for part in parts))
        return self.rows(select([exp.func("to_regclass", name)]))[0][0]

    def _in_current_schema(self, table: str) -> object:
        return self._found(exp.CurrentSchema(), literal(table, self.dialect))

    def has_table(self, table: str) -> bool:
        return self._found(literal(table, self.dialect)) is not None

    def has_own_table(self, table: str) -> bool:
        return self._in_current_schema(table) is not None

    def has_temporary_table(self, table: str) -> bool:
        return self._found(literal("pg_temp", self.dialect), literal(table, self.dialect)) not in (
            None,
            self._in_current_schema(table),
        )


def _engines() -> Iterable[tuple[type, type[Database], Sequence[type[Exception]]]]:
    """Whoever has a connection has imported its driver."""
    yield sqlite3.Connection, SQLite, (sqlite3.Error,)
    if duckdb := sys.modules.get("duckdb"):
        yield duckdb.DuckDBPyConnection, DuckDB, (duckdb.Error,)
    if psycopg := sys.modules.get("psycopg"):
        yield psycopg.Connection, PostgreSQL, (psycopg.Error,)


@contextmanager
def open_database(target: Any, writable: bool = False) -> Iterator[Database]:
    """One transaction on a connection or a URL. The driver's errors inside the block become ours."""
    with ExitStack() as stack:
        connection = stack.enter_context(connected(target, writable)) if isinstance(target, str) else target
        found = next((each for each in _engines() if isinstance(connection, each[0])), None)
        if found is None:
            raise CliquewiseError(
                f"Expected a connection of sqlite3, duckdb or psycopg, or a URL ({FORMS}), not {type(target).__name__}."
            )
        database = found[1](connection)
        try:
            with database.writing() if writable else database.reading():
                yield database
        except UnicodeEncodeError as error:
            text = error.object[error.start : error.end]
            raise CliquewiseError(f"The connection's encoding has no {text!r}. Use one in UTF-8.") from error
        except tuple(found[2]) as error:
            reason = str(error).strip().partition("\n")[0]
            lost = getattr(connection, "closed", False) is True or "closed" in reason
            subject = "The connection to the database was lost" if lost else "The database says"
            raise CliquewiseError(f"{subject}: {reason}") from error
