"""Settle what 1,234 and 01/02/2024 mean in a column, or say that nothing does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError
from cliquewise.model.spelling import Spelling
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.schema.lookalikes import longest_code_list
from cliquewise.tables.schema.values import Values

_SHARED_SIZE = 16
_FURTHEST_PLAN = 40  # years ahead that a date of expiry or maturity reaches
_CLEAR_BREAK = 10  # years without a date, which show where a column's range begins and ends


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
    def proves_decimal_comma(self) -> bool:
        """Whether the option is given, or some column has decimal commas that could not be lists of codes."""
        commas = (values for values in self.columns if values.decimal_evidence[0] == ",")
        return "decimal" in self.options or any(not longest_code_list(values, ~values.gaps) for values in commas)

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
            padded = values.holds(r"\.[0-9]{2}0").any() and values.holds("^[^0-9.]*[1-9][0-9]{0,2}[^0-9.]*$").any()
            grouped = padded or values.holds("^[^0-9.]*[1-9][0-9]{2}[^0-9.]*$").any()
            if trained.decimal and marks == {trained.decimal}:
                return trained.decimal
            if not grouped and (marks == {"."} or (trained.decimal != "," and "," not in marks)):
                return "."
            if marks == {","} and grouped:
                return ","
        elif len(marks) == 1:
            return next(iter(marks))
        raise CliquewiseError(
            f"In column {name!r}, the mark in {doubtful!r} could set off decimals or thousands. "
            "Name the decimal mark with --decimal . or --decimal , (decimal= in Python)."
        )

    def latest_year(self, name: str, values: Values) -> int | None:
        """The latest year that two digits stand for, or None where no year is so short."""
        if not values.short_years:
            return None
        if given := cast(dict[str, Any], self.options).get("latest_year"):
            return int(given)
        # Two digits lie on a circle, and the longest stretch without a date is where the column's range is not.
        years = np.array(values.short_years)
        breaks = np.diff(years, append=years[0] + 100)
        next_year = date.today().year + 1
        last = next_year + _FURTHEST_PLAN - (next_year + _FURTHEST_PLAN - int(years[breaks.argmax()])) % 100
        first = last - 100 + int(breaks.max())
        if breaks.max() < _CLEAR_BREAK:  # only dates of birth fill most of a century
            return next_year - 1
        if last <= next_year or (first < 2000 and breaks.max() >= 50):
            return last + int(breaks.max()) // 2
        raise CliquewiseError(
            f"In column {name!r}, the year {last % 100:02} could be {last - 100} or {last}. Pass --latest-year "
            f"{next_year if first < 2000 else 1999} for the one, or --latest-year {last} for the other "
            "(latest_year= in Python)."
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
