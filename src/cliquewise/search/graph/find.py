"""Find any graph: the features' correlations propose links, and counts confirm those between labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.data.source import Source
from cliquewise.kernels.regressions import Moments
from cliquewise.model.skips import filter_links
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.objective import Objective, rule_scorer
from cliquewise.scoring.observed import gaps_as_states
from cliquewise.search.graph.confirmation import Confirmation
from cliquewise.search.graph.count_tests import CountTests
from cliquewise.search.graph.moments import moments_of
from cliquewise.search.graph.sampler import Fixed, Proposal, sample_graph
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
    """The pairs of columns that each have values, but never in one row."""
    if moments is None or not moments.dilution.size:
        return []
    seen = moments.dilution.diagonal() < moments.rows / _NO_ROW
    apart = (moments.dilution > moments.rows / _NO_ROW) & seen & seen[:, None]
    return [(a, b) for a, b in np.argwhere(np.triu(apart, 1)).tolist()]


def _hidden_triples(source: Source, limits: Limits, deadline: Deadline) -> list[HiddenTriple]:
    likelihood = rule_scorer(source)
    return hidden_triples(Problem(Objective(likelihood, likelihood), limits, deadline=deadline), source.remote)


def _propose(
    moments: Moments | None, source: Source, fixed: Fixed, seed: int, deadline: Deadline, effort: float
) -> Proposal:
    """The first stage's pairs and graph."""
    if moments is None:
        policy.give_up("The table is so wide that only each column's best few partners were tested for a link.")
        return screen_pairs(source)
    return sample_graph(moments, fixed, seed, deadline, effort)


def find_graph(dataset: Dataset, limits: Limits, seed: int, deadline: Deadline, effort: float = 1.0) -> FoundGraph:
    """The links that the rows give evidence for. Of the limits, only `required` and `forbidden` bind them."""
    source = gaps_as_states(dataset.rows_in_memory) if dataset.has_gaps else dataset.source.observed
    discrete = np.array([variable.bins is None for variable in dataset.variables])
    fixed = Fixed(limits.required, limits.forbidden)
    moments = moments_of(dataset)
    proposal = _propose(moments, source, fixed, seed, deadline.share(0.5), effort)
    triples = _hidden_triples(source, Limits(forbidden=limits.forbidden), deadline)

    widths = None if moments is None else np.diff(moments.first)
    tests = CountTests(dataset, source, len(proposal.pairs) if moments is None else 4 * int(proposal.linked.sum()))
    confirmation = Confirmation(proposal, tests, dataset.variables, triples, fixed, widths)
    confirmation.run(deadline.share(0.8))
    gains = confirmation.links()
    probabilities = confirmation.probabilities()

    proposed = proposal.links()
    if moments is not None and not discrete.all() and gains.keys() != proposed.keys() and not deadline.passed():
        # The links of numbers were judged beside others than those that now stand.
        kept = {link: gain for link, gain in gains.items() if discrete[list(link)].all() or link not in proposed}
        fixed = Fixed(limits.required.union(kept), limits.forbidden, tuple(np.flatnonzero(discrete).tolist()))
        again = sample_graph(moments, fixed, seed, deadline, effort)
        gains = dict.fromkeys(limits.required, 0.0) | again.links() | kept
        settled = {
            pair: each for pair, each in probabilities.items() if discrete[list(pair)].all() or pair in fixed.required
        }
        probabilities = again.by_pair(again.probabilities) | settled

    # A filter decides whether its question has a value. The search is not told: it would learn that links are weak.
    skips = filter_links(dataset.variables) - limits.forbidden
    gains |= dict.fromkeys(skips - gains.keys(), 0.0)
    probabilities |= dict.fromkeys(skips, 1.0)
    links = sorted(gains, key=lambda link: (link not in limits.required, -float(f"{gains[link]:.4g}"), link))
    probable = {
        pair: round(probability, _DIGITS)
        for pair, probability in sorted(probabilities.items())
        if probability >= policy.LEAST_PROBABILITY_TO_KEEP or pair in gains
    }
    return FoundGraph(links, probable, confirmation.interactions(gains), _never_together(moments))
