"""Run the message plan over many rows of codes. A code past a variable's last state is a gap."""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel
from cliquewise.kernels.lanes import LANES
from cliquewise.kernels.messages import Plan, Workspace, choose, clique_shape, collect, distribute
from cliquewise.kernels.rng import STEP, scramble, uniform_at


class Batch(NamedTuple):
    codes: np.ndarray  # the whole table: (variables, rows)
    rows: np.ndarray  # the rows to answer
    totals: np.ndarray  # by row of the table: gets the log of its probability, or of its best completion's


class Completing(NamedTuple):
    maximise: bool  # or else draw
    seed: np.uint64
    chosen: np.ndarray  # working space: a state for each sender
    out: np.ndarray  # (variables, copies, rows)


class Drawing(NamedTuple):
    """Working space, with an entry for each row."""

    origins: np.ndarray
    cells: np.ndarray
    targets: np.ndarray


class Wanted(NamedTuple):
    """What to work out besides the totals. Whatever is not wanted is empty."""

    beliefs: np.ndarray  # working space, laid out like the pool
    slots: np.ndarray
    posteriors: np.ndarray  # (rows, slots)
    weights: np.ndarray  # by row of the table; empty for 1 each
    counts: np.ndarray  # laid out like the log table
    doubt: float  # the log-likelihood of the states that a cell is not in; -inf where cells are certain


@helper
def _enter_rows(plan: Plan, codes: np.ndarray, rows: np.ndarray, workspace: Workspace, doubt: float) -> None:
    """Enter up to eight rows as evidence. Spare lanes repeat the last."""
    workspace.possible[:] = 0 if doubt == -np.inf else 255
    workspace.pool[: LANES * workspace.possible.size] = doubt
    for variable in range(codes.shape[0]):
        start, stop = plan.first_slot[variable], plan.first_slot[variable + 1]
        for lane in range(LANES):
            slot = start + codes[variable, rows[min(lane, rows.size - 1)]]
            for allowed in range(slot if slot < stop else start, min(slot + 1, stop)):
                workspace.pool[np.uint64(LANES * allowed + lane)] = 0.0
                workspace.possible[np.uint64(allowed)] |= 1 << lane


@kernel
def complete_rows(plan: Plan, log_table: np.ndarray, batch: Batch, workspace: Workspace, task: Completing) -> None:
    """Write each possible row's best or drawn completion to every copy."""
    codes = batch.codes
    rows = batch.rows
    totals = batch.totals
    for start in range(0, rows.size, LANES):
        group = rows[start : start + LANES]
        _enter_rows(plan, codes, group, workspace, -np.inf)
        collect(plan, log_table, task.maximise, workspace)
        for lane, row in enumerate(group):
            totals[row] = workspace.totals[lane]
            for copy in range(task.out.shape[1] if totals[row] > -np.inf else 0):
                stream = scramble(task.seed + np.uint64(copy * codes.shape[1] + row) * STEP)
                choose(plan, log_table, workspace, lane, task.maximise, stream, task.chosen)
                for variable in range(codes.shape[0]):
                    task.out[variable, copy, row] = task.chosen[variable]


@kernel
def weigh_rows(plan: Plan, log_table: np.ndarray, batch: Batch, workspace: Workspace, wanted: Wanted) -> None:
    """Each row's log-likelihood and, if they are wanted, its posteriors and expected counts."""
    codes = batch.codes
    rows = batch.rows
    totals = batch.totals
    beliefs = wanted.beliefs
    weights = wanted.weights
    for start in range(0, rows.size, LANES):
        group = rows[start : start + LANES]
        _enter_rows(plan, codes, group, workspace, wanted.doubt)
        collect(plan, log_table, np.bool_(False), workspace)
        for lane, row in enumerate(group):
            totals[row] = workspace.totals[lane]
        if beliefs.size:
            for lane in range(LANES):
                counted = lane < group.size and workspace.totals[lane] > -np.inf
                workspace.totals[lane] = (weights[group[lane]] if weights.size else 1.0) if counted else 0.0
            distribute(plan, log_table, workspace, workspace.totals, beliefs, wanted.counts)
            for lane, row in enumerate(group):
                for index, slot in enumerate(wanted.slots):
                    wanted.posteriors[row, index] = beliefs[LANES * slot + lane]


@inlined
def _card(plan: Plan, variable: int) -> int:
    return plan.first_slot[variable + 1] - plan.first_slot[variable]


@helper
def _locate(plan: Plan, start: int, stop: int, codes: np.ndarray, first_row: int, cells: np.ndarray) -> None:
    """Each row's position in the table over `axes[start:stop]`."""
    cells[:] = 0
    for variable in plan.axes[start:stop]:
        card, column = _card(plan, variable), codes[variable][first_row : first_row + cells.size]
        for row in range(cells.size):
            cells[row] = cells[row] * card + min(column[row], card - 1)


@kernel
def look_up_rows(
    plan: Plan, log_table: np.ndarray, codes: np.ndarray, first_row: int, cells: np.ndarray, out: np.ndarray
) -> None:
    """The log-likelihood of rows without gaps, which needs no messages."""
    for clique in range(plan.first_cell.size - 1):
        _locate(plan, plan.first_axis[clique], plan.first_axis[clique + 1], codes, first_row, cells)
        table = log_table[plan.first_cell[clique] :]
        for row in range(cells.size):
            out[row] += table[np.uint64(cells[row])]


@kernel
def draw_rows(
    plan: Plan, running: np.ndarray, seed: np.uint64, first_row: int, scratch: Drawing, codes: np.ndarray
) -> None:
    """Draw rows from the roots down. `running` has the cumulative probabilities along each row of each table.

    All the rows take each step of their bisections together, so that none waits for its own last read.
    """
    origins = scratch.origins
    cells = scratch.cells
    targets = scratch.targets
    for clique in range(plan.first_cell.size - 1):
        _, _, columns, inputs = clique_shape(plan, clique)
        _locate(plan, plan.first_axis[clique], plan.first_new_axis[clique], codes, first_row, origins)
        stream = scramble(seed + np.uint64(clique) * STEP)
        first_cell = plan.first_cell[clique]
        for row in range(cells.size):
            origins[row] = first_cell + origins[row] * columns
            targets[row] = uniform_at(stream, first_row + row)
        for row in range(cells.size):
            targets[row] *= running[np.uint64(origins[row] + columns - 1)]
            cells[row] = 0
        left = columns
        while left > 1:
            half = left >> 1
            for row in range(cells.size):
                cells[row] += half * (running[np.uint64(origins[row] + cells[row] + half - 1)] <= targets[row])
            left -= half
        # A clique's first inputs are its new variables.
        column_maps = plan.maps[plan.first_map[clique + 1] - columns * inputs :]
        for position, variable in enumerate(plan.axes[plan.first_new_axis[clique] : plan.first_axis[clique + 1]]):
            column, origin = codes[variable][first_row : first_row + cells.size], plan.first_slot[variable]
            for row in range(cells.size):
                column[row] = column_maps[np.uint64(cells[row] * inputs + position)] - origin


@kernel
def accumulate(plan: Plan, table: np.ndarray) -> None:
    """Replace each row of each clique's table by its running sums."""
    for clique in range(plan.first_cell.size - 1):
        columns = clique_shape(plan, clique)[2]
        for origin in range(plan.first_cell[clique], plan.first_cell[clique + 1], columns):
            total = 0.0
            for cell in range(origin, origin + columns):
                total += table[cell]
                table[cell] = total
