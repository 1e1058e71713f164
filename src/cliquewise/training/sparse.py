"""Learn from a sparse table. A large one is counted from its stored cells."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from cliquewise.data.dataset import CountedDataset, Dataset, table_dataset
from cliquewise.data.encoded import gap_code
from cliquewise.data.sparse import SparseSource
from cliquewise.data.weights import is_distribution
from cliquewise.runtime.memory import memory_budget
from cliquewise.tables.options import TableOptions, check_table_options
from cliquewise.tables.sparse.table import MOST_CELLS_AS_CODES, as_sparse
from cliquewise.training.settings import Settings

_MOST_FILLED = 1 / 32  # of the cells; a fuller table is counted faster from bit vectors


def open_sparse(data: Any, options: TableOptions, settings: Settings) -> AbstractContextManager[Dataset] | None:
    """None unless the data is a sparse table that is encoded without being made dense."""
    if (table := as_sparse(data)) is None:
        return None
    from cliquewise.tables.sparse.encode import encode_sparse, stays_sparse

    options = check_table_options(options)
    if not stays_sparse(table, options):
        return None
    budget = memory_budget(settings.memory_limit)
    found = encode_sparse(table, options, budget)
    needs_every_cell = {
        "A survey's design": found.design,
        "A gap": (found.codes == gap_code(found.codes)).any(),
        "A column whose zeros are not its first state": found.usual.any(),
        "bootstrap": settings.bootstrap,
        "validation": settings.validation is not None,
        "An exact distribution": settings.sample_size or is_distribution(found.weights),
    }
    if reason := next(filter(needs_every_cell.get, needs_every_cell), None):
        return nullcontext(table_dataset(found.table(budget, f"{reason}, in this sparse table,"), settings.sample_size))
    cells = len(table) * len(found.variables)
    if cells <= MOST_CELLS_AS_CODES or np.count_nonzero(found.codes) > _MOST_FILLED * cells:
        return nullcontext(table_dataset(found.table(budget)))
    source = SparseSource(found.matrix(), [len(variable.states) for variable in found.variables], found.weights)
    dataset = CountedDataset(found.variables, source.total, source, columns=found.columns, library=found.library)
    return nullcontext(dataset)
