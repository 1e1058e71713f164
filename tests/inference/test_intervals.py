"""Intervals from `query` are about the population, so they hold the model's own error."""

import numpy as np
import pytest
from scipy import stats

import cliquewise as cw
from benchmarks import populations


@pytest.fixture(scope="module")
def linked():
    rng = np.random.default_rng(0)
    a, c = rng.random((2, 4000)) < 0.5
    return {"a": a, "b": rng.random(4000) < np.where(a, 0.3, 0.1), "c": c}


def test_where_the_model_lacks_a_link_the_interval_reaches_from_its_answer_to_the_rows(linked):
    answer = cw.fit(linked, []).query("b", {"a": True}, interval=0.95)
    group = linked["b"][linked["a"]]
    assert answer[True] == pytest.approx(0.2, abs=0.02)
    assert answer.high[True] == pytest.approx(stats.beta.ppf(0.975, group.sum() + 0.5, (~group).sum() + 0.5), abs=0.002)
    assert answer[True] - 0.025 < answer.low[True] < answer[True]


def test_larger_questions_and_joint_ones_carry_the_error_of_their_pairs(linked):
    model = cw.fit(linked, [])
    assert model.query("b", {"a": True, "c": False}, interval=0.95).high[True] > 0.3
    assert model.query(["a", "b"], interval=0.95).high[True, True] > 0.15
    assert model.query("b", {"c": False}, interval=0.95).high[True] < 0.24


def test_evidence_on_the_target_rules_states_out_and_leaves_fewer_rows():
    rng = np.random.default_rng(0)
    model = cw.fit({"a": rng.choice(list("uvw"), 3000, p=[0.9, 0.05, 0.05]), "b": rng.random(3000) < 0.5}, [])
    answer = model.query("a", {"a": {"v", "w"}, "b": True}, interval=0.95)
    assert answer.high["u"] == 0
    assert 0.15 < answer.high["v"] - answer.low["v"] < 0.25


def test_a_number_at_the_far_end_of_its_bin_gets_the_trend_in_its_interval():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    model = cw.learn({"x": x, "y": rng.random(x.size) < 1 / (1 + np.exp(1 - x))})
    for value in (-2.5, 0.9, 2.5):
        answer = model.query("y", {"x": value}, interval=0.95)
        assert answer.low[True] < 1 / (1 + np.exp(1 - value)) < answer.high[True]
        assert answer.high[True] - answer.low[True] < 0.35


@pytest.mark.parametrize("truth", ["hidden classes", "interactions"])
def test_intervals_cover_truths_that_no_thin_model_fits(truth):
    rng = np.random.default_rng(0)
    found = populations.coverage(populations.TRUTHS[truth](50_000, rng), 2000, [1, 3], 25, rng)
    for held, widths in found.values():
        assert np.mean(held) > 0.9
        assert np.median(widths) < 2


def test_a_group_in_few_clusters_has_their_degrees_of_freedom(tmp_path):
    rng = np.random.default_rng(0)
    cluster = np.arange(6000) // 100
    rows = {"y": rng.random(6000) < 0.5, "gathered": cluster < 3, "scattered": np.arange(6000) % 20 == 0}
    cw.fit(rows, [("y", "gathered"), ("y", "scattered")], clusters=cluster).save(tmp_path / "m.json")
    model = cw.load(tmp_path / "m.json")
    gathered, scattered = (model.query("y", {name: True}, interval=0.95) for name in ("gathered", "scattered"))
    ratio = (gathered.high[True] - gathered.low[True]) / (scattered.high[True] - scattered.low[True])
    assert ratio == pytest.approx(stats.t.ppf(0.975, 2) / stats.t.ppf(0.975, 59), rel=0.1)
