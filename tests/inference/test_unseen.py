"""Values that training never saw, pooled labels, wild cells and numbers at the limits of a float."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.api.typed_evidence import parse_given
from cliquewise.model.wild import tame_range


def network(table):
    return cw.learn(table, method="greedy")


def mixture(table):
    return cw.learn_mixture(table, classes=1, treewidth=1)


KINDS = [network, mixture]


def policies():
    """Of 3,200 rows, 200 are spread over 100 rare shops."""
    rng = np.random.default_rng(0)
    claims = rng.integers(9, size=3200)
    shops = [f"rare {at // 2}" for at in range(200)] + [f"shop {at % 5}" for at in range(3000)]
    level = np.append([0, 100], rng.integers(101, size=3198))
    columns = {"claims": claims, "risk": np.where(claims >= 4, "bad", "good"), "shop": shops, "level": level}
    return pl.DataFrame(columns)


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return request.param(policies())


def test_a_count_past_the_range_answers_as_the_nearest_does(model):
    with pytest.warns(cw.Notice, match="taken as the nearest"):
        chances = model.predict_proba({"claims": [12, 8, -1, 0]}, "risk")["bad"]
    assert chances[0] == chances[1] > 0.95
    assert chances[2] == chances[3] < 0.05
    for claims in (12, cw.between(10, None), [12, 13], parse_given(model, ["claims=12"])["claims"]):
        assert model.query("risk", {"claims": claims})["bad"] == pytest.approx(chances[1])
    assert set(model.sample(20, {"claims": 12}, seed=0)["claims"]) == {12}
    assert model.impute({"claims": [12], "risk": [None]}).row(0) == (12, "bad")
    odd = model.surprise({"claims": [8, 9, 12, 900]})["claims"]
    assert odd[0] < 3 < 7 < odd[1] < odd[2] < odd[3]


def test_the_states_of_a_given_model_are_all_that_there_are():
    given = cw.from_factors({("a", "b"): np.ones((3, 2))})
    with pytest.raises(cw.CliquewiseError, match="has no state 5"):
        given.query("b", {"a": 5})


def test_an_unseen_value_costs_at_least_the_rarest_seen(model):
    for name, unseen in {"claims": 12, "risk": "unheard of", "shop": "new"}.items():
        rarest = model.log_likelihood({name: policies()[name]}).min()
        [cost] = model.log_likelihood({name: [unseen]})
        assert cost <= rarest
        assert cost == pytest.approx(-np.log(3201))
    assert model.log_likelihood({"risk": ["?!"], "shop": ["new"]}) == pytest.approx([-2 * np.log(3201)])
    assert model.log_evidence({"claims": 12}) == pytest.approx(-np.log(3201))


def test_a_pooled_label_has_its_share_and_its_name(model):
    share = pytest.approx(2 / 3200, rel=0.03)
    assert np.exp(model.log_evidence({"shop": "rare 7"})) == share
    assert np.exp(model.log_evidence(parse_given(model, ["shop=rare 7,rare 8"]))) / 2 == share
    assert np.exp(model.log_likelihood({"shop": ["rare 7", " Rare 7"]})).tolist() == [share, share]
    assert np.exp(-model.surprise({"shop": ["rare 7"]}).item()) == share
    assert model.query("shop")["rare 7"] == share
    assert model.query("shop")["(other)"] == pytest.approx(200 / 3200, rel=0.03)
    assert np.exp(model.log_likelihood({"shop": policies()["shop"].unique()})).sum() == pytest.approx(1)
    given = {"shop": {"rare 7": 3, "rare 8": 1}}
    posterior = model.query("shop", given)
    assert [posterior[f"rare {at}"] for at in (7, 8, 9)] == pytest.approx([0.75, 0.25, 0])
    drawn = model.sample(2000, given, seed=0)["shop"]
    assert set(drawn) == {"rare 7", "rare 8"}
    assert (drawn == "rare 7").mean() == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("ends", [(500, 600), (None, -300), (40.2, 40.7)])
def test_a_range_that_no_value_could_lie_in_is_refused(model, ends):
    for ask in (model.log_evidence, lambda given: model.sample(5, given)):
        with pytest.raises(cw.ImpossibleEvidenceError, match="level="):
            ask({"level": cw.between(*ends)})


def test_a_range_just_past_the_end_is_rare(model):
    assert np.exp(model.log_evidence({"level": cw.between(101, 105)})) < 2e-3


def test_a_renamed_column_gets_a_notice(model, recwarn):
    rows = policies()[:5]
    model.predict(rows.drop("risk").with_columns(note=1), "risk")
    model.predict(rows.drop("claims"), "risk")
    assert not recwarn.list
    with pytest.warns(cw.Notice, match="model has 'claims', which the table lacks.*'n_cases', which went unused"):
        model.predict(rows.rename({"claims": "n_cases"}), "risk")


def pays():
    rng = np.random.default_rng(0)
    years = rng.normal(20, 5, 2000)
    return pl.DataFrame({"years": years, "pay": (30_000 + 1000 * years + rng.normal(0, 2000, 2000)).round(2)})


@pytest.mark.parametrize("learner", KINDS)
@pytest.mark.parametrize("wild", [[5e9], [-1e300], [5e9, 4e8, 1e7, -5e9]])
def test_wild_cells_hardly_change_the_answers_for_other_rows(learner, wild):
    clean = pays()
    spoilt = learner(clean.with_columns(clean["pay"].clone().scatter(range(len(wild)), wild)))
    expected = learner(clean).estimate(clean, "pay", interval=0.9)
    found = spoilt.estimate(clean, "pay", interval=0.9)
    assert np.abs((found - expected).to_numpy()).mean() < 200
    assert found["estimate"].is_between(found["low"], found["high"]).all()
    [drawn] = spoilt.impute(clean[:300].with_columns(pay=None), draws=1, seed=0)
    assert drawn["pay"].is_between(clean["pay"].min(), clean["pay"].max()).mean() > 0.99
    assert spoilt.surprise({"years": [20], "pay": wild[:1]})["pay"][0] > 30


@pytest.mark.parametrize("learner", KINDS)
def test_a_wild_count_does_not_move_a_mean(learner):
    counts = np.append(np.arange(1999) % 5, 5_000_000)
    model = learner({"count": counts, "side": np.arange(2000) % 2})
    assert model.estimate({"side": [0]}, "count")[0] == pytest.approx(2, abs=0.1)


def test_a_long_tail_and_a_far_group_are_not_wild():
    rng = np.random.default_rng(0)
    for values in (rng.lognormal(size=3000), np.append(rng.normal(size=2000), rng.normal(1e4, 1, 10))):
        assert tame_range(np.sort(values), np.ones(values.size)) == (values.min(), values.max())


@pytest.mark.parametrize("learner", KINDS)
@pytest.mark.parametrize(("origin", "unit"), [(1.7e15, 1000), (1.7e15, 1), (0, 1e-320), (0, 1e-310), (0, 1e300)])
def test_estimates_keep_their_digits_at_any_size(learner, origin, unit):
    steps = np.arange(600.0)
    half = np.where(steps < 240, "early", "late")
    table = {"when": origin + unit * steps, "half": half}
    model, plain = (learner(pl.concat([pl.DataFrame(each)] * 2)) for each in (table, {"when": steps, "half": half}))
    found, expected = (each.estimate({"half": ["early", "late"]}, "when", 0.9).to_numpy() for each in (model, plain))
    assert (found - origin) / unit == pytest.approx(expected, abs=4)
    assert np.isfinite(model.log_likelihood(table)).all()
    assert model.surprise(table)["when"].median() < 2
    assert model.sample(200, seed=0)["when"].is_between(origin, origin + 599 * unit).all()


def test_update_widens_a_range():
    rng = np.random.default_rng(0)
    old = pl.DataFrame({"age": rng.integers(18, 79, 2000), "side": rng.integers(2, size=2000)})
    new = old[:1500].with_columns(pl.col("age") + 100.5)
    model = network(old).update(new)
    everyone = np.append(old["age"], new["age"])
    assert model.estimate({"side": [None]}, "age")[0] == pytest.approx(everyone.mean(), abs=0.2)
    drawn = model.sample(20_000, seed=0)["age"]
    assert np.quantile(drawn, [0.1, 0.5, 0.7, 0.99]) == pytest.approx(
        np.quantile(everyone, [0.1, 0.5, 0.7, 0.99]), abs=2
    )
    assert np.exp(model.log_evidence({"age": cw.between(110, None)})) == pytest.approx(1500 / 3500, abs=0.01)
    wild = network(old).update({"age": [5e9, 40], "side": [0, 1]})
    assert wild.estimate({"side": [None]}, "age")[0] == pytest.approx(old["age"].mean(), abs=0.2)


def test_a_non_answer_is_unobserved_and_is_not_filled():
    often = ["Never", "Sometimes", "Often", "Always"] * 50
    model = network({"often": often, "low": [each in ("Never", "Sometimes") for each in often]})
    rows = {"often": ["Don't know", None], "low": [True, True]}
    assert model.query("low", {"often": "Don't know"})[True] == pytest.approx(0.5)
    assert model.log_likelihood(rows) == pytest.approx(np.log([0.5, 0.5]))
    assert model.impute(rows)["often"].to_list() in (["Don't know", "Never"], ["Don't know", "Sometimes"])


@pytest.mark.parametrize("learner", KINDS)
def test_a_time_zone_comes_back(learner):
    table = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=200, freq="7h", tz="Europe/Paris")})
    table["late"] = np.arange(200) >= 120
    model = learner(table)
    for found in (model.sample(20, seed=0)["at"], model.estimate(table, "at")):
        assert str(found.dt.tz) == "Europe/Paris"
        assert found.between(table["at"].min(), table["at"].max()).all()
