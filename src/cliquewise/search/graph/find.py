"""Find any graph: the features' correlations propose links, and counts confirm those between labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.data.ranks import has_trend
from cliquewise.data.source import Source
from cliquewise.kernels.regressions import Moments
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.objective import Objective, rule_scorer
from cliquewise.scoring.observed import gaps_as_states
from cliquewise.search.graph.confirmation import Confirmation
from cliquewise.search.graph.count_tests import CountTests
from cliquewise.search.graph.moments import moments_of
from cliquewise.search.graph.sampler import sample_graph
from cliquewise.search.graph.screening import screen_pairs
from cliquewise.search.problem import Limits, Problem
from cliquewise.search.triples import HiddenTriple, hidden_triples

_DIGITS = 3  # of a probability: the sampler knows no more
_NO_ROW = 1e-2  # of weight, on the rows that have both of a pair


@dataclass(frozen=True)
class FoundGraph:
    links: list[Edge]  # the required ones, and then the others by what they gain
    probabilities: dict[Edge, float]  # of the links, and of the other pairs that have some
    interactions: list[tuple[int, int, int]]
    never_together: list[Edge]  # pairs that no row has both of


def _never_together(moments: Moments | None) -> list[Edge]:
    if moments is None or not moments.dilution.size:
        return []
    seen = moments.dilution.diagonal() < moments.rows / _NO_ROW
    apart = (moments.dilution > moments.rows / _NO_ROW) & seen & seen[:, None]
    return list(map(tuple, np.argwhere(np.triu(apart, 1)).tolist()))


def _hidden_triples(source: Source, limits: Limits, deadline: Deadline) -> list[HiddenTriple]:
    likelihood = rule_scorer(source)
    return hidden_triples(Problem(Objective(likelihood, likelihood), limits, deadline=deadline), source.remote)


def find_graph(dataset: Dataset, limits: Limits, seed: int, deadline: Deadline, effort: float = 1.0) -> FoundGraph:
    """The links that the rows give evidence for. Of the limits, only `required` and `forbidden` bind them."""
    source = gaps_as_states(dataset.rows_in_memory) if dataset.has_gaps else dataset.source
    moments = moments_of(dataset)
    if moments is None:
        policy.give_up("The table is so wide that only each column's best few partners were tested for a link.")
        proposal = screen_pairs(source)
    else:
        proposal = sample_graph(moments, limits.required, limits.forbidden, seed, deadline.share(0.6), effort)

    triples = _hidden_triples(source, Limits(forbidden=limits.forbidden), deadline)
    alone = moments is None
    tests = CountTests(dataset, source, len(proposal.pairs) if alone else 4 * int(proposal.linked.sum()), alone)
    labels = np.array([not has_trend(variable) for variable in dataset.variables])
    confirmation = Confirmation(proposal, tests, labels, triples, (limits.required, limits.forbidden), alone)
    confirmation.run(deadline)

    gains = confirmation.gains()
    links = sorted(gains, key=lambda link: (link not in limits.required, -float(f"{gains[link]:.4g}"), link))
    probabilities = {
        pair: round(probability, _DIGITS)
        for pair, probability in sorted(confirmation.probabilities().items())
        if probability >= policy.LEAST_PROBABILITY_TO_KEEP or pair in gains
    }
    return FoundGraph(links, probabilities, confirmation.interactions(), _never_together(moments))
