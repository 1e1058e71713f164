"""Marginals from an object that the user wrote."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from cliquewise.data.source import Members, Source
from cliquewise.errors import CliquewiseError, listing
from cliquewise.model.factors import checked_table
from cliquewise.model.names import Names

_SLACK = 1e-3


@runtime_checkable
class Marginals(Protocol):
    """It may also have `entropy()`, that of all its variables together in nats."""

    states: Mapping[str, Sequence[Any]]

    def marginal(self, variables: tuple[str, ...]) -> Any:
        """An array of probabilities with one axis for each of the variables, in that order."""


class SuppliedSource(Source):
    def __init__(self, supplier: Marginals, total: float = 1.0) -> None:
        super().__init__([len(states) for states in supplier.states.values()], total)
        self._supplier, self._names = supplier, Names(supplier.states)

    def joint_entropy(self) -> float | None:
        return float(self._supplier.entropy()) if hasattr(self._supplier, "entropy") else None

    def _table(self, members: Members) -> np.ndarray:
        names, shape = self._names.of(members), tuple(self.cards[list(members)].tolist())
        table = checked_table(self._supplier.marginal(names), names) if members else np.array(1.0)
        if table.shape != shape or abs(table.sum() - 1) > _SLACK:
            raise CliquewiseError(
                f"The marginal of {listing(names)} must have shape {shape} and sum to 1, "
                f"but has shape {table.shape} and sums to {table.sum():.6g}."
            )
        return table.ravel() / table.sum()

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        return np.concatenate([np.empty(0), *map(self._table, sets)]) * self.total
