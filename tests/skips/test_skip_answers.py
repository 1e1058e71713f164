"""Every kind of model keeps its skip rules in every answer."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from benchmarks import skips as benchmark

pytestmark = pytest.mark.filterwarnings("ignore::cliquewise.Notice")


def assert_obeys(frame, applies):
    for question, asked in applies.items():
        assert frame.select((asked == pl.col(question).is_not_null()).fill_null(False).all()).item(), question


def test_samples_have_a_question_just_where_it_applies(model, applies):
    assert_obeys(model.sample(3000, seed=0), applies)
    assert_obeys(model.sample(300, {"wage": 40, "packs": "few", "hours": "long"}, seed=0), applies)


@pytest.mark.parametrize("draws", [None, 2])
def test_imputation_fills_just_what_applies(model, people, applies, draws):
    filled = model.impute(people, draws=draws, seed=0)
    for copy in filled if draws else [filled]:
        assert_obeys(copy, applies)
        assert all((copy[name] == people[name]).all() for name in people.columns)


def test_a_value_tells_what_it_implies(model):
    assert model.query("sex", {"births": 1})["f"] == 1
    assert model.query(["smoked", "smokes"], {"packs": "few"})[True, True] == pytest.approx(1)
    assert model.query("work", {"hours": "long"})["none"] == 0
    assert model.most_likely(given={"births": 0})["sex"] == "f"
    with pytest.raises(cw.ImpossibleEvidenceError, match="'wage' does not apply where 'age' is up to 26"):
        model.query("sex", {"age": 26, "wage": 40})
    assert sum(model.query("sex", {"age": 27, "wage": 40}).values()) == pytest.approx(1)


def test_shares_are_among_those_asked(model, people):
    for question, state in (("smokes", True), ("hours", "long"), ("births", 0)):
        share = (people[question] == state).mean()
        assert model.query(question)[state] == pytest.approx(share, abs=0.03)
        assert model.marginals()[question][state] == pytest.approx(model.query(question)[state], abs=1e-5)
    table = cw.tabulate(people, "smokes")
    assert table["estimate"][1] == pytest.approx(people["smokes"].mean())


def test_what_cannot_apply_is_blank(model):
    assert model.query("births", {"sex": "m"})[None] == 1
    assert model.marginals({"age": cw.between(13, 20)})["wage"][None] == 1
    joint = model.query(["births", "smoked"], {"sex": "m"})
    assert joint[None, True] == pytest.approx(model.query("smoked", {"sex": "m"})[True])
    assert model.most_likely(["births", "smoked"], {"sex": "m"})["births"] is None
    assert model.most_likely(given={"smoked": False})["packs"] is None
    assert "births" not in model.most_informative("age", {"sex": "m"})


def test_an_interval_is_of_those_asked(network, people):
    answer = network.query("smokes", interval=0.95)
    assert answer.low[True] < people["smokes"].mean() < answer.high[True]
    assert answer.high[True] - answer.low[True] > 0.06  # that of 750 rows, not of 1,500
    assert network.query("births", {"sex": "m"}, interval=0.95).low[None] == 1


def test_a_filter_that_sways_its_question_does_not_widen_the_interval():
    rng = np.random.default_rng(0)
    old, town = rng.random((2, 8000)) < 0.5
    smoked = rng.random(8000) < np.where(old, 0.8, 0.2)
    smokes = rng.random(8000) < np.where(old, 0.2, 0.7) + 0.1 * town
    rows = pl.DataFrame({"old": old, "town": town, "smoked": smoked, "smokes": smokes})
    rows = rows.with_columns(smokes=pl.when("smoked").then("smokes"))
    answer = cw.learn(rows).query("smokes", {"town": True}, interval=0.95)
    direct = cw.tabulate(rows, "smokes", given={"town": True}).row(-1, named=True)
    assert (answer.low[True], answer.high[True]) == pytest.approx((direct["low"], direct["high"]), abs=0.015)


def test_a_rule_for_the_middle_of_a_range_outlasts_one_for_its_end():
    rng = np.random.default_rng(0)
    age = rng.integers(100, size=3000)
    first = np.where((age >= 35) & (age < 65), np.nan, rng.integers(2, size=3000))
    second = np.where(age >= 90, np.nan, rng.integers(2, size=3000))
    model = cw.learn({"age": age, "first": first, "second": second}, bins={"age": [35, 65, 90]})
    shares = model.query("age", {"age": cw.between(10, None), "first": 1, "second": 1}).table
    assert shares == pytest.approx([0.5, 0, 0.5, 0], abs=0.08)


def test_rows_are_answered_as_single_cases_are(network, people):
    rows = people.select("sex", "work", "births", "hours", "smoked").head(40)
    for target in ("sex", "work", "births", "smoked"):
        for row, chances in zip(rows.iter_rows(named=True), network.predict_proba(rows, target).to_numpy()):
            answer = network.query(target, {name: value for name, value in row.items() if name != target})
            expected = np.full(chances.size, np.nan) if None in answer else answer.table
            np.testing.assert_allclose(chances, expected, atol=1e-9)


def test_predictions_and_estimates(model, people):
    assert (model.predict(people, "births").is_null() == (people["sex"] == "m")).all()
    assert (model.estimate(people, "wage").is_null() == (people["age"] < 27)).all()
    assert model.estimate(people.drop_nulls("wage"), "age").min() >= 27


def test_an_answer_where_none_applies_is_kept_and_surprising(model, people):
    stray = people.head(1).with_columns(sex=pl.lit("m"), births=0)
    assert model.impute(stray)["births"][0] == 0
    assert model.surprise(stray)["births"][0] > 7
    assert np.isfinite(model.log_likelihood(stray)).all()


def test_synthesis(people, applies):
    rows = cw.synthesize(people.select("sex", "age", "births", "wage").head(500), 1000)
    for question in ("births", "wage"):
        assert rows.filter(~applies[question])[question].is_null().all(), question


def test_questions_behind_one_filter_are_not_linked_for_that():
    frame, truth = benchmark.survey(2000, 0, 0.0)
    model = cw.learn(frame)
    behind = {link for link in map(frozenset, model.edges) if all(name[0] in "qa" for name in link)}
    assert behind == {link for link in truth if all(name[0] in "qa" for name in link)}
    assert len(model.links()) == len(model.edges)
    assert cw.independence_test(frame, "q0", "q3").p_value > 0.01


def test_a_condition_that_does_not_apply_keeps_its_rows(people):
    test = cw.independence_test(people, "smoked", "sex", "packs")
    assert test.rows > 0.9 * people.height


def test_the_check_of_fit_sees_a_question_only_where_it_applies():
    rng = np.random.default_rng(0)
    woman = rng.random(4000) < 0.5
    tall = rng.random(4000) < np.where(woman, 0.1, 0.9)
    model = cw.learn({"woman": woman, "tall": tall, "q": np.where(woman, rng.integers(3, size=4000), np.nan)})
    assert model._model.record.assessment.pairs_off == 0


@pytest.mark.parametrize("connect", [lambda: sqlite3.connect(":memory:"), duckdb.connect], ids=["sqlite", "duckdb"])
def test_sql_agrees(network, people, connect):
    rows = people.head(150).with_columns(
        pl.when(pl.int_range(150) % 4 > 0).then(pl.col("sex", "smoked", "age", "work"))
    )
    kinds = "sex TEXT, age INT, work TEXT, smoked BOOL, births INT, smokes BOOL, packs TEXT, wage DOUBLE, hours TEXT"
    with closing(connect()) as connection:
        connection.execute(f"CREATE TABLE people ({kinds})")
        connection.executemany(f"INSERT INTO people VALUES ({', '.join('?' * rows.width)})", rows.rows())
        stored = network.to_sql(connection)
        for target in ("sex", "age", "work", "packs", "wage"):
            expected = network.predict_proba(rows, target).to_numpy()
            found = connection.execute(stored.predict("people", target, probabilities=True)).fetchall()
            np.testing.assert_allclose(np.array([row[-1 - expected.shape[1] : -1] for row in found], float), expected)
        found = connection.execute(stored.log_likelihood("people")).fetchall()
        np.testing.assert_allclose([row[-2] for row in found], network.log_likelihood(rows), atol=1e-12)
        found = connection.execute(stored.query("hours", {"wage": 40})).fetchall()
        assert dict(found) == pytest.approx(dict(network.query("hours", {"wage": 40})))
        assert connection.execute(stored.query("births", {"sex": "m"})).fetchall() == [(None, 1)]
