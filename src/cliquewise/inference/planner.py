"""The engine of a network. It chooses how to answer each question, by sizes that are worked out in advance.

A network too wide to query can still be described, converted and sampled, so nothing is built until it is needed.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cliquewise.chordal.junction import JunctionForest, Neighbours, junction_forest, neighbours_of
from cliquewise.chordal.triangulation import triangulate
from cliquewise.data.encoded import gap_code
from cliquewise.errors import CliquewiseError, ImpossibleEvidenceError, TooLargeError
from cliquewise.inference.estimates import binned_estimates, binned_tails
from cliquewise.inference.forward import draw_forward, log_probabilities
from cliquewise.inference.local import LocalEngine
from cliquewise.inference.protocol import NO_EVIDENCE, Completions, Evidence, LeftOut, Rows
from cliquewise.inference.sizes import plan_refusal
from cliquewise.model.factors import FactorSet, cells_of, entropy, logarithm
from cliquewise.model.forest import Forest
from cliquewise.model.variable import Variable

if TYPE_CHECKING:
    from cliquewise.inference.forest_engine import ForestEngine

_SMALL_VARIABLES, _SMALL_TABLES, _SMALL_CELLS = 100, 30_000, 100_000  # such a network is always compiled whole
_SECONDS_TO_TRIANGULATE = 2e-3  # a variable
_SECONDS_A_CELL, _SECONDS_A_CLIQUE, _COMPILING_IN_QUESTIONS = 1.2e-8, 1e-6, 30
_CELLS_FOR_ALL_MARGINALS = 30_000_000
_MOST_CELLS_UNASKED = 2_000_000


class Planner:
    def __init__(self, network: Forest | FactorSet, budget: int) -> None:
        self.cards, self.budget = network.cards, budget
        self._forest = network if isinstance(network, Forest) else None
        self.factor_set = network if isinstance(network, FactorSet) else None
        self.bayesian_network = self.factor_set if self.factor_set and self.factor_set.directed else None

    @cached_property
    def neighbours(self) -> Neighbours:
        """The network's own graph, without the links that triangulation adds."""
        scopes = [factor.scope for factor in self.factor_set.factors] if self.factor_set else self.tree.cliques
        return neighbours_of(len(self.cards), scopes)

    @cached_property
    def tree(self) -> JunctionForest:
        return self._forest.tree if self._forest else junction_forest(triangulate(self.neighbours, self.cards))

    @cached_property
    def refusal(self) -> str | None:
        """Why the whole network cannot be compiled, if it cannot."""
        return plan_refusal(self.cards, self.tree, self.budget, "Exact inference on this model")

    @cached_property
    def _compiled(self) -> tuple["ForestEngine", float]:
        from cliquewise.inference.forest_engine import ForestEngine, calibrate

        if self.refusal:
            raise TooLargeError(self.refusal)
        if not self.factor_set:
            return ForestEngine(self.forest, self.budget), 0.0
        factors = [(factor.scope, logarithm(factor.values)) for factor in self.factor_set.factors]
        try:
            return calibrate(self.cards, self.tree, factors, self.budget)
        except ImpossibleEvidenceError:
            raise CliquewiseError("The product of the factors is zero everywhere, so it is no distribution.") from None

    @property
    def whole(self) -> "ForestEngine":
        return self._compiled[0]

    @property
    def forest(self) -> Forest:
        return self._forest or self.whole.forest

    @property
    def log_partition(self) -> float:
        return self._compiled[1]

    @cached_property
    def cells(self) -> int:
        return sum(cells_of(self.cards, clique) for clique in self.tree.cliques)

    @property
    def is_wide(self) -> bool:
        """Whether it is a Bayesian network whose own tables should serve wherever they can, in place of a forest."""
        return bool(self.bayesian_network and (self.refusal or self.cells > _MOST_CELLS_UNASKED))

    @cached_property
    def _local(self) -> LocalEngine:
        assert self.factor_set is not None
        return LocalEngine(self.factor_set, self.budget)

    @cached_property
    def _small(self) -> bool:
        tables = sum(factor.values.size for factor in self.factor_set.factors) if self.factor_set else 0
        small = len(self.cards) <= _SMALL_VARIABLES and tables <= _SMALL_TABLES and self.cells <= _SMALL_CELLS
        return small and not self.refusal

    def _locally(self, evidence: Evidence) -> bool:
        """Whether to use only the tables that matter. The whole is compiled once that would have paid for itself."""
        if self.factor_set is None or evidence.factors or self._small:
            return False
        local, compiled = self._local, "_compiled" in vars(self)
        if not compiled and local.seconds < _SECONDS_TO_TRIANGULATE * len(self.cards):
            return True
        if self.refusal or self.cells > _MOST_CELLS_UNASKED:
            return bool(self.refusal or self.bayesian_network or not compiled)
        each = _SECONDS_A_CELL * self.cells + _SECONDS_A_CLIQUE * len(self.cards)
        if compiled:
            return bool(self.bayesian_network) and each > 1e-3 and local.seconds <= each * local.questions
        return local.seconds < each * (local.questions + _COMPILING_IN_QUESTIONS)

    @cached_property
    def _local_partition(self) -> float:
        return 0.0 if self.bayesian_network else self._local.log_mass({})

    def log_evidence(self, evidence: Evidence) -> float:
        if self._locally(evidence):
            return self._local.log_mass(evidence.likelihoods) - self._local_partition
        engine, mass = self.whole.times(evidence.factors)
        return mass + engine.log_evidence(evidence.likelihoods)

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        wide = (
            self.bayesian_network and not evidence.factors and (self.refusal or self.cells > _CELLS_FOR_ALL_MARGINALS)
        )
        if wide and "_compiled" not in vars(self):
            return [self._local.posterior([member], evidence.likelihoods) for member in range(len(self.cards))]
        engine = self.whole.times(evidence.factors)[0]
        beliefs = engine.marginals(evidence.likelihoods)
        return [beliefs[engine.slots(member)] for member in range(len(self.cards))]

    def _given(self, evidence: Evidence) -> "ForestEngine":
        return self.whole.times(evidence.factors)[0].given(evidence.likelihoods)

    def posterior(self, members: Sequence[int], evidence: Evidence) -> np.ndarray:
        if self._locally(evidence):
            return self._local.posterior(members, evidence.likelihoods)
        from cliquewise.inference.joints import posterior

        return posterior(self.whole.times(evidence.factors)[0], members, evidence.likelihoods)

    def _marginal(self, members: Sequence[int], evidence: Evidence) -> "ForestEngine":
        from cliquewise.inference.joints import SummingOut

        return SummingOut(self._given(evidence), members, self.budget).engine()

    def entropy(self, members: Sequence[int], evidence: Evidence) -> float:
        if cells_of(self.cards, members) <= _SMALL_CELLS and self._locally(evidence):
            return entropy(self.posterior(members, evidence))
        return self._marginal(members, evidence).entropy()

    def most_likely(self, members: Sequence[int] | None, evidence: Evidence) -> list[int]:
        if members is None:
            return self.whole.times(evidence.factors)[0].most_likely(evidence.likelihoods)
        if cells_of(self.cards, members) <= _SMALL_CELLS and self._locally(evidence):
            table = self.posterior(members, evidence)
            return [int(state) for state in np.unravel_index(table.argmax(), table.shape)]
        return self._marginal(members, evidence).most_likely({})

    def draw(self, count: int, evidence: Evidence, rng: np.random.Generator) -> Rows:
        if self.bayesian_network and self.is_wide and not (evidence.likelihoods or evidence.factors):
            return Rows(draw_forward(self.bayesian_network, count, rng))
        from cliquewise.inference.rows import draw

        return Rows(draw(self._given(evidence), count, rng))

    def _for_rows(self, rows: Rows) -> tuple["ForestEngine", float]:
        """The forest given the evidence that the rows share, and the log of that evidence's probability."""
        return self.whole.normalised(rows.given.likelihoods) if rows.given.likelihoods else (self.whole, 0.0)

    def log_likelihoods(self, rows: Rows) -> np.ndarray:
        if self.bayesian_network and self.is_wide and gap_code(rows.codes) not in rows.codes:
            return log_probabilities(self.bayesian_network, rows.codes)
        from cliquewise.inference.rows import log_likelihoods

        engine, mass = self._for_rows(rows)
        return log_likelihoods(engine, rows.codes) + mass

    def binned_log_likelihoods(self, rows: Rows) -> np.ndarray:
        return self.log_likelihoods(rows)

    def posteriors(self, rows: Rows, members: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        from cliquewise.inference.rows import posteriors

        engine, mass = self._for_rows(rows)
        table, logs = posteriors(engine, rows.codes, members)
        return table, logs + mass

    def estimates(self, rows: Rows, member: int, variable: Variable, shares: Sequence[float]) -> np.ndarray:
        posteriors = self.posteriors(rows, [member])[0]
        return binned_estimates(variable, posteriors, self.posterior([member], NO_EVIDENCE), shares)

    def left_out(self, rows: Rows, variables: Sequence[Variable]) -> LeftOut:
        from cliquewise.inference.rows import left_out_posteriors

        found = LeftOut({}, {})
        for member, table in enumerate(left_out_posteriors(self._for_rows(rows)[0], rows.codes)):
            if bins := variables[member].bins:
                found.tails[member] = binned_tails(bins, table, rows.points[member])
            else:
                found.labels[member] = table
        return found

    def likeliest_completions(self, rows: Rows, absent: Collection[int]) -> Completions:
        from cliquewise.inference.joints import SummingOut
        from cliquewise.inference.rows import completions

        engine = self._for_rows(rows)[0]
        present = [member for member in range(len(self.cards)) if member not in absent]
        # Every row pays for the tables that summing out makes, so they may not grow far.
        room = min(self.budget, 2**23 + 256 * self.whole.forest.log_table.size)
        if absent and (summing := SummingOut(engine, present, room)).fits():
            codes = rows.codes[:, None].copy()
            codes[present], impossible = completions(summing.engine(), rows.codes[present])
            return Completions([Rows(codes[:, 0])], impossible)
        codes, impossible = completions(engine, rows.codes)
        return Completions([Rows(codes[:, 0])], impossible, summed_out=not absent)

    def drawn_completions(self, rows: Rows, copies: int, rng: np.random.Generator) -> Completions:
        from cliquewise.inference.rows import completions

        codes, impossible = completions(self._for_rows(rows)[0], rows.codes, rng, copies)
        return Completions([Rows(codes[:, copy]) for copy in range(copies)], impossible)
