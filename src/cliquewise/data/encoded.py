"""A table as the learners see it: one small integer for each cell."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cliquewise.data.design import Design
from cliquewise.data.points import Points, RankPoints, RawPoints
from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable


@dataclass(frozen=True)
class EncodedTable:
    variables: tuple[Variable, ...]
    codes: np.ndarray  # C-ordered (variables, rows), of `code_type`; a gap is the type's largest value
    weights: np.ndarray | None  # float64, finite, not negative and not all zero
    columns: tuple[ColumnReport, ...] = ()
    library: str = "polars"  # the library of the frame that it came in: "pandas", "polars" or "pyarrow"
    raw_points: Mapping[int, RawPoints] = field(default_factory=dict)  # by position, where codes lose the numbers
    design: Design | None = None  # of a survey, whose weights have no scale

    @property
    def cards(self) -> tuple[int, ...]:
        return tuple(len(variable.states) for variable in self.variables)

    @property
    def rows(self) -> int:
        return int(self.codes.shape[1])

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(self.rows) if self.weights is None else self.weights

    @cached_property
    def points(self) -> Points:
        return Points(self.variables, self.codes, self.raw_points)

    @property
    def has_only_ranks(self) -> bool:
        """Whether its numbers are known only by their levels of rank."""
        return any(isinstance(raw, RankPoints) for raw in self.raw_points.values())

    def take(self, rows: np.ndarray) -> "EncodedTable":
        """The rows at these positions, which may repeat, or where this mask is true."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(
            self,
            codes=self.codes.take(rows, axis=1),
            weights=None if self.weights is None else self.weights.take(rows),
            raw_points={position: raw.take(rows) for position, raw in self.raw_points.items()},
            design=self.design and self.design.take(rows),
        )

    def followed_by(self, other: "EncodedTable") -> "EncodedTable":
        """These rows, and then those of a table with the same variables."""
        parts = (self, other)
        weights = [part.row_weights for part in parts]
        return replace(
            self,
            codes=np.hstack([part.codes for part in parts]),
            weights=None if self.weights is None and other.weights is None else np.concatenate(weights),
            raw_points={at: RawPoints(np.concatenate([part.points[at] for part in parts])) for at in self.raw_points},
            design=None,
        )


def code_type(most_states: int) -> type[np.unsignedinteger]:
    return np.uint8 if most_states <= 255 else np.uint16


def gap_code(codes: np.ndarray) -> int:
    return int(np.iinfo(codes.dtype).max)


def signed_codes(codes: np.ndarray) -> np.ndarray:
    """The codes as int32, with -1 for a gap."""
    return np.where(codes == gap_code(codes), np.int32(-1), codes)
