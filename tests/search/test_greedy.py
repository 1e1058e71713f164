import math
from itertools import combinations

import networkx as nx
import numpy as np
import oracle
import pytest
from oracle import cell_table, counted, dependent_rows, joint_of, numbered, set_score, value
from scipy.stats import chi2

import cliquewise as cw
from cliquewise.chordal.editable import EditableGraph, bit_matrix, pair_array
from cliquewise.kernels.moves import Bounds


@pytest.mark.parametrize("name", ["five_variables", "four_strong", "four_weak"])
def test_the_examples_of_xiang_and_wong(vector, name):
    case = vector("greedy_traces")[name]
    table = cell_table(joint_of(case), case["variables"])
    model = cw.learn(table, weights="w", method="greedy")
    steps = model.search.steps
    assert [(step.links, list(step.separator)) for step in steps] == [
        ((tuple(step["link"]),), step["given"]) for step in case["steps"]
    ]
    assert [step.entropy for step in steps] == pytest.approx([step["entropy"] for step in case["steps"]], abs=1e-6)
    assert sorted(map(list, model.cliques)) == sorted(case["cliques"])
    pruned = cw.learn(table, weights="w", method="greedy", prune=True)
    assert sorted(map(list, pruned.edges)) == case["edges_after_pruning"]


def test_the_threshold_decides_where_the_search_stops(vector):
    case = vector("greedy_traces")["five_variables"]
    for stop in case["by_threshold"]:
        model = cw.learn(cell_table(joint_of(case)), weights="w", method="greedy", threshold=stop["epsilon"])
        assert (len(model.edges), -model.search.score) == (stop["links"], pytest.approx(stop["entropy"], abs=1e-6))


def test_legal_moves(vector):
    for case in vector("chordal_moves"):
        count, edges = case["n"], list(map(tuple, case["edges"]))
        graph = EditableGraph(Bounds(np.full(count, 2), count, 10**9, bit_matrix(count, ())), edges)
        absent = pair_array(pair for pair in combinations(range(count), 2) if pair not in edges)
        assert graph.legal_additions(absent)[:, :2].tolist() == case["addable"]
        assert graph.legal_removals(pair_array(edges))[:, :2].tolist() == case["removable"]


@pytest.mark.parametrize("method", ["greedy", "chow-liu"])
@pytest.mark.parametrize("seed", range(12))
def test_a_positive_forest_is_recovered(seed, method):
    rng = np.random.default_rng(seed)
    cards = rng.integers(2, 4, 7)
    links = sorted((int(rng.integers(child)), child) for child in range(1, 7) if rng.random() < 0.8)
    parts = [part for link in links for part in (rng.uniform(0.1, 1, cards[list(link)]), link)]
    joint = np.einsum(np.ones(cards), range(7), *parts, range(7))
    assert numbered(cw.learn(cell_table(joint / joint.sum()), weights="w", method=method).edges) == links


def step_worth(counts, score):
    def gain(name):
        each = set_score(counts, name)
        return lambda before, after: value(each, *after) - value(each, *before)

    if score != "g-test":
        return gain(score), 0.01 if score == "entropy" else 1e-9
    likelihood, aic = gain("likelihood"), gain("aic")

    def surprise(*step):
        return -chi2.logsf(2 * likelihood(*step), round(likelihood(*step) - aic(*step)))

    return surprise, -math.log(0.05 / math.comb(counts.ndim, 2))


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu", "g-test", "entropy", "predictive"])
@pytest.mark.parametrize("seed", range(8))
def test_the_fast_search_equals_a_naive_one(seed, score):
    rng = np.random.default_rng([seed, len(score)])
    codes = dependent_rows(rng, rng.choice([2, 2, 3, 4, 5, 6], 6), 600 if score == "g-test" else 4000)
    weights = [None, rng.integers(1, 4, len(codes)), rng.uniform(0.5, 2, len(codes))][seed % 3]
    width, cells, banned = [None, 1, 2, 3][seed % 4], [100_000, 40][seed // 4], [(0, 1)] * (seed % 2)
    options = {"threshold": 0.01} if score == "entropy" else {"score": score}
    options |= {"treewidth": width, "max_cells": cells, "forbidden": [("x0", "x1")] * (seed % 2), "weights": weights}
    model = cw.learn(codes, method="greedy", min_count=0, smoothing=1, **options)
    counts = counted(codes, weights)
    expected = oracle.naive_greedy(counts, *step_worth(counts, score), banned, width=width, max_cells=cells)
    assert [numbered(step.links)[0] for step in model.search.steps] == expected
    reported = set_score(counts, "likelihood" if score == "g-test" else score)
    assert model.search.score == pytest.approx(value(reported, *oracle.junction(oracle.graph_of(6, expected))))


@pytest.mark.parametrize("score", ["bic", "bdeu", "entropy"])
def test_chow_liu_is_the_heaviest_forest(score):
    rng = np.random.default_rng(0)
    codes = dependent_rows(rng, rng.integers(2, 6, 70), 300)
    pairs = nx.Graph()
    for a, b in combinations(range(70), 2):
        each = set_score(counted(codes[:, [a, b]]), score)
        if (gain := value(each, [frozenset([0, 1])], [frozenset([0]), frozenset([1])])) > 0:
            pairs.add_edge(a, b, weight=gain)
    found = cw.learn(codes, method="chow-liu", score=score, min_count=0).search
    assert found.gain == pytest.approx(nx.maximum_spanning_tree(pairs).size("weight"))


def test_gains_at_each_width(vector, vectors):
    for case in vector("bounded_width"):
        options = {"weights": "count", "score": "entropy", "treewidth": case["k"]}
        model = cw.learn(vectors / case["data"], method="greedy", **options)
        assert numbered(model.edges) == list(map(tuple, case["greedy_edges"]))
        assert model.search.gain == pytest.approx(case["greedy_gain"], abs=1e-6)


# What Chordalysis, an independent program for the same search, reaches at widths 2, 4 and 6.
CHORDALYSIS_BIC = {
    "nltcs": (-102513.0, -99680.2, -99680.2),
    "plants": (-256233.5, -246752.1, -246752.1),
    "baudio": (-640431.1, -625562.3, -625394.8),
    "jester": (-506876.1, -496543.5, -496543.5),
    "dna": (-130278.8, -130278.8, -130278.8),
    "bbc": (-421133.1, -421038.5, -421038.5),
}


@pytest.mark.parametrize("name", CHORDALYSIS_BIC)
def test_public_data_gives_the_scores_of_chordalysis(density, name):
    rows = density(name)
    # It counts a constant column as binary, with one parameter.
    constants = (rows.min(axis=0) == rows.max(axis=0)).sum() * math.log(len(rows)) / 2
    models = [cw.learn(rows, method="greedy", score="bic", treewidth=width) for width in (2, 4, 6)]
    scores = [model.search.score - constants for model in models]
    assert scores == pytest.approx(CHORDALYSIS_BIC[name], abs=1)


@pytest.mark.parametrize("seed", range(20))
def test_the_additions_inside_a_graph_are_each_legal_pair_with_a_separator_once(seed):
    rng, count = np.random.default_rng(seed), 70 if seed % 2 else 12
    pairs = pair_array(combinations(range(count), 2))
    forbidden = bit_matrix(count, map(tuple, pairs[rng.random(len(pairs)) < 0.1]))
    graph = EditableGraph(Bounds(rng.integers(2, 5, count), 2 + seed % 4, 200, forbidden))
    for _ in range(3 * count // 2):
        graph.toggle(*rng.choice(graph.legal_additions(pairs))[:2])
    expected = [link for link in graph.legal_additions(pairs).tolist() if link[2] >= 0]
    assert expected
    assert sorted(graph.additions_inside().tolist()) == expected
