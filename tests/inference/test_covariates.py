"""A mixture of a wide table, in which labels act on the numbers as covariates."""

import json
from itertools import product

import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.training.mixture import plan

GRADES = [f"grade {at}" for at in range(18)]
NOISE = 0.5


def houses(rows, seed):
    """The price is a sum over all the grades, the size and whether there is a pool."""
    rng = np.random.default_rng(seed)
    quality = rng.normal(size=rows)
    grades = np.digitize(0.6 * quality + rng.normal(size=(len(GRADES), rows)), [-0.6, 0.6])
    size = quality + rng.normal(size=rows)
    pool = rng.lognormal(3, 0.3, rows) * (rng.random(rows) < 0.3)
    price = 0.3 * grades.sum(axis=0) + size + 0.4 * (pool > 0) + NOISE * rng.normal(size=rows)
    return pl.DataFrame(dict(zip(GRADES, grades)) | {"size": size, "pool": pool, "price": price})


@pytest.fixture(scope="module")
def mixture():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "_USUAL_CYCLES", 1e6)
        return cw.learn_mixture(houses(1500, 0))


def test_every_grade_counts_toward_the_price(mixture):
    new = houses(1000, 1)
    assert (mixture.estimate(new, "price") - new["price"]).std() < 1.12 * NOISE


@pytest.mark.parametrize("known", [["size"], ["size", *GRADES[::2]], GRADES[:3]])
def test_intervals_cover_whatever_is_hidden(mixture, known):
    new = houses(600, 2)
    found = mixture.estimate(new.select(known), "price", interval=0.9)
    assert new["price"].is_between(found["low"], found["high"]).mean() == pytest.approx(0.9, abs=0.035)


def test_one_hidden_label_is_exact_by_every_road(mixture):
    name = mixture.variables[next(iter(mixture._model.record.distribution.covariates))]
    rows = houses(4, 3)
    joint = np.exp([mixture.log_likelihood(rows.with_columns(pl.lit(state).alias(name))) for state in range(3)]).T
    expected = joint / joint.sum(axis=1, keepdims=True)
    assert mixture.predict_proba(rows, name).to_numpy() == pytest.approx(expected)
    assert mixture.impute(rows.with_columns(pl.lit(None, pl.Int64).alias(name)))[name].to_list() == list(
        joint.argmax(1)
    )
    case = rows.drop(name).row(0, named=True)
    assert mixture.query(name, case).table == pytest.approx(expected[0])
    assert mixture.marginals(case)[name].table == pytest.approx(expected[0])
    assert mixture.log_evidence(case | {name: {0: 0.5, 1: 0, 2: 1}}) == pytest.approx(np.log(joint[0] @ [0.5, 0, 1]))


def test_several_hidden_labels_are_close_to_enumeration_and_say_so(mixture):
    hidden = [mixture.variables[at] for at in list(mixture._model.record.distribution.covariates)[:4]]
    fillings = pl.DataFrame(list(product(range(3), repeat=4)), hidden, orient="row")
    for case in houses(8, 4).drop(hidden).iter_slices(1):
        joint = np.exp(mixture.log_likelihood(case.join(fillings, how="cross"))).reshape(3, -1)
        with pytest.warns(cw.Notice, match="not exact"):
            found = mixture.query(hidden[0], case.row(0, named=True)).table
        assert found == pytest.approx(joint.sum(axis=1) / joint.sum(), abs=0.06)


def test_draws_keep_what_the_grades_and_the_price_tell_of_each_other(mixture):
    def residuals(rows):
        return rows["price"] - 0.3 * rows.select(GRADES).sum_horizontal() - rows["size"] - 0.4 * (rows["pool"] > 0)

    new = houses(600, 5)
    for drawn in (
        mixture.sample(600, seed=0),
        mixture.sample(600, {"price": 8.0, "size": 0.5}, seed=0),
        mixture.impute(new.with_columns(pl.lit(None, pl.Int64).alias(name) for name in GRADES[:6]), draws=1, seed=0)[0],
    ):
        assert residuals(drawn).std() == pytest.approx(NOISE, rel=0.2)


def test_it_is_saved_whole_and_a_bad_covariate_is_refused(mixture, tmp_path):
    path = tmp_path / "m.json"
    mixture.save(path)
    new = houses(20, 6)
    assert np.array_equal(cw.load(path).log_likelihood(new), mixture.log_likelihood(new))
    content = json.loads(path.read_text())
    next(iter(content["mixture"]["covariates"].values())).pop()
    path.write_text(json.dumps(content))
    with pytest.raises(cw.CliquewiseError, match="covariate"):
        cw.load(path)


def test_a_sum_of_skewed_parts_stays_straight(monkeypatch):
    monkeypatch.setattr(plan, "_USUAL_CYCLES", 1e6)
    rng = np.random.default_rng(0)
    parts = rng.gamma(6, size=(3, 900))
    table = pl.DataFrame(dict(zip("abc", parts)) | {"sum": parts.sum(axis=0) + 0.1 * rng.normal(size=900)})
    errors = cw.learn_mixture(table[:600]).estimate(table[600:], "sum") - table["sum"][600:]
    assert errors.abs().median() < 0.1
