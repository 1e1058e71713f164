"""Evidence that a number or a date lies in a range."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cliquewise.data.points import state_points
from cliquewise.errors import CliquewiseError
from cliquewise.model.bins import to_point
from cliquewise.model.spelling import parse_moment, parse_number
from cliquewise.model.variable import Variable, plain_value


@dataclass(frozen=True)
class Between:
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

    def likelihood(self, variable: Variable) -> np.ndarray:
        """For each state, the share of its values that lie in the range."""
        (low, high), bins, shares = self.ends(variable), variable.bins, np.zeros(len(variable.states))
        if bins is None:
            points = state_points(variable) if variable.numeric else np.arange(shares.size)
            return np.asarray(
                (low <= points) & (points <= high) & [state is not None for state in variable.states], float
            )
        shares[: len(bins)] = bins.shares_between(low, high)
        if not shares.any():  # no training value lies there, so the range counts as the bins that it touches
            first, last = np.searchsorted(bins.cuts, [low, high], "right")
            shares[first : last + 1] = 1
        return shares


def _end(variable: Variable, value: Any) -> float:
    if not variable.numeric:
        return variable.parse(value) if isinstance(value, str) else variable.index(value)
    kind, read = variable.bins.kind if variable.bins else "number", value
    if isinstance(value, str):
        read = (
            parse_number(value) if kind in ("number", "duration") else parse_moment(value, variable.spelling.dayfirst)
        )
    if (point := to_point(plain_value(read), kind)) is None:
        raise CliquewiseError(f"A range for {variable.name!r} needs a {kind} at each end, not {value!r}.")
    return point


def between(low: Any, high: Any) -> Between:
    """Evidence that low <= value <= high, for a number, a date or an ordered label. None leaves an end open.

    >>> model.query("vote", {"age": between(40, 60)})  # doctest: +SKIP
    """
    return Between(low, high)
