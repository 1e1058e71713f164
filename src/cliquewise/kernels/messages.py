"""Pass messages on a junction forest, in logarithms and for eight cases at once.

A clique's table has a row for each state of its separator and a column for each state of its residual: the variables
that are new in it. Its inputs are the evidence on those variables and the messages of its children. All of them live
in one pool, which has a slot of eight lanes for each state of each variable and then of each separator.
"""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel
from cliquewise.kernels.lanes import LANES, exp, lane_sum, larger, load, log, spread, store
from cliquewise.kernels.rng import uniform_at


class Plan(NamedTuple):
    """Parents come before their children. Arrays named `first_...` have one more entry than there are owners."""

    first_cell: np.ndarray  # by clique
    first_slot: np.ndarray  # by sender: the variables, then the cliques
    first_input: np.ndarray  # by clique, into `senders`
    senders: np.ndarray
    first_axis: np.ndarray  # by clique, into `axes`
    first_new_axis: np.ndarray  # by clique: where its residual starts in `axes`
    axes: np.ndarray
    first_map: np.ndarray  # by clique, into `maps`
    maps: np.ndarray  # for each row, then each column, and each input: the two parts of that input's slot


class Workspace(NamedTuple):
    """One thread's working memory."""

    pool: np.ndarray
    terms: np.ndarray  # a slot for each column of the widest table
    possible: np.ndarray  # for each state of each variable, a bit for each lane whose evidence allows it
    alive: np.ndarray  # the same for each row of the clique in hand
    totals: np.ndarray  # one slot: the log of the evidence's probability, or of its best explanation's


@inlined
def clique_shape(plan: Plan, clique: int) -> tuple[int, int, int, int]:
    """The clique's first slot, and its numbers of rows, columns and inputs."""
    sender = plan.first_slot.size - plan.first_cell.size + clique
    rows = plan.first_slot[sender + 1] - plan.first_slot[sender]
    columns = (plan.first_cell[clique + 1] - plan.first_cell[clique]) // rows
    return plan.first_slot[sender], rows, columns, plan.first_input[clique + 1] - plan.first_input[clique]


@inlined
def _slot(plan: Plan, row_map: int, column_map: int, position: int) -> int:
    return plan.maps[np.uint64(row_map + position)] + plan.maps[np.uint64(column_map + position)]


@kernel
def fill_maps(plan: Plan, strides: np.ndarray) -> None:
    """`strides` has, for each input of each clique, the stride of each of the clique's axes in that input."""
    first_stride = 0
    for clique in range(plan.first_cell.size - 1):
        _, rows, _, inputs = clique_shape(plan, clique)
        first, middle, last = plan.first_axis[clique], plan.first_new_axis[clique], plan.first_axis[clique + 1]
        for position in range(inputs):
            origin = plan.first_slot[plan.senders[plan.first_input[clique] + position]]
            for start, stop, skip, offset in ((first, middle, 0, 0), (middle, last, rows, origin)):
                part = plan.maps[plan.first_map[clique] + skip * inputs + position :]
                part[0], filled = offset, 1
                for axis in range(stop - 1, start - 1, -1):
                    card = plan.first_slot[plan.axes[axis] + 1] - plan.first_slot[plan.axes[axis]]
                    for state in range(filled, filled * card):
                        part[state * inputs] = part[(state - filled) * inputs] + strides[first_stride + axis - first]
                    filled *= card
            first_stride += last - first


@helper
def _mark_alive_rows(plan: Plan, clique: int, workspace: Workspace) -> None:
    workspace.alive[0], filled = 255, 1
    for axis in range(plan.first_new_axis[clique] - 1, plan.first_axis[clique] - 1, -1):
        start, stop = plan.first_slot[plan.axes[axis]], plan.first_slot[plan.axes[axis] + 1]
        for state in range(stop - start - 1, -1, -1):
            lanes = workspace.possible[start + state]
            for row in range(filled):
                workspace.alive[np.uint64(state * filled + row)] = workspace.alive[np.uint64(row)] & lanes
        filled *= stop - start


@kernel
def collect(plan: Plan, log_table: np.ndarray, maximise: bool, workspace: Workspace) -> None:
    """Send every message toward the roots, summing or maximising. The evidence is in the pool and in `possible`."""
    pool, terms, nothing = workspace.pool, workspace.terms, spread(-np.inf)
    totals = spread(0.0)
    for clique in range(plan.first_cell.size - 2, -1, -1):
        slot, rows, columns, inputs = clique_shape(plan, clique)
        _mark_alive_rows(plan, clique, workspace)
        first_cell, first_map = plan.first_cell[clique], plan.first_map[clique]
        for row in range(rows):
            best, count = nothing, 0
            for column in range(columns if workspace.alive[np.uint64(row)] else 0):
                entry = log_table[np.uint64(first_cell + row * columns + column)]
                if entry > -np.inf:
                    term = spread(entry)
                    row_map, column_map = first_map + row * inputs, first_map + (rows + column) * inputs
                    for position in range(inputs):
                        term = term + load(pool, _slot(plan, row_map, column_map, position))
                    store(terms, count, term)
                    best, count = larger(best, term), count + 1
            if count > 1 and not maximise:
                mass = spread(0.0)
                for index in range(count):
                    mass = mass + exp(load(terms, index) - best)
                best = best + log(mass)
            store(pool, slot + row, best)
        if plan.first_axis[clique] == plan.first_new_axis[clique]:
            totals = totals + load(pool, slot)
    store(workspace.totals, 0, totals)


@kernel
def distribute(
    plan: Plan,
    log_table: np.ndarray,
    workspace: Workspace,
    weights: np.ndarray,
    beliefs: np.ndarray,
    counts: np.ndarray,
) -> None:
    """After a summing `collect`, fill `beliefs`, laid out like the pool, with posteriors times each lane's weight.

    Each cell's share, summed over the lanes, is added to `counts` unless that is empty.
    """
    beliefs[:] = 0.0
    for clique in range(plan.first_cell.size - 1):
        slot, rows, columns, inputs = clique_shape(plan, clique)
        if plan.first_axis[clique] == plan.first_new_axis[clique]:
            store(beliefs, slot, load(weights, 0))
        first_cell, first_map = plan.first_cell[clique], plan.first_map[clique]
        for row in range(rows):
            belief, message = load(beliefs, slot + row), load(workspace.pool, slot + row)
            for column in range(columns if lane_sum(belief) > 0 else 0):
                cell = np.uint64(first_cell + row * columns + column)
                if log_table[cell] > -np.inf:
                    term = spread(log_table[cell])
                    row_map, column_map = first_map + row * inputs, first_map + (rows + column) * inputs
                    for position in range(inputs):
                        term = term + load(workspace.pool, _slot(plan, row_map, column_map, position))
                    share = belief * exp(term - message)
                    for position in range(inputs):
                        target = _slot(plan, row_map, column_map, position)
                        store(beliefs, target, load(beliefs, target) + share)
                    if counts.size:
                        counts[cell] += lane_sum(share)


@inlined
def _term(plan: Plan, entry: float, pool: np.ndarray, row_map: int, column_map: int, inputs: int, lane: int) -> float:
    for position in range(inputs):
        entry += pool[np.uint64(LANES * _slot(plan, row_map, column_map, position) + lane)]
    return entry


@kernel
def condition(plan: Plan, log_table: np.ndarray, workspace: Workspace, out: np.ndarray) -> None:
    """After a summing `collect`, write the first lane's conditional tables. A row that cannot occur is all -inf."""
    for clique in range(plan.first_cell.size - 1):
        slot, rows, columns, inputs = clique_shape(plan, clique)
        first_map = plan.first_map[clique]
        for row in range(rows):
            message = workspace.pool[LANES * (slot + row)]
            for column in range(columns):
                cell = plan.first_cell[clique] + row * columns + column
                row_map, column_map = first_map + row * inputs, first_map + (rows + column) * inputs
                term = _term(plan, log_table[cell], workspace.pool, row_map, column_map, inputs, 0)
                out[cell] = term - message if message > -np.inf else -np.inf


@kernel
def choose(
    plan: Plan,
    log_table: np.ndarray,
    workspace: Workspace,
    lane: int,
    maximise: bool,
    seed: np.uint64,
    chosen: np.ndarray,
) -> None:
    """After `collect`, pick one lane's state for every sender: the best, or a draw from the posterior."""
    variables = plan.first_slot.size - plan.first_cell.size
    for clique in range(plan.first_cell.size - 1):
        slot, rows, columns, inputs = clique_shape(plan, clique)
        row = chosen[variables + clique] if rows > 1 else 0
        message, first_map = workspace.pool[LANES * (slot + row) + lane], plan.first_map[clique]
        row_map, first_cell = first_map + row * inputs, plan.first_cell[clique] + row * columns
        picked, remaining = 0, 0.0 if maximise else uniform_at(seed, clique)
        for column in range(columns):
            column_map = first_map + (rows + column) * inputs
            term = _term(plan, log_table[first_cell + column], workspace.pool, row_map, column_map, inputs, lane)
            if term > -np.inf:
                picked = column
                # The terms are added in the order that `collect` used, so the best equals the message exactly.
                if maximise:
                    if term >= message:
                        break
                else:
                    remaining -= np.exp(term - message)
                    if remaining < 0:
                        break
        for position in range(inputs):
            sender = plan.senders[plan.first_input[clique] + position]
            taken = _slot(plan, row_map, first_map + (rows + picked) * inputs, position)
            chosen[sender] = taken - plan.first_slot[sender]
