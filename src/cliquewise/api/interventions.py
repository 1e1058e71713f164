"""`do`: set variables from outside, cutting the arrows into them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cliquewise.api.evidence import Given, read_evidence
from cliquewise.errors import CliquewiseError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import Factor


def intervened(model: CompiledModel, do: Given) -> CompiledModel:
    """Several states, or a weight for each, set the variable at random in that proportion."""
    if (network := model.network.bayesian_network) is None:
        raise CliquewiseError(
            "do needs a network with arrows, such as one loaded from a BIF file. This one's links are not causes: they "
            "say what goes together, not what would follow from a change. To condition on a value, use given."
        )
    tables = {}
    for member, logs in read_evidence(model, do).likelihoods.items():
        if not (weights := np.exp(logs)).any():
            raise CliquewiseError(f"do gives no state of {model.names[member]!r} any weight.")
        tables[member] = Factor((member,), weights / weights.sum())
    factors = tuple(tables.get(factor.scope[-1], factor) for factor in network.factors)
    return CompiledModel(replace(model.record, distribution=replace(network, factors=factors)), model.memory_limit)
