import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import cliquewise as cw
from cliquewise.export.sql.storage import Storage

TABLES = ["cliquewise_cells", "cliquewise_cliques", "cliquewise_model", "cliquewise_states"]


def pair(odds):
    return cw.from_factors([(["a", "b"], [[odds, 1], [0, odds]])], {"a": ["it's", "x;y"], "b": ["no", "yes"]})


def test_tables_are_replaced_only_when_asked(database):
    old = pair(3).to_sql(database.url).query("a")
    pair(3).to_sql(database.url)
    with pytest.raises(cw.CliquewiseError, match="--replace"):
        pair(9).to_sql(database.url)
    assert database.execute(old)[0]["probability"] == pytest.approx(4 / 7)
    new = pair(9).to_sql(database.url, replace=True).query("a")
    assert database.execute(new)[0] == {"a": "it's", "probability": pytest.approx(10 / 19)}
    assert database.execute(old) == []


def test_a_users_own_table_is_left_alone(database):
    database.store("cliquewise_cells", pl.DataFrame({"mine": [7]}))
    with pytest.raises(cw.CliquewiseError, match="'cliquewise_cells'"):
        pair(3).to_sql(database.url)
    assert database.tables() == ["cliquewise_cells"]
    assert database.execute("SELECT * FROM cliquewise_cells") == [{"mine": 7}]


def test_a_failed_export_keeps_the_old_model(database, monkeypatch):
    old, create = pair(3).to_sql(database.url).query("a"), Storage._create
    monkeypatch.setattr(
        Storage, "_create", lambda *given, **more: "NO SQL" if given[1] == "cells" else create(*given, **more)
    )
    with closing(database.connect()) as connection:
        for options in ({"replace": True}, {"name": "other"}):
            with pytest.raises(cw.CliquewiseError, match="The database says"):
                pair(9).to_sql(connection, **options)
    assert database.tables() == TABLES
    assert database.execute(old)[0]["probability"] == pytest.approx(4 / 7)


def test_the_command_stores_and_writes_or_does_neither(database, command):
    pair(3).save("pair.json")
    with pytest.raises(SystemExit):
        command("sql", "pair.json", database.url, "--table", "absent", "-o", "out.sql")
    assert [path.name for path in Path().iterdir()] == ["pair.json"]
    assert database.tables() == []
    database.store("cases", pl.DataFrame({"a": ["it's", "x;y"]}))
    command("sql", "pair.json", database.url, "--table", "cases", "--predict", "b", "-o", "out.sql")
    assert [row["predicted b"] for row in database.execute(Path("out.sql").read_text())] == ["no", "yes"]
    posterior = command("sql", "pair.json", database.url, "--query", "a", "--given", "b=yes")
    assert [row["probability"] for row in database.execute(posterior)] == pytest.approx([0.25, 0.75])


def test_a_script_needs_no_connection(database, command):
    pair(3).save("pair.json")
    script, _, select = command("sql", "pair.json", "--dialect", database.dialect, "--query", "b").partition("COMMIT;")
    with closing(database.connect()) as connection:
        getattr(connection, "executescript", connection.execute)(f"{script}COMMIT;")
    assert [row["probability"] for row in database.execute(select)] == pytest.approx([3 / 7, 4 / 7])
    pair(3).to_sql(database.url)
    assert database.tables() == TABLES


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.to_sql(), "either a database"),
        (lambda model: model.to_sql(dialect="postgress"), "Did you mean 'postgres'"),
        (lambda model: model.to_sql(dialect="sqlite", name="n" * 51), "50 bytes"),
        (lambda model: model.to_sql(dialect="sqlite").query([]), "at least one"),
        (lambda model: model.to_sql(dialect="sqlite").query("a", {"a": "x;y", "b": "no"}), "probability zero"),
        (lambda model: model.to_sql(dialect="sqlite").predict("SELECT 1; DROP TABLE t", "a"), "one SELECT"),
    ],
)
def test_a_bad_request_is_named(ask, message):
    with pytest.raises(cw.CliquewiseError, match=message):
        ask(pair(3))


def store_by(way, model, connection, dialect):
    if way == "connection":
        model.to_sql(connection, replace=True)
    else:
        getattr(connection, "executescript", connection.execute)(model.to_sql(dialect=dialect, replace=True).script())


@pytest.mark.parametrize("way", ["connection", "script"])
def test_replacing_touches_only_the_schema_that_is_written_to(database, way):
    theirs = pair(3).to_sql(database.url).query("a")
    home = sqlite3.connect(":memory:") if database.dialect == "sqlite" else database.connect()
    with closing(home):
        if database.dialect == "sqlite":
            home.execute("ATTACH ? AS theirs", [database.url.partition(":///")[2]])
        else:
            home.execute("CREATE SCHEMA mine")
            home.execute(f"SET search_path = {'mine, public' if database.dialect == 'postgres' else repr('mine,main')}")
        for odds in (5, 9):
            store_by(way, pair(odds), home, database.dialect)
        mine = home.execute(pair(9).to_sql(dialect=database.dialect).query("a")).fetchall()
    assert mine[0][1] == pytest.approx(10 / 19)
    assert database.execute(theirs)[0]["probability"] == pytest.approx(4 / 7)


@pytest.mark.parametrize("way", ["connection", "script"])
def test_a_model_can_be_replaced_under_a_view(database, way):
    database.execute(f"CREATE VIEW old AS {pair(3).to_sql(database.url).query('a')}")
    with closing(database.connect()) as connection:
        store_by(way, pair(9), connection, database.dialect)
    assert database.execute("SELECT * FROM old") == []
    assert database.execute(pair(9).to_sql(database.url).query("a"))[0]["probability"] == pytest.approx(10 / 19)


def test_a_table_of_another_shape_is_replaced_but_a_temporary_one_is_not(database):
    database.store("cliquewise_cells", pl.DataFrame({"mine": [7]}))
    assert len(database.execute(pair(3).to_sql(database.url, replace=True).query("a"))) == 2
    with closing(database.connect()) as connection:
        connection.execute("CREATE TEMPORARY TABLE cliquewise_states AS SELECT 7 AS mine")
        with pytest.raises(cw.CliquewiseError, match="temporary 'cliquewise_states'"):
            pair(9).to_sql(connection, replace=True)
        assert connection.execute("SELECT * FROM cliquewise_states").fetchall() == [(7,)]
