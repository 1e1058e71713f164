"""One column on its way to a decision."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cliquewise.tables.column import Tally
from cliquewise.tables.options import TableOptions
from cliquewise.tables.schema.identifiers import IDENTIFIER, is_identifier
from cliquewise.tables.schema.values import Values


@dataclass
class Draft:
    tally: Tally
    values: Values
    options: TableOptions
    exact: bool  # the counts are probabilities, so no value is rare or unique
    occurs: np.ndarray  # for each value, whether it counts though it may have no weight
    wanted: str | None
    order: str | tuple[str, ...] | None  # "ordered", or the labels from low to high
    na: tuple[str, ...] | None  # the marks of its gaps; None for the usual ones
    are_codes: bool = False  # the rows show that the order of its whole numbers means nothing
    kind: str = "empty"
    treatments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: str = ""

    @property
    def name(self) -> str:
        return self.tally.name

    @property
    def present(self) -> np.ndarray:
        """Which values count, and are not gaps."""
        return np.asarray(self.occurs & ~self.values.gaps)

    def set_gap_marks(self, na: tuple[str, ...]) -> None:
        self.na = na
        self.values = Values(self.name, self.tally.values, na)

    @property
    def may_leave_out(self) -> bool:
        named = (for_column(self.options.get(option), self.name) for option in ("types", "bins"))
        return self.wanted is None and not any(named)

    @property
    def may_be_codes(self) -> bool:
        """Whether nobody has said that its numbers are quantities, or have an order."""
        said = self.order or self.tally.ordered or for_column(self.options.get("bins"), self.name)
        return self.wanted in (None, "label") and not (said or self.exact)

    @property
    def rows(self) -> np.ndarray:
        """How many have each value. A row that a survey gives much weight is still one row."""
        return self.tally.counts if self.tally.rows is None else self.tally.rows

    def leave_out_identifier(self, rows: np.ndarray, numbers: np.ndarray | None = None) -> bool:
        """Return whether the column was left out. The arguments are those of `is_identifier`."""
        if self.may_leave_out and is_identifier(
            self.name, rows, numbers, declared=self.tally.declared, exact=self.exact
        ):
            self.left_out = IDENTIFIER
        return bool(self.left_out)


def for_column(option: Any, name: str) -> Any:
    return option.get(name) if isinstance(option, Mapping) else None
