"""Cells that look like numbers and are not: versions, lists of codes, and codes for a gap."""

import numpy as np
import polars as pl

from cliquewise.tables.schema.values import Values

_MOST_CODES = 30  # options of one question
_CODE_LIST = "^[1-9][0-9]?(?:,[1-9][0-9]?)*$"
_VERSION = r"^(?:0|[1-9][0-9]*)(?:\.(?:0|[1-9][0-9]?)){0,3}$"
_LONGEST_JUMP = 9  # from one minor version to the next; 3.5 and 3.50 are further apart than that
# Surveys and instruments write 99, 998 or -9999 where they have no value.
_NINES = np.array([10**digits - less for digits in range(2, 9) for less in (1, 2, 3)], float)
_FAR = 3  # times the size of any other value
_FEWEST_OTHERS = 3  # values, without which there is no scale to be far from


def gap_codes(numbers: np.ndarray, rows: np.ndarray) -> list[int]:
    """Those of a column's finite numbers that are all but nines, and lie far from the rest or alone below zero."""
    if not numbers.size or not np.isin(np.abs([numbers.min(), numbers.max()]), _NINES).any():
        return []
    suspects = np.isin(np.abs(numbers), _NINES)
    others = np.unique(numbers[~suspects])
    if others.size < _FEWEST_OTHERS or np.mean(np.floor(others) % 10 == 9) > 0.5:  # prices end in nines
        return []
    largest = np.abs(others).max()
    tail = largest / max(float(np.median(np.abs(others))), 1e-300)  # a long tail may well run on to a cap of nines
    far = suspects & ((np.abs(numbers) / max(_FAR, tail) > largest) | ((numbers < 0) & (others[0] >= 0)))
    return np.unique(numbers[far]).astype(int).tolist() if rows[far].sum() > 1 else []  # one row may be chance


def are_versions(values: Values, present: np.ndarray) -> bool:
    """Whether the cells are such as 3.9 and 3.10, or 3.9.1. No program writes numbers both with and without padding."""
    if not values.cells.head(100).str.contains(_VERSION).all():  # spares a long column of numbers the search
        return False
    padded_or_long = r"^[0-9]+\.(?:[1-9]0$|[0-9]{1,2}\.[0-9])"
    if not (present & values.holds(padded_or_long, ".")).any() or not values.holds(_VERSION)[present].all():
        return False
    parts = values.cells.filter(present).str.split(".")
    if (parts.list.len() > 2).any():
        return True
    minors = parts.list.get(1, null_on_oob=True).drop_nulls().cast(pl.Int64).unique().sort().to_numpy()
    has_short = ((minors > 0) & (minors < 10)).any()
    return bool(has_short and np.diff(minors).max() <= _LONGEST_JUMP)


def longest_code_list(values: Values, present: np.ndarray) -> str | None:
    """The cell with the most codes, if every cell could list some of a few codes, as 1,3 does."""
    if not values.holds(",", ",").any() or not values.holds(_CODE_LIST)[present].all():
        return None
    cells = values.cells.filter(present).unique().sort()
    lists = cells.str.split(",")
    lengths = lists.list.len()
    if (lists.list.n_unique() < lengths).any() or lists.explode().n_unique() > _MOST_CODES:
        return None
    return str(cells[lengths.arg_max() or 0]) if (lengths > 1).any() else None
