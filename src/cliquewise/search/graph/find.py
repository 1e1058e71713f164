"""Find any graph: the features' correlations propose links, and counts confirm those between labels."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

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
from cliquewise.search.graph.copies import find_copies
from cliquewise.search.graph.count_tests import CountTests
from cliquewise.search.graph.moments import moments_of
from cliquewise.search.graph.sampler import Fixed, Proposal, sample_graph
from cliquewise.search.graph.screening import screen_pairs
from cliquewise.search.problem import Limits, Problem
from cliquewise.search.triples import HiddenTriple, hidden_triples

_DIGITS = 3  # of a probability: the sampler knows no more
_TESTS_A_LINK = 4  # about so many pairs are tested for each link that is proposed
_NO_ROW = 1e-2  # of weight, on the rows that have both of a pair


@dataclass(frozen=True)
class FoundGraph:
    links: list[Edge]  # the required ones, and then the others by what they gain
    probabilities: dict[Edge, float]  # of the links, and of the other pairs that have some
    interactions: list[tuple[int, int, int]]
    never_together: list[Edge]  # pairs that no row has both of


class _Run(NamedTuple):
    seed: int
    deadline: Deadline
    effort: float  # the share of the usual sweeps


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


def _without(fixed: Fixed, variables: Collection[int], count: int) -> Fixed:
    """The same, with every pair of these variables forbidden."""
    pairs = {(min(a, b), max(a, b)) for a in variables for b in range(count) if a != b}
    return replace(fixed, forbidden=fixed.forbidden | pairs)


def _propose_and_confirm(
    dataset: Dataset, source: Source, moments: Moments | None, fixed: Fixed, run: _Run
) -> tuple[Proposal, Confirmation]:
    """The two stages, each with its graph."""
    if moments is None:
        policy.give_up("The table is so wide that only each column's best few partners were tested for a link.")
        proposal = screen_pairs(source)
        widths = None
        tests = CountTests(dataset, source, len(proposal.pairs))
    else:
        proposal = sample_graph(moments, fixed, run.seed, run.deadline.share(0.5), run.effort)
        widths = np.diff(moments.first)
        tests = CountTests(dataset, source, _TESTS_A_LINK * int(proposal.linked.sum()))
    triples = _hidden_triples(source, Limits(forbidden=fixed.forbidden), run.deadline)
    confirmation = Confirmation(proposal, tests, dataset.variables, triples, fixed, widths)
    confirmation.run(run.deadline.share(0.8))
    return proposal, confirmation


def _search(
    dataset: Dataset, source: Source, moments: Moments | None, fixed: Fixed, run: _Run
) -> tuple[dict[Edge, float], dict[Edge, float], list[tuple[int, int, int]]]:
    """Each link's gain, each pair's probability, and the triples that interact."""
    proposal, confirmation = _propose_and_confirm(dataset, source, moments, fixed, run)
    proposed = proposal.links()
    gains = confirmation.links()
    probabilities = confirmation.probabilities()
    discrete = {at for at, variable in enumerate(dataset.variables) if variable.bins is None}
    changed = gains.keys() != proposed.keys()
    if moments is not None and changed and len(discrete) < len(dataset.variables) and not run.deadline.passed():
        # The links of numbers were judged beside others than those that now stand.
        kept = {link: gain for link, gain in gains.items() if discrete.issuperset(link) or link not in proposed}
        settled = Fixed(fixed.required.union(kept), fixed.forbidden, tuple(discrete))
        again = sample_graph(moments, settled, run.seed, run.deadline, run.effort)
        gains = dict.fromkeys(fixed.required, 0.0) | again.links() | kept
        probabilities = again.by_pair(again.probabilities) | {
            pair: probability
            for pair, probability in probabilities.items()
            if discrete.issuperset(pair) or pair in settled.required
        }
    return gains, probabilities, confirmation.interactions(gains)


def find_graph(dataset: Dataset, limits: Limits, seed: int, deadline: Deadline, effort: float = 1.0) -> FoundGraph:
    """The links that the rows give evidence for. Of the limits, only `required` and `forbidden` bind them."""
    source = gaps_as_states(dataset.rows_in_memory) if dataset.has_gaps else dataset.source.observed
    moments = moments_of(dataset)
    named = {end for link in limits.required | limits.forbidden for end in link}
    copies = [pair for pair in find_copies(dataset.variables, source) if named.isdisjoint(pair)]
    fixed = _without(Fixed(limits.required, limits.forbidden), [copy for _, copy in copies], len(dataset.variables))
    gains, probabilities, interactions = _search(dataset, source, moments, fixed, _Run(seed, deadline, effort))

    # Two kinds of link are certain: a copy's to its original, and a question's to the filter that says who is asked.
    certain = dict.fromkeys(filter_links(dataset.variables) - limits.forbidden, 0.0)
    certain |= {(min(pair), max(pair)): math.inf for pair in copies}
    gains = certain | gains
    probabilities |= dict.fromkeys(certain, 1.0)

    # Rounded, so that sums which were taken in another order rank the links alike.
    links = sorted(gains, key=lambda link: (link not in limits.required, -float(f"{gains[link]:.4g}"), link))
    probable = {
        pair: round(probability, _DIGITS)
        for pair, probability in sorted(probabilities.items())
        if probability >= policy.LEAST_PROBABILITY_TO_KEEP or pair in gains
    }
    return FoundGraph(links, probable, interactions, _never_together(moments))
