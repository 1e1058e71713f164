"""Open a database from its URL. No message here quotes a URL, because it may hold a password."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.extras import require

FORMS = "sqlite:///FILE, duckdb:///FILE or postgresql://USER@HOST/DATABASE"

_URL = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)


def is_url(data: object) -> bool:
    return isinstance(data, str) and _URL.match(data) is not None


def _scheme_and_rest(url: str) -> tuple[str, str]:
    match = _URL.match(url)
    return (match[1].lower(), match[2]) if match else ("", "")


def database_file(url: str) -> Path | None:
    """The file that a URL of SQLite or DuckDB names; None for any other text."""
    scheme, rest = _scheme_and_rest(url)
    if scheme not in ("sqlite", "duckdb") or not rest.startswith("/") or "\0" in rest:
        return None
    return Path(rest[1:]).expanduser()


@contextmanager
def connected(url: str, writable: bool) -> Iterator[Any]:
    """A connection of the URL's driver. A file that is made here is removed again if the block fails."""
    scheme, rest = _scheme_and_rest(url)
    if scheme in ("postgresql", "postgres"):
        with closing(_connect_to_server(rest)) as connection:
            yield connection
        return
    if (path := database_file(url)) is None:
        raise CliquewiseError(f"A database URL must be {FORMS}.")
    if not (path.is_file() or (writable and not path.exists())):
        raise CliquewiseError(f"There is no database file {path}. An absolute path makes four slashes in the URL.")
    new = not path.exists()
    try:
        with closing(_open_file(scheme, path, writable)) as connection:
            yield connection
    except BaseException:
        if new:
            path.unlink(missing_ok=True)
        raise


def _open_file(scheme: str, path: Path, writable: bool) -> Any:
    driver = sqlite3 if scheme == "sqlite" else require("duckdb", "A DuckDB database")
    try:
        if driver is sqlite3:  # not by a URI, in which SQLite drops or refuses the server of a path on Windows
            return sqlite3.connect(path.resolve())
        return driver.connect(str(path.resolve()), read_only=not writable)
    except driver.Error as error:
        raise CliquewiseError(f"Cannot open {path}: {error}") from error


def _connect_to_server(rest: str) -> Any:
    psycopg = require("psycopg", "A PostgreSQL database", "psycopg[binary]")
    malformed = CliquewiseError(
        "The PostgreSQL URL is not well formed. In a password, write @ as %40, / as %2F, & as %26 and % as %25."
    )
    # libpq would read the pieces of such a password as a host or a port, and quote them in its error.
    login = unquote(rest.rpartition("@")[0])
    if rest.count("@") > 1 or re.search("[/?]", rest.rpartition("@")[0]) or "\0" in login:
        raise malformed
    try:
        settings = psycopg.conninfo.conninfo_to_dict(f"postgresql://{rest}")
    except (psycopg.Error, UnicodeError):
        settings = None
    if settings is None:  # raised outside the handler, so that libpq's own message is not chained to it
        raise malformed
    try:
        return psycopg.connect(autocommit=True, **settings)
    except psycopg.Error as error:
        reason = " ".join(str(error).split())
    if password := settings.get("password"):
        reason = reason.replace(password, "***")
    raise CliquewiseError(f"Cannot connect to PostgreSQL: {reason}")
