"""Results for blocks of rows, as one."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl


def joined(blocks: Sequence[Any], renumber: bool = False) -> Any:
    first = blocks[0]
    if len(blocks) == 1:
        return first
    if isinstance(first, list):
        return [joined(copies) for copies in zip(*blocks)]
    if isinstance(first, np.ndarray):
        return np.concatenate(blocks)
    if isinstance(first, pl.DataFrame | pl.Series):
        return pl.concat(blocks, how="vertical_relaxed" if isinstance(first, pl.DataFrame) else "vertical")
    if hasattr(first, "iloc"):
        return sys.modules["pandas"].concat(blocks, ignore_index=renumber)
    if hasattr(first, "nnz"):
        return sys.modules["scipy.sparse"].vstack(blocks, "csr")
    return sys.modules["pyarrow"].concat_tables(blocks, promote_options="permissive")
