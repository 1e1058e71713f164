"""Count tables of columns that are nearly all in their first state, from the rows that are not."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.counting import Rows, Scratch, cells_of, count_set, link_gain, set_size
from cliquewise.kernels.jit import kernel
from cliquewise.kernels.rules import Rule, costs, table_score


class Entries(NamedTuple):
    ends: np.ndarray  # of each column's entries, from 0
    rows: np.ndarray
    codes: np.ndarray
    cards: np.ndarray
    places: np.ndarray  # among the common columns, which are kept as `Rows` too; -1 for the others


class SparseScratch(NamedTuple):
    marks: np.ndarray  # a zero for each row
    members: np.ndarray  # (2, most members): the common ones' places, and their strides
    dense: Scratch


@kernel
def count_sparse(
    entries: Entries, common: Rows, sets: np.ndarray, ends: np.ndarray, scratch: SparseScratch, out: np.ndarray
) -> None:
    """Count as if the rare members were all in their first state; then move the rows where they are not."""
    marks, places, strides = scratch.marks, scratch.members[0], scratch.members[1]
    for index in range(len(sets)):
        members, table = sets[index][: set_size(sets[index])], out[ends[index] : ends[index + 1]]
        stride, count = table.size, 0
        table[:] = 0.0
        for member in members:
            stride //= entries.cards[member]
            if entries.places[member] >= 0:
                places[count], strides[count] = entries.places[member], stride
                count += 1
                continue
            for at in range(entries.ends[member], entries.ends[member + 1]):
                marks[entries.rows[at]] += stride * entries.codes[at]
        dense = scratch.dense.table[: cells_of(common.cards, places[:count])]
        dense[0] = common.total
        if count:
            count_set(common, places[:count], dense, scratch.dense)
        for cell in range(dense.size):
            rest, target = cell, 0
            for position in range(count - 1, -1, -1):
                rest, state = divmod(rest, common.cards[places[position]])
                target += state * strides[position]
            table[target] = dense[cell]
        for member in members:
            for at in range(entries.ends[member], entries.ends[member + 1] if entries.places[member] < 0 else 0):
                row, cell = entries.rows[at], 0
                if marks[row]:
                    for position in range(count):
                        cell += common.codes[places[position], row] * strides[position]
                    weight = common.weights[row] if common.weights.size else 1.0
                    table[cell], table[cell + marks[row]] = (
                        max(table[cell] - weight, 0.0),
                        table[cell + marks[row]] + weight,
                    )
                    marks[row] = 0


@kernel
def score_counted_links(
    cards: np.ndarray,
    common: Rows,
    links: np.ndarray,
    tables: np.ndarray,
    rule: Rule,
    margins: np.ndarray,
    out: np.ndarray,
) -> None:
    start = 0
    for index in range(len(links)):
        members = links[index][: set_size(links[index])]
        table = tables[start : (start := start + cells_of(cards, members))]
        out[index] = link_gain(common, table, (cards[members[0]], cards[members[1]], members.size), rule, margins)


class Baskets(NamedTuple):
    """Entries by row, ascending. A plane is one state of one column, other than its first."""

    ends: np.ndarray
    planes: np.ndarray
    first_plane: np.ndarray  # of each column, and then their number
    owners: np.ndarray  # each plane's column
    plane_counts: np.ndarray
    n_log_n: np.ndarray  # up to the number of rows


@kernel
def score_sparse_pairs(
    entries: Entries,
    baskets: Baskets,
    common: Rows,
    rule: Rule,
    span: tuple[int, int],
    singles: np.ndarray,
    both: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
) -> None:
    """`span` is the first column and `max_cells`. `both` is zeros, of (a column's planes, all planes)."""
    (start, max_cells), cards, first, counts = span, entries.cards, baskets.first_plane, baskets.plane_counts
    for a in range(start, start + len(out)):
        for entry in range(entries.ends[a], entries.ends[a + 1]):
            row = entries.rows[entry]
            at, weight = baskets.ends[row + 1] - 1, common.weights[row] if common.weights.size else 1.0
            while baskets.planes[at] >= first[a + 1]:
                both[entries.codes[entry] - 1, baskets.planes[at]] += weight
                at -= 1
        for b in range(a + 1, cards.size):
            width = cards[b]
            if cards[a] * width > max_cells:
                continue
            room[0] = common.total
            for j in range(1, width):
                room[j] = counts[first[b] + j - 1]
                room[0] -= room[j]
            for i in range(1, cards[a]):
                rest = counts[first[a] + i - 1]
                for j in range(1, width):
                    shared = room[i * width + j] = both[i - 1, first[b] + j - 1]
                    room[j] -= shared
                    rest -= shared
                room[i * width] = rest
                room[0] -= rest
            score = table_score(room[: cards[a] * width], 2, 1.0, common.total, rule, baskets.n_log_n)
            out[a - start, b] = score - (singles[a] + singles[b])
        both[: cards[a] - 1] = 0.0


@kernel
def score_basket_pairs(
    entries: Entries, baskets: Baskets, rule: Rule, start: int, singles: np.ndarray, both: np.ndarray, out: np.ndarray
) -> None:
    """The same by look-ups, for unweighted columns of up to two states. `both` has a zero for each column."""
    known, ends, total = baskets.n_log_n, entries.ends, baskets.n_log_n.size - 1
    for a in range(start, start + len(out)):
        for row in entries.rows[ends[a] : ends[a + 1]]:
            at = baskets.ends[row + 1] - 1
            while baskets.planes[at] > baskets.first_plane[a]:
                both[baskets.owners[baskets.planes[at]]] += 1
                at -= 1
        gains, own = out[a - start], ends[a + 1] - ends[a]
        with_constant = -known[total] - costs(rule, entries.cards[a], 2)
        with_binary = -known[total] - costs(rule, 2 * entries.cards[a], 2)
        for b in range(np.uint64(a + 1), np.uint64(gains.size)):
            constant = with_binary if entries.cards[b] == 2 else with_constant
            shared, both[b] = both[b], 0
            only_a, only_b = own - shared, ends[b + np.uint64(1)] - ends[b] - shared
            mixed = known[np.uint64(only_a)] + known[np.uint64(only_b)]
            alike = known[np.uint64(shared)] + known[np.uint64(total - shared - only_a - only_b)]
            gains[b] = (alike + mixed) + constant - (singles[a] + singles[b])
