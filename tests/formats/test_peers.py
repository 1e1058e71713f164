"""Models in memory, to and from pgmpy, pyAgrum and networkx."""

import math
import sys

import numpy as np
import pyagrum
import pytest
from pgmpy import models
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD

import cliquewise as cw
from cliquewise.export.formats.registry import is_model

STATES = {"home town": ["São Paulo", "<=5", "1"], "n": [13, 0], "flag": [False, True], "d": [0.5, None], "e": ["only"]}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("peer", ["pgmpy", "pyagrum"])
def test_there_and_back(bayesian, agrees, peer, seed):
    model = bayesian(STATES, np.random.default_rng(seed))
    theirs = getattr(model, f"to_{peer}")()
    agrees(model, peer, theirs, model.most_likely("n"))
    back = cw.load(theirs)
    assert is_model(theirs)
    assert back.edges == model.edges
    assert back.states["n"] == ((13, 0) if peer == "pgmpy" else ("13", "0"))
    np.testing.assert_allclose(back.query(back.variables).table, model.query(model.variables).table)


def test_xdsl_written_by_pyagrum_is_read_in_its_order(bayesian, tmp_path):
    model = bayesian({"a": "xy", "b": "xyz", "c": "wxyz", "d": "xy", "e": "xyz"}, np.random.default_rng(0))
    pytest.importorskip("pyagrum").saveBN(model.to_pyagrum(), str(tmp_path / "a.xdsl"))
    with pytest.warns(cw.Notice, match="aGrUM wrote this file"):
        copy = cw.load(tmp_path / "a.xdsl")
    np.testing.assert_allclose(copy.query(model.variables).table, model.query(model.variables).table, atol=1e-6)


def test_a_peer_cannot_change_our_model(bayesian):
    model = bayesian(STATES, np.random.default_rng(0))
    theirs, before = model.to_pgmpy(), model.query("n").table
    back = cw.load(theirs)
    for table in theirs.cpds:
        table.values[...] = 0
    np.testing.assert_allclose(back.query("n").table, before)
    np.testing.assert_allclose(cw.load(model.to_pgmpy()).query("n").table, before)


def test_pgmpy_markov_models_match_states_by_label():
    markov = models.DiscreteMarkovNetwork([("a", "b")])
    pair = DiscreteFactor(["a", "b"], [2, 3], [1, 2, 3, 4, 5, 6], {"a": ["x", "y"], "b": [0, 1, 2]})
    markov.add_factors(pair, DiscreteFactor(["a"], [2], [10, 1], {"a": ["y", "x"]}))
    model = cw.load(markov)
    assert model.query("a")["x"] == pytest.approx(6 / 156)
    assert model.log_partition == pytest.approx(math.log(156))
    tree = models.JunctionTree()
    tree.add_node(("a", "b"))
    tree.add_factors(pair)
    assert cw.load(tree).query("b")[2] == pytest.approx(9 / 21)


def test_pyagrum_markov_fields_and_noisy_or_nodes(agrees):
    pyagrum.initRandom(1)
    field = pyagrum.fastMRF("a--b[3]--c[4];c--d;d--a")
    engine = pyagrum.ShaferShenoyMRFInference(field)
    engine.makeInference()
    for name, posterior in cw.load(field).marginals().items():
        np.testing.assert_allclose(posterior.table, engine.posterior(name).toarray())
    network = pyagrum.fastBN("a;b")
    gate = network.addNoisyOR(pyagrum.LabelizedVariable("c", "", 2), 0.1)
    network.addWeightedArc(network.idFromName("a"), gate, 0.7)
    network.addWeightedArc(network.idFromName("b"), gate, 0.4)
    agrees(cw.load(network), "pyagrum", network, {"c": "1"})


def test_unfinished_and_foreign_models_are_refused():
    network = models.DiscreteBayesianNetwork([("a", "b")])
    network.add_cpds(TabularCPD("a", 2, [[0.5], [0.5]], state_names={"a": ["x", "y"]}))
    with pytest.raises(cw.CliquewiseError, match="'b' has no table"):
        cw.load(network)
    network.add_cpds(TabularCPD("b", 2, [[0.5], [0.5]]))
    with pytest.raises(cw.CliquewiseError, match="does not match the arcs"):
        cw.load(network)
    network.add_cpds(TabularCPD("b", 2, [[1, 0], [0, 1]], ["a"], [2]))
    with pytest.raises(cw.CliquewiseError, match="gives 'a' the states 0, 1, not 'x', 'y'"):
        cw.load(network)
    for other in (models.LinearGaussianBayesianNetwork([("a", "b")]), pyagrum.fastID("a->*b->$c")):
        with pytest.raises(cw.CliquewiseError, match="no discrete Bayesian or Markov network"):
            cw.load(other)


def test_networkx_gets_lone_nodes_states_and_weights(tmp_path):
    model = cw.from_factors({("a", "b"): np.eye(2), "z": [1, 2, 3]})
    graph = model.to_networkx()
    assert dict(graph.nodes(data="states")) == model.states
    assert list(graph.edges(data="weight")) == [("a", "b", pytest.approx(math.log(2)))]
    model.save(tmp_path / "a.json")
    with pytest.warns(cw.Notice, match="no weights"):
        assert list(cw.load(tmp_path / "a.json", memory_limit=10).to_networkx().edges) == [("a", "b")]


@pytest.mark.parametrize(("peer", "module"), [("pgmpy", "pgmpy.models"), ("pyagrum", "pyagrum")])
def test_a_missing_library_says_what_to_install(monkeypatch, peer, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(cw.CliquewiseError, match=f"pip install '{peer}'"):
        getattr(cw.from_factors({"a": [1, 2]}), f"to_{peer}")()
