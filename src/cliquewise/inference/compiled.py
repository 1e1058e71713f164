"""A model's record together with what is worked out from it, each part when it is first needed."""

import pkgutil
from functools import cached_property

import numpy as np

from cliquewise.chordal.arrows import Arrow, arrows_of
from cliquewise.chordal.junction import Edge, JunctionForest, Neighbours, edges_of, neighbours_of
from cliquewise.errors import CliquewiseError
from cliquewise.inference.information import pair_information
from cliquewise.inference.pair_tables import pair_tables
from cliquewise.inference.planner import Planner
from cliquewise.inference.protocol import NO_EVIDENCE, Engine
from cliquewise.model.factors import FactorSet
from cliquewise.model.forest import Forest
from cliquewise.model.mixture import Classes
from cliquewise.model.names import Names
from cliquewise.model.record import ModelRecord
from cliquewise.model.sections import Sections
from cliquewise.model.skips import rules_of
from cliquewise.runtime.memory import MemoryLimit, memory_budget

# For each kind of distribution, the engine that is made from it and a budget. Named, to be imported on first use.
ENGINES: dict[type, str] = {
    Forest: "cliquewise.inference.planner:Planner",
    FactorSet: "cliquewise.inference.planner:Planner",
    Classes: "cliquewise.inference.mixture.engine:MixtureEngine",
    Sections: "cliquewise.inference.sections.engine:SectionEngine",
}

NEEDS_A_GRAPH = (
    "This needs a model with one graph: a MarkovNetwork, from learn, fit or load. A mixture has many forests, and "
    "their union would state independences that do not hold."
)
NEEDS_MERGING = "This needs one MarkovNetwork, not sections: call merge(), or run cliquewise convert with --merge."


class CompiledModel:
    def __init__(self, record: ModelRecord, memory_limit: MemoryLimit = None) -> None:
        self.record = record
        self.memory_limit = memory_limit
        self.budget = memory_budget(memory_limit)
        self.variables = record.variables
        self.rules = rules_of(record.variables)  # for the questions that do not apply to all
        self.cards = record.distribution.cards
        self.names = Names(variable.name for variable in record.variables)

    def __reduce__(self) -> tuple[type, tuple[ModelRecord, MemoryLimit]]:
        return CompiledModel, (self.record, self.memory_limit)

    @cached_property
    def engine(self) -> Engine:
        return pkgutil.resolve_name(ENGINES[type(self.record.distribution)])(self.record.distribution, self.budget)

    @property
    def network(self) -> Planner:
        """The engine, for what needs a graph, as all that follows does."""
        if isinstance(self.record.distribution, Sections):
            raise CliquewiseError(NEEDS_MERGING)
        if not isinstance(self.engine, Planner):
            raise CliquewiseError(NEEDS_A_GRAPH)
        return self.engine

    @cached_property
    def neighbours(self) -> Neighbours:
        """In the graph that is read. Those of the forest that answers are `network.neighbours`."""
        if self.arrows is not None:
            return neighbours_of(len(self.cards), self.arrows)
        if self.record.graph is None:
            return self.network.neighbours
        return neighbours_of(len(self.cards), self.record.graph.links)

    @cached_property
    def arrows(self) -> list[Arrow] | None:
        """The (parent, child) pairs of a Bayesian network; None for any other model."""
        network = self.record.distribution
        return arrows_of(network.parents) if isinstance(network, FactorSet) and network.directed else None

    @cached_property
    def directions(self) -> dict[Edge, str | None]:
        """Of each link, "->" or "<-", or None where the rows cannot tell. Empty for a model without arrows."""
        directions: dict[Edge, str | None] = {}
        for parent, child in self.arrows or ():
            directions[min(parent, child), max(parent, child)] = "->" if parent < child else "<-"
        learned = self.record.learned_arrows
        return directions | dict.fromkeys(learned.undecided if learned else ())

    @property
    def moral(self) -> "CompiledModel":
        """The model as a Markov network is read: with arrows, the parents of a child are linked too."""
        return self if self.arrows is None else self._moralised

    @cached_property
    def _moralised(self) -> "CompiledModel":
        model = CompiledModel(self.record, self.memory_limit)
        model.engine = self.engine
        model.neighbours = self.network.neighbours
        return model

    @cached_property
    def probabilities(self) -> dict[Edge, float]:
        """That each pair is linked, for the pairs that have some. Empty unless the search was for any graph."""
        if self.record.graph is None:
            return {}
        return {(a, b): probability for a, b, probability in self.record.graph.probabilities}

    @property
    def tree(self) -> JunctionForest:
        return self.network.tree

    @cached_property
    def edges(self) -> list[Edge]:
        return edges_of(self.neighbours)

    @cached_property
    def cells(self) -> int:
        if isinstance(classes := self.record.distribution, Classes):
            return sum(run.size for run in classes.runs)
        return self.network.cells

    @cached_property
    def strengths(self) -> dict[Edge, float]:
        """Each link's mutual information under the model, strongest first."""
        return self.strengths_of(self.edges)

    def strengths_of(self, pairs: list[Edge]) -> dict[Edge, float]:
        """The same for these pairs."""
        strengths = {pair: pair_information(self.pair_table(pair)) for pair in pairs}
        return dict(sorted(strengths.items(), key=lambda item: -round(item[1], 12)))

    def pair_table(self, pair: Edge) -> np.ndarray:
        """The joint distribution of two variables."""
        if pair in self.unheld:
            return self._unheld_tables[pair]
        return self.engine.posterior(pair, NO_EVIDENCE)

    @cached_property
    def unheld(self) -> frozenset[Edge]:
        """The links that the forest had no room for."""
        return frozenset(self.record.graph.unheld if self.record.graph else ())

    @cached_property
    def _unheld_tables(self) -> dict[Edge, np.ndarray]:
        """All at once, since each alone would take a pass over much of the forest."""
        return pair_tables(self.engine, self.cards, sorted(self.unheld))
