"""The exact search, the integer programme, annealing and the bounds, against every chordal graph."""

import networkx as nx
import numpy as np
import oracle
import pytest
from oracle import best_value, cell_table, counted, dependent_rows, joint_of, numbered, set_score

import cliquewise as cw
from cliquewise.data.dataset import table_dataset
from cliquewise.runtime.clock import Deadline
from cliquewise.search.bounds import rooted_bound
from cliquewise.search.families import scan_families
from cliquewise.tables.encode import encode_table
from cliquewise.training.plan import make_plan
from cliquewise.training.settings import Settings

SCORES = ("bic", "aic", "bdeu", "entropy", "predictive")


def small_case(seed):
    """Options for `learn`, and the best score that they allow."""
    rng = np.random.default_rng(seed)
    codes = dependent_rows(rng, rng.integers(2, 4, 5), 1500)
    if seed % 4 == 0:
        codes[:, 4] = (codes[:, 0] + codes[:, 2] + (rng.random(1500) < 0.1)) % 2
    weights = rng.uniform(0.5, 2, 1500) if seed % 3 == 0 else None
    score, width, cells = SCORES[seed % 5], int(rng.integers(1, 4)), int(rng.choice([12, 1000]))
    required, forbidden = [(1, 4)] * (seed % 2), [(0, 1)] * (seed // 2 % 2)
    counts = counted(codes, weights)
    best = best_value(set_score(counts, score), counts.shape, required, forbidden, width=width, max_cells=cells)
    options = {"weights": weights, "score": score, "treewidth": width, "max_cells": cells, "smoothing": 1}
    for name, links in (("required", required), ("forbidden", forbidden)):
        options[name] = [(f"x{a}", f"x{b}") for a, b in links]
    return codes, options, best


def test_the_oracle_knows_every_graph():
    assert len(oracle.chordal_graphs(5)) == 822


@pytest.mark.parametrize("method", ["exact", "ilp", "anneal", "auto"])
@pytest.mark.parametrize("seed", range(20))
def test_the_best_graph_is_found(seed, method):
    codes, options, best = small_case(seed)
    model = cw.learn(codes, method=method, **options)
    assert model.search.score == pytest.approx(best, rel=1e-8)
    assert model.search.optimal == (method != "anneal")
    assert set(options["required"]) <= set(model.edges)
    assert not set(options["forbidden"]) & set(model.edges)


@pytest.mark.parametrize("seed", range(30))
def test_a_bound_is_never_below_the_optimum(seed):
    codes, options, best = small_case(seed)
    found = cw.learn(codes, method="greedy", certify=True, **options).search
    assert found.upper_bound >= found.gain + best - found.score - 1e-9 * abs(best)
    assert not found.optimal or found.score == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("name", ["parity3", "parity4", "two_parities", "embedded5"])
def test_bounds_see_parities(vector, name):
    case = vector("lookahead")[name]
    for width, gain in case["exact_gain_by_width"].items():
        found = cw.learn(cell_table(joint_of(case)), weights="w", method="greedy", treewidth=int(width), certify=True)
        assert found.search.upper_bound >= gain - 1e-6
        assert not found.search.optimal or found.search.gain == pytest.approx(gain, abs=1e-6)


def test_known_optima_and_bounds(vector, vectors):
    for case in vector("bounded_width"):
        path, options = vectors / case["data"], {"score": "entropy", "treewidth": case["k"]}
        for method in ("exact", "ilp"):
            found = cw.learn(path, weights="count", method=method, **options).search
            assert (found.gain, found.optimal) == (pytest.approx(case["optimal_gain"], abs=1e-6), True)
        dataset = table_dataset(encode_table(path, {"weights": "count"}))
        problem = make_plan(dataset, Settings.of(**options)).problem(dataset, Deadline())
        simple = np.array([problem.objective.ceiling(), rooted_bound(scan_families(problem, None, Deadline()))])
        assert simple / dataset.rows == pytest.approx([case["saturated_bound"], case["rooted_bound"]], abs=1e-6)
        bound = cw.learn(path, weights="count", method="greedy", certify=True, **options).search.upper_bound
        assert case["optimal_gain"] - 1e-6 <= bound <= min(simple / dataset.rows) + 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_the_two_proofs_agree_on_ten_variables(seed):
    rng = np.random.default_rng(seed)
    codes = dependent_rows(rng, rng.integers(2, 4, 10), 3000)
    exact, ilp = (cw.learn(codes, method=method, treewidth=2).search for method in ("exact", "ilp"))
    assert (ilp.score, ilp.optimal) == (pytest.approx(exact.score), True)


def test_an_integer_programme_out_of_time_still_has_a_true_bound(monkeypatch):
    def unhurried(problem, most, _):
        """The scan always ends, however busy the machine."""
        return scan_families(problem, most, Deadline())

    monkeypatch.setattr("cliquewise.search.ilp.scan_families", unhurried)
    codes = dependent_rows(np.random.default_rng(1), [2] * 15, 3000)
    best = cw.learn(codes, method="exact", treewidth=3).search.gain
    found = cw.learn(codes, method="ilp", treewidth=3, time_limit=0.02).search
    assert found.gain - 1e-6 <= best <= found.upper_bound + 1e-6
    assert not found.optimal


def test_a_threshold_does_not_pass_for_a_proof_about_entropy(vectors):
    options = {"weights": "count", "method": "exact", "treewidth": 2}
    found = cw.learn(vectors / "counts_a.csv", threshold=0.05, **options).search
    assert found.gain < cw.learn(vectors / "counts_a.csv", score="entropy", **options).search.gain <= found.upper_bound
    assert not found.optimal


@pytest.mark.parametrize(("method", "columns"), [("exact", 23), ("ilp", 80), ("windmill", 80)])
def test_a_problem_too_large_is_refused_with_a_method_that_fits(method, columns):
    with pytest.raises(cw.TooLargeError, match="anneal"):
        cw.learn(np.random.default_rng(0).integers(2, size=(50, columns)), method=method, treewidth=3)


@pytest.mark.parametrize("method", ["exact", "ilp"])
@pytest.mark.parametrize(
    ("name", "score", "best"),
    [
        ("czech", "bdeu", -6732.459),
        ("czech", "bic", -6726.799),
        ("lizard", "bdeu", -818.873),
        ("mildew", "bdeu", -216.576),
        ("ucbadmissions", "bdeu", -13150.440),
        ("haireyecolor", "bdeu", -1883.020),
    ],
)
def test_the_best_models_of_classic_tables(data, name, score, best, method):
    weights = "freq" if name == "czech" else "Freq"
    found = cw.learn(data / "contingency" / f"{name}.csv", weights=weights, method=method, score=score).search
    assert (found.score, found.optimal) == (pytest.approx(best, abs=1e-3), True)


@pytest.mark.parametrize(("width", "best"), [(2, -102103.8), (4, -98752.2)])
def test_the_optima_of_nltcs(density, width, best):
    model = cw.learn(density("nltcs"), method="exact", score="bic", treewidth=width)
    assert (model.search.score, model.treewidth) == (pytest.approx(best, abs=0.06), width)
    assert nx.is_chordal(oracle.graph_of(16, numbered(model.edges)))
