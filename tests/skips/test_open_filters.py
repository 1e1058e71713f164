"""A row that answers a question and lacks its filter gets the answers that the same evidence gets as one case."""

import warnings

import numpy as np
import polars as pl
import pytest
from databases import postgres, server, sqlite  # noqa: F401

import cliquewise as cw

pytestmark = pytest.mark.filterwarnings("ignore::cliquewise.Notice")

APPLIES = {
    "trade": pl.col("work") != "none",
    "shifts": (pl.col("work") != "none") & (pl.col("trade") != "art"),
    "reports": pl.col("work") != "boss",
    "helped": ~pl.col("age").is_between(20, 59),
    "votes": pl.col("age") >= 25,
    "taxed": pl.col("income") >= 40,
}
CASES = [
    {"helped": True},
    {"helped": False, "votes": True, "size": 55.0},  # two spans that overlap
    {"reports": True, "town": "port"},
    {"reports": False, "trade": "farm", "size": 30.0},  # two rules leave two labels
    {"shifts": True},  # one of its filters is a question of the other
    {"shifts": False, "reports": True, "helped": True, "town": "hill", "income": 45.0},
    {"votes": False, "taxed": True, "size": 40.0},  # two numbers
    {"age": 70, "helped": True, "work": "boss", "town": "port"},
    {"town": "hill"},
]
EXCLUSIVE_ROWS = pl.DataFrame(
    {
        "stage": [None, None, None, "baby"],
        "tall": True,
        "toys": [True, True, None, False],
        "wine": [None, True, False, None],
    }
)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    count = 800
    age = rng.integers(90, size=count)
    work = rng.integers(4, size=count)
    trade = np.where(rng.random(count) < 0.5, work % 3, rng.integers(3, size=count))
    columns = {
        "age": age,
        "size": (age + rng.normal(0, 8, count)).round(1),
        "income": (30 + 6 * work + age / 10 + rng.normal(0, 8, count)).round(1),
        "work": np.array(["none", "clerk", "hand", "boss"])[work],
        "trade": np.array(["art", "farm", "mine"])[trade],
        "town": np.where(rng.random(count) < 0.1 + 0.2 * work + 0.1 * trade, "port", "hill"),
        "shifts": rng.random(count) < 0.3 * trade + 0.1,
        "reports": rng.random(count) < 0.3 * work + 0.1,
        "helped": rng.random(count) < age / 90,
        "votes": rng.random(count) < age / 100,
        "taxed": rng.random(count) < 0.5,
    }
    return pl.DataFrame(columns).with_columns(pl.when(asked).then(name) for name, asked in APPLIES.items())


@pytest.fixture(scope="module")
def network(table):
    with warnings.catch_warnings(action="ignore", category=cw.Notice):
        return cw.learn(table)


@pytest.fixture(scope="module")
def mixture(table):
    with warnings.catch_warnings(action="ignore", category=cw.Notice):
        return cw.learn_mixture(table, classes=2, treewidth=1)


@pytest.fixture(scope="module")
def rows(table):
    return pl.DataFrame(CASES, table.schema)


@pytest.fixture(scope="module")
def exclusive():
    """Children are asked about toys, and the others about wine."""
    rng = np.random.default_rng(0)
    stage = rng.integers(4, size=600)
    answers = {name: rng.random(600) < 0.1 + stage / 4 for name in ("tall", "toys", "wine")}
    people = pl.DataFrame({"stage": np.array(["baby", "child", "adult", "elder"])[stage], **answers})
    is_young = pl.col("stage").is_in(["baby", "child"])
    with warnings.catch_warnings(action="ignore", category=cw.Notice):
        return cw.learn(people.with_columns(pl.when(is_young).then("toys"), pl.when(~is_young).then("wine")))


def without(case, name):
    return {other: value for other, value in case.items() if other != name}


def tolerance(model):
    """A mixture integrates over several numbers at once numerically, in `query` too."""
    return 1e-3 if isinstance(model, cw.Mixture) else 1e-9


def test_the_rules_are_those_that_the_table_was_made_with(model):
    skips = {each.name: {skip.filter for skip in each.skips} for each in model._model.variables if each.skips}
    assert skips == {name: set(asked.meta.root_names()) for name, asked in APPLIES.items()}


@pytest.mark.parametrize("target", ["town", "size", "age", "work", "trade", "shifts", "votes"])
def test_probabilities_are_those_of_query(model, rows, target):
    for case, chances in zip(CASES, model.predict_proba(rows, target).to_numpy()):
        answer = model.query(target, without(case, target))
        np.testing.assert_allclose(chances, answer.table, atol=tolerance(model), err_msg=str(case))


def test_likelihoods_are_those_of_the_evidence(model, rows):
    expected = [model.log_evidence(case) for case in CASES]
    np.testing.assert_allclose(model.log_likelihood(rows), expected, atol=tolerance(model))
    assert cw.check(model, rows, pairs=0, rows=2).log_likelihood == pytest.approx(np.mean(expected), abs=1e-3)


def test_an_estimate_is_that_of_the_draws(model, rows):
    found = model.estimate(rows, "size", interval=0.8)
    for at in (0, 5, 6):
        drawn = model.sample(20_000, without(CASES[at], "size"), seed=0)["size"]
        assert found["estimate"][at] == pytest.approx(drawn.mean(), abs=0.8)
        if isinstance(model, cw.Mixture):  # a network's interval is tilted inside its bins, and its draws are not
            assert drawn.is_between(found["low"][at], found["high"][at]).mean() == pytest.approx(0.8, abs=0.03)


def test_a_label_is_as_surprising_as_query_says(model, rows):
    for case, nats in zip(CASES, model.surprise(rows).iter_rows(named=True)):
        assert {name for name, value in nats.items() if value is not None and value == value} == case.keys()
        for name in case.keys() - {"age", "size", "income"}:
            answer = model.query(name, without(case, name))
            as_odd = answer.table[answer.table <= answer[case[name]]].sum()
            assert np.exp(-nats[name]) == pytest.approx(as_odd, abs=tolerance(model)), (case, name)


def test_a_number_is_as_surprising_as_query_says(model, rows):
    nats = model.surprise(rows)["size"]
    for at in (1, 3, 6):
        size = CASES[at]["size"]
        drawn = model.sample(20_000, without(CASES[at], "size"), seed=0)["size"]
        tails = 2 * min((drawn <= size).mean(), (drawn >= size).mean())
        assert np.exp(-nats[at]) == pytest.approx(tails, abs=0.02)


def test_parts_are_the_shapley_values_of_query(model, rows):
    def payoff(*names):
        chance = model.query("town", {name: CASES[6][name] for name in names})["port"]
        return np.log(chance / (1 - chance))

    parts = model.explain(rows[6].drop("size"), "town", "port")
    expected = (payoff("votes") - payoff() + payoff("votes", "taxed") - payoff("taxed")) / 2
    assert parts["votes"][0] == pytest.approx(expected, abs=tolerance(model))


def test_many_rows_are_explained_as_one_is(network, rows):
    many = network.explain(pl.concat([rows[5]] * 600), "size").tail(1)
    np.testing.assert_allclose(many.to_numpy(), network.explain(rows[5], "size").to_numpy(), atol=1e-9)


def test_the_likeliest_filling_is_that_of_one_case(network, rows):
    for case, filled in zip(CASES[:7], network.impute(rows).iter_rows(named=True)):
        for name, state in network.most_likely(given=case).items():
            if name in ("work", "trade", "town", "age", "size", "income") and state is not None:
                assert network.query(name, {name: filled[name]})[state] == 1, (case, name)


def test_draws_of_one_filter_allow_for_the_others(model, rows):
    [drawn] = model.impute(pl.concat([rows[4]] * 3000), draws=1, seed=0)
    assert drawn.select(APPLIES["shifts"].all()).item()
    if isinstance(model, cw.MarkovNetwork):  # a mixture is fitted afresh for each copy
        assert (drawn["work"] == "boss").mean() == pytest.approx(model.query("work", CASES[4])["boss"], abs=0.025)


def test_classes_are_those_of_the_allowed_labels(mixture, rows):
    spelt = pl.concat([rows[2].with_columns(work=pl.lit(label)) for label in ("none", "clerk", "hand")])
    weights = np.exp(np.asarray(mixture.log_likelihood(spelt)))
    expected = np.average(mixture.membership(spelt).to_numpy(), axis=0, weights=weights)
    np.testing.assert_allclose(mixture.membership(rows).row(2), expected)


def test_answers_that_exclude_each_other(exclusive):
    with pytest.warns(cw.Notice, match="1 of the rows are impossible"):
        assert np.isneginf(exclusive.log_likelihood(EXCLUSIVE_ROWS)).tolist() == [False, True, False, False]
    assert exclusive.surprise(EXCLUSIVE_ROWS)["toys"].head(2).is_finite().all()


def test_a_question_that_another_answer_rules_out_has_no_prediction(exclusive):
    with warnings.catch_warnings(action="error", category=cw.Notice):
        assert exclusive.predict(EXCLUSIVE_ROWS, "wine").is_null().to_list() == [True, True, False, True]


def assert_sql_agrees(database, model, rows, targets):
    database.store("cases", rows)
    stored = model.to_sql(database.url)
    found = [row["log_likelihood"] for row in database.execute(stored.log_likelihood("cases"))]
    np.testing.assert_allclose(found, model.log_likelihood(rows))
    for target in targets:
        answers = database.execute(stored.predict("cases", target, probabilities=True))
        found = [[value for name, value in row.items() if name.startswith("P(")] for row in answers]
        np.testing.assert_allclose(np.array(found, float), model.predict_proba(rows, target).to_numpy(), atol=1e-9)


def test_sql_agrees(network, rows, sqlite):  # noqa: F811
    assert_sql_agrees(sqlite, network, rows, ["size"])


def test_sql_agrees_on_a_table_without_the_filters(network, rows, sqlite):  # noqa: F811
    assert_sql_agrees(sqlite, network, rows.drop("age", "work"), ["age"])


def test_sql_has_no_answer_for_answers_that_exclude_each_other(exclusive, postgres):  # noqa: F811
    assert_sql_agrees(postgres, exclusive, EXCLUSIVE_ROWS, ["tall"])


def test_a_number_whose_gaps_are_a_state(table, rows, sqlite):  # noqa: F811
    ages = table.select("age", "size", "helped", "votes").with_columns(pl.when(pl.col("size") > 0).then("age"))
    model = cw.learn(ages, missing={"age": "state"})
    rows = rows.select("size", "helped", "votes").head(2)
    assert np.asarray(model.log_likelihood(rows)) == pytest.approx([model.log_evidence(case) for case in CASES[:2]])
    assert_sql_agrees(sqlite, model, rows, [])
