"""The network that users hold: a thin face on the rooms below. Each is imported when it is first needed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from cliquewise.api import queries
from cliquewise.api.distribution import Distribution
from cliquewise.api.evidence import Given
from cliquewise.api.interventions import intervened
from cliquewise.api.model import Model
from cliquewise.chordal.arrows import moral_ancestry
from cliquewise.chordal.junction import Neighbours
from cliquewise.chordal.separation import connecting_path, smallest_separator
from cliquewise.errors import CliquewiseError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.independences import Independence, stated_independences
from cliquewise.model.names import OneOrMany
from cliquewise.model.privacy import Privacy
from cliquewise.model.record import Search, Stability
from cliquewise.runtime.extras import require
from cliquewise.runtime.files import PathLike
from cliquewise.runtime.options import positive_number
from cliquewise.tables.options import SurveyOptions

if TYPE_CHECKING:
    from cliquewise.api.sections import SectionedNetwork
    from cliquewise.api.sql import SQLModel


class MarkovNetwork(Model):
    """An immutable model with one graph. Make one with `learn`, `fit`, `load`, `from_factors` or `from_marginals`."""

    # What it is

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The links, as pairs of names in column order. With arrows, the moral graph: co-parents are linked too."""
        return [self._model.names.link(edge) for edge in self._model.moral.edges]

    @property
    def arrows(self) -> list[tuple[str, str]] | None:
        """The (parent, child) pairs of a network with arrows. `links` says which of them the rows leave undecided."""
        arrows = self._model.arrows
        return None if arrows is None else [self._model.names.link(arrow) for arrow in arrows]

    @property
    def strengths(self) -> dict[tuple[str, str], float]:
        """Each link's mutual information in nats, strongest first."""
        return {self._model.names.link(edge): strength for edge, strength in self._model.moral.strengths.items()}

    @property
    def cliques(self) -> list[tuple[str, ...]]:
        """The cliques of the junction forest, which answers questions."""
        return [self._model.names.of(clique) for clique in sorted(map(sorted, self._model.tree.cliques))]

    @property
    def treewidth(self) -> int:
        """One less than the number of variables in the largest clique."""
        return self._model.tree.width

    @property
    def cells(self) -> int:
        """The size of all the cliques' tables, to which the time of a question is proportional."""
        return self._model.cells

    @property
    def log_partition(self) -> float:
        """The log of the factors' mass before they were normalised."""
        return self._model.network.log_partition

    @property
    def search(self) -> Search | None:
        """How the structure was found, if it was learned."""
        return self._model.record.search

    @property
    def stability(self) -> Stability | None:
        """How often each link was found in resampled rows, if `bootstrap` was given."""
        return self._model.record.stability

    @property
    def privacy(self) -> Privacy | None:
        """The guarantee of a model that was learned with `epsilon`."""
        return self._model.record.privacy

    def __repr__(self) -> str:
        from cliquewise.export.report.summary import summary

        return summary(self._model)

    def links(self, least: float = 0.5) -> Any:
        """A frame with a row for each link, most informative first, and then each other pair of `least` probability.

        `probability` is that the pair is linked; it is empty for a graph that was given, or searched as chordal.
        `effect` is the pair's partial correlation in the training rows, given the neighbours of either end, between
        `low` and `high` with 95% confidence. With an unordered label it has no sign, and for a dependence that is no
        trend no interval. `p_value` tests the link on those rows, and does not allow for the search that chose it.
        `information` is what `a` and `b` share in the forest, in nats, once their common neighbours are known.

        With arrows there is a row for each, and both measures are given the child's other parents. `direction` is "->"
        or "<-", and is empty where an equally good network has the other one.
        """
        from cliquewise.api.links import link_frame

        if positive_number("least", least, or_zero=True) > 1:
            raise CliquewiseError(f"least is a probability, from 0 to 1, not {least!r}.")
        return link_frame(self._model, self._model.record.library, least)

    def centrality(self) -> Any:
        """A frame with a row for each variable.

        `strength` is the sum of the sizes of its links' effects, and `expected_influence` their sum with signs.
        `predictability` is the share of its variance that its neighbours explain. `community` numbers the groups of
        variables that are linked most among themselves. After `bootstrap`, each measure has a 95% interval.
        """
        from cliquewise.api.centrality import centrality_frame

        return centrality_frame(self._model, self._model.record.library)

    def query(
        self, variables: OneOrMany, given: Given = None, *, interval: float | None = None, do: Given = None
    ) -> Distribution:
        """The exact posterior of one variable, or the joint posterior of several.

        With an `interval` such as 0.95 it also has `low` and `high`. They are about the population, so they hold the
        error of the model as well as that of sampling.
        With arrows that were given or loaded, `do` sets variables from outside, where `given` only sees them.
        """
        if do and interval is not None:
            raise CliquewiseError("There is no interval under do: it would leave out any error in the arrows.")
        if do:
            return MarkovNetwork(intervened(self._model, do)).query(variables, given, interval=interval)
        level = None if interval is None else positive_number("interval", interval, below=1)
        return queries.posterior(self._model, self._some(variables), given, level)

    def marginals(self, given: Given = None, *, do: Given = None) -> dict[str, Distribution]:
        """Every variable's posterior, from one pass."""
        return MarkovNetwork(intervened(self._model, do)).marginals(given) if do else super().marginals(given)

    # Other models from this one

    def update(
        self, data: Any, *, weights: Any = None, sample_size: float | None = None, **options: Unpack[SurveyOptions]
    ) -> MarkovNetwork:
        """A model with the same links, arrows and bins that has seen these rows too. A new label becomes a new state.

        `sample_size` is the number of rows that this model stands for, if it does not know.
        """
        from cliquewise.training.updating import updated

        record = updated(self._model, data, {**options, "weights": weights}, sample_size)
        return MarkovNetwork(CompiledModel(record, self._model.memory_limit))

    def split(self, sections: int | Mapping[str, Iterable[str]]) -> SectionedNetwork:
        """The same distribution in sections: so many, with small interfaces, or each with the variables named."""
        from cliquewise.api.sections import split

        return split(self._model, sections)

    # Questions that the graph answers

    def _graph_for(self, members: Iterable[int]) -> Neighbours:
        """With arrows, the graph in which separation among these variables is d-separation."""
        network = self._model.network.bayesian_network
        return moral_ancestry(network.parents, members) if network else self._model.neighbours

    def connecting_path(self, a: OneOrMany, b: OneOrMany, given: OneOrMany | None = None) -> tuple[str, ...] | None:
        """A shortest chain of links from a to b that avoids `given`, or None if they are independent."""
        blocked = set(self._model.names.positions(given))
        sources = [each for each in self._some(a) if each not in blocked]
        targets = [each for each in self._some(b) if each not in blocked]
        path = connecting_path(self._graph_for([*sources, *targets, *blocked]), sources, set(targets), blocked)
        if path is None:
            self._require_rows_with_both(sources, targets)
            return None
        return self._model.names.of(path)

    def _require_rows_with_both(self, some: Collection[int], others: Collection[int]) -> None:
        graph = self._model.record.graph or self._model.record.learned_arrows
        for a, b in graph.never_together if graph else ():
            if (a in some and b in others) or (b in some and a in others):
                first, second = self._model.names.of([a, b])
                raise CliquewiseError(
                    f"No row has both {first!r} and {second!r}, so the rows cannot say whether they are independent."
                )

    def independent(self, a: OneOrMany, b: OneOrMany, given: OneOrMany | None = None) -> bool:
        """Whether the graph states that a and b, variables or sets, are independent once `given` is known."""
        return self.connecting_path(a, b, given) is None

    def markov_blanket(self, variable: str) -> tuple[str, ...]:
        """The variables that, once known, make all others tell nothing more about this one."""
        return self._model.names.of(sorted(self._model.moral.neighbours[self._model.names.position(variable)]))

    def separator(self, a: str, b: str) -> tuple[str, ...] | None:
        """A smallest set of variables given which a and b are independent, or None if they are linked."""
        first, second = self._model.names.positions([a, b])
        graph = self._graph_for([first, second])
        if second in graph[first]:
            return None
        self._require_rows_with_both([first], [second])
        return self._model.names.of(smallest_separator(graph, first, second))

    def independences(self, limit: int | None = 100) -> list[Independence]:
        """The independences that the model states, simplest first. Each prints as a sentence."""
        return stated_independences(self._model, limit)

    # Out

    def draw(
        self,
        path: PathLike,
        *,
        around: OneOrMany | None = None,
        radius: int = 1,
        strongest: int | None = None,
        least: float = 0,
        min_effect: float = 0,
        cliques: bool = False,
        centrality: bool = False,
        title: str | None = None,
        results: Any = (),
    ) -> None:
        """Write a picture (.svg, .png, .pdf or .dot) or a self-contained report (.html).

        It shows the network, or only what is within `radius` links of `around`, or only the `strongest` links. Links
        with a probability under `least`, or an effect under `min_effect`, are hidden. With `cliques` it shows the
        junction forest, and with `centrality` a plot of that. A report takes the `results` of `sweep`, `check`
        and `compare`.
        """
        from cliquewise.export.report.draw import draw

        draw(
            self._model,
            path,
            around=around,
            radius=radius,
            strongest=strongest,
            least=least,
            min_effect=min_effect,
            cliques=cliques,
            centrality=centrality,
            title=title,
            results=results,
        )

    def _repr_html_(self) -> str:
        from cliquewise.export.report.notebook import model_html

        return model_html(self._model)

    def to_sql(
        self, connection: Any = None, *, name: str = "cliquewise", replace: bool = False, dialect: str | None = None
    ) -> SQLModel:
        """Store the model in four tables whose names start with `name`, and return a writer of SQL that uses them.

        `connection` is one of sqlite3, duckdb or psycopg, or a URL. With a `dialect` in its place ("sqlite", "duckdb"
        or "postgres"), nothing is stored, and the result's `script()` makes the tables.
        """
        require("sqlglot", "Writing SQL", "cliquewise[sql]")
        from cliquewise.api.sql import exporting

        with exporting(self, connection, name, replace, dialect) as stored:
            return stored

    def to_networkx(self) -> Any:
        """The graph. A link's `weight` is the size of its effect, or its information in a model that saw no rows."""
        from cliquewise.export.formats.peers import to_networkx

        return to_networkx(self._model.moral)

    def to_pgmpy(self) -> Any:
        """The same distribution as a pgmpy Bayesian network."""
        from cliquewise.export.formats.peers import to_pgmpy

        return to_pgmpy(self._model)

    def to_pyagrum(self) -> Any:
        """The same distribution as a pyAgrum Bayesian network."""
        from cliquewise.export.formats.peers import to_pyagrum

        return to_pyagrum(self._model)
