"""What the library makes of single cells, for a statement to list."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquewise.errors import no_notices
from cliquewise.export.sql.storage import unobserved_code, unseen_code
from cliquewise.model.spelling import as_text, parse_number
from cliquewise.model.variable import Variable
from cliquewise.tables.case_reading import gap_spellings, read_cases

_LARGEST_WITH_FRACTION = 2**23  # in single precision


class Outcome(NamedTuple):
    code: int
    unseen: bool = False  # training never saw the value, though it may have the code of one that it did
    log_pool_share: float = 0.0


def gap_outcome(variable: Variable) -> Outcome:
    return Outcome(unobserved_code(variable) if variable.missing_state is None else variable.missing_state)


def outcomes(variable: Variable, cells: Sequence[Any], siblings: Sequence[Variable] = ()) -> dict[Any, Outcome]:
    """Of cells of one type. An answer is read from the column of several, which its `siblings` come from too."""
    if not cells:
        return {}
    column = variable.spelling.answer[0] if siblings and variable.spelling.answer else variable.name
    variables = [variable, *(each for each in siblings if each.name != variable.name)]
    with no_notices():
        cases = read_cases({column: pl.Series(cells)}, variables, {})
    found = {}
    log_shares = cases.log_pool_shares.get(0, np.zeros(len(cells)))
    for cell, code, unseen, log_share in zip(cells, cases.codes[0].tolist(), cases.unseen[0].tolist(), log_shares):
        if code >= len(variable.states):
            code = unseen_code(variable) if unseen else unobserved_code(variable)
        found[cell] = Outcome(code, unseen, float(log_share))
    return found


def labels_of(variable: Variable) -> list[Any]:
    """Its states but that of gaps, and the other labels that stand for them."""
    return [*(label for label in variable.states if label is not None), *(alias for alias, _ in variable.aliases)]


def is_long(label: object) -> bool:
    """Whether a double would merge it with its neighbours."""
    return type(label) is int and abs(label) >= 2**53


def usual_texts(variable: Variable) -> dict[str, Outcome]:
    """The gaps, and the usual spellings of each label that is not a plain number."""
    gaps = dict.fromkeys(["", *gap_spellings(variable, {})], gap_outcome(variable))
    if variable.bins is not None:
        return {str(label): Outcome(variable.states.index(label)) for label in labels_of(variable)} | gaps
    labels = [label for label in labels_of(variable) if type(label) not in (int, float) or is_long(label)]
    texts = list(dict.fromkeys(spelling for label in labels for spelling in _spellings(label)))
    return _seen(outcomes(variable, texts)) | gaps


def usual_numbers(variable: Variable, with_long: bool) -> dict[int | float, Outcome]:
    """The numbers that mark gaps or are labels, also as single precision changes them."""
    gaps = dict.fromkeys(_numbers(gap_spellings(variable, {})), gap_outcome(variable))
    if (bins := variable.bins) is not None:
        cuts = enumerate(bins.cuts if bins.kind == "number" else (), 1)
        return {_widened(cut): Outcome(state) for state, cut in cuts if _widened(cut) < cut} | gaps
    labels = _numbers(label for label in labels_of(variable) if with_long or not is_long(label))
    fractions = [number for number in labels if type(number) is float]
    # SQLite has no booleans, and keeps them as 0 and 1.
    found: dict[Any, Outcome] = {
        int(each): Outcome(at) for at, each in enumerate(variable.states) if type(each) is bool
    }
    for numbers in (
        [number for number in labels if type(number) is int],
        [_widened(number) for number in fractions if _widened(number) != number],
        [float(str(np.float32(number))) for number in fractions if abs(number) < _LARGEST_WITH_FRACTION],
        fractions,
    ):
        found |= _seen(outcomes(variable, numbers))
    return found | gaps


def _seen(found: dict[Any, Outcome]) -> dict[Any, Outcome]:
    return {cell: outcome for cell, outcome in found.items() if not outcome.unseen}


def _spellings(label: object) -> Iterable[str]:
    text = as_text(label)
    cases = (text, str(label), text.lower(), text.upper(), text.title(), text.capitalize())
    return (spelling.strip(" ") for spelling in cases if "\0" not in spelling)


def _numbers(texts: Iterable[object]) -> list[int | float]:
    parsed = (parse_number(str(text)) for text in texts)
    return [number for number in parsed if number is not None and number == number]


def _widened(number: float) -> float:
    """What a fraction becomes that is kept in single precision and then stored as a double, as in SQLite."""
    if abs(number) >= _LARGEST_WITH_FRACTION:
        return number
    single = np.float32(number)
    return float(single) if float(str(single)) == number else number
