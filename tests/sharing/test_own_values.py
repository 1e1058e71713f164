"""No one's own label, number or identifier leaves in synthetic rows or in a saved model."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import cliquewise as cw


def staff(rows=400):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "team": rng.choice(["sales", "plant", "office"], rows),
            "pay": rng.lognormal(10.8, 0.3, rows).round(2),
            "bonus": np.where(rng.random(rows) < 0.5, 0, rng.gamma(2, 900, rows).clip(max=3000).round(2)),
            "children": rng.integers(3, size=rows),
            "born": pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(14_000, size=rows), "D"),
        }
    )
    table.loc[7, ["team", "pay", "children"]] = "board", 912_345.67, 11
    return table


def visits(members=200, each=3, seed=0, codes=None):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "who": [f"M{code:05}" for code in rng.choice(90_000, members, False)] if codes is None else codes,
            "born": rng.integers(1940, 2000, members),
            "condition": rng.choice(["asthma", "diabetes", "gout", "none"], members),
            "height": rng.normal(170, 9, members).round(2),
        }
    )
    table = people.loc[people.index.repeat(each)].reset_index(drop=True)
    level = np.repeat(rng.normal(125, 15, members), each)
    return table.assign(
        visit=table.groupby("who").cumcount() + 1,
        pressure=(level + rng.normal(0, 5, len(table))).round(1),
        ward=rng.choice(["a", "b"], len(table)),
    )


def lone(column):
    counts = column.value_counts()
    return set(counts.index[counts == 1])


def test_rare_values_give_way_and_shared_ones_stay():
    real = staff()
    with pytest.warns(cw.Notice, match="invented labels"):
        rows = cw.synthesize(real, 8000)
    assert rows.dtypes.equals(real.dtypes)
    [invented] = set(rows["team"]) - {"sales", "plant", "office"}
    assert invented != "board"
    assert (rows["team"] == invented).sum() == pytest.approx(20, abs=14)
    assert rows["pay"].max() < real["pay"].nlargest(2).min() * 1.1
    for name in ("pay", "bonus", "children", "born"):
        assert lone(real[name]).isdisjoint(rows[name])
    for shared in (0, 3000):
        assert (rows["bonus"] == shared).mean() == pytest.approx((real["bonus"] == shared).mean(), abs=0.03)


@pytest.mark.parametrize("learner", [cw.learn, cw.learn_mixture])
def test_a_saved_model_holds_no_number_of_one_row(learner, tmp_path):
    real = staff()
    model = learner(real, time_limit=0.3)
    model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text() + str(model)
    if learner is cw.learn:
        model.draw(tmp_path / "report.html")
        text += (tmp_path / "report.html").read_text()
    saved = np.array([float(number) for number in re.findall(r"-?[0-9]+\.?[0-9]*", text)])
    own = np.array([*lone(real["pay"]), *(each.timestamp() for each in lone(real["born"]))])
    own = own[own != 0]
    assert not np.isin(own, saved).any()
    assert not ((saved > 200_000) & (saved < 950_000) & (saved % 1 > 0)).any()
    assert json.loads((tmp_path / "model.json").read_text())["variables"][1]["bins"]["highs"][-1] < 200_000


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.astype({"team": "category", "badge": "category"}),
        lambda table: pl.from_pandas(table).cast(
            {name: pl.Enum(sorted(set(table[name]))) for name in ("team", "badge")}
        ),
        lambda table: pa.table(
            {**table, **{name: pa.array(table[name]).dictionary_encode() for name in ("team", "badge")}}
        ),
    ],
)
def test_a_column_does_not_carry_real_labels_as_unused_levels(convert):
    real = staff(100).assign(badge=[f"B{number}" for number in range(500, 600)])
    rows = cw.synthesize(convert(real), 2000)
    table = pa.table(rows.to_arrow() if isinstance(rows, pl.DataFrame) else rows)
    assert pa.types.is_dictionary(table["team"].type)
    for name, secret in (("team", {"board"}), ("badge", set(real["badge"]))):
        cells = table[name].combine_chunks()
        assert secret.isdisjoint(getattr(cells, "dictionary", cells).to_pylist())


@pytest.mark.parametrize(
    ("codes", "each"),
    [
        (None, 3),
        (None, 8),
        (np.arange(1001, 1201), 6),
        ([f"Ann{chr(97 + at % 26)} Lee{chr(97 + at // 26)}" for at in range(200)], 6),
    ],
)
def test_subjects_are_found_and_new(codes, each):
    real = visits(each=each, codes=codes)
    with pytest.warns(cw.Notice, match="200 subjects, by 'who'"):
        rows = cw.synthesize(real)
    assert rows.dtypes.equals(real.dtypes)
    assert set(rows["who"]).isdisjoint(real["who"])
    assert lone(real.drop_duplicates("who")["height"]).isdisjoint(rows["height"])
    subjects = rows.groupby("who")
    assert (subjects[["born", "condition", "height"]].nunique() == 1).all(axis=None)
    assert (subjects.size() == each).mean() > 0.95
    assert (rows["visit"] == subjects.cumcount() + 1).all()
    assert subjects["pressure"].std().mean() < 0.6 * rows["pressure"].std()


def test_rarity_counts_subjects():
    sizes = np.append(np.random.default_rng(0).integers(1, 8, 99), 40)
    real = visits(100, sizes)
    theirs = real["who"] == real["who"].iloc[-1]
    real.loc[theirs, "condition"] = "kuru"
    real.loc[theirs, "pressure"] += 500
    rows = cw.synthesize(real, 3000, subject="who")
    assert "kuru" not in set(rows["condition"])
    assert rows["pressure"].max() < 220
    assert rows.groupby("who").size().mean() == pytest.approx(4, abs=0.6)


@pytest.mark.parametrize("frequent", [1, 6])
def test_a_few_subjects_with_many_rows_hide_no_one_among_those_with_one(frequent):
    real = visits(400, np.where(np.arange(400) < frequent, 6, 1)).drop(columns="visit")
    real["height"] += real.groupby("who").ngroup() / 1e5
    with pytest.warns(cw.Notice, match="400 subjects, by 'who'"):
        rows = cw.synthesize(real, 3000)
    assert set(rows["height"]).isdisjoint(real["height"])


def test_a_row_that_was_entered_six_times_is_one_subject_and_a_round_pay_with_its_tax_is_not():
    real = staff()
    repeated = pd.concat([real, *[real[7:8]] * 5], ignore_index=True)
    assert cw.synthesize(repeated, 3000)["pay"].max() < 200_000
    real.loc[:11, "pay"] = 50_000
    taxed = cw.synthesize(real.assign(tax=(real["pay"] * 0.2).round(2)), 3000)
    assert (taxed["pay"] == 50_000).mean() == pytest.approx(0.03, abs=0.015)


def test_a_dozen_people_lose_their_names_and_salaries_and_products_keep_theirs():
    rng = np.random.default_rng(0)
    seller, item = rng.integers(12, size=(2, 300))
    names = np.array([f"{first} {last}" for first in ("Ann", "Bo", "Cy") for last in ("Lee", "Fox", "Poe", "Ray")])
    real = pd.DataFrame({"rep": names[seller], "salary": rng.integers(30_000, 90_000, 12)[seller]})
    real = real.assign(product=np.char.add(names, " Mug")[item], price=rng.uniform(1, 90, 12).round(2)[item])
    with pytest.warns(cw.Notice, match="new codes for 'rep', which"):
        rows = cw.synthesize(real)
    assert set(rows["rep"]).isdisjoint(real["rep"])
    assert set(rows["salary"]).isdisjoint(real["salary"])
    assert set(zip(rows["product"], rows["price"])) == set(zip(real["product"], real["price"]))


def test_a_code_inside_a_subject_is_never_shared_by_two():
    real = visits(60, 6).rename(columns={"who": "patient"}).assign(stay=[f"S{at // 2}" for at in range(360)])
    rows = cw.synthesize(real)
    assert set(rows["stay"]).isdisjoint(real["stay"])
    assert rows.groupby("stay")["patient"].nunique().max() == 1


def test_long_numbers_that_determine_a_column_are_new():
    rng = np.random.default_rng(0)
    numbers = rng.choice(899_999_999, 300, False) + 100_000_000
    rows = cw.synthesize({"number": numbers, "first": numbers // 10**8, "x": rng.normal(size=300)})
    assert rows["number"].is_unique().all()
    assert rows["number"].is_between(10**8, 10**9).all()
    assert set(rows["number"]).isdisjoint(numbers)


def test_many_codes_are_new_unless_they_are_called_labels():
    rng = np.random.default_rng(0)
    codes = np.minimum(rng.geometric(0.06, 1000), 60)
    real = pl.DataFrame(
        {"sku": [f"S{code}" for code in codes], "aisle": [f"aisle {'abc'[code % 3]}" for code in codes]}
    )
    with pytest.warns(cw.Notice, match="new codes for 'sku'.*--type NAME=label"):
        safe = cw.synthesize(real)
    assert set(safe["sku"]).isdisjoint(real["sku"])
    assert safe.unique().height == safe["sku"].n_unique()
    kept = cw.synthesize(real, types={"sku": "label"})
    counts = real["sku"].to_pandas().value_counts()
    assert set(kept["sku"]) & set(real["sku"]) <= set(counts.index[counts >= 5])
    assert kept["sku"].is_in(real["sku"].implode()).mean() > 0.9


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"name": list("ABCDEFGH"), "age": range(30, 38)}, {}, "8 rows: too few to hide anyone"),
        (visits(12, 30).rename(columns={"who": "patient"}), {}, "12 subjects, by 'patient': too few"),
        (visits(6, 30).rename(columns={"who": "patient"}), {}, "6 subjects, by 'patient': too few"),
        (staff(), {"given": {"team": "board"}}, "Fewer than 5 subjects have the given team"),
        (staff(), {"subject": "tem"}, "Did you mean 'team'"),
    ],
)
def test_what_cannot_hide_anyone_is_refused(table, options, message):
    with pytest.raises(cw.CliquewiseError, match=message):
        cw.synthesize(table, **options)


def test_a_mixtures_likelihood_does_not_tell_its_training_rows(monkeypatch):
    def area():
        model = cw.learn_mixture(rows[:1000], threads=1)
        return roc_auc_score(np.arange(4000) < 1000, model.log_likelihood(rows))

    rng = np.random.default_rng(0)
    centres = 1.5 * rng.normal(size=(60, 10))
    rows = pd.DataFrame(centres[rng.integers(60, size=4000)] + rng.normal(size=(4000, 10))).rename(columns=str)
    assert area() < 0.565  # the limit, and a standard error and a half
    monkeypatch.setattr("cliquewise.training.mixture.trials._COST_OF_EXPOSURE", 0)
    assert area() > 0.6


def test_a_networks_large_tables_do_not_tell_their_training_rows(data, monkeypatch):
    def area():
        return roc_auc_score(np.arange(len(rows)) < 2400, cw.learn(rows[:2400]).log_likelihood(rows))

    rows = pd.read_csv(data / "mixed" / "wine.train.csv.gz")
    assert area() < 0.55
    monkeypatch.setattr("cliquewise.fitting.additive._COST_OF_OPTIMISM", 0)
    assert area() > 0.6


def test_subjects_are_found_where_their_identifiers_were_removed():
    real = visits(100, 6).drop(columns="who")
    real["height"] += np.repeat(np.arange(100), 6) / 1e4
    with pytest.warns(cw.Notice, match="100 subjects, by 'height'"):
        rows = cw.synthesize(real)
    assert set(rows["height"]).isdisjoint(real["height"])


def test_an_identifier_keeps_its_gaps_and_a_number_its_usual_step():
    rng = np.random.default_rng(0)
    ages = np.append(rng.integers(1, 90, 295), [0.42, 0.67, 0.83, 28.5, 40.5])
    rows = cw.synthesize({"age": ages, "tag_id": [f"T{at}" if at % 3 == 0 else None for at in range(300)]}, 2000)
    assert rows["tag_id"].null_count() / 2000 == pytest.approx(2 / 3, abs=0.06)
    assert (rows["age"] % 1 == 0).all()


def test_a_given_range_still_varies_within_a_subject():
    rows = cw.synthesize(visits(100, 4), given={"pressure": cw.between(120, 140), "condition": "gout"})
    assert rows["pressure"].between(120, 140).all()
    assert set(rows["condition"]) == {"gout"}
    assert rows.groupby("who")["pressure"].nunique().mean() > 3
