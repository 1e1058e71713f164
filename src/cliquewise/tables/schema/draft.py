"""One column on its way to a decision."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cliquewise.tables.column import Tally
from cliquewise.tables.limits import FEW_VALUES, IDENTIFIER_ROWS
from cliquewise.tables.options import TableOptions
from cliquewise.tables.schema.values import Values

IDENTIFIER = "identifiers or free text"

_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|key|uuid)|^(?:index|row|unnamed: 0|__index_level_\d+__))$|[a-z]I[dD]$"
)


@dataclass
class Draft:
    tally: Tally
    values: Values
    options: TableOptions
    exact: bool  # the counts are probabilities, so no value is rare or unique
    present: np.ndarray
    wanted: str | None
    order: str | tuple[str, ...] | None  # "ordered", or the labels from low to high
    kind: str = "empty"
    treatments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: str = ""

    @property
    def name(self) -> str:
        return self.tally.name

    @property
    def may_leave_out(self) -> bool:
        named = (for_column(self.options.get(option), self.name) for option in ("types", "bins"))
        return self.wanted is None and not any(named)

    def is_identifier(self, distinct: int, rows: float, span: float | None = None) -> bool:
        """Whether text, or whole numbers that spread over `span`, name the rows and so say nothing about them."""
        if not self.may_leave_out:
            return False
        unique = distinct >= rows * (1 - 1e-9) and distinct > 2
        if unique and _IDENTIFIER_NAME.search(self.name):
            return True
        if self.exact:  # a row is a cell of the distribution, and a short one may well have a row for each state
            return unique and span is None and distinct > 100
        if span is None or _IDENTIFIER_NAME.search(self.name):
            all_new = unique and distinct >= IDENTIFIER_ROWS and not self.tally.declared
            return all_new or distinct > max(FEW_VALUES, rows / 2)
        # Measurements this densely spread would have repeated about this often.
        chance_repeats = distinct * distinct / (2 * span)
        return unique and distinct >= IDENTIFIER_ROWS and (span == distinct or chance_repeats >= 10)


def for_column(option: Any, name: str) -> Any:
    return option.get(name) if isinstance(option, Mapping) else None
