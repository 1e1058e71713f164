"""Evidence that a number or a date lies in a range."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cliquewise.data.points import state_points
from cliquewise.errors import CliquewiseError
from cliquewise.model.bins import to_point
from cliquewise.model.spelling import parse_duration, parse_moment, parse_number
from cliquewise.model.variable import Variable, plain_value

_ROUNDING = 1e-7  # of a step, by which an end may miss the grid and still be on it


@dataclass(frozen=True)
class Between:
    """A range with both ends included. None leaves an end open."""

    low: Any
    high: Any

    def __str__(self) -> str:
        return "..".join("" if end is None else str(end) for end in (self.low, self.high))

    def ends(self, variable: Variable) -> tuple[float, float]:
        """As points on the variable's line or, for ordered labels, as positions."""
        if not (variable.numeric or variable.ordered):
            raise CliquewiseError(f"{variable.name!r} has no order, so no value of it lies between two others.")
        low = -math.inf if self.low is None else _end(variable, self.low)
        high = math.inf if self.high is None else _end(variable, self.high)
        if low > high:
            raise CliquewiseError(f"The range {self} for {variable.name!r} must go from low to high.")
        return low, high

    def likelihood(self, variable: Variable, rows: float) -> np.ndarray:
        """For each state, the share of its values that lie in the range, in a model of so many rows."""
        low, high = self.ends(variable)
        bins = variable.bins
        if bins is None:
            points = state_points(variable) if variable.numeric else np.arange(len(variable.states))
            is_value = np.array([state is not None for state in variable.states])
            return np.asarray((low <= points) & (points <= high) & is_value, float)
        shares = np.zeros(len(variable.states))
        nearest = _nearest_value(low, high, bins.lows[0], bins.highs[-1], bins.grain or bins.step)
        if nearest is None:
            return shares
        shares[: len(bins)] = bins.shares_between(low, high)
        if not shares.any():  # no training value lies there, which makes the range rare and not impossible
            first, last = np.searchsorted(bins.cuts, [low, high], "right")
            shares[first : last + 1] = 1 / (rows + 1)
        return shares

    def unseen_count(self, variable: Variable) -> float | None:
        """For a range that holds no state of a counted variable, the value that stands for it, if any could."""
        if not variable.counted:
            return None
        points = state_points(variable)
        whole = all(isinstance(state, int | None) for state in variable.states)
        return _nearest_value(*self.ends(variable), np.nanmin(points), np.nanmax(points), float(whole))


def _nearest_value(low: float, high: float, least: float, most: float, step: float) -> float | None:
    """The value from `low` to `high` that is nearest to a column's own, which go from `least` to `most`.

    None if the range holds no multiple of the step, or is further from the column's values than they are wide.
    """
    if step:
        low = np.ceil(low / step - _ROUNDING) * step
        high = np.floor(high / step + _ROUNDING) * step
    width = max(most - least, step)
    if low > high or low > most + width or high < least - width:
        return None
    return float(min(max(low, least), high))


def _end(variable: Variable, value: Any) -> float:
    """One end of a range, as a point or a position."""
    if not variable.numeric:
        return variable.parse(value) if isinstance(value, str) else variable.index(value)
    kind = variable.bins.kind if variable.bins else "number"
    parsed = value
    if isinstance(value, str) and kind in ("number", "duration"):
        parsed = parse_number(value)
        if parsed is None and kind == "duration":
            parsed = parse_duration(value)
    elif isinstance(value, str):
        parsed = parse_moment(value, variable.spelling.dayfirst, variable.latest_year)
    point = to_point(plain_value(parsed), kind)
    if point is None:
        raise CliquewiseError(f"A range for {variable.name!r} needs a {kind} at each end, not {value!r}.")
    return point


def between(low: Any, high: Any) -> Between:
    """Evidence that low <= value <= high, for a number, a date or an ordered label. None leaves an end open.

    >>> model.query("vote", {"age": between(40, 60)})  # doctest: +SKIP
    """
    return Between(low, high)
