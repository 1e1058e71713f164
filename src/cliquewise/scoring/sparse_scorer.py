"""A rule on a sparse table, whose pairs are counted from the entries that share a row."""

from __future__ import annotations

import numpy as np

from cliquewise.data.sparse import SparseSource
from cliquewise.kernels.sparse import score_basket_pairs, score_counted_links, score_sparse_pairs
from cliquewise.runtime.threads import spans, thread_count
from cliquewise.scoring.scorer import TableScorer

_CELLS_A_BLOCK = 500_000
_BLOCKS_A_THREAD = 16


class SparseScorer(TableScorer):
    source: SparseSource

    def link_gains(self, links: np.ndarray) -> np.ndarray:
        links, out = np.ascontiguousarray(links), np.empty(len(links))
        cells = np.where(links >= 0, self.cards[links], 1).prod(axis=1)
        tables = self.source.count_batch(links, np.concatenate([[0], cells.cumsum()]))
        score_counted_links(
            self.cards, self.source.common, links, tables, self.rule, np.empty(3 * cells.max(initial=1)), out
        )
        return out

    def pair_blocks(self) -> list[list[tuple[int, int]]]:
        self.source.baskets, self.singles  # noqa: B018 - made once, before the threads want them
        blocks = spans(len(self.cards), max(_CELLS_A_BLOCK // len(self.cards), 1))
        size = _BLOCKS_A_THREAD * thread_count()
        return [blocks[:1], *(blocks[start : start + size] for start in range(1, len(blocks), size))]

    def pair_gains(self, start: int, stop: int, max_cells: int) -> np.ndarray:
        source = self.source
        cards = self.cards
        gains = np.full((stop - start, len(self.cards)), -np.inf)
        if source.plain and not self.rule.prior and max_cells >= 4:
            both = np.zeros(len(cards), np.int64)
            score_basket_pairs(source.entries, source.baskets, self.rule, start, self.singles, both, gains)
        else:
            states = int(cards[start:stop].max())
            scratch = np.zeros((states - 1, source.baskets.first_plane[-1])), np.empty(states * int(cards.max()))
            rows = source.entries, source.baskets, source.common
            score_sparse_pairs(*rows, self.rule, (start, max_cells), self.singles, *scratch, gains)
        return gains
