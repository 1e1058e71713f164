"""The extended BIC finds true links, and invents none."""

import math
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats

import cliquewise as cw
from benchmarks.simulations import KINDS, f1, patterns, planted, unrelated, weak_chain
from cliquewise.data.dataset import table_dataset
from cliquewise.data.source import padded
from cliquewise.scoring.scores import BIC, EBIC
from cliquewise.tables.encode import encode_table

pytestmark = pytest.mark.usefixtures("short_runs")


def test_a_method_picks_the_search_and_nothing_else():
    noise = np.random.default_rng(0).normal(size=(300, 100))
    values = signal.lfilter([1], [1, -0.3], noise)  # a chain of numbers whose neighbours correlate by 0.3
    models = [cw.learn(values, method=method, treewidth=1) for method in ("auto", "greedy", "chow-liu")]
    assert {model.search.score_name for model in models} == {"ebic"}
    assert models[0].edges == models[1].edges == models[2].edges
    assert len(models[0].edges) > 85
    assert models[0].log_likelihood(values) == pytest.approx(models[1].log_likelihood(values))
    assert cw.learn(models[0], method="chow-liu").search.score_name == "entropy"


def test_a_trend_gains_what_the_normal_scores_say():
    values = planted("numbers", 2, 2000, 0, count=5)[0]
    scorer = EBIC().objective(table_dataset(encode_table(values, {}))).scorer
    correlations = np.corrcoef(stats.norm.ppf(stats.rankdata(values, axis=0) / 2001).T)
    for size in (2, 3, 4):
        sets = list(combinations(range(5), size))
        gains = scorer.scores(padded(sets)) - scorer.singles[np.array(sets)].sum(axis=1)
        cost = (math.log(2000) / 2 + math.log(10)) * math.comb(size, 2)
        expected = [-1000 * np.linalg.slogdet(correlations[np.ix_(each, each)])[1] - cost for each in sets]
        assert gains == pytest.approx(expected, rel=0.02, abs=1)


def test_on_labels_it_is_bic_with_a_price_for_each_link():
    dataset = table_dataset(encode_table(unrelated("labels", 500, 6, np.random.default_rng(0)), {}))
    sets = padded([(0, 1), (1, 2, 3)])
    ours, plain = (score().objective(dataset).scorer.scores(sets) for score in (EBIC, BIC))
    assert plain - ours == pytest.approx(math.log(15) * np.array([1, 3]))


def test_the_pair_scan_agrees_with_the_sets():
    table = patterns(np.random.default_rng(0))["a U shape"][0]
    scorer = EBIC().objective(table_dataset(encode_table(table, {}))).scorer
    pairs = np.array(list(combinations(range(len(scorer.cards)), 2)))
    assert scorer.pair_gains(0, len(scorer.cards), 10**5)[tuple(pairs.T)] == pytest.approx(scorer.link_gains(pairs))


@pytest.mark.parametrize(("kind", "rows", "least"), [("numbers", 200, 0.75), ("ratings", 1000, 0.9)])
def test_planted_links_are_found(kind, rows, least):
    cases = [planted(kind, 2, rows, seed) for seed in range(2)]
    assert np.mean([f1(set(cw.learn(values, score="ebic").edges), true) for values, true in cases]) > least


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
def test_unrelated_columns_stay_apart(kind, weighted):
    rng = np.random.default_rng(0)
    tables = [(unrelated(kind, rows, 60, rng), rng.lognormal(size=rows) if weighted else None) for rows in (50, 1000)]
    assert sum(len(cw.learn(table, score="ebic", survey_weights=weights).edges) for table, weights in tables) <= 1


def test_gaps_among_related_numbers_link_no_stranger():
    rng = np.random.default_rng(0)
    values = np.column_stack([planted("numbers", 2, 1000, 0, count=10)[0], rng.normal(size=(1000, 20))])
    edges = cw.learn(np.where(rng.random(values.shape) < 0.4, np.nan, values), score="ebic").edges
    assert sum(int(b[1:]) >= 10 for _, b in edges) <= 1
    assert len(edges) >= 12


@pytest.mark.parametrize("name", list(patterns(np.random.default_rng(0), 10)))
def test_what_is_no_trend_is_found(name):
    table, true = patterns(np.random.default_rng(0))[name]
    assert set(cw.learn(table, score="ebic").edges) == true


@pytest.mark.parametrize("method", ["greedy", "chow-liu", "anneal", "exact", "ilp", "windmill", "kutato"])
def test_every_learner_takes_it(method):
    values, true = planted("ratings", 1, 1500, 0, count=6)
    assert set(cw.learn(values, score="ebic", method=method, treewidth=2).edges) == true


def test_files_and_databases_give_the_links_of_memory(tmp_path):
    import duckdb

    values = planted("numbers", 2, 3000, 0, count=8)[0].round(3)
    frame = pl.DataFrame(values, orient="row").with_columns(
        pl.when(pl.col("column_0") < 2).then("column_1"), word=pl.when(pl.col("column_2") > 1).then(pl.lit("up"))
    )
    options = {"method": "greedy", "score": "ebic", "missing": "state", "max_cells": 700}
    expected = cw.learn(frame, **options)
    frame.write_csv(tmp_path / "rows.csv")
    with duckdb.connect() as connection:
        connection.execute("create table t as from read_csv(?)", [str(tmp_path / "rows.csv")])
        others = [cw.learn(cw.SQLTable(connection, "t", fetch=False), **options), cw.learn(tmp_path, **options)]
    for other in others:
        assert other.edges == expected.edges
        assert other.search.score == pytest.approx(expected.search.score, rel=1e-6)


def test_links_by_chance_are_counted():
    coins = unrelated("coins", 50, 100, np.random.default_rng(0))
    with pytest.warns(cw.Notice, match="about 237 pairs of unrelated columns"):
        model = cw.learn(coins, method="greedy", score="bic")
    assert "about 237 pairs of unrelated columns" in str(model)


def test_max_cells_holds_and_says_what_it_kept_out():
    values = planted("numbers", 2, 2000, 0, count=6)[0]
    narrow = cw.learn(values, score="ebic", max_cells=100)
    assert narrow.treewidth == 1
    assert "max_cells kept out" in str(narrow)
    assert "max_cells" not in str(cw.learn(values, score="ebic"))


def test_additive_tables_predict_better_than_flat_ones():
    values, links = planted("ratings", 4, 3300, 0, count=8)
    additive, flat = (cw.fit(values[:300], links, smoothing=each) for each in ("additive", 1))
    assert additive.log_likelihood(values[300:]).mean() > flat.log_likelihood(values[300:]).mean() + 2
    assert np.exp(additive.log_evidence({})) == pytest.approx(1)


def test_additive_tables_give_way_to_many_rows():
    a, b = np.random.default_rng(0).integers(4, size=(2, 20_000))
    model = cw.fit({"a": a, "b": b, "c": (a + b) % 4}, [("a", "b", "c")], smoothing="additive")
    assert model.query("c", {"a": 3, "b": 2})[1] > 0.99


def test_gaps_do_not_erase_weak_links():
    edges = cw.learn(weak_chain(np.random.default_rng(0), 30), score="bic", method="greedy").edges
    true = sum(int(b[1:]) - int(a[1:]) == 1 for a, b in edges)
    assert true >= 20
    assert len(edges) - true <= 4  # of 406 other pairs, BIC links about one in eighty


def test_the_items_of_a_questionnaire(data):
    links = cw.learn(data / "surveys" / "bfi.csv", exclude=["gender", "education", "age"]).links()
    effects = {(row["a"], row["b"]): row["effect"] for row in links.to_dicts()}
    same_trait = sum(a[0] == b[0] for a, b in effects)
    assert same_trait >= 42  # of 50
    assert len(effects) - same_trait <= 125  # of 250
    assert effects["N1", "N2"] == pytest.approx(0.55, abs=0.03)
    assert effects.get(("E2", "N4"), 0.06) == pytest.approx(0.06, abs=0.03)
    assert effects["N1", "N3"] > 0 > effects["A1", "A2"]
