from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from oracle import cell_table, counted, dependent_rows, margin

import cliquewise as cw

CYCLE = [("x0", "x1"), ("x1", "x2"), ("x2", "x3"), ("x0", "x3")]


@pytest.fixture(scope="module")
def codes():
    return dependent_rows(np.random.default_rng(3), [2, 3, 2, 3], 500)


def joint_of_model(model, counts):
    return np.exp(model.log_likelihood(cell_table(counts))).reshape(counts.shape)


def fitted_by_scaling(counts, sets):
    joint = np.full(counts.shape, 1 / counts.size)
    for members in sets * 3000:
        ratio = margin(counts, members) / counts.sum() / margin(joint, members)
        joint = np.einsum(joint, range(joint.ndim), ratio, members, range(joint.ndim))
    return joint


@pytest.mark.parametrize("smoothing", [0, 1, 7.5])
def test_the_model_is_the_projection_of_the_smoothed_table(codes, smoothing):
    counts = counted(codes)
    table = counts + smoothing / counts.size
    table /= table.sum()
    expected = np.einsum(
        "ab,bc,b,d->abcd", margin(table, [0, 1]), margin(table, [1, 2]), 1 / margin(table, [1]), margin(table, [3])
    )
    for structure in (CYCLE[:2], nx.Graph(CYCLE[:2]), cw.fit(codes, CYCLE[:2])):
        assert joint_of_model(cw.fit(codes, structure, smoothing=smoothing), counts) == pytest.approx(expected)


def test_a_cycle_gets_a_chord_and_a_notice(codes):
    with pytest.warns(cw.Notice, match="x0 -- x2"):
        assert set(cw.fit(codes, CYCLE).edges) == {*CYCLE, ("x0", "x2")}


@pytest.mark.parametrize("sets", [[(0, 1), (1, 2), (2, 3), (0, 3)], list(combinations(range(4), 2))])
def test_without_triangulating_no_interaction_is_added(codes, sets):
    counts = counted(codes) + 1
    model = cw.fit(
        cell_table(counts), [(f"x{a}", f"x{b}") for a, b in sets], weights="w", triangulate=False, smoothing=0
    )
    assert joint_of_model(model, counts) == pytest.approx(fitted_by_scaling(counts, sets), abs=1e-9)
    assert len(model.edges) == len(sets)


def test_an_unknown_column_or_a_huge_clique_is_refused(codes):
    with pytest.raises(cw.CliquewiseError, match="x7"):
        cw.fit(codes, [("x0", "x7")])
    with pytest.raises(cw.TooLargeError):
        cw.fit(np.eye(60, dtype=int), [[f"x{each}" for each in range(60)]])
