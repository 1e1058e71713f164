"""The scan of a sparse table's pairs, held to the tables of the same cells."""

import numpy as np
import pytest
from scipy import sparse

from cliquewise.data.rows import RowSource
from cliquewise.data.sparse import SparseSource
from cliquewise.kernels.rules import Rule
from cliquewise.scoring.scorer import TableScorer
from cliquewise.scoring.sparse_scorer import SparseScorer


@pytest.mark.parametrize("cards", [[2] * 7, [1, 2, 1, 1, 2, 2, 1], [2, 3, 1, 2, 4, 2, 2]])
@pytest.mark.parametrize("rule", [Rule(1.5, 0.7), Rule(prior=1.0)])
def test_every_pair_has_the_gain_of_its_table(cards, rule):
    rng = np.random.default_rng(0)
    codes = (rng.integers(cards, size=(300, 7)) * (rng.random((300, 7)) < 0.4)).astype(np.uint8)
    scorer = SparseScorer(SparseSource(sparse.csc_array(codes), cards), rule)
    expected = TableScorer(RowSource(codes.T, cards), rule).pair_gains(0, 7, 100)
    assert np.vstack([scorer.pair_gains(0, 3, 100), scorer.pair_gains(3, 7, 100)]) == pytest.approx(expected, abs=1e-9)
