"""The engine of a network. It chooses how to answer each question, by sizes that are worked out in advance.

A network too wide to query can still be described, converted and sampled, so nothing is built until it is needed.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cliquewise.chordal.junction import JunctionForest, Neighbours, junction_forest, neighbours_of
from cliquewise.chordal.triangulation import triangulate
from cliquewise.errors import CliquewiseError, ImpossibleEvidenceError, TooLargeError
from cliquewise.inference.estimates import binned_estimates, binned_tails
from cliquewise.inference.forward import draw_forward
from cliquewise.inference.protocol import NO_EVIDENCE, Completions, Evidence, Rows
from cliquewise.inference.sizes import plan_refusal
from cliquewise.model.factors import FactorSet, logarithm
from cliquewise.model.forest import Forest
from cliquewise.model.variable import Variable

if TYPE_CHECKING:
    from cliquewise.inference.forest_engine import ForestEngine


class Planner:
    keeps_numbers = False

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

    def log_evidence(self, evidence: Evidence) -> float:
        engine, mass = self.whole.times(evidence.factors)
        return mass + engine.log_evidence(evidence.likelihoods)

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        engine = self.whole.times(evidence.factors)[0]
        beliefs = engine.marginals(evidence.likelihoods)
        return [beliefs[engine.slots(member)] for member in range(len(self.cards))]

    def _given(self, evidence: Evidence) -> "ForestEngine":
        return self.whole.times(evidence.factors)[0].given(evidence.likelihoods)

    def posterior(self, members: Sequence[int], evidence: Evidence) -> np.ndarray:
        from cliquewise.inference.joints import posterior

        return posterior(self.whole.times(evidence.factors)[0], members, evidence.likelihoods)

    def _marginal(self, members: Sequence[int], evidence: Evidence) -> "ForestEngine":
        from cliquewise.inference.joints import SummingOut

        return SummingOut(self._given(evidence), members, self.budget).engine()

    def entropy(self, members: Sequence[int], evidence: Evidence) -> float:
        return self._marginal(members, evidence).entropy()

    def most_likely(self, members: Sequence[int] | None, evidence: Evidence) -> list[int]:
        if members is None:
            return self.whole.times(evidence.factors)[0].most_likely(evidence.likelihoods)
        return self._marginal(members, evidence).most_likely({})

    def draw(self, count: int, evidence: Evidence, rng: np.random.Generator) -> Rows:
        if self.bayesian_network and self.refusal and not (evidence.likelihoods or evidence.factors):
            return Rows(draw_forward(self.bayesian_network, count, rng))
        from cliquewise.inference.rows import draw

        return Rows(draw(self._given(evidence), count, rng))

    def log_likelihoods(self, rows: Rows) -> np.ndarray:
        from cliquewise.inference.rows import log_likelihoods

        return log_likelihoods(self.whole, rows.codes)

    def posteriors(self, rows: Rows, members: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        from cliquewise.inference.rows import posteriors

        return posteriors(self.whole, rows.codes, members)

    def estimates(self, rows: Rows, member: int, variable: Variable, shares: Sequence[float]) -> np.ndarray:
        return binned_estimates(
            variable, self.posteriors(rows, [member])[0], self.posterior([member], NO_EVIDENCE), shares
        )

    def tails(self, rows: Rows, member: int, variable: Variable, points: np.ndarray) -> np.ndarray:
        return binned_tails(variable, self.posteriors(rows, [member])[0], points)

    def likeliest_completions(self, rows: Rows, absent: Collection[int]) -> Completions:
        from cliquewise.inference.joints import SummingOut
        from cliquewise.inference.rows import completions

        present = [member for member in range(len(self.cards)) if member not in absent]
        # Every row pays for the tables that summing out makes, so they may not grow far.
        room = min(self.budget, 2**23 + 256 * self.whole.forest.log_table.size)
        if absent and (summing := SummingOut(self.whole, present, room)).fits():
            codes = rows.codes[:, None].copy()
            codes[present], impossible = completions(summing.engine(), rows.codes[present])
            return Completions([Rows(codes[:, 0])], impossible)
        codes, impossible = completions(self.whole, rows.codes)
        return Completions([Rows(codes[:, 0])], impossible, summed_out=not absent)

    def drawn_completions(self, rows: Rows, copies: int, rng: np.random.Generator) -> Completions:
        from cliquewise.inference.rows import completions

        codes, impossible = completions(self.whole, rows.codes, rng, copies)
        return Completions([Rows(codes[:, copy]) for copy in range(copies)], impossible)
