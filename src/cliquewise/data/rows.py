"""Marginals counted from complete rows in memory."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from cliquewise.data.source import Members, Source, padded
from cliquewise.kernels import counting, pairs
from cliquewise.kernels.bits import BLOCK_WORDS, TILE
from cliquewise.kernels.counting import MOST_PACKED_STATES, Rows, Scratch, scratch_for
from cliquewise.kernels.jit import aligned
from cliquewise.kernels.rules import N_LOG_N, Rule
from cliquewise.model.factors import entropy
from cliquewise.model.forest import table_ends
from cliquewise.runtime.threads import parallel_map, spans, thread_count

_CYCLES_WORTH_THREADS = 3_000_000
_PLANES_A_BLOCK = 32
_BLOCKS_A_THREAD = 16


def pack(codes: np.ndarray, cards: np.ndarray, weights: np.ndarray | None, unit: float) -> Rows:
    count = codes.shape[1]
    packed = (cards <= MOST_PACKED_STATES) & (weights is None)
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
        self, codes: np.ndarray, cards: Sequence[int], weights: np.ndarray | None = None, unit: float = 1.0
    ) -> None:
        self.rows = pack(np.ascontiguousarray(codes), np.array(cards, np.int64), weights, float(unit))
        super().__init__(cards, self.rows.total * unit)
        self._own = threading.local()
        self._singles: dict[Rule, np.ndarray] = {}

    def _scratch(self, cells: int) -> Scratch:
        scratch: Scratch | None = getattr(self._own, "scratch", None)
        if scratch is None or scratch.table.size < cells:
            scratch = self._own.scratch = scratch_for(max(cells, 1024))
        return scratch

    def cycles(self, cells: int) -> int:
        by_codes = 3 * self.rows.codes.shape[1] + 2 * cells
        return by_codes if self.rows.weights.size else min(by_codes, cells * (self.rows.planes.shape[1] // 8 + 16))

    def _divide(self, sets: np.ndarray, work: Callable[[int, int, Scratch], None]) -> None:
        cells = counting.largest_table(self.cards, sets)
        if len(sets) * self.cycles(cells) < _CYCLES_WORTH_THREADS:
            work(0, len(sets), self._scratch(cells))
        else:
            share = -(-len(sets) // (4 * thread_count()))
            parallel_map(lambda span: work(*span, self._scratch(cells)), spans(len(sets), share))

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        batch, ends = padded(sets), table_ends(self.cards.tolist(), sets)
        out = np.empty(ends[-1])
        self._divide(batch, lambda a, b, scratch: counting.count_sets(self.rows, batch[a:b], ends[a:], scratch, out))
        return out * self.rows.unit

    def scores(self, sets: np.ndarray, rule: Rule) -> np.ndarray:
        sets, out = np.ascontiguousarray(sets), np.empty(len(sets))
        self._divide(sets, lambda a, b, scratch: counting.score_sets(self.rows, sets[a:b], rule, scratch, out[a:b]))
        return out

    def link_gains(self, links: np.ndarray, rule: Rule) -> np.ndarray:
        links, out = np.ascontiguousarray(links), np.empty(len(links))
        self._divide(links, lambda a, b, scratch: counting.score_links(self.rows, links[a:b], rule, scratch, out[a:b]))
        return out

    def joint_entropy(self) -> float:
        rows = np.ascontiguousarray(self.rows.codes.T)
        kinds = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel(), return_inverse=True)[1]
        return entropy(np.bincount(kinds, self.rows.weights if self.rows.weights.size else None) / self.rows.total)

    @cached_property
    def _plane_counts(self) -> np.ndarray:
        return np.bitwise_count(self.rows.planes).sum(axis=1, dtype=np.int64)

    def pair_blocks(self) -> list[list[tuple[int, int]]]:
        count, planes = len(self.cards), int(self.rows.first_plane[-1])
        if count * count * self.cycles(int(self.cards.mean() ** 2)) < _CYCLES_WORTH_THREADS:
            return [[(0, count)]]
        blocks = spans(count, max(1, _PLANES_A_BLOCK * count // max(planes, count)))
        # Early waves are short, because until they have built a forest every pair has to be kept.
        waves, size = [], thread_count()
        while blocks:
            waves.append(blocks[:size])
            blocks, size = blocks[size:], min(2 * size, _BLOCKS_A_THREAD * thread_count())
        return waves

    def pair_gains(self, start: int, stop: int, rule: Rule, max_cells: int) -> np.ndarray:
        if rule not in self._singles:
            self._singles[rule] = self.scores(np.arange(len(self.cards))[:, None], rule)
        first_plane, gains = self.rows.first_plane, np.full((stop - start, len(self.cards)), -np.inf)
        products = np.empty((first_plane[stop] - first_plane[start] + TILE, first_plane[-1] + TILE), np.uint32)
        scratch, pair = self._scratch(min(int(self.cards.max()) ** 2, max_cells)), np.empty(2, np.int64)
        singles = self._singles[rule]
        pairs.score_pairs(
            self.rows, start, rule, max_cells, singles, self._plane_counts, products, pair, scratch, gains
        )
        return gains
