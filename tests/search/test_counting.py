"""Each way of counting against numpy."""

from itertools import combinations

import numba
import numpy as np
import pytest
from oracle import counted, margin, set_score
from scipy.special import rel_entr

from cliquewise.data.rows import RowSource
from cliquewise.data.source import padded
from cliquewise.kernels import bits, pairs
from cliquewise.kernels.rules import Rule
from cliquewise.scoring.objective import rule_scorer


def random_source(seed):
    rng = np.random.default_rng(seed)
    cards = [*rng.choice([1, 2, 2, 3], 5).tolist(), int(rng.choice([2, 5, 9])), int(rng.choice([2, 40, 300]))]
    rows = int(rng.choice([301, 511, 512, 513, 4097, 70_000]))
    codes = np.column_stack([rng.permutation(rows) % card for card in cards])
    weights = rng.gamma(1, 1, rows) if seed % 3 == 0 else None
    kind = np.uint8 if max(cards) < 255 else np.uint16
    return RowSource(codes.T.astype(kind), cards, weights), counted(codes, weights), rng


@pytest.mark.parametrize("seed", range(18))
def test_tables_and_scores_of_any_set(seed):
    source, counts, rng = random_source(seed)
    sets = [tuple(rng.permutation(7)[:size].tolist()) for size in (1, 2, 2, 3, 3, 4, 5, 6)]
    assert source.counts(sets) == pytest.approx(np.concatenate([margin(counts, each).ravel() for each in sets]))
    for name, rule in (("aic", Rule(parameter_cost=1.0)), ("bdeu", Rule(prior=1.0))):
        expected = [set_score(counts, name)(frozenset(each)) for each in sets]
        assert rule_scorer(source, rule).scores(padded(sets)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(18))
def test_the_pair_scan_and_the_gains_of_links(seed):
    source, counts, rng = random_source(seed)
    score = set_score(counts, "likelihood")

    def gain(a, b, *given):
        return sum(
            sign * score(frozenset([*ends, *given])) for sign, ends in [(1, [a, b]), (-1, [a]), (-1, [b]), (1, [])]
        )

    scanned = np.vstack([rule_scorer(source).pair_gains(start, stop, 10**5) for start, stop in ((0, 3), (3, 7))])
    assert scanned[np.triu_indices(7, 1)] == pytest.approx(
        [gain(*pair) for pair in combinations(range(7), 2)], abs=1e-6
    )
    links = [rng.permutation(7)[:size].tolist() for size in (2, 3, 3, 4, 5, 6)]
    assert rule_scorer(source).link_gains(padded(links)) == pytest.approx([gain(*link) for link in links], abs=1e-6)


@pytest.mark.parametrize("slow_popcount", [False, True])
def test_both_ways_of_counting_bits(slow_popcount, monkeypatch):
    for module in (bits, pairs):
        monkeypatch.setattr(module, "SLOW_POPCOUNT", slow_popcount)
    multiply = numba.njit(pairs.multiply_planes.py_func)
    for blocks in (1, 3, 4, 5, 11):
        planes = np.random.default_rng(blocks).integers(2**64, size=(8, 8 * blocks), dtype=np.uint64)
        multiply(planes, 0, 8, 8, products := np.zeros((8, 8), np.uint32))
        assert (np.triu(products) == np.triu(np.bitwise_count(planes[:, None] & planes).sum(axis=2))).all()


@pytest.mark.parametrize("weighted", [False, True])
def test_the_pair_scan_of_a_long_two_state_table(weighted):
    rng = np.random.default_rng(0)
    codes = (rng.random((9, 5003)) + rng.random(5003) > 1.2).astype(np.uint8)
    codes[8] = codes[7]  # empty cells, which subtraction must not make negative
    weights = rng.lognormal(size=5003) if weighted else None
    scorer, links = rule_scorer(RowSource(codes, [2] * 9, weights)), np.array(list(combinations(range(9), 2)))
    tables = [np.bincount(2 * codes[a] + codes[b], weights, 4).reshape(2, 2) for a, b in links]
    expected = [rel_entr(each, np.outer(each.sum(1), each.sum(0)) / each.sum()).sum() for each in tables]
    assert scorer.pair_gains(0, 9, 4)[tuple(links.T)] == pytest.approx(expected)
    assert scorer.link_gains(links) == pytest.approx(expected)
