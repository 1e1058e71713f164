"""Synthetic tables, their audit, multiple imputation and odd cells."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.cli import main


def stays(rows, seed=0):
    rng = np.random.default_rng(seed)
    arrival, sex = (
        pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
        rng.choice(["f", "m"], rows),
    )
    town = np.minimum(rng.geometric(0.12, rows), 60)
    net = np.exp(rng.normal(4, 1, rows)).round(2)
    columns = {
        "id": np.arange(rows) + 1000,
        "arrival": arrival,
        "departure": arrival + pd.to_timedelta(rng.geometric(0.4, rows) - 1, "D"),
        "sex": pd.Categorical(sex),
        "births": pd.array(np.where(sex == "f", rng.poisson(1.5, rows), None), "Int64"),
        "town": [f"t{each}" for each in town],
        "region": [f"r{each % 4}" for each in town],
        "net": net,
        "tip": np.where(rng.random(rows) < 0.6, 0, rng.integers(1, 40, rows) / 2),
        "note": [f"said something {each} times" for each in rng.permutation(rows)],
    }
    return pd.DataFrame(columns).assign(total=lambda rows: (rows["net"] + rows["tip"]).round(2))


RULES = ["departure >= arrival", "total = net + tip"]


@pytest.fixture(scope="module")
def made():
    with pytest.warns(cw.Notice) as notices:
        rows = cw.synthesize(stays(1500), 6000, rules=RULES)
    return rows, " ".join(str(each.message) for each in notices)


def test_the_columns_keep_their_types_steps_and_shapes(made):
    real, (rows, notices) = stays(1500), made
    assert rows.dtypes.equals(real.drop(columns="note").dtypes)
    assert "Left out 'note'" in notices
    assert rows["id"].is_unique
    assert set(rows["id"]).isdisjoint(real["id"])
    assert set(rows["tip"]) <= set(real["tip"])
    assert rows["net"].equals(rows["net"].round(2))
    assert rows["net"].between(real["net"].min(), real["net"].max()).all()
    assert rows["net"].mean() == pytest.approx(real["net"].mean(), rel=0.04)
    assert (rows["tip"] == 0).mean() == pytest.approx((real["tip"] == 0).mean(), abs=0.03)
    assert set(rows["town"]).isdisjoint(real["town"])
    assert rows["town"].value_counts(normalize=True).max() == pytest.approx(0.12, abs=0.03)


def test_what_always_holds_still_holds_and_is_said(made):
    rows, notices = made
    assert (rows["departure"] >= rows["arrival"]).all()
    assert rows["total"].to_numpy() == pytest.approx((rows["net"] + rows["tip"]).to_numpy())
    assert (rows["births"].isna() == (rows["sex"] == "m")).all()
    assert rows.groupby("town")["region"].nunique().max() == 1
    assert "region follows from town" in notices


def test_mistyped_dates_leave_no_trace():
    born = np.datetime64("1940-01-01") + np.random.default_rng(0).integers(21_000, size=2000)
    born[:2] = "1095-03-01", "1095-07-01"
    years = cw.synthesize({"born": born.tolist()}, 20_000)["born"].dt.year()
    assert (years.min(), years.max()) == pytest.approx((1940, 1997), abs=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": "departure > arrival"}, r"\d+ of the 200 real rows break"),
        ({"rules": "totl > 0"}, "Did you mean 'total'"),
        ({"rules": "net +"}, "no SQL expression"),
        ({"rules": "net + 1"}, "true or false"),
        ({"rules": "net > 0", "given": {"net": -1}}, "that were drawn go against the rule 'net > 0'"),
    ],
)
def test_a_rule_that_cannot_hold_is_an_error(options, message):
    with pytest.raises(cw.CliquewiseError, match=message):
        cw.synthesize(stays(200), **options)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_the_command_streams_given_rows_to_a_file(tmp_path, name, monkeypatch):
    monkeypatch.setattr("cliquewise.synthesis.synthesiser._CELLS_A_BLOCK", 1)
    stays(300).to_csv(tmp_path / "real.csv", index=False)
    main(
        [
            "synthesize",
            str(tmp_path / "real.csv"),
            "2500",
            "--rule",
            RULES[0],
            "--given",
            "sex=f",
            "net=50",
            "-o",
            str(tmp_path / name),
        ]
    )
    rows = (pl.read_csv if name.endswith("csv") else pl.read_parquet)(tmp_path / name)
    assert (rows.height, rows["id"].n_unique(), set(rows["sex"]), set(rows["net"])) == (2500, 2500, {"f"}, {50})


def test_an_audit_tells_a_copy_shuffled_columns_and_fresh_rows_apart(tmp_path):
    real, held, fresh = (stays(500, seed).drop(columns=["id", "note"]) for seed in range(3))
    shuffled = real.apply(lambda column: column.sample(frac=1, random_state=len(column.name)).set_axis(real.index))
    copy, mixed, new = (cw.audit(real, rows, held) for rows in (real, shuffled, fresh))
    assert (copy.copies, copy.closeness, copy.orders) == (1, 1, ())
    assert mixed.detection > 0.9
    assert ("arrival", "departure") in [each.pair for each in mixed.orders]
    assert mixed.error > 2 * mixed.real_error
    assert (new.detection, new.closeness) == pytest.approx((0.5, 0.5), abs=0.07)
    assert new.copies == 0
    assert cw.audit(real, real).closeness > 0.99
    assert "no guarantee of privacy" in " ".join(str(new).split())
    mixed.draw(tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text()
    assert (copy.passed, new.passed) == (False, True)
    assert f"{mixed.detection:.0%} of the time" in page
    assert all(f">{name}</text>" in page for name in real.columns)
    worst = mixed.pairs[0]
    assert set(worst.pair) in ({"arrival", "departure"}, {"net", "total"}, {"town", "region"})
    assert f'aria-label="{worst.pair[0]} by {worst.pair[1]}, real beside synthetic"' in page


def test_imputations_remove_the_bias_of_gaps_and_differ_by_the_doubt_about_the_model():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    y = x + noise
    gaps = rng.random(400) < np.where(x > 0, 0.93, 0.7)
    table = pd.DataFrame({"x": x, "y": np.where(gaps, np.nan, y)})
    means = np.array([each["y"].mean() for each in cw.learn_mixture(table).impute(table, draws=30, seed=0)])
    assert abs(means.mean() - y.mean()) < abs(table["y"].mean() - y.mean()) / 2
    # Draws from one fitted model would vary by the noise alone, and a proper imputation about five times as much.
    from_one_model = gaps.mean() / 400
    assert 2.5 < means.var(ddof=1) / from_one_model < 15


@pytest.mark.parametrize("learner", [cw.learn, cw.learn_mixture])
def test_a_wrong_cell_stands_out_alone(learner):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1200)
    real = pd.DataFrame({name: np.exp(x + 0.1 * rng.normal(size=1200)) for name in "abc"}).assign(
        side=np.where(x > 0, "up", "down")
    )
    model, rows = learner(real[:1000]), real[1000:].assign(other=1)
    rows.loc[1000, "a"], rows.loc[1001, "side"], rows.loc[1002, "b"] = 1e4, "sideways", np.nan
    found = model.surprise(rows)
    assert (found.shape, found["other"].isna().all(), np.isnan(found.loc[1002, "b"])) == (rows.shape, True, True)
    assert min(found.loc[1000, "a"], found.loc[1001, "side"]) > 15
    assert found.loc[1000, ["b", "c", "side"]].max() < 6
    assert found["c"].median() < 1.5
    assert (found["c"] > 3).mean() < 0.1
    cells = cw.check(model, rows).cells
    assert {(cell.row, cell.variable) for cell in cells[:2]} == {(1, "a"), (2, "side")}
    near = 0.4 if learner is cw.learn else 0.3  # a network knows only the bin
    assert cells[0].expected == pytest.approx(real.loc[1000, "a"], rel=near)
