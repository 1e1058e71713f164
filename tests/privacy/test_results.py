"""What a private model and its rows are good for."""

import json
from datetime import date, datetime, timedelta
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from databases import database, postgres, server, sqlite  # noqa: F401

import cliquewise as cw
from cliquewise.chordal.junction import junction_forest, neighbours_of
from cliquewise.privacy.fitting import Margins, Measured
from cliquewise.privacy.rounding import rounded_draws

pytest.importorskip("opendp")
pytestmark = pytest.mark.usefixtures("questions")  # without noise, so that no test can fail by chance


def test_margins_are_those_of_the_joint_table_and_spread_is_their_transpose():
    rng = np.random.default_rng(0)
    cards = (2, 3, 4, 3, 2)
    tree = junction_forest(neighbours_of(5, [(0, 1, 2, 3), (2, 3, 4)]))
    joint = rng.random(cards)
    groups = [np.array(each) for each in ([0, 1], [1, 0, 1], [0, 0, 1, 2], [0, 1, 2], [0, 1])]
    measured = []
    expected = []
    for members in [(4,), (3, 4), *combinations(range(4), 2), *combinations(range(4), 3)]:
        table = np.zeros([groups[member].max() + 1 for member in members])
        np.add.at(table, np.ix_(*(groups[member] for member in members)), np.einsum(joint, range(5), members))
        expected += table.ravel().tolist()
        measured.append(Measured(members, tuple(groups[member] for member in members), *[table.ravel()] * 3))
    margins = Margins(cards, tree, measured)
    tables = np.concatenate([np.einsum(joint, range(5), clique).ravel() for clique in tree.cliques])
    assert margins.of(tables) == pytest.approx(expected)
    values = rng.normal(size=len(expected))
    assert margins.spread(values) @ tables == pytest.approx(values @ expected)


def test_rounded_draws_have_their_expected_counts():
    rng = np.random.default_rng(0)
    network = cw.from_factors([(("a", "b"), rng.random((3, 4))), (("b", "c"), rng.random((4, 3)))])
    codes = rounded_draws(network._model.network.whole.forest, 10_000, rng)
    for pair, members in (["a", "b"], [0, 1]), (["b", "c"], [1, 2]):
        expected = 10_000 * network.query(pair).table
        counts = np.bincount(np.ravel_multi_index(codes[members], expected.shape))
        assert counts == pytest.approx(expected.ravel(), abs=4)  # independent draws miss by 30


def test_a_private_network_answers_and_says_what_it_is(people):
    network = cw.learn(people, epsilon=2)
    assert network.query("coughs", {"smokes": True})["often"] == pytest.approx(0.8, abs=0.07)
    assert network.query("smokes", {"town": "Ayr"})[True] == pytest.approx(0.7, abs=0.07)
    assert network.sample(5).columns == people.columns
    assert network.links()["p_value"].is_null().all()
    for text in (str(network), network._repr_html_()):
        assert "Differentially private for one row, with epsilon 2 and delta 1e-09" in text
    with pytest.raises(cw.CliquewiseError, match="no intervals"):
        network.query("coughs", interval=0.9)


@pytest.fixture(scope="module")
def typed():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "count": rng.poisson(3, 6000).astype(np.uint8),
            "price": rng.lognormal(3, 0.5, 6000).round(2),
            "day": [date(2020, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 700, 6000)],
            "seen": [datetime(2024, 3, 1) + timedelta(0, int(each)) for each in rng.integers(0, 10**7, 6000)],
            "code": rng.choice(["01", "02", None], 6000).tolist(),
        }
    )


@pytest.mark.parametrize("form", ["polars", "pandas", "arrow", "csv"])
def test_values_come_back_in_the_tables_own_types(form, typed, tmp_path):
    typed.write_csv(tmp_path / "typed.csv")
    forms = {"polars": typed, "pandas": typed.to_pandas(), "arrow": typed.to_arrow(), "csv": tmp_path / "typed.csv"}
    rows = cw.synthesize(forms[form], epsilon=3)
    if form == "csv":
        assert rows.schema == typed.cast({"count": pl.Int64}).schema
    else:
        assert pa.table(rows).schema.types == pa.table(forms[form]).schema.types
    rows = pl.DataFrame(pa.table(rows))
    assert len(rows) == pytest.approx(6000, abs=60)
    assert rows["price"].median() == pytest.approx(typed["price"].median(), rel=0.1)
    assert rows["price"].round(2).equals(rows["price"])
    assert rows["count"].mean() == pytest.approx(3, abs=0.25)
    assert abs(rows["seen"].median() - typed["seen"].median()) < timedelta(12)
    assert set(rows["code"]) == {"01", "02", None}


def test_values_outside_what_was_declared_are_clamped_or_gaps(people):
    declared = {"bounds": {"age": (30, 60)}, "types": {"town": ["Ayr", "Bath"]}, "columns": ["town", "age"]}
    with pytest.warns(cw.Notice, match="values of 'town' are not among the known labels"):
        rows = cw.synthesize(people, epsilon=5, **declared)
    assert (rows["age"].min(), rows["age"].max()) == (30, 60)
    assert rows["town"].null_count() == pytest.approx(800, abs=100)


def test_a_small_table_keeps_its_values_and_is_told_what_it_may_lack():
    rng = np.random.default_rng(0)
    ratings = {name: rng.integers(1, 7, 1500) for name in "abcdefgh"}
    ages = rng.integers(20, 60, 1500)
    fares = [f"{fare:.{1 + at % 4}f}" for at, fare in enumerate(rng.uniform(5, 50, 1500))]
    with pytest.warns(cw.Notice, match="can be missed though it has"):
        rows = cw.synthesize({**ratings, "age": ages, "fare": fares}, epsilon=1)
    assert all(set(rows[name]) == {1, 2, 3, 4, 5, 6} for name in ratings)
    assert rows["age"].n_unique() > 30
    assert rows["fare"].median() == pytest.approx(27.5, abs=4)


def test_the_dearest_columns_stay_within_the_budget():
    """Each is found by every refinement, and then has few values."""
    steps = np.random.default_rng(0).integers(3, size=(4, 2500))
    network = cw.learn(123_456_789_012 + steps.T / 10, epsilon=1)
    assert len(network.variables) == 4


@pytest.mark.parametrize(("dtype", "largest"), [(pl.Int8, 127), (pl.Decimal(4, 2), 99.99)])
def test_bounds_past_what_a_type_holds_do_not_overflow_it(dtype, largest):
    table = pl.DataFrame({"x": [largest] * 500}).cast(dtype)
    rows = cw.synthesize(table, epsilon=0.3, bounds={"x": (-1000, 1000)})
    assert rows.schema == table.schema
    assert float(rows["x"].max()) == largest


def test_given_edges_are_the_bins(people):
    network = cw.learn(people, epsilon=2, columns=["age"], bins={"age": [40, 65]})
    assert network.query("age").table == pytest.approx(np.array([22, 25, 25]) / 72, abs=0.04)


def test_identifiers_never_come_out(people):
    table = people.select("town", name=pl.format("Mx {}", pl.int_range(pl.len())))
    with pytest.warns(cw.Notice, match="No value of 'name'"):
        assert set(cw.synthesize(table, epsilon=2)["name"]) == {"(other)"}


def test_rules_and_evidence_hold_in_the_draws(people):
    table = people.with_columns(months=12 * pl.col("age"))
    rules = ["months = 12 * age", "age >= 30 OR NOT smokes"]
    rows = cw.synthesize(table, 500, epsilon=3, rules=rules, given={"town": "Bath"})
    assert len(rows) == 500
    assert rows["months"].equals(12 * rows["age"])
    assert rows.filter("smokes")["age"].min() >= 30
    assert set(rows["town"]) == {"Bath"}


@pytest.fixture(scope="module")
def visits(people):
    """Subjects have one row or six, all alike, so that any cap keeps the same counts."""
    rows = people.with_columns(who=pl.int_range(pl.len()), fee=pl.when(pl.col("age") > 30).then(pl.col("age") / 4))
    return pl.concat([rows.drop("age"), *[rows.drop("age").head(200)] * 5])


def test_a_database_gives_the_counts_that_memory_gives(database, visits, questions):  # noqa: F811
    table = visits.drop("smokes")
    database.store("visits", table)
    options = {"epsilon": 5, "subject": "who", "subject_rows": 2, "bounds": {"fee": (0, 25)}}
    cw.learn(table, **options)
    in_memory = questions.copy()
    questions.clear()
    cw.learn(cw.SQLTable(database.url, "visits"), **options)
    assert questions == in_memory
    assert questions[0] == [4200]


def test_dask_gives_the_counts_that_memory_gives(visits, questions):
    frames = pytest.importorskip("dask.dataframe")
    options = {"epsilon": 5, "subject": "who", "subject_rows": 2}
    cw.learn(visits, **options)
    in_memory = questions.copy()
    questions.clear()
    cw.learn(frames.from_pandas(visits.to_pandas(), npartitions=3), **options)
    assert questions == in_memory


def test_each_synthetic_row_is_a_new_subject(visits):
    rows = cw.synthesize(visits.to_pandas(), 100, epsilon=3, subject="who", columns=["town"])
    assert isinstance(rows, pd.DataFrame)
    assert rows["who"].tolist() == list(range(1, 101))


def test_the_commands(people, command, tmp_path):
    people.write_csv(tmp_path / "people.csv")
    flags = ["--epsilon", 2, "--delta", 1e-7, "--bounds", "age=18,89"]
    privacy = json.loads(command("learn", "people.csv", *flags, "--json"))["privacy"]
    assert (privacy["epsilon"], privacy["delta"], privacy["public"][1]) == (2, 1e-7, "the bounds of 'age'")
    command("synthesize", "people.csv", *flags, "--rows", 30, "--given", "town=Cork", "-o", "rows.csv")
    assert pl.read_csv("rows.csv")["town"].to_list() == ["Cork"] * 30
    for flag in ("--dry-run", "--mixture"):
        with pytest.raises(SystemExit):
            command("learn", "people.csv", "--epsilon", 1, flag)
