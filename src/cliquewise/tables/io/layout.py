"""Find the table in a file's grid of cells: the title above it, its header, and what is only padding."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.model.spelling import BOOLEANS, GAP_SPELLINGS
from cliquewise.runtime.text import unused_name
from cliquewise.tables.options import ReadOptions

SAMPLE_ROWS = 200
BASKET_ADVICE = "If each line lists the items of a basket, pass --baskets (cw.baskets in Python)."
HEADER_ADVICE = "--header or --no-header (header=True or False in Python)"

_MOST_TITLE_ROWS = 30
_NUMBER_OR_DATE = re.compile(r"[-+−$€£]?[.,]?\d[\d.,:/\- \xa0T]*(?:[eE][-+]?\d+|%|Z)?")
_PLAIN_QUESTION = ("Response", "Open-Ended Response")
_RULE = re.compile(r"[-–—=_]+")

Row = Sequence[str]
# The variables of the model that a file is read for, or None when it is read to learn one. For a model, every row
# is kept, even one of separators only, so that results line up with the input.
ModelNames = frozenset[str] | None


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    source: str
    options: ReadOptions
    model_names: ModelNames
    cells: int  # of a chunk; 0 for the whole table at once


@dataclass(frozen=True)
class Layout:
    top: int  # the position of the table's first row, which is its header if it has one
    header: Row | None
    captions: Sequence[Row] = ()  # rows below the header that are not data

    @property
    def body(self) -> int:
        return self.top + (self.header is not None)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def is_value(cell: str) -> bool:
    return _NUMBER_OR_DATE.fullmatch(cell) is not None or cell.lower() in BOOLEANS


def is_gap(cell: str) -> bool:
    return not cell or cell in GAP_SPELLINGS


@dataclass(frozen=True)
class _Likeness:
    """How the cells of one row compare with the cells below them."""

    cells: int
    repeated: int  # occur again in their column
    values: int  # are numbers or dates, and do not occur again
    names: int  # are words above a column of numbers or dates

    @classmethod
    def of(cls, row: Row, below: Sequence[Row]) -> "_Likeness":
        if not any(map(is_value, row)) and any(is_value(cell) for other in below[:3] for cell in other):
            below = [other for other in below if other != row]  # files that were joined repeat their header
        cells = repeated = values = names = 0
        for position, cell in enumerate(row[:500]):
            column = {other[position] for other in below if position < len(other) and not is_gap(other[position])}
            if not is_gap(cell):
                cells += 1
                if cell in column:
                    repeated += 1
                elif is_value(cell):
                    values += 1
                elif column and sum(map(is_value, column)) >= 0.75 * len(column):
                    names += 1
        return cls(cells, repeated, values, names)

    @property
    def like_data(self) -> bool:
        return not self.names and 2 * (self.repeated + self.values) >= max(self.cells, 1)


def find_layout(rows: Sequence[Row], request: Request) -> Layout:
    """From the first rows of a file, with the spaces around their cells removed."""
    source, options, model_names = request.source, request.options, request.model_names
    used = [position for position, row in enumerate(rows) if _filled(row)]
    if not used:
        raise CliquewiseError(f"{source} is empty." if "skip" not in options else f"skip leaves nothing of {source}.")
    if options.get("header") is not False and (names := _stacked_header([rows[position] for position in used])):
        example = next((name for name in names if ": " in name), names[-1])
        notify(f"The first two rows of {source} were joined into names, such as {example!r}.")
        below = [rows[position] for position in used[2:]]
        return Layout(used[1], names, below[: _count_captions(below, source) if model_names is None else 0])
    titles = 0 if "skip" in options else _count_titles(rows, used)
    if titles:
        above = listing((next(filter(None, rows[position]))[:40] for position in used[:titles]), 3)
        notify(f"Skipped what stands above the table in {source}: {above}. --skip sets the number of lines to skip.")
    first, *below = (rows[position] for position in used[titles:])
    header = options.get("header")
    if header is None:
        known = 2 * len(set(first) & (model_names or set())) > _filled(first)
        header = known or _has_header(first, below, source)
    if not header and not titles and len(first) > 1:
        return Layout(next(position for position, row in enumerate(rows) if len(row) > 1), None)
    captions = _count_captions(below, source) if header and model_names is None else 0
    return Layout(used[titles], first if header else None, below[:captions])


def _stacked_header(rows: Sequence[Row]) -> list[str] | None:
    """The names, if the first row has questions, and the second the options of those that span several columns."""
    if len(rows) < 2:
        return None
    width = max(len(rows[0]), len(rows[1]))
    questions, options = ([*row, *[""] * (width - len(row))] for row in rows[:2])
    for position in range(1, width):
        questions[position] = questions[position] or questions[position - 1]
    spans = Counter(questions)
    names = [
        f"{question}: {option}" if question and option and spans[question] > 1 else question or option
        for question, option in zip(questions, options)
    ]
    if _is_survey_monkey(rows):
        distinct: dict[str, None] = {}
        for name in names:  # a form may ask one question twice
            distinct[unused_name(name, distinct)] = None
        return list(distinct)
    spanning = any(question and spans[question] > 1 for question in questions)
    if not spanning or len(set(names)) < width or not _could_be_stacked(rows):
        return None
    for position, (question, option) in enumerate(zip(questions, options)):
        column = {row[position] for row in rows[2:] if position < len(row)} - {""}
        # An option's own label recurs below it only in a tick box, where nothing else does.
        if (spans[question] > 1 and not option) or (option in column and (spans[question] == 1 or len(column) > 1)):
            return None
    return names


def _is_survey_monkey(rows: Sequence[Row]) -> bool:
    """Its second row has a fixed word below each plain question, and nothing below the respondent's number."""
    if rows[0][0].lower().replace(" ", "").replace("_", "") == "respondentid" and not rows[1][0]:
        return True
    marked = [position for position, cell in enumerate(rows[1]) if cell in _PLAIN_QUESTION]
    recurs = any(row[position] == rows[1][position] for row in rows[2:] for position in marked if position < len(row))
    return bool(marked) and not recurs and not any(map(is_value, rows[0])) and _filled(rows[0]) > 1


def _could_be_stacked(rows: Sequence[Row]) -> bool:
    first, second = rows[:2]
    if len(rows) < 5 or len(first) > len(second) or _filled(first) < 2 or any(map(is_value, [*first, *second])):
        return False
    is_title_with_commas = all(second) and all(first[: _filled(first)]) and _filled(first) < len(second)
    return not is_title_with_commas


def _count_captions(below: Sequence[Row], source: str) -> int:
    """The rows of units or questions below a header. Survey tools write up to two."""
    if len(below) > 1 and any(cell.startswith('{"ImportId"') for cell in below[1]):
        notify(
            f"Rows 1 and 2 below the header of {source} hold the questions and their identifiers, and were left out."
        )
        return 2
    for count, row in enumerate(below[:2] if len(below) > 3 else ()):
        likeness = _Likeness.of(row, below[2:])
        if not likeness.repeated and all(map(_RULE.fullmatch, filter(None, row))):
            notify(f"Row {count + 1} below the header of {source} holds only dashes, and was left out.")
            continue
        if not likeness.names or likeness.values or likeness.repeated or likeness.cells < 2:
            return count
        subject = f"Row {count + 1} below the header of {source} ({listing(filter(None, row), 3)})"
        if likeness.names < 2 or len(set(filter(None, row))) < 2:
            notify(f"{subject} has words where the others have numbers. If it holds units or names, remove it.")
            return count
        notify(f"{subject} has words where the others have numbers, and was left out as units or names.")
    return 2 if len(below) > 3 else 0


def _count_titles(rows: Sequence[Row], used: Sequence[int]) -> int:
    """The leading rows that are too empty to be a header, provided that a header follows them."""
    width = max(_filled(rows[position]) for position in used)
    length = Counter(len(rows[position]) for position in reversed(used)).most_common(1)[0][0]
    for count, position in enumerate(used[: min(_MOST_TITLE_ROWS, len(used) - 1)]):
        row = rows[position]
        unnamed_index = not row[0] and _filled(row) == width - 1
        set_apart = any(not _filled(other) for other in rows[position : position + 8])
        short = _filled(row) < width and (2 * _filled(row) <= width or len(row) < length or set_apart)
        detail = set_apart and row[0].endswith(":") and _filled(row) <= 2
        if (short and not unnamed_index) or detail or row[0].startswith("# "):
            continue
        likeness = _Likeness.of(row, [rows[other] for other in used[count + 1 :]])
        # One stray cell above rows of numbers is a title too, but only when an empty row sets it apart.
        apart = count > 0 and position - used[count - 1] > 1 and all(_filled(rows[top]) == 1 for top in used[:count])
        return count if not likeness.like_data or apart else 0
    return 0


def _has_header(first: Row, below: Sequence[Row], source: str) -> bool:
    likeness = _Likeness.of(first, below)
    shown = listing(first, 4)
    if not likeness.like_data:
        if likeness.values + likeness.repeated > likeness.names + (likeness.cells > 2):
            notify(f"The first row of {source} ({shown}) was taken for names. If it is data, pass --no-header.")
        return True
    named = [cell for cell in first if cell]
    counted = len(named) > 2 and named in ([str(n + start) for n in range(len(named))] for start in (0, 1))
    if counted and len(named) > 5 and likeness.repeated < len(named):
        notify(f"The first row of {source} ({shown}) was taken for names. If it is data, pass --no-header.")
        return True
    lettered = len(named) > 1 and "".join(named).lower() in (ascii_lowercase[: len(named)], "xyz"[: len(named)])
    all_new = not likeness.repeated and len(set(named)) == len(named) > likeness.values
    half_new = len(set(named)) == len(named) and 2 * (likeness.repeated + likeness.values) == likeness.cells
    if counted or lettered or all_new or half_new:
        doubt = f"The first row of {source} ({shown}) could be names or data. Pass {HEADER_ADVICE}."
        raise CliquewiseError(f"{doubt} {BASKET_ADVICE}" if len(set(map(_filled, below))) > 2 else doubt)
    notify(
        f"The first row of {source} looks like data, so the columns are named x0, x1 and so on. "
        "If it holds the names, pass --header (header=True in Python)."
    )
    return False
