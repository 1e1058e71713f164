"""Stata, SPSS and SAS files, with their value labels, gaps and dates."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.model.spelling import as_text, is_non_answer
from cliquewise.runtime.extras import require
from cliquewise.tables.io.content import Content
from cliquewise.tables.io.layout import Request
from cliquewise.tables.io.stored_moments import as_moments
from cliquewise.tables.options import gap_marks
from cliquewise.tables.schema.scales import evident_order
from cliquewise.tables.table import Table, named_table

Labels = dict[Any, str]  # by code

# By the name of pyreadstat's function.
PROGRAMS = {"read_dta": "Stata", "read_sav": "SPSS", "read_por": "SPSS", "read_sas7bdat": "SAS", "read_xport": "SAS"}
_RESERVED_CODE = re.compile(r"-[0-9]+|9*[6-9]|([6-9])\1+")  # as surveys number what is no answer: -1, 8, 97, 777


@dataclass
class _Labelled:
    """A column with value labels."""

    cells: pl.Series  # an enum, or the codes if only some have labels
    gap_labels: tuple[str, ...]  # of the codes that were made gaps
    outside: str  # one such code that rows have and that nobody declared, as a notice shows it


def read_statistical(reader: str, content: Content, request: Request) -> Iterator[Table]:
    """`reader` is the name of pyreadstat's function."""
    program, encoding = PROGRAMS[reader], request.options.get("encoding")
    read = partial(read_stored, reader, content.unzipped(), content.source, encoding)
    frame, facts = read(disable_datetime_conversion=True)
    declared = read(metadataonly=True, user_missing=True)[1].missing_ranges if reader == "read_sav" else {}
    labels = facts.variable_value_labels
    if program == "SAS":
        labels = _catalogue_labels(content, facts.original_variable_types, encoding)

    columns, labelled, nominal = frame.to_dict(), {}, set()
    for name, cells in columns.items():
        if facts.readstat_variable_types[name] == "float":  # by way of text, so that 0.1 stays 0.1
            cells = cells.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
        ordinal = facts.variable_measure.get(name) == "ordinal"
        if levels := _levels(labels.get(name, {}), declared.get(name, []), cells):
            labelled[name] = _with_labels(cells, levels, gap_marks(request.options, name) or (), ordinal)
            cells = labelled[name].cells
        if isinstance(cells.dtype, pl.Enum):
            if not ordinal or evident_order(cells.dtype.categories.to_list()):  # words overrule their codes
                nominal.add(name)
        elif cells.dtype.is_numeric():
            cells = as_moments(cells, program, facts.original_variable_types[name] or "")
        columns[name] = cells
    if outside := [f"{name}: {column.outside}" for name, column in labelled.items() if column.outside]:
        notify(f"In {content.source}, codes that stand outside their column's values are gaps: {listing(outside, 4)}.")
    titles = {name: title for name, title in facts.column_names_to_labels.items() if title and title != name}
    gap_labels = {name: column.gap_labels for name, column in labelled.items()}
    yield named_table(pl.DataFrame(columns), nominal=frozenset(nominal), titles=titles, gap_labels=gap_labels)


def _with_labels(cells: pl.Series, levels: Labels, marks: Sequence[str], ordinal: bool) -> _Labelled:
    """`marks` are the gaps that the user names, which may be codes."""
    cells = cells.replace("", None) if cells.dtype == pl.String else cells.cast(pl.Float64)
    used = set(cells.drop_nulls().unique())
    named = {code for code in used | levels.keys() if as_text(code) in marks}
    outside = _outside_codes(levels, used - named, ordinal) if cells.dtype != pl.String else []
    gaps = named | set(outside)
    if gaps & used:
        cells = cells.set(cells.is_in(list(gaps & used)), None)
    kept = {code: label for code, label in levels.items() if code not in gaps}
    if kept and used - gaps <= kept.keys():
        codes = pl.Series(list(kept), dtype=cells.dtype, strict=False)
        cells = cells.replace_strict(codes, list(kept.values()), return_dtype=pl.Enum(list(kept.values())))
    shown = (f"{as_text(code)} ({levels[code]})" for code in outside if code in used - named)
    return _Labelled(cells, tuple(label for code, label in levels.items() if code in gaps), next(shown, ""))


def read_stored(
    reader: str, stored: Path | bytes, source: str, encoding: str | None, **options: Any
) -> tuple[Any, Any]:
    """A frame, and pyreadstat's facts about it."""
    library = require("pyreadstat", "A Stata, SPSS or SAS file", "cliquewise[surveys]")
    if encoding and reader == "read_por":
        raise CliquewiseError(f"{source} is a portable file, which has its own encoding. Leave that option out.")
    if encoding:
        options["encoding"] = encoding
    file = str(stored) if isinstance(stored, Path) else io.BytesIO(stored)
    try:
        return getattr(library, reader)(file, output_format="polars", **options)
    except (library.ReadstatError, library.PyreadstatError) as error:
        raise CliquewiseError(f"Cannot read {source}: {error}.") from error


def _catalogue_labels(content: Content, formats: Mapping[str, str | None], encoding: str | None) -> dict[str, Labels]:
    """By column. SAS keeps labels by format, in a catalogue of the table's name or in formats.sas7bcat beside it."""
    if not isinstance(content.stored, Path):
        return {}
    beside = {path.name.lower(): path for path in content.stored.parent.glob("*.[sS][aA][sS]7[bB][cC][aA][tT]")}
    stem = Path(content.stored.name.lower().removesuffix(".gz")).stem
    path = beside.get(f"{stem}.sas7bcat") or beside.get("formats.sas7bcat")
    if path is None:
        return {}
    catalogue = read_stored("read_sas7bcat", path, str(path), encoding)[1].value_labels
    by_format = {name.upper(): labels for name, labels in catalogue.items()}
    # No format's name ends in a digit: those are its width.
    return {name: by_format.get((display or "").upper().rstrip("0123456789."), {}) for name, display in formats.items()}


def _levels(labels: Mapping[Any, str], gaps: list[dict[str, Any]], cells: pl.Series) -> Labels:
    """In the order of their codes, without those of declared gaps. Two codes never get one label."""
    codes = sorted(code for code in labels if code == code and isinstance(code, str) == (cells.dtype == pl.String))
    kept = {code: labels[code].strip() for code in codes if not any(gap["lo"] <= code <= gap["hi"] for gap in gaps)}
    uses = Counter(kept.values())
    return {
        code: label if label and uses[label] == 1 else f"{label} ({as_text(code)})".strip()
        for code, label in kept.items()
    }


def _outside_codes(levels: Labels, used: set[Any], ordinal: bool) -> list[Any]:
    """The codes that are not declared missing, and are no value of a column of numbers or of an ordinal one.

    Their labels say so; or, in any language, they are such as 99 or -1, lie apart from the rest, and name no number.
    """
    unlabelled = used - levels.keys()
    if not unlabelled and not ordinal:
        return []
    suspects = [code for code, label in levels.items() if _is_reserved(code, label)]
    values = unlabelled | (levels.keys() - set(suspects))
    if not values:
        return []
    low, high = min(values), max(values)
    for code in suspects:  # 6 and 7 may well go on from 5, and 9 does not
        high = code if high < code <= high + 1 else high
    if low <= 0 and -high in levels:  # a scale from -2 to 2
        low = min(low, -high)
    # With labels at the two ends alone, the rows may not have reached an end.
    ends = len(levels) == 2 and unlabelled and all(min(levels) < value < max(levels) for value in unlabelled)
    apart = [code for code in suspects if not (low <= code <= high or (ends and max(levels) <= 10))]
    outside = [code for code, label in levels.items() if code in apart or is_non_answer(label)]
    return outside if unlabelled or len(levels) - len(outside) >= 2 else []


def _is_reserved(code: float, label: str) -> bool:
    return _RESERVED_CODE.fullmatch(as_text(code)) is not None and not re.search(r"[0-9]|\bor (?:more|older)", label)
