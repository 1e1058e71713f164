"""Each way of counting against numpy."""

from itertools import combinations

import numpy as np
import pytest
from oracle import counted, margin, set_score

from cliquewise.data.rows import RowSource
from cliquewise.data.source import padded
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
