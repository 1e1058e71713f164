"""The numbers behind a table's codes. A date, a time or a duration is its seconds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquewise.model.variable import Variable


@dataclass(frozen=True, eq=False)
class RawPoints:
    """A column as the reader left it, so that keeping it copies nothing."""

    values: np.ndarray  # float64, with NaN for a gap
    index: np.ndarray | None = None  # each row's position in `values`; None where they are the rows

    def by_row(self) -> np.ndarray:
        return self.values if self.index is None else self.values.take(self.index)

    def take(self, rows: np.ndarray) -> "RawPoints":
        return type(self)(self.values, rows if self.index is None else self.index.take(rows))


class RankPoints(RawPoints):
    """A column whose own values were not kept: each row has a value that stands for its level of rank."""


def state_points(variable: Variable) -> np.ndarray:
    """The number that stands for each state of a numeric variable: its label or its bin's median. NaN for gaps."""
    known = variable.states if variable.bins is None else variable.bins.medians
    return np.array([*known, None][: len(variable.states)], float)


class Points(Mapping[int, np.ndarray]):
    """By a numeric variable's position, its value in each row. Each look-up works the column out anew.

    Without raw points, as in rows drawn from a model, a row has its state's number. A table of nothing but two-state
    labels has no points: its codes say all.
    """

    def __init__(self, variables: Sequence[Variable], codes: np.ndarray, raw: Mapping[int, RawPoints]) -> None:
        self._variables, self._codes, self._raw = variables, codes, raw

    @cached_property
    def _positions(self) -> dict[int, None]:
        if all(len(variable.states) <= 2 and variable.bins is None for variable in self._variables):
            return {}
        return dict.fromkeys(position for position, variable in enumerate(self._variables) if variable.numeric)

    def __getitem__(self, position: int) -> np.ndarray:
        if position not in self._positions:
            raise KeyError(position)
        if position in self._raw:
            return self._raw[position].by_row()
        return np.append(state_points(self._variables[position]), np.nan).take(self._codes[position], mode="clip")

    def __contains__(self, position: object) -> bool:
        return position in self._positions

    def __iter__(self) -> Iterator[int]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)
