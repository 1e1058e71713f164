"""The default finds the true graph, chordal or not, and says how sure it is."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import cliquewise as cw
from benchmarks.simulations import KINDS, any_graph, f1, normal_rows, patterns, planted, unrelated, weak_chain


def links_of(table, **options):
    """A small forest changes no link, and is quick to fit."""
    return set(cw.learn(table, **{"max_cells": 64} | options).edges)


def chain(columns):
    return {(f"x{at}", f"x{at + 1}") for at in range(columns - 1)}


@pytest.fixture(scope="module")
def ring():
    partials = 0.35 * (np.eye(4, k=1) + np.eye(4, k=3))
    return dict(zip("abcd", normal_rows(partials + partials.T, 5000, np.random.default_rng(0)).T))


def test_a_ring_gets_no_chord(ring, tmp_path):
    cw.learn(ring).save(tmp_path / "ring.json")
    model = cw.load(tmp_path / "ring.json")
    assert model.edges == [("a", "b"), ("a", "d"), ("b", "c"), ("c", "d")]
    assert model.independent("a", "c", ["b", "d"])
    assert model.independent("b", "d", ["a", "c"])
    assert not model.independent("a", "c", ["b"])
    assert model.markov_blanket("a") == ("b", "d")
    assert "a is independent of c, given b and d" in map(str, model.independences())
    assert model.treewidth >= 2
    assert model.links()["probability"].to_list() == [1] * 4
    graph = model.to_networkx()
    assert sorted(graph.edges) == model.edges
    assert [weight for *_, weight in graph.edges(data="weight")] == pytest.approx([0.35] * 4, abs=0.04)


@pytest.mark.parametrize(
    "option", [{"treewidth": 3}, {"method": "exact"}, {"score": "ebic"}, {"certify": True}, {"prune": True}]
)
def test_the_papers_problem_is_chordal_and_says_so(ring, option):
    model = cw.learn(ring, **option)
    assert len(model.edges) == 5
    assert model.search.score_name == "ebic"
    assert model.links(least=0.1)["probability"].null_count() == 5
    assert "may only close cycles" in str(model)


@pytest.mark.parametrize(
    ("kind", "shape", "columns", "rows"),
    [
        ("numbers", "grid", 36, 10_000),
        ("numbers", "random", 100, 2000),
        ("ratings", "grid", 16, 20_000),
        ("two states", "grid", 16, 3000),
        ("three states", "random", 12, 3000),
    ],
)
def test_planted_graphs_are_found(kind, shape, columns, rows):
    values, true = any_graph(kind, shape, columns, rows, 0)
    found = links_of(values)
    assert found >= true
    assert len(found - true) <= 2


def test_a_chordal_truth_is_found_too():
    values, true = planted("numbers", 2, 1000, 0)
    assert f1(links_of(values), true) > 0.96


@pytest.mark.parametrize("rows", [10_000, 100_000])
def test_close_measures_of_one_thing_are_not_linked(rows):
    a, b, *noise = np.random.default_rng(0).normal(size=(5, rows))
    c = a + b + noise[0] / 4
    found = links_of({"a": a, "b": b, "c": c, "d": c + noise[1] / 4, "e": c + noise[2] / 4})
    assert found == {("a", "b"), ("a", "c"), ("b", "c"), ("c", "d"), ("c", "e")}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
def test_unrelated_columns_stay_apart(kind, weighted):
    rng = np.random.default_rng(0)
    tables = [(unrelated(kind, rows, 30, rng), rng.lognormal(size=rows) if weighted else None) for rows in (50, 1000)]
    assert sum(len(links_of(table, survey_weights=weights)) for table, weights in tables) <= 1


def test_many_labels_with_rare_states_stay_apart():
    table = unrelated("labels", 1500, 300, np.random.default_rng(0))
    assert cw.learn(table).links(least=0.2).is_empty()


def test_rare_states_stay_apart():
    assert not links_of(np.random.default_rng(0).random((2000, 100)) < 0.005)


@pytest.mark.parametrize("name", list(patterns(np.random.default_rng(0), 10)))
def test_what_is_no_trend_is_found(name):
    table, true = patterns(np.random.default_rng(0))[name]
    assert links_of(table) == true


def test_a_circle_and_a_product_are_found_and_their_echo_is_not():
    rng = np.random.default_rng(0)
    angle, (a, b, *noise) = rng.uniform(0, 2 * np.pi, 4000), rng.normal(size=(6, 4000))
    table = {"x": np.cos(angle) + noise[0] / 5, "y": np.sin(angle) + noise[1] / 5}
    model = cw.learn(table | {"a": a, "b": b, "c": a * b + noise[2], "echo": a + noise[3] / 2})
    assert set(model.edges) == {("x", "y"), ("a", "b"), ("a", "c"), ("b", "c"), ("a", "echo")}
    assert model.search.interactions == (("a", "b", "c"),)


@pytest.mark.parametrize(("rows", "copied"), [(1000, 1.0), (5000, 0.6)])
def test_columns_of_many_labels_are_linked_and_predicted(rows, copied):
    rng = np.random.default_rng(0)
    a, other, c = np.array([f"label {at}" for at in range(50)])[rng.integers(50, size=(3, rows))]
    table = pl.DataFrame({"a": a, "b": np.where(rng.random(rows) < copied, a, other), "c": c})
    model = cw.learn(table)
    assert model.edges == [("a", "b")]
    assert (model.predict(table, "b") == table["b"]).mean() > copied - 0.03


@pytest.mark.parametrize("options", [{}, {"score": "ebic"}])
def test_a_label_and_its_code_share_no_more_than_they_hold(options):
    code = np.random.default_rng(0).integers(16, size=5000)
    model = cw.learn(
        {"name": np.array(list("qwertyuiopasdfgh"))[code], "code": code}, types={"code": "number"}, **options
    )
    assert model.edges == [("name", "code")]
    assert model.search.gain <= 5000 * np.log(16)
    assert model.search.score < 0


def test_a_label_and_its_code_give_their_links_to_the_code():
    rng = np.random.default_rng(0)
    code = rng.integers(6, size=3000)
    a, b = code / 4 + rng.normal(size=(2, 3000))
    links = cw.learn({"name": np.array(list("qwerty"))[code], "code": code, "a": a, "b": b}).links()
    assert set(links.select("a", "b").rows()) == {("name", "code"), ("code", "a"), ("code", "b")}
    assert links["effect"].min() > 0.3


def test_copies_share_the_probability_of_a_link_that_one_of_them_has():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    model = cw.learn({"x": x, "twice": 2 * x, "thrice": 3 * x, "y": x + noise})
    with_y = model.links(0.1).filter(b="y")["probability"]
    assert with_y.len() == 3
    assert with_y.max() < 0.7
    assert with_y.sum() == pytest.approx(1, abs=0.2)
    assert not model.independent("x", "y")


def test_two_numbers_and_their_product_leave_a_doubt():
    rng = np.random.default_rng(0)
    tenure, monthly = rng.integers(1, 73, 3000), rng.uniform(20, 110, 3000).round(2)
    churn = rng.random(3000) < 1 / (1 + np.exp(0.04 * tenure - 0.02 * monthly + 1))
    links = cw.learn({"tenure": tenure, "monthly": monthly, "total": tenure * monthly, "churn": churn}).links(0.1)
    assert links.filter(b="churn")["probability"].is_between(0.1, 0.9).any()


def test_probabilities_are_calibrated():
    stated, linked = [], []
    for seed in range(12):
        values, true = any_graph("numbers", "random", 20, 300, seed, weakest=0)
        for a, b, probability in cw.learn(values, max_cells=25).links(0).select("a", "b", "probability").rows():
            stated.append(probability)
            linked.append((a, b) in true)
    stated, linked = np.array(stated), np.array(linked)
    for low, high in ((0, 0.2), (0.2, 0.8), (0.8, 1.1)):
        inside = (low <= stated) & (stated < high)
        assert inside.sum() >= 80
        assert linked[inside].mean() == pytest.approx(stated[inside].mean(), abs=0.1)


def test_least_lists_the_doubtful_pairs_after_the_links():
    model = cw.learn(any_graph("numbers", "random", 12, 200, 0, weakest=0)[0])
    links, more, sure = model.links(), model.links(0.1), model.links(0.99)
    assert links.columns == ["a", "b", "probability", "effect", "low", "high", "p_value", "information"]
    assert set(links.select("a", "b").rows()) == set(model.edges)
    assert len(sure) < len(links) < len(more)
    assert more.head(len(links)).equals(links)
    assert more["probability"].min() >= 0.1
    assert more["effect"].null_count() == 0
    with pytest.raises(cw.CliquewiseError, match="from 0 to 1"):
        model.links(50)


def test_weak_links_are_found_through_gaps():
    assert f1(links_of(weak_chain(np.random.default_rng(0), 50)), chain(50)) > 0.6


def test_gaps_in_a_strong_chain_link_no_strangers():
    rng = np.random.default_rng(0)
    cells = np.cumsum(rng.random((4000, 10)) < [0.5, *[0.1] * 9], axis=1) % 2
    assert links_of(np.where(rng.random(cells.shape) < 0.4, np.nan, cells)) == chain(10)


def test_gaps_and_many_rows_do_not_turn_curvature_into_links():
    """Each state is a logistic function of two parents, which no linear regression quite fits."""
    rng = np.random.default_rng(0)
    cells = np.zeros((20_000, 12))
    for at in range(12):
        chance = 1 / (1 + np.exp(2.5 - 2.5 * cells[:, at - 1] - 2 * cells[:, at - 2]))
        cells[:, at] = rng.random(len(cells)) < chance
    true = chain(12) | {(f"x{at}", f"x{at + 2}") for at in range(10)}
    assert f1(links_of(np.where(rng.random(cells.shape) < 0.3, np.nan, cells)), true) > 0.95


def test_of_columns_that_no_row_has_together_nothing_is_claimed():
    rng = np.random.default_rng(0)
    shared, a, b = rng.normal(size=(3, 1000))
    first = rng.random(1000) < 0.5
    model = cw.learn({"s": shared, "a": np.where(first, a + shared, np.nan), "b": np.where(first, np.nan, b + shared)})
    assert not model.independent("a", "b")
    with pytest.raises(cw.CliquewiseError, match="No row has both 'a' and 'b'"):
        model.independent("a", "b", ["s"])
    assert not model.independences()
    assert "No row has both columns of 1 pair" in str(model)


@pytest.mark.parametrize("kind", ["numbers", "two states"])
def test_required_and_forbidden_hold_and_need_no_chord(kind, recwarn):
    values, true = any_graph(kind, "ring", 8, 3000, 0)
    square = [("x0", "x2"), ("x2", "x4"), ("x4", "x6"), ("x0", "x6")]
    found = set(cw.learn(values, required=square, forbidden=[("x1", "x0")]).edges)
    assert found >= (true | set(square)) - {("x0", "x1")}
    assert not found & {("x0", "x1"), ("x0", "x4"), ("x2", "x6")}
    assert not [notice for notice in recwarn if "chord" in str(notice.message)]
    with pytest.raises(cw.CliquewiseError, match="x0 -- x2, which is forbidden"):
        cw.learn(values, required=square, forbidden=square[:1])


def test_the_summary_says_what_the_forest_could_not_hold():
    values, true = any_graph("numbers", "grid", 16, 3000, 0)
    model = cw.learn(values, max_cells=25)
    assert set(model.edges) == true
    assert model.treewidth == 1
    assert f"could not hold {len(true) - 15} of the links" in str(model)
    assert len(cw.learn(values, start=model, treewidth=1).edges) == 15


def test_threads_change_nothing(tmp_path):
    table = unrelated("mixed", 1500, 12, np.random.default_rng(0))
    table |= {f"y{at}": column for at, column in enumerate(any_graph("ratings", "grid", 9, 1500, 0)[0].T)}
    for threads in (1, 3):
        cw.learn(table, threads=threads).save(tmp_path / f"{threads}.json")
    assert (tmp_path / "1.json").read_bytes() == (tmp_path / "3.json").read_bytes()


def test_rows_out_of_memory_give_the_links_of_memory(tmp_path):
    import dask.dataframe
    import duckdb

    numbers = any_graph("numbers", "grid", 9, 3000, 0)[0].round(3)
    labels = any_graph("three states", "ring", 5, 3000, 0)[0]
    frame = pl.DataFrame(numbers, orient="row").hstack(pl.DataFrame(labels, list("abcde"), orient="row"))
    frame = frame.with_columns(high=pl.col("column_2") > 1)
    expected = cw.learn(frame, max_cells=700)
    frame.write_parquet(tmp_path / "rows.parquet")
    with duckdb.connect() as connection:
        connection.execute("create table t as from read_parquet(?)", [str(tmp_path / "rows.parquet")])
        others = [cw.learn(cw.SQLTable(connection, "t", fetch=False), max_cells=700)]
    others.append(cw.learn(dask.dataframe.from_pandas(frame.to_pandas(), 2), max_cells=700))
    for other in others:
        assert other.edges == expected.edges
    assert "triples were not scanned" in str(others[0])
    assert "triples were not scanned" not in str(expected)


def baskets(columns, rows=4000):
    """Rare items, of which each odd one mostly comes with the one before."""
    rng = np.random.default_rng(0)
    cells = rng.random((rows, columns)) < 0.01
    cells[:, 1:40:2] |= cells[:, 0:40:2] & (rng.random((rows, 20)) < 0.7)
    return cells, {(f"x{at}", f"x{at + 1}") for at in range(0, 40, 2)}


@pytest.mark.parametrize("most_labels", [2000, 100])
def test_a_sparse_table_gives_the_links_of_a_dense_one(monkeypatch, most_labels):
    monkeypatch.setattr("cliquewise.runtime.policy.MOST_LABELS_TO_CORRELATE", most_labels)
    monkeypatch.setattr("cliquewise.training.sparse.MOST_CELLS_AS_CODES", 0)
    cells, true = baskets(300)
    model = cw.learn(sparse.csr_array(cells))
    assert set(model.edges) == links_of(cells) == true
    assert ("best few partners" in str(model)) == (most_labels == 100)


def test_counts_alone_find_a_grid(monkeypatch):
    monkeypatch.setattr("cliquewise.runtime.policy.MOST_LABELS_TO_CORRELATE", 10)
    values, true = any_graph("two states", "grid", 25, 3000, 0)
    assert f1(links_of(values), true) > 0.97


def test_a_search_that_is_cut_short_says_so(wall, monkeypatch):
    def tick():
        wall.seconds += 0.01
        return wall.seconds

    wall.monotonic = tick
    values, true = any_graph("numbers", "grid", 16, 3000, 0)
    model = cw.learn(values, time_limit=0.5)
    assert f1(set(model.edges), true) > 0.9
    assert "cut short" in str(model)


def test_a_questionnaire_has_the_same_links_whatever_the_seed(data):
    first, *others = (links_of(data / "surveys" / "bfi.csv", seed=seed) for seed in range(3))
    assert all(len(first & other) >= 0.95 * len(first | other) for other in others)
    assert set(combinations(("N1", "N2", "N3"), 2)) <= first


def test_the_strengths_of_unheld_links_are_those_of_their_queries(monkeypatch):
    monkeypatch.setattr("cliquewise.inference.pair_tables._STATES_A_BATCH", 8)
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 7))
    model = cw.learn({f"x{at}": np.digitize(traits[:, at], np.arange(1 + at % 3)) for at in range(7)}, max_cells=16)
    assert len(model._model.record.graph.unheld) > 5
    for (a, b), nats in model.strengths.items():
        assert nats == pytest.approx(model.mutual_information(a, b), rel=1e-9)
