"""A table of cases for a model, and results given back in the table's own form."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.points import Points, RawPoints
from cliquewise.inference.unseen import pool_state, pooled_labels
from cliquewise.model.spelling import BOOLEANS, GAP_SPELLINGS, as_text, composed
from cliquewise.model.variable import Label, Variable
from cliquewise.runtime.text import unused_name
from cliquewise.tables.column import Column
from cliquewise.tables.frames.decode import bin_values, decode_column, frame_of, from_polars
from cliquewise.tables.frames.fill import Fill, Repair
from cliquewise.tables.frames.results import result_frame
from cliquewise.tables.limits import MAX_STATES
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.schema.matching import GAP, UNSEEN
from cliquewise.tables.table import Table, nameless_columns
from cliquewise.tables.weighting import read_weighting, read_weights

NON_ANSWER = min(GAP, UNSEEN) - 1  # such as "Don't know": a gap to the model, but a cell that is never filled


@dataclass(frozen=True)
class Match:
    """A column of the table that belongs to a variable."""

    position: int
    column: Column
    states: np.ndarray  # for each of the column's values, or GAP, UNSEEN or NON_ANSWER
    as_labels: bool  # a binned column that holds the labels of bins
    decimal: str

    def holders(self, variable: Variable) -> np.ndarray:
        """For each state, a row that holds its very label, or -1."""
        holders, column = np.full(len(variable.states), -1), self.column
        if variable.bins is not None or (column.index is None and len(column.values) > MAX_STATES):
            return holders
        rows = np.arange(len(column.values))
        if column.index is not None:
            rows[:] = -1
            rows[column.index] = np.arange(column.index.size)
        exact = (self.states >= 0) & (rows >= 0)
        if column.values.dtype == pl.String:  # a rare label or a stray spelling does not stand for its state
            exact &= [cell == variable.states[state] for cell, state in zip(column.values, np.maximum(self.states, 0))]
        holders[self.states[exact]] = rows[exact]
        return holders

    def repair(self, variable: Variable, codes: np.ndarray, values: "BinValues") -> Repair | None:
        """What fills the column's gaps from `codes`, which has a state for every row."""
        if not (gaps := self.states == GAP).any():
            return None
        rows = np.flatnonzero(self.column.spread(gaps))
        states = codes.take(rows)
        known = (states < len(variable.states)) & (states != variable.missing_state)
        if not known.any():
            return None
        rows, states, order, fill = rows[known], states[known], None, None
        holders = self.holders(variable).take(states)
        if (held := holders >= 0).any():
            order = np.arange(codes.size)
            order[rows[held]] = holders[held]
            rows, states = rows[~held], states[~held]
        if rows.size:
            points = None if self.as_labels or variable.bins is None else values(rows, states)
            fill = Fill.of(variable, rows, states, points, self.decimal)
        return Repair(order, fill)


BinValues = Callable[[np.ndarray, np.ndarray], pl.Series]  # from rows and their states


@dataclass(frozen=True)
class Cases:
    variables: tuple[Variable, ...]
    codes: np.ndarray  # (variables, rows); the gap code for a gap, an absent column and an unseen label
    _table: Table
    _matches: Mapping[int, Match]
    _options: ReadOptions
    _raw_points: Mapping[int, RawPoints]
    first_row: int = field(default=0, kw_only=True)  # of the whole table, where these rows are a block of it

    @cached_property
    def encoded(self) -> EncodedTable:
        return EncodedTable(self.variables, self.codes, None, (), self.library, self._raw_points)

    @property
    def points(self) -> Points:
        """A number that is no state of the model keeps its value here, and a bin's label stands for its median."""
        return self.encoded.points

    @property
    def library(self) -> str:
        return self._table.frame_library

    @property
    def rows(self) -> int:
        return self._table.rows

    @cached_property
    def unseen(self) -> np.ndarray:
        """Which cells hold a value that the model has never seen. Such a count has the code of the nearest one."""
        unseen = np.zeros(self.codes.shape, bool)
        for row, match in self._matches.items():
            if (match.states == UNSEEN).any():
                unseen[row] = match.column.spread(match.states == UNSEEN)
        return unseen

    @cached_property
    def log_pool_shares(self) -> dict[int, np.ndarray]:
        """For each variable with a pool of rare labels, the log of each cell's share of its state."""
        found = {}
        for row, match in self._matches.items():
            if (pool := pool_state(self.variables[row])) is None:
                continue
            places = np.flatnonzero(match.states == pool)
            cells = match.column.values.gather(places).to_list()
            logs = np.zeros(match.states.size)
            logs[places] = np.log([share for _, share in pooled_labels(self.variables[row], cells)])
            found[row] = match.column.spread(logs)
        return found

    def new_labels(self, row: int) -> list[Label]:
        """Those that the model has never seen, typed as the variable's own are."""
        variable, match = self.variables[row], self._matches.get(row)
        if match is None or variable.bins is not None:
            return []
        places = np.flatnonzero((match.states == UNSEEN) & (match.column.counts(None) > 0))
        if variable.numeric and places.size:
            numbers = np.unique(self._raw_points[row].values[places]).tolist()
            whole = all(isinstance(state, int | None) for state in variable.states)
            return [int(each) if whole and each.is_integer() else each for each in numbers if each == each]
        texts = sorted({composed(as_text(cell).strip()) for cell in match.column.values.gather(places)})
        return (
            [*texts] if is_text(variable) else list(dict.fromkeys(BOOLEANS.get(text.lower(), text) for text in texts))
        )

    def cell(self, variable: int, row: int) -> Any:
        """As the table has it."""
        column = self._matches[variable].column
        return column.values[row if column.index is None else int(column.index[row])]

    def like_the_table(self, values: np.ndarray) -> Any:
        """From (variables, rows): a number for each cell of the table, and a gap in any column that the model lacks."""
        matrix = np.full((len(self.names), self.rows), np.nan)
        matrix[[match.position for match in self._matches.values()]] = values[list(self._matches)]
        if self._table.library == "numpy":
            return matrix.T
        frame = result_frame({}, dict(zip(self.names, matrix)), self.library)
        native = self._table.native
        return frame.set_axis(native.index).set_axis(native.columns, axis=1) if self.library == "pandas" else frame

    @property
    def names(self) -> Sequence[str]:
        """Of the table's columns."""
        return self._table.names

    @property
    def absent(self) -> tuple[str, ...]:
        """The variables that the table has no column for."""
        return tuple(variable.name for row, variable in enumerate(self.variables) if row not in self._matches)

    def weights(self, weights: Any) -> np.ndarray | None:
        """Checked weights, from the name of a column or from one number a row."""
        return read_weights(self._table, weights, self._options)

    def weighted(self, options: Mapping[str, Any]) -> EncodedTable:
        """With the weights and the design that the options name."""
        weights, design = read_weighting(self._table, {**self._options, **options})
        return replace(self.encoded, weights=weights, design=design)

    def filled(
        self,
        codes: np.ndarray,
        rng: np.random.Generator | None = None,
        points: Mapping[int, np.ndarray] | None = None,
        *,
        exact_text: bool = True,
    ) -> Any:
        """The input with its gaps filled from `codes`. A bin gives its `points`, or its median, or with `rng` a draw.

        A column from a text file becomes numbers only if each cell would be written back as it was. Without
        `exact_text` it does so even where that turns 1.50 into 1.5.
        """
        repairs = {}
        for row, match in self._matches.items():
            variable = self.variables[row]
            values = partial(_bin_values, variable, (points or {}).get(row), rng)
            if repair := match.repair(variable, codes[row], values):
                repairs[match.position] = repair
        native, library = self._table.native, self._table.library
        if library == "numpy":
            return _filled_array(native, repairs)
        if library == "pandas":
            native = native.copy()
            for position, repair in repairs.items():
                native.isetitem(position, repair(native.iloc[:, position], library))
            return native
        if library == "pyarrow":
            for position, repair in repairs.items():
                cells = repair(native.column(position), library)
                native = native.set_column(position, native.field(position).with_type(cells.type), cells)
            return native
        columns = list(nameless_columns(native).values())
        for position, repair in repairs.items():
            columns[position] = repair(columns[position], library)
        return self._typed(columns, repairs, exact_text)

    def series(self, variable: Variable, codes: np.ndarray) -> Any:
        """One label for each row."""
        library = self._table.library
        labels = decode_column(variable, codes, library)
        if library == "pandas":
            return frame_of({variable.name: labels}, library)[variable.name].set_axis(self._table.native.index)
        return labels.alias(variable.name) if library == "polars" else labels

    def frame(self, columns: Mapping[str, pl.Series]) -> Any:
        """Numbers or moments, a row for each of the table's. One column alone comes as a series."""
        library = self._table.library
        arrays = {
            name: each.to_numpy() if library == "numpy" else from_polars(each, library)
            for name, each in columns.items()
        }
        if library == "numpy":
            return np.column_stack(list(arrays.values())) if len(arrays) > 1 else arrays.popitem()[1]
        frame = frame_of(arrays, library)
        frame = frame.set_axis(self._table.native.index) if library == "pandas" else frame
        return frame if len(arrays) > 1 else frame[next(iter(arrays))]

    def numbers(self, columns: Mapping[str, np.ndarray]) -> Any:
        """A frame of floats, a row for each of the table's. NaN is the library's gap."""
        if self._table.library == "numpy":
            return np.column_stack([np.empty((self.rows, 0)), *columns.values()])
        frame = result_frame({}, columns, self.library)
        return frame.set_axis(self._table.native.index) if self.library == "pandas" else frame

    def probabilities(self, variable: Variable, matrix: np.ndarray) -> Any:
        """A frame from a matrix of shape (rows, states)."""
        library = self._table.library
        if library == "numpy":
            return matrix
        if library == "pandas":
            import pandas

            plain = len({type(state) for state in variable.states}) == 1
            labels = pandas.Index(variable.states, dtype=None if plain else object)
            return pandas.DataFrame(matrix, self._table.native.index, labels)
        columns: dict[str, np.ndarray] = {}
        for state in range(len(variable.states)):
            columns[unused_name(variable.describe(state), columns)] = np.ascontiguousarray(matrix[:, state])
        return frame_of(columns, library)

    def beside(self, columns: Mapping[str, Any], *, exact_text: bool = True) -> pl.DataFrame:
        """The input as polars, with more columns at its right. A name that is taken gets an underscore."""
        own = list(nameless_columns(self._table.to_polars()).values())
        joined = self._typed(own, (), exact_text).to_dict()
        for name, cells in columns.items():
            plain = isinstance(cells, np.ndarray) and cells.dtype == object
            joined[unused_name(name, joined)] = pl.Series(cells.tolist() if plain else cells)
        return pl.DataFrame(joined)

    def _typed(self, columns: list[pl.Series], filled: Container[int], exact_text: bool) -> pl.DataFrame:
        """Text in a workbook stays text, except in a column that was text only because words marked its gaps."""
        if self._table.untyped:
            texts = {match.position for row, match in self._matches.items() if is_text(self.variables[row])}
            columns = [
                _as_numbers(series, exact_text)
                if position not in texts and (self._table.all_text or position in filled)
                else series
                for position, series in enumerate(columns)
            ]
        names = self._table.native.columns if self._table.library == "polars" else self._table.names
        return pl.DataFrame(dict(zip(names, columns)))


def _bin_values(
    variable: Variable, points: np.ndarray | None, rng: np.random.Generator | None, rows: np.ndarray, states: np.ndarray
) -> pl.Series:
    assert variable.bins is not None
    return bin_values(variable.bins, states, rng, None if points is None else points.take(rows))


def is_text(variable: Variable) -> bool:
    return variable.bins is None and any(isinstance(state, str) for state in variable.states)


def _as_numbers(series: pl.Series, exact_text: bool) -> pl.Series:
    """Text as numbers or booleans, if every cell is one."""
    if series.dtype != pl.String or series.null_count() == len(series):
        return series
    text = series if exact_text else series.str.strip_chars().replace(["", *GAP_SPELLINGS], None)
    if (text if exact_text else text.str.to_lowercase()).is_in(["true", "false"]).all():
        return text.str.to_lowercase() == "true"
    for dtype in (pl.Int64, pl.Float64):
        numbers = text.cast(dtype, strict=False)
        if numbers.null_count() == text.null_count():
            if exact_text:
                same = (numbers.cast(pl.String).str.strip_suffix(".0") == text).all()
                return numbers if same and not text.str.contains("e", literal=True).any() else series
            return series if text.str.contains("^0[0-9]|^-?[0-9]{19,}$").any() else numbers
    return series


def _filled_array(array: np.ndarray, repairs: Mapping[int, Repair]) -> np.ndarray:
    columns = {position: repair(array[:, position], "numpy") for position, repair in repairs.items()}
    filled = array.astype(np.result_type(array.dtype, *{cells.dtype for cells in columns.values()}))
    for position, cells in columns.items():
        filled[:, position] = cells
    return filled
