"""Tables over variables, which are named here by their positions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError, listing


def logarithm(values: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sum(logs: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """ln of the sum of exp(logs) over these axes."""
    peak = np.maximum(logs.max(axis=axes, keepdims=True), -np.finfo(float).max)
    return logarithm(np.exp(logs - peak).sum(axis=axes)) + peak.squeeze(axes)


def cells_of(cards: Sequence[int], members: Sequence[int]) -> int:
    return math.prod([cards[member] for member in members])


def aligned_to(table: np.ndarray, scope: Sequence[int], axes: Sequence[int]) -> np.ndarray:
    """A view of a table over `scope` that broadcasts against one over `axes`, which holds the scope."""
    places = [axes.index(member) for member in scope]
    shape = [1] * len(axes)
    for place, length in zip(places, table.shape):
        shape[place] = length
    return table.transpose(sorted(range(len(places)), key=places.__getitem__)).reshape(shape)


def margin(table: np.ndarray, scope: Sequence[int], keep: Sequence[int]) -> np.ndarray:
    """Sum a table over `scope` down to one over `keep`, in that order."""
    kept = [member for member in scope if member in keep]
    summed = table.sum(axis=tuple(axis for axis, member in enumerate(scope) if member not in keep))
    return np.transpose(summed, [kept.index(member) for member in keep])


def checked_table(values: Any, scope: Sequence[str]) -> np.ndarray:
    """A copy, as floats, of a table that a user gave for these variables."""
    try:
        table = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise CliquewiseError(f"The table of {listing(scope)} is not an array of numbers.") from error
    if table.ndim != len(scope) or not table.size:
        raise CliquewiseError(f"The table of {listing(scope)} needs an axis for each, but has shape {table.shape}.")
    if not (np.isfinite(table) & (table >= 0)).all():
        raise CliquewiseError(f"The table of {listing(scope)} has a number that is negative or not finite.")
    return table


def entropy(probabilities: np.ndarray) -> float:
    positive = probabilities[probabilities > 0]
    return float(-(positive * np.log(positive)).sum())


@dataclass(frozen=True, eq=False)
class Factor:
    scope: tuple[int, ...]
    values: np.ndarray  # finite and not negative, with one axis for each member of the scope


@dataclass(frozen=True, eq=False)
class FactorSet:
    """A distribution in proportion to the product of its factors, whose graph need not be chordal."""

    cards: tuple[int, ...]
    factors: tuple[Factor, ...]
    # A Bayesian network: each variable is the last of one factor's scope, and that factor is its conditional table.
    directed: bool = False

    @cached_property
    def parents(self) -> list[tuple[int, ...]]:
        """Of each variable of a Bayesian network."""
        return [factor.scope[:-1] for factor in sorted(self.factors, key=lambda factor: factor.scope[-1])]

    def parents_first(self) -> list[Factor]:
        """A Bayesian network's tables, each after those of its parents. A cycle raises `graphlib.CycleError`."""
        tables = {factor.scope[-1]: factor for factor in self.factors}
        order = TopologicalSorter({child: factor.scope[:-1] for child, factor in tables.items()}).static_order()
        return [tables[child] for child in order]
