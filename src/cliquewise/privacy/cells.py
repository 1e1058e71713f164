"""How a private cell is read and coded.

Everything here maps each cell by itself, and fails on none. So one row moves one count by one, whatever it holds.
Cells come as text, as integers, or as floats, which for a moment are its seconds.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from cliquewise.model.bins import DAY
from cliquewise.model.spelling import parse_number

TEXT = "text"
BOOLEAN = "boolean"
INTEGER = "integer"
NUMBER = "number"

_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?$"
_PADDED_CODE = r"^0[0-9]"  # such as the postcode 01234
_CLOCK = r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
_OFFSET = r"(?: ?(?:Z|UTC|(?P<sign>[+-])(?P<hours_ahead>[0-9]{2}):?(?P<minutes_ahead>[0-9]{2})?))?"
_YEAR_FIRST = r"(?P<year>[0-9]{4})[-/](?P<month>[0-9]{1,2})[-/](?P<day>[0-9]{1,2})"
_YEAR_LAST = {
    True: r"(?P<day>[0-9]{1,2})[-/.](?P<month>[0-9]{1,2})[-/.](?P<year>[0-9]{4})",
    False: r"(?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})[-/.](?P<year>[0-9]{4})",
}
_OFF_GRID = 1e-6  # of a step: more than rounding leaves


@dataclass(frozen=True)
class Stored:
    """All that is public of a column."""

    name: str
    kind: str = TEXT  # TEXT, BOOLEAN, INTEGER, or a kind of bins
    dtype: Any = None  # in its own library, without levels; None where the source has no types to give back
    levels: tuple[str, ...] = ()  # empty unless the caller says that they are public
    ordered: bool = False  # of those levels
    zone: str = ""


def _clock_seconds(parts: pl.DataFrame) -> pl.Series:
    hour, minute, second = (parts[name].cast(pl.Float64, strict=False) for name in ("hour", "minute", "second"))
    return 3600 * hour + 60 * minute + second.fill_null(0)


def _calendar_seconds(texts: pl.Series, date_pattern: str) -> pl.Series:
    parts = texts.str.extract_groups(f"^{date_pattern}(?:[ T]{_CLOCK}{_OFFSET})?$").struct.unnest()
    dates = (parts["year"] + "-" + parts["month"] + "-" + parts["day"]).str.to_date("%Y-%m-%d", strict=False)
    hours, minutes = (parts[name].cast(pl.Float64).fill_null(0) for name in ("hours_ahead", "minutes_ahead"))
    signs = 1 - 2 * (parts["sign"] == "-").fill_null(False).cast(pl.Float64)
    local = dates.to_physical().cast(pl.Float64) * DAY + _clock_seconds(parts).fill_null(0)
    return local - signs * (3600 * hours + 60 * minutes)


@dataclass(frozen=True)
class Reading:
    """What the caller says of a column's spelling."""

    gaps: tuple[str, ...]
    decimal: str = "."
    dayfirst: bool | None = None  # without it, only dates that begin with the year are read

    def texts(self, cells: pl.Series) -> pl.Series:
        """Each cell as a label; null for a gap."""
        if cells.dtype.is_float():
            texts = (cells.fill_nan(None) + 0.0).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
        else:
            texts = cells.cast(pl.String).str.strip_chars().str.normalize("NFC")
        return texts.replace(list(dict.fromkeys(["", *self.gaps])), None)

    def points(self, cells: pl.Series, kind: str) -> np.ndarray:
        """Where each cell lies on the line; NaN for a gap, and for text that is not of this kind."""
        if cells.dtype != pl.String:
            points = cells.cast(pl.Float64).to_numpy()
            marks = [number for number in map(parse_number, self.gaps) if number is not None]
            return np.where(np.isin(points, marks), np.nan, points)
        texts = self.texts(cells)
        if kind == NUMBER:
            texts = texts.str.replace(self.decimal, ".", literal=True)
            return texts.str.extract(_NUMBER, 0).cast(pl.Float64, strict=False).to_numpy()
        if kind in ("time", "duration"):
            return _clock_seconds(texts.str.extract_groups(f"^{_CLOCK}$").struct.unnest()).to_numpy()
        points = _calendar_seconds(texts, _YEAR_FIRST).to_numpy()
        if self.dayfirst is None:
            return points
        return np.fmax(points, _calendar_seconds(texts, _YEAR_LAST[self.dayfirst]).to_numpy())


class Coding(Protocol):
    """Gives each cell one of `size` codes."""

    @property
    def size(self) -> int: ...

    def codes(self, cells: pl.Series) -> np.ndarray: ...


@dataclass(frozen=True)
class Forms:
    """The first of these kinds and steps that a cell has. Then comes any other cell, and then a gap."""

    reading: Reading
    forms: tuple[tuple[str, float], ...]

    @property
    def size(self) -> int:
        return len(self.forms) + 2

    def codes(self, cells: pl.Series) -> np.ndarray:
        texts = self.reading.texts(cells)
        codes = len(self.forms) + texts.is_null().to_numpy().astype(np.int64)
        points = {kind: self.reading.points(cells, kind) for kind in dict(self.forms)}
        if NUMBER in points:
            points[NUMBER] = np.where(texts.str.contains(_PADDED_CODE).fill_null(False), np.nan, points[NUMBER])
        for code, (kind, grain) in reversed(list(enumerate(self.forms))):
            with np.errstate(all="ignore"):
                steps = points[kind] / grain if grain else 0 * points[kind]
                tolerance = _OFF_GRID * np.minimum(np.abs(steps), 1)  # 1e-9 is no whole number
                codes[np.abs(steps - np.round(steps)) <= tolerance] = code
        return codes


@dataclass(frozen=True)
class Intervals:
    """The interval between these cuts in which a cell lies; the outer two have no end. A gap comes last."""

    reading: Reading
    kind: str
    cuts: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.cuts) + 2

    def codes(self, cells: pl.Series) -> np.ndarray:
        points = self.reading.points(cells, self.kind)
        return np.where(np.isnan(points), self.size - 1, np.searchsorted(self.cuts, points, "right"))


@dataclass(frozen=True)
class Labels:
    """A cell's position among these labels. Then comes any other label, and then a gap."""

    reading: Reading
    labels: tuple[str, ...]
    by_value: bool = False  # the labels are numbers, so 1.0 is 1

    @property
    def size(self) -> int:
        return len(self.labels) + 2

    def codes(self, cells: pl.Series) -> np.ndarray:
        texts = self.reading.texts(cells)
        others = len(self.labels) + texts.is_null().to_numpy().astype(np.int64)
        if not self.labels:
            return others
        if self.by_value:
            values = np.array(self.labels, float)
            points = self.reading.points(cells, NUMBER)
            order = np.argsort(values)
            nearest = order.take(np.searchsorted(values[order], points), mode="clip")
            return np.where(values[nearest] == points, nearest, others)
        found = texts.replace_strict(self.labels, range(len(self.labels)), default=-1, return_dtype=pl.Int64)
        positions = found.fill_null(-1).to_numpy()
        return np.where(positions < 0, others, positions)


@dataclass(frozen=True, eq=False)
class View:
    """A column's codes, some of them merged."""

    name: str
    coding: Coding
    groups: np.ndarray  # for each code

    @property
    def size(self) -> int:
        return int(self.groups.max()) + 1
