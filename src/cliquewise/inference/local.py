"""Answer one question from only the tables that matter to it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from cliquewise.chordal.arrows import ancestry
from cliquewise.errors import ImpossibleEvidenceError
from cliquewise.inference.elimination import BYTES_A_CELL, Table, best_order, floor_of, summed_out
from cliquewise.inference.protocol import Likelihoods
from cliquewise.model.factors import FactorSet, cells_of
from cliquewise.runtime.memory import require_memory

_SECONDS_A_STEP, _SECONDS_A_CELL = 4e-5, 3e-9


def _connected(tables: Sequence[Table], starts: Sequence[int]) -> list[list[Table]]:
    """The tables in groups that share no variable. The first is of those that reach the starts."""
    holders, groups, seen = defaultdict(list), list[list[Table]](), set[int]()
    for index, table in enumerate(tables):
        for member in table.scope:
            holders[member].append(index)
    for waiting in [
        [index for member in starts for index in holders[member]],
        *([index] for index in range(len(tables))),
    ]:
        group = []
        while waiting:
            if (index := waiting.pop()) not in seen:
                seen.add(index)
                group.append(tables[index])
                waiting += [other for member in tables[index].scope for other in holders.pop(member, ())]
        groups += [group] * bool(group or not groups)
    return groups


class LocalEngine:
    def __init__(self, network: FactorSet, budget: int) -> None:
        self._network, self._budget, self._cards = network, budget, network.cards
        self._own = {factor.scope[-1]: at for at, factor in enumerate(network.factors)} if network.directed else None
        self._table = cache(self._scaled)
        self.seconds, self.questions = 0.0, 0  # estimated from sizes, so that no clock sways a choice

    def _scaled(self, index: int) -> tuple[Table, float]:
        factor = self._network.factors[index]
        peak = 1.0 if self._own else float(factor.values.max()) or 1.0
        values = factor.values if self._own else np.asarray(factor.values / peak)
        return Table(factor.scope, values, floor_of(values)), math.log(peak)

    def _tables(self, members: Sequence[int], evidence: Likelihoods) -> tuple[list[Table], float]:
        """Without barren variables, and sliced at the observed ones."""
        tables, scale, states = [], 0.0, {}
        for member, logs in evidence.items():
            if (peak := float(logs.max())) == -np.inf:
                raise ImpossibleEvidenceError("The evidence has probability zero.")
            scale += peak
            if member not in members and np.count_nonzero(logs > -np.inf) == 1:
                states[member] = int(logs.argmax())
            else:
                tables.append(Table((member,), values := np.exp(logs - peak), floor_of(values)))
        if self._own is None:
            indices: Sequence[int] = range(len(self._network.factors))
            tables += [Table((at,), np.ones(card), 0.0) for at, card in enumerate(self._cards) if at not in states]
        else:
            indices = [self._own[member] for member in sorted(ancestry(self._network.parents, [*members, *evidence]))]
        for table, peak in map(self._table, indices):
            if not states.keys().isdisjoint(table.scope):
                values = np.asarray(table.values[tuple(states.get(member, slice(None)) for member in table.scope)])
                table = Table(tuple(member for member in table.scope if member not in states), values, table.floor)
            tables.append(table)
            scale += peak
        return tables, scale

    def _sum(self, tables: Sequence[Table], kept: Sequence[int], needed: bool = True) -> tuple[np.ndarray, float]:
        order = best_order([table.scope for table in tables], kept, self._cards)
        size = BYTES_A_CELL * max(order.largest, cells_of(self._cards, kept))
        if size > self._budget and not needed:
            return np.ones(()), 0.0
        require_memory(size, self._budget, "This question")
        self.seconds += _SECONDS_A_STEP * len(tables) + _SECONDS_A_CELL * order.cells
        table, scale = summed_out(tables, order.variables, kept, self._cards)
        if scale == -np.inf:
            raise ImpossibleEvidenceError("The evidence has probability zero.")
        return table, scale

    def log_mass(self, evidence: Likelihoods) -> float:
        tables, scale = self._tables((), evidence)
        self.questions += 1
        return scale + sum(self._sum(group, ())[1] for group in _connected(tables, ()))

    def posterior(self, members: Sequence[int], evidence: Likelihoods) -> np.ndarray:
        own, *separated = _connected(self._tables(members, evidence)[0], members)
        self.questions += 1
        table = self._sum(own, members)[0]
        for group in separated:  # they cannot change the answer, but their evidence may be impossible
            if not all(each.values.all() for each in group):
                self._sum(group, (), needed=False)
        return np.asarray(table / table.sum())
