"""Every statement is run by the database's own driver, and held to enumeration or to the library."""

from contextlib import closing
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from inference.enumeration import enumerated, margin

import cliquewise as cw
from benchmarks.databases import Scratch

COPY = np.array([[0.9, 0.1], [0.1, 0.9]])


def column(rows, name):
    return np.array([row[name] for row in rows], float)


def assert_rows_match(database, model, stored, frame, target, table="cases"):
    scores = database.execute(stored.log_likelihood(table))
    np.testing.assert_allclose(column(scores, "log_likelihood"), model.log_likelihood(frame), rtol=1e-12, atol=1e-9)
    rows = database.execute(stored.predict(table, target, probabilities=True))
    expected = model.predict_proba(frame, target).to_numpy()
    found = np.column_stack([column(rows, name) for name in rows[0] if name.startswith("P(")])
    np.testing.assert_allclose(found, expected, atol=1e-9)
    np.testing.assert_allclose(column(rows, "probability"), expected.max(axis=1), atol=1e-9)
    clear = (expected > expected.max(axis=1, keepdims=True) - 1e-9).sum(axis=1) <= 1
    for row, label, untied in zip(rows, model.predict(frame, target), clear):
        assert row[f"predicted {target}"] == label or not untied
    return scores


def test_answers_equal_enumeration(database, monkeypatch):
    for seed in range(12):
        monkeypatch.setattr("cliquewise.export.sql.messages._DEEPEST", (1, 2, 16)[seed % 3])
        case, rng = enumerated(seed), np.random.default_rng(seed)
        stored = case.model.to_sql(database.url, replace=True)
        for size in (1, 1, 2, 3):
            axes = rng.permutation(case.joint.ndim)[:size]
            given, likelihoods = case.evidence(rng)
            found = np.zeros([case.joint.shape[axis] for axis in axes])
            for *states, probability in map(dict.values, database.execute(stored.query(case.names(axes), given))):
                found[tuple(states)] = probability
            np.testing.assert_allclose(found, margin(case.weighted(likelihoods), axes), atol=1e-10)
        frame = case.rows(rng, 30)[1].drop(case.names([0] * (seed % 2)))
        database.store(f"cases{seed}", frame)
        assert_rows_match(database, case.model, stored, frame, case.model.variables[-1], f"cases{seed}")


@pytest.mark.parametrize("seed", range(8))
def test_deep_branches_may_be_cut_anywhere(sqlite, monkeypatch, seed):
    monkeypatch.setattr("cliquewise.export.sql.messages._DEEPEST", 1 + seed % 4)
    rng, cliques = np.random.default_rng(seed), [["v0", "v1"]]
    for at in range(2, 30):
        recent = cliques[max(len(cliques) - rng.integers(1, 4), 0)]
        cliques.append([*recent[-rng.integers(1, 3) :], f"v{at}"])
    model = cw.from_factors([(clique, rng.gamma(1, 1, [2] * len(clique))) for clique in cliques])
    targets = rng.permutation(model.variables)[:3].tolist()
    given = {name: {0: 1, 1: rng.random()} for name in model.variables}
    found = column(sqlite.execute(model.to_sql(sqlite.url).query(targets, given)), "probability")
    np.testing.assert_allclose(found, model.query(targets, given).table.ravel(), atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_a_row_is_predicted_from_the_ring_that_its_gaps_stay_in(sqlite, monkeypatch, seed):
    monkeypatch.setattr("cliquewise.export.sql.rings._CLIQUES_OF_A_WIDER_RING", 1 + seed % 4)
    rng, cliques = np.random.default_rng(seed), [["v0", "v1"], ["apart", "also"]]
    for at in range(2, 24):
        cliques.insert(-1, [*cliques[rng.integers(len(cliques) - 1)][-rng.integers(1, 3) :], f"v{at}"])
    tables = [rng.gamma(1, 1, [2] * len(clique)) for clique in cliques]
    for at in [-1, *rng.integers(len(tables), size=3)] * (seed % 2):
        tables[at].flat[rng.integers(1, tables[at].size)] = 0
    model = cw.from_factors(list(zip(cliques, tables)))
    cells = np.where(rng.random((200, 26)) < rng.random((200, 1)) / 2, None, rng.integers(2, size=(200, 26)))
    frame = pl.DataFrame(cells.tolist(), dict.fromkeys(model.variables, pl.Int64), orient="row").drop("v9")
    sqlite.store("cases", frame)
    stored, target = model.to_sql(sqlite.url), f"v{23 - seed}"
    assert "cw_ring0" in stored.predict("cases", target)
    assert_rows_match(sqlite, model, stored, frame, target)


def test_a_hub_whose_evidence_would_underflow(database):
    """Its 71 branches are more than the 64 tables that SQLite can join."""
    sure = np.array([[1, 1e-18], [1e-18, 1]])
    model = cw.from_factors([(["hub", f"c{at}"], COPY if at == 0 else sure) for at in range(71)])
    given = {f"c{at}": int(at <= 35) for at in range(71)}
    stored = model.to_sql(database.url)
    assert column(database.execute(stored.query("hub", given)), "probability") == pytest.approx([0.1, 0.9], abs=1e-9)
    database.store("cases", frame := pl.DataFrame([given]))
    assert assert_rows_match(database, model, stored, frame, "hub")[0]["log_likelihood"] < -1300


def test_a_chain_of_200_cliques(database):
    rng = np.random.default_rng(0)
    model = cw.from_factors([([f"v{at}", f"v{at + 1}"], rng.gamma(0.1, 1, (3, 3)) + 1e-9) for at in range(200)])
    cells = np.where(rng.random((5, 201)) < 0.3, None, rng.integers(3, size=(5, 201)))
    frame = pl.DataFrame(cells.tolist(), dict.fromkeys(model.variables, pl.Int64), orient="row")
    database.store("cases", frame)
    stored = model.to_sql(database.url)
    assert min(column(assert_rows_match(database, model, stored, frame, "v200"), "log_likelihood")) < -800
    given = frame.drop("v100").row(0, named=True)
    found = column(database.execute(stored.query("v100", given)), "probability")
    np.testing.assert_allclose(found, model.query("v100", given).table, atol=1e-9)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(3)
    cause = rng.integers(3, size=600)

    def near(spread):
        return cause * spread + rng.integers(spread + spread // 2, size=600)

    def labels(*choices):
        return [choices[at] for at in np.where(rng.random(600) < 0.7, cause, rng.integers(9, size=600)) % len(choices)]

    frame = pl.DataFrame(
        {
            'the "owner"; --': labels("it's", "'); DROP TABLE cases; --", "back\\slash\nand\x1b", "100%s ?"),
            "Gene": labels("AA", "Aa", "aa"),
            "select": labels(True, False),
            "code": labels("01", "1", "x"),
            "level": labels(1, 2, 30),
            "dose": labels(0.1, 0.25, 2.0),
            "amount": near(100) / 7,
            "joined": [date(2020, 1, 1) + timedelta(int(days)) for days in near(300)],
            "seen": [datetime(2020, 1, 1) + timedelta(seconds=int(seconds)) for seconds in near(10**5)],
        }
    )
    return frame.with_columns(
        pl.when(pl.Series(rng.random(600) > 0.2)).then(name).alias(name) for name in frame.columns
    )


@pytest.mark.parametrize("missing", [{}, {"missing": "state"}])
@pytest.mark.parametrize("as_text", [False, True])
def test_every_kind_of_column_is_encoded_as_the_library_does(database, mixed, missing, as_text):
    model = cw.learn(mixed, method="chow-liu", **missing)
    frame = mixed[:150].cast(pl.String) if as_text else mixed[:150]
    database.store("cases", frame)
    stored = model.to_sql(database.url, name='a "model"; --')
    unconnected = model.to_sql(dialect=database.dialect, name='a "model"; --')
    for writer, target in ((stored, 'the "owner"; --'), (unconnected, "select"), (stored, "amount")):
        scores = assert_rows_match(database, model, writer, frame, target)
        assert not column(scores, "unseen").any()
    assert list(scores[0]) == ["row", *frame.columns, "log_likelihood", "unseen"]


def test_untidy_spellings_are_read_and_unseen_labels_are_counted(database):
    rng = np.random.default_rng(0)
    price = rng.uniform(0, 3000, 400).round(2)
    training = pl.DataFrame(
        {
            "answer": np.where(price + rng.normal(0, 500, 400) > 1500, "yes", "no"),
            "price": price,
            "day": [date(2020, 1, 1) + timedelta(int(each / 10)) for each in price],
            "clock": [time(int(each / 130), int(each) % 60) for each in price],
        }
    )
    model = cw.learn(training, method="chow-liu")
    frame = pl.DataFrame(
        {
            "Answer": [" YES", "yEs", "no.", "NA", "maybe", ""],
            "price": ["$2,900.50", " 12 ", "1e3", "?", "cheap", "-inf"],
            "day": ["25/09/2020", "2020-02-03", "3 May 2020", None, "2020-06-01T23:00:00-05:00", "7"],
            "clock": ["1:05 pm", "23:10:11.5", "00:30", None, "12:00", "N/A"],
            "probability": list("abcdef"),
        }
    )
    database.store("cases", frame)
    stored = model.to_sql(database.url)
    scores = database.execute(stored.log_likelihood("cases"))
    np.testing.assert_allclose(column(scores, "log_likelihood"), model.log_likelihood(frame), atol=1e-9)
    assert [row["unseen"] for row in scores] == [0, 0, 0, 0, 2, 1]
    predicted = database.execute(stored.predict("SELECT *\nFROM cases WHERE probability <> 'a\n';", "answer"))
    assert [row["probability"] for row in predicted] == list("abcdef")
    assert column(predicted, "probability_") == pytest.approx(model.predict_proba(frame, "answer").to_numpy().max(1))


def test_rows_with_nothing_but_the_target_get_the_prior(database):
    model = cw.from_factors([(["a", "b"], [[1, 2], [3, 4]])])
    database.store("cases", pl.DataFrame({"a": [0, None, 0]}))
    rows = database.execute(model.to_sql(database.url).predict("cases", "a"))
    assert [(row["predicted a"], row["probability"]) for row in rows] == [(1, pytest.approx(0.7))] * 3


def test_a_statement_is_a_view_that_follows_its_table(database):
    model = cw.from_factors([(["a", "b"], COPY)])
    database.store("cases", pl.DataFrame({"a": [0]}))
    view = f"CREATE VIEW guesses AS {model.to_sql(database.url).predict('cases', 'b')}"
    rows = database.execute(view, "INSERT INTO cases VALUES (1)", "SELECT * FROM guesses")
    assert sorted((row["a"], row["predicted b"]) for row in rows) == [(0, 0), (1, 1)]


LONG = "How satisfied were you, all things considered, with the café and its "


@pytest.mark.parametrize(
    ("labels", "headings"),
    [(["no", "yes"], ["P(no)", "P(yes)"]), ([f"{LONG}tea", f"{LONG}cake"], ["P(#1)", "P(#2)"])],
)
def test_names_that_postgresql_cuts_short(postgres, labels, headings):
    target, other = f"{LONG}food?", f"Again: {LONG}staff?"
    model = cw.from_factors([([target, other], [[1, 2], [3, 9]])], {target: labels})
    postgres.store("cases", frame := pl.DataFrame({target: labels, other: [1, 0]}))
    for stored in (model.to_sql(postgres.url), model.to_sql(dialect="postgres")):
        scores = postgres.execute(stored.log_likelihood("cases"))
        assert column(scores, "log_likelihood") == pytest.approx(model.log_likelihood(frame))
        rows = postgres.execute(stored.predict("cases", target, probabilities=True))
        assert [rows[0][heading] for heading in headings] == pytest.approx([2 / 11, 9 / 11])


def test_names_that_the_database_takes_for_one(database):
    names = [f"{LONG}food", f"{LONG}staff"] if database.dialect == "postgres" else ["dose", "Dose"]
    model = cw.from_factors([(names, [[1, 2], [3, 9]])])
    database.store("cases", frame := pl.DataFrame({names[0]: [0, 1]}))
    stored = model.to_sql(database.url)
    rows = database.execute(f"SELECT * FROM ({stored.query(names)}) AS answers")
    assert list(rows[1].values()) == [0, 1, pytest.approx(2 / 15)]
    with pytest.raises(cw.CliquewiseError, match="cannot tell the columns"):
        model.to_sql(dialect=database.dialect).log_likelihood("cases")
    if database.dialect == "postgres":
        with pytest.raises(cw.CliquewiseError, match="first 63 bytes"):
            stored.log_likelihood("cases")
    else:
        scores = database.execute(stored.log_likelihood("cases"))
        assert column(scores, "log_likelihood") == pytest.approx(model.log_likelihood(frame))


def test_text_that_only_looks_like_a_date_is_unseen(database):
    days = [date(1900, 1, 1) + timedelta(200 * step) for step in range(300)]
    model = cw.learn({"day": days}, treewidth=0)
    years, months = ("1900", "2000", "2021", "2024"), range(1, 13)
    texts = [f"{year}-{month:02}-{day}" for year in years for month in months for day in (28, 29, 30, 31)]
    texts += ["2021-02-30 10:00", "2021-02-30T10:00Z"]
    database.store("cases", frame := pl.DataFrame({"day": texts}))
    for stored in (model.to_sql(database.url), model.to_sql(dialect=database.dialect)):
        scores = database.execute(stored.log_likelihood("cases"))
        assert column(scores, "log_likelihood") == pytest.approx(model.log_likelihood(frame))
        assert column(scores, "unseen").sum() == 4 * 4 + 3 + 2 + 3 + 2 + 2
    assert (
        len(database.execute(stored.log_likelihood("SELECT '0000-01-01' AS day UNION SELECT '2021-01-01 10:00+99'")))
        == 2
    )


@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
def test_long_decimals_stay_apart(database):
    model = cw.from_factors({"account": [1, 3]}, {"account": [2**60, 2**60 + 1]})
    database.store("cases", pl.DataFrame({"account": [2**60 + 1, 2**60, 2**60 + 2]}), account="DECIMAL(20, 0)")
    for stored in (model.to_sql(database.url), model.to_sql(dialect=database.dialect)):
        scores = database.execute(stored.log_likelihood("cases"))
        assert np.exp(column(scores, "log_likelihood")) == pytest.approx([0.75, 0.25, 0.25])


@pytest.mark.parametrize("database", ["duckdb"], indirect=True)
def test_the_default_order_of_duckdb_makes_no_difference(database):
    database.store("cases", frame := pl.DataFrame({"a": [0, 1, 1, None], "b": ["x", "y", "y", "z"]}))
    with closing(database.connect()) as connection:
        connection.execute("SET default_order = 'desc'")
        model = cw.learn(cw.SQLTable(connection, "cases", fetch=False), missing="state", treewidth=0)
        stored = model.to_sql(connection)
        assert [row[0] for row in connection.execute(stored.query("b")).fetchall()] == ["x", "y", "z"]
        scores = connection.execute(stored.log_likelihood("cases")).fetchall()
    assert [row[3] for row in scores] == pytest.approx(
        cw.learn(frame, missing="state", treewidth=0).log_likelihood(frame)
    )


def test_a_database_without_an_encoding(postgres):
    postgres.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' TEMPLATE template0")
    plain = Scratch("postgres", f"{postgres.url.rpartition('/')[0]}/plain")
    writer = Scratch("postgres", f"{plain.url}?client_encoding=UTF8")
    writer.store("cases", frame := pl.DataFrame({"miejscowość": ["Łódź", "Łódź", "Ełk"]}))
    with closing(plain.connect()) as connection:
        for fetch in (True, False):
            model = cw.learn(cw.SQLTable(connection, "cases", fetch))
            assert model.states == {"miejscowość": ("Ełk", "Łódź")}
        connection.execute("BEGIN")
        statement = model.to_sql(connection).log_likelihood("cases")
        assert connection.info.parameter_status("client_encoding") == "SQL_ASCII"
        connection.execute("COMMIT")
    assert column(writer.execute(statement), "log_likelihood") == pytest.approx(model.log_likelihood(frame))
    with pytest.raises(cw.CliquewiseError, match="encoding has no 'Ł'"):
        model.to_sql(f"{postgres.url}?client_encoding=LATIN1", name="Łx")
