"""Marginals counted from complete rows in memory."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from cliquewise.data.source import Members, Source, padded
from cliquewise.kernels import counting, pairs
from cliquewise.kernels.bits import BLOCK_WORDS, TILE
from cliquewise.kernels.counting import MOST_PACKED_STATES, MOST_WEIGHTED_STATES, Rows, Scratch, scratch_for
from cliquewise.kernels.jit import aligned
from cliquewise.kernels.rules import N_LOG_N
from cliquewise.model.factors import entropy
from cliquewise.model.forest import table_ends
from cliquewise.runtime.threads import parallel_map, spans, thread_count

CYCLES_WORTH_THREADS = 3_000_000
_CELLS_A_PRODUCT = 50_000


def pack(codes: np.ndarray, cards: np.ndarray, weights: np.ndarray | None, unit: float, every: bool = False) -> Rows:
    """With planes for the columns that are quicker to count so, or for `every` one."""
    count = codes.shape[1]
    packed = every | (cards <= (MOST_PACKED_STATES if weights is None else MOST_WEIGHTED_STATES))
    first_plane = np.concatenate([[0], np.cumsum(np.where(packed, cards - 1, 0))])
    words = BLOCK_WORDS * -(-count // (64 * BLOCK_WORDS))
    # Spare planes let the last tile of a matrix product run past the end.
    planes = aligned((first_plane[-1] + TILE + 1) * words, np.uint64).reshape(-1, words)
    planes[-1] = ~np.uint64(0)
    parallel_map(
        lambda span: pairs.pack_columns(codes, first_plane, *span, planes),
        spans(len(cards), max(1, 8_000_000 // count)),
    )
    if weights is None:
        return Rows(codes, np.empty(0), cards, planes, first_plane, unit, float(count), N_LOG_N)
    return Rows(codes, weights, cards, planes, first_plane, unit, float(weights.sum()), N_LOG_N)


class RowSource(Source):
    """`codes` is (variables, rows) and has no gaps. Each row counts `unit` times its weight."""

    def __init__(
        self,
        codes: np.ndarray,
        cards: Sequence[int],
        weights: np.ndarray | None = None,
        unit: float = 1.0,
        pack_all: bool = False,
    ) -> None:
        self.rows = pack(np.ascontiguousarray(codes), np.array(cards, np.int64), weights, float(unit), pack_all)
        super().__init__(cards, self.rows.total * unit)
        self._own = threading.local()

    def scratch(self, cells: int) -> Scratch:
        scratch: Scratch | None = getattr(self._own, "scratch", None)
        if scratch is None or scratch.table.size < cells:
            scratch = self._own.scratch = scratch_for(max(cells, 1024))
        return scratch

    def cycles(self, cells: int) -> int:
        by_codes = 3 * self.rows.codes.shape[1] + 2 * cells
        return by_codes if self.rows.weights.size else min(by_codes, cells * (self.rows.planes.shape[1] // 8 + 16))

    def divide(self, sets: np.ndarray, work: Callable[[int, int, Scratch], None]) -> None:
        cells = counting.largest_table(self.cards, sets)
        if len(sets) * self.cycles(cells) < CYCLES_WORTH_THREADS:
            work(0, len(sets), self.scratch(cells))
        else:
            share = -(-len(sets) // (4 * thread_count()))
            parallel_map(lambda span: work(*span, self.scratch(cells)), spans(len(sets), share))

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        batch, ends = padded(sets), table_ends(self.card_list, sets)
        out = np.empty(ends[-1])
        self.divide(batch, lambda a, b, scratch: counting.count_sets(self.rows, batch[a:b], ends[a:], scratch, out))
        return out * self.rows.unit

    @cached_property
    def plane_counts(self) -> np.ndarray:
        if not self.rows.weights.size:
            return np.bitwise_count(self.rows.planes).sum(axis=1, dtype=np.int64)
        columns = zip(self.rows.codes, np.diff(self.rows.first_plane).tolist())
        return np.concatenate([np.bincount(codes, self.rows.weights, planes)[:planes] for codes, planes in columns])

    def _weighted_products(self, first: int, last: int, end: int) -> np.ndarray:
        planes, weights = self.rows.planes[first:end].view(np.uint8), self.rows.weights
        products = np.zeros((last - first, end - first))
        for start, stop in spans(weights.size, 64 * max(_CELLS_A_PRODUCT // (64 * len(planes)), 4)):
            scaled = np.unpackbits(planes[:, start // 8 :], 1, stop - start, "little").astype(float)
            scaled *= np.sqrt(weights[start:stop])
            products += scaled[: last - first] @ scaled.T
        return products

    def plane_products(self, start: int, stop: int) -> np.ndarray:
        """For the planes of these columns, the rows that each shares with every plane from there on."""
        first, last, end = self.rows.first_plane[[start, stop, -1]].tolist()
        products = np.empty((last - first + TILE, end + TILE), float if self.rows.weights.size else np.uint32)
        if not self.rows.weights.size:
            pairs.multiply_planes(self.rows.planes, first, last, end, products)
        elif first < last:
            products[: last - first, first:end] = self._weighted_products(first, last, end)
        return products

    def joint_entropy(self) -> float:
        rows = np.ascontiguousarray(self.rows.codes.T)
        kinds = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel(), return_inverse=True)[1]
        return entropy(np.bincount(kinds, self.rows.weights if self.rows.weights.size else None) / self.rows.total)
