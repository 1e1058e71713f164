"""The caller's rules over a row, in SQL. One of the form `column = expression` defines its column."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, not_found
from cliquewise.model.bins import DAY, point_text, to_point
from cliquewise.model.spelling import parse_moment
from cliquewise.runtime.text import unused_name
from cliquewise.synthesis.columns import LABEL, MOMENTS, Cells, Column, moments_of_digits
from cliquewise.synthesis.regularities.plan import Condition, Plan
from cliquewise.synthesis.regularities.sums import derive_formula
from cliquewise.tables.schema.values import Values

_DEFINITION = re.compile(r'\s*(?:"([^"]+)"|(\w+))\s*==?(.+)', re.DOTALL)
_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
_SUBQUERY = re.compile(r"(?i)\bselect\b|\(\s*(?:from|with)\b|--|/\*")  # a comment could hide one
_FILE_READER = re.compile(r"""(?i)\bread_\w+["`]?\s*\(""")
_MOMENT = re.compile(r"(?i)(?:\b(?:date|timestamp)\s*)?'([0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:.]+)?)'")
_NEEDS_TYPES = re.compile(r"(?i)\b(?:interval|time)\s*'|\bcast\s*\(|::")
_FLOAT_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Expression:
    """SQL over some of the table's columns."""

    rule: str  # as the caller wrote it
    parsed: pl.Expr
    inputs: Mapping[str, Column]
    in_days: bool  # dates and durations are numbers of days, so that they add to and compare with numbers

    def _series(self, column: Column, values: np.ndarray) -> pl.Series:
        if self.in_days and column.kind not in (LABEL, "number"):
            return pl.Series(values / DAY, nan_to_null=True)
        return column.series(values)

    def evaluate(self, cells: Sequence[np.ndarray]) -> pl.Series:
        """From the values of each of the inputs."""
        frame = pl.DataFrame({name: self._series(self.inputs[name], each) for name, each in zip(self.inputs, cells)})
        try:
            return frame.with_columns(self.parsed.alias(""))[""]
        except pl.exceptions.PolarsError as error:
            reason = str(error).splitlines()[0]
            raise CliquewiseError(f"The rule {self.rule!r} cannot be worked out: {reason}") from None

    def on(self, cells: Cells) -> pl.Series:
        return self.evaluate([cells[column] for column in self.inputs.values()])

    def points(self, target: Column, *cells: np.ndarray) -> np.ndarray:
        """Its values on the target's line."""
        values = self.evaluate(cells)
        if values.dtype.is_temporal():
            seconds = Values("", values, None).moments()[1]
            return seconds / DAY if target.kind == "number" else seconds
        numbers = values.cast(pl.Float64, strict=False).to_numpy()
        return numbers if target.kind == "number" else numbers * DAY


@dataclass(frozen=True, eq=False)
class Constraint:
    expression: Expression
    target: Column | None = None  # that the expression gives; without one, it is true or false

    @property
    def slack(self) -> float:
        """A definition holds to within the rounding of its column."""
        assert self.target is not None
        return 0.5001 * self.target.grain + _FLOAT_SLACK * float(np.ptp(self.target.distinct))

    def formula(self, *cells: np.ndarray) -> np.ndarray:
        assert self.target is not None
        return self.expression.points(self.target, *cells)

    def broken(self, cells: Cells) -> np.ndarray:
        """As in SQL, a rule that meets a gap is not broken."""
        if self.target is None:
            return ~self.expression.on(cells).fill_null(True).to_numpy()
        values = self.formula(*(cells[column] for column in self.expression.inputs.values()))
        return np.asarray(np.abs(cells[self.target] - values) > self.slack)


def _parsed(sql: str, rule: str, columns: Mapping[str, Column], in_days: bool) -> Expression:
    try:
        parsed = pl.sql_expr(sql)
    except pl.exceptions.PolarsError as error:
        example = "such as 'departure >= arrival'"
        raise CliquewiseError(f"The rule {rule!r} is no SQL expression, {example}: {error}") from None
    names = parsed.meta.root_names()
    for name in names:
        if name not in columns:
            raise not_found(f"The rule {rule!r} names no column that is synthesised:", name, columns)
    return Expression(rule, parsed, {name: columns[name] for name in names}, in_days)


def _as_days(match: re.Match[str]) -> str:
    point = to_point(parse_moment(match[1], None), "datetime")
    return match[0] if point is None else f"({point / DAY!r})"


def _as_moment(column: Column, match: re.Match[str]) -> str:
    """A number that spells a moment as the column's do, in quotes."""
    if not match[0].isdigit():
        return match[0]
    [point] = moments_of_digits(np.array([float(match[0])]), column.as_digits).tolist()
    return match[0] if np.isnan(point) else f"'{point_text(point, column.kind)}'"


def _expression(sql: str, rule: str, columns: Mapping[str, Column], real: Cells) -> Expression:
    """With dates as days if it can be worked out so, and otherwise with dates as dates."""
    plain = _parsed(sql, rule, columns, False)
    if all(column.kind in (LABEL, "number") for column in plain.inputs.values()):
        return plain
    for column in plain.inputs.values():
        if column.as_digits:
            sql = re.sub(rf"{_QUOTED}|\b[0-9]{{6,14}}\b", partial(_as_moment, column), sql)
    if not _NEEDS_TYPES.search(sql):
        in_days = _parsed(_MOMENT.sub(_as_days, sql), rule, columns, True)
        try:
            in_days.on(real)
        except CliquewiseError:
            pass  # it calls a function of dates
        else:
            return in_days
    if any(column.kind in MOMENTS for column in plain.inputs.values()):
        sql = _MOMENT.sub(lambda match: f"{'TIMESTAMP' if ':' in match[1] else 'DATE'} '{match[1]}'", sql)
    return _parsed(sql, rule, columns, False)


def read_rule(rule: Any, table: Sequence[Column]) -> Constraint:
    """The constraint that a rule puts on these columns. Whether their rows meet it is not checked."""
    if not isinstance(rule, str):
        raise CliquewiseError(f"A rule is text, such as 'departure >= arrival', not {rule!r:.60}.")
    if _SUBQUERY.search(re.sub(_QUOTED, "''", rule)) or _FILE_READER.search(rule):
        raise CliquewiseError(f"The rule {rule!r} has a query or a comment in it. A rule sees one row of the table.")
    sql = rule
    columns = {column.name: column for column in table}
    for name in [name for name in columns if name == "*" or name.startswith("^")]:  # polars would take it for a pattern
        alias = unused_name(f" {name}", columns)
        columns[alias] = columns.pop(name)
        sql = sql.replace(f'"{name}"', f'"{alias}"')
    real = {column: column.values for column in table}
    match = _DEFINITION.fullmatch(sql)
    target = columns.get(match[1] or match[2]) if match else None
    if match and target is not None and target.is_quantity and _is_definition(sql, match):
        right = _expression(match[3], rule, columns, real)
        if right.inputs and target not in right.inputs.values():
            return Constraint(right, target)
    expression = _expression(sql, rule, columns, real)
    if not expression.inputs or expression.on(real).dtype != pl.Boolean:
        raise CliquewiseError(f"The rule {rule!r} must name a column, and be true or false for each row.")
    return Constraint(expression)


def _is_definition(sql: str, match: re.Match[str]) -> bool:
    """In "a = 1 OR b > 2" the rest is no value for a, and the whole is a condition."""
    if not re.search(r"(?i)\b(and|or)\b", match[3]):
        return True
    try:
        return bool(pl.sql_expr(f'"{match[1] or match[2]}" = ({match[3]})').meta.eq(pl.sql_expr(sql)))
    except pl.exceptions.PolarsError:
        return False


def apply_rules(plan: Plan, rules: str | Iterable[str]) -> None:
    """Each becomes a condition, and a definition also a derivation where it can."""
    table = list(plan.columns)
    for rule in [rules] if isinstance(rules, str) else rules:
        constraint = read_rule(rule, table)
        broken = constraint.broken({column: column.values for column in table})
        if broken.any():
            raise CliquewiseError(
                f"{broken.sum():,} of the {broken.size:,} real rows break the rule {rule!r}. Mend them, or the rule."
            )
        plan.require(Condition(f"the rule {rule!r}", constraint.broken))
        inputs = list(constraint.expression.inputs.values())
        if constraint.target is not None and plan.can_derive(constraint.target, inputs):
            derive_formula(plan, constraint.target, inputs, constraint.formula, constraint.slack, "")
