"""`do`: set variables from outside, cutting the arrows into them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cliquewise.api.evidence import Given, read_evidence
from cliquewise.errors import CliquewiseError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import Factor


def _not_vouched_for(model: CompiledModel) -> str:
    undecided = sum(direction is None for direction in model.directions.values())
    doubt = f" The rows cannot even tell which way {undecided:,} of them point." if undecided else ""
    return (
        "do is for arrows that someone vouches for as causes, and these were chosen by cliquewise to fit the rows."
        f"{doubt} Check them against what you know, and adopt them with:\n"
        "    network = cw.fit(data, arrows=network.arrows)"
    )


def intervened(model: CompiledModel, do: Given) -> CompiledModel:
    """Several states, or a weight for each, set the variable at random in that proportion."""
    if (network := model.network.bayesian_network) is None:
        raise CliquewiseError(
            "do needs a network with arrows, given to fit or loaded from a file. This one's links are not causes: they "
            "say what goes together, not what would follow from a change. To condition on a value, use given."
        )
    if model.record.learned_arrows:
        raise CliquewiseError(_not_vouched_for(model))
    tables = {}
    for member, logs in read_evidence(model, do).likelihoods.items():
        if not (weights := np.exp(logs)).any():
            raise CliquewiseError(f"do gives no state of {model.names[member]!r} any weight.")
        tables[member] = Factor((member,), weights / weights.sum())
    factors = tuple(tables.get(factor.scope[-1], factor) for factor in network.factors)
    record = replace(model.record, distribution=replace(network, factors=factors), assess=None)
    return CompiledModel(record, model.memory_limit)
