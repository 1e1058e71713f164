"""Tell what a column holds, whatever type it came in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError
from cliquewise.tables.column import Tally
from cliquewise.tables.limits import FEW_VALUES
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.schema.values import UNITS, Values

_FEW_STRAYS = 0.05
_FEW_STRAYS_AMONG_MANY = 0.2
_FEW_WORDS = 5
_LIKE_A_GRADE = r"^\([0-9]+\)$|^[0-9]+-$"  # among few values, (1) and 2- are labels and not debts


@dataclass(frozen=True)
class Reading:
    kind: str  # "text", "boolean", "number", "datetime", "time", "duration", or "other" for what has no labels
    points: np.ndarray | None = None  # for each value of a number or a moment; NaN for a gap or a stray word
    decimal: str | None = None
    dayfirst: bool | None = None


def read_column(
    tally: Tally, values: Values, present: np.ndarray, wanted: str | None, conventions: Conventions
) -> Reading:
    """`present` marks the values that count and are not gaps; `wanted` is the type that the user asked for."""
    dtype = values.cells.dtype
    if not (values.is_text or dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean):
        return Reading("other")
    if wanted == "text" or (wanted == "label" and dtype.is_temporal()):
        return Reading("text")
    if wanted in ("number", "date"):
        reading = (_as_numbers if wanted == "number" else _as_moments)(tally.name, values, conventions)
        assert reading.points is not None
        if np.isnan(reading.points[present]).all():
            example = values.cells.filter(present)[0]
            raise CliquewiseError(f"Column {tally.name!r} cannot be read as {wanted}s: it holds {example!r:.60}.")
        return reading
    if dtype == pl.Boolean:
        return Reading("boolean")
    if not values.is_text:
        if tally.declared and dtype.is_temporal():
            return Reading("text")
        return (_as_numbers if dtype.is_numeric() else _as_moments)(tally.name, values, conventions)
    if tally.declared and not tally.untyped:
        return Reading("text")
    return _read_text(tally, values, present, wanted == "label" or tally.declared, conventions)


def _as_numbers(name: str, values: Values, conventions: Conventions) -> Reading:
    decimal = conventions.decimal(name, values) if values.is_text else None
    return Reading("number", values.numbers(decimal or "."), decimal=decimal)


def _as_moments(name: str, values: Values, conventions: Conventions) -> Reading:
    dayfirst = conventions.dayfirst(name, values) if values.is_text else None
    return Reading(*values.moments(bool(dayfirst)), dayfirst=dayfirst)


def _read_text(tally: Tally, values: Values, present: np.ndarray, as_labels: bool, conventions: Conventions) -> Reading:
    if tally.untyped and values.holds("(?i)^(?:true|false)$")[present].all():
        return Reading("boolean")
    mark = conventions.options.get("decimal") or values.decimal_evidence[0] or "."
    if _is_number_column(tally, values, present, values.numbers(mark), as_labels):
        return _as_numbers(tally.name, values, conventions)
    if not as_labels:
        # Either order of day and month shows which cells are dates; the right one is needed only if enough are.
        seconds = values.moments(False)[1]
        if any(values.day_evidence):
            seconds = np.fmax(seconds, values.moments(True)[1])
        if _few_strays(tally, values, present, seconds):
            return _as_moments(tally.name, values, conventions)
    return Reading("text")


def _is_number_column(tally: Tally, values: Values, present: np.ndarray, numbers: np.ndarray, as_labels: bool) -> bool:
    read = present & ~np.isnan(numbers)
    if not (read & np.isfinite(numbers)).any() or (read & values.holds("^0[0-9]+$")).any():
        return False  # leading zeros mark codes, among which 01 is not 1
    if as_labels:
        exact = not (present & ~read).any() and len(np.unique(numbers[read])) == np.count_nonzero(read)
        return exact and tally.untyped and not values.holds(f"{UNITS}|{_LIKE_A_GRADE}").any()
    if not _many(numbers[read]):
        if values.holds(UNITS).any() or (read & values.holds(_LIKE_A_GRADE)).any():
            return False
        # In a typed frame, clean digits are text by choice: its reader would have made numbers of them.
        gap_words = values.gaps & values.raw.is_not_null().to_numpy() & (tally.counts > 0)
        if not tally.untyped and (read == present).all() and not gap_words.any():
            return bool(values.holds(",").any()) and values.decimal_evidence[0] == ","
    return _few_strays(tally, values, present, numbers)


def _many(points: np.ndarray) -> bool:
    return len(np.unique(points[:1000])) > FEW_VALUES or len(np.unique(points)) > FEW_VALUES


def _few_strays(tally: Tally, values: Values, present: np.ndarray, points: np.ndarray) -> bool:
    strays = present & np.isnan(points)
    if not strays.any():
        return True
    stray_rows, rows = tally.counts[strays].sum(), tally.counts[present].sum()
    if stray_rows > rows / 2:
        return False
    if _many(points[present & ~strays]):
        return stray_rows <= _FEW_STRAYS_AMONG_MANY * rows or values.cells.filter(strays).n_unique() <= _FEW_WORDS
    if (strays & values.holds(r"^[<>≤≥]|\d ?\+$|^\d+ ?(?:-|–|to|or|more)")).any():
        return False  # 3+ beside 0, 1 and 2 is an answer, however rare
    return stray_rows <= _FEW_STRAYS * rows or (stray_rows <= 1 and rows >= 5)
