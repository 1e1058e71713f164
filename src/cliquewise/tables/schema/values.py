"""The raw values of a column, cleaned, and read as numbers or as moments."""

import re
from collections.abc import Sequence
from functools import cached_property
from string import digits

import numpy as np
import polars as pl

from cliquewise.model.bins import DAY, to_point
from cliquewise.model.spelling import (
    DAY_AND_MONTH,
    DURATION,
    DURATION_SECONDS,
    GAP_SPELLINGS,
    GROUPED_DIGITS,
    LIMIT_WORDS,
    NON_ANSWER,
    SHORT_YEAR,
    UNDETECTED,
    Limit,
    parse_limit,
    parse_moment,
    parse_number,
)
from cliquewise.tables.limits import MAX_CELL_LENGTH, cell_too_long

UNITS = r"[\p{Sc}%]"  # any currency sign, or per cent

_WHOLE = GROUPED_DIGITS.replace("GROUP", "GROUP '’") + "|[0-9]*"
_NUMBER = rf"^[+-]?(?:{_WHOLE})(?:[MARK][0-9]*)?(?:[eE][+-]?[0-9]+)?$"
_LEDGER_NEGATIVE = r"^\( ?([0-9.,][^()]*?) ?\)$|^([0-9.,].*[0-9])-$"  # (1,200.50) and 1200.50-
_EITHER_MARK = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*$"

_CLOCK = (
    r"(?i)(?:^|T|,? +(?:at +)?)(?<h>[01]?[0-9]|2[0-3]):(?<m>[0-5][0-9])(?::(?<s>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?(?:(?<sign>[+-])(?<zh>[0-9]{2}):?(?<zm>[0-9]{2})?)?$"
)
# Databases mark "never" with the last instant of the year 9999, which as a float rounds off the calendar.
_CALENDAR = (-62_135_596_800, 253_402_300_799)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ORDINAL = r"[0-9]{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = "[12][0-9]{3}"
# The date parser makes a date of almost anything, so it sees only these forms.
_DAY = "(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:{})$".format(
    "|".join(
        [
            "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
            "[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{4}",
            r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}[-.][0-9]{2}[-.][0-9]{2}",
            f"{_YEAR}[-/][01][0-9]|[01]?[0-9]/{_YEAR}",
            f"{_ORDINAL}[-/ ]?{_MONTH}[-/, ]*(?:[0-9]{{4}}|[0-9]{{2}})",
            f"{_MONTH}[-/ ](?:{_ORDINAL}[-/, ]+)?[0-9]{{4}}",
            f"{_YEAR}[-/ ]{_MONTH}[-/ ][0-9]{{1,2}}",
        ]
    )
)


def _floats(series: pl.Series) -> np.ndarray:
    return series.cast(pl.Float64, strict=False).to_numpy()


def _holds(cells: pl.Series, pattern: str) -> np.ndarray:
    return cells.str.contains(pattern).fill_null(False).to_numpy()


def _too_long_for_32_bits(numbers: np.ndarray) -> np.ndarray:
    """Which are fractions with more digits than anyone writes. 1234.5625 is exact in 32 bits, and means itself."""
    with np.errstate(all="ignore"):
        twelve_digits = numbers / 10.0 ** (np.floor(np.log10(np.abs(numbers))) - 11)
        return np.asarray((np.abs(twelve_digits - np.round(twelve_digits)) > 1e-3) & (np.floor(numbers) < numbers))


def are_widened(numbers: np.ndarray) -> bool:
    """Whether they are 32-bit fractions that were widened on their way here, as 0.1 is to 0.10000000149011612."""
    with np.errstate(over="ignore"):
        if not all(np.array_equal(part.astype(np.float32), part, equal_nan=True) for part in (numbers[:100], numbers)):
            return False
    fractions = numbers[np.floor(numbers) < numbers]
    return bool(fractions.size and _too_long_for_32_bits(fractions).any())


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    short = _floats(pl.Series(numbers).cast(pl.Float32).cast(pl.String))
    return np.where(_too_long_for_32_bits(numbers), short, numbers)


class Values:
    """Each reading is worked out when it is first asked for, and has NaN wherever a cell is not of its kind."""

    def __init__(self, name: str, raw: pl.Series, na: Sequence[str] | None, declared: bool = False) -> None:
        if raw.dtype in (pl.Categorical, pl.Enum, pl.Null):
            raw = raw.cast(pl.String)
        if raw.dtype in (pl.Float16, pl.Float32) or raw.dtype.is_decimal():
            raw = raw.cast(pl.String).cast(pl.Float64)  # by way of text, so that 0.1 stays 0.1
        elif raw.dtype == pl.Float64 and are_widened(raw.to_numpy()):
            raw = pl.Series(_narrowed(raw.to_numpy()), nan_to_null=True)
        self.raw = raw
        self.is_text = raw.dtype == pl.String
        marked = [number for text in na or () if (number := parse_number(text)) is not None]
        marked = [number for number in marked if number == number]
        gaps = raw.is_null().to_numpy() if raw.has_nulls() else np.zeros(len(raw), bool)
        if self.is_text:
            if (raw.str.len_chars() > MAX_CELL_LENGTH).any():
                raise cell_too_long(f"Column {name!r}")
            trimmed = raw.str.strip_chars()
            usual = "?" if declared else GAP_SPELLINGS
            gaps = gaps | trimmed.is_in(["", *(usual if na is None else na)]).fill_null(False).to_numpy()
            raw = raw if declared else trimmed
        elif raw.dtype.is_float():
            gaps = np.isnan(raw.to_numpy())
        if marked and (self.is_text or raw.dtype.is_numeric()):
            gaps = gaps | np.isin(_floats(raw), np.array(marked, float))
        self.gaps: np.ndarray = gaps
        self.cells = raw.clone().scatter(np.flatnonzero(gaps), None) if self.is_text and gaps.any() else raw
        self._holding: dict[str, np.ndarray] = {}
        self._numbers: dict[str, np.ndarray] = {}
        self._moments: dict[tuple[bool, int | None], tuple[str, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self.gaps)

    @cached_property
    def items(self) -> list:
        return self.cells.to_list()

    @cached_property
    def _all_text(self) -> str:
        return str(self.cells.str.join("").item())

    def holds(self, pattern: str, needs: str = "") -> np.ndarray:
        """Which cells have the pattern. In ASCII a match `needs` one of these characters, which is quicker to see."""
        if needs and self._all_text.isascii() and not any(character in self._all_text for character in needs):
            return np.zeros(len(self), bool)
        if pattern not in self._holding:
            self._holding[pattern] = _holds(self.cells, pattern)
        return self._holding[pattern]

    @cached_property
    def _plain_numbers(self) -> np.ndarray:
        return _floats(self.cells)

    @cached_property
    def _has_words(self) -> bool:
        return self.is_text and bool((np.isnan(self._plain_numbers) & ~self.gaps).any())

    def _texts_like(self, pattern: str, needs: str = "") -> np.ndarray:
        """`holds`, for a pattern that no plain number has. A column of those is not searched."""
        return self.holds(pattern, needs) if self._has_words else np.zeros(len(self), bool)

    @property
    def non_answers(self) -> np.ndarray:
        """Which cells are such as "Don't know"."""
        return self._texts_like(NON_ANSWER)

    @property
    def undetected(self) -> np.ndarray:
        """Which cells are such as <LOD: below a limit that they do not name."""
        return self._texts_like(UNDETECTED)

    @property
    def worded_as_limits(self) -> np.ndarray:
        return self._texts_like(LIMIT_WORDS)

    def limits(self, decimal: str) -> dict[str, Limit]:
        """The cells such as <0.3 and 90+, each with its meaning."""
        if not self.worded_as_limits.any():
            return {}
        texts = self.cells.filter(self.worded_as_limits).unique()
        return {text: limit for text in texts if (limit := parse_limit(text, decimal))}

    def numbers(self, decimal: str = ".") -> np.ndarray:
        """A limit stands for the nearest number beyond it."""
        if decimal not in self._numbers:
            self._numbers[decimal] = np.where(self.gaps, np.nan, self._read_numbers(decimal))
        return self._numbers[decimal]

    def _read_numbers(self, decimal: str) -> np.ndarray:
        if not self.is_text:
            return _floats(self.cells) if self.cells.dtype.is_numeric() else np.full(len(self), np.nan)
        numbers = self._plain_numbers.copy()
        if are_widened(numbers):
            numbers = _narrowed(numbers)
        if decimal == ",":
            numbers[self.holds(r"\.")] = np.nan
        rest = np.isnan(numbers) & ~self.gaps
        if rest.any() and (rest := rest & self.holds(r"^[^\p{L}]*\d[^\p{L}]*(?:[eE].?\d+)?$", digits)).any():
            group = "," if decimal == "." else "."
            text = self.cells.filter(rest).str.normalize("NFKC").str.replace("−", "-")
            text = text.str.replace(f" ?{UNITS} ?", "").str.strip_chars()
            text = text.str.replace(_LEDGER_NEGATIVE, "-${1}${2}")
            plain = text.str.replace_all(f"[{group} '’]", "").str.replace(",", ".")
            valid = _holds(text, _NUMBER.replace("GROUP", group).replace("MARK", decimal))
            numbers[rest] = np.where(valid, _floats(plain), np.nan)
        if self._texts_like("[0-9]", digits).any() and (limits := self.limits(decimal)):
            points = {text: limit.point for text, limit in limits.items()}
            numbers = np.fmax(numbers, _floats(self.cells.replace_strict(points, default=None)))
        return numbers

    @cached_property
    def decimal_evidence(self) -> tuple[str | None, str | None]:
        """The decimal mark that the cells prove, or else a cell such as 1,234 that each mark reads differently."""
        if not self.is_text or not (marked := self.holds("[0-9][.,]|[.,][0-9]", ".,")).any():
            return None, None
        either = self.holds(_EITHER_MARK)
        by_point = ~np.isnan(self.numbers("."))
        by_comma = ~np.isnan(self.numbers(",")) if (marked & ~by_point).any() else np.zeros(len(self), bool)
        if 2 * np.count_nonzero(by_point | by_comma) < np.count_nonzero(~self.gaps):
            return None, None
        points, commas = (np.count_nonzero(marked & ~either & read) for read in (by_point, by_comma))
        if points or commas:
            return "." if points >= commas else ",", None
        doubtful = self.cells.filter(either & by_point).sort()
        return None, doubtful[0] if len(doubtful) else None

    @cached_property
    def _days_and_clock(self) -> tuple[pl.Series, np.ndarray]:
        """Text split into its date, which repeats and so can go through a slow parser, and its seconds."""
        cells = self.cells.str.replace_all(r"\s+", " ")
        parts = cells.str.extract_groups(_CLOCK).struct.unnest()
        hours, minutes, seconds, zone_hours, zone_minutes = (
            _floats(parts[name]) for name in ("h", "m", "s", "zh", "zm")
        )
        hours = np.where(_holds(parts["half"], "."), hours % 12 + 12 * _holds(parts["half"], "[pP]"), hours)
        zone = np.nan_to_num(zone_hours) * 3600 + np.nan_to_num(zone_minutes) * 60
        clock = hours * 3600 + minutes * 60 + np.nan_to_num(seconds) + np.where(_holds(parts["sign"], "-"), zone, -zone)
        return cells.str.replace(_CLOCK, ""), clock

    @cached_property
    def _days(self) -> list[str]:
        """The distinct dates, as they are written."""
        if not self.is_text or not self.holds(r"[0-9][-/.:, ]|[-/, a-zA-Z][0-9]{2}(?:[0-9]{2})?$", digits).any():
            return []
        days = self._days_and_clock[0]
        return sorted(days.filter(_holds(days, _DAY)).unique())

    @cached_property
    def day_evidence(self) -> tuple[str | None, str | None, str | None]:
        """A date that must have its day first, one that must have its month first, and one that could have either."""
        found: list[str | None] = [None, None, None]
        if 2 * np.count_nonzero(self._dated) >= np.count_nonzero(~self.gaps):
            for day in self._days:
                if match := DAY_AND_MONTH.match(day):
                    first, second = map(int, match.groups())
                    if 1 <= min(first, second) <= 12 and max(first, second) <= 31 and first != second:
                        place = 0 if first > 12 else 1 if second > 12 else 2
                        found[place] = found[place] or day
        return found[0], found[1], found[2]

    @cached_property
    def _dated(self) -> np.ndarray:
        return _holds(self._days_and_clock[0], _DAY) if self._days else np.zeros(len(self), bool)

    @cached_property
    def short_years(self) -> list[int]:
        """The distinct years that are written with two digits, in order."""
        return sorted({int(found[1]) for day in self._days if (found := re.match(SHORT_YEAR, day))})

    @cached_property
    def durations(self) -> np.ndarray:
        """The seconds of each cell that is written as a length of time."""
        if not self._texts_like(DURATION, digits).any():
            return np.full(len(self), np.nan)
        parts = self.cells.str.extract_groups(DURATION).struct.unnest()
        clock = sum(np.nan_to_num(_floats(parts[part])) * seconds for part, seconds in DURATION_SECONDS.items())
        signs = np.where(_holds(parts["sign"], "-"), -1, 1)
        days = _floats(parts["days"])
        seconds = np.where(np.isnan(days), signs * clock, signs * days * DAY + clock)
        return np.where(self.holds(DURATION), seconds, np.nan)

    def moments(self, dayfirst: bool = False, latest_year: int | None = None) -> tuple[str, np.ndarray]:
        """The kind, which is "datetime", "time" or "duration", and the seconds of each cell."""
        key = (dayfirst, latest_year if self.short_years else None)
        if key not in self._moments:
            kind, seconds = self._read_moments(*key)
            self._moments[key] = kind, np.clip(seconds, *_CALENDAR) if kind == "datetime" else seconds
        return self._moments[key]

    def _read_moments(self, dayfirst: bool, latest_year: int | None) -> tuple[str, np.ndarray]:
        cells = self.cells
        if cells.dtype == pl.Date:
            return "datetime", _floats(cells.to_physical()) * DAY
        if cells.dtype == pl.Datetime:
            return "datetime", _floats(cells.dt.epoch("us")) / 1e6
        if cells.dtype == pl.Time:
            return "time", _floats(cells.to_physical()) / 1e9
        if cells.dtype == pl.Duration:
            return "duration", _floats(cells.dt.total_microseconds()) / 1e6
        if self._days:
            days, clock = self._days_and_clock
            midnights = {day: _midnight(day, dayfirst, latest_year) for day in self._days}
            return "datetime", _floats(days.replace_strict(midnights, default=None)) + np.nan_to_num(clock)
        if self._texts_like("^-?[0-9]+(?::[0-9]{2}| day)", digits).any():
            days, clock = self._days_and_clock
            times = np.where(_holds(days, "^$"), clock % DAY, np.nan)
            if (np.isnan(times) & ~np.isnan(self.durations)).any():  # no clock shows 24:10
                return "duration", self.durations
            return "time", times
        return "datetime", np.full(len(self), np.nan)


def _midnight(day: str, dayfirst: bool, latest_year: int | None) -> float:
    moment = parse_moment(re.sub(r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "", day), dayfirst, latest_year)
    point = to_point(moment, "date")
    if point is None:
        return np.nan
    # The parser swaps day and month where the order that it was given cannot hold.
    if (match := DAY_AND_MONTH.match(day)) and int(match[1 if dayfirst else 2]) != getattr(moment, "day", None):
        return np.nan
    return point
