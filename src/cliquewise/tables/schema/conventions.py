"""Settle what 1,234 and 01/02/2024 mean in a column, or say that nothing does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from cliquewise.errors import CliquewiseError
from cliquewise.model.spelling import Spelling
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.schema.values import Values

_SHARED_SIZE = 16


@dataclass
class Conventions:
    """An option decides first, then the column's own cells, then the other columns, and last the training table."""

    options: ReadOptions
    columns: list[Values] = field(default_factory=list)
    _shared: dict[object, Values] = field(default_factory=dict)

    def add(self, name: str, raw: pl.Series, na: Sequence[str] | None, declared: bool) -> Values:
        """Add every column before asking about any. The columns of a wide table mostly share one reading."""
        key: object = len(self.columns)
        if len(raw) <= _SHARED_SIZE and not raw.dtype.is_nested():
            key = (raw.dtype, tuple(raw.to_list()), na, declared)
        if key not in self._shared:
            self._shared[key] = Values(name, raw, na, declared)
            self.columns.append(self._shared[key])
        return self._shared[key]

    @cached_property
    def _table_marks(self) -> set[str]:
        return {mark for values in self.columns if (mark := values.decimal_evidence[0])}

    @cached_property
    def _table_orders(self) -> set[bool]:
        return {not place for values in self.columns for place in (0, 1) if values.day_evidence[place]}

    def decimal(self, name: str, values: Values, trained: Spelling = Spelling()) -> str | None:  # noqa: B008
        """The decimal mark, or None where no cell has one."""
        if "decimal" in self.options:
            return self.options["decimal"]
        proven, doubtful = values.decimal_evidence
        if doubtful is None:
            return proven
        marks = self._table_marks or ({trained.decimal} if trained.decimal else set())
        if not values.holds(",").any():
            # 1.234 is a fraction unless something speaks against it. Whoever writes 1.200 would also write 31.000.
            grouped = values.holds(r"\.[0-9]{2}0").any() and values.holds("^-?[1-9][0-9]{0,2}$").any()
            if marks == {"."} or (trained.decimal != "," and "," not in marks and not grouped):
                return "."
            if marks == {","} and (grouped or trained.decimal == ","):
                return ","
        elif len(marks) == 1:
            return next(iter(marks))
        raise CliquewiseError(
            f"In column {name!r}, the mark in {doubtful!r} could set off decimals or thousands. "
            "Name the decimal mark with --decimal . or --decimal , (decimal= in Python)."
        )

    def dayfirst(self, name: str, values: Values, trained: Spelling = Spelling()) -> bool | None:  # noqa: B008
        """Whether the day comes first, or None where it makes no difference."""
        day_first, month_first, doubtful = values.day_evidence
        advice = "--dayfirst or --no-dayfirst (dayfirst=True or False in Python)"
        if "dayfirst" in self.options:
            given = self.options["dayfirst"]
            against, agreeing = (month_first, day_first) if given else (day_first, month_first)
            if against and not agreeing:
                raise CliquewiseError(f"Column {name!r} has the date {against!r}, which dayfirst={given} cannot read.")
            return given
        if day_first and month_first:
            raise CliquewiseError(
                f"Column {name!r} has dates in both orders, {day_first!r} and {month_first!r}. "
                f"Mend them, or pass {advice} to treat the others as gaps."
            )
        if day_first or month_first or not doubtful:
            return True if day_first else False if month_first else None
        if len(self._table_orders) == 1:
            return next(iter(self._table_orders))
        if trained.dayfirst is not None:
            return trained.dayfirst
        raise CliquewiseError(f"In column {name!r}, day and month cannot be told apart ({doubtful!r}). Pass {advice}.")
