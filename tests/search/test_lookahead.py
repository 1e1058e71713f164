import numpy as np
import pytest
from oracle import cell_table, joint_of, numbered

import cliquewise as cw

CASES = [
    "parity3",
    "parity4",
    "partial3",
    "embedded5",
    "chain_plus_4way",
    "two_parities",
    "needs_restart",
    "faithful_dag",
]


@pytest.mark.parametrize("name", CASES)
def test_known_cases_at_each_depth(vector, name):
    case = vector("lookahead")[name]
    for expected in [case["single_link"], *case["lookahead"]]:
        model = cw.learn(cell_table(joint_of(case)), weights="w", method="greedy", lookahead=expected.get("max_links"))
        assert list(map(list, numbered(model.edges))) == expected["edges"]
        assert model.search.divergence.kl == pytest.approx(expected["kl"], abs=1e-6)
        assert model.search.divergence.i_map == (expected["kl"] == 0)
        if "steps" in expected:
            assert [(list(map(list, numbered(step.links))), step.entropy) for step in model.search.steps] == [
                (step["links"], pytest.approx(step["entropy"], abs=1e-6)) for step in expected["steps"]
            ]


@pytest.mark.parametrize("flip", [0.5, 0.15], ids=["among noise", "far apart in a chain"])
def test_the_default_finds_a_hidden_xor(short_runs, flip):
    rng = np.random.default_rng(0)
    steps = rng.random((5000, 100)) < flip
    steps[:, 0] = rng.random(5000) < 0.5
    codes = steps.cumsum(axis=1) % 2
    codes[:, 99] = codes[:, 10] ^ codes[:, 70] ^ (rng.random(5000) < 0.1)
    assert not cw.learn(codes, method="greedy").markov_blanket("x99")
    model = cw.learn(codes)
    assert model.search.interactions == (("x10", "x70", "x99"),)
    assert model.query("x99", given={"x10": 1, "x70": 0})[1] == pytest.approx(0.9, abs=0.03)
    if flip < 0.5:
        assert len({(at, at + 1) for at in range(98)} - set(numbered(model.edges))) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_noise_has_no_interactions(short_runs, seed):
    model = cw.learn(np.random.default_rng(seed).integers(2 + seed % 2, size=(5000, 100)))
    assert model.search.interactions == ()


def test_a_table_too_wide_for_the_scan_is_told_so(short_runs):
    for options in ({}, {"method": "anneal"}):
        (omission,) = cw.learn(np.random.default_rng(0).integers(2, size=(200, 500)), **options).search.omissions
        assert "20,708,500 triples were not scanned" in omission


def test_too_deep_a_lookahead_is_refused():
    with pytest.raises(cw.TooLargeError, match="lookahead=6"):
        cw.learn(np.random.default_rng(0).integers(2, size=(50, 300)), method="greedy", lookahead=6)
