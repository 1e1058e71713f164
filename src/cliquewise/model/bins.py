"""The intervals that a column of numbers or dates is cut into.

Every kind of value is a point on one line of floats: a date, a time or a duration is its seconds.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from cliquewise.model.rarity import on_grid

KINDS = ("number", "date", "datetime", "time", "duration")
DAY = 86_400.0
YEAR = 365.2425 * DAY
_EPOCH = datetime(1970, 1, 1)
_ROUNDING = 1e-7  # of a step, by which a point may miss the grid and still be on it


@dataclass(frozen=True)
class Profile:
    """The training values of one bin: their quantile function, as a line through some of its points."""

    values: tuple[float, ...]  # never falling. One that is listed twice is shared by many rows
    shares: tuple[float, ...]  # of the bin's rows, rising from 0 to 1
    mean: float


@dataclass(frozen=True)
class Bins:
    """Bin i holds the points from cuts[i - 1] up to, but without, cuts[i]. The two outer bins have no end."""

    kind: str
    cuts: tuple[float, ...]
    lows: tuple[float, ...]  # the range that draws come from: the finite training values of each bin
    highs: tuple[float, ...]
    medians: tuple[float, ...]
    step: float  # every training value was a multiple of this: 1 for whole numbers, DAY for dates, else 0
    profiles: tuple["Profile", ...] = field(default=(), compare=False)  # for each bin; format version 1 has none
    grain: float = field(default=0.0, compare=False)  # the column's own step, such as 0.01 or 500, if it has one
    # The cuts that cells such as <0.3 and 90+ name, at the bottom and at the top. Any other bins must keep them.
    limits: tuple[float | None, float | None] = field(default=(None, None), compare=False)
    zone: str = field(default="", compare=False)  # the time zone that the moments came in; points count in UTC

    def __len__(self) -> int:
        return len(self.cuts) + 1

    @property
    def whole(self) -> bool:
        return self.step >= 1

    @cached_property
    def outlines(self) -> tuple[Profile, ...]:
        """Where no profile was kept, values are taken to be spread evenly over their bin."""
        ends = zip(self.lows, self.highs, self.medians)
        return self.profiles or tuple(Profile((low, high), (0.0, 1.0), median) for low, high, median in ends)

    @property
    def span(self) -> str:
        return f"{point_text(self.lows[0], self.kind)} to {point_text(self.highs[-1], self.kind)}"

    def is_beyond_limit(self, state: int) -> bool:
        """Whether a bin is that of the cells below a limit, or above one."""
        lower, upper = self.limits
        return (state == 0 and lower is not None) or (state == len(self.cuts) and upper is not None)

    def far_outside(self, points: Any) -> Any:
        """Whether each point is further from the training range than that is wide."""
        low, high = self.lows[0], self.highs[-1]
        return (points < low - (high - low)) | (points > high + (high - low))

    def rounded(self, points: np.ndarray) -> np.ndarray:
        """To the column's own step."""
        return on_grid(points, self.grain or self.step)

    def beyond(self, point: float, direction: int) -> float:
        """The next value that the column could have, upward for 1 and downward for -1."""
        step = self.grain or self.step
        if not step:
            return math.nextafter(point, direction * math.inf)
        steps = math.floor(direction * point / step + _ROUNDING) + 1
        return float(self.rounded(np.array(direction * steps * step)))

    def quantiles(self, state: int, shares: np.ndarray) -> np.ndarray:
        profile = self.outlines[state]
        return np.interp(shares, profile.shares, profile.values)

    def below(self, state: int, points: Any, inclusive: bool) -> np.ndarray:
        """The share of a bin's values that lie below each point, or at it too."""
        profile, grain = self.outlines[state], self.grain or self.step
        points = np.asarray(points, float)
        if grain:  # a value on a grid stands for all that round to it
            on_grid = np.floor(points / grain + 1e-7) if inclusive else np.ceil(points / grain - 1e-7) - 1
            points = (on_grid + 0.5) * grain
        values, shares = np.array(profile.values), np.array(profile.shares)
        after = np.searchsorted(values, points, "right" if inclusive else "left")
        low, high = np.maximum(after - 1, 0), np.minimum(after, values.size - 1)
        width = values[high] - values[low]
        part = np.clip((points - values[low]) / np.where(width > 0, width, 1), 0, 1)
        return np.asarray(shares[low] + np.where(width > 0, part, 0) * (shares[high] - shares[low]))

    def shares_between(self, low: float, high: float) -> np.ndarray:
        """For each bin, the share of its values from low to high, ends included."""
        return np.array([self.below(at, high, True) - self.below(at, low, False) for at in range(len(self))])

    def draw(
        self, codes: np.ndarray, rng: np.random.Generator, within: tuple[float, float] | None = None
    ) -> np.ndarray:
        """A value like those of each code's bin; NaN for any other code."""
        shares, points = rng.random(len(codes)), np.full(len(codes), np.nan)
        order = np.argsort(codes, kind="stable")
        for state, (start, stop) in enumerate(pairwise(np.searchsorted(codes[order], range(len(self) + 1)))):
            rows, low, high = order[start:stop], self.lows[state], self.highs[state]
            if within is not None:
                first, last = self.below(state, within[0], False), self.below(state, within[1], True)
                shares[rows] = first + shares[rows] * (last - first)
            if self.profiles or not self.step or within is not None:
                values = self.rounded(self.quantiles(state, shares[rows]))
            else:
                values = low + np.floor(shares[rows] * ((high - low) / self.step + 1)) * self.step
            points[rows] = np.clip(values, low, high)
        return points if within is None else np.clip(points, *within)

    def find(self, value: object) -> int | None:
        point = to_point(value, self.kind)
        return None if point is None else bisect_right(self.cuts, point)


def to_point(value: object, kind: str) -> float | None:
    """Where a value lies on the line, or None if it is of another kind. A moment with a time zone counts in UTC."""
    point = math.nan
    if kind in ("number", "duration") and isinstance(value, Real | Decimal) and not isinstance(value, bool):
        point = float(Decimal(value)) if isinstance(value, int) else float(value)  # a huge int is infinite
    elif kind == "duration" and isinstance(value, timedelta):
        point = value.total_seconds()
    elif kind == "time" and isinstance(value, time):
        point = value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    elif kind in ("date", "datetime") and isinstance(value, date) and value == value:  # NaT is a date too
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        point = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return None if math.isnan(point) else point


def point_text(point: float, kind: str) -> str:
    if kind == "number":
        return repr(point + 0.0).removesuffix(".0")
    if kind == "duration":
        return f"{point_text(point, 'number')} s"
    moment = _EPOCH + timedelta(seconds=point)
    return str(moment.date() if kind == "date" else moment.time() if kind == "time" else moment)
