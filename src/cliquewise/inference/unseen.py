"""Values that are no state of a model: the labels of a pool, and those that training never saw."""

from collections.abc import Iterable, Mapping

import numpy as np

from cliquewise.data.points import state_points
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.spelling import as_text, composed, folded
from cliquewise.model.variable import Variable


def nearest_states(variable: Variable, points: np.ndarray) -> np.ndarray:
    """For each number, the state of a counted variable that is nearest to it: the lower one on a tie."""
    values = state_points(variable)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    midpoints = values[order[:-1]] / 2 + values[order[1:]] / 2
    return np.asarray(order[np.searchsorted(midpoints, points)])


def pool_state(variable: Variable) -> int | None:
    """The state that the variable's rare labels share, if their shares are known."""
    return variable.find(variable.pooled[0][0]) if variable.pooled else None


def pooled_labels(variable: Variable, values: Iterable[object]) -> list[tuple[str, float]]:
    """For each value that falls in the pool, its label as the pool spells it, and its share of the pool."""
    state = pool_state(variable)
    assert state is not None
    exact = {label: (label, share) for label, share in [*variable.pooled, (variable.describe(state), 1.0)]}
    loose = {folded(label): (label, share) for label, share in variable.pooled}
    least = min(share for _, share in variable.pooled)
    texts = [composed(as_text(value)) for value in values]
    return [exact.get(text) or loose.get(folded(text.strip()), (text, least)) for text in texts]


def unseen_log_shares(model: CompiledModel, member: int) -> np.ndarray:
    """ln P(a value never seen), less ln P(state) for each state that it may stand for, and last as it is.

    Such a value is as likely as one more row would make it, and never likelier than the rarest one that was seen.
    """
    variable = model.variables[member]
    prior = model.engine.posterior([member], NO_EVIDENCE)
    chance = min(prior[prior > 0].min(), 1 / ((model.record.rows or 0) + 1))
    if (pool := pool_state(variable)) is not None:
        chance = min(chance, prior[pool] * min(share for _, share in variable.pooled))
    return np.log(chance / np.maximum(np.append(prior, 1), chance))


def cell_log_shares(
    model: CompiledModel, codes: np.ndarray, unseen: np.ndarray, in_pools: Mapping[int, np.ndarray]
) -> dict[int, np.ndarray]:
    """For each variable with cells that are only part of their state, the log of each cell's share of it."""
    log_shares = dict(in_pools)
    for member in np.flatnonzero(unseen.any(axis=1)).tolist():
        new = unseen_log_shares(model, member).take(codes[member], mode="clip")
        log_shares[member] = np.where(unseen[member], new, in_pools.get(member, 0.0))
    return log_shares
