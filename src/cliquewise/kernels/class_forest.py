"""Sum out the gaps of a row in a forest whose tables differ by class, for all the classes at once.

Only the cells that agree with a row are visited. A family with no gap is one look-up.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel

_PRODUCTS_A_RESCALE = 6
_TINY = 1e-300


class Families(NamedTuple):
    """Parents first. A family's parents all lie in the family of the last of them."""

    members: np.ndarray  # (families, widest): the parents in order, then the child
    sizes: np.ndarray
    starts: np.ndarray  # each family's first cell, and then the number of cells
    cards: np.ndarray
    homes: np.ndarray  # each variable's own family
    slots: np.ndarray  # each variable's first state, among all variables' states
    everyone: np.ndarray  # the families' numbers, in order


class ClassTables(NamedTuple):
    chances: np.ndarray  # (cells, classes)
    logs: np.ndarray
    likelihoods: np.ndarray  # of each slot, for gaps; empty if there is no such evidence


class ForestScratch(NamedTuple):
    pool: np.ndarray  # (cells, classes): for each family with a gap, P(child | open parents, the row)
    messages: np.ndarray
    lanes: np.ndarray  # (3, classes)
    notes: np.ndarray  # (5, families): place in the pool, cells, host, products since rescaling; and states


@inlined
def _spell(families: Families, family: int, row: np.ndarray, states: np.ndarray, cell: int) -> None:
    """Set the open members' states from the number of a cell among theirs."""
    for position in range(families.sizes[family] - 1, -1, -1):
        member = families.members[family, position]
        if row[member] < 0:
            cell, states[member] = divmod(cell, families.cards[member])


@inlined
def cell_of(families: Families, family: int, states: np.ndarray) -> int:
    cell = 0
    for member in families.members[family, : families.sizes[family]]:
        cell = cell * families.cards[member] + states[member]
    return families.starts[family] + cell


@inlined
def _open_parents(families: Families, family: int, row: np.ndarray, states: np.ndarray) -> int:
    cell = 0
    for member in families.members[family, : families.sizes[family] - 1]:
        cell = cell * families.cards[member] + states[member] if row[member] < 0 else cell
    return cell


@helper
def _rescale(block: np.ndarray, peaks: np.ndarray, mass: np.ndarray) -> None:
    """Divide each class's cells by their largest, and put that in `mass`."""
    peaks[:] = _TINY
    for cell in range(len(block)):
        for lane in range(peaks.size):
            peaks[lane] = max(peaks[lane], block[cell, lane])
    for lane in range(peaks.size):
        mass[lane] *= peaks[lane]
        peaks[lane] = 1 / peaks[lane]
    for cell in range(len(block)):
        for lane in range(peaks.size):
            block[cell, lane] *= peaks[lane]


@helper
def _flush(mass: np.ndarray, logs: np.ndarray) -> None:
    for lane in range(logs.size):
        logs[lane] += math.log(max(mass[lane], _TINY))
        mass[lane] = 1.0


@helper
def collect(
    families: Families,
    chosen: np.ndarray,
    tables: ClassTables,
    row: np.ndarray,
    first: int,
    scratch: ForestScratch,
    logs: np.ndarray,
) -> None:
    """Add the row's log-likelihood to `logs`, for so many classes from the `first`.

    Only the `chosen` families count, which ascend, and include all that hold any gap of theirs. The scratch's states
    must be those of the row.
    """
    pool, messages, lanes, top = scratch.pool, scratch.messages, logs.size, 0
    places, counts, hosts, products, states = (
        scratch.notes[0],
        scratch.notes[1],
        scratch.notes[2],
        scratch.notes[3],
        scratch.notes[4],
    )
    for family in chosen:
        child, cells, host = families.members[family, families.sizes[family] - 1], 1, -1
        for member in families.members[family, : families.sizes[family]]:
            if row[member] < 0:
                cells, host = cells * families.cards[member], families.homes[member] if member != child else host
        cells = cells if host >= 0 or row[child] < 0 else 0
        places[family], counts[family], hosts[family], products[family] = top, cells, host, 0
        if not cells:
            own = tables.logs[cell_of(families, family, states)][first:]
            for lane in range(lanes):
                logs[lane] += own[lane]
        for cell in range(cells):
            _spell(families, family, row, states, cell)
            own, weight = tables.chances[cell_of(families, family, states)][first:], 1.0
            if tables.likelihoods.size and row[child] < 0:
                weight = tables.likelihoods[families.slots[child] + states[child]]
            for lane in range(lanes):
                pool[top + cell, lane] = own[lane] * weight
        top += cells
    peaks, mass, pending = scratch.lanes[0][:lanes], scratch.lanes[1][:lanes], 0
    mass[:] = 1.0
    for at in range(chosen.size - 1 if top else -1, -1, -1):
        family = chosen[at]
        if not counts[family]:
            continue
        child, host = families.members[family, families.sizes[family] - 1], hosts[family]
        span = families.cards[child] if row[child] < 0 else 1
        for group in range(counts[family] // span):
            message, block = messages[group], pool[places[family] + group * span :]
            message[:lanes] = _TINY
            for state in range(span):
                for lane in range(lanes):
                    message[lane] += block[state, lane]
            for state in range(span):
                for lane in range(lanes):
                    block[state, lane] /= message[lane]
        _rescale(messages[: counts[family] // span], peaks, mass)
        if host >= 0:
            block = pool[places[host] : places[host] + counts[host]]
            for cell in range(len(block)):
                _spell(families, host, row, states, cell)
                message = messages[_open_parents(families, family, row, states)]
                for lane in range(lanes):
                    block[cell, lane] *= message[lane]
            products[host] += 1
            if products[host] % _PRODUCTS_A_RESCALE == 0:
                _rescale(block, peaks, mass)
        pending += 1
        if pending % _PRODUCTS_A_RESCALE == 0:
            _flush(mass, logs)
    if pending % _PRODUCTS_A_RESCALE:
        _flush(mass, logs)


@helper
def distribute(
    families: Families,
    chosen: np.ndarray,
    row: np.ndarray,
    weights: np.ndarray,
    scratch: ForestScratch,
    out: np.ndarray,
) -> None:
    """After `collect`, add each slot's posterior to `out`, with the classes' weights. The pool keeps them by class."""
    pool, messages, lanes = scratch.pool, scratch.messages, weights.size
    places, counts, hosts, states = scratch.notes[0], scratch.notes[1], scratch.notes[2], scratch.notes[4]
    total = 0.0
    for weight in weights:
        total += weight
    for family in chosen:
        child, host = families.members[family, families.sizes[family] - 1], hosts[family]
        if row[child] >= 0:
            out[families.slots[child] + row[child]] += total
            continue
        span = families.cards[child]
        for group in range(counts[family] // span):
            for lane in range(lanes):
                messages[group, lane] = weights[lane] if host < 0 else 0.0
        for cell in range(counts[host] if host >= 0 else 0):
            _spell(families, host, row, states, cell)
            message, belief = messages[_open_parents(families, family, row, states)], pool[places[host] + cell]
            for lane in range(lanes):
                message[lane] += belief[lane]
        for cell in range(counts[family]):
            belief, message, mass = pool[places[family] + cell], messages[cell // span], 0.0
            for lane in range(lanes):
                belief[lane] *= message[lane]
                mass += belief[lane]
            out[families.slots[child] + cell % span] += mass


@kernel
def weigh_classes(
    families: Families,
    tables: ClassTables,
    rows: np.ndarray,
    scratch: ForestScratch,
    logs: np.ndarray,
    beliefs: np.ndarray,
) -> None:
    """Add each row's log-likelihood in each class to `logs`. A gap is -1.

    If `beliefs` has room, `logs` holds each class's weight instead, and each slot's posterior is added with those.
    """
    for index in range(len(rows)):
        own = scratch.lanes[2] if beliefs.size else logs[index]
        for member in range(rows.shape[1]):
            scratch.notes[4, member] = rows[index, member]
        collect(families, families.everyone, tables, rows[index], 0, scratch, own)
        if beliefs.size:
            distribute(families, families.everyone, rows[index], logs[index], scratch, beliefs[index])


@kernel
def draw_in_classes(
    families: Families,
    tables: ClassTables,
    rows: np.ndarray,
    classes: np.ndarray,
    chances: np.ndarray,
    scratch: ForestScratch,
) -> None:
    """Fill each row's gaps from its own class, with a uniform number of `chances` for each variable.

    A row that repeats the one before it, in the same class, takes no new messages.
    """
    repeats = False
    for index in range(len(rows)):
        row, lane, states = rows[index], classes[index], scratch.notes[4]
        blank = tables.likelihoods.size == 0
        for member in range(row.size):
            states[member] = row[member]
            blank &= row[member] < 0
        if not blank and not repeats:
            collect(families, families.everyone, tables, row, lane, scratch, scratch.lanes[2][:1])
        following = min(index + 1, len(rows) - 1)
        repeats = classes[following] == lane
        for member in range(row.size):
            repeats &= rows[following, member] == row[member]
        for family in range(families.sizes.size):
            child = families.members[family, families.sizes[family] - 1]
            if row[child] < 0:
                span, left, states[child] = families.cards[child], chances[index, child], 0
                cell = cell_of(families, family, states)
                if not blank:
                    cell = scratch.notes[0, family] + span * _open_parents(families, family, row, states)
                for state in range(span):
                    chance = tables.chances[cell + state, lane] if blank else scratch.pool[cell + state, 0]
                    if chance > 0 and left >= 0:
                        states[child], left = state, left - chance
        for member in range(row.size):
            row[member] = states[member]
