"""What the calendar does to dates: their parts, their days of the week, and their hours."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import chdtrc

from cliquewise.model.bins import DAY
from cliquewise.model.rarity import on_grid
from cliquewise.synthesis.columns import LABEL, MOMENTS, Cells, Column, are_written_as, moments_of_digits
from cliquewise.synthesis.regularities.lookups import find_lookups
from cliquewise.synthesis.regularities.plan import Condition, Derivation, Plan

_HOUR = 3600
_FEWEST_DAYS = 28  # different ones, for a rhythm to be more than the shape of the column
_RHYTHM_LEVEL = 1e-4
_MONTH_DIGITS = "%Y%m"


def _whole(unit: str, points: np.ndarray) -> np.ndarray:
    """The start of each point's year, month or day, in that unit."""
    return np.floor(np.nan_to_num(points)).astype("datetime64[s]").astype(f"datetime64[{unit}]")


def _month(points: np.ndarray) -> np.ndarray:
    return _whole("M", points).astype(np.int64) % 12 + 1


def _weekday(points: np.ndarray) -> np.ndarray:
    return np.asarray((points // DAY + 3) % 7)  # 0 is Monday


_PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "day": lambda points: points // DAY * DAY,
    "day of the month": lambda points: (_whole("D", points) - _whole("M", points)).astype(np.int64) + 1,
    "hour": lambda points: points % DAY // _HOUR,
    "month": _month,
    "weekday": _weekday,
    "year": lambda points: _whole("Y", points).astype(np.int64) + 1970,
    "month and year": lambda points: _whole("M", points).astype("datetime64[s]").astype(np.int64),
}
_CYCLES = {"weekday": 7, "hour": 24, "day of the month": 28}  # how many values each has, at the least


def _part(name: str, points: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(points), np.nan, _PARTS[name](points))


def _moments(columns: list[Column]) -> list[Column]:
    return [column for column in columns if column.kind in MOMENTS and column.is_quantity]


def find_parts(plan: Plan) -> set[Column]:
    """Derive the columns that are, or follow from, a part of a date. Returns the dates whose weekday is among them."""
    weekly = set()
    for moment in sorted(_moments(plan.columns), key=lambda each: -each.distinct.size):
        for name in _PARTS:
            part = Column(f"the {name} of {moment.name}", _part(name, moment.values))
            if not 1 < part.distinct.size < moment.distinct.size:
                continue
            plan.derivations[part] = Derivation(part, [moment], partial(_part, name))
            before = len(plan.derivations)
            for column in plan.free:
                if np.array_equal(column.values, part.values, equal_nan=True) and plan.can_derive(column, [moment]):
                    plan.derive(Derivation(column, [part], np.copy), f"{column.name} is {part.name}")
            if name in ("weekday", "month", "hour"):
                find_lookups(plan, [part])
            if len(plan.derivations) == before:
                del plan.derivations[part]
            elif name == "weekday":
                weekly.add(moment)
    return weekly


def _is_uneven(plan: Plan, values: np.ndarray, count: int) -> bool:
    known = ~np.isnan(values)
    seen = np.bincount(values[known].astype(np.int64), plan.subjects.shares[known], count)
    return bool(chdtrc(count - 1, ((seen - seen.mean()) ** 2).sum() / seen.mean()) < _RHYTHM_LEVEL)


def find_rhythms(plan: Plan, columns: list[Column], weekly: set[Column]) -> None:
    """Draw the hour and the weekday as columns of their own where they matter, and keep to those that occur."""
    for moment in _moments(columns):
        days = _part("day", moment.values)
        if np.unique(days).size < _FEWEST_DAYS:
            continue
        for name, count in _CYCLES.items():
            _require_those_seen(plan, moment, name, count)
        if not plan.can_derive(moment, []):
            continue
        date = moment
        if (moment.distinct % DAY).any() and _is_uneven(plan, _part("hour", moment.values), 24):
            date = Column(f"the day of {moment.name}", days, "date")
            clock = Column(f"the time of {moment.name}", on_grid(moment.values - days, moment.grain), "duration")
            plan.derive(Derivation(moment, [date, clock], np.add))
        weekdays = _part("weekday", date.values)
        any_day = np.unique(_part("day of the month", date.values)).size >= _FEWEST_DAYS
        if any_day and (moment in weekly or _is_uneven(plan, weekdays, 7)):
            week = Column(f"the week of {moment.name}", date.values, date.kind)
            weekday = Column(f"the day of the week of {moment.name}", weekdays, LABEL)
            plan.derive(Derivation(date, [week, weekday], _on_weekday))


def _on_weekday(points: np.ndarray, weekdays: np.ndarray) -> np.ndarray:
    """The nearest days that are those weekdays."""
    return np.asarray(points + ((weekdays - _weekday(points) + 3) % 7 - 3) * DAY)


def _require_those_seen(plan: Plan, moment: Column, name: str, count: int) -> None:
    seen = np.unique(_part(name, moment.distinct))
    if name == "hour" and not (moment.distinct % DAY).any():
        return
    if moment.distinct.size * (1 - seen.size / count) > 2 * plan.needed:
        phrase = f"{moment.name} keeps to {seen.size} values of the {name}"
        plan.require(Condition(f"the {name} of {moment.name}", partial(_unseen, moment, name, seen)), phrase)


def _unseen(moment: Column, name: str, seen: np.ndarray, cells: Cells) -> np.ndarray:
    return np.asarray(~np.isnan(cells[moment]) & ~np.isin(_part(name, cells[moment]), seen))


def find_months(plan: Plan, columns: list[Column]) -> None:
    """Keep numbers such as 202101 to the months that exist. They stay numbers, since months have no steady length."""
    for column in columns:
        if column.kind == "number" and not column.is_discrete and are_written_as(column, _MONTH_DIGITS):
            condition = Condition(f"the months of {column.name}", partial(_is_no_month, column))
            plan.require(condition, f"{column.name} is a month")


def _is_no_month(column: Column, cells: Cells) -> np.ndarray:
    return np.asarray(~np.isnan(cells[column]) & np.isnan(moments_of_digits(cells[column], _MONTH_DIGITS)))
