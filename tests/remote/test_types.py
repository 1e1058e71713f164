"""Each engine's types of time and of fraction: fetched, counted in place and asked in SQL, as they are in memory."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import cliquewise as cw

ROWS = 240
RNG = np.random.default_rng(0)
SIDE = RNG.integers(3, size=ROWS)
SECONDS = (40 * 86_400 * SIDE + RNG.integers(60 * 86_400, size=ROWS)).tolist()
WHEN = [datetime(2021, 2, 20) + timedelta(seconds=each) for each in SECONDS]  # across a change of the clocks
COLUMNS = {
    "moments": pl.Series(WHEN),
    "milliseconds": pl.Series([each + timedelta(milliseconds=at) for at, each in enumerate(WHEN)]),
    "instants": pl.Series([each.replace(tzinfo=UTC) for each in WHEN]),
    "days": pl.Series([each.date() for each in WHEN]),
    "times": pl.Series([(datetime.min + timedelta(seconds=each // 200)).time() for each in SECONDS]),
    "durations": pl.Series([timedelta(seconds=each) for each in SECONDS]),
    "few": pl.Series(np.array([0.1, 0.3, 0.7])[SIDE]),
    "many": pl.Series((SIDE + RNG.integers(40, size=ROWS)) / 10),
}
TYPES = {
    "duckdb": {
        "moments": ["TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"],
        "milliseconds": ["TIMESTAMP_MS", "TIMESTAMP_NS"],
        "instants": ["TIMESTAMPTZ"],
        "days": ["DATE"],
        "times": ["TIME", "TIME_NS", "TIMETZ"],
        "durations": ["INTERVAL"],
        "few": ["FLOAT", "DOUBLE", "DECIMAL(4, 2)"],
        "many": ["FLOAT", "DOUBLE", "DECIMAL(38, 10)"],
    },
    "postgres": {
        "moments": ["TIMESTAMP", "TIMESTAMP(0)"],
        "milliseconds": ["TIMESTAMP(3)"],
        "instants": ["TIMESTAMPTZ"],
        "days": ["DATE"],
        "times": ["TIME", "TIMETZ"],
        "durations": ["INTERVAL"],
        "few": ["REAL", "DOUBLE PRECISION", "NUMERIC", "MONEY"],
        "many": ["REAL", "DOUBLE PRECISION", "NUMERIC(8, 3)", "MONEY"],
    },
    "sqlite": {
        "moments": ["TIMESTAMP", "DATETIME"],
        "milliseconds": ["TEXT"],
        "instants": ["TIMESTAMP"],
        "days": ["DATE"],
        "times": ["TIME"],
        "few": ["REAL", "FLOAT", "NUMERIC"],
        "many": ["REAL", "FLOAT", "NUMERIC"],
    },
}


def written(cell, sql_type, dialect):
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds():.0f} seconds"
    if dialect == "sqlite" and sql_type == "FLOAT":
        return repr(float(np.float32(cell)))  # as a driver widens single precision
    return f"{cell}+00" if sql_type == "TIMETZ" else str(cell)


@pytest.fixture
def typed(database):
    """A frame, and a connection in a zone of its own to the same rows under each of the engine's types."""
    types = {f"{name} {each}": (name, each) for name, listed in TYPES[database.dialect].items() for each in listed}
    frame = pl.DataFrame({"side": SIDE} | {heading: COLUMNS[name] for heading, (name, _) in types.items()})
    frame = frame.with_columns(pl.when(pl.int_range(ROWS) != 5).then(pl.exclude("side")).name.keep())
    declared = ", ".join(f'"{heading}" {sql_type}' for heading, (_, sql_type) in types.items())
    rows = []
    for side, *cells in frame.rows():
        texts = (written(cell, each, database.dialect) for cell, (_, each) in zip(cells, types.values()))
        rows.append(f"({side}, {', '.join('NULL' if cell is None else repr(next(texts)) for cell in cells)})")
    with closing(database.connect()) as connection:
        if database.dialect != "sqlite":
            connection.execute("SET TimeZone = 'America/New_York'")
        connection.execute(f"CREATE TABLE t (side INTEGER, {declared})")
        connection.execute(f"INSERT INTO t VALUES {', '.join(rows)}")
        yield frame, connection


def star(data, frame):
    return cw.fit(data, [("side", name) for name in frame.columns[1:]], missing="state")


@pytest.mark.parametrize("fetch", [True, False])
def test_learning(typed, fetch):
    frame, connection = typed
    found, expected = star(cw.SQLTable(connection, "t", fetch), frame), star(frame, frame)
    assert [name for name, states in found.states.items() if states != expected.states[name]] == []
    wrong = [name for name in frame.columns if not np.allclose(found.query(name).table, expected.query(name).table)]
    assert not wrong


def test_answering(typed):
    frame, connection = typed
    model = star(frame, frame)
    stored, wrong = model.to_sql(connection), []
    for name in frame.columns[1:]:
        statement = stored.log_likelihood(f'SELECT side, "{name}" FROM t')
        found = connection.execute(f"SELECT log_likelihood, unseen FROM ({statement}) AS scored").fetchall()
        if not np.allclose(found, np.c_[model.log_likelihood(frame.select("side", name)), np.zeros(ROWS)]):
            wrong.append(name)
    assert not wrong


def test_a_moment_without_end_is_no_error(database):
    if database.dialect == "sqlite":
        pytest.skip("SQLite has no such value")
    database.store("t", pl.DataFrame({"side": SIDE, "when": COLUMNS["moments"]}))
    database.execute("INSERT INTO t VALUES (2, 'infinity'), (0, '-infinity')")
    fetched, counted = (cw.fit(cw.SQLTable(database.url, "t", fetch), [("side", "when")]) for fetch in (True, False))
    assert fetched.states == counted.states
    np.testing.assert_allclose(fetched.query(["side", "when"]).table, counted.query(["side", "when"]).table)
    scores = database.execute(f"SELECT log_likelihood FROM ({fetched.to_sql(database.url).log_likelihood('t')}) AS s")
    ends = pl.DataFrame({"side": [2, 0], "when": [max(WHEN), min(WHEN)]})
    assert [row["log_likelihood"] for row in scores[-2:]] == pytest.approx(fetched.log_likelihood(ends))
