"""Sample and score a Bayesian network from its own tables, which works however wide its junction forest is."""

import numpy as np

from cliquewise.data.encoded import code_type
from cliquewise.model.factors import FactorSet, logarithm


def draw_forward(network: FactorSet, count: int, rng: np.random.Generator) -> np.ndarray:
    codes = np.empty((len(network.cards), count), code_type(max(network.cards)))
    for factor in network.parents_first():
        running = np.cumsum(factor.values, axis=-1)[tuple(codes[parent] for parent in factor.scope[:-1])]
        targets = rng.random(count) * running[..., -1]
        codes[factor.scope[-1]] = (running <= targets[:, None]).sum(axis=-1)
    return codes


def log_probabilities(network: FactorSet, codes: np.ndarray) -> np.ndarray:
    """Of rows without gaps."""
    return np.asarray(sum(logarithm(each.values)[tuple(codes[list(each.scope)])] for each in network.factors))
