"""A table as the learners see it: one small integer for each cell."""

from dataclasses import dataclass

import numpy as np

from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable


@dataclass(frozen=True)
class EncodedTable:
    variables: tuple[Variable, ...]
    codes: np.ndarray  # C-ordered (variables, rows), of `code_type`; a gap is the type's largest value
    weights: np.ndarray | None  # float64, finite, not negative and not all zero
    columns: tuple[ColumnReport, ...] = ()
    library: str = "polars"  # the library of the frame that it came in: "pandas", "polars" or "pyarrow"

    @property
    def cards(self) -> tuple[int, ...]:
        return tuple(len(variable.states) for variable in self.variables)

    @property
    def rows(self) -> int:
        return int(self.codes.shape[1])


def code_type(most_states: int) -> type[np.unsignedinteger]:
    return np.uint8 if most_states <= 255 else np.uint16


def gap_code(codes: np.ndarray) -> int:
    return int(np.iinfo(codes.dtype).max)
