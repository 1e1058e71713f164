"""Encode a sparse table from its stored cells alone, with the states that its dense twin would have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cliquewise.data.design import Design
from cliquewise.data.encoded import EncodedTable, code_type
from cliquewise.data.points import RawPoints
from cliquewise.data.weights import are_repeats, as_row_counts, is_distribution
from cliquewise.errors import CliquewiseError
from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable
from cliquewise.runtime.memory import require_memory
from cliquewise.tables.column import Column, Tally
from cliquewise.tables.inputs import refuse_file_options
from cliquewise.tables.options import TableOptions, role_columns
from cliquewise.tables.schema.codes import sample_rows
from cliquewise.tables.schema.decide import Decision, decide_columns
from cliquewise.tables.sparse.dense import dense_table
from cliquewise.tables.sparse.table import MOST_CELLS_AS_CODES, SparseTable
from cliquewise.tables.training import check_not_empty, choose_columns, column_reports, kept_variables, training_codes
from cliquewise.tables.weighting import note_sampling_weights, read_weighting, role_position

_OPTIONS_FOR_VALUES = ("types", "bins", "na")  # those that can change the states of zeros and ones


@dataclass(frozen=True, eq=False)
class SparseCodes:
    variables: tuple[Variable, ...]
    columns: tuple[ColumnReport, ...]
    usual: np.ndarray  # each variable's code where nothing is stored
    codes: np.ndarray  # of each entry of `values`
    values: Any  # compressed sparse columns
    weights: np.ndarray | None
    design: Design | None
    library: str

    def table(self, budget: int, subject: str = "This sparse table") -> EncodedTable:
        """The code of every cell. `subject` is what is refused if there is no room for them."""
        values = self.values
        require_memory(2 * values.shape[0] * values.shape[1], budget, subject)
        codes = np.repeat(self.usual[:, None], values.shape[0], axis=1)
        codes[np.repeat(np.arange(len(codes)), np.diff(values.indptr)), values.indices] = self.codes
        points = {at: _points(values, at) for at, variable in enumerate(self.variables) if variable.bins}
        return EncodedTable(self.variables, codes, self.weights, self.columns, self.library, points, self.design)

    def matrix(self) -> Any:
        """The codes as compressed sparse columns, where each unstored cell must be in its first state."""
        arrays = self.codes.copy(), self.values.indices.copy(), self.values.indptr.copy()
        codes = sparse.csc_array(arrays, self.values.shape)
        codes.eliminate_zeros()
        return codes


def _points(values: Any, column: int) -> RawPoints:
    start, stop = values.indptr[column : column + 2]
    index = np.zeros(values.shape[0], np.int32)
    index[values.indices[start:stop]] = np.arange(1, stop - start + 1)
    return RawPoints(np.append(0.0, values.data[start:stop]), index)


def stays_sparse(table: SparseTable, options: TableOptions) -> bool:
    """Whether `encode_sparse` takes the table. Any other is made dense, and read like every table."""
    if table._others == "unknown":
        raise CliquewiseError("Baskets whose other items are unknown never show an absence, so nothing can be learned.")
    if "multiple" in options:
        return False
    return len(table) * len(table.items) > MOST_CELLS_AS_CODES or _are_flags(table, table._matrix, options)


def _are_flags(table: SparseTable, values: Any, options: TableOptions) -> bool:
    return not table._levels and options.keys().isdisjoint(_OPTIONS_FOR_VALUES) and bool((values.data == 1).all())


def encode_sparse(table: SparseTable, options: TableOptions, budget: int) -> SparseCodes:
    """The codes of the stored cells, for a table that `stays_sparse`."""
    refuse_file_options(options, "already in memory")
    check_not_empty(table.items, len(table))
    roles = role_columns(options)
    for name, role in roles.items():
        role_position(table.items, name, role)
    weights, design = read_weighting(dense_table(table, budget, list(roles)), options)
    if design is None:
        note_sampling_weights(weights)
    chosen = choose_columns(table.items, options)
    names = [table.items[at] for at in chosen]
    values = table._matrix.tocsc()
    if len(chosen) < len(table.items):
        values = values[:, chosen]
    library = "polars" if table._library == "numpy" else table._library

    if _are_flags(table, values, options) and (table._others or weights is None or weights.all()):
        decisions, usual, codes = _flags(table, names, values)
        variables = tuple(decision.variable for decision in decisions if decision.variable)
    else:
        counts = as_row_counts(np.ones(len(table)) if weights is None else weights)
        assert counts is not None
        levels = [table._levels[at] if table._levels else None for at in chosen]
        repeats = design is None and are_repeats(weights)
        tallies, places = zip(*(_tally(name, values, at, levels[at], counts, repeats) for at, name in enumerate(names)))

        def sample() -> list[Column]:
            rows = sample_rows(len(table), len(names), weights if repeats else None)
            return dense_table(table[rows], budget, names).columns(range(len(names)))

        exact = is_distribution(weights)
        decisions = decide_columns(tallies, options, exact=exact, keep_weightless=not repeats, sample=sample)
        variables = kept_variables(decisions, options)
        kept = [at for at, decision in enumerate(decisions) if decision.variable]
        dtype = code_type(max(len(variable.states) for variable in variables))
        coded = [training_codes(decisions[at].values, each, dtype)[places[at]] for at, each in zip(kept, variables)]
        usual = np.array([each[-1] for each in coded])
        codes = np.concatenate([each[:-1] for each in coded])
        values = values[:, kept]
    reports = column_reports(table.items, decisions, options)
    return SparseCodes(variables, reports, usual, codes, values, weights, design, library)


def _flags(table: SparseTable, names: Sequence[str], values: Any) -> tuple[list[Decision], np.ndarray, np.ndarray]:
    """For zeros and ones, without a look at each column: the decisions, the usual codes and the stored codes."""
    boolean = values.dtype == bool
    zero, one = (False, True) if boolean else (0, 1)
    stored = np.diff(values.indptr)
    is_item = bool(table._others)  # which always has both states
    has_zeros = (stored < len(table)) | is_item
    has_ones = (stored > 0) | is_item
    decisions = []
    for name, with_zeros, with_ones in zip(names, has_zeros.tolist(), has_ones.tolist()):
        states = (zero,) * with_zeros + (one,) * with_ones
        report = ColumnReport(name, "boolean" if boolean else "integer", len(states), 0, "")
        decisions.append(Decision(Variable(name, states, ordered=not boolean), report, None))  # type: ignore[arg-type]
    return decisions, np.zeros(len(names), np.uint8), np.repeat(has_zeros, stored).astype(np.uint8)


def _tally(
    name: str, values: Any, column: int, levels: Sequence[str] | None, counts: np.ndarray, repeats: bool
) -> tuple[Tally, np.ndarray]:
    """A column's tally, and the place in it of each stored cell and then of the cells that are not stored."""
    start, stop = values.indptr[column : column + 2]
    cells = np.append(values.data[start:stop], values.dtype.type(0))
    weights = counts[values.indices[start:stop]]
    rest = max(counts.sum() - weights.sum(), 0)
    if stop - start == len(counts):  # no cell is a zero, so it is no state
        cells[-1] = cells[0]
        rest = 0
    if levels:
        places = np.nan_to_num(cells, nan=len(levels)).astype(int)
        distinct = pl.Series([*levels, None])
    else:
        numbers, places = np.unique(cells, return_inverse=True)
        distinct = pl.Series(numbers)
    sums = np.bincount(places, np.append(weights, rest), len(distinct))
    sizes = np.append(np.ones(stop - start), len(counts) - (stop - start))
    rows = None if repeats else np.bincount(places, sizes, len(distinct))
    return Tally(name, distinct, sums, bool(levels), rows=rows), places
