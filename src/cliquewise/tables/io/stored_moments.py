"""The dates and times of Stata, SPSS and SAS: numbers, whose display format says what they count, and from when."""

import re
from datetime import date

import numpy as np
import polars as pl

from cliquewise.model.bins import DAY

_EPOCH = date(1970, 1, 1)
_FROM_1960 = (date(1960, 1, 1) - _EPOCH).days * DAY
_FROM_1582 = (date(1582, 10, 14) - _EPOCH).days * DAY
_FURTHEST = 9e12  # seconds that a count of microseconds holds

# For each program: a pattern of formats, the kind, the seconds in a unit, and the origin. The first match counts.
_FORMATS = {
    "Stata": (
        (r"%-?t[cC]", "datetime", 1e-3, _FROM_1960),  # %tC counts leap seconds too, and so comes up to 27 s late
        (r"%-?t?d", "date", DAY, _FROM_1960),
    ),
    "SPSS": (
        (r"(?:DATETIME|YMDHMS)", "datetime", 1, _FROM_1582),
        (r"(?:[AEJS]?DATE|QYR|MOYR|WKYR)", "date", 1, _FROM_1582),
        (r"[DM]TIME", "duration", 1, 0),
        (r"TIME", "time", 1, 0),
    ),
    "SAS": (
        (
            r"(?:DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|[BE]8601(?:D[NTXZ]|LX)|IS8601D[NTZ])",
            "datetime",
            1,
            _FROM_1960,
        ),
        (r"(?:TIME|TIMEAMPM|TOD|HHMM|HOUR|NLTIME|[BE]8601(?:T[MXZ]|LZ)|IS8601(?:T[MZ]|LZ))[0-9.]*$", "time", 1, 0),
        (r"MMSS[0-9.]*$", "duration", 1, 0),
        (
            r"(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|WEEKDAT[EX]|WORDDAT[EX]|JULIAN|"
            r"NLDATE[A-Z]*|[BE]8601DA|IS8601DA|YEAR|QTRR?|MONNAME|MONTH|WEEKDAY|DOWNAME|DAY|WEEK[UVW])[0-9.]*$",
            "date",
            DAY,
            _FROM_1960,
        ),
    ),
}
_STATA_PERIODS = {"w": 52, "m": 12, "q": 4, "h": 2, "y": 1}  # in a year


def as_moments(cells: pl.Series, program: str, display: str) -> pl.Series:
    """The numbers as dates, moments, times or durations, unless their format is that of a plain number."""
    numbers = cells.cast(pl.Float64).to_numpy()
    if program == "Stata" and (period := re.match(r"%-?t([wmqhy])", display)):
        return _series(_first_days(numbers, period[1]), "date")
    for pattern, kind, unit, origin in _FORMATS[program]:
        if re.match(pattern, display):
            return _series(numbers * unit + origin, kind)
    return cells


def _first_days(numbers: np.ndarray, period: str) -> np.ndarray:
    """The seconds at which each of Stata's periods begins. Years count from 0, and the others from 1960."""
    known = np.abs(numbers) < 1e6
    years, parts = np.divmod(np.where(known, numbers, 0).astype(np.int64), _STATA_PERIODS[period])
    months = 12 * (years + (0 if period == "y" else 1960) - 1970)
    if period == "w":  # the first week begins on 1 January, and the last is longer
        days = months.astype("datetime64[M]").astype("datetime64[D]") + 7 * parts
    else:
        days = (months + parts * 12 // _STATA_PERIODS[period]).astype("datetime64[M]").astype("datetime64[D]")
    return np.where(known, days.astype(np.int64) * DAY, np.nan)


def _series(seconds: np.ndarray, kind: str) -> pl.Series:
    """A time is a duration if no clock could show it."""
    seconds = np.where(np.abs(seconds) < _FURTHEST, seconds, np.nan)
    if kind == "date":
        return pl.Series(np.floor(seconds / DAY), nan_to_null=True).cast(pl.Int32).cast(pl.Date)
    # Seconds since 1582 have no digits left for microseconds.
    digits = 3 if kind == "datetime" else 6
    microseconds = pl.Series(np.round(seconds * 10**digits), nan_to_null=True).cast(pl.Int64) * 10 ** (6 - digits)
    if kind == "time" and not ((seconds < 0) | (seconds >= DAY)).any():
        return (microseconds * 1000).cast(pl.Time)
    return microseconds.cast(pl.Datetime("us") if kind == "datetime" else pl.Duration("us"))
