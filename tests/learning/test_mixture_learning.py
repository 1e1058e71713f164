"""What a mixture says of its own learning, what its file holds, and its multiple imputations."""

import json

import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.training.mixture import plan
from cliquewise.training.mixture.products import telling_products


@pytest.fixture(autouse=True)
def _little_effort(monkeypatch):
    monkeypatch.setattr(plan, "_USUAL_CYCLES", 1e6)


def staff(rows=400):
    rng = np.random.default_rng(0)
    pay = np.append(912_345.67, rng.lognormal(10.8, 0.4, rows - 1).round(2))
    bonus = rng.lognormal(7, 1, rows).round() * (rng.random(rows) < 0.5)
    return pl.DataFrame({"pay": pay, "bonus": bonus, "height": rng.normal(170, 9, rows), "side": np.arange(rows) % 2})


def summary(model):
    return " ".join(str(model).split())


def test_the_summary_says_how_many_rows_were_seen_and_what_was_given_up(tmp_path):
    weights = np.where(np.arange(400) % 2, 1.0, 3.0)
    model = cw.learn_mixture(staff(), survey_weights=weights)
    model.save(tmp_path / "m.json")
    for each in (model, cw.load(tmp_path / "m.json")):
        assert "from 400 rows, which their weights make as good as 320" in summary(each)
        assert "Tuning stopped at setting 1." in summary(each)
    assert "from 800 rows " in summary(cw.learn_mixture(staff(), weights=weights))
    assert "no setting was tuned" in summary(cw.learn_mixture(staff(15)))
    assert "Time ran out" in summary(cw.learn_mixture(staff(), time_limit=1e-6))


def numbers_in(content):
    if isinstance(content, dict):
        content = list(content.values())
    if isinstance(content, list):
        return [number for each in content for number in numbers_in(each)]
    return [content] if isinstance(content, float) else []


@pytest.mark.parametrize("options", [{}, {"classes": 2}, {"survey_weights": np.append(50.0, np.ones(399))}])
def test_no_number_in_a_saved_mixture_is_one_rows_own(options, tmp_path):
    table = staff()
    cw.learn_mixture(table, **options).save(tmp_path / "m.json")
    content = json.loads((tmp_path / "m.json").read_text())
    for name, scale, variable in zip(table.columns, content["mixture"]["scales"], content["variables"]):
        values, counts = np.unique(table[name], return_counts=True)
        held = np.array(
            scale["values"] + scale["atoms"] + numbers_in({**variable["bins"], "grain": None, "step": None})
        )
        assert not np.isin(held, values[counts < 5]).any()
        assert values[-1] - held.max() > 0.5  # nor is an end the highest value plus half a step
    assert content["mixture"]["scales"][1]["atoms"] == [0]


def test_no_class_is_made_of_a_few_rows():
    runs = cw.learn_mixture(staff(24))._model.record.distribution.runs
    assert min(run.weights.min() for run in runs) * 24 > 4


def gapped(seed, interaction=0.5):
    """More of y is hidden where x is high."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, 500))
    y = 1 + x + 0.5 * z + interaction * x * z + noise
    hidden = rng.random(500) < 1 / (1 + np.exp(1 - x))
    return pl.DataFrame({"x": x, "z": z, "y": np.where(hidden, np.nan, y)}, nan_to_null=True)


def coefficients(table):
    x, z, y = table.drop_nulls().to_numpy().T
    return np.linalg.lstsq(np.column_stack([np.ones(y.size), x, z, x * z]), y)[0]


def test_imputations_keep_a_slope_and_an_interaction():
    """The rows that have y give unbiased coefficients here, so the completed tables should agree with those."""
    errors = []
    for seed in range(6):
        table = gapped(seed)
        copies = cw.learn_mixture(table).impute(table, draws=4, seed=0)
        errors.append(np.mean([coefficients(copy) for copy in copies], axis=0) - coefficients(table))
    assert np.abs(np.mean(errors, axis=0)).max() < 0.04


def test_a_product_is_added_only_where_the_rows_show_one():
    from cliquewise.tables.encode import encode_table

    for interaction, expected in ((0.5, [(0, 1)]), (0, [])):
        table = gapped(0, interaction)
        classes = cw.learn_mixture(table, classes=1)._model.record.distribution
        assert telling_products(classes, encode_table(table, {})) == expected


@pytest.mark.parametrize("rows", [3, 500, 3000])
def test_draws_for_any_table_rest_on_what_the_model_learned(rows):
    model = cw.learn_mixture(gapped(0))
    blank = pl.DataFrame({"x": np.resize([-1.0, 1.0], rows), "z": np.zeros(rows), "y": [None] * rows})
    drawn = pl.concat(model.impute(blank, draws=20 if rows == 3 else 3, seed=0))
    means = drawn.group_by("x").agg(pl.col("y").mean()).sort("x")["y"]
    assert means.to_list() == pytest.approx([0, 2], abs=0.5)
    assert 0.7 < drawn.filter(x=-1)["y"].std() < 1.4


def test_a_column_that_the_table_lacks_does_not_disturb_the_draws():
    table = gapped(0)
    drawn = pl.concat(cw.learn_mixture(table).impute(table.drop("z"), draws=4, seed=0))
    assert np.polyfit(drawn["x"], drawn["y"], 1) == pytest.approx([1, 1], abs=0.2)


def test_integer_codes_of_shops_are_labels():
    rng = np.random.default_rng(0)
    shops = rng.integers(40, size=2000)
    levels = rng.normal(size=40)
    model = cw.learn_mixture({"shop": 100 + shops, "sales": levels[shops] + 0.3 * rng.normal(size=2000)})
    assert model.states["shop"] == tuple(range(100, 140))
    assert np.abs(model.estimate({"shop": np.arange(100, 140)}, "sales").to_numpy() - levels).mean() < 0.12
    [of_a_new_shop] = model.estimate({"shop": [141]}, "sales")
    assert of_a_new_shop == pytest.approx(levels[shops].mean(), abs=0.05)
