"""Tell what a column holds, whatever type it came in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError, listing
from cliquewise.model.spelling import as_text, parse_limit
from cliquewise.tables.column import Tally
from cliquewise.tables.limits import DEFAULT_BINS, FEW_VALUES, are_few_numbers
from cliquewise.tables.schema.conventions import Conventions
from cliquewise.tables.schema.lookalikes import are_versions, longest_code_list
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
    latest_year: int | None = None
    limits: tuple[float | None, float | None] = (None, None)  # as `Bins` has them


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
    if not values.is_text:
        return Reading("number", values.numbers())
    decimal = conventions.decimal(name, values)
    points = values.numbers(decimal or ".")
    if not np.isnan(points[~values.gaps]).any() and not values.worded_as_limits.any():
        return Reading("number", points, decimal=decimal)
    measured = points[np.isfinite(points) & ~values.worded_as_limits]
    if not measured.size:
        return Reading("number", points, decimal=decimal)
    limits = values.limits(decimal or ".").values()
    lower = [limit.cut for limit in limits if limit.below]
    upper = [limit.cut for limit in limits if not limit.below]
    if values.undetected.any():
        lower = lower or [float(measured.min())]
        points = np.where(values.undetected, _beneath(min(lower)), points)
    # Of several limits, the one that sets the most cells apart from all that were measured; else the outermost.
    low = max((cut for cut in lower if cut <= measured.min()), default=min(lower, default=None))
    high = min((cut for cut in upper if cut > measured.max()), default=max(upper, default=None))
    return Reading("number", points, decimal=decimal, limits=(low, high))


def _beneath(cut: float) -> float:
    """The number that a cell stands for if it is written as less than the cut."""
    limit = parse_limit(f"<{as_text(float(f'{cut:.15g}'))}")
    return cut - abs(cut) / 2 if limit is None else limit.point


def _as_moments(name: str, values: Values, conventions: Conventions) -> Reading:
    if not values.is_text:
        return Reading(*values.moments())
    dayfirst = conventions.dayfirst(name, values)
    latest_year = conventions.latest_year(name, values)
    return Reading(*values.moments(bool(dayfirst), latest_year), dayfirst=dayfirst, latest_year=latest_year)


def _read_text(tally: Tally, values: Values, present: np.ndarray, as_labels: bool, conventions: Conventions) -> Reading:
    if tally.untyped and _are_booleans(values, present):
        return Reading("boolean")
    mark = conventions.options.get("decimal") or values.decimal_evidence[0] or "."
    if _lists_codes(tally, values, present, conventions):
        return Reading("text")
    if _is_number_column(tally, values, present, values.numbers(mark), as_labels):
        _refuse_mixed_units(tally.name, values, present & ~np.isnan(values.numbers(mark)))
        return _as_numbers(tally.name, values, conventions)
    if not as_labels:
        # Either order of day and month shows which cells are dates; the right one is needed only if enough are.
        seconds = values.moments(False)[1]
        if any(values.day_evidence):
            seconds = np.fmax(seconds, values.moments(True)[1])
        if _few_strays(tally, values, present, seconds):
            return _as_moments(tally.name, values, conventions)
    return Reading("text")


def _are_booleans(values: Values, present: np.ndarray) -> bool:
    """The first cell settles it for nearly every column."""
    first = values.cells[int(present.argmax())]
    return first.lower() in ("true", "false") and bool(values.holds("(?i)^(?:true|false)$")[present].all())


def _lists_codes(tally: Tally, values: Values, present: np.ndarray, conventions: Conventions) -> bool:
    """Whether the cells are such as 1,3,4. With no more than two codes a cell they could be decimals."""
    longest = longest_code_list(values, present)
    if longest is None or longest.count(",") > 1:
        return longest is not None
    if tally.origin.comma_separated and not conventions.proves_decimal_comma:
        raise CliquewiseError(
            f"In column {tally.name!r}, {longest!r} could list several answers or have a decimal comma. For answers "
            f"pass multiple={{{tally.name!r}: ','}} (--multiple 'NAME=,'), and for numbers decimal=',' (--decimal ,)."
        )
    return False


def _refuse_mixed_units(name: str, values: Values, read: np.ndarray) -> None:
    marked = read & values.holds(UNITS, "$%")
    if not marked.any():
        return
    signs = values.cells.filter(marked).str.extract(f"({UNITS})").str.normalize("NFKC").unique().sort().to_list()
    if len(signs) > 1 or (signs == ["%"] and (read & ~marked & values.holds("[1-9]")).any()):
        found = f"the units {listing(signs)}" if len(signs) > 1 else "'%' in only some cells"
        raise CliquewiseError(
            f"Column {name!r} has {found}, so its numbers may not be on one scale. Convert them, or pass "
            f"types={{{name!r}: 'number'}} (--type NAME=number) to drop the signs, or 'text' to keep labels."
        )


def _is_number_column(tally: Tally, values: Values, present: np.ndarray, numbers: np.ndarray, as_labels: bool) -> bool:
    read = present & ~np.isnan(numbers)
    if not (read & np.isfinite(numbers)).any() or (read & values.holds("^0[0-9]+$")).any():
        return False  # leading zeros mark codes, among which 01 is not 1
    if are_versions(values, present):
        return False
    if (limited := (read & values.worded_as_limits) | (present & values.undetected)).any():
        measured = np.unique(numbers[read & ~limited])
        are_counts = (measured % 1 == 0).all() and are_few_numbers(len(measured), tally.counts[present].sum())
        if as_labels or are_counts or len(measured) <= DEFAULT_BINS:
            return False  # 3+ beside 0, 1 and 2 is an answer, however rare
        return _few_strays(tally, values, present & ~values.undetected, numbers)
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
    if strays.any() and not np.isnan(points).all():
        strays &= ~values.non_answers  # however many they are
    if not strays.any():
        return True
    stray_rows, rows = tally.counts[strays].sum(), tally.counts[present].sum()
    if stray_rows > rows / 2:
        return False
    if _many(points[present & ~strays]):
        return stray_rows <= _FEW_STRAYS_AMONG_MANY * rows or values.cells.filter(strays).n_unique() <= _FEW_WORDS
    if (strays & values.holds(r"^\d+ ?(?:-|–|to|or|more)")).any():
        return False  # 3-5 beside 0, 1 and 2 is an answer, however rare
    return stray_rows <= _FEW_STRAYS * rows or (stray_rows <= 1 and rows >= 5)
