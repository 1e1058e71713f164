"""An empty database on each engine, with a real PostgreSQL server on loopback. The tests use these too."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import psycopg

PASSWORD = "s3cret-word"
_TYPES = {
    pl.String: "TEXT",
    pl.Int64: "BIGINT",
    pl.Int8: "SMALLINT",
    pl.Float64: "DOUBLE PRECISION",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}


def postgres_programs() -> Path | None:
    """The folder of the server's programs, or None. Debian keeps them off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextmanager
def postgres_server(programs: Path) -> Iterator[str]:
    """Yield the URL of a server, without a database's name."""
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)

        def run(program: str, *arguments: str) -> None:
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "owner", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--locale=C", "-N")
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        settings += " -c jit=off -c wal_level=minimal -c max_wal_senders=0"  # the manual advises the first
        run("pg_ctl", "start", "-w", "-l", "log", "-o", settings)
        try:
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass
class Scratch:
    """An engine driven by its own driver alone, so that nothing of ours helps to fill or read it."""

    dialect: str
    url: str

    def connect(self) -> Any:
        if self.dialect == "postgres":
            return psycopg.connect(self.url, autocommit=True)
        path = self.url.partition(":///")[2]
        return sqlite3.connect(path, isolation_level=None) if self.dialect == "sqlite" else duckdb.connect(path)

    def execute(self, *statements: str) -> list[dict[str, Any]]:
        """The last statement's rows, as dicts."""
        with closing(self.connect()) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row)) for row in cursor.fetchall()] if names else []

    def tables(self) -> list[str]:
        listed = "information_schema.tables WHERE table_schema IN ('public', 'main')"
        query = "name FROM sqlite_master" if self.dialect == "sqlite" else f"table_name AS name FROM {listed}"
        return sorted(row["name"] for row in self.execute(f"SELECT {query}") if "autoindex" not in row["name"])

    def store(self, table: str, frame: pl.DataFrame, **types: str) -> None:
        columns = (
            f"{quoted(name)} {types.get(name) or _TYPES[kind.base_type()]}" for name, kind in frame.schema.items()
        )
        with closing(self.connect()) as connection:
            connection.execute(f"CREATE TABLE {quoted(table)} ({', '.join(columns)})")
            if self.dialect == "duckdb":
                connection.register("incoming", frame.to_arrow())
                connection.execute(f"INSERT INTO {quoted(table)} SELECT * FROM incoming")
            elif self.dialect == "postgres":
                with connection.cursor().copy(f"COPY {quoted(table)} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(frame.write_csv(include_header=False))
            else:
                rows = frame.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.String)).iter_rows()
                connection.execute("BEGIN")
                connection.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * frame.width)})", rows)
                connection.execute("COMMIT")
