"""Stata, SPSS and SAS files, with their value labels, declared gaps and dates."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.model.spelling import as_text
from cliquewise.runtime.extras import require
from cliquewise.tables.io.content import Content
from cliquewise.tables.io.layout import Request
from cliquewise.tables.schema.scales import known_order
from cliquewise.tables.table import Table, named_table


def _levels(labels: Mapping[Any, str], gaps: list[dict[str, Any]], cells: pl.Series) -> dict[Any, str]:
    """In the order of their codes, without those of declared gaps. Two codes never get one label."""
    own = {code: label for code, label in labels.items() if isinstance(code, str) == (cells.dtype == pl.String)}
    own = {code: own[code].strip() for code in sorted(own) if not any(gap["lo"] <= code <= gap["hi"] for gap in gaps)}
    uses = Counter(own.values())
    return {
        code: label if label and uses[label] == 1 else f"{label} ({as_text(code)})".strip()
        for code, label in own.items()
    }


def read_statistical(reader: str, content: Content, request: Request) -> Iterator[Table]:
    """`reader` is the name of pyreadstat's function."""
    library = require("pyreadstat", "A Stata, SPSS or SAS file", "cliquewise[surveys]")
    stored, encoding = content.unzipped(), request.options.get("encoding")

    def read(**options: Any) -> Any:
        source = str(stored) if isinstance(stored, Path) else io.BytesIO(stored)
        try:
            return getattr(library, reader)(
                source, output_format="polars", **options, **({"encoding": encoding} if encoding else {})
            )
        except (library.ReadstatError, library.PyreadstatError) as error:
            raise CliquewiseError(f"Cannot read {content.source}: {error}.") from error

    frame, facts = read()
    gaps = read(metadataonly=True, user_missing=True)[1].missing_ranges if reader == "read_sav" else {}
    columns, nominal, partly = frame.to_dict(), set(), []
    for name, labels in facts.variable_value_labels.items():
        if name in columns and (levels := _levels(labels, gaps.get(name, []), columns[name])):
            cells = (
                columns[name].replace("", None) if columns[name].dtype == pl.String else columns[name].cast(pl.Float64)
            )
            if not set(cells.drop_nulls().unique()) <= levels.keys():
                partly.append(
                    f"{name} ({listing([f'{as_text(code)} is {label}' for code, label in levels.items()], 3)})"
                )
                continue
            codes = pl.Series(list(levels), dtype=cells.dtype, strict=False)
            columns[name] = cells.replace_strict(
                codes, list(levels.values()), return_dtype=pl.Enum(list(levels.values()))
            )
            if facts.variable_measure.get(name) != "ordinal" and not (
                len(levels) > 2 and known_order(list(levels.values()))
            ):
                nominal.add(name)
    if partly:
        notify(
            f"Only some values have labels, so the codes were kept, in {'; '.join(partly[:4])}. Name any gaps with na."
        )
    titles = {name: title for name, title in facts.column_names_to_labels.items() if title and title != name}
    yield named_table(pl.DataFrame(columns), nominal=frozenset(nominal), titles=titles)
