"""What always holds in the real rows holds in the synthetic ones, with a rule or with none."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial import KDTree

import cliquewise as cw

ROWS = 600


def made(real, count=2000, **options):
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        rows = cw.synthesize(real, count, **options)
    assert all(each.category is cw.Notice for each in notices), [str(each.message) for each in notices]
    return rows, " ".join(str(each.message) for each in notices)


def days(numbers):
    return pd.to_timedelta(numbers, "D")


def orders():
    rng = np.random.default_rng(0)
    ordered = pd.Timestamp("2021-01-01") + days(rng.integers(700, size=ROWS))
    shipped = ordered + days(rng.poisson(3, ROWS))
    table = pd.DataFrame({name: rng.gamma(2, scale, ROWS).round(2) for name, scale in zip("abc", (50, 9, 0.5))})
    table = table.assign(ordered=ordered, shipped=shipped, count=rng.integers(1, 6, ROWS))
    return table.assign(
        delivered=(shipped + days(rng.geometric(0.5, ROWS))).where(rng.random(ROWS) < 0.8),
        total=(table["a"] + table["b"] + table["c"]).round(2),
        cost=(table["b"] * table["count"]).round(2),
        month=ordered.month,
        weekday=ordered.day_name(),
    )


def test_dates_sums_and_products_hold_with_no_rule():
    real = orders()
    rows, notices = made(real)
    waits, real_waits = ((each["shipped"] - each["ordered"]).dt.days for each in (rows, real))
    assert waits.min() >= 0
    assert (waits.mean(), waits.std()) == pytest.approx((real_waits.mean(), real_waits.std()), abs=0.2)
    assert not (rows["delivered"] <= rows["shipped"]).any()
    assert rows["delivered"].isna().mean() == pytest.approx(0.2, abs=0.06)
    assert rows["total"].to_numpy() == pytest.approx(rows[["a", "b", "c"]].sum(axis=1).to_numpy())
    assert rows["cost"].to_numpy() == pytest.approx((rows["b"] * rows["count"]).to_numpy())
    assert (rows["month"] == rows["ordered"].dt.month).all()
    assert (rows["weekday"] == rows["ordered"].dt.day_name()).all()
    for phrase in ("total = a + b + c", "ordered <= shipped", "cost = b * count", "month is the month of ordered"):
        assert phrase in notices


def test_differences_shares_and_sums_with_gaps_hold():
    rng = np.random.default_rng(1)
    real = pd.DataFrame(rng.dirichlet([3, 2, 4], ROWS).round(3) * 100, columns=["x", "y", "z"]).round(1)
    real["z"] = (100 - real["x"] - real["y"]).round(1)
    real = real.assign(sold=rng.integers(1000, 90_000, ROWS), spent=rng.integers(1000, 60_000, ROWS) * 1.0)
    real = real.assign(profit=real["sold"] - real["spent"], start=pd.Timestamp("2020-01-01") + days(range(ROWS)))
    real = real.assign(nights=rng.geometric(0.1, ROWS)).assign(end=lambda rows: rows["start"] + days(rows["nights"]))
    real.loc[rng.random(ROWS) < 0.1, "spent"] = np.nan
    rows = made(real)[0]
    assert rows[["x", "y", "z"]].sum(axis=1).to_numpy() == pytest.approx(100)
    assert (rows["sold"] - rows["spent"] - rows["profit"]).dropna().eq(0).all()
    assert (rows["spent"].isna().mean(), rows["sold"].isna().sum()) == pytest.approx((0.1, 0), abs=0.04)
    assert (rows["end"] == rows["start"] + days(rows["nights"])).all()


def test_flags_names_bands_and_dates_as_digits_hold():
    rng = np.random.default_rng(2)
    kind, age = rng.choice(8, ROWS, p=[0.65, *[0.05] * 7]), rng.uniform(18, 90, ROWS).round(1)
    country = rng.integers(12, size=ROWS)
    working = pd.bdate_range("2020-01-01", periods=500)[rng.integers(500, size=ROWS)]
    real = pd.DataFrame({f"is_{at}": kind == at for at in range(8)}).assign(
        dial=country * 7 + 30,
        country=[f"land {chr(97 + each)}" for each in country],
        age=age,
        band=np.where(age < 65, "working", "retired"),
        day=working.strftime("%Y%m%d").astype(int),
    )
    rows, notices = made(real)
    assert rows.dtypes.equals(real.dtypes)
    assert (rows.filter(like="is_").sum(axis=1) == 1).all()
    assert set(zip(rows["dial"], rows["country"])) == set(zip(real["dial"], real["country"]))
    assert ((rows["age"] < 65) == (rows["band"] == "working"))[(rows["age"] - 65).abs() > 0.5].all()
    assert pd.to_datetime(rows["day"].astype(str), format="%Y%m%d").dt.day_of_week.max() == 4
    assert "exactly one of is_0" in notices


@pytest.mark.parametrize("form", ["%Y%m", "%y%m%d", "%d%m%Y", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_numbers_that_spell_moments_spell_real_ones(form):
    moments = pd.Timestamp("2001-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(6e8, size=ROWS), "s")
    real = pd.DataFrame({"when": moments.strftime(form).astype(int)})
    rows = made(real)[0]
    texts = rows["when"].astype(str).str.zfill(len(moments[0].strftime(form)))
    drawn = pd.to_datetime(texts, format=form)
    assert (drawn.dt.strftime(form) == texts).all()
    assert drawn.dt.year.mean() == pytest.approx(np.mean(moments.year), abs=1)
    assert drawn.dt.year.std() == pytest.approx(np.std(moments.year), abs=0.5)


def test_a_skipped_question_lacks_its_rare_answers_too():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"sex": rng.choice(["f", "m"], 300), "age": rng.integers(10, 80, 300)})
    real["births"] = pd.Series(rng.poisson(3, 300)).where((real["sex"] == "f") & (rng.random(300) < 0.8))
    real["job"] = pd.Series(rng.choice(list("abcdefghijkl"), 300)).where(real["age"] >= 30)
    rows, notices = made(real, 20_000)
    assert rows["births"][rows["sex"] == "m"].count() == 0
    assert rows["job"][rows["age"] < 30].count() == 0
    assert notices.count("sex=m") == 1
    assert "job=any value with age below 30" in notices


def test_places_stay_in_their_clusters():
    rng = np.random.default_rng(3)
    centres, town = rng.uniform([48, 6], [54, 14], (30, 2)), rng.integers(30, size=900)
    real = pd.DataFrame((centres[town] + rng.normal(0, 0.01, (900, 2))).round(5), columns=["lat", "lon"])
    rows, notices = made(real.assign(noise=rng.normal(size=900), region=np.where(town % 2, "odd", "even")))
    distances, nearest = KDTree(centres).query(rows[["lat", "lon"]])
    assert (distances < 0.05).mean() > 0.99
    assert ((nearest % 2 == 1) == (rows["region"] == "odd")).mean() > 0.97
    assert "lat and lon lie in" in notices


def test_a_regularity_of_a_few_rows_is_no_rule():
    rng = np.random.default_rng(4)
    real = pd.DataFrame(rng.normal(size=(ROWS, 6)).round(2), columns=list("abcdef")).assign(low=np.nan, high=np.nan)
    real.loc[:5, "low"] = rng.random(6)
    real["high"] = real["low"] + 0.1
    real = real.assign(kind=rng.choice(list("pqr"), ROWS, p=[0.49, 0.5, 0.01])).assign(
        seen=lambda rows: (rows["kind"] != "r") & (rng.random(ROWS) < 0.5)
    )
    assert "real rows" not in made(real)[1]


@pytest.mark.parametrize(
    "rule",
    [
        "shipped - ordered <= 12",
        "shipped <= ordered + 12 AND ordered >= '2021-01-01'",
        "shipped <= ordered + INTERVAL '12 days' AND ordered >= '2021-01-01'",
        "EXTRACT(year FROM ordered) >= 2021",
    ],
)
def test_rules_do_arithmetic_on_dates(rule):
    real = orders()[["ordered", "shipped"]]
    assert len(cw.synthesize(real, 50, rules=rule)) == 50
    with pytest.raises(cw.CliquewiseError, match="real rows break"):
        cw.synthesize(real, rules=rule.replace("12", "4").replace(">= 2021", ">= 2022"))


@pytest.mark.parametrize("rule", ["a IN (SELECT a FROM read_csv('{}'))", "a > 0 OR EXISTS (FROM read_csv('{}'))"])
def test_a_rule_sees_the_table_alone(rule, tmp_path, monkeypatch):
    monkeypatch.setattr(pl, "sql_expr", lambda text: pytest.fail("the rule was parsed, which opens the file"))
    with pytest.raises(cw.CliquewiseError, match="sees one row"):
        cw.synthesize(orders(), rules=rule.format(tmp_path / "other.csv"))


def test_a_name_like_a_pattern_is_a_name():
    values = np.random.default_rng(0).normal(size=100).round(3)
    rows = cw.synthesize(pl.DataFrame({"^a.*$": values, "ab": 2 * values}), rules='ab = 2 * "^a.*$"')
    assert rows.columns == ["^a.*$", "ab"]
    assert rows.to_numpy()[:, 1] == pytest.approx(2 * rows.to_numpy()[:, 0])


def test_a_time_zone_comes_back_as_it_went_in(tmp_path):
    rng = np.random.default_rng(0)
    local = pd.Timestamp("2023-01-01 09:00") + days(rng.integers(60, size=200)) + days(rng.random(200) / 3)
    real = pd.DataFrame({"at": local.floor("s").tz_localize("Asia/Kolkata"), "x": rng.normal(size=200)})
    rows = cw.synthesize(real)
    assert rows.dtypes.equals(real.dtypes)
    assert rows["at"].dt.hour.between(9, 16).all()
    real.to_csv(tmp_path / "real.csv", index=False)
    assert cw.synthesize(tmp_path / "real.csv")["at"].str.contains(r"T(09|1[0-6]):..:..\+05:30$").all()
    real.to_parquet(tmp_path / "real.parquet")
    cw.synthesize(tmp_path / "real.parquet", output=tmp_path / "made.parquet")
    assert pl.read_parquet(tmp_path / "made.parquet")["at"].dtype.time_zone == "Asia/Kolkata"
    cw.synthesize(real, output=tmp_path / "made.parquet")
    assert pl.read_parquet(tmp_path / "made.parquet")["at"].dtype.time_zone == "Asia/Kolkata"
