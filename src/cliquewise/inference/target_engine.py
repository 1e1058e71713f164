"""A network's engine for asking about one variable in very many rows that are full of gaps.

The target's states serve as the classes of a mixture, whose kernel visits only the cells that agree with a row and
shares messages between rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cliquewise.data.encoded import signed_codes
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.mixture.batches import log_sums
from cliquewise.inference.mixture.runs import NO_LIKELIHOODS, families_of
from cliquewise.inference.planner import Planner
from cliquewise.inference.protocol import Rows
from cliquewise.kernels.class_forest import ClassTables
from cliquewise.kernels.class_sums import add_log_likelihoods, empty_messages
from cliquewise.model.factors import logarithm
from cliquewise.model.forest import Forest
from cliquewise.runtime.threads import parallel_map, spans, thread_count

_ROWS_A_BLOCK = 4096
_ROWS_FOR_NEW_TABLES = 512
_MOST_STATES = 32  # of the target: each is a copy of the tables
_BYTES_A_CELL_A_THREAD = 48


class TargetEngine(Planner):
    """For rows that are possible and lack the target. A probability of zero may come out as next to zero."""

    def __init__(self, forest: Forest, budget: int, target: int) -> None:
        super().__init__(forest, budget)
        self._target = target
        states = forest.cards[target]
        tables = []
        for members, table in forest.family_tables():
            if target in members:
                tables.append(np.moveaxis(table, members.index(target), -1).reshape(-1, states))
            else:
                tables.append(np.repeat(table.reshape(-1, 1), states, axis=1))
        chances = np.ascontiguousarray(np.concatenate(tables))
        self._tables = ClassTables(chances, logarithm(chances), NO_LIKELIHOODS)
        cards = np.array(forest.cards)
        cards[target] = 1
        self._families = families_of(forest.tree, cards)

    def posteriors(self, rows: Rows, members: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        assert list(members) == [self._target]
        if rows.given.likelihoods.keys() - {self._target}:
            return self._posteriors_given(rows)
        levels = np.ascontiguousarray(signed_codes(rows.codes).T)
        levels[:, self._target] = 0
        logs = np.zeros((len(rows), self.cards[self._target]))

        def weigh(ends: tuple[int, int]) -> None:
            span = slice(*ends)
            messages = empty_messages(self._families, logs.shape[1], span.stop - span.start)
            add_log_likelihoods(self._families, self._tables, levels[span], messages, logs[span])

        parallel_map(weigh, spans(len(rows), min(_ROWS_A_BLOCK, len(rows) // thread_count() + 1)))
        logs += rows.given.likelihoods.get(self._target, 0)
        totals = log_sums(logs)
        return np.exp(logs - totals[:, None]), totals

    def _posteriors_given(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Evidence on other variables takes other tables, which only many rows repay."""
        if len(rows) < _ROWS_FOR_NEW_TABLES:
            return super().posteriors(rows, [self._target])
        engine, mass = self._for_rows(rows)
        aimed = TargetEngine(engine.forest, self.budget, self._target)
        table, logs = aimed.posteriors(Rows(rows.codes), [self._target])
        return table, logs + mass


def aimed_at(model: CompiledModel, target: int) -> CompiledModel:
    """The same model with a `TargetEngine`, if it is a network whose tables leave room for that; or else itself."""
    if not isinstance(model.engine, Planner) or model.cards[target] > _MOST_STATES:
        return model
    if _BYTES_A_CELL_A_THREAD * thread_count() * model.cells * model.cards[target] > model.budget:
        return model
    aimed = CompiledModel(model.record, model.memory_limit)
    aimed.engine = TargetEngine(model.engine.forest, model.budget, target)
    return aimed
