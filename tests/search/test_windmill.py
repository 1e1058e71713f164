import math
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from oracle import dependent_rows, graph_of

import cliquewise as cw
from cliquewise import graph
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.objective import Objective
from cliquewise.scoring.set_weights import WeightScorer
from cliquewise.search.paths import best_farm, relax
from cliquewise.search.problem import Limits, Problem
from cliquewise.search.windmill import path_weights, round_labelled, round_levels


def paths_of(weights, count, width):
    scorer = WeightScorer(count, weights)
    return path_weights(Problem(Objective(scorer, scorer), Limits(width)), width)


def by_number(table, size, **options):
    weights = graph.set_weights(table, size, **options)
    return {tuple(int(name[1:]) for name in names): weight for names, weight in weights.items() if len(names) > 1}


@pytest.fixture(scope="module")
def fractional(vector):
    case = vector("windmill_fractional")
    return case, {tuple(each["set"]): each["weight"] for each in case["set_weights"]}


def farm_weight(rounded, weights, count, width):
    """Check that the paths are a farm, and add up its complete sets."""
    ends = [path[-1] for path in rounded.paths]
    assert len(set(ends)) == len(ends)
    assert all(len(path) <= width + 1 and (len(path) == 1 or path[:-1] in rounded.paths) for path in rounded.paths)
    farm = graph_of(count, rounded.edges())
    assert nx.is_chordal(farm)
    return sum(weights.get(tuple(sorted(members)), 0) for members in nx.enumerate_all_cliques(farm))


def test_known_programme_values_and_best_farms(vector, vectors):
    for case in vector("bounded_width"):
        path, width = vectors / case["data"], case["k"]
        found = cw.learn(path, weights="count", score="entropy", method="windmill", treewidth=width).search
        assert found.windmill.lp_value == pytest.approx(case["windmill_lp"], abs=2e-6)
        assert found.windmill.farm_gain - 2e-6 <= found.gain <= case["optimal_gain"] + 2e-6
        assert found.windmill.guarantee == {1: 1 / 16, 2: 1 / 768, 3: 1 / 73_728}[width]
        paths = paths_of(by_number(path, width + 1, weights="count"), 8, width)
        assert best_farm(paths, Deadline()).value == pytest.approx(case["best_farm_gain"], abs=2e-6)


@pytest.mark.parametrize("rounding", ["damped", "undamped", "labelled", "labelled-ilp"])
def test_each_rounding_of_a_fractional_optimum_is_a_farm_with_its_expected_weight(fractional, rounding):
    case, weights = fractional
    paths, rng = paths_of(weights, 6, 2), np.random.default_rng(0)
    whole = relax(paths, Deadline())
    assert (whole.value, best_farm(paths, Deadline()).value) == pytest.approx((case["lp"], case["best_farm"]))
    if rounding.startswith("labelled"):
        farms = [round_labelled(paths, rounding == "labelled-ilp", rng, Deadline()) for _ in range(80)]
        least = case["best_farm"] / 54
    else:
        farms = [round_levels(paths, whole, rounding == "damped", rng, Deadline()) for _ in range(80)]
        least = case["guaranteed_mean"]
    totals = [farm_weight(farm, weights, 6, 2) for farm in farms]
    assert max(totals) <= case["best_farm"]
    assert np.mean(totals) >= least


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_roundings_are_farms_at_any_width(width):
    rng = np.random.default_rng(width)
    weights = {each: rng.random() for size in range(2, width + 2) for each in combinations(range(7), size)}
    paths = paths_of(weights, 7, width)
    whole = relax(paths, Deadline())
    for damped in (True, False):
        farms = [round_levels(paths, whole, damped, rng, Deadline()) for _ in range(80 if damped else 8)]
        totals = [farm_weight(farm, weights, 7, width) for farm in farms]
        assert whole.value / (8**width * math.factorial(width)) <= np.mean(totals) <= whole.value + 1e-6


def test_completed_farms_come_close_to_the_optimum():
    ratios = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        codes = dependent_rows(rng, rng.integers(2, 4, 7 + seed % 4), 1000)
        options = {"score": "entropy", "treewidth": 2 + seed // 8}
        farm, best = (cw.learn(codes, method=method, **options).search.gain for method in ("windmill", "exact"))
        ratios.append(farm / best)
    assert max(ratios) <= 1 + 1e-7
    assert np.mean(ratios) >= 0.95


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"score": "bic"}, "penalised"),
        ({"forbidden": [("x0", "x1")]}, "shortlist"),
        ({"rounding": "undamped"}, "damped"),
        ({"time_limit": 1e-6}, "stopped short"),
    ],
)
def test_the_guarantee_is_withdrawn_with_its_reason(vectors, options, reason):
    options = {"weights": "count", "method": "windmill", "score": "entropy", "treewidth": 2} | options
    windmill = cw.learn(vectors / "counts_a.csv", **options).search.windmill
    assert windmill.guarantee is None
    assert reason in windmill.conditions


def test_a_negative_path_withdraws_the_guarantee(fractional):
    assert graph.max_weight_hypertree(fractional[1], 2, method="windmill", rounding="labelled").guarantee == 1 / 324
    found = graph.max_weight_hypertree(fractional[1] | {(0, 1, 2): -50}, 2, method="windmill")
    assert (found.guarantee, "negative" in found.conditions) == (None, True)
