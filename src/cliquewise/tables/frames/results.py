"""Results that are tables, as frames of the caller's library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from cliquewise.model.variable import Variable
from cliquewise.runtime.forking import require_own_threads
from cliquewise.runtime.text import unused_name
from cliquewise.tables.frames.decode import decode_column, frame_of, from_polars


def _numbers(values: Any, library: str) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind == "i":
        return from_polars(pl.Series(values.ravel()), library)
    return from_polars(pl.Series(np.array(values, float).ravel(), nan_to_null=True), library)


def result_frame(texts: Mapping[str, Sequence[Any]], numbers: Mapping[str, Any], library: str) -> Any:
    """Columns of text, and then of numbers. None or NaN among those is the library's gap."""
    require_own_threads()
    columns: dict[str, Any] = {
        name: pl.Series(cells, dtype=pl.String) if library == "polars" else list(cells) for name, cells in texts.items()
    }
    return frame_of(columns | {name: _numbers(values, library) for name, values in numbers.items()}, library)


def cell_frame(variables: Sequence[Variable], tables: Mapping[str, np.ndarray], library: str) -> Any:
    """A row for each cell of some tables over the same variables."""
    require_own_threads()
    states = np.indices([len(variable.states) for variable in variables]).reshape(len(variables), -1)
    columns = {variable.name: decode_column(variable, codes, library) for variable, codes in zip(variables, states)}
    for name, table in tables.items():
        columns[unused_name(name, columns)] = _numbers(table, library)
    return frame_of(columns, library)
