import numpy as np
import pytest

import cliquewise as cw


def test_links_and_likelihood_compare_whatever_the_order_of_the_columns(people):
    train, test = people(2000), people(800, seed=1)
    first = cw.fit(train, [("a", "b"), ("a", "e"), ("c", "d")])
    second = cw.fit(train.select(train.columns[::-1]), [("a", "b", "c"), ("c", "d")])
    result, gaps = cw.compare(first, second, test), second.log_likelihood(test) - first.log_likelihood(test)
    assert list(result.gained.items()) == [(link, second.strengths[link]) for link in [("c", "b"), ("c", "a")]]
    assert list(result.lost) == [("a", "e")]
    assert result.first.log_likelihood == pytest.approx(first.log_likelihood(test).mean())
    assert (result.difference, result.standard_error) == pytest.approx((gaps.mean(), gaps.std(ddof=1) / np.sqrt(800)))
    assert "The second model predicts these rows better" in str(result)
    assert "gains 2 links, loses 1 and keeps 2" in str(result)
    assert "The first model predicts" in str(cw.compare(second, first, test))


def test_the_order_of_the_states_makes_no_difference():
    first = cw.from_factors([("a", [1, 2, 7])], {"a": ["x", "y", "z"]})
    second = cw.from_factors([("a", [7, 1, 2])], {"a": ["z", "x", "y"]})
    result = cw.compare(first, second, {"a": ["x", "z", "z", None]})
    assert result.second.log_likelihood == pytest.approx(np.log([0.1, 0.7, 0.7]).mean())
    assert "do not tell the models apart" in str(result)


def test_coarser_bins_do_not_pass_for_a_better_model(people):
    table = people(600).with_columns(size=np.random.default_rng(0).normal(size=600))
    fine, coarse = (cw.fit(table, [("c", "d")], bins={"size": bins}) for bins in (8, 2))
    result = cw.compare(fine, coarse, table)
    assert (result.left_out, result.difference) == (("size",), pytest.approx(0, abs=1e-12))
    assert "leaves out size" in str(result)


def test_counts_stand_for_rows():
    first, second = (cw.from_factors([("a", odds)]) for odds in ([1, 1], [1, 3]))
    plain = cw.compare(first, second, {"a": [0, 0, 1, 1, 1]})
    counted = cw.compare(first, second, {"a": [0, 1]}, weights=[2, 3])
    assert (counted.difference, counted.standard_error) == pytest.approx((plain.difference, plain.standard_error))


def test_a_model_that_finds_a_row_impossible_is_named():
    open_minded, certain = (cw.from_factors([("a", odds)]) for odds in ([1, 1], [0, 1]))
    assert "The second model finds some of the rows impossible" in str(cw.compare(open_minded, certain, {"a": [0, 1]}))
    assert "Both models" in str(cw.compare(certain, certain, {"a": [0, 1]}))


def test_without_rows_only_the_links_compare():
    first, second = (cw.from_factors([(pair, [[1, 2], [2, 1]])]) for pair in [("a", "b"), ("c", "d")])
    result = cw.compare(first, second)
    assert (list(result.lost), list(result.gained), result.difference) == ([("a", "b")], [("c", "d")], None)
    with pytest.raises(cw.CliquewiseError, match="no variable with the same states"):
        cw.compare(first, second, {"a": [0]})
    with pytest.raises(cw.CliquewiseError, match="need data"):
        cw.compare(first, second, weights="n")


def test_the_links_that_differ_come_strongest_first():
    chain = cw.from_factors([(("a", "b"), [[2, 1], [1, 2]]), (("b", "c"), [[9, 1], [1, 9]])])
    apart = cw.from_factors({name: [1, 1] for name in "abc"})
    assert list(cw.compare(apart, chain).gained) == [("b", "c"), ("a", "b")]
    assert list(cw.compare(chain, apart).lost) == [("b", "c"), ("a", "b")]
