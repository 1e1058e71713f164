"""One section's own work. What it is told and what it answers name variables by their place in the whole network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.joints import SummingOut
from cliquewise.inference.planner import Planner
from cliquewise.inference.protocol import Evidence, LogFactor
from cliquewise.model.forest import Forest
from cliquewise.model.record import ModelRecord
from cliquewise.model.variable import Variable


def inverse(factors: Sequence[LogFactor]) -> list[LogFactor]:
    """Where a factor is zero, so is whatever is divided by it."""
    return [(scope, np.where(logs > -np.inf, -logs, 0)) for scope, logs in factors]


class Agent:
    def __init__(self, record: ModelRecord, budget: int) -> None:
        self._record = replace(record, privacy=None)
        self._budget = budget
        self._members: list[int] = []
        self._planner = CompiledModel(record, budget).network
        self._priors: dict[tuple[int, ...], list[LogFactor]] = {}

    def variables(self) -> tuple[Variable, ...]:
        return self._record.variables

    def record(self) -> ModelRecord:
        return self._record

    def _hold(self, forest: Forest) -> None:
        """Take other tables. What was learned of the old ones no longer holds."""
        self._record = replace(
            self._record, distribution=forest, smoothing=None, graph=None, learned_arrows=None, assess=None
        )
        self._planner = Planner(forest, self._budget)
        self._priors.clear()

    def adopt(self, members: Sequence[int], variables: Sequence[Variable]) -> None:
        """Learn its variables' places, and take the order that the whole network has for their states."""
        self._members = list(members)
        self._places = {member: at for at, member in enumerate(members)}
        pairs = list(zip(self.variables(), variables))
        self._record = replace(self._record, variables=tuple(variables))
        same_order = all(local.states == shared.states for local, shared in pairs)
        if same_order and isinstance(self._record.distribution, Forest):
            return
        forest = self._planner.forest
        orders = [[local.states.index(state) for state in shared.states] for local, shared in pairs]
        tables = [
            forest.part(forest.log_table, at)[np.ix_(*(orders[each] for each in clique))].ravel()
            for at, clique in enumerate(forest.tree.cliques)
        ]
        self._hold(Forest(forest.cards, forest.tree, np.concatenate(tables)))

    def _own(self, members: Sequence[int]) -> list[int]:
        if not self._members:
            raise CliquewiseError("A section was started afresh, and has lost its place. Join the sections again.")
        return [self._places[member] for member in members]

    def _local(self, evidence: Evidence) -> Evidence:
        factors = tuple((tuple(self._own(scope)), logs) for scope, logs in evidence.factors)
        return Evidence(dict(zip(self._own(list(evidence.likelihoods)), evidence.likelihoods.values())), factors)

    def _factors(self, engine: ForestEngine, interface: Sequence[int]) -> list[LogFactor]:
        factors = SummingOut(engine, self._own(interface), self._budget).factors() if interface else []
        return [(tuple(self._members[each] for each in scope), np.asarray(logs)) for scope, logs in factors]

    def prior(self, interface: tuple[int, ...]) -> list[LogFactor]:
        """The interface's distribution, as factors: a large one is never one table."""
        if interface not in self._priors:
            self._priors[interface] = self._factors(self._planner.whole, interface)
        return self._priors[interface]

    def align(self, interface: tuple[int, ...], wanted: list[LogFactor]) -> float:
        """Keep the conditional given the interface, with this for its distribution. Return the mass that is left."""
        engine, mass = self._planner.whole.times(
            self._local(Evidence({}, (*wanted, *inverse(self.prior(interface))))).factors
        )
        self._hold(engine.forest)
        return float(np.exp(mass))

    def message(self, interface: tuple[int, ...], evidence: Evidence) -> list[LogFactor]:
        """The likelihood of the evidence for each state of the interface."""
        local = self._local(evidence)
        engine, mass = self._planner.whole.times(local.factors)
        engine, more = engine.normalised(local.likelihoods)
        return [((), np.array(mass + more)), *self._factors(engine, interface), *inverse(self.prior(interface))]

    def posterior(self, members: Sequence[int], evidence: Evidence) -> np.ndarray:
        return self._planner.posterior(self._own(members), self._local(evidence))

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        return self._planner.marginals(self._local(evidence))

    def log_evidence(self, evidence: Evidence) -> float:
        return self._planner.log_evidence(self._local(evidence))

    def tables(self) -> list[LogFactor]:
        forest = self._planner.forest
        return [
            (tuple(self._members[each] for each in clique), forest.part(forest.log_table, at))
            for at, clique in enumerate(forest.tree.cliques)
        ]
