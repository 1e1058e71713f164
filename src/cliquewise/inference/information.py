"""How much variables tell about each other under a model, in nats."""

import numpy as np

from cliquewise.inference.protocol import Engine, Evidence
from cliquewise.model.factors import entropy


def mutual_information(engine: Engine, a: list[int], b: list[int], given: list[int], evidence: Evidence) -> float:
    def joint(members: list[int]) -> float:
        return engine.entropy(sorted(set(members)), evidence) if members else 0.0

    return max(joint(a + given) + joint(b + given) - (joint(a + b + given) + joint(given)), 0.0)


def pair_information(table: np.ndarray) -> float:
    return max(entropy(table.sum(axis=0)) + entropy(table.sum(axis=1)) - entropy(table), 0.0)


def information_about(engine: Engine, target: int, evidence: Evidence) -> np.ndarray:
    """I(target; v | evidence) for every variable v, from one pass for each of the target's states."""
    marginals = engine.marginals(evidence)
    overall, chances = np.concatenate(marginals), marginals[target]
    terms = np.zeros(overall.size)
    for state in np.flatnonzero(chances):
        known = evidence.observing(target, np.where(np.arange(chances.size) == state, 0, -np.inf))
        posterior = np.concatenate(engine.marginals(known))
        seen = (posterior > 0) & (overall > 0)
        terms[seen] += chances[state] * posterior[seen] * np.log(posterior[seen] / overall[seen])
    return np.maximum(np.add.reduceat(terms, np.cumsum([0, *map(len, marginals[:-1])])), 0)
