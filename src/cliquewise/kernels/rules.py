"""The score of one table of counts. Larger is better."""

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel


class Rule(NamedTuple):
    """Log-likelihood or, with a positive `prior`, the BDeu marginal likelihood; less the two costs."""

    parameter_cost: float = 0.0
    link_cost: float = 0.0
    prior: float = 0.0


LIKELIHOOD = Rule()

_counts = np.arange(1 << 16, dtype=np.float64)
N_LOG_N = _counts * np.log(np.maximum(_counts, 1))


@inlined
def n_log_n(count: float, known: np.ndarray) -> float:
    if count < known.size and count == int(count):
        return known[np.uint64(count)]
    return count * math.log(abs(count))  # subtracting weights can leave a trace below zero


@inlined
def costs(rule: Rule, cells: int, size: int) -> float:
    return rule.parameter_cost * (cells - 1) + rule.link_cost * (size * (size - 1) // 2)


@helper
def table_score(table: np.ndarray, size: int, unit: float, total: float, rule: Rule, known: np.ndarray) -> float:
    """The score of the flat table of `size` variables, whose counts are each worth `unit` and sum to `total`."""
    score = 0.0
    if rule.prior > 0:
        share = rule.prior / table.size
        empty = math.lgamma(share)
        for count in table:
            if count > 0:
                score += math.lgamma(count * unit + share) - empty
        return score + math.lgamma(rule.prior) - math.lgamma(rule.prior + total * unit) - costs(rule, table.size, size)
    for count in table:
        score += n_log_n(count, known)
    return unit * (score - n_log_n(total, known)) - costs(rule, table.size, size)


@kernel
def score_tables(
    tables: np.ndarray, ends: np.ndarray, sizes: np.ndarray, rule: Rule, known: np.ndarray, out: np.ndarray
) -> None:
    """Score tables that lie end to end; `ends` starts with 0."""
    for index in range(out.size):
        table = tables[ends[index] : ends[index + 1]]
        total = 0.0
        for count in table:
            total += count
        out[index] = table_score(table, sizes[index], 1.0, total, rule, known)
