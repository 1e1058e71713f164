"""The forest that answers for a graph."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest

import cliquewise as cw
from cliquewise.chordal.cover import Cover
from cliquewise.chordal.junction import junction_forest, neighbours_of
from cliquewise.data.dataset import table_dataset
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.gibbs import Completion
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.joints import joint_table
from cliquewise.inference.rows import expected_counts, log_likelihoods
from cliquewise.model.factors import cells_of
from cliquewise.model.forest import Forest, table_ends
from cliquewise.runtime.clock import Deadline
from cliquewise.tables.encode import encode_table
from cliquewise.training.forest import fit_graph

BUDGET = 10**9


def covered(cards, links, max_cells, **limits):
    cover = Cover(cards, range(len(cards)), max_cells, **limits)
    cover.hold(links, Deadline())
    return cover.forest()


def fitted(table, links, max_cells=100_000, **options):
    dataset = table_dataset(encode_table(table, {}))
    return fit_graph(dataset, links, max_cells=max_cells, budget=BUDGET, deadline=Deadline(), **options)


def can_hold(cards, links, max_cells):
    """By trying every order of elimination."""

    def fits(order):
        graph = neighbours_of(len(cards), links)
        for vertex in order:
            if cells_of(cards, [vertex, *graph[vertex]]) > max_cells:
                return False
            for other in graph[vertex]:
                graph[other] = (graph[other] | graph[vertex]) - {vertex, other}
        return True

    return any(map(fits, permutations(range(len(cards)))))


@pytest.mark.parametrize("seed", range(12))
def test_each_link_is_held_exactly_when_it_fits_beside_the_stronger_ones(seed):
    rng = np.random.default_rng(seed)
    cards = rng.integers(2, 5, 6).tolist()
    links = [tuple(pair) for pair in rng.permutation(list(combinations(range(6), 2)))[:12].tolist()]
    max_cells = int(rng.choice([12, 30, 80]))
    expected = []
    for link in links:
        if can_hold(cards, [*expected, link], max_cells):
            expected.append(link)
    tree = covered(cards, links, max_cells)
    assert set(tree.edges()).intersection(links) == set(expected)
    assert max(cells_of(cards, clique) for clique in tree.cliques) <= max_cells


@pytest.mark.parametrize("count", [30, 3000])
def test_a_cover_is_chordal_within_its_limits_and_keeps_every_component(count):
    rng = np.random.default_rng(count)
    cards = rng.integers(1, 5, count).tolist()
    pairs = [tuple(sorted(pair)) for pair in rng.integers(count, size=(4 * count, 2)).tolist() if pair[0] != pair[1]]
    pairs = list(dict.fromkeys(pairs))
    links, forbidden = pairs[: 2 * count], set(pairs[2 * count :])
    tree = covered(cards, links, 300, forbidden=forbidden, total_cells=40 * count)
    assert max(cells_of(cards, clique) for clique in tree.cliques) <= 300
    assert table_ends(cards, tree.cliques)[-1] <= 40 * count
    assert forbidden.isdisjoint(tree.edges())
    assert all(set(tree.separators[at]) <= set(tree.cliques[up]) for at, up in enumerate(tree.parents) if up >= 0)
    assert set(map(frozenset, nx.connected_components(nx.Graph(tree.edges())))) == set(
        map(frozenset, nx.connected_components(nx.Graph(links)))
    )
    assert len(set(tree.edges()).intersection(links)) >= count + 5


def test_a_graph_whose_fill_would_be_huge_is_covered_in_part():
    rng = np.random.default_rng(0)
    links = [(hub, leaf) for leaf in range(150, 300) for hub in rng.choice(150, 14, replace=False).tolist()]
    tree = covered([2] * 300, links, 2**15)
    assert tree.width <= 14
    assert 300 < len(set(tree.edges()).intersection(links)) < len(links)


def test_a_variable_with_more_states_than_max_cells_stays_alone():
    assert covered([2, 2, 2, 300], [(0, 3), (0, 1), (1, 2), (0, 2)], 20).edges() == [(0, 1), (0, 2), (1, 2)]


def test_a_grid_of_six_by_six_numbers_is_held_whole():
    links = list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 6)).edges)
    assert set(covered([5] * 36, links, 100_000).edges()) >= set(links)


def ring(count, rows, seed):
    precision = np.eye(count) - 0.35 * (np.roll(np.eye(count), 1, 0) + np.roll(np.eye(count), -1, 0))
    return np.random.default_rng(seed).multivariate_normal(np.zeros(count), np.linalg.inv(precision), rows)


def test_pairs_that_only_close_cycles_cost_no_likelihood():
    links = [(at, at + 1) for at in range(19)]
    table = encode_table(ring(20, 10_500, 0), {})
    dataset = table_dataset(table.take(np.arange(500)))

    def held_out(max_cells):
        forest = fit_graph(dataset, [*links, (0, 19)], max_cells=max_cells, budget=BUDGET, deadline=Deadline()).forest
        return log_likelihoods(ForestEngine(forest, BUDGET), table.codes[:, 500:].copy()).mean()

    assert held_out(125) > held_out(25)  # the whole ring, with 17 chords, beats the chain


def test_a_pair_that_would_be_misstated_is_held_unless_it_is_forbidden():
    rng = np.random.default_rng(0)
    a = rng.random(4000) < 0.5
    c = a ^ (rng.random(4000) < 0.2)
    table = {"a": a, "b": (a | c) ^ (rng.random(4000) < 0.4), "c": c}
    mended = fitted(table, [(0, 1), (1, 2)])
    assert mended.added == ((0, 2),)
    assert np.trace(joint_table(ForestEngine(mended.forest, BUDGET), (0, 2))) == pytest.approx(
        np.mean(a == c), abs=0.005
    )
    assert fitted(table, [(0, 1), (1, 2)], forbidden={(0, 2)}).forest.tree.edges() == [(0, 1), (1, 2)]


def test_the_weakest_link_is_the_one_left_out():
    links = [(0, 1), (2, 3), (0, 3), (1, 2)]
    assert fitted(ring(4, 300, 0), links, max_cells=25).omitted == ((1, 2),)


def test_a_triple_that_no_pair_shows_is_fitted():
    a, b = np.random.default_rng(0).random((2, 400)) < 0.5
    forest = fitted({"a": a, "b": b, "c": a ^ b}, [], triples=[(0, 1, 2)]).forest
    assert joint_table(ForestEngine(forest, BUDGET), (0, 1, 2))[1, 1, 1] < 0.001


def test_two_identical_columns_of_fifty_labels_predict_one_another():
    labels = [f"label {at}" for at in np.random.default_rng(0).integers(50, size=1000)]
    model = cw.learn({"a": labels, "b": labels})
    for target, other in ("ab", "ba"):
        assert min(model.query(target, {other: label})[label] for label in set(labels)) > 0.9


def test_drawn_gaps_follow_their_exact_posterior():
    rng = np.random.default_rng(0)
    values = rng.integers(3, size=(3000, 4)).astype(float)
    values[rng.random(values.shape) < 0.3] = np.nan
    table = encode_table(values, {"missing": "unknown"})
    tree = junction_forest(neighbours_of(4, [(0, 1, 2), (1, 2, 3)]))
    forest = Forest.from_counts(table.cards, tree, rng.gamma(1, size=54))
    completion = Completion(GappedTable(table, BUDGET), [], rng, Deadline())
    for _ in range(5):
        completion.follow(forest)
    exact = expected_counts(ForestEngine(forest, BUDGET), table.codes, None)
    assert completion.source.counts(tree.cliques) == pytest.approx(exact, abs=8)


def test_gaps_that_depend_on_other_cells_do_not_bias_a_ring():
    values = ring(4, 6000, 1)
    gapped = values.copy()
    gapped[(values[:, 0] > 0) & (np.random.default_rng(0).random(6000) < 0.7), 1] = np.nan
    options = {"bins": {f"x{at}": [-1, 0, 1] for at in range(4)}, "missing": "unknown"}
    links = [("x0", "x1"), ("x1", "x2"), ("x2", "x3"), ("x0", "x3"), ("x0", "x2")]
    whole, partial = (cw.fit(each, links, **options).query(["x1", "x2"]).table for each in (values, gapped))
    assert partial == pytest.approx(whole, abs=0.012)


def test_fit_gives_a_learned_model_back():
    values = ring(6, 3000, 2)
    learned = cw.learn(values)
    again = cw.fit(values, learned)
    assert again.edges == learned.edges
    assert len(again.edges) == 6
    assert again.log_likelihood(values) == pytest.approx(learned.log_likelihood(values))


def ill_from(age_at_risk, risk=0.9, rows=20_000):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 100, rows)
    return {"age": age, "ill": rng.random(rows) < np.where(age >= age_at_risk, risk, 0.1)}


@pytest.mark.parametrize("options", [{}, {"bins": "auto"}])
def test_a_bin_is_cut_where_the_rows_change(options):
    for model in (cw.learn(ill_from(95), **options), cw.fit(ill_from(95), [("age", "ill")], **options)):
        assert model.query("ill", {"age": cw.between(95, None)})[True] == pytest.approx(0.9, abs=0.03)
        assert model.query("ill", {"age": 94})[True] == pytest.approx(0.1, abs=0.04)


def test_a_small_step_is_cut_too():
    assert cw.learn(ill_from(45, risk=0.3)).query("ill", {"age": 45})[True] == pytest.approx(0.3, abs=0.03)


def test_bins_stay_where_they_were_asked_for_or_the_trend_is_steady():
    assert len(cw.learn(ill_from(95), bins=5).states["age"]) == 5
    a, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    steady = cw.learn({"a": a, "b": a + noise, "c": a + noise / 20})
    assert [len(states) for states in steady.states.values()] == [5, 5, 5]
