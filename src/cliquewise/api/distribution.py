"""The answer to a question."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.inference.unseen import pool_state, pooled_labels
from cliquewise.model.variable import Variable, plain_value


class _UnknownStateError(CliquewiseError, KeyError):
    """Also a KeyError, so that `in` and `get` work as on any mapping."""

    __str__ = CliquewiseError.__str__


class Distribution(Mapping[Any, float]):
    """Probabilities by state or, for several variables, by tuple of states. A raw number finds its bin.

    A pooled label has its own share of the pool.
    """

    def __init__(
        self, variables: Sequence[Variable], table: np.ndarray, library: str = "polars", ends: Sequence[np.ndarray] = ()
    ) -> None:
        self._variables = tuple(variables)
        self._table = table
        self._library = library
        self._ends = tuple(ends)

    @property
    def variables(self) -> tuple[str, ...]:
        """The name for each axis of the table."""
        return tuple(variable.name for variable in self._variables)

    @property
    def table(self) -> np.ndarray:
        """The probabilities as an array, with one axis for each variable."""
        return self._table.copy()

    @property
    def low(self) -> Mapping[Any, float] | None:
        """The lower end of each probability's interval, if the query asked for one."""
        return Distribution(self._variables, self._ends[0], self._library) if self._ends else None

    @property
    def high(self) -> Mapping[Any, float] | None:
        """The upper end."""
        return Distribution(self._variables, self._ends[1], self._library) if self._ends else None

    def to_frame(self) -> Any:
        """A row for each cell: its states, any `low` and `high`, and last its `probability`."""
        from cliquewise.tables.frames.results import cell_frame

        tables = dict(zip(("low", "high"), self._ends)) | {"probability": self._table}
        return cell_frame(self._variables, tables, self._library)

    def __getitem__(self, key: Any) -> float:
        labels = key if isinstance(key, tuple) else (key,)
        if len(labels) != len(self._variables):
            raise _UnknownStateError(f"Give one state for each of {self.variables}, not {key!r}.")
        try:
            states = tuple(each.index(label) for each, label in zip(self._variables, labels))
        except CliquewiseError as error:
            raise _UnknownStateError(str(error)) from None
        probability = float(self._table[states])
        for variable, label, state in zip(self._variables, labels, states):
            if state == pool_state(variable):
                [(_, share)] = pooled_labels(variable, [plain_value(label)])
                probability *= share
        return probability

    def __iter__(self) -> Iterator[Any]:
        states = [variable.states for variable in self._variables]
        return iter(states[0]) if len(states) == 1 else product(*states)

    def __len__(self) -> int:
        return self._table.size

    def __repr__(self) -> str:
        from cliquewise.export.report.bars import bar_chart

        return bar_chart(self._variables, self._table, ends=self._ends)

    def _repr_html_(self) -> str | None:
        from cliquewise.export.report.notebook import distribution_html

        return None if self._ends else distribution_html(self._variables, self._table)
