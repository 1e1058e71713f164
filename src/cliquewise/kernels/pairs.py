"""Pack columns into planes, and score all pairs of columns as a tiled binary matrix product."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from cliquewise.kernels.bits import (
    BLOCK_WORDS,
    SLOW_POPCOUNT,
    TILE,
    call_llvm,
    count_both,
    count_tile,
    lowest_bit,
    matches,
    without_lowest,
)
from cliquewise.kernels.counting import Rows, Scratch, count_set, is_packed, score_of, subtract_for_last_states
from cliquewise.kernels.jit import CACHE_LINE, inlined, kernel
from cliquewise.kernels.rules import Rule, costs

_MOST_LINES_TO_FETCH = 64  # of a plane; along a longer one, the processor fetches ahead by itself


class PairScan(NamedTuple):
    rule: Rule
    max_cells: int
    singles: np.ndarray  # each variable's own score
    plane_counts: np.ndarray
    products: np.ndarray  # the counts of the block's planes with all planes
    pair: np.ndarray  # room for two members


class GainingPairs(NamedTuple):
    places: np.ndarray  # of each pair (a, b), ascending: (a - the block's first variable) x variables + b
    gains: np.ndarray


@intrinsic
def _prefetch(typing: Any, address: Any) -> Any:
    """Start to read a line into the second-level cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], ir.IntType(8).as_pointer())
        to_read, locality, is_data = map(ir.IntType(32), (0, 2, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, to_read, locality, is_data)
        return context.get_dummy_value()

    return types.none(types.int64), emit


@kernel
def pack_columns(codes: np.ndarray, first_plane: np.ndarray, start: int, stop: int, planes: np.ndarray) -> None:
    whole_words = codes.shape[1] // 64
    for variable in range(start, stop):
        column = codes[variable]
        for state in range(first_plane[variable + 1] - first_plane[variable]):
            plane = planes[first_plane[variable] + state]
            for index in range(whole_words):
                plane[index] = matches(column, 64 * index, state)
            for row in range(64 * whole_words, column.size):
                plane[whole_words] |= np.uint64(column[row] == state) << np.uint64(row & 63)


@kernel
def multiply_planes(planes: np.ndarray, first: int, last: int, end: int, out: np.ndarray) -> None:
    """out[p - first, q] = the rows in both planes, for first <= p < last and first <= q < end, rounded up to tiles."""
    origin, stride = np.int64(planes.ctypes.data), 8 * planes.shape[1]
    blocks = planes.shape[1] // BLOCK_WORDS
    for right in range(first, end, TILE):
        for left in range(first, min(last, right + TILE), TILE):
            lefts, rights = origin + left * stride, origin + right * stride
            turn = (left - first) // TILE
            for line in range(min(blocks, _MOST_LINES_TO_FETCH) if turn < TILE else 0):
                _prefetch(rights + (2 * TILE + turn) * stride + CACHE_LINE * line)
            if not SLOW_POPCOUNT:
                target = np.int64(out.ctypes.data) + (left - first) * out.strides[0] + right * out.strides[1]
                count_tile(lefts, rights, stride, blocks, target, out.strides[0])
                continue
            for down in range(TILE):
                for across in range(TILE):
                    both = count_both(lefts + down * stride, rights + across * stride, blocks)
                    out[np.uint64(left - first + down), np.uint64(right + across)] = both


@inlined
def _mark_associated(
    rows: Rows, scan: PairScan, a: int, products: np.ndarray, floors: np.ndarray, marks: np.ndarray
) -> None:
    """Mark each b > a whose pair could reach the lower of their floors: it gains no more than its chi-squared."""
    cost = costs(scan.rule, 4, 2) - 2 * costs(scan.rule, 2, 1)
    with_a = np.float64(scan.plane_counts[a])
    floor_of_a = floors[a]
    spread_of_a = with_a * (rows.total - with_a) / (rows.total * rows.unit)
    marks[a & -64 : a + 1] = 0
    for b in range(np.uint64(a + 1), np.uint64(floors.size)):
        with_b = np.float64(np.int32(scan.plane_counts[b]))
        excess = rows.total * np.float64(np.int32(products[b])) - with_a * with_b
        least = cost + (floors[b] if floors[b] < floor_of_a else floor_of_a)
        marks[b] = excess * excess >= least * (spread_of_a * with_b * (rows.total - with_b))


@kernel
def list_binary_pairs(
    rows: Rows, scan: PairScan, span: tuple[int, int], floors: np.ndarray, marks: np.ndarray, out: GainingPairs
) -> int:
    """List the pairs of `score_pairs` that reach the lower of their ends' floors, and return their number.

    Columns have two states, and `rows.n_log_n` reaches their counts. `marks` is zeros, in whole words of 64.
    """
    singles = scan.singles
    known = rows.n_log_n
    total = np.uint64(rows.total)
    constant = -rows.unit * known[total] - costs(scan.rule, 4, 2)
    count = 0
    for a in range(span[0], span[1]):
        products = scan.products[a - span[0]]
        with_a = np.uint64(scan.plane_counts[a])
        _mark_associated(rows, scan, a, products, floors, marks)
        for start in range(a & -64, singles.size, 64):
            marked = matches(marks, start, 1)
            while marked:
                b = np.uint64(start + lowest_bit(marked))
                marked = without_lowest(marked)
                both = np.uint64(products[b])
                with_b = np.uint64(scan.plane_counts[b])
                mixed = known[with_a - both] + known[with_b - both]
                alike = known[both] + known[total + both - with_a - with_b]
                gain = rows.unit * (alike + mixed) + constant - (singles[a] + singles[b])
                out.places[np.uint64(count)] = (a - span[0]) * singles.size + np.int64(b)
                out.gains[np.uint64(count)] = gain
                count += gain >= min(floors[a], floors[b])
    return count


@kernel
def score_pairs(rows: Rows, scan: PairScan, start: int, scratch: Scratch, out: np.ndarray) -> None:
    """out[a - start, b] = s(a, b) - s(a) - s(b) for each b > a whose table has at most `max_cells` cells."""
    singles = scan.singles
    plane_counts = scan.plane_counts
    products = scan.products
    pair = scan.pair
    cards, first_plane, first = rows.cards, rows.first_plane, rows.first_plane[start]
    for a in range(start, start + out.shape[0]):
        gains, plane_a = out[a - start], first_plane[a]
        for b in range(a + 1, cards.size):
            plane_b = first_plane[b]
            if cards[a] * cards[b] > scan.max_cells:
                continue
            pair[0], pair[1] = a, b
            table = scratch.table[: cards[a] * cards[b]]
            if is_packed(rows, a) and is_packed(rows, b):
                last_a, last_b = cards[a] - 1, cards[b] - 1
                for state_a in range(last_a):
                    for state_b in range(last_b):
                        table[state_a * cards[b] + state_b] = products[plane_a - first + state_a, plane_b + state_b]
                    table[state_a * cards[b] + last_b] = plane_counts[plane_a + state_a]
                for state_b in range(last_b):
                    table[last_a * cards[b] + state_b] = plane_counts[plane_b + state_b]
                table[table.size - 1] = rows.total
                subtract_for_last_states(cards, pair, table)
            else:
                count_set(rows, pair, table, scratch)
            gains[b] = score_of(rows, table, pair.size, scan.rule) - (singles[a] + singles[b])
