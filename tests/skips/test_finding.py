"""Which gaps are taken to mean that a question does not apply."""

import json
import math

import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from benchmarks import skips as benchmark
from cliquewise.model.skips import Skip
from cliquewise.tables.encode import encode_table
from cliquewise.tables.skips.rows import _sums_by_level

pytestmark = pytest.mark.filterwarnings("ignore::cliquewise.Notice")

RULES = {
    "births": {Skip("sex", ("m",))},
    "smokes": {Skip("smoked", (False,))},
    "packs": {Skip("smoked", (False,)), Skip("smokes", (False,))},
    "wage": {Skip("age", span=(-math.inf, 26))},
    "hours": {Skip("work", ("none",))},
}


def rules(data, **options):
    return {each.name: set(each.skips) for each in encode_table(data, options).variables if each.skips}


def test_the_rules_are_found_and_announced(people):
    with pytest.warns(cw.Notice, match="'births' where 'sex' is 'm'.*'wage' where 'age' is up to 26.*NAME=unknown"):
        assert rules(people) == RULES


def test_the_user_overrules(people):
    assert rules(people, missing="unknown") == rules(people, missing="state") == {}
    assert rules(people, missing={"births": "unknown", "wage": "state"}).keys() == {"smokes", "packs", "hours"}


def test_a_design_explains_no_gap(people):
    surveyed = people.select("work", "hours", "age").drop_nulls("work").with_columns(weight=2.5)
    assert rules(surveyed, survey_weights="weight", strata="work") == {}


def test_counts_give_the_rules_of_their_rows(people):
    rows = people.select("sex", "births")
    assert rules(rows.group_by("sex", "births").len(), weights="len") == {"births": RULES["births"]}


def test_a_wave_among_many_years_is_a_span():
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2025, 3000)
    found = rules({"year": year, "q": np.where(year == 2003, np.nan, rng.normal(size=3000))})
    assert found == {"q": {Skip("year", span=(2003, 2003))}}


def test_a_threshold_is_no_rows_own_value():
    rng = np.random.default_rng(0)
    income = rng.lognormal(10.8, 0.5, 800)
    found = rules({"income": income, "q": np.where(income > 50_000, np.nan, rng.normal(size=800))})
    [skip] = found["q"]
    assert skip.span[0] % 10 == 0
    assert (skip.covers(income) == (income > 50_000)).all()


def test_a_filter_that_is_skipped_does_not_skip_what_is_asked_without_it(people):
    advice = pl.when(pl.col("smokes").fill_null(True)).then(pl.int_range(pl.len()) % 2)
    assert "advice" not in rules(people.with_columns(advice=advice))


@pytest.mark.parametrize("name", benchmark.SKIPS)
def test_skips_are_found(name):
    chance, filters = benchmark.SKIPS[name]
    assert benchmark.filters_found(chance, 1000, 0) == filters


@pytest.mark.parametrize("name", benchmark.ORDINARY)
def test_ordinary_gaps_are_no_skips(name):
    assert not any(benchmark.filters_found(benchmark.ORDINARY[name], 1000, seed) for seed in range(3))


def test_sums_of_words_are_those_of_bytes():
    rng = np.random.default_rng(0)
    marks = (rng.random((3000, 16)) < 0.97).astype(np.uint8)
    levels = rng.choice([0, 2, 3, 5], 3000)
    expected = [[column[levels == level].sum() for level in range(5)] for column in marks.T]
    assert _sums_by_level(marks, levels, 5).tolist() == expected


def test_a_saved_model_keeps_its_rules(model, tmp_path):
    model.save(tmp_path / "m.json")
    loaded = cw.load(tmp_path / "m.json")
    assert {each.name: set(each.skips) for each in loaded._model.variables if each.skips} == RULES


def test_a_saved_rule_must_suit_its_filter(network, tmp_path):
    network.save(tmp_path / "m.json")
    saved = json.loads((tmp_path / "m.json").read_text())
    saved["variables"][4]["skips"] = [{"filter": "sex", "span": [0, 1]}]
    (tmp_path / "m.json").write_text(json.dumps(saved))
    with pytest.raises(cw.CliquewiseError, match="does not suit its filter"):
        cw.load(tmp_path / "m.json")


def test_real_tables(data):
    assert rules(data / "surveys" / "nhanes.csv.gz") == {
        "DiabetesAge": {Skip("Diabetes", ("No",))},
        "nPregnancies": {Skip("Gender", ("male",))},
        "SmokeNow": {Skip("Smoke100", ("No",))},
    }
    assert rules(data / "tables" / "titanic.csv") == {}  # one family has no ages
