"""`tabulate`, and `differences` under a design."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import cliquewise as cw
from benchmarks import groups
from cliquewise.cli import main

NAMED = {"survey_weights": "w", "strata": "stratum", "clusters": "psu"}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 100, 1200)
    return pl.DataFrame(
        {
            "age": age,
            "pay": rng.normal(100 + age, 10),
            "ill": np.where(rng.random(1200) < np.where(age >= 95, 0.9, 0.1), "yes", "no"),
            "town": rng.choice(["east", "north", "west"], 1200),
            "visits": rng.integers(4, size=1200),
            "w": rng.uniform(1, 3, 1200),
            "stratum": np.arange(1200) // 200,
            "psu": np.arange(1200) // 100,
        }
    )


def test_a_mean_has_students_interval(people):
    found = cw.tabulate(people, "pay", "town", interval=0.9)
    assert found.columns == ["town", "estimate", "low", "high", "rows"]
    for town, estimate, low, high, rows in found.rows():
        pay = people.filter(town=town)["pay"].to_numpy()
        assert (estimate, low, high) == pytest.approx((pay.mean(), *stats.ttest_1samp(pay, 0).confidence_interval(0.9)))
        assert rows == pay.size


def test_shares_are_weighted_and_groups_are_crossed(people):
    found = cw.tabulate(people, "ill", ["visits", "town"], **NAMED)
    assert found.columns == ["visits", "town", "ill", "estimate", "low", "high", "rows"]
    assert len(found) == 24
    for visits, town, ill, estimate, low, high, rows in found.rows():
        group = people.filter(visits=visits, town=town)
        assert (estimate, rows) == (pytest.approx(group.filter(ill=ill)["w"].sum() / group["w"].sum()), len(group))
        assert 0 <= low < estimate < high <= 1


@pytest.mark.parametrize(
    ("given", "typed", "kept"),
    [
        ({"age": cw.between(95, None)}, "age=95..", pl.col("age") >= 95),
        ({"age": 40}, "age=40", pl.col("age") == 40),
        ({"age": [40, 97]}, "age=40,97", pl.col("age").is_in([40, 97])),
        ({"town": ["east", "west"]}, "town=east,west", pl.col("town") != "north"),
        ({"visits": cw.between(1, 2), "town": None}, "visits=1..2", pl.col("visits").is_between(1, 2)),
    ],
)
def test_evidence_picks_rows_by_their_own_values(people, given, typed, kept, tmp_path, capsys):
    wanted = people.filter(kept)["pay"]
    found = cw.tabulate(people, "pay", given=given)
    assert found.select("estimate", "rows").row(0) == (pytest.approx(wanted.mean()), len(wanted))
    people.write_csv(tmp_path / "p.csv")
    main(["tabulate", str(tmp_path / "p.csv"), "pay", "--given", typed, "--json"])
    assert json.loads(capsys.readouterr().out) == [pytest.approx(found.row(0, named=True))]


def test_likelihoods_weight_the_rows(people):
    found = cw.tabulate(people, "pay", given={"ill": {"yes": 0.8, "no": 0.1}})
    assert found["estimate"].item() == pytest.approx(
        np.average(people["pay"], weights=np.where(people["ill"] == "yes", 8, 1))
    )


def test_few_numbers_have_shares_and_many_a_mean_unless_told(people):
    assert cw.tabulate(people, "visits")["visits"].to_list() == [0, 1, 2, 3]
    assert cw.tabulate(people, "visits", types={"visits": "number"})["estimate"].item() == pytest.approx(
        people["visits"].mean()
    )
    counts = people.with_columns(pl.col("age") % 12)
    assert cw.tabulate(counts, "age")["estimate"].item() == pytest.approx(counts["age"].mean())
    assert len(cw.tabulate(counts, "age", types={"age": "label"})) == 12
    assert cw.tabulate(people, "age", bins={"age": [65]})["estimate"][1] == pytest.approx((people["age"] >= 65).mean())


def test_counted_rows_give_what_repeated_rows_do(people):
    counted = people.group_by("town", "ill").len("n")
    whole = cw.tabulate(people, "ill", "town")
    assert cw.tabulate(counted, "ill", "town", weights="n")[:, 2:].to_numpy() == pytest.approx(whole[:, 2:].to_numpy())


def test_gaps_are_left_out_and_the_frame_is_the_callers():
    frame = pd.DataFrame({"rows": ["a", "a", "a", None, "b", "b"], "y": ["u", "v", None, "u", "u", "u"]})
    found = cw.tabulate(frame, "y", "rows")
    assert isinstance(found, pd.DataFrame)
    assert (found["estimate"].tolist(), found.iloc[:, -1].tolist()) == ([0.5, 0.5, 1, 0], [2] * 4)


def test_none_and_all_have_the_binomial_interval():
    found = cw.tabulate({"g": ["a"] * 40 + ["b"] * 2, "y": [0] * 41 + [1]}, "y", "g").filter(g="a")
    high = stats.binomtest(0, 40).proportion_ci().high
    assert found.select("low", "high").rows() == [pytest.approx((1 - high, 1)), pytest.approx((0, high))]


def test_what_the_clusters_are_too_few_to_tell_is_refused(people):
    with pytest.raises(cw.CliquewiseError, match="no stratum has two clusters"):
        cw.tabulate(people.with_columns(one=pl.col("psu").is_in([0, 2])), "ill", given={"one": True}, **NAMED)
    with pytest.warns(cw.Notice, match="no interval for the rows of 'True'"):
        found = cw.tabulate(people.with_columns(one=pl.col("psu") == 0), "pay", "one", **NAMED)
    assert (found["estimate"].null_count(), found["low"].is_null().to_list()) == (0, [False, True])
    with pytest.raises(cw.CliquewiseError, match="no stratum has two clusters"):
        cw.independence_test(people.with_columns(pl.when(pl.col("psu") == 0).then("pay")), "pay", "age", **NAMED)
    with pytest.raises(cw.CliquewiseError, match="cannot be compared"):
        cw.differences(people.with_columns(g=pl.col("psu") % 2), "g", **NAMED)


def test_a_stratum_left_with_one_cluster_is_answered(people):
    with pytest.warns(cw.Notice, match="Only one cluster"):
        found = cw.tabulate(people.filter(pl.col("psu") > 0), "pay", **NAMED)
    assert found["low"].item() < people["pay"].mean() < found["high"].item()


def test_the_strata_can_be_the_groups_too(people, tmp_path):
    people.write_csv(tmp_path / "people.csv")
    expected = cw.tabulate(people.with_columns(region="stratum"), "pay", "region", **NAMED)
    for data in (people, tmp_path / "people.csv"):
        assert cw.tabulate(data, "pay", "stratum", **NAMED).rows() == expected.rows()
    assert cw.tabulate(people, "pay", given={"stratum": 2}, **NAMED).row(0) == pytest.approx(expected.row(2)[1:])
    assert cw.differences(people, "stratum", columns=["stratum", "age", "pay"], level=1, **NAMED).shape == (1, 9)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("pay", "pay"), {}, "other columns"),
        ((["pay", "age"],), {}, "one column"),
        (("nowhere",), {}, "not in the table"),
        (("pay", None, {"town": "south"}), {}, "no state"),
        (("pay", None, {"age": cw.between(200, None)}), {}, "No row"),
        (("pay", None, ["town"]), {}, "must map"),
        (("pay",), {"interval": 95}, "interval"),
        (("pay",), {"exclude": ["pay"]}, "leave out"),
        (("pay",), {"bootstrap": 5}, "no option"),
    ],
)
def test_a_bad_question_is_an_error(people, arguments, options, message):
    with pytest.raises(cw.CliquewiseError, match=message):
        cw.tabulate(people, *arguments, **options)


def test_nhanes_agrees_with_r(data):
    """The figures of survey::svyciprop and svymean, on the subset of Black adults."""
    question = "Race1", {"Age": cw.between(20, None)}
    file = data / "surveys" / "nhanes.csv.gz"
    for target, figures in (("Diabetes", (0.15378, 0.13557, 0.17395)), ("BMI", (30.97810, 30.51994, 31.43627))):
        found = cw.tabulate(file, target, *question, **groups.DESIGN).filter(Race1="Black")
        assert found.select("estimate", "low", "high").row(-1) == pytest.approx(figures, abs=1e-5)


def test_intervals_cover_a_subgroup_in_few_clusters():
    assert min(groups.coverage("a subgroup in 3 of 60 clusters", 40)) >= 0.85


def test_differences_holds_its_level_with_two_clusters_a_group():
    assert groups.finds_differences(groups.ALIKE["10 groups of 2 clusters"], 6) <= 1 / 6


def test_differences_finds_a_change_between_labels():
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(3, size=(3, 1200))
    group = np.arange(1200) % 2
    letters = np.array(list("xyz"))
    b = np.where(rng.random(1200) < 0.4, (a + group) % 3, b)
    c = np.where(rng.random(1200) < 0.4, a, c)
    found = cw.differences({"a": letters[a], "b": letters[b], "c": letters[c], "g": group}, "g")
    assert found.select("a", "b").rows() == [("a", "b")]


@pytest.mark.parametrize("option", [{"bootstrap": 10}, {"certify": True}, {"validation": 0.2}, {"smoothing": 0}])
def test_differences_refuses_what_it_would_ignore(people, option):
    with pytest.raises(cw.CliquewiseError, match=f"takes no {next(iter(option))}"):
        cw.differences(people, "town", **option)
