"""For a table too wide to correlate: each variable's best partners, from one scan of the pairs' tables."""

from __future__ import annotations

import math

import numpy as np

from cliquewise.data.source import Source
from cliquewise.kernels.regressions import offer_pairs
from cliquewise.kernels.rules import Rule
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map
from cliquewise.scoring.objective import rule_scorer
from cliquewise.search.graph.prior import first_prior
from cliquewise.search.graph.sampler import Proposal

_PARTNERS_IN_ALL = 100_000
_FEWEST_PARTNERS = 3
_MOST_PARTNERS = 10
_MOST_CELLS = 100_000  # of a pair's table


def screen_pairs(source: Source) -> Proposal:
    """The pairs that are to be tested, none of them linked yet."""
    count = len(source.cards)
    # Fewer than one unrelated pair a variable gains so much.
    scorer = rule_scorer(source, Rule(parameter_cost=1.0, link_cost=math.log(count) - 1))
    partners = np.full((count, int(np.clip(_PARTNERS_IN_ALL // count, _FEWEST_PARTNERS, _MOST_PARTNERS))), -1)
    scores = np.zeros(partners.shape)

    def contenders(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        places, gains = scorer.gaining_pairs(*span, _MOST_CELLS, np.zeros(count))
        return np.column_stack([span[0] + places // count, places % count]), gains.round(6)

    with progress("Scanning pairs") as show:
        for wave in scorer.pair_blocks():
            for pairs, gains in parallel_map(contenders, wave):
                offer_pairs(pairs, gains, partners, scores)
            show(f"{1 - (1 - wave[-1][1] / count) ** 2:.0%}")
    variables, places = np.nonzero(partners >= 0)
    pairs = np.sort(np.column_stack([variables, partners[variables, places]]), axis=1)
    firsts = np.unique(pairs[:, 0] * count + pairs[:, 1], return_index=True)[1]
    gains = scores[variables, places][firsts]
    unlinked = np.zeros(firsts.size, bool)
    return Proposal(pairs[firsts], gains, np.zeros(firsts.size), unlinked, gains, first_prior(count, source.total))
