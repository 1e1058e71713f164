"""Rules over a row, in SQL. One of the form `column = expression` defines its column; any other is a condition."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, not_found
from cliquewise.model.bins import Bins

_DEFINITION = re.compile(r'\s*(?:"([^"]+)"|(\w+))\s*==?(.+)', re.DOTALL)


def _evaluated(expression: pl.Expr, rows: pl.DataFrame, text: str) -> pl.Series:
    try:
        return rows.with_columns(expression.alias(""))[""]
    except pl.exceptions.PolarsError as error:
        raise CliquewiseError(f"The rule {text!r} cannot be worked out: {str(error).splitlines()[0]}") from None


@dataclass(frozen=True, eq=False)
class Rule:
    text: str
    expression: pl.Expr
    column: str | None = None  # that the expression defines
    bins: Bins | None = None  # of that column, whose step a definition is rounded to

    def values(self, rows: pl.DataFrame) -> pl.Series:
        values = _evaluated(self.expression, rows, self.text)
        if self.bins is not None and values.dtype.is_numeric():
            values = pl.Series(self.bins.rounded(values.cast(pl.Float64).to_numpy()), nan_to_null=True)
        return values

    def broken(self, rows: pl.DataFrame) -> np.ndarray:
        """As in SQL, a rule that meets a gap is not broken."""
        if self.column is None:
            return ~self.values(rows).fill_null(True).to_numpy()
        own, values = rows[self.column], _evaluated(self.expression, rows, self.text)
        if not (own.dtype.is_numeric() and values.dtype.is_numeric()):
            return (own.cast(pl.String) != values.cast(pl.String)).fill_null(False).to_numpy()
        slack = 0.5001 * (self.bins.grain or self.bins.step) if self.bins else 0.0
        return ((own - values).abs() > slack + 1e-9 * own.abs()).fill_null(False).to_numpy()


def _expression(source: str, text: str, rows: pl.DataFrame) -> pl.Expr:
    try:
        expression = pl.sql_expr(source)
    except pl.exceptions.PolarsError as error:
        raise CliquewiseError(
            f"The rule {text!r} is no SQL expression, such as 'departure >= arrival': {error}"
        ) from None
    for name in expression.meta.root_names():
        if name not in rows.columns:
            raise not_found(f"The rule {text!r} names no column that is synthesised:", name, rows.columns)
    return expression


def _rule(text: Any, real: pl.DataFrame, bins: Mapping[str, Bins | None]) -> Rule:
    if not isinstance(text, str):
        raise CliquewiseError(f"A rule is text, such as 'departure >= arrival', not {text!r:.60}.")
    readings = [Rule(text, _expression(text, text, real))]
    if readings[0].values(real).dtype != pl.Boolean:
        raise CliquewiseError(f"The rule {text!r} must be true or false for each row.")
    if (match := _DEFINITION.fullmatch(text)) and (name := match[1] or match[2]) in real.columns:
        right = _expression(match[3], text, real)
        # In "a = 1 OR b > 2" the rest is no value for a, and the whole is a condition.
        whole = not re.search(r"(?i)\b(and|or)\b", match[3]) or pl.sql_expr(f'"{name}" = ({match[3]})').meta.eq(
            readings[0].expression
        )
        if whole and right.meta.root_names() and name not in right.meta.root_names():
            readings.insert(0, Rule(text, right, name, bins[name]))
    if broken := int(readings[0].broken(real).sum()):
        raise CliquewiseError(
            f"{broken:,} of the {real.height:,} real rows break the rule {text!r}. Mend them, or the rule."
        )
    return readings[0]


def read_rules(texts: str | Iterable[str], real: pl.DataFrame, bins: Mapping[str, Bins | None]) -> list[Rule]:
    """Each definition comes after those of the columns that it uses."""
    waiting, rules = [_rule(text, real, bins) for text in ([texts] if isinstance(texts, str) else texts)], list[Rule]()
    while waiting:
        undefined = {rule.column for rule in waiting}
        rules.append(
            next((rule for rule in waiting if undefined.isdisjoint(rule.expression.meta.root_names())), waiting[0])
        )
        waiting.remove(rules[-1])
    return rules
