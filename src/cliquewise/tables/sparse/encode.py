"""Encode a sparse table for learning, with the states that its dense twin would have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cliquewise.data.encoded import EncodedTable, code_type
from cliquewise.data.points import RawPoints
from cliquewise.data.weights import as_row_counts, is_distribution
from cliquewise.errors import CliquewiseError
from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable
from cliquewise.tables.column import Tally
from cliquewise.tables.inputs import refuse_file_options
from cliquewise.tables.options import TableOptions, role_columns
from cliquewise.tables.schema.decide import decide_columns
from cliquewise.tables.sparse.table import SparseTable
from cliquewise.tables.table import Table
from cliquewise.tables.training import check_not_empty, choose_columns, training_codes
from cliquewise.tables.weighting import read_weighting


@dataclass(frozen=True, eq=False)
class SparseCodes:
    variables: tuple[Variable, ...]
    columns: tuple[ColumnReport, ...]
    usual: np.ndarray  # each variable's code where nothing is stored
    codes: np.ndarray  # of each entry of `values`
    values: Any  # compressed sparse columns
    weighting: tuple[np.ndarray | None, Any]
    library: str

    def table(self) -> EncodedTable:
        values, points = self.values, {}
        codes = np.repeat(self.usual[:, None], values.shape[0], axis=1)
        codes[np.repeat(np.arange(len(codes)), np.diff(values.indptr)), values.indices] = self.codes
        for position in (at for at, variable in enumerate(self.variables) if variable.bins):
            own, index = slice(*values.indptr[position : position + 2]), np.zeros(values.shape[0], np.int32)
            index[values.indices[own]] = np.arange(1, own.stop - own.start + 1)
            points[position] = RawPoints(np.append(0.0, values.data[own]), index)
        return EncodedTable(
            self.variables, codes, self.weighting[0], self.columns, self.library, points, self.weighting[1]
        )

    def matrix(self) -> Any:
        """The codes as compressed sparse columns, where each unstored cell must be in its first state."""
        codes = sparse.csc_array((self.codes, self.values.indices.copy(), self.values.indptr.copy()), self.values.shape)
        codes.eliminate_zeros()
        return codes


def _flags(table: SparseTable, names: Sequence[str], values: Any) -> tuple[list[Variable], np.ndarray, np.ndarray]:
    """Of a table of zeros and ones, without a look at each column."""
    kind = bool if values.dtype == bool else int
    sizes = np.full(len(names), 0.5) if table._others else np.diff(values.indptr)  # an item always has both states
    states = [(kind(0), kind(1))[bool(size == len(table)) : 1 + bool(size)] for size in sizes]
    codes = np.repeat(sizes < len(table), np.diff(values.indptr)).astype(np.uint8)
    return list(map(Variable, names, states)), np.zeros(len(names), np.uint8), codes


def encode_sparse(table: SparseTable, options: TableOptions) -> SparseCodes:
    refuse_file_options(options, "already in memory")
    check_not_empty(table._names, len(table))
    if table._others == "unknown":
        raise CliquewiseError("Baskets whose other items are unknown never show an absence, so nothing can be learned.")
    if named := role_columns(options):
        raise CliquewiseError(f"For a sparse table, give {next(iter(named.values()))} as one value a row, not by name.")
    blank = Table(np.empty((len(table), 0)), "numpy", (), weights=table._weights)
    weighting, chosen = read_weighting(blank, options), choose_columns(table._names, options)
    values, names = table._matrix.tocsc(), [table._names[at] for at in chosen]
    values = values if len(chosen) == len(table._names) else values[:, chosen]
    library = "polars" if table._library == "numpy" else table._library
    if (values.data == 1).all() and not table._levels and options.keys().isdisjoint(("types", "bins", "na")):
        variables, usual, codes = _flags(table, names, values)
        kind = "boolean" if values.dtype == bool else "integer"
        reports = tuple(ColumnReport(each.name, kind, len(each.states), 0, "") for each in variables)
        return SparseCodes(tuple(variables), reports, usual, codes, values, weighting, library)
    counts, tallies, places = as_row_counts(np.ones(len(table)) if weighting[0] is None else weighting[0]), [], []
    assert counts is not None
    for position, (name, start, stop) in enumerate(zip(names, values.indptr[:-1], values.indptr[1:])):
        distinct, index = np.unique(np.append(values.data[start:stop], values.dtype.type(0)), return_inverse=True)
        own = counts[values.indices[start:stop]]
        sizes, cells = (
            np.bincount(index, np.append(own, max(counts.sum() - own.sum(), 0) * (stop - start < len(table)))),
            pl.Series(distinct),
        )
        if levels := table._levels and table._levels[chosen[position]]:
            index = np.nan_to_num(distinct, nan=len(levels)).astype(int)[index]
            cells, sizes = (
                pl.Series([*levels, None]),
                np.bincount(np.nan_to_num(distinct, nan=len(levels)).astype(int), sizes, len(levels) + 1),
            )
        tallies.append(Tally(name, cells, sizes, bool(levels), False, False))
        places.append(index)
    decisions = decide_columns(tallies, options, exact=is_distribution(weighting[0]))
    kept = [at for at, decision in enumerate(decisions) if decision.variable]
    variables = [variable for decision in decisions if (variable := decision.variable)]
    if not variables:
        raise CliquewiseError("No column is left to learn from.")
    dtype = code_type(max(len(variable.states) for variable in variables))
    coded = [training_codes(decisions[at].values, variable, dtype)[places[at]] for at, variable in zip(kept, variables)]
    usual, codes = np.array([each[-1] for each in coded]), np.concatenate([each[:-1] for each in coded])
    return SparseCodes(
        tuple(variables), tuple(each.report for each in decisions), usual, codes, values[:, kept], weighting, library
    )
