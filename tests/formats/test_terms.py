"""Tables that are saved by their terms, and the other parts of format version 3."""

import json
import pickle

import numpy as np
import pytest

import cliquewise as cw


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(7, 1500)) + rng.normal(size=1500)
    columns = {f"x{at}": each for at, each in enumerate(values[:5])}
    return columns | {
        "p": np.where(values[5] > 0, "u", "v"),
        "q": np.array(list("kml"))[np.digitize(values[6], [-1, 1])],
    }


@pytest.fixture(scope="module")
def model(table):
    return cw.learn(table, max_cells=20_000)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("terms") / "model.json"
    model.save(path)
    return path


def test_a_model_comes_back_whole_from_far_fewer_numbers_than_cells(model, saved, table):
    assert saved.stat().st_size < 5 * model.cells
    for again in (cw.load(saved), pickle.loads(pickle.dumps(model))):
        assert again.log_likelihood(table) == pytest.approx(model.log_likelihood(table), abs=1e-12)
        assert again.links(least=0.1).equals(model.links(least=0.1))
        asked = [each.query("p", {"x0": 1.0, "q": "k"}, interval=0.9) for each in (again, model)]
        assert asked[0].low.table == pytest.approx(asked[1].low.table)


def test_it_can_be_split_updated_and_exported(model, saved, table, tmp_path):
    expected = model.query("x0", {"x4": 1.0}).table
    model.split(2).save(tmp_path / "sections.json")
    assert cw.load(tmp_path / "sections.json").query("x0", {"x4": 1.0}).table == pytest.approx(expected)
    model.save(tmp_path / "model.uai")
    assert cw.load(tmp_path / "model.uai").query("x0").table == pytest.approx(model.query("x0").table)
    updated = cw.load(saved).update(table)
    assert updated.edges == model.edges
    assert updated.query("x0", {"x4": 1.0}).table == pytest.approx(expected, abs=0.01)


def test_an_updated_model_keeps_its_error_in_its_intervals(table):
    before = cw.fit(table, [], columns=["p", "q"])
    after = before.update(table)
    share = np.mean(table["p"][table["q"] == "k"] == "v")
    highs = [each.query("p", {"q": "k"}, interval=0.95).high["v"] for each in (before, after)]
    assert 0.6 < share < highs[1] < highs[0]


def terms(file):
    return max(
        (each for clique in file["cliques"] for each in clique.get("conditionals", ())),
        key=lambda each: len(each["parents"]),
    )


DAMAGE = {
    "number of rows is -1": lambda file: file.update(rows=-1),
    "wrong length": lambda file: terms(file)["effects"][1]["logits"].pop(),
    "parent that its conditional lacks": lambda file: terms(file)["parents"].pop(),
    "counts do not fit it": lambda file: terms(file).update(blend={"size": 1, "cells": [10**9], "counts": [1]}),
    "does not exist": lambda file: file["graph"]["links"].append([0, 99]),
    "probability is not from 0 to 1": lambda file: file["graph"]["probabilities"].append([0, 1, 2]),
    "counts of a pair": lambda file: file["assessment"]["pair_tables"][0]["counts"].pop(),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_file_gets_an_error_that_names_the_fault(saved, tmp_path, message):
    file = json.loads(saved.read_text())
    DAMAGE[message](file)
    (tmp_path / "bad.json").write_text(json.dumps(file))
    with pytest.raises(cw.CliquewiseError, match=message):
        cw.load(tmp_path / "bad.json")


def test_terms_for_tables_that_do_not_fit_in_memory_are_refused(saved):
    with pytest.raises(cw.TooLargeError):
        cw.load(saved, memory_limit="100KB")


def test_the_tables_of_pairs_hide_a_state_that_one_row_has(tmp_path):
    rows = {"name": ["alone"] + ["u", "v"] * 50, "b": [0, 1] * 50 + [0]}
    cw.fit(rows, [], min_count=0).save(tmp_path / "model.json")
    [table] = json.loads((tmp_path / "model.json").read_text())["assessment"]["pair_tables"]
    assert table["counts"] == [0, 0, 0, 50, 50, 0]
