"""The joint distribution of each variable of a Bayesian network with its parents."""

from functools import cached_property

import numpy as np

from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE

_DRAWS = 100_000


class FamilyJoints:
    """Exact, but for a wide network that was fitted to rows: there the parents' states are drawn."""

    def __init__(self, model: CompiledModel) -> None:
        network = model.network.bayesian_network
        assert network is not None
        self._model = model
        self.parents = network.parents
        self.tables = {factor.scope[-1]: factor.values for factor in network.factors}

    @cached_property
    def _drawn(self) -> np.ndarray:
        return self._model.engine.draw(_DRAWS, NO_EVIDENCE, np.random.default_rng(0)).codes

    def of(self, child: int) -> np.ndarray:
        """With an axis for each parent, and then the child's."""
        parents = self.parents[child]
        table = self.tables[child]
        if not parents:
            return table
        if self._model.record.rows is None or not self._model.network.is_wide:
            return self._model.engine.posterior((*parents, child), NO_EVIDENCE)
        states = np.ravel_multi_index(tuple(self._drawn[list(parents)]), table.shape[:-1])
        shares = np.bincount(states, minlength=table[..., 0].size) / _DRAWS
        return np.asarray(shares.reshape(*table.shape[:-1], 1) * table)
