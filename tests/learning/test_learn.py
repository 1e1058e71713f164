"""`learn` as a user meets it: every kind of table, every method, and bad input."""

import dataclasses
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import cell_table, counted, dependent_rows, numbered

import cliquewise as cw

METHODS = ["auto", "greedy", "chow-liu", "anneal", "windmill", "exact", "ilp", "kutato"]
pytestmark = pytest.mark.usefixtures("short_runs")


@pytest.fixture(scope="module")
def codes():
    return dependent_rows(np.random.default_rng(0), [2, 3, 2, 4, 2, 3], 2000)


def test_every_kind_of_table_gives_the_same_model(codes, tmp_path):
    frame, before = pl.DataFrame(codes, [f"x{each}" for each in range(6)]), codes.copy()
    frame.write_csv(tmp_path / "table.csv")
    first = cw.learn(codes)
    models = [cw.learn(table) for table in (frame, frame.to_pandas(), frame.to_arrow(), tmp_path / "table.csv")]
    for model in [*models, cw.learn(cell_table(counted(codes)), weights="w")]:
        assert (model.edges, model.states) == (first.edges, first.states)
        assert model.log_likelihood(frame) == pytest.approx(first.log_likelihood(codes))
    assert (codes == before).all()


@pytest.mark.parametrize("method", METHODS)
def test_whole_weights_are_repeated_rows(codes, method):
    weights = np.random.default_rng(0).integers(4, size=len(codes))
    weighted = cw.learn(codes, weights=weights, method=method, treewidth=2)
    assert weighted.search == cw.learn(np.repeat(codes, weights, axis=0), method=method, treewidth=2).search


def test_probabilities_are_an_exact_distribution(codes):
    joint = counted(codes) / len(codes)
    model = cw.learn(cell_table(joint), weights="w")
    assert model.search.score_name == "entropy"
    assert np.exp(model.log_likelihood(cell_table(joint))) == pytest.approx(joint.ravel())
    assert cw.learn(cell_table(joint), weights="w", sample_size=2000, score="bic").search.score == pytest.approx(
        cw.learn(codes, score="bic").search.score
    )
    with pytest.raises(cw.CliquewiseError, match="sample_size"):
        cw.learn(cell_table(joint), weights="w", score="bic")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_obeys_or_says_why_not(codes, method):
    table = np.column_stack([codes, np.random.default_rng(1).integers(2, size=len(codes))])
    strongest = next(iter(cw.learn(table, method="greedy").strengths))
    options = {"method": method, "treewidth": 2, "max_cells": 18, "forbidden": [strongest]}
    model = cw.learn(table, **options)
    assert strongest not in model.edges
    assert max(np.prod([len(model.states[name]) for name in clique]) for clique in model.cliques) <= 18
    if method == "windmill":
        with pytest.raises(cw.CliquewiseError, match="required"):
            cw.learn(table, required=[("x6", "x0")], **options)
    else:
        assert ("x0", "x6") in cw.learn(table, required=[("x6", "x0")], **options).edges


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 4), (2, 1), (40, 1), (40, 2)])
def test_tiny_tables_give_a_proper_model(method, shape):
    table = np.random.default_rng(0).integers(2, size=shape)
    model = cw.learn(table, method=method, certify=True)
    assert len(model.variables) == shape[1]
    assert np.isfinite(model.log_likelihood(table)).all()
    assert "Markov network" in str(model)


@pytest.mark.parametrize("method", METHODS)
def test_width_zero_and_constant_columns_have_no_links(codes, method):
    assert cw.learn(codes, method=method, treewidth=0).edges == []
    table = np.column_stack([codes[:, :4], np.ones(len(codes), int)])
    assert cw.learn(table, method=method, score="entropy", treewidth=2).markov_blanket("x4") == ()


def test_ties_go_by_position_whatever_the_names_and_hash_seed():
    script = """
import sys, numpy as np, polars as pl, cliquewise as cw
column = np.random.default_rng(0).integers(2, size=200)
model = cw.learn(pl.DataFrame({name: column for name in sys.argv[1]}), method="greedy")
print([tuple(map(model.variables.index, link)) for link in model.edges])
"""
    for names, seed in (("abcd", "1"), ("dcba", "2")):
        printed = subprocess.check_output(
            [sys.executable, "-c", script, names], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        assert printed.strip() == b"[(0, 1), (0, 2), (0, 3)]"


def test_the_trace_ends_at_the_models_entropy(codes):
    for method in METHODS:
        model = cw.learn(codes, method=method, smoothing=0, treewidth=2)
        assert sorted(link for step in model.search.steps for link in step.links) == sorted(model.edges)
        assert model.search.steps[-1].entropy == pytest.approx(-model.log_likelihood(codes).mean())


def test_a_start_counts_for_any_method_that_takes_one(codes):
    start = [("x0", "x5"), ("x4", "x5")]
    assert set(start) <= set(cw.learn(codes, method="greedy", start=start).edges)
    assert cw.learn(codes, start=start).search.score == pytest.approx(cw.learn(codes, score="ebic").search.score)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.full(2000, -1.0)}, "negative"),
        ({"weights": np.full(2000, np.inf)}, "finite"),
        ({"weights": np.ones(5)}, "2,000"),
        ({"weights": "x9"}, "x9"),
        ({"required": [("x0", "X1")]}, "x1"),
        ({"required": ["x0", "x1"]}, "required"),
        ({"required": [("x0", "x1")], "forbidden": [("x1", "x0")]}, "forbidden"),
        ({"required": [("x0", "x1"), ("x1", "x2"), ("x0", "x2")], "treewidth": 1}, "wider than 1"),
        ({"required": [("x1", "x3")], "max_cells": 8}, "max_cells"),
        ({"treewidth": -1}, "treewidth"),
        ({"treewidth": 2.5}, "whole number"),
        ({"treewdith": 2}, "treewidth"),
        ({"method": "gredy"}, "greedy"),
        ({"score": "g-test", "method": "exact"}, "G-test"),
        ({"score": "bic", "threshold": 0.1}, "threshold goes with"),
        ({"threshold": 0}, "above 0"),
        ({"time_limit": float("nan")}, "time_limit"),
        ({"smoothing": -1}, "smoothing"),
        ({"threads": 0}, "threads"),
        ({"memory_limit": "lots"}, "memory_limit"),
        ({"method": "exact", "lookahead": 2}, "takes no lookahead"),
        ({"validation": 1.5}, "below 1"),
        ({"validation": True}, "validation"),
        ({"validation": 0.2, "score": "bic"}, "leave out score"),
        ({"samples": 10}, "from a model"),
    ],
)
def test_a_bad_option_is_named(codes, options, message):
    with pytest.raises(cw.CliquewiseError, match=message):
        cw.learn(codes, **options)


@pytest.mark.parametrize(
    "table",
    [None, 3, [], np.zeros((0, 3)), np.zeros((3, 0)), np.zeros((2, 2, 2)), pd.DataFrame(), "absent.csv"],
    ids=repr,
)
def test_what_is_no_table_is_an_error(table):
    with pytest.raises(cw.CliquewiseError):
        cw.learn(table)


def test_the_summary_of_a_wide_model_fits_a_screen():
    codes = np.random.default_rng(0).integers(2, size=(300, 5000))
    codes[:, 1::2] = codes[:, ::2] ^ (np.random.default_rng(1).random((300, 2500)) < 0.05)
    model = cw.learn(codes, method="greedy", score="g-test")
    assert numbered(model.edges) == [(at, at + 1) for at in range(0, 5000, 2)]
    lines = str(model).splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100


def leaves(value):
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else None
    return [value] if parts is None else [leaf for part in parts for leaf in leaves(part)]


@pytest.mark.parametrize("method", ["auto", "greedy", "chow-liu", "anneal", "windmill", "exact", "ilp", "kutato"])
@pytest.mark.parametrize("score", ["bic", "entropy"])
def test_the_record_of_any_search_is_plain_values_that_survive_saving(method, score, tmp_path, short_runs):
    rng = np.random.default_rng(1)
    cells = (rng.random((400, 7)) + rng.random((400, 1)) > 1).astype(int)
    model = cw.learn(cells, method=method, score=score, treewidth=np.int64(2), certify=True)
    assert set(map(type, leaves(dataclasses.asdict(model.search)))) <= {str, int, float, bool, type(None)}
    model.save(tmp_path / "model.json")
    assert cw.load(tmp_path / "model.json").search == model.search
