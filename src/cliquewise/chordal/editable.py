"""A chordal graph that changes one link at a time."""

from collections.abc import Iterable

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.kernels import moves
from cliquewise.kernels.moves import Bounds, SearchBuffers


def pair_array(pairs: Iterable[Edge]) -> np.ndarray:
    return np.array(list(pairs), np.int64).reshape(-1, 2)


def bit_matrix(count: int, pairs: Iterable[Edge]) -> np.ndarray:
    matrix = np.zeros((count, -(-count // 64)), np.uint64)
    ends = pair_array(pairs)
    for a, b in (ends.T, ends.T[::-1]):
        np.bitwise_or.at(matrix, (a, b >> 6), np.uint64(1) << (b & 63).astype(np.uint64))
    return matrix


def matrix_edges(matrix: np.ndarray) -> list[Edge]:
    rows, words = np.nonzero(matrix)
    found, bits = np.nonzero(np.unpackbits(matrix[rows, words].view(np.uint8).reshape(-1, 8), 1, bitorder="little"))
    a, b = rows[found], 64 * words[found] + bits
    return list(zip(a[a < b].tolist(), b[a < b].tolist()))


def search_buffers(matrix: np.ndarray) -> SearchBuffers:
    return SearchBuffers(np.zeros((3, matrix.shape[1]), np.uint64), np.zeros((2, matrix.shape[0]), np.int64))


class EditableGraph:
    """Moves are described as links: rows of (a, b, their common neighbours...), padded with -1."""

    def __init__(self, bounds: Bounds, edges: Iterable[Edge] = ()) -> None:
        self.bounds = bounds
        self.matrix = bit_matrix(len(bounds.cards), edges)
        self.buffers = search_buffers(self.matrix)
        self._around = self.blank_links(len(bounds.cards) + 1)

    def blank_links(self, count: int) -> np.ndarray:
        return np.empty((count, max(self.bounds.width + 1, 2)), np.int64)

    def edges(self) -> list[Edge]:
        return matrix_edges(self.matrix)

    def toggle(self, a: int, b: int) -> None:
        moves.toggle(self.matrix, a, b)

    def legal_additions(self, pairs: np.ndarray) -> np.ndarray:
        """Those of the pairs that can be linked within the bounds, keeping the graph chordal."""
        out = self.blank_links(len(pairs))
        return out[: moves.legal_additions(self.matrix, self.bounds, pairs, self.buffers, out)]

    def additions_around(self, a: int, b: int) -> np.ndarray:
        """The legal additions whose separator grew with the link a-b. The next call overwrites them."""
        return self._around[: moves.additions_around(self.matrix, self.bounds, a, b, self.buffers, self._around)]

    def additions_inside(self) -> np.ndarray:
        """Every legal addition that has a separator, once: from the link between its first end and first member."""
        found = [self.blank_links(0)]
        for a, b in self.edges():
            if len(links := self.additions_around(a, b)):
                end, member = links[:, 0], links[:, 2]
                found.append(links[(end == a) & (member == b) | (end == b) & (member == a)])
        return np.concatenate(found)

    def legal_removals(self, pairs: np.ndarray) -> np.ndarray:
        out = self.blank_links(len(pairs))
        return out[: moves.legal_removals(self.matrix, pairs, out)]
