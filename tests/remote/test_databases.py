import sqlite3
import traceback
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import psycopg
import pytest

import cliquewise as cw
from benchmarks.databases import PASSWORD, Scratch
from cliquewise.cli import main
from cliquewise.tables.remote.sql_counts import SQLSource

NAME = 'Members; "DROP" it\'s'
GREEDY = {"method": "greedy", "missing": "state", "columns": ["age", "Gene", "level", "select"]}


@pytest.fixture
def stored(database, table):
    """The text of one column is compared without regard to case. SQLite has no booleans."""
    caseless = {"sqlite": "TEXT COLLATE NOCASE", "duckdb": "TEXT COLLATE NOCASE", "postgres": "TEXT COLLATE caseless"}
    if database.dialect == "postgres":
        database.execute(
            "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    if database.dialect == "sqlite":
        table = table.cast({"select": pl.Int64})
    database.store(NAME, table, Gene=caseless[database.dialect])
    return table


@pytest.fixture
def between_trips(monkeypatch):
    """Have something done once, after the first counts have come back."""

    def arrange(action):
        fetch, pending = SQLSource.fetch, [action]

        def interrupted(source, sets):
            counts = fetch(source, sets)
            while pending:
                pending.pop()()
            return counts

        monkeypatch.setattr(SQLSource, "fetch", interrupted)

    return arrange


def test_counting_in_the_database_gives_the_model_of_the_rows(database, stored, options, agrees):
    model = agrees(cw.SQLTable(database.url, NAME, fetch=False), stored, **options)
    assert model.states["Gene"] == ("AA", "Aa", "aa")
    assert database.tables() == [NAME]


def test_rows_that_fit_are_fetched_and_have_every_method(database, stored, remotes):
    options = {"method": "kutato", "treewidth": 2, "exclude": ["share"], "weights": "times"}
    found, expected = cw.learn(cw.SQLTable(database.url, NAME), **options), cw.learn(stored, **options)
    assert not remotes
    assert (found.states, found.edges) == (expected.states, expected.edges)
    np.testing.assert_array_equal(found.log_likelihood(stored), expected.log_likelihood(stored))


def test_rows_that_do_not_fit_are_counted_unless_fetching_was_demanded(database, stored, agrees):
    agrees(cw.SQLTable(database.url, NAME), stored, **GREEDY, memory_limit="200kB")
    with pytest.raises(cw.TooLargeError, match="Fetching this table"):
        cw.learn(cw.SQLTable(database.url, NAME, fetch=True), **GREEDY, memory_limit="200kB")


def test_a_query_or_a_schema_stands_in_for_a_name(database, table, agrees):
    part = table.select("age", "Gene", "level")
    database.store("people", part)
    query = "WITH old AS (SELECT * FROM people WHERE age > 40) SELECT * FROM old WHERE '%;' <> '?' -- the old\n;"
    options = {"method": "chow-liu", "missing": "state"}
    agrees(cw.SQLTable(database.url, query, fetch=False), part.filter(pl.col("age") > 40), **options)
    schema = "public" if database.dialect == "postgres" else "main"
    for name in (f"{schema}.people", (schema, "people")):
        agrees(cw.SQLTable(database.url, name, fetch=False), part, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("absent", "The database says.*absent"),
        ("people; DROP TABLE people", "The database says"),
        ("SELECT * FROM people; DROP TABLE people", "one SELECT statement"),
        ("SELECT * FROM people) DELETE FROM people WHERE (true", "one SELECT statement"),
        ("WITH gone AS (DELETE FROM people RETURNING *) SELECT * FROM gone", "The database says"),
        ("SELECT * FROM people WHERE a > 5", "no rows"),
        (7, "must be given as its name"),
    ],
)
def test_a_bad_table_is_an_error_that_changes_nothing(database, text, message):
    database.store("people", pl.DataFrame({"a": [1, 2]}))
    with closing(database.connect()) as connection:
        for fetch in (None, False):
            with pytest.raises(cw.CliquewiseError, match=message):
                cw.learn(cw.SQLTable(connection, text, fetch))
        connection.execute("INSERT INTO people VALUES (3)")
    assert len(database.execute("SELECT * FROM people")) == 3


def test_the_types_of_each_engine(database, agrees):
    rng = np.random.default_rng(1)
    cause = rng.integers(3, size=400)
    frame = pl.DataFrame(
        {
            "single": np.array([0.1, 0.2, 1e-3])[cause],
            "money": (rng.integers(5_000, size=400) + 3_000 * cause) / 100,
            "extreme": np.where(cause, rng.normal(cause) * 1e-300, rng.choice([np.inf, -np.inf, 1e300], 400)),
            "large": np.array([2**62 + 1, 2**62 + 2, -5])[cause],
            "when": [datetime(2024, 1, 1) + timedelta(hours=hours) for hours in (9 * cause + rng.random(400)).tolist()],
            "digits": [f"{number}" for number in rng.integers(200, size=400) + 100 * cause],
            "padded": np.array([" yes", "YES", "NA", "", "no"])[cause + rng.integers(3, size=400)],
        }
    )
    database.store("types", frame, single="REAL", money="DECIMAL(9, 2)")
    for fetch, check in ((False, agrees), (True, lambda data, _, **options: cw.learn(data, **options))):
        model = check(cw.SQLTable(database.url, "types", fetch), frame, method="greedy", missing="state")
        assert model.states == cw.learn(frame, treewidth=0, missing="state").states
    assert model.states["single"] == (0.001, 0.1, 0.2)


@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
def test_enums_and_long_decimals_keep_their_values(database, agrees):
    rng, sizes = np.random.default_rng(2), ["small", "NA", "it's unused", "large"]
    cause = rng.integers(3, size=300)
    frame = pl.DataFrame(
        {
            "size": pl.Series([[*sizes, None][at] for at in rng.choice([0, 1, 3, 4], 300)], dtype=pl.Enum(sizes)),
            "account": pl.Series([10**19 + int(at) for at in cause], dtype=pl.Int128),
            "card": [2**60 + int(at) for at in cause // 2],
        }
    )
    database.execute("CREATE TYPE sizes AS ENUM ('small', 'NA', 'it''s unused', 'large')")
    card = "NUMERIC" if database.dialect == "postgres" else "DECIMAL(22, 2)"
    database.store("types", frame.cast(pl.String), size="sizes", account="DECIMAL(20, 0)", card=card)
    counted = agrees(cw.SQLTable(database.url, "types", fetch=False), frame, method="greedy", missing="state")
    for model in (counted, cw.learn(cw.SQLTable(database.url, "types"), method="greedy", missing="state")):
        assert model.states["size"] == (*sizes, None)
        assert model.states["account"] == (10**19, 10**19 + 1, 10**19 + 2)
        assert model.states["card"] == (2**60, 2**60 + 1)


def test_sqlite_files_whose_names_have_the_marks_of_a_uri_stay_apart(tmp_path):
    names = ["a#1.db", "a#2.db", "a%231.db", "a 1.db"]
    for name in names:
        Scratch("sqlite", f"sqlite:///{tmp_path}/{name}").store("rows", pl.DataFrame({"file": [name] * 2}))
    for name in names:
        assert cw.learn(cw.SQLTable(f"sqlite:///{tmp_path}/{name}", "rows")).states == {"file": (name,)}


def test_sqlite_may_mix_types_in_a_column(sqlite, agrees):
    cells = [1, "1", 1.0, 2, "two", None, 2.5] * 30
    with closing(sqlite.connect()) as connection:
        connection.execute("CREATE TABLE mixed (a, b)")
        connection.executemany("INSERT INTO mixed VALUES (?, ?)", zip(cells, map(str, cells)))
    frame = {"a": cells, "b": list(map(str, cells))}
    agrees(cw.SQLTable(sqlite.url, "mixed", fetch=False), frame, method="greedy", missing="state")


@pytest.mark.parametrize("weight", [-1.0, None, float("inf")])
def test_bad_weights(database, weight):
    database.store("rows", pl.DataFrame({"a": [1, 2], "w": [1.0, weight]}))
    with pytest.raises(cw.CliquewiseError, match="The weights in 'w' must be finite"):
        cw.learn(cw.SQLTable(database.url, "rows", fetch=False), weights="w")


def test_probabilities_are_an_exact_distribution(database, vectors, agrees):
    frame = pl.read_csv(vectors / "five_variables_ijkl.csv")
    database.store("joint", frame)
    model = agrees(cw.SQLTable(database.url, "joint", fetch=False), frame, method="greedy", weights=frame.columns[-1])
    assert model.search.score_name == "entropy"


def test_an_unsupported_choice_is_an_error(sqlite, table):
    sqlite.store("people", table)
    data = cw.SQLTable(sqlite.url, "people", fetch=False)
    for choice, message in [
        ({"method": "anneal"}, "method='anneal' needs the rows in memory.*allow fetch"),
        ({"missing": "unknown"}, "There are gaps in 'level'"),
        ({"weights": [1] * table.height}, "weights must be the name of a column"),
        ({"separator": ";"}, "separator says how a file is read"),
    ]:
        with pytest.raises(cw.CliquewiseError, match=message):
            cw.learn(data, **GREEDY | choice)


def test_rows_written_during_the_search_are_not_seen(database, table, agrees, between_trips):
    part = table.select("age", "Gene", "level")
    database.store("people", part)
    with closing(database.connect()) as reader, closing(database.connect()) as writer:
        if database.dialect == "sqlite":
            writer.execute("PRAGMA journal_mode = WAL")
        between_trips(lambda: writer.execute("DELETE FROM people WHERE age < 50"))
        agrees(cw.SQLTable(reader, "people", fetch=False), part, method="greedy", missing="state")
    assert len(database.execute("SELECT * FROM people")) < part.height


def test_a_query_that_draws_its_rows_anew_is_an_error(postgres, table):
    postgres.store("people", table)
    with pytest.raises(cw.CliquewiseError, match="must not draw random numbers"):
        cw.learn(cw.SQLTable(postgres.url, "SELECT * FROM people WHERE random() < 0.5", fetch=False), **GREEDY)


def test_the_users_own_transaction_stays_open(database, agrees):
    with closing(database.connect()) as connection:
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ" if database.dialect == "postgres" else "BEGIN")
        connection.execute("CREATE TABLE fresh AS SELECT 1 AS a UNION ALL SELECT 2")
        agrees(cw.SQLTable(connection, "fresh", fetch=False), {"a": [1, 2]}, method="greedy")
        connection.execute("INSERT INTO fresh VALUES (3)")
        connection.execute("ROLLBACK")
    assert database.tables() == []


def test_a_transaction_without_a_snapshot_is_refused(postgres):
    with psycopg.connect(postgres.url) as connection:
        connection.execute("CREATE TABLE fresh AS SELECT 1 AS a")
        with pytest.raises(cw.CliquewiseError, match="Commit or roll it back"):
            cw.learn(cw.SQLTable(connection, "fresh", fetch=False))
        connection.commit()
        assert cw.learn(cw.SQLTable(connection, "fresh", fetch=False)).states == {"a": (1,)}
        assert connection.info.transaction_status.name == "IDLE"


def test_the_right_to_select_is_enough(postgres, table, agrees):
    postgres.store("people", table)
    name = postgres.url.rpartition("/")[2]
    postgres.execute(
        f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'",
        f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC",
        "GRANT SELECT ON people TO reader",
    )
    agrees(cw.SQLTable(postgres.url.replace("owner", "reader"), "people", fetch=False), table, **GREEDY)


def test_a_lost_connection_is_a_clear_error(postgres, table, between_trips):
    postgres.store("people", table)
    with closing(postgres.connect()) as connection:
        between_trips(lambda: postgres.execute(f"SELECT pg_terminate_backend({connection.info.backend_pid}, 5000)"))
        with pytest.raises(cw.CliquewiseError, match="The connection to the database was lost"):
            cw.learn(cw.SQLTable(connection, "people", fetch=False), **GREEDY)


def test_a_closed_connection_or_none_is_a_clear_error(database):
    connection = database.connect()
    connection.close()
    with pytest.raises(cw.CliquewiseError, match="The connection to the database was lost"):
        cw.learn(cw.SQLTable(connection, "people"))
    with pytest.raises(cw.CliquewiseError, match="Expected a connection of sqlite3"):
        cw.learn(cw.SQLTable(object(), "people"))


def test_a_mistyped_file_is_not_created(tmp_path):
    for scheme in ("sqlite", "duckdb"):
        with pytest.raises(cw.CliquewiseError, match="There is no database file"):
            cw.learn(cw.SQLTable(f"{scheme}:///{tmp_path}/absent.db", "people"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        lambda url: url.replace("owner", "nobody"),
        lambda url: url + "absent",
        lambda url: url + "?no_such_setting=1",
        lambda url: url.replace(PASSWORD, f"{PASSWORD}%zz"),
        lambda url: url.replace(PASSWORD, f"x@{PASSWORD}"),
        lambda url: url.replace(PASSWORD, f"{PASSWORD}/x"),
        lambda url: url.replace("postgresql", "mysql"),
        lambda url: url.replace("://", ":/"),
    ],
)
def test_no_message_shows_a_password(postgres, change):
    url = change(postgres.url)
    for data in (cw.SQLTable(url, "people"), url):
        with pytest.raises(cw.CliquewiseError) as caught:
            cw.learn(data)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    assert PASSWORD not in repr(cw.SQLTable(url, "people"))


def test_the_command_learns_from_a_url(database, stored, tmp_path, capsys, remotes):
    flags = ["--table", NAME, "--no-fetch", "--missing", "state", "--columns", "age,Gene,level,select"]
    main(["learn", database.url, *flags, "-o", str(tmp_path / "m.json")])
    main(["learn", database.url, *flags, "--dry-run"])
    assert remotes
    assert cw.load(tmp_path / "m.json").edges == cw.learn(stored, missing="state", columns=flags[-1].split(",")).edges
    assert PASSWORD not in (tmp_path / "m.json").read_text() + "".join(capsys.readouterr())


def test_a_row_factory_makes_no_difference(sqlite, table, agrees):
    sqlite.store("people", table.cast({"select": pl.Int64}))
    with closing(sqlite.connect()) as connection:
        connection.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
        agrees(cw.SQLTable(connection, "people", fetch=False), table.cast({"select": pl.Int64}), **GREEDY)
