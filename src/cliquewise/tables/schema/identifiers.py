"""What an identifier is: a column that names rows or their subjects, and so says nothing about them.

Learning leaves such a column out, so no saved model holds it. Synthesis and the audit go by that decision.
"""

import re

import numpy as np

from cliquewise.model.rarity import is_rare
from cliquewise.tables.limits import FEW_VALUES

IDENTIFIER = "identifiers or free text"  # why a column was left out, as its report ends

_FEWEST_ROWS = 10  # in fewer, values that never repeat prove nothing
_MOST_STATES_OF_A_DISTRIBUTION = 100  # a short one may well have a row for each state
_CHANCE_REPEATS = 10  # measurements that were to repeat so often, and never do, are no measurements
_YEARS = (1500, 2200)
_SERIAL_DIGITS = 7  # from here up, numbers that are all of one length are seldom amounts...
_LONG_DIGITS = 9  # ...but below this, they must also be spread evenly
_EVEN_SPREAD = 0.4  # of the range, that the middle half covers: 0.5 in a uniform law, and under 0.3 in a normal one
_EPOCH_SECONDS = (0.9e9, 2.2e9)  # the years 1998 to 2039

_SUBJECT = (
    "patient|member|customer|cust|client|user|person|subject|participant|respondent|employee|student|pupil|"
    "household|account|acct|card|policy|passport"
)
_SUBJECT_NAME = re.compile(
    rf"^(?:id|pid|{_SUBJECT})$|\b(?:{_SUBJECT}) ?(?:id|key|no|nr|num|number|code|ref)$|\b(?:ssn|mrn|iban|phone|email)\b"
)
_ROW_NAME = re.compile(r"\b(?:id|key|uuid|guid)$|^(?:index|row|unnamed 0|index level \d+)$")
_CODE_NAME = re.compile(r"\b(?:code|zip|zipcode|postcode|fips|sku)$")
_QUANTITY_NAME = re.compile(
    r"\b(?:year|yr|age|amount|price|pay|salary|wage|income|revenue|sales|cost|total|value|balance|population|time)s?\b"
)


def _words(name: str) -> str:
    """A name such as patientID or Patient_Id as its words in lower case."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def has_subject_name(name: str) -> bool:
    """Whether a name, such as patient_no, says that the column tells people apart."""
    return _SUBJECT_NAME.search(_words(name)) is not None


def has_identifier_name(name: str) -> bool:
    return has_subject_name(name) or _ROW_NAME.search(_words(name)) is not None


def has_code_name(name: str) -> bool:
    """Whether a name, such as shop_id or zip, says that the column's numbers are labels."""
    return has_identifier_name(name) or _CODE_NAME.search(_words(name)) is not None


def has_quantity_name(name: str) -> bool:
    return _QUANTITY_NAME.search(_words(name)) is not None


def are_years(numbers: np.ndarray) -> bool:
    return bool(_YEARS[0] <= numbers.min() and numbers.max() <= _YEARS[1])


def is_identifier(
    name: str, rows: np.ndarray, numbers: np.ndarray | None = None, *, declared: bool = False, exact: bool = False
) -> bool:
    """Whether a column of text, or of whole `numbers` in order, is one. `rows` says how many have each value.

    In an `exact` distribution a row is a cell, and no value is rare.
    """
    unique = rows.size > 2 and rows.max() <= 1
    named = has_identifier_name(name)
    if unique and named:
        return True
    if exact:
        return bool(unique and numbers is None and rows.size > _MOST_STATES_OF_A_DISTRIBUTION)
    many = rows.size > FEW_VALUES
    if many and has_subject_name(name):
        return True
    mostly_rare = bool(many and rows[is_rare(rows)].sum() > rows.sum() / 2)
    all_new = bool(unique and rows.size >= _FEWEST_ROWS and not declared)
    if numbers is None or named:
        return all_new or mostly_rare
    if are_years(numbers) or has_quantity_name(name):
        return False
    span = float(numbers[-1]) - float(numbers[0]) + 1
    dense = span == rows.size or rows.size**2 / (2 * span) >= _CHANCE_REPEATS
    return (all_new and dense) or ((all_new or mostly_rare) and _are_serial_numbers(numbers))


def _are_serial_numbers(numbers: np.ndarray) -> bool:
    """Whether they are long, all of one length, and no moments."""
    digits = len(f"{numbers[-1]:.0f}")
    if digits < _SERIAL_DIGITS or not 10.0 ** (digits - 1) <= numbers[0] < 1e30:
        return False
    seconds = numbers[[0, -1]] / 10.0 ** (digits - 10)
    if digits in (10, 13, 16, 19) and _EPOCH_SECONDS[0] <= seconds[0] and seconds[1] <= _EPOCH_SECONDS[1]:
        return False
    days = numbers // 10.0 ** (digits - 8)  # 20210131, with or without a time
    if digits in (8, 10, 12, 14) and are_years(days // 10_000) and (days % 10_000).max() <= 1231:
        return False
    middle_half = numbers[3 * numbers.size // 4] - numbers[numbers.size // 4]
    return bool(digits >= _LONG_DIGITS or middle_half >= _EVEN_SPREAD * (numbers[-1] - numbers[0]))
