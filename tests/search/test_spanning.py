"""The scan that scores only promising pairs, held to the tables of all pairs."""

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree

from cliquewise.data.rows import RowSource
from cliquewise.kernels.moves import Bounds
from cliquewise.kernels.rules import Rule
from cliquewise.scoring.objective import Objective, rule_scorer
from cliquewise.scoring.scorer import TableScorer
from cliquewise.search.spanning import best_forest

COLUMNS = 150


def source_of(seed):
    """Noisy copies of earlier columns, from rare to common, with some that are constant or unrelated."""
    rng = np.random.default_rng(seed)
    codes = rng.random((COLUMNS, 400)) < rng.choice([0, 0.01, 0.1, 0.5, 0.98, 1], (COLUMNS, 1))
    for column in range(1, COLUMNS):
        copied = rng.random(400) < rng.choice([0, 0.3, 0.6, 0.9])
        codes[column, copied] = codes[rng.integers(column), copied]
    return RowSource(codes.astype(np.uint8), [2] * COLUMNS, unit=[1.0, 0.3, 2.5][seed % 3])


@pytest.mark.parametrize("seed", range(3))
def test_the_pairs_that_reach_a_floor_are_all_listed(seed):
    source = source_of(seed)
    rule = Rule(1.5, 0.7)
    floors = np.random.default_rng(seed).uniform(-4, 10, COLUMNS)
    expected = TableScorer(source, rule).pair_gains(0, COLUMNS, 4)
    for start, stop in ((0, 63), (63, 66), (66, COLUMNS)):
        places, gains = rule_scorer(source, rule).gaining_pairs(start, stop, 4, floors)
        reaching = expected[start:stop] >= np.minimum.outer(floors[start:stop], floors)
        assert places.tolist() == np.flatnonzero(reaching).tolist()
        assert gains == pytest.approx(expected[start:stop][reaching], abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_a_forest_from_many_waves_gains_what_the_best_does(seed, monkeypatch):
    monkeypatch.setattr("cliquewise.scoring.row_scorer.CYCLES_WORTH_THREADS", 0)
    monkeypatch.setattr("cliquewise.scoring.row_scorer._PLANES_A_BLOCK", 8)
    source = source_of(seed)
    rule = Rule(parameter_cost=seed % 2 * 3.0)
    gains = TableScorer(source, rule).pair_gains(0, COLUMNS, 4).clip(0)
    bounds = Bounds(source.cards, 1, 4, np.zeros((COLUMNS, 3), np.uint64))
    pairs = best_forest(Objective.of_rule(source, rule), bounds)
    assert gains[tuple(pairs.T)].sum() == pytest.approx(-minimum_spanning_tree(-gains).sum())
