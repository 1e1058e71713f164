"""What the caller and the stored types say of each column. It is all checked before any of the budget is spent."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError, listing, not_found
from cliquewise.model.spelling import GAP_SPELLINGS, parse_number
from cliquewise.privacy.cells import BOOLEAN, INTEGER, NUMBER, TEXT, Reading, Stored
from cliquewise.privacy.settings import PrivacySettings
from cliquewise.tables.options import AUTO, TableOptions, gap_marks
from cliquewise.tables.schema.binning import given_cuts

LABEL = "label"
_WIDEST = np.array([-math.inf, math.inf])  # values that no edges span, so that `given_cuts` keeps every edge
_LARGEST = 2.0**53  # of a bound


@dataclass(frozen=True)
class Declared:
    stored: Stored
    reading: Reading
    kind: str | None  # LABEL or a kind of bins; None for text whose kind must be found
    labels: tuple[str, ...] = ()
    ordered: bool = False
    bounds: tuple[float, float] | None = None
    cuts: tuple[float, ...] = ()
    bins: int | None = None

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def may_find_labels(self) -> bool:
        return self.kind in (None, LABEL) and not self.labels


def _for_column(option: Any, name: str) -> Any:
    return option.get(name) if isinstance(option, Mapping) else option


def _kind_of_value(value: Any) -> str:
    """Of a bound or an edge, for a column of text."""
    if isinstance(value, time):
        return "time"
    is_moment = isinstance(value, date | np.datetime64) or (isinstance(value, str) and parse_number(value) is None)
    return "datetime" if is_moment else NUMBER


def _kind(stored: Stored, wanted: Any, points: Sequence[Any]) -> str | None:
    if stored.kind not in (TEXT, INTEGER, NUMBER):
        return stored.kind
    if wanted == "ordered":
        raise CliquewiseError(f"With epsilon, the order of {stored.name!r} is not found. List its labels in types.")
    if wanted in (LABEL, TEXT):
        return LABEL
    if stored.kind != TEXT or wanted == NUMBER:
        return NUMBER
    if wanted == "date":
        return "datetime"
    return _kind_of_value(points[0]) if points else None


def _bounds(name: str, kind: str, ends: Sequence[Any]) -> tuple[float, float]:
    problem = CliquewiseError(f"The bounds of {name!r} must be two rising values of its kind, {kind}, not {ends!r}.")
    try:
        points = given_cuts(name, kind, _WIDEST, ends)
    except CliquewiseError:
        raise problem from None
    if len(points) != 2 or max(map(abs, points)) >= _LARGEST:
        raise problem
    return points[0], points[1]


def _declared(stored: Stored, options: TableOptions, ends: Sequence[Any]) -> Declared:
    name = stored.name
    marks = gap_marks(options, name)
    gaps = GAP_SPELLINGS if marks is None else marks
    wanted = _for_column(options.get("types"), name)
    rule = _for_column(options.get("bins"), name)
    edges = rule if isinstance(rule, tuple) else ()

    labels: tuple[str, ...] = ("0", "1") if stored.kind == BOOLEAN else ()
    ordered = False
    if stored.kind in (TEXT, INTEGER, NUMBER) and isinstance(wanted, tuple):
        labels = wanted
        ordered = True
    elif stored.kind in (TEXT, INTEGER, NUMBER) and wanted != NUMBER and not (ends or edges):
        labels = stored.levels
        ordered = stored.ordered
    gaps = tuple(mark for mark in gaps if mark not in labels)
    reading = Reading(gaps, options.get("decimal", "."), options.get("dayfirst"))

    kind = LABEL if labels else _kind(stored, wanted, [*ends, *edges])
    if kind == LABEL and (ends or edges):
        raise CliquewiseError(f"{name!r} is taken as labels, so it can have neither bounds nor edges.")
    bounds = _bounds(name, str(kind), ends) if ends else None
    cuts = tuple(given_cuts(name, str(kind), _WIDEST, edges))
    return Declared(stored, reading, kind, labels, ordered, bounds, cuts, None if edges or rule == AUTO else rule)


def declare(
    columns: Sequence[Stored], names: Sequence[str], options: TableOptions, settings: PrivacySettings
) -> list[Declared]:
    """`names` are those of all the table's columns, used or not."""
    bounds = {str(name): ends for name, ends in (settings.bounds or {}).items()}
    given: dict[str, Any] = {**options, "bounds": bounds}
    for option in ("types", "bins", "na", "missing", "bounds"):
        for name in given[option] if isinstance(given.get(option), Mapping) else ():
            if name not in names:
                raise not_found(f"{option} names no column:", name, names)
    return [_declared(stored, options, bounds.get(stored.name, ())) for stored in columns]


def public_facts(columns: Sequence[Declared]) -> tuple[str, ...]:
    """A phrase for each thing that the guarantee takes as known."""
    facts = {
        "labels": [each.name for each in columns if each.labels and each.stored.kind != BOOLEAN],
        "bounds": [each.name for each in columns if each.bounds],
        "edges": [each.name for each in columns if each.cuts],
    }
    given = [f"the {fact} of {listing(names, len(names))}" for fact, names in facts.items() if names]
    return ("the names and stored types of the columns", *given)
