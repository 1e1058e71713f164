"""Encode a table for learning."""

from typing import Any

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.weights import checked_weights
from cliquewise.errors import TooLargeError
from cliquewise.tables.arrays import encode_small_integers
from cliquewise.tables.options import TableOptions, check_table_options
from cliquewise.tables.sparse.table import MOST_CELLS_AS_CODES, as_sparse


def encode_table(data: Any, options: TableOptions) -> EncodedTable:
    """`data` is a path, "-" for standard input, a pandas, polars or Arrow frame, a dict of columns or a 2-D array."""
    options = check_table_options(options)
    if (sparse := as_sparse(data)) is not None:
        from cliquewise.tables.sparse.encode import encode_sparse

        if len(sparse) * len(sparse.items) > 64 * MOST_CELLS_AS_CODES:
            raise TooLargeError(f"This needs a byte for each cell of {sparse}. Give fewer rows or columns.")
        return encode_sparse(sparse, options).table()
    if type(data) in (np.ndarray, np.memmap) and data.ndim == 2 and data.dtype.kind in "biu" and len(data):
        weights = options.get("weights")
        # The other options have no effect on few integers and no gaps.
        if options.keys() <= {"weights", "missing", "binning", "min_count"} and not isinstance(weights, str):
            table = encode_small_integers(data, None if weights is None else checked_weights(weights, len(data)))
            if table is not None:
                return table

    from cliquewise.tables.training import encode_columns  # imports polars

    return encode_columns(data, options)
