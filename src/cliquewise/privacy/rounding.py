"""Draw rows by rounding expected counts, which leaves far less error than independent draws do."""

import numpy as np

from cliquewise.data.encoded import code_type
from cliquewise.model.factors import log_sum
from cliquewise.model.forest import Forest


def _systematic(conditionals: np.ndarray, conditions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A state for each row, from its row of `conditionals`. Any run of rows has each state about as often as is due."""
    states = np.full(conditions.size, -1)
    remaining = np.cumsum(conditionals[:, ::-1], axis=1)[:, ::-1]  # the chance of this state or a later one
    chances = conditionals / np.where(remaining > 0, remaining, 1)
    waiting = np.arange(conditions.size)
    for state in range(conditionals.shape[1]):
        chance = chances[conditions[waiting], state]
        reached = np.floor(rng.random() + np.cumsum(chance))
        taken = (np.diff(reached, prepend=0) > 0) & (chance > 0) | (chance >= 1)
        states[waiting[taken]] = state
        waiting = waiting[~taken]
    return states


def rounded_draws(forest: Forest, count: int, rng: np.random.Generator) -> np.ndarray:
    """Codes of shape (variables, rows). Each row has the forest's distribution, and their order is random."""
    codes = np.zeros((len(forest.cards), count), code_type(max(forest.cards)))
    for clique, members in enumerate(forest.tree.cliques):
        logs = forest.part(forest.log_table, clique)
        conditions = np.zeros(count, np.int64)
        for place, member in enumerate(members):
            card = forest.cards[member]
            if place >= len(forest.tree.separators[clique]):
                table = np.exp(log_sum(logs, tuple(range(place + 1, len(members))))).reshape(-1, card)
                shuffled = rng.permutation(count)
                order = shuffled[np.argsort(conditions[shuffled], kind="stable")]
                codes[member, order] = _systematic(table, conditions[order], rng)
            conditions = conditions * card + codes[member]
    return codes
