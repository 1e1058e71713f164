"""The likelihoods of many rows in a forest whose tables differ by class, with their gaps summed out.

Rows that have many gaps send the same messages again and again, so each message is kept under a hash of all that it
depends on. A gap with no known cell below it sums to one, and is passed over.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.class_forest import ClassTables, Families
from cliquewise.kernels.jit import helper, inlined, kernel
from cliquewise.kernels.rng import STEP, scramble

_TINY = 1e-300
_SMALL = 1e-50  # a class whose cells all fall below this is rescaled
_PRODUCTS_A_RESCALE = 4
_CACHED_NUMBERS = 2**18  # beyond those of one row: about what a processor's cache holds
_SLOTS_A_ROW = 16  # of the hash table, for each family
_MOST_SLOTS = 2**14


class Messages(NamedTuple):
    """A message is a row of the pool with the logarithm of each class's scale, and then a row for each of its cells."""

    pool: np.ndarray  # (rows, classes)
    most_a_row: int  # of the pool's rows, that one case can need
    slot_keys: np.ndarray  # a hash table, in which 0 marks a free slot
    slot_places: np.ndarray  # where in the pool each slot's message starts
    keys: np.ndarray  # for each family, the sum of the keys of the messages that it has received
    places: np.ndarray  # for each family, where its own message starts
    first_sender: np.ndarray  # for each family, the head of a list of those that sent to it; -1 ends a list
    next_sender: np.ndarray
    product: np.ndarray  # (cells, classes): one family's table times its messages
    offsets: np.ndarray  # for each of those cells, its place in a table or a message
    strides: np.ndarray  # for each variable, in that table or message; 0 between uses
    peaks: np.ndarray  # (classes,)


def empty_messages(families: Families, classes: int, rows: int) -> Messages:
    """Room for the messages of so many rows."""
    count = families.sizes.size
    cells = families.starts[1:] - families.starts[:-1]
    most_cells = cells.max()
    children = families.members[families.everyone, families.sizes - 1]
    most_a_row = count + int((cells // families.cards[children]).sum())
    slots = max(min(_SLOTS_A_ROW * count * rows, _MOST_SLOTS), _SLOTS_A_ROW * count)
    slots = 1 << slots.bit_length()
    return Messages(
        pool=np.empty((2 * most_a_row + min(_CACHED_NUMBERS // classes, most_a_row * rows), classes)),
        most_a_row=most_a_row,
        slot_keys=np.zeros(slots, np.uint64),
        slot_places=np.empty(slots, np.int64),
        keys=np.zeros(count, np.uint64),
        places=np.empty(count, np.int64),
        first_sender=np.full(count, -1),
        next_sender=np.empty(count, np.int64),
        product=np.empty((most_cells, classes)),
        offsets=np.empty(most_cells, np.int64),
        strides=np.zeros(families.cards.size, np.int64),
        peaks=np.empty(classes),
    )


@inlined
def _add(out: np.ndarray, more: np.ndarray, lanes: int) -> None:
    for lane in range(lanes):
        out[lane] += more[lane]


@inlined
def _multiply(out: np.ndarray, factor: np.ndarray, lanes: int) -> None:
    for lane in range(lanes):
        out[lane] *= factor[lane]


@inlined
def _copy(out: np.ndarray, source: np.ndarray, lanes: int) -> None:
    for lane in range(lanes):
        out[lane] = source[lane]


@helper
def _rescale(block: np.ndarray, log_scales: np.ndarray, peaks: np.ndarray) -> None:
    """Lift the cells of each class that is in danger of underflow."""
    peaks[:] = _TINY
    for cell in range(len(block)):
        values = block[cell]
        for lane in range(peaks.size):
            peaks[lane] = max(peaks[lane], values[lane])
    for lane in range(peaks.size):
        if peaks[lane] < _SMALL:
            log_scales[lane] += math.log(peaks[lane])
            for cell in range(len(block)):
                block[cell, lane] = max(block[cell, lane] / peaks[lane], _TINY)


@helper
def _list_offsets(families: Families, family: int, row: np.ndarray, messages: Messages) -> int:
    """Set the offset of each joint state of the family's gaps, by the strides, which are cleared. Return how many."""
    offsets = messages.offsets
    offsets[0] = 0
    count = 1
    for position in range(families.sizes[family] - 1, -1, -1):
        member = families.members[family, position]
        if row[member] < 0:
            stride = messages.strides[member]
            for cell in range(count, count * families.cards[member]):
                offsets[cell] = offsets[cell - count] + stride
            count *= families.cards[member]
        messages.strides[member] = 0
    return count


@inlined
def _send_lanes(
    families: Families, family: int, chances: np.ndarray, row: np.ndarray, messages: Messages, place: int, lanes: int
) -> int:
    """Work out a family's message over its open parents, at this place in the pool. Return the rows that it takes."""
    pool = messages.pool
    product = messages.product
    offsets = messages.offsets
    first = families.starts[family]
    stride = 1
    for position in range(families.sizes[family] - 1, -1, -1):
        member = families.members[family, position]
        messages.strides[member] = stride
        first += stride * max(row[member], 0)
        stride *= families.cards[member]
    cells = _list_offsets(families, family, row, messages)
    for cell in range(cells):
        _copy(product[cell], chances[first + offsets[cell]], lanes)

    log_scales = pool[place]
    for lane in range(lanes):
        log_scales[lane] = 0.0
    sender = messages.first_sender[family]
    received = 0
    while sender >= 0:
        stride = 1
        for position in range(families.sizes[sender] - 2, -1, -1):
            member = families.members[sender, position]
            if row[member] < 0:
                messages.strides[member] = stride
                stride *= families.cards[member]
        _list_offsets(families, family, row, messages)
        start = messages.places[sender]
        _add(log_scales, pool[start], lanes)
        for cell in range(cells):
            _multiply(product[cell], pool[start + 1 + offsets[cell]], lanes)
        received += 1
        if received % _PRODUCTS_A_RESCALE == 0:
            _rescale(product[:cells], log_scales, messages.peaks)
        sender = messages.next_sender[sender]

    child = families.members[family, families.sizes[family] - 1]
    span = families.cards[child] if row[child] < 0 else 1
    groups = cells // span
    for group in range(groups):
        total = pool[place + 1 + group]
        _copy(total, product[group * span], lanes)
        for state in range(1, span):
            _add(total, product[group * span + state], lanes)
    for lane in range(lanes):
        if pool[place + 1, lane] < _SMALL:  # as any class in danger has
            _rescale(pool[place + 1 : place + 1 + groups], log_scales, messages.peaks)
            break
    return 1 + groups


@helper
def _send(families: Families, family: int, chances: np.ndarray, row: np.ndarray, messages: Messages, place: int) -> int:
    """The same, compiled apart for the fewest classes: there a loop over them costs more than its work."""
    lanes = chances.shape[1]
    if lanes == 1:
        return _send_lanes(families, family, chances, row, messages, place, 1)
    if lanes == 2:
        return _send_lanes(families, family, chances, row, messages, place, 2)
    if lanes == 4:
        return _send_lanes(families, family, chances, row, messages, place, 4)
    return _send_lanes(families, family, chances, row, messages, place, lanes)


@kernel
def add_log_likelihoods(
    families: Families, tables: ClassTables, rows: np.ndarray, messages: Messages, logs: np.ndarray
) -> None:
    """Add each row's log-likelihood in each class to `logs`. A gap is -1."""
    pool = messages.pool
    slot_keys = messages.slot_keys
    lanes = logs.shape[1]
    last_slot = slot_keys.size - 1
    count = families.sizes.size
    top = 0
    kept = 0
    for index in range(len(rows)):
        row = rows[index]
        total = logs[index]
        if top + messages.most_a_row > len(pool) or 2 * (kept + count) > last_slot:
            slot_keys[:] = 0
            top = 0
            kept = 0
        for family in range(count - 1, -1, -1):
            size = families.sizes[family]
            child = families.members[family, size - 1]
            if row[child] < 0 and messages.first_sender[family] < 0:
                continue
            cell = 0
            gaps = 0
            receiver = -1  # the family of the last open parent, which holds all the others
            for position in range(size):
                member = families.members[family, position]
                cell = cell * families.cards[member] + max(row[member], 0)
                gaps = 2 * gaps + (row[member] < 0)
                if row[member] < 0 and member != child:
                    receiver = families.homes[member]
            cell += families.starts[family]
            if not gaps:
                _add(total, tables.logs[cell], lanes)
                continue

            key = scramble(scramble(np.uint64(cell) + STEP) + np.uint64(gaps) * STEP + messages.keys[family])
            key |= np.uint64(1)
            slot = np.int64(key >> np.uint64(1)) & last_slot
            while slot_keys[slot] != key and slot_keys[slot] != 0:
                slot = (slot + 1) & last_slot
            if slot_keys[slot] == 0:
                slot_keys[slot] = key
                messages.slot_places[slot] = top
                taken = _send(families, family, tables.chances, row, messages, top)
                if receiver < 0:  # one cell, which is kept as its logarithm
                    for lane in range(lanes):
                        pool[top, lane] += math.log(pool[top + 1, lane])
                top += taken
                kept += 1
            messages.first_sender[family] = -1
            messages.keys[family] = 0
            if receiver < 0:
                _add(total, pool[messages.slot_places[slot]], lanes)
            else:
                messages.places[family] = messages.slot_places[slot]
                messages.next_sender[family] = messages.first_sender[receiver]
                messages.first_sender[receiver] = family
                messages.keys[receiver] += key
