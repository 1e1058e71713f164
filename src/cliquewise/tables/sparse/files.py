"""Files that list only the cells that are not zero."""

import os
from contextlib import suppress
from typing import Any

from cliquewise.errors import CliquewiseError


def sparse_file(data: Any) -> Any:
    """A large ARFF file of sparse rows as a sparse table. Anything else stays as it is."""
    if isinstance(data, str | os.PathLike) and os.fspath(data).lower().endswith((".arff", ".arff.gz")):
        from cliquewise.tables.io.arff import read_sparse_arff
        from cliquewise.tables.io.files import opened

        with suppress(CliquewiseError), opened(data, {}) as content:
            return read_sparse_arff(content) or data
    return data
