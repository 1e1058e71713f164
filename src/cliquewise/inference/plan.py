"""Turn a junction forest into the flat message plan that the kernels follow."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.inference.sizes import senders_of
from cliquewise.kernels.jit import aligned
from cliquewise.kernels.lanes import LANES
from cliquewise.kernels.messages import Plan, Workspace, fill_maps
from cliquewise.model.factors import cells_of


def _starts(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def build_plan(cards: Sequence[int], tree: JunctionForest) -> Plan:
    senders = senders_of(cards, tree)
    rows = np.array([cells_of(cards, separator) for separator in tree.separators], np.int64)
    columns = np.array([cells_of(cards, residual) for residual in tree.residuals], np.int64)
    inputs = np.array([len(each) for each in senders], np.int64)
    strides: list[int] = []
    for clique, own_senders in zip(tree.cliques, senders):
        for sender in own_senders:
            by_axis, stride = [0] * len(clique), 1
            for member in (sender,) if sender < len(cards) else tree.separators[sender - len(cards)][::-1]:
                by_axis[clique.index(member)] = stride
                stride *= cards[member]
            strides += by_axis
    first_axis, first_map = _starts([len(clique) for clique in tree.cliques]), _starts((rows + columns) * inputs)
    plan = Plan(
        first_cell=_starts(rows * columns),
        first_slot=_starts(np.concatenate([cards, rows])),
        first_input=_starts(inputs),
        senders=np.fromiter(chain.from_iterable(senders), np.int64),
        first_axis=first_axis,
        first_new_axis=first_axis[:-1] + [len(separator) for separator in tree.separators],
        axes=np.fromiter(chain.from_iterable(tree.cliques), np.int64),
        first_map=first_map,
        maps=np.empty(first_map[-1], np.int32),
    )
    fill_maps(plan, np.array(strides, np.int64))
    return plan


def workspace_sizes(plan: Plan) -> tuple[int, int, int, int]:
    """The numbers of slots, of columns in the widest table, of variables' states, and of rows in the tallest table."""
    first_separator = plan.first_slot.size - plan.first_cell.size
    rows = np.diff(plan.first_slot[first_separator:])
    columns = np.diff(plan.first_cell) // rows
    return int(plan.first_slot[-1]), int(columns.max()), int(plan.first_slot[first_separator]), int(rows.max())


def blank_workspace(slots: int, columns: int, states: int, rows: int) -> Workspace:
    """A workspace with no evidence on it."""
    return Workspace(
        aligned(LANES * slots, np.float64),
        aligned(LANES * columns, np.float64),
        np.full(states, 255, np.uint8),
        np.empty(rows, np.uint8),
        np.empty(LANES),
    )
