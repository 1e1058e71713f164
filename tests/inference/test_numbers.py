"""Answers in numbers: estimates, ranges, draws and the choice of bins."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.cli import main


def people(rows, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 91, rows)
    price = np.exp(age / 25 + 0.2 * rng.normal(size=rows)).round(2)
    born = [date(2020, 1, 1) - timedelta(days=365 * int(each)) for each in age]
    return pl.DataFrame(
        {"age": age, "price": price, "born": born, "kilos": rng.integers(100, 200, rows) / 2, "old": age > 60}
    )


@pytest.fixture(scope="module")
def model():
    return cw.learn(people(3000, 0))


def test_an_estimate_is_the_mean_and_its_interval_covers(model):
    new = people(2000, 1)
    found = model.estimate(new, "price", interval=0.9)
    assert 0.85 < new["price"].is_between(found["low"], found["high"]).mean() < 0.95
    blank = model.estimate({"age": [None]}, "price")
    assert blank[0] == pytest.approx(people(3000, 0)["price"].mean(), rel=0.01)
    assert model.estimate(new, "born").dtype == pl.Date


def test_an_estimate_comes_in_the_library_of_its_input(model):
    frame = people(3, 1).to_pandas().set_axis(list("xyz"))
    assert isinstance(found := model.estimate(frame, "age"), pd.Series)
    assert list(found.index) == list("xyz")
    with pytest.raises(cw.CliquewiseError, match="no mean"):
        model.estimate(frame, "old")


def test_a_range_counts_the_part_of_a_bin_that_it_holds(model):
    ages = people(3000, 0)["age"]
    for low, high in ((40, 60), (None, 20), (88, None), (50, 50)):
        chance = np.exp(model.log_evidence({"age": cw.between(low, high)}))
        assert chance == pytest.approx(ages.is_between(low or 0, high or 99).mean(), abs=0.006)
    assert model.query("old", {"born": cw.between(None, "1945-01-01")})[True] > 0.98
    with pytest.raises(cw.CliquewiseError, match="low to high"):
        model.query("old", {"age": cw.between(60, 40)})


def test_a_range_over_ordered_labels():
    sizes = cw.learn({"size": list("SMLL") * 5, "word": list("abab") * 5}, types={"size": ["S", "M", "L"]})
    assert sizes.query("size", {"size": cw.between("M", None)})["S"] == 0
    with pytest.raises(cw.CliquewiseError, match="no order"):
        sizes.query("size", {"word": cw.between("a", "b")})


def test_draws_keep_a_given_value_a_range_and_the_step(model):
    rows = model.sample(500, {"age": 70, "kilos": cw.between(61, 63)}, numbers=True, seed=0)
    assert set(rows["age"]) == {70}
    assert set(rows["kilos"]) == {61, 61.5, 62, 62.5, 63}
    assert rows["price"].equals(rows["price"].round(2))


def test_values_far_outside_get_a_notice(model):
    with pytest.warns(cw.Notice, match="2 cells lie far outside.*'price'"):
        model.predict({"price": [1e6, 5.0, 1e6]}, "old")
    with pytest.warns(cw.Notice, match="far outside"):
        model.query("old", {"price": 1e6})


def test_auto_bins_are_finer_where_that_pays(model):
    fine, new = cw.learn(people(3000, 0), bins="auto", exclude=["born"]), people(2000, 1)
    assert len(fine.states["age"]) > 12
    errors = [((each.estimate(new, "price") - new["price"]) ** 2).mean() for each in (fine, model)]
    assert errors[0] < 0.8 * errors[1]
    tight = cw.learn(people(3000, 0), bins={"age": "auto", "price": 5}, max_cells=150)
    assert max(np.prod([len(tight.states[name]) for name in clique]) for clique in tight.cliques) <= 150
    assert len(tight.states["price"]) == 5


def test_the_commands(model, tmp_path, capsys):
    model.save(path := str(tmp_path / "m.json"))
    people(4, 1).write_csv(tmp_path / "new.csv")
    main(["estimate", path, str(tmp_path / "new.csv"), "price", "--interval", "0.9"])
    assert capsys.readouterr().out.splitlines()[0].endswith("estimated price,low,high")
    main(["sample", path, "30", "--given", "age=70", "kilos=61..61.5", "--numbers"])
    rows = pl.read_csv(capsys.readouterr().out.encode())
    assert (set(rows["age"]), set(rows["kilos"])) == ({70}, {61, 61.5})
