"""Learning from tables with gaps."""

import itertools

import arff
import numpy as np
import polars as pl
import pytest
from inference.enumeration import enumerated, margin

import cliquewise as cw
from cliquewise.api import cases
from cliquewise.inference import rows


def hide(table, share, rng):
    return table.select(pl.when(pl.Series(rng.random(len(table)) >= share)).then(name) for name in table.columns)


def random_two_tree(count, rng):
    cards = rng.integers(2, 5, count)
    pairs, factors = [(0, 1)], [((0, 1), rng.dirichlet(np.ones(cards[1]), cards[0]))]
    for new in range(2, count):
        pair = pairs[rng.integers(len(pairs))]
        pairs += [(old, new) for old in pair]
        factors.append(((*pair, new), rng.dirichlet(np.ones(cards[new]), cards[list(pair)])))
    return cw.from_factors(factors)


@pytest.mark.parametrize("seed", range(10))
def test_expected_counts_equal_enumeration(seed):
    known, rng = enumerated(seed), np.random.default_rng(seed)
    (listed, frame), weights, model = known.rows(rng, 27), rng.random(27), known.model._model
    tables = map(known.given_row, listed)
    expected = sum(weight * table / table.sum() for weight, table in zip(weights, tables) if table.any())
    counts = rows.expected_counts(model.network.whole, cases.read(model, frame, {}).codes, weights)
    by_clique = [margin(expected, clique).ravel() * expected.sum() for clique in model.tree.cliques]
    np.testing.assert_allclose(counts, np.concatenate(by_clique), atol=1e-10)


def test_em_reaches_the_closed_form_where_dropping_rows_would_not():
    table = {"a": [0, 0, 1, 1, 0, 1], "b": [0, 1, 0, 1, None, None], "n": [30, 10, 5, 15, 10, 130]}
    model = cw.fit(table, [("a", "b")], smoothing=0, weights="n")
    np.testing.assert_allclose(model.query(["a", "b"]).table, np.array([[3, 1], [3, 9]]) / 16, atol=1e-6)


@pytest.mark.parametrize(("seed", "method"), [(0, "greedy"), (1, "greedy"), (2, "auto")])
def test_with_three_cells_in_ten_hidden_the_model_keeps_97_percent_of_the_gain(seed, method):
    rng = np.random.default_rng(seed)
    train, test = random_two_tree(30, rng).sample(40_000, seed=rng).iter_slices(20_000)
    models = [cw.fit(train, []), *(cw.learn(each, method=method) for each in (train, hide(train, 0.3, rng)))]
    unlinked, complete, gapped = (model.log_likelihood(test).mean() for model in models)
    assert gapped - unlinked >= 0.97 * (complete - unlinked) > 1


@pytest.mark.parametrize(("share", "count"), [(0.3, 500), (0.6, 5000), (0.9, 5000)])
def test_columns_that_go_blank_together_are_linked_only_on_request(share, count):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.integers(3, size=(count, 4)), list("abcd"))
    table = table.with_columns(pl.when(pl.Series(rng.random(count) > share)).then(pl.col("a", "b", "c")))
    assert cw.learn(table).edges == []
    linked = cw.learn(table, missing="state")
    assert not any(linked.independent(*pair) for pair in itertools.combinations("abc", 2))


def test_gaps_as_a_state_keep_their_pattern_in_samples():
    rng = np.random.default_rng(0)
    status = rng.choice(["single", "married"], 400)
    spouse = [None if each == "single" else rng.choice(["works", "retired"]) for each in status]
    model = cw.learn({"status": status, "spouse": spouse}, missing="state", smoothing=0)
    drawn = model.sample(2000, seed=0)
    assert (drawn["spouse"].is_null() == (drawn["status"] == "single")).all()
    assert model.query("status", {"spouse": None})["single"] == 1


def test_every_row_counts_and_a_level_of_incomplete_rows_survives():
    model = cw.learn({"a": ["x"] * 60 + ["y"] * 40, "b": ["u", "v"] * 30 + [None] * 40}, smoothing=0)
    assert model.query("a")["y"] == pytest.approx(0.4)


def test_a_declared_level_without_rows_has_a_finite_likelihood():
    table = pl.DataFrame({"a": pl.Series(["x", "y", None] * 20, dtype=pl.Enum(["x", "y", "z"])), "b": [0, 1, 1] * 20})
    assert np.isfinite(cw.learn(table).log_likelihood({"a": ["z"], "b": [0]})).all()


@pytest.mark.parametrize("method", ["auto", "greedy", "chow-liu", "anneal", "windmill", "exact", "ilp", "kutato"])
def test_every_learner_finds_a_chain_through_the_gaps(method):
    chain = cw.from_factors([(pair, [[4, 1], [1, 4]]) for pair in itertools.pairwise("abcde")])
    table = hide(chain.sample(2000, seed=0), 0.3, np.random.default_rng(0))
    model = cw.learn(table, method=method, treewidth=1)
    assert model.edges == chain.edges
    assert model.query("b", {"a": 1})[1] == pytest.approx(0.8, abs=0.04)


def test_the_same_seed_gives_the_same_model_on_any_threads():
    rng = np.random.default_rng(0)
    table = hide(random_two_tree(12, rng).sample(9000, seed=0), 0.3, rng)
    first, second = (cw.learn(table, method="greedy", threads=threads) for threads in (1, 3))
    assert first.edges == second.edges
    assert (first.log_likelihood(table) == second.log_likelihood(table)).all()


@pytest.mark.parametrize(("name", "target", "count"), [("soybean", "class", 683), ("vote", "Class", 435)])
def test_public_tables_use_every_row(data, name, target, count):
    path = data / "tables" / f"{name}.arff"
    model, labels = (
        cw.learn(path, method="greedy", smoothing=0),
        [row[-1] for row in arff.loads(path.read_text())["data"]],
    )
    assert len(labels) == count
    shares = {label: labels.count(label) / count for label in model.states[target]}
    assert dict(model.query(target)) == pytest.approx(shares, abs=1e-4)
