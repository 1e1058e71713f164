import signal
from functools import partial

import networkx as nx
import numpy as np
import oracle
import pytest
from oracle import dependent_rows, numbered

import cliquewise as cw
from cliquewise.chordal.editable import bit_matrix, matrix_edges
from cliquewise.data.dataset import table_dataset
from cliquewise.runtime.clock import Deadline
from cliquewise.search import anneal, greedy, triples
from cliquewise.search.chain import Chain, State, best_candidates, blank_entries
from cliquewise.tables.encode import encode_table
from cliquewise.training.plan import make_plan
from cliquewise.training.settings import Settings

pytestmark = pytest.mark.usefixtures("short_runs")


@pytest.fixture(scope="module")
def codes():
    rng = np.random.default_rng(0)
    return dependent_rows(rng, rng.integers(2, 4, 70), 3000)


@pytest.mark.parametrize("score", ["ebic", "bic", "bdeu", "entropy"])
@pytest.mark.parametrize("width", [1, 2, 4])
def test_a_hot_chain_stays_legal_and_keeps_true_account(codes, score, width):
    dataset = table_dataset(encode_table(codes, {}))
    limits = {"required": [("x3", "x69")], "forbidden": [("x0", "x1")], "treewidth": width, "max_cells": 60}
    problem = make_plan(dataset, Settings.of(score=score, **limits)).problem(dataset, Deadline())
    chain = Chain(problem, best_candidates(problem, Deadline()), blank_entries(problem, 1, 1), 0)
    start, seen = State(problem.value([(3, 69)]), bit_matrix(70, [(3, 69)])), set()
    for _ in chain.cool(start, 300.0, 10.0, 1e8, Deadline()):
        value, matrix = chain.state()
        graph = oracle.graph_of(70, edges := matrix_edges(matrix))
        assert nx.is_chordal(graph)
        assert oracle.fits(nx.find_cliques(graph), dataset.cards, width, 60)
        assert (graph.has_edge(3, 69), graph.has_edge(0, 1)) == (True, False)
        assert value == pytest.approx(problem.value(edges), rel=1e-9)
        seen.add(tuple(edges))
    assert len(seen) > 20


def test_the_default_beats_greedy_and_says_what_ran(codes):
    found, greedy = (cw.learn(codes, treewidth=3, method=method, score="ebic").search for method in ("auto", "greedy"))
    assert found.score > greedy.score + 100
    assert [(stage.name, stage.score) for stage in found.stages] == [
        ("greedy", pytest.approx(greedy.score)),
        ("anneal", found.score),
    ]


def test_the_seed_alone_decides_the_model(codes):
    one, *others = (cw.learn(codes, treewidth=3, threads=threads, seed=4).edges for threads in (1, 2, 5))
    assert others == [one, one]
    assert cw.learn(codes, treewidth=3, seed=5).edges != one


def test_a_start_is_never_made_worse(codes):
    learn = partial(cw.learn, codes, treewidth=3, score="bic")
    start = learn()
    for seed in range(3):
        assert learn(start=start, seed=seed, time_limit=0.05).search.score >= start.search.score


def test_an_interrupt_returns_the_best_so_far(codes, monkeypatch):
    play, reached = anneal._Tournament.play, []

    def interrupted(tournament, deadline):
        yield from play(tournament, deadline)
        reached.append(tournament.best.value - tournament.first.value)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(anneal._Tournament, "play", interrupted)
    model = cw.learn(codes, treewidth=3)
    assert model.search.score - model.search.stages[0].score >= reached[0] - 1e-6 > 0
    assert nx.is_chordal(oracle.graph_of(70, numbered(model.edges)))


@pytest.mark.parametrize(("time_limit", "rounds"), [(15, 1), (25, 2), (1000, 4)])
def test_polishing_starts_only_what_there_is_time_for(codes, wall, monkeypatch, time_limit, rounds):
    grow, grown = greedy.grow, []

    def slow(problem, graph):
        wall.seconds += 10
        grown.append(graph)
        return grow(problem, graph) or len(grown) < 4

    monkeypatch.setattr(greedy, "grow", slow)
    monkeypatch.setattr(greedy, "prune", lambda *_: len(grown) < 4)
    monkeypatch.setattr(anneal, "best_candidates", lambda *_: None)
    monkeypatch.setattr(triples, "hidden_triples", lambda _: [])
    cw.learn(codes, method="anneal", score="bic", treewidth=3, time_limit=time_limit)
    assert len(grown) == rounds
