import networkx as nx
import numpy as np
import oracle
import pytest
from oracle import counted, dependent_rows, numbered, set_score

import cliquewise as cw


def naive_arcs(counts, order):
    parents, arcs = {child: frozenset() for child in order}, []

    def gain(score, parent, child):
        old, new = parents[child], parents[child] | {parent}
        return score(new | {child}) - score(new) - score(old | {child}) + score(old)

    bic, entropy = set_score(counts, "bic"), set_score(counts, "entropy")
    forward = [(parent, child) for at, child in enumerate(order) for parent in order[:at]]
    while paying := [arc for arc in forward if arc not in arcs and gain(bic, *arc) > 0]:
        parent, child = max(paying, key=lambda arc: gain(entropy, *arc))
        arcs.append((parent, child))
        parents[child] |= {parent}
    return arcs


@pytest.mark.parametrize("seed", range(8))
def test_the_arcs_are_those_of_a_naive_search_and_the_network_holds_them(seed):
    rng = np.random.default_rng(seed)
    codes, order = dependent_rows(rng, rng.integers(2, 4, 7), 3000), rng.permutation(7) if seed % 2 else range(7)
    model = cw.learn(codes, method="kutato", score="bic", order=[f"x{each}" for each in order] if seed % 2 else None)
    arcs = naive_arcs(counted(codes), list(map(int, order)))
    assert list(model.search.arcs) == [(f"x{parent}", f"x{child}") for parent, child in arcs]
    assert all(
        oracle.graph_of(7, numbered(model.edges)).has_edge(*link) for link in nx.moral_graph(nx.DiGraph(arcs)).edges
    )


@pytest.mark.parametrize("width", [1, 2, 3])
def test_the_triangulated_network_keeps_to_the_width(width):
    codes = dependent_rows(np.random.default_rng(0), [2] * 25, 5000)
    assert cw.learn(codes, method="kutato", treewidth=width).treewidth == width


def test_an_order_must_be_whole():
    with pytest.raises(cw.CliquewiseError, match="lacks 'x2'"):
        cw.learn(np.eye(3, dtype=int), method="kutato", order=["x1", "x0"])
