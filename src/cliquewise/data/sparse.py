"""Marginals of a table whose columns are nearly all in their first state."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cliquewise.data.encoded import code_type
from cliquewise.data.rows import pack
from cliquewise.data.source import Members, Source, padded
from cliquewise.kernels.counting import MOST_MEMBERS, scratch_for
from cliquewise.kernels.sparse import Baskets, Entries, SparseScratch, count_sparse
from cliquewise.model.forest import table_ends
from cliquewise.runtime.threads import parallel_map, spans

_COMMON = 1 / 400  # of the rows: bit vectors count such a column faster
_MOST_COMMON_CELLS = 400_000_000
_SETS_WORTH_THREADS = 512


class SparseSource(Source):
    """`codes` is a compressed sparse column matrix of (rows, variables), with no stored zero."""

    def __init__(self, codes: Any, cards: Sequence[int], weights: np.ndarray | None = None) -> None:
        self._codes, count, sizes = codes, codes.shape[0], np.diff(codes.indptr)
        ranked = np.argsort(-sizes, kind="stable")[: max(_MOST_COMMON_CELLS // count, 1)]
        common = ranked[: max(np.count_nonzero(sizes[ranked] > _COMMON * count), 1)]
        dense, places = np.zeros((common.size, count), code_type(max(cards))), np.full(len(cards), -1)
        for place, column in enumerate(common):
            own, places[column] = slice(*codes.indptr[column : column + 2]), place
            dense[place, codes.indices[own]] = codes.data[own]
        self.common = pack(dense, np.array(cards, np.int64)[common], weights, 1.0)
        super().__init__(cards, self.common.total)
        arrays = (
            codes.indptr.astype(np.int64),
            codes.indices.astype(np.int32, copy=False),
            codes.data.astype(dense.dtype, copy=False),
        )
        self.entries, self._own = Entries(*arrays, self.cards, places), threading.local()
        self.plain = weights is None and bool((self.cards <= 2).all())

    @cached_property
    def baskets(self) -> Baskets:
        by_row, counts = self._codes.tocsr(), np.arange(self._codes.shape[0] + 1.0)
        first = np.concatenate([[0], (self.cards - 1).cumsum()])
        planes = (first - 1).astype(np.int32)[by_row.indices] + by_row.data.astype(np.int32)
        weights = np.repeat(self.common.weights, np.diff(by_row.indptr)) if self.common.weights.size else None
        totals = np.bincount(planes, weights, first[-1]).astype(np.float64)
        owners = np.arange(self.cards.size).repeat(self.cards - 1)
        return Baskets(by_row.indptr.astype(np.int64), planes, first, owners, totals, counts * np.log(counts.clip(1)))

    def cycles(self, cells: int) -> int:
        return 30_000 + cells * (self._codes.shape[0] // 512 + 16)

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        return self.count_batch(padded(sets), table_ends(self.card_list, sets))

    def count_batch(self, batch: np.ndarray, ends: np.ndarray) -> np.ndarray:
        out, cells = np.empty(ends[-1]), int((ends[1:] - ends[:-1]).max(initial=1))

        def count(span: tuple[int, int]) -> None:
            scratch: SparseScratch | None = getattr(self._own, "scratch", None)
            if scratch is None or scratch.dense.table.size < cells:
                arrays = np.zeros(self._codes.shape[0], np.int32), np.empty((2, MOST_MEMBERS), np.int64)
                scratch = self._own.scratch = SparseScratch(*arrays, scratch_for(max(cells, 1024)))
            count_sparse(self.entries, self.common, batch[slice(*span)], ends[span[0] :], scratch, out)

        parallel_map(count, spans(len(batch), _SETS_WORTH_THREADS))
        return out
