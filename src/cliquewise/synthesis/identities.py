"""Which columns could name people, and which of them says whose row it is."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.synthesis.columns import MOMENTS, Column
from cliquewise.synthesis.subjects import Subjects
from cliquewise.tables.limits import FEW_VALUES
from cliquewise.tables.schema.identifiers import (
    are_years,
    has_code_name,
    has_quantity_name,
    has_subject_name,
)

_CODE = r"^\S*[0-9@]\S*$|^\p{L}+[ #]+[0-9]+$"  # P0017, ann@example.org, Patient 17
_PERSON = r"^\p{Lu}[\p{L}.'’-]*,?(?: [\p{L}.'’-]+){0,2} \p{Lu}[\p{L}.'’-]*$"  # Ann Lee; Lee, Ann; Ann van Lee
_ROLE_NAME = re.compile(r"(?i)^(?:full.?)?name$|doctor|nurse|physician|teacher|driver|agent|manager|owner|author")
_THING_NAME = re.compile(
    r"(?i)product|item|sku|article|model|brand|store|shop|town|city|country|county|state|region|zip|postcode|icd|diag"
)
_CALENDAR_NAME = re.compile(r"(?i)day|week|month|quarter|hour")
_SPARSE = 10  # steps of its grid for each value, in a column that tells subjects apart
_MOST_LABELS = 90  # in percent: of the labels that must have such a form
_MOST_WORDS = 250  # more different labels than there are countries could be anything
_FEWEST_NAMED = 8  # values of a column with a subject's name; fewer are kinds, such as those of a card
_LARGEST_SUBJECT = 0.1  # of the rows, unless the column's name vouches for it
_CHANGES_BY_CHANCE = 20  # that a column must be spared to count as constant beyond doubt
_RELATED = 0.8  # a correlation of ranks: a tax follows a pay so closely that they share their caps and round values
_FEW_OF_THE_MEASUREMENTS = 0.15  # so many may stand still together, as two gauges of an idle machine do
_MOST_DISTINCT = 0.9  # of the rows: a column with more values names rows, a few of which were entered twice


def _mostly_repeats(column: Column) -> bool:
    return bool(column.distinct.size <= _MOST_DISTINCT * np.count_nonzero(column.known))


def _repeats(column: Column) -> bool:
    """Whether many values do, or one so often that a single subject's values would look shared."""
    return _mostly_repeats(column) or bool(np.bincount(column.codes[column.known]).max(initial=0) >= FEWEST_SUBJECTS)


def names_rows(column: Column, subjects: Subjects) -> bool:
    """Whether each row needs a new code: they hardly repeat, or they group one subject's rows, as an order's do."""
    within_subjects = subjects.have_several_rows and subjects.holders(column).max(initial=0) <= 1
    return not _mostly_repeats(column) or bool(within_subjects and not subjects.is_constant(column))


def _mostly(column: Column, pattern: str) -> bool:
    if column.labels is None:
        return False
    texts = column.labels.gather(column.distinct.astype(np.int64)).cast(pl.String)
    return 100 * texts.str.contains(pattern).sum() >= _MOST_LABELS * len(texts)


def _is_whole(column: Column) -> bool:
    return column.kind == "number" and column.is_quantity and column.grain >= 1


def _is_sparse(column: Column) -> bool:
    """Whether it is a measurement so fine that few people would share a value."""
    return column.is_quantity and bool(np.ptp(column.distinct / 2) >= _SPARSE * column.grain * column.distinct.size / 2)


def _each_has_own_number(column: Column, columns: Sequence[Column]) -> bool:
    """Whether each label goes with a fine measurement of its own, as a person does with a salary."""
    enough = _MOST_DISTINCT * column.distinct.size
    return any(each.distinct.size >= enough and _is_sparse(each) for each in _constants(column, columns))


def _could_be_a_few_people(column: Column, columns: Sequence[Column]) -> bool:
    """A few labels are mostly kinds, so two things must speak against that: their name, form or own numbers."""
    named = has_subject_name(column.name) or _ROLE_NAME.search(column.name) is not None
    full_names = _mostly(column, _PERSON) and not _THING_NAME.search(column.name)
    if named and full_names and column.distinct.size >= _FEWEST_NAMED:
        return True
    return (named or full_names) and _each_has_own_number(column, columns)


def could_be_people(column: Column, columns: Sequence[Column]) -> bool:
    """Whether a column that learning would keep holds codes or names, which may as well be people as products."""
    count = column.distinct.size
    coded = _mostly(column, _CODE) or _is_whole(column)
    if has_subject_name(column.name) and count >= _FEWEST_NAMED and coded:
        return True
    if count <= FEW_VALUES:
        return _could_be_a_few_people(column, columns)
    if not column.is_label:
        return coded and has_code_name(column.name)
    named = has_code_name(column.name) or column.name.lower().endswith("name") or _ROLE_NAME.search(column.name)
    return bool(coded or named or _mostly(column, _PERSON) or count > _MOST_WORDS)


def _constants(key: Column, columns: Sequence[Column]) -> list[Column]:
    subjects = Subjects.named_by(key)
    others = (column for column in columns if column is not key)
    return [column for column in others if subjects.surprise_of_constancy(column) > _CHANGES_BY_CHANCE]


def _scattered(column: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns that follow from a repeated number, and not from its size. None where it is a fact about labels."""
    if column.distinct.size <= FEW_VALUES or not _repeats(column):
        return []
    firsts = np.unique(column.codes, return_index=True)[1]
    scattered = []
    for other in _constants(column, columns):
        if other.is_label and other.distinct.size >= column.distinct.size:
            return []  # such as a product's weight
        steps = np.diff(other.codes[firsts])
        monotone = (steps >= 0).all() or (steps <= 0).all()
        if not monotone and np.count_nonzero(steps) > min(2 * other.distinct.size, steps.size / 4):
            scattered.append(other)
    return scattered


def is_numbered_key(column: Column, columns: Sequence[Column]) -> bool:
    """Whether whole numbers that repeat are codes."""
    if not _is_whole(column) or has_quantity_name(column.name) or are_years(column.distinct):
        return False
    dense = np.ptp(column.distinct) < 2 * column.distinct.size
    return len(_scattered(column, columns)) >= (1 if dense else 2)


def _largest_share(column: Column) -> float:
    return float(np.bincount(column.codes[column.known]).max() / column.codes.size)


def _is_one_subjects(column: Column, rows: np.ndarray, columns: Sequence[Column]) -> bool:
    """Whether the rows that share a value also share unrelated measurements, which hardly any other row has."""
    others = [each for each in columns if each is not column and each.is_quantity and not each.is_discrete]
    telling = 0
    for other in others:
        sharing = other.known & (other.codes == other.codes[rows[0]])
        if sharing[rows].all() and np.count_nonzero(sharing) < rows.size + FEWEST_SUBJECTS:
            both = column.known & other.known
            with np.errstate(invalid="ignore", divide="ignore"):
                telling += abs(np.corrcoef(column.codes[both], other.codes[both])[0, 1]) < _RELATED
    return telling > _FEW_OF_THE_MEASUREMENTS * len(others)


def _has_frequent_subject(column: Column, columns: Sequence[Column]) -> bool:
    """Whether a measurement that seldom repeats has a value that looks shared, but is one subject's in many rows."""
    if _mostly_repeats(column):
        return False
    counts = np.bincount(column.codes[column.known]) * (column.distinct != 0)
    commonest = np.argsort(-counts, kind="stable")[:FEW_VALUES]
    shared = commonest[counts[commonest] >= FEWEST_SUBJECTS]
    return any(_is_one_subjects(column, np.flatnonzero(column.codes == code), columns) for code in shared)


def find_unnamed_subject(candidates: Sequence[Column], columns: Sequence[Column]) -> Column | None:
    """Where the identifiers were removed: a measurement, such as a date of birth, that still tells subjects apart."""
    for column in sorted(candidates, key=lambda each: -each.distinct.size):
        if column.is_discrete or not column.is_quantity or _largest_share(column) > _LARGEST_SUBJECT:
            continue
        if not _is_sparse(column):
            continue  # as the days of a diary are: many people would share each value
        if _has_frequent_subject(column, columns):
            return column
        scattered = _scattered(column, columns)
        if column.kind in MOMENTS:  # a part of the date says nothing more
            scattered = [each for each in scattered if not _CALENDAR_NAME.search(each.name)]
        if len(scattered) > 1 or any(not each.is_discrete for each in scattered):
            return column
    return None


def find_subject(candidates: Sequence[Column], columns: Sequence[Column]) -> Column | None:
    """The column of codes that plainly says whose row it is: by its name, or by the columns that it holds constant."""
    ranked: list[tuple[bool, int, int, int, Column]] = []
    for candidate in filter(_repeats, candidates):
        named = has_subject_name(candidate.name)
        constants = len(_constants(candidate, columns))
        # Where few codes repeat, their rows are too few to show a constant beyond doubt.
        telling = constants or not _mostly_repeats(candidate)
        many = candidate.distinct.size > FEW_VALUES and _largest_share(candidate) <= _LARGEST_SUBJECT
        if named or (telling and many and not _THING_NAME.search(candidate.name)):
            ranked.append((named, constants, candidate.distinct.size, -len(ranked), candidate))
    return max(ranked)[-1] if ranked else None


def names_the_same(column: Column, subjects: Subjects) -> bool:
    """Whether each subject has one value of the column, and nearly each another: a second name for it."""
    return subjects.is_constant(column) and column.distinct.size >= _MOST_DISTINCT * subjects.sizes.size
