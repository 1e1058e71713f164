"""How people spell gaps, numbers, dates and answers."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, time

from cliquewise.errors import CliquewiseError

GAP_SPELLINGS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "?")
BOOLEANS = {"true": True, "false": False}
ANSWERS = frozenset({"yes", "no", *BOOLEANS})

# 01/02/2024 and its kin: the only dates whose order of day and month is in doubt.
DAY_AND_MONTH = re.compile(r"([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?(?:[0-9]{4}|[0-9]{2})\b")
# A whole number with its digits in groups, for Python and polars alike. India writes 12,34,567.
GROUPED_DIGITS = "[1-9][0-9]{0,2}(?:[GROUP][0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_CLOCK_ONLY = re.compile(r"[0-9]{1,2}:[0-9]{2}")


@dataclass(frozen=True)
class Spelling:
    """How a column was written when it was learned. None is the default, or nothing known."""

    na: tuple[str, ...] | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    merge_case: bool | None = None
    captions: tuple[str, ...] | None = None  # its cells in rows below the header that were skipped
    answer: tuple[str, ...] | None = None  # the column of several answers that it came from, its separator, and which


def composed(text: str) -> str:
    """Text without spaces around it, in the one Unicode form that labels have."""
    return unicodedata.normalize("NFC", text.strip())


def folded(text: str) -> str:
    """What is left of text when case, Unicode form, invisible padding and a final period are set aside."""
    return unicodedata.normalize("NFKC", text).strip(" \t\r\n\0\u200b\ufeff").removesuffix(".").casefold()


def is_plain_word(text: str) -> bool:
    """Whether the case of this text is unlikely to carry meaning, as it does in Aa, mW or AaBb."""
    usual_case = text in (text.lower(), text.upper(), text.title(), text.capitalize())
    letters = {letter for letter in text.casefold() if letter.isalpha()}
    return folded(text) in ANSWERS or (usual_case and len(letters) >= 3)


def as_text(value: object) -> str:
    """A value as a cell of a text file holds it: 2.0 is 2."""
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def parse_number(text: str) -> int | float | None:
    for kind in (int, float):
        try:
            return None if "_" in text else kind(text)
        except ValueError:
            continue
    return None


def parse_moment(text: str, dayfirst: bool | None) -> date | time | None:
    """The date or time that text names, or None. Without `dayfirst`, 01/02/2024 is an error."""
    from dateutil import parser

    in_doubt = DAY_AND_MONTH.match(text)
    try:
        # Whatever the text leaves out comes from the default, which shows a date that has no year.
        moment = parser.parse(text, dayfirst=bool(in_doubt and dayfirst), default=datetime(4, 1, 1))
    except (ValueError, OverflowError):
        return None
    if in_doubt and dayfirst is None and moment.month != moment.day <= 12:
        raise CliquewiseError(f"Day and month cannot be told apart in {text!r}. Write it as year-month-day.")
    if moment.year == 4:
        return moment.time() if _CLOCK_ONLY.match(text) else None
    return moment
