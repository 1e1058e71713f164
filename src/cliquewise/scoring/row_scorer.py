"""A rule on rows in memory, where counting and scoring share one compiled loop."""

from functools import cached_property

import numpy as np

from cliquewise.data.rows import CYCLES_WORTH_THREADS, RowSource
from cliquewise.kernels.bits import TILE
from cliquewise.kernels.counting import score_links, score_sets
from cliquewise.kernels.pairs import GainingPairs, PairScan, list_binary_pairs, score_pairs
from cliquewise.kernels.rules import Rule
from cliquewise.kernels.trends import NO_TRENDS
from cliquewise.runtime.threads import spans, thread_count
from cliquewise.scoring.scorer import Scorer

_PLANES_A_BLOCK = 32
_WEIGHTED_COLUMNS_A_BLOCK = 128
_BLOCKS_A_THREAD = 64


class RowScorer(Scorer):
    def __init__(self, source: RowSource, rule: Rule) -> None:
        super().__init__(source.cards, source.total)
        self._source = source
        self._rows = source.rows
        self._rule = rule
        self.compiled = source.rows, rule, NO_TRENDS

    def cycles(self, cells: int) -> int:
        return self._source.cycles(cells)

    def scores(self, sets: np.ndarray) -> np.ndarray:
        sets, out = np.ascontiguousarray(sets), np.empty(len(sets))
        self._source.divide(sets, lambda a, b, room: score_sets(self._rows, sets[a:b], self._rule, room, out[a:b]))
        return out

    def link_gains(self, links: np.ndarray) -> np.ndarray:
        links, out = np.ascontiguousarray(links), np.empty(len(links))
        self._source.divide(links, lambda a, b, room: score_links(self._rows, links[a:b], self._rule, room, out[a:b]))
        return out

    @cached_property
    def _by_lookup(self) -> bool:
        rows = self._rows
        whole = not rows.weights.size and rows.total < rows.n_log_n.size
        return whole and not self._rule.prior and bool((self.cards == 2).all())

    def pair_blocks(self) -> list[list[tuple[int, int]]]:
        count = len(self.cards)
        planes = int(self._rows.first_plane[-1])
        if count * count * self.cycles(int(self.cards.mean() ** 2)) < CYCLES_WORTH_THREADS:
            return [[(0, count)]]
        self.singles, self._source.plane_counts  # noqa: B018 - made once, before the threads want them
        if self._rows.weights.size and 2 * np.count_nonzero(np.diff(self._rows.first_plane)) > count:
            blocks = spans(count, _WEIGHTED_COLUMNS_A_BLOCK)
            return [blocks[start:stop] for start, stop in spans(len(blocks), thread_count())]
        blocks = spans(count, max(1, _PLANES_A_BLOCK * count // max(planes, count)))
        # Early waves are short, because until they have built a forest every pair has to be kept.
        first = spans(blocks.pop(0)[1], TILE)
        waves = [wave for wave in (first[:1], first[1:3], first[3:]) if wave]
        size = thread_count()
        while blocks:
            waves.append(blocks[:size])
            blocks = blocks[size:]
            size = min(2 * size, _BLOCKS_A_THREAD * thread_count())
        return waves

    def _scan(self, start: int, stop: int, max_cells: int) -> PairScan:
        products = self._source.plane_products(start, stop)
        return PairScan(self._rule, max_cells, self.singles, self._source.plane_counts, products, np.empty(2, np.int64))

    def pair_gains(self, start: int, stop: int, max_cells: int) -> np.ndarray:
        gains = np.full((stop - start, len(self.cards)), -np.inf)
        if self._by_lookup and max_cells >= 4:
            gains.put(*self.gaining_pairs(start, stop, max_cells, np.full(len(self.cards), np.finfo(float).min)))
        else:
            scratch = self._source.scratch(min(int(self.cards.max()) ** 2, max_cells))
            score_pairs(self._rows, self._scan(start, stop, max_cells), start, scratch, gains)
        return gains

    def gaining_pairs(self, start: int, stop: int, max_cells: int, floors: np.ndarray) -> GainingPairs:
        if not self._by_lookup or max_cells < 4:
            return super().gaining_pairs(start, stop, max_cells, floors)
        room = (stop - start) * len(self.cards)
        out = GainingPairs(np.empty(room, np.int64), np.empty(room))
        marks = np.zeros(len(self.cards) + 64, np.uint8)
        count = list_binary_pairs(self._rows, self._scan(start, stop, max_cells), (start, stop), floors, marks, out)
        return GainingPairs(out.places[:count], out.gains[:count])
