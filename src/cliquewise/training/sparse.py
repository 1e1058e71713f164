"""Large tables that are nearly all zeros, whether they come sparse or dense."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.encoded import gap_code
from cliquewise.data.sparse import SparseSource
from cliquewise.data.weights import is_distribution
from cliquewise.runtime.memory import memory_budget, require_memory
from cliquewise.search.learners import Auto
from cliquewise.tables.options import TableOptions, check_table_options
from cliquewise.tables.sparse.table import MOST_CELLS_AS_CODES, as_sparse
from cliquewise.training.settings import Settings

_SPARSE = 1 / 32  # of the cells; a fuller table is counted faster from bit vectors


def open_sparse(data: Any, options: TableOptions, settings: Settings) -> AbstractContextManager[Dataset] | None:
    if (table := as_sparse(data)) is None:
        return None
    from cliquewise.tables.sparse.encode import encode_sparse

    found = encode_sparse(table, check_table_options(options))
    (weights, design), cells = found.weighting, len(table) * len(found.variables)
    needs_rows = {
        "A survey's design": design,
        "A gap": (found.codes == gap_code(found.codes)).any(),
        "A column with values below zero": found.usual.any(),
        "bootstrap": settings.bootstrap,
        "validation": settings.validation is not None,
        "An exact distribution": settings.sample_size or is_distribution(weights),
    }
    if cells <= MOST_CELLS_AS_CODES or np.count_nonzero(found.codes) > _SPARSE * cells or any(needs_rows.values()):
        subject = next((f"{name}, in this sparse table," for name, given in needs_rows.items() if given), "This table")
        require_memory(2 * cells, memory_budget(settings.memory_limit), subject)
        return nullcontext(table_dataset(found.table(), settings.sample_size))
    source = SparseSource(found.matrix(), [len(variable.states) for variable in found.variables], weights)
    return nullcontext(Dataset(found.variables, source.total, source, None, False, found.columns, found.library))


def like_its_sparse_twin(dataset: Dataset, settings: Settings) -> Dataset:
    """So that the default search takes the same course on both. A named method keeps its own."""
    table = dataset.table
    if table is None or table.codes.size <= MOST_CELLS_AS_CODES or settings.method != Auto.name:
        return dataset
    plain = table.weights is None and not settings.bootstrap and settings.validation is None and max(table.cards) == 2
    if not plain or np.count_nonzero(table.codes) > _SPARSE * table.codes.size or dataset.has_gaps:
        return dataset
    from scipy.sparse import csr_array

    return replace(dataset, own_source=SparseSource(csr_array(table.codes).T, table.cards))
