"""Sampling weights, strata and clusters."""

import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from benchmarks.simulations import clustered, planted, unrelated
from cliquewise.data.design import Design

NAMED = {"survey_weights": "w", "strata": "stratum", "clusters": "psu"}


@pytest.fixture(scope="module")
def survey():
    values, design = clustered(np.random.default_rng(0), 8)
    values[:, 1] += 2 * values[:, 0]
    return pl.DataFrame(values, orient="row").with_columns(
        pl.Series(NAMED[role], cells) for role, cells in design.items()
    )


def test_sampling_weights_invent_no_links_and_plain_weights_warn():
    rng = np.random.default_rng(0)
    table = unrelated("coins", 1000, 6, rng) | {"w": rng.integers(500, 3500, 1000)}
    assert cw.learn(table, survey_weights="w").edges == []
    with pytest.warns(cw.Notice, match="survey_weights"):
        assert len(cw.learn(table, weights="w", method="greedy").edges) == 15


def test_clusters_count_as_less_than_their_rows(survey):
    assert cw.learn(survey, **NAMED).edges == [("column_0", "column_1")]
    assert len(cw.learn(survey, survey_weights="w", exclude=["stratum", "psu"]).edges) > 1


def test_the_scale_of_the_weights_changes_nothing(survey):
    first, second = (cw.learn(survey.with_columns(pl.col("w") * by), **NAMED) for by in (1234.5, 1 / survey["w"].sum()))
    assert first.links().equals(second.links())
    assert (first.search, first.states) == (second.search, second.states)


def test_proportions_are_weighted():
    model = cw.fit({"a": list("xxyy"), "w": [1, 2, 3, 4]}, [], survey_weights="w", smoothing=0)
    assert model.query("a")["x"] == pytest.approx(0.3)
    assert "worth 3 independent rows" in str(model)


def test_the_variance_is_that_of_cluster_totals_within_strata():
    design = Design(np.array([0, 0, 1, 2, 3, 4]), np.array([0, 0, 1, 1, 1]), True)
    terms = np.array([[1.0, 2, 7, 1, 2, 6]])
    assert design.variances(terms)[0] == pytest.approx(2 * np.var([3, 7], ddof=1) + 3 * np.var([1, 2, 6], ddof=1))
    left_out = design.take(np.arange(5)).variances(terms[:, :5])[0]
    assert left_out == pytest.approx(2 * np.var([3, 7], ddof=1) + 3 * np.var([1, 2, 0], ddof=1))


def test_a_lone_cluster_is_measured_from_the_mean_of_all():
    design = Design(np.arange(3), np.array([0, 0, 1]), True)
    assert design.variances(np.array([[1.0, 3, 8]]))[0] == pytest.approx(2 * np.var([1, 3], ddof=1) + (8 - 4) ** 2)


def test_degrees_of_freedom_count_the_clusters_that_hold_rows():
    design = Design(np.arange(6), np.array([0, 0, 0, 1, 1, 1]), True)
    assert [design.take(np.array(rows)).degrees for rows in ([0, 1, 2, 3, 4, 5], [0, 1, 3], [0, 3])] == [4, 1, 0]


def test_the_bootstrap_check_and_sweep_use_the_design(survey):
    model = cw.learn(survey, bootstrap=20, **NAMED)
    assert [each.link for each in model.stability.links if each.frequency > 0.5] == [("column_0", "column_1")]
    with pytest.warns(cw.Notice, match="design was taken from"):
        assert cw.check(model, survey).pairs_beyond_chance == 0
    assert cw.check(model, survey, survey_weights="w").pairs_beyond_chance > 0
    swept = cw.sweep(survey, widths=[0, 1], **NAMED)
    assert (swept.recommended, swept.training_rows < 1000) == (1, True)


def test_validation_holds_out_whole_clusters(survey):
    assert ("column_0", "column_1") in cw.learn(survey, validation=0.25, **NAMED).edges


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": "x0"}, "has only one row"),
        ({"strata": [1] * 99 + [2], "clusters": [1] * 100}, "Every stratum has only one cluster"),
        ({"clusters": [1] * 99 + [None]}, "row 100 has none"),
        ({"clusters": [1, 2]}, "100 labels"),
        ({"strata": "nowhere"}, "strata names a column"),
        ({"survey_weights": [-1] * 100}, "not negative"),
        ({"survey_weights": "x0", "weights": "x1"}, "give only survey_weights"),
    ],
)
def test_a_bad_design_is_an_error(options, message):
    with pytest.raises(cw.CliquewiseError, match=message):
        cw.learn(planted("numbers", 1, 100, 0, count=3)[0], **options)
