"""Each cell's surprise, held to the model's own answers with that cell hidden."""

import tracemalloc

import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.inference.protocol import Rows
from cliquewise.training.mixture import plan


def houses(rows, seed):
    """Labels that depend on each other, one that shifts the numbers, a pile at zero that does too, and gaps."""
    rng = np.random.default_rng(seed)
    area = rng.integers(4, size=rows)
    grade = np.where(rng.random(rows) < 0.7, area % 3, rng.integers(3, size=rows))
    roof = np.where(rng.random(rows) < 0.8, grade, rng.integers(3, size=rows))
    size = rng.normal(size=rows) + 2 * area
    cellar = np.exp(0.2 * size + 0.3 * rng.normal(size=rows)) * (rng.random(rows) < 0.6)
    porch = rng.lognormal(size=rows) * (rng.random(rows) < 0.3 + 0.2 * roof)
    price = size + grade + 3 * (cellar > 0) + 0.5 * rng.normal(size=rows)
    labels = {"area": area, "grade": grade, "roof": roof, "door": (roof + (rng.random(rows) < 0.2)) % 2}
    table = pl.DataFrame(labels | {"size": size, "cellar": cellar, "porch": porch, "price": price})
    table = table.with_columns(pl.col(*labels).cast(pl.String) + "th")
    return table.select(pl.when(pl.Series(rng.random(rows) > 0.12)).then(name) for name in table.columns)


@pytest.fixture(scope="module", params=["network", "mixture", "gaps as states", "covariates"])
def model(request):
    if request.param == "network":
        return cw.learn(houses(800, 0), method="greedy", missing="unknown")
    if request.param == "covariates":
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(plan, "_USUAL_CYCLES", 1e6)
            patch.setattr(plan, "_MOST_COLUMNS_FOR_SHIFTERS", 0)
            mixture = cw.learn_mixture(houses(1200, 0), missing="unknown")
        assert list(mixture._model.record.distribution.covariates)[1:] == [5]  # a label, and then the cellar's kind
        return mixture
    missing = "unknown" if request.param == "mixture" else "state"
    return cw.learn_mixture(houses(400, 0), classes=3, treewidth=2, missing=missing)


def test_one_pass_equals_hiding_each_cell_in_turn(model):
    from cliquewise.api.cases import read

    table = houses(25, 1)
    inner = model._model
    for name, variable in zip(model.variables, inner.variables):
        if variable.bins:  # well inside the range, where a tail is the model's own
            low, high = table[name].filter(table[name] != 0).quantile(0.2), table[name].quantile(0.8)
            table = table.with_columns(pl.when(pl.col(name) == 0).then(name).otherwise(pl.col(name).clip(low, high)))
    left_out = inner.engine.left_out(Rows.of(read(inner, table, {}).encoded), inner.variables)
    for member, name in enumerate(model.variables):
        for at, row in enumerate(table.to_dicts()):
            value = row.pop(name)
            if value is None and None not in model.states[name]:
                continue
            posterior = model.query(name, row)
            if member in left_out.labels:
                assert left_out.labels[member][at] == pytest.approx(posterior.table, abs=1e-9)
            elif value is None:
                assert left_out.tails[member][at] == pytest.approx(posterior[None], abs=1e-9)
            else:
                ranges = [cw.between(None, value), cw.between(value, None)]
                whole = model.log_evidence(row | {name: cw.between(-1e9, 1e9)})
                tail = 2 * np.exp(min(model.log_evidence(row | {name: each}) for each in ranges) - whole)
                assert left_out.tails[member][at] == pytest.approx(min(tail, 1), abs=1e-7)


def test_the_cell_that_makes_a_row_impossible_is_the_odd_one():
    chain = cw.from_factors({("a", "b"): np.eye(2), ("b", "c"): np.eye(2), ("b", "d"): [[3, 1], [1, 3]]})
    found = chain.surprise({"a": [1], "b": [0], "c": [0], "d": [1]}).row(0)
    assert found[0] > 200
    assert found[1:] == pytest.approx((0, 0, np.log(4)), abs=1e-9)


@pytest.mark.parametrize("learner", [cw.learn, cw.learn_mixture])
@pytest.mark.parametrize("shape", [lambda x: x, np.exp, np.tanh])
def test_a_real_error_inside_the_range_outranks_a_value_just_outside(learner, shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=800)
    table = pl.DataFrame({name: shape(x + 0.15 * rng.normal(size=800)) for name in "abc"})
    top = table.sort("a")[-1]
    outside = top.with_columns(pl.col("a") + 0.02 * (table["a"].max() - table["a"].min()))
    wrong = table.sort("a")[80].with_columns(a=table["a"].quantile(0.9))
    absurd = top.with_columns(pl.col("a") * 100)
    found = learner(table).surprise(pl.concat([outside, wrong, absurd]))["a"]
    assert found[0] + 1 < found[1]
    assert found[0] + 10 < found[2]


def test_memory_does_not_grow_with_rows_times_labels():
    model = cw.from_factors({("shop", "side"): np.random.default_rng(0).random((1000, 2))}, memory_limit="16MB")
    rows = model.sample(20_000, seed=0)
    model.surprise(rows[:5])
    tracemalloc.start()
    model.surprise(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6  # all the posteriors together take 160 MB
