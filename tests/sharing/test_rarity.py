import numpy as np
import pytest

from cliquewise.model.rarity import blurred, is_rare


def columns(rng):
    pay = rng.lognormal(10.8, 0.3, 400).round(2)
    yield np.append(pay, 912_345.67), 0.01
    yield np.append(np.zeros(200), pay.round()), 1.0
    yield pay.clip(max=60_000).round(-1), 10.0
    yield rng.normal(size=23), 0.0
    yield np.array([-1.7e308, *rng.normal(size=20), 1.7e308]), 0.0
    yield 1.7e15 + 1000.0 * rng.choice(10**6, 300), 1000.0


@pytest.mark.parametrize("seed", range(5))
def test_stand_ins_rise_keep_shared_values_and_are_no_ones_own(seed):
    for values, grain in columns(np.random.default_rng(seed)):
        points, counts = np.unique(values, return_counts=True)
        rare = is_rare(counts)
        found = blurred(points, counts, grain)
        assert (found[1:] >= found[:-1]).all()
        assert points[0] <= found[0]
        assert found[-1] <= points[-1]
        assert (found[~rare] == points[~rare]).all()
        assert not np.isin(found, points[rare]).any()
        assert np.abs(np.searchsorted(points, found) - np.arange(points.size)).max() <= 6
        assert not grain or np.allclose(found / grain, (found / grain).round(), rtol=0, atol=1e-3)
        ends = np.array([0, points.size - 1])
        assert np.allclose(blurred(points, counts, grain, ends), found[ends], atol=3 * grain)


def test_an_outlier_leaves_no_trace():
    pay = np.sort(np.random.default_rng(0).normal(50_000, 9000, 400))
    high, higher = (blurred(np.append(pay, top), np.ones(401)) for top in (912_345.67, 5e9))
    assert (high == higher).all()
    assert high[-1] < 90_000


def test_a_gap_between_two_clusters_stays_empty():
    rng = np.random.default_rng(0)
    for size in range(50, 55):
        points = np.sort(np.append(rng.random(size), 1000 + rng.random(50)))
        found = blurred(points, np.ones(points.size))
        assert ((found < 2) | (found > 999)).all()


def test_a_rare_value_beside_few_others_becomes_one_of_those():
    assert blurred(np.array([0.0, 912_345.67]), np.array([99, 1]), 0.01).tolist() == [0, 0]
