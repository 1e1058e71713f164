"""How far an answer would vary with the rows that the tables were learned from, given the graph.

The delta method gives each probability's variance, and so the rows that it rests on. The interval is Jeffreys' for
that many rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Evidence
from cliquewise.model.factors import logarithm
from cliquewise.model.forest import row_lengths

_MOST_VISITS = 5e9  # of cells: each cell of the answer takes one pass over the model


def _sample_sizes(model: CompiledModel, members: Sequence[int], evidence: Evidence, level: float) -> np.ndarray:
    """For each cell of the answer: the rows of the sample, less those lost to gaps and to a survey's design."""
    rows, assessment = model.record.rows, model.record.assessment
    if rows is None or model.network.factor_set:
        raise CliquewiseError("An interval needs a model whose tables were counted from rows, and this one has none.")
    sizes = np.full([model.cards[member] for member in members], float(rows))
    if assessment is None or not assessment.seen:
        return sizes
    seen = assessment.seen
    if assessment.state_rows:
        own = np.ix_(*(np.array(assessment.state_rows[member]) / seen[member] for member in members))
        sizes = np.min(np.broadcast_arrays(*own), axis=0)
        sizes = sizes * (ndtri((1 + level) / 2) / stdtrit(assessment.degrees, (1 + level) / 2)) ** 2
    known = min((seen[member] for member in evidence.likelihoods), default=1.0)
    return np.asarray(sizes * known * np.prod([seen[member] for member in members]))


def answer_interval(
    model: CompiledModel, members: Sequence[int], evidence: Evidence, answer: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    sizes, engine = _sample_sizes(model, members, evidence, level), model.network.whole
    if answer.size * max(model.cells, 20_000) > _MOST_VISITS:
        raise TooLargeError(f"Intervals for {answer.size:,} cells would take too long. Ask about fewer variables.")
    prior, given = engine.clique_marginals, engine.given(evidence.likelihoods)
    lengths = row_lengths(model.cards, model.tree)
    starts, resting = np.cumsum(lengths) - lengths, np.full(answer.shape, np.inf)
    shares, tables = np.add.reduceat(prior, starts), np.maximum(np.exp(engine.forest.log_table), 1e-300)
    fixed = all(member not in evidence.unobserved(len(model.cards)) for member in members)
    for cell in np.ndindex(*answer.shape) if not fixed else ():
        chance = answer[cell]
        if 1e-12 < chance < 1 - 1e-12:
            states = {
                member: logarithm(np.arange(model.cards[member]) == state) for member, state in zip(members, cell)
            }
            slopes = given.given(states).clique_marginals - given.clique_marginals
            spreads = np.add.reduceat(slopes**2 / tables, starts) - np.add.reduceat(slopes, starts) ** 2
            resting[cell] = (1 - chance) / max(chance * (spreads / (sizes[cell] * shares + 1)).sum(), 1e-300) - 1
    if not fixed:  # a cell that no row has rests on the rows of the others
        known = np.isfinite(resting)
        fallback = (
            np.median(resting[known])
            if known.any()
            else sizes.min() * np.exp(engine.log_evidence(evidence.likelihoods))
        )
        resting[~known] = fallback
    resting = np.clip(resting, 0, 1e15)
    low, high = (
        betaincinv(answer * resting + 0.5, (1 - answer).clip(0) * resting + 0.5, tail)
        for tail in ((1 - level) / 2, (1 + level) / 2)
    )
    return (answer, answer) if fixed else (np.minimum(low, answer), np.maximum(high, answer))
