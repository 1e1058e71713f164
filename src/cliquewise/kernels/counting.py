"""Count the table of a set of variables, from bit vectors or from codes, whichever is cheaper.

A batch of sets is a 2-D array with one set in each row, padded with -1. A link is the set (a, b, separator...).
Rows are taken by index: one from a loop over the array has another type, for which callees would be compiled again.
"""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.bits import BLOCK_WORDS, count_both, keep_both
from cliquewise.kernels.jit import aligned, helper, inlined, kernel, unrolled_kernel
from cliquewise.kernels.rules import Rule, table_score

MOST_PACKED_STATES, MOST_WEIGHTED_STATES = 32, 5
_CELLS_TO_SPREAD = 512
MOST_MEMBERS = 64
_PASS_WORDS = 256  # the masks of one pass stay in the first-level cache
_PASS_ROWS = 2048
_MOST_PLANES = 512


class Rows(NamedTuple):
    """A complete table. Each state of a column but its last has a plane: a bit vector of the rows in that state."""

    codes: np.ndarray  # (variables, rows)
    weights: np.ndarray  # empty when all rows weigh the same
    cards: np.ndarray
    planes: np.ndarray  # (planes, words); the last has a bit for every row
    first_plane: np.ndarray  # a column with too many states has no planes. With weights, only pairs use them
    unit: float  # what a count of 1 is worth
    total: float  # the sum of a table's counts, before `unit`
    n_log_n: np.ndarray


class Scratch(NamedTuple):
    table: np.ndarray
    margins: np.ndarray
    masks: np.ndarray
    notes: np.ndarray
    cell_of_row: np.ndarray


def scratch_for(cells: int) -> Scratch:
    return Scratch(
        np.empty(cells),
        np.empty(3 * max(cells, _CELLS_TO_SPREAD)),
        aligned(MOST_MEMBERS * _PASS_WORDS, np.uint64),
        np.empty((6, _MOST_PLANES), np.int64),
        np.empty(_PASS_ROWS, np.uint32),
    )


@inlined
def set_size(padded: np.ndarray) -> int:
    size = 0
    while size < padded.size and padded[size] >= 0:
        size += 1
    return size


@inlined
def cells_of(cards: np.ndarray, members: np.ndarray) -> int:
    cells = 1
    for member in members:
        cells *= cards[member]
    return cells


@inlined
def is_packed(rows: Rows, variable: int) -> bool:
    return rows.first_plane[variable + 1] - rows.first_plane[variable] == rows.cards[variable] - 1


@inlined
def plane_cycles(rows: Rows, cells: int) -> int:
    return cells * (rows.planes.shape[1] // BLOCK_WORDS + 16)


@inlined
def code_cycles(rows: Rows, cells: int) -> int:
    return 3 * rows.codes.shape[1] + 2 * cells


@helper
def _count_from_planes(rows: Rows, members: np.ndarray, table: np.ndarray, scratch: Scratch) -> None:
    """Count the rows in each AND of planes, walking them depth first, then get the last states by subtraction."""
    notes = scratch.notes
    plane, shift, after, entry, cell, mask = notes[0], notes[1], notes[2], notes[3], notes[4], notes[5]
    words = rows.planes.shape[1]
    origin, masks = np.int64(rows.planes.ctypes.data), np.int64(scratch.masks.ctypes.data)
    entries, stride = 0, table.size
    for member in members:
        last = rows.cards[member] - 1
        stride //= last + 1
        for state in range(last):
            plane[entries + state] = origin + 8 * words * (rows.first_plane[member] + state)
            shift[entries + state] = (state - last) * stride
            after[entries + state] = entries + last
        entries += last

    # Until the subtraction, a variable's last state stands for "any state".
    table[table.size - 1] = rows.total
    for start in range(0, words, _PASS_WORDS):
        blocks = min(_PASS_WORDS, words - start) // BLOCK_WORDS
        depth, entry[0], cell[0] = 0, 0, table.size - 1
        mask[0] = origin + 8 * (words * (rows.planes.shape[0] - 1) + start)
        while depth >= 0:
            at = entry[depth]
            if at == entries:
                depth -= 1
                continue
            entry[depth] = at + 1
            here = cell[depth] + shift[at]
            if after[at] == entries:
                table[here] += count_both(mask[depth], plane[at] + 8 * start, blocks)
                continue
            target = masks + 8 * _PASS_WORDS * depth
            count = keep_both(mask[depth], plane[at] + 8 * start, blocks, target)
            if count:
                table[here] += count
                depth += 1
                entry[depth], cell[depth], mask[depth] = after[at], here, target
    subtract_for_last_states(rows.cards, members, table)


@helper
def subtract_for_last_states(cards: np.ndarray, members: np.ndarray, table: np.ndarray) -> None:
    span = table.size
    for member in members:
        stride = span // cards[member]
        for start in range(0, table.size, span):
            last = start + span - stride
            for source in range(start, last, stride):
                for offset in range(stride):
                    table[np.uint64(last + offset)] -= table[np.uint64(source + offset)]
        span = stride


@helper
def _count_from_codes(rows: Rows, members: np.ndarray, table: np.ndarray, scratch: Scratch) -> None:
    # An addition waits for the last one to its cell, so weighted rows take turns among four copies of a small table.
    size, copies = np.uint64(table.size), scratch.margins
    spread = rows.weights.size > 8 * table.size and table.size <= _CELLS_TO_SPREAD and 3 * table.size <= copies.size
    copies[: 3 * table.size * spread] = 0.0
    for start in range(0, rows.codes.shape[1], _PASS_ROWS):
        stop = min(start + _PASS_ROWS, rows.codes.shape[1])
        cells = scratch.cell_of_row[: stop - start]
        cells[:] = 0
        for member in members:
            card, column = np.uint32(rows.cards[member]), rows.codes[member][start:stop]
            for row in range(cells.size):
                cells[row] = cells[row] * card + column[row]
        if rows.weights.size:
            weights, part = rows.weights[start:stop], np.uint64(cells.size // 4 * spread)
            for first in range(part):
                second, third, fourth = first + part, first + part + part, first + part + part + part
                table[cells[first]] += weights[first]
                copies[cells[second]] += weights[second]
                copies[size + cells[third]] += weights[third]
                copies[size + size + cells[fourth]] += weights[fourth]
            for rest in range(np.uint64(4) * part, np.uint64(cells.size)):
                table[cells[rest]] += weights[rest]
        else:
            for row in range(cells.size):
                table[cells[row]] += 1.0
    for cell in range(table.size * spread):
        table[cell] += copies[cell] + copies[table.size + cell] + copies[2 * table.size + cell]


@helper
def count_set(rows: Rows, members: np.ndarray, table: np.ndarray, scratch: Scratch) -> int:
    """Fill `table`, last member fastest, and return roughly how many processor cycles that took."""
    table[:] = 0.0
    by_planes, by_codes = plane_cycles(rows, table.size), code_cycles(rows, table.size)
    packed = by_planes < by_codes and rows.weights.size == 0
    for member in members:
        packed &= is_packed(rows, member)
    if packed:
        _count_from_planes(rows, members, table, scratch)
        return by_planes
    _count_from_codes(rows, members, table, scratch)
    return by_codes


@inlined
def score_of(rows: Rows, table: np.ndarray, size: int, rule: Rule) -> float:
    return table_score(table, size, rows.unit, rows.total, rule, rows.n_log_n)


@kernel
def largest_table(cards: np.ndarray, sets: np.ndarray) -> int:
    largest = 1
    for index in range(len(sets)):
        padded = sets[index]
        largest = max(largest, cells_of(cards, padded[: set_size(padded)]))
    return largest


@unrolled_kernel
def count_sets(rows: Rows, sets: np.ndarray, ends: np.ndarray, scratch: Scratch, out: np.ndarray) -> None:
    for index in range(len(sets)):
        padded = sets[index]
        count_set(rows, padded[: set_size(padded)], out[ends[index] : ends[index + 1]], scratch)


@unrolled_kernel
def score_sets(rows: Rows, sets: np.ndarray, rule: Rule, scratch: Scratch, out: np.ndarray) -> None:
    for index in range(len(sets)):
        padded = sets[index]
        members = padded[: set_size(padded)]
        table = scratch.table[: cells_of(rows.cards, members)]
        count_set(rows, members, table, scratch)
        out[index] = score_of(rows, table, members.size, rule)


@helper
def link_gain(rows: Rows, table: np.ndarray, shape: tuple[int, int, int], rule: Rule, margins: np.ndarray) -> float:
    """`shape` is the states of a, those of b, and the number of members."""
    card_a, card_b, size = shape
    shared = table.size // (card_a * card_b)
    margins = margins[: (card_a + card_b + 1) * shared]
    margins[:] = 0.0
    with_a, with_b, alone = margins[: card_a * shared], margins[card_a * shared : -shared], margins[-shared:]
    for a in range(card_a):
        for b in range(card_b):
            for state in range(shared):
                count = table[(a * card_b + b) * shared + state]
                with_a[a * shared + state] += count
                with_b[b * shared + state] += count
                alone[state] += count
    return (score_of(rows, table, size, rule) + score_of(rows, alone, size - 2, rule)) - (
        score_of(rows, with_a, size - 1, rule) + score_of(rows, with_b, size - 1, rule)
    )


@unrolled_kernel
def score_links(rows: Rows, links: np.ndarray, rule: Rule, scratch: Scratch, out: np.ndarray) -> None:
    """s(S+a+b) - s(S+a) - s(S+b) + s(S) for each link, from one count."""
    for index in range(len(links)):
        padded = links[index]
        members = padded[: set_size(padded)]
        table = scratch.table[: cells_of(rows.cards, members)]
        count_set(rows, members, table, scratch)
        shape = rows.cards[members[0]], rows.cards[members[1]], members.size
        out[index] = link_gain(rows, table, shape, rule, scratch.margins)


@unrolled_kernel
def score_observed_links(
    rows: Rows, cards: np.ndarray, links: np.ndarray, rule: Rule, slope: float, scratch: Scratch, out: np.ndarray
) -> None:
    """The same from the rows that have all of a link's members. In `rows`, a gap is a state past those in `cards`.

    The cost of a parameter changes by `slope` times the logarithm of the share of such rows.
    """
    for index in range(len(links)):
        padded = links[index]
        members = padded[: set_size(padded)]
        table = scratch.table[: cells_of(rows.cards, members)]
        count_set(rows, members, table, scratch)
        kept, seen = 0, 0.0
        for cell in range(table.size):
            rest, observed = cell, True
            for member in members[::-1]:
                observed &= rest % rows.cards[member] < cards[member]
                rest //= rows.cards[member]
            if observed:
                table[kept] = table[cell]
                kept, seen = kept + 1, seen + table[cell]
        cost = max(rule.parameter_cost + slope * np.log(max(seen, 1e-300) / rows.total), min(rule.parameter_cost, 1.0))
        shape = cards[members[0]], cards[members[1]], members.size
        out[index] = link_gain(rows, table[:kept], shape, Rule(cost, rule.link_cost, rule.prior), scratch.margins)
