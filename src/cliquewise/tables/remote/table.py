"""A database table, as users name it."""

from dataclasses import dataclass, field
from typing import Any

from cliquewise.errors import CliquewiseError

TableName = str | tuple[str, ...]


@dataclass(frozen=True)
class SQLTable:
    """A table or a query in SQLite, DuckDB or PostgreSQL, to pass to `learn` or `fit` as data.

    Parameters
    ----------
    connection
        An open connection of sqlite3, duckdb or psycopg, or a URL such as "sqlite:///shop.db".
    table
        The name of a table or view, "schema.name", a tuple of those parts, or one SELECT statement.
    fetch
        Whether to read the rows into memory. By default they are read if they fit. With False, only distinct values
        and counts leave the database.
    """

    connection: Any = field(repr=False)  # a URL may hold a password
    table: TableName
    fetch: bool | None = None

    def __post_init__(self) -> None:
        if self.fetch is not None and not isinstance(self.fetch, bool):
            raise CliquewiseError(f"fetch must be True, False or None, not {self.fetch!r}.")
