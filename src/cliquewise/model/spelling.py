"""How people spell gaps, numbers, dates and answers."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

from cliquewise.errors import CliquewiseError

GAP_SPELLINGS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "?", "NULL", "#NULL!", "\\N", "<NA>", "NaT")
BOOLEANS = {"true": True, "false": False}
ANSWERS = frozenset({"yes", "no", *BOOLEANS})

# 01/02/2024 and its kin: the only dates whose order of day and month is in doubt.
DAY_AND_MONTH = re.compile(r"([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?(?:[0-9]{4}|[0-9]{2})\b")
# A whole number with its digits in groups, for Python and polars alike. India writes 12,34,567.
GROUPED_DIGITS = "[1-9][0-9]{0,2}(?:[GROUP][0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_CLOCK_ONLY = re.compile(r"[0-9]{1,2}:[0-9]{2}")
# A date that ends in a year of two digits, which is the group.
SHORT_YEAR = (
    r"^(?:[a-zA-Z]+,? )?[0-9]{1,2}(?:st|nd|rd|th)?"
    r"(?:[-/.][0-9]{1,2}[-/.]|[-/. ]*[a-zA-Z]{3,}[-/., ]*)([0-9]{2})(?:$|[ ,T])"
)
# 24:10 and 100:00:00 count hours first, and 1:23.45 minutes. Python and pandas write days in front.
DURATION = (
    r"^(?P<sign>-)?(?:(?P<days>[0-9]+) days?,? \+?)?(?:(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?|(?P<lap_minutes>[0-9]+):(?P<lap_seconds>[0-5][0-9]\.[0-9]+))$"
)
DURATION_SECONDS = {"hours": 3600, "minutes": 60, "seconds": 1, "lap_minutes": 60, "lap_seconds": 1}

# The words around a number that make it a limit, and whether the number itself is included.
BELOW = r"<|under |below |less than |fewer than "
AT_MOST = r"<=|≤|up to "
ABOVE = r">|over |above |more than "
AT_LEAST = r">=|≥|at least "
OR_LESS = r" (?:or|and) (?:less|fewer|under|below|younger)"
OR_MORE = r" ?\+| (?:or|and) (?:more|over|above|older|up)| plus"
LIMIT_WORDS = rf"(?i)^(?:{AT_MOST}|{AT_LEAST}|{BELOW}|{ABOVE})|(?:{OR_LESS}|{OR_MORE})$"
# What a laboratory writes where it gives no figure for its limit.
UNDETECTED = r"(?i)^(?:< ?(?:l?lo[dq]|m?dl|rl)|bdl|blo?q|not detected|undetect(?:ed|able))$"

# Answers that say why there is no answer.
_NON_ANSWERS = (
    "(?:do|does|did|can?) ?n[o'’]?t (?:know|say|choose|answer|apply|remember|recall|wish).*",
    "(?:prefer|rather|would rather|choose) not.*",
    r"(?:refused?|refusal|declined?)\b.*",
    "no (?:answer|opinion|response|data).*",
    "not (?:sure|applicable|asked|answered|stated|known|available|ascertained|reported|recorded|in universe).*",
    "unsure|unknown|missing|skipped|inapplicable",
    "(?:dk|na|n/a|iap|niu)(?:[/,] ?.*)?",
)
NON_ANSWER = rf"(?i)^\W*(?:-?[0-9]+\W+)?(?:i )?(?:{'|'.join(_NON_ANSWERS)})\W*$"


@dataclass(frozen=True)
class Spelling:
    """How a column was written when it was learned. None is the default, or nothing known."""

    na: tuple[str, ...] | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    merge_case: bool | None = None
    captions: tuple[str, ...] | None = None  # its cells in rows below the header that were skipped
    answer: tuple[str, ...] | None = None  # the column of several answers that it came from, its separator, and which
    latest_year: int | None = None  # that a year of two digits can stand for


@dataclass(frozen=True)
class Limit:
    """A cell such as <0.3 or 90+, which says only on which side of a cut its value lies."""

    below: bool
    cut: float  # where the upper of the two sides begins
    point: float  # the nearest value on the cell's own side, in the digits that it is written in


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


def parse_limit(text: str, decimal: str = ".") -> Limit | None:
    """The limit that text names, or None."""
    group = "," if decimal == "." else "."
    digits = (
        rf"-?(?:{GROUPED_DIGITS.replace('GROUP', group + ' ')}|[0-9]*)(?:[{decimal}][0-9]+)?(?:e[+-]?[0-9]{{1,2}})?"
    )
    number = rf" ?[$€£¥]?(?P<number>{digits}) ?[$€£¥%]?"
    found = re.fullmatch(
        rf"(?i)(?:(?P<most>{AT_MOST})|(?P<least>{AT_LEAST})|(?P<below>{BELOW})|(?P<above>{ABOVE}))?{number}"
        rf"(?:(?P<less>{OR_LESS})|(?P<more>{OR_MORE}))?",
        text.strip(),
    )
    if not found or (found.lastgroup == "number" and not any(found.group("most", "least", "below", "above"))):
        return None
    if not any(map(str.isdigit, found["number"].lower().partition("e")[0])):
        return None
    bound = Decimal(found["number"].replace(group, "").replace(" ", "").replace(",", "."))
    last_digit = Decimal(1).scaleb(int(bound.as_tuple().exponent))
    just_above = math.nextafter(float(bound), math.inf)
    if found["below"]:
        return Limit(True, float(bound), float(bound - last_digit))
    if found["above"]:
        return Limit(False, just_above, float(bound + last_digit))
    if found["most"] or found["less"]:
        return Limit(True, just_above, float(bound))
    return Limit(False, float(bound), float(bound))


def parse_duration(text: str) -> float | None:
    """The seconds that text such as 24:10 names, or None."""
    found = re.match(DURATION, text.strip())
    if not found:
        return None
    clock = sum(float(found[part] or 0) * seconds for part, seconds in DURATION_SECONDS.items())
    sign = -1 if found["sign"] else 1
    if found["days"]:  # the sign is that of the days alone
        return sign * float(found["days"]) * 86_400 + clock
    return sign * clock


def is_non_answer(text: str) -> bool:
    return re.match(NON_ANSWER, text) is not None


def parse_moment(text: str, dayfirst: bool | None, latest_year: int | None = None) -> date | time | None:
    """The date or time that text names, or None. Without `dayfirst`, 01/02/2024 is an error."""
    from dateutil import parser

    if latest_year is not None and (short := re.match(SHORT_YEAR, text)):
        year = latest_year - (latest_year - int(short[1])) % 100
        text = f"{text[: short.start(1)]}{year:04}{text[short.end(1) :]}"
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
