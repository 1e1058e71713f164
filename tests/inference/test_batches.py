"""What a batch keeps, marks and reports."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inference.enumeration import assert_drawn_from, enumerated

import cliquewise as cw
from cliquewise.inference import rows


@pytest.fixture(scope="module")
def pair():
    return cw.from_factors({("a", "b"): [[0.4, 0, 0], [0, 0.3, 0.3]], "z": [1, 1]}, {"a": "pq", "b": "uvw"})


@pytest.fixture(scope="module")
def ages():
    age = np.random.default_rng(0).integers(18, 80, 2000)
    return cw.learn(pd.DataFrame({"age": age, "old": age >= 50}), bins={"age": [30, 50]})


def test_gaps_in_a_row_are_filled_together(pair):
    assert pair.impute({"a": [None, "q"], "b": [None, "w"]}).rows() == [("p", "u"), ("q", "w")]


def test_an_impossible_row_is_marked_and_the_rest_are_answered(pair):
    table = pl.DataFrame({"a": ["p", "p", None], "b": ["u", "v", "v"], "z": [None, None, 1]})
    for ask, expected in [
        (lambda: pair.log_likelihood(table), [np.log(0.4), -np.inf, np.log(0.15)]),
        (lambda: pair.predict_proba(table, "z")["1"], [0.5, np.nan, 0.5]),
        (lambda: pair.predict(table, "z").is_null(), [0, 1, 0]),
        (lambda: pair.impute(table)["z"].is_null(), [0, 1, 0]),
        (lambda: pair.impute(table, draws=1)[0]["z"].is_null(), [0, 1, 0]),
    ]:
        with pytest.warns(cw.Notice, match="1 of the rows are impossible.*row 2"):
            np.testing.assert_allclose(ask(), expected)


def test_an_unseen_label_costs_as_the_rarest_and_is_counted_and_kept(pair):
    table = pl.DataFrame({"a": ["new", "new", None], "b": ["v", None, "v"]})
    with pytest.warns(cw.Notice, match="2 cells have labels that the model has never seen"):
        np.testing.assert_allclose(np.exp(pair.log_likelihood(table)), [0.3 * 0.4, 0.4, 0.3])
    assert pair.impute(table)["a"].to_list() == ["new", "new", "q"]


def test_the_frame_is_unchanged_and_its_form_comes_back(pair):
    columns = {"note": [1.5, None, 3], "b": pd.Categorical([None, "w", "u"], list("wvu")), "a": ["p", None, "p"]}
    table = pd.DataFrame(columns, index=[7, 7, 2])
    before, expected = table.copy(), table.copy()
    expected.iloc[0, 1], expected.iloc[1, 2] = "u", "q"
    pd.testing.assert_frame_equal(pair.impute(table), expected)
    chances = pd.DataFrame([[1.0, 0, 0], [0, 0.5, 0.5], [1, 0, 0]], table.index, list("uvw"))
    chances.iloc[1] = [0.4, 0.3, 0.3]
    pd.testing.assert_frame_equal(pair.predict_proba(table, "b"), chances)
    assert list(pair.predict(table, "a").items()) == [(7, "q"), (7, "q"), (2, "p")]
    pd.testing.assert_frame_equal(table, before)


def test_no_rows(pair):
    empty = pair.sample(0)
    answers = [pair.log_likelihood(empty), pair.predict(empty, "a"), pair.predict_proba(empty, "b"), pair.impute(empty)]
    assert [answer.shape for answer in answers] == [(0,), (0,), (0, 3), (0, 3)]


def test_numbers_find_their_bin_and_are_drawn_inside_it(ages):
    assert ages.query("old", {"age": 49})[True] < 0.01 < 0.99 < ages.query("old", {"age": 50})[True]
    drawn = ages.sample(500, {"age": ages.states["age"][1]}, seed=0)["age"]
    assert set(drawn) == set(range(30, 50))
    assert set(ages.sample(9, {"age": 39})["age"]) == {39}
    assert set(ages.sample(9, {"age": 39}, numbers=False)["age"]) == {ages.states["age"][1]}


def test_an_absent_hub_too_costly_to_sum_out_gets_a_notice():
    star = cw.from_factors([(("hub", leaf), [[9, 1], [1, 9]]) for leaf in range(60)])
    with pytest.warns(cw.Notice, match="lacks 'hub'"):
        assert star.impute({str(leaf): [None if leaf == 0 else 1] for leaf in range(60)})["0"][0] == 1


def test_more_states_than_a_byte_holds():
    table = np.random.default_rng(0).random((300, 3))
    model, cases = cw.from_factors({("a", "b"): table}, memory_limit="200KB"), {"a": [299, 255, None] * 40}
    cases["b"] = [None, None, 2] * 40
    assert model.impute(cases).rows()[:3] == [
        (299, table[299].argmax()),
        (255, table[255].argmax()),
        (table[:, 2].argmax(), 2),
    ]
    assert model.predict(cases, "a")[2::3].to_list() == [table[:, 2].argmax()] * 40
    assert_drawn_from(cw.from_factors({("a", "b"): table}).sample(90_000, seed=0).to_numpy(), table / table.sum())


def test_answers_depend_on_the_seed_and_not_on_the_threads():
    known = enumerated(7)
    frame = pl.concat([known.rows(np.random.default_rng(0), 100)[1]] * 400)

    def answers(threads, seed):
        drawn = known.model.sample(30_000, seed=seed, threads=threads)
        return [drawn, *known.model.impute(frame, draws=2, seed=seed, threads=threads)]

    first = answers(1, seed=0)
    assert all(map(pl.DataFrame.equals, first, answers(3, seed=0)))
    assert not any(map(pl.DataFrame.equals, first, answers(3, seed=1)))
    assert not first[1].equals(first[2])


def test_working_memory_does_not_grow_with_the_batch():
    engine = cw.from_factors(
        {("a", "b", "c"): np.ones((10, 10, 10)), ("b", "c", "d"): np.ones((10, 10, 2))}
    )._model.network.whole
    codes = np.full((4, 100_000), 255, np.uint8)
    rows.completions(engine, codes[:, :8].copy())
    tracemalloc.start()
    rows.completions(engine, codes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * codes.shape[1]  # the messages alone would take 800 bytes a row
