"""Exact marginals of another model. The joint is never formed."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from cliquewise.data.encoded import code_type, gap_code
from cliquewise.data.source import Members, Source
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.forest_engine import ForestEngine, calibrate, covering_tree
from cliquewise.inference.joints import joint_table
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.inference.rows import posteriors
from cliquewise.inference.sizes import require_room
from cliquewise.kernels.lanes import LANES
from cliquewise.model.factors import cells_of, logarithm, margin

_CYCLES_A_CELL = 30
_CYCLES_TO_ELIMINATE = 2_000_000


def _without_impossible_states(model: CompiledModel) -> tuple[ForestEngine, list[np.ndarray]]:
    """Networks with deterministic parts shrink a great deal. Return the engine, and the states that it keeps."""
    beliefs, network = model.engine.marginals(NO_EVIDENCE), model.network.factor_set
    kept = [np.flatnonzero(belief) for belief in beliefs]
    if network is None or all(belief.all() for belief in beliefs):
        return model.network.whole, [np.arange(card) for card in model.cards]
    cards, factors = tuple(map(len, kept)), []
    for factor in network.factors:
        values = factor.values[np.ix_(*(kept[member] for member in factor.scope))]
        factors.append((tuple(member for member in factor.scope if cards[member] > 1), logarithm(np.squeeze(values))))
    tree = covering_tree(cards, [scope for scope, _ in factors])
    require_room(cards, tree, model.budget, "Exact inference on this model")
    return calibrate(cards, tree, factors, model.budget)[0], kept


class ModelSource(Source):
    def __init__(self, model: CompiledModel, total: float = 1.0) -> None:
        super().__init__(model.cards, total)
        self._engine, self._kept = _without_impossible_states(model)

    def joint_entropy(self) -> float:
        return self._engine.entropy()

    def _propagation_cycles(self, cases: int) -> int:
        return 400_000 + _CYCLES_A_CELL * self._engine.forest.log_table.size * -(-cases // LANES)

    def _elimination_cycles(self, cells: int) -> int:
        return _CYCLES_TO_ELIMINATE + _CYCLES_A_CELL * (self._engine.forest.log_table.size + 10 * cells)

    def cycles(self, cells: int) -> int:
        return min(self._propagation_cycles(cells // 2), self._elimination_cycles(cells))

    def _by_propagation(self, shared: Members, others: list[int]) -> list[np.ndarray]:
        """Enter each joint state of the shared variables as one case: that gives their table with every other."""
        cards = self._engine.forest.cards
        shape = [cards[member] for member in shared]
        codes = np.empty((len(cards), cells_of(cards, shared)), code_type(max(cards)))
        codes[:] = gap_code(codes)
        codes[list(shared)] = np.indices(shape).reshape(len(shape), codes.shape[1])
        beliefs, logs = posteriors(self._engine, codes, others)
        joint = np.where(logs[:, None] > -np.inf, beliefs, 0.0) * np.exp(logs)[:, None]
        return [
            part.reshape(*shape, -1) for part in np.split(joint, np.cumsum([cards[each] for each in others[:-1]]), 1)
        ]

    def _tables(self, sets: Sequence[Members]) -> dict[Members, np.ndarray]:
        cards = self._engine.forest.cards
        splits = {each: [(each[:at] + each[at + 1 :], each[at]) for at in range(len(each))] for each in sets if each}
        popularity = Counter(shared for options in splits.values() for shared, _ in options)
        groups = defaultdict(list)
        tables: dict[Members, np.ndarray] = {(): np.array(1.0)}
        for members, options in splits.items():
            shared, other = max(options, key=lambda option: (popularity[option[0]], cards[option[1]]))
            groups[shared].append((members, other))
        for shared, group in groups.items():
            cases = cells_of(cards, shared)
            if self._propagation_cycles(cases) < len(group) * self._elimination_cycles(2 * cases):
                parts = self._by_propagation(shared, [other for _, other in group])
                tables |= {
                    members: margin(part, (*shared, other), members) for (members, other), part in zip(group, parts)
                }
            else:
                tables |= {members: joint_table(self._engine, members) for members, _ in group}
        return tables

    def counts(self, sets: Sequence[Members]) -> np.ndarray:
        tables, parts = self._tables(sets), [np.empty(0)]
        for members in sets:
            whole = tables[members]
            if whole.shape != (shape := tuple(self.cards[list(members)])):
                whole = np.zeros(shape)
                whole[np.ix_(*(self._kept[member] for member in members))] = tables[members]
            parts.append(whole.ravel())
        return np.concatenate(parts) * self.total
