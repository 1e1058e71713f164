"""Strength, expected influence, predictability and communities."""

import numpy as np
import pytest

import cliquewise as cw
from benchmarks.simulations import any_graph, normal_rows


@pytest.fixture(scope="module")
def truth():
    """Two triangles that one weak, negative link joins, and a variable on its own."""
    partials = np.zeros((7, 7))
    for a, b, size in [(0, 1, 0.4), (0, 2, 0.3), (1, 2, 0.2), (3, 4, 0.3), (3, 5, -0.3), (4, 5, -0.3), (2, 3, -0.12)]:
        partials[a, b] = partials[b, a] = size
    return partials


def test_they_are_those_of_the_true_partial_correlations(truth):
    table = cw.learn(normal_rows(truth, 20_000, np.random.default_rng(0))).centrality()
    assert table.columns == ["variable", "strength", "expected_influence", "predictability", "community"]
    assert table["strength"].to_numpy() == pytest.approx(np.abs(truth).sum(axis=1), abs=0.03)
    assert table["expected_influence"].to_numpy() == pytest.approx(truth.sum(axis=1), abs=0.03)
    explained = 1 - 1 / np.linalg.inv(np.eye(7) - truth).diagonal()
    assert table["predictability"].to_numpy() == pytest.approx(explained, abs=0.02)
    assert table["community"].to_list() == [1, 1, 1, 2, 2, 2, 3]


def test_a_bootstrap_gives_intervals_that_cover(truth, tmp_path):
    covered = []
    for seed in range(4):
        cw.learn(normal_rows(truth, 3000, np.random.default_rng(seed)), bootstrap=20).save(tmp_path / "model.json")
        model = cw.load(tmp_path / "model.json")
        table = model.centrality()[:6]
        low, high = table["strength_low"].to_numpy(), table["strength_high"].to_numpy()
        covered += list((low <= np.abs(truth).sum(axis=1)[:6]) & (np.abs(truth).sum(axis=1)[:6] <= high))
        assert (high - low).max() < 0.3
        assert "order by strength survives" in " ".join(str(model).split())
    assert np.mean(covered) > 0.85


def test_an_order_by_chance_does_not_survive():
    partials = 0.3 * (np.eye(12, k=1) + np.eye(12, k=11))
    model = cw.learn(normal_rows(partials + partials.T, 400, np.random.default_rng(0)), bootstrap=20)
    assert "does not survive" in " ".join(str(model).split())


def test_labels_with_no_order_have_strength_and_no_influence():
    table = cw.learn(any_graph("three states", "ring", 5, 3000, 0)[0]).centrality()
    assert table["strength"].min() > 0.2
    assert table["expected_influence"].to_list() == [0] * 5


def test_a_model_that_saw_no_rows_has_none():
    with pytest.raises(cw.CliquewiseError, match="Learn it from a table"):
        cw.from_factors([(("a", "b"), np.ones((2, 2)))]).centrality()


@pytest.mark.parametrize("left_out", [[], ["gender", "education", "age"]])
def test_the_communities_of_a_questionnaire_are_its_traits(data, left_out):
    table = cw.learn(data / "surveys" / "bfi.csv", exclude=left_out, max_cells=64).centrality()
    traits = table["community"].to_numpy()[:25].reshape(5, 5)
    usual = [np.bincount(items).argmax() for items in traits]
    assert len(set(usual)) == 5
    assert np.count_nonzero(np.transpose(traits) != usual) <= 1
