"""Propagate one case at a time on a junction forest."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.chordal.triangulation import triangulate
from cliquewise.errors import ImpossibleEvidenceError
from cliquewise.inference.plan import blank_workspace, build_plan, workspace_sizes
from cliquewise.inference.protocol import Likelihoods, LogFactor
from cliquewise.inference.sizes import require_room
from cliquewise.kernels import messages
from cliquewise.kernels.jit import aligned
from cliquewise.kernels.lanes import LANES
from cliquewise.kernels.messages import Workspace
from cliquewise.model.factors import aligned_to
from cliquewise.model.forest import Forest, table_ends

NOTHING = np.empty(0)
_FIRST_LANE = np.eye(LANES)[0]


class ForestEngine:
    """A forest with its message plan. It holds no state between questions, so threads may share it."""

    def __init__(self, forest: Forest, budget: int) -> None:
        self.forest, self.budget = forest, budget
        self.plan = build_plan(forest.cards, forest.tree)
        self._workspace_sizes = workspace_sizes(self.plan)

    def with_forest(self, forest: Forest) -> "ForestEngine":
        """The same plan for other tables on the same cliques."""
        other = copy.copy(self)
        other.forest = forest
        other.__dict__.pop("clique_marginals", None)
        return other

    def workspace(self) -> Workspace:
        return blank_workspace(*self._workspace_sizes)

    def slots(self, variable: int) -> slice:
        return slice(self.plan.first_slot[variable], self.plan.first_slot[variable + 1])

    def _collect(self, evidence: Likelihoods, maximise: bool = False) -> Workspace:
        workspace = self.workspace()
        pool = workspace.pool.reshape(-1, LANES)
        for variable, logs in evidence.items():
            slots = self.slots(variable)
            pool[slots], workspace.possible[slots] = logs[:, None], logs > -np.inf
        messages.collect(self.plan, self.forest.log_table, maximise, workspace)
        if workspace.totals[0] == -np.inf:
            raise ImpossibleEvidenceError("The evidence has probability zero.")
        return workspace

    def _distribute(self, workspace: Workspace, cells: np.ndarray) -> np.ndarray:
        beliefs = aligned(workspace.pool.size, np.float64)
        messages.distribute(self.plan, self.forest.log_table, workspace, _FIRST_LANE, beliefs, cells)
        return beliefs[: LANES * workspace.possible.size : LANES]

    def log_evidence(self, evidence: Likelihoods) -> float:
        return float(self._collect(evidence).totals[0])

    def marginals(self, evidence: Likelihoods) -> np.ndarray:
        """Every variable's posterior, end to end; `slots` finds each."""
        beliefs = self._distribute(self._collect(evidence), NOTHING)
        totals = np.add.reduceat(beliefs, self.plan.first_slot[: len(self.forest.cards)])
        return beliefs / np.repeat(totals, self.forest.cards)

    def marginals_and_mass(self) -> tuple[np.ndarray, float]:
        """The cliques' marginals, and the log of the mass of tables that need not be normalised."""
        cells = np.zeros(self.forest.log_table.size)
        workspace = self._collect({})
        self._distribute(workspace, cells)
        return cells, float(workspace.totals[0])

    @cached_property
    def clique_marginals(self) -> np.ndarray:
        """Laid out like the forest's `log_table`."""
        return self.marginals_and_mass()[0]

    def entropy(self) -> float:
        possible = self.clique_marginals > 0
        return float(-(self.clique_marginals[possible] * self.forest.log_table[possible]).sum())

    def normalised(self, evidence: Likelihoods) -> tuple["ForestEngine", float]:
        """The distribution given the evidence, and the log of the mass that was divided out."""
        workspace, table = self._collect(evidence), np.empty_like(self.forest.log_table)
        messages.condition(self.plan, self.forest.log_table, workspace, table)
        return self.with_forest(Forest(self.forest.cards, self.forest.tree, table)), float(workspace.totals[0])

    def given(self, evidence: Likelihoods) -> "ForestEngine":
        return self.normalised(evidence)[0] if evidence else self

    def times(self, factors: Sequence[LogFactor]) -> tuple["ForestEngine", float]:
        """The normalised product with more factors, and the log of its mass. Those across cliques need a new tree."""
        if not factors:
            return self, 0.0
        forest, tree = self.forest, self.forest.tree
        if any(tree.holder(scope) is None for scope, _ in factors if scope):
            own = [(clique, forest.part(forest.log_table, at)) for at, clique in enumerate(tree.cliques)]
            tree = covering_tree(forest.cards, [*tree.cliques, *(scope for scope, _ in factors)])
            require_room(forest.cards, tree, self.budget, "This question")
            return calibrate(forest.cards, tree, [*own, *factors], self.budget)
        product = _multiplied(Forest(forest.cards, tree, forest.log_table.copy()), factors)
        return self.with_forest(product).normalised({})

    def most_likely(self, evidence: Likelihoods) -> list[int]:
        chosen = np.zeros(self.plan.first_slot.size, np.int64)
        workspace = self._collect(evidence, maximise=True)
        messages.choose(self.plan, self.forest.log_table, workspace, 0, True, np.uint64(0), chosen)
        return chosen[: len(self.forest.cards)].tolist()


def covering_tree(cards: Sequence[int], scopes: Sequence[Sequence[int]]) -> JunctionForest:
    return junction_forest(triangulate(neighbours_of(len(cards), scopes), cards))


def _multiplied(product: Forest, factors: Sequence[LogFactor]) -> Forest:
    for scope, logs in factors:
        clique = product.tree.holder(scope) if scope else 0
        assert clique is not None
        table = product.part(product.log_table, clique)
        table += aligned_to(logs, scope, product.tree.cliques[clique])
    return product


def calibrate(
    cards: tuple[int, ...], tree: JunctionForest, factors: Sequence[LogFactor], budget: int
) -> tuple[ForestEngine, float]:
    """The normalised product of factors that each lie in a clique of the tree, and the log of its mass."""
    product = Forest(cards, tree, np.zeros(table_ends(cards, tree.cliques)[-1]))
    return ForestEngine(_multiplied(product, factors), budget).normalised({})
