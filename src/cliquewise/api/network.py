"""The model that users hold: a thin face on the rooms below. Each is imported when it is first needed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from cliquewise.api.distribution import Distribution
from cliquewise.chordal.separation import connecting_path, smallest_separator
from cliquewise.errors import CliquewiseError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.evidence import Given, evidence_from, unobserved
from cliquewise.inference.independences import Independence, stated_independences
from cliquewise.model.columns import ColumnReport
from cliquewise.model.names import OneOrMany
from cliquewise.model.record import Search, Stability
from cliquewise.model.variable import Label
from cliquewise.runtime.extras import require
from cliquewise.runtime.files import PathLike
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import ReadOptions

if TYPE_CHECKING:
    from cliquewise.export.sql.stored import SQLModel


class MarkovNetwork:
    """An immutable model. Make one with `learn`, `fit`, `load`, `from_factors` or `from_marginals`.

    Wherever a method takes `given`, it maps a variable's name to a label, a raw value of a binned column, a set of
    allowed labels, or a dict of a likelihood for each state.
    """

    def __init__(self, model: CompiledModel) -> None:
        self._model = model

    # What it is

    @property
    def variables(self) -> tuple[str, ...]:
        """The names, in column order."""
        return tuple(self._model.names)

    @property
    def states(self) -> dict[str, tuple[Label, ...]]:
        """Each variable's labels, in order."""
        return {variable.name: variable.states for variable in self._model.variables}

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The links, as pairs of names in column order."""
        return [self._model.names.link(edge) for edge in self._model.edges]

    @property
    def strengths(self) -> dict[tuple[str, str], float]:
        """Each link's mutual information in nats, strongest first."""
        return {self._model.names.link(edge): strength for edge, strength in self._model.strengths.items()}

    @property
    def cliques(self) -> list[tuple[str, ...]]:
        """The cliques of the junction forest."""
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
        return self._model.log_partition

    @property
    def search(self) -> Search | None:
        """How the structure was found, if it was learned."""
        return self._model.record.search

    @property
    def stability(self) -> Stability | None:
        """How often each link was found in resampled rows, if `bootstrap` was given."""
        return self._model.record.stability

    @property
    def columns(self) -> tuple[ColumnReport, ...]:
        """What was done to each column of the table."""
        return self._model.record.columns

    def __repr__(self) -> str:
        from cliquewise.export.report.summary import summary

        return summary(self._model)

    # Questions about one case

    def _some(self, variables: OneOrMany) -> list[int]:
        if isinstance(variables, Mapping):
            raise CliquewiseError("Name the variables first, and pass evidence as given={...}.")
        if not (positions := self._model.names.positions(variables)):
            raise CliquewiseError("Name at least one variable.")
        return positions

    def query(self, variables: OneOrMany, given: Given = None) -> Distribution:
        """The exact posterior of one variable, or the joint posterior of several."""
        from cliquewise.inference.joints import posterior

        members = self._some(variables)
        with evidence_from(self._model, given) as evidence:
            table = posterior(self._model.engine, members, evidence)
        return Distribution([self._model.variables[member] for member in members], table)

    def marginals(self, given: Given = None) -> dict[str, Distribution]:
        """Every variable's posterior, from one pass."""
        engine = self._model.engine
        with evidence_from(self._model, given) as evidence:
            beliefs = engine.marginals(evidence)
        variables = enumerate(self._model.variables)
        return {each.name: Distribution((each,), beliefs[engine.slots(at)]) for at, each in variables}

    def log_evidence(self, given: Given) -> float:
        """ln P(given)."""
        with evidence_from(self._model, given) as evidence:
            return self._model.engine.log_evidence(evidence)

    def most_likely(self, variables: OneOrMany | None = None, given: Given = None) -> dict[str, Label]:
        """The most likely joint state of all unobserved variables, or of those named with the rest summed out."""
        from cliquewise.inference.joints import marginal_engine

        engine, known = self._model.engine, self._model.variables
        with evidence_from(self._model, given) as evidence:
            if variables is None:
                best = engine.most_likely(evidence)
                states = {member: best[member] for member in unobserved(self._model, evidence)}
            else:
                members = self._some(variables)
                states = dict(zip(members, marginal_engine(engine.given(evidence), members).most_likely({})))
        return {known[member].name: known[member].states[state] for member, state in states.items()}

    def mutual_information(self, a: OneOrMany, b: OneOrMany, given: OneOrMany | Given = None) -> float:
        """I(a; b | given) in nats. `given` is names, to average over their states, or evidence."""
        from cliquewise.inference.information import mutual_information

        observed, averaged = (given, None) if isinstance(given, Mapping) else (None, given)
        with evidence_from(self._model, observed) as evidence:
            engine = self._model.engine.given(evidence)
        return mutual_information(engine, self._some(a), self._some(b), self._model.names.positions(averaged))

    def most_informative(self, target: str, given: Given = None) -> dict[str, float]:
        """What to find out next: each unobserved variable with what it would tell about the target, most first."""
        from cliquewise.inference.information import information_about

        position = self._model.names.position(target)
        with evidence_from(self._model, given) as evidence:
            nats = information_about(self._model.engine, position, evidence).tolist()
        ranked = sorted(unobserved(self._model, evidence), key=lambda member: -round(nats[member], 12))
        return {self._model.names[member]: nats[member] for member in ranked if member != position}

    # Questions that the graph answers

    def connecting_path(self, a: OneOrMany, b: OneOrMany, given: OneOrMany | None = None) -> tuple[str, ...] | None:
        """A shortest chain of links from a to b that avoids `given`, or None if they are independent."""
        blocked = set(self._model.names.positions(given))
        sources, targets = ([each for each in self._some(end) if each not in blocked] for end in (a, b))
        path = connecting_path(self._model.neighbours, sources, set(targets), blocked)
        return None if path is None else self._model.names.of(path)

    def independent(self, a: OneOrMany, b: OneOrMany, given: OneOrMany | None = None) -> bool:
        """Whether the graph states that a and b, variables or sets, are independent once `given` is known."""
        return self.connecting_path(a, b, given) is None

    def markov_blanket(self, variable: str) -> tuple[str, ...]:
        """The variables that, once known, make all others tell nothing more about this one."""
        return self._model.names.of(sorted(self._model.neighbours[self._model.names.position(variable)]))

    def separator(self, a: str, b: str) -> tuple[str, ...] | None:
        """A smallest set of variables given which a and b are independent, or None if they are linked."""
        first, second = self._model.names.positions([a, b])
        if second in self._model.neighbours[first]:
            return None
        return self._model.names.of(smallest_separator(self._model.neighbours, first, second))

    def independences(self, limit: int | None = 100) -> list[Independence]:
        """The independences that the model states, simplest first. Each prints as a sentence."""
        return stated_independences(self._model, limit)

    # Questions about a table of cases

    def log_likelihood(self, data: Any, *, threads: int | None = None, **reading: Unpack[ReadOptions]) -> np.ndarray:
        """ln P(row) for each row, with empty cells summed out."""
        from cliquewise.api import cases

        with thread_limit(threads):
            return cases.log_likelihood(self._model, cases.read(self._model, data, reading))

    def predict_proba(
        self, data: Any, target: str, *, threads: int | None = None, **reading: Unpack[ReadOptions]
    ) -> Any:
        """For each row, the probability of each of the target's states given the row's other cells."""
        from cliquewise.api import cases

        position = self._model.names.position(target)
        with thread_limit(threads):
            table = cases.read(self._model, data, reading)
            return table.probabilities(
                self._model.variables[position], cases.probabilities(self._model, table, position)
            )

    def predict(self, data: Any, target: str, *, threads: int | None = None, **reading: Unpack[ReadOptions]) -> Any:
        """For each row, the target's most likely state given the row's other cells."""
        from cliquewise.api import cases

        position = self._model.names.position(target)
        with thread_limit(threads):
            table = cases.read(self._model, data, reading)
            best, _ = cases.predictions(self._model, table, position)
            return table.series(self._model.variables[position], best)

    def impute(
        self,
        data: Any,
        *,
        draws: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """The table with each row's gaps filled by their most likely joint values.

        With `draws`, a list of that many tables, each filled by draws from the posterior: multiple imputation.
        """
        from cliquewise.api import cases

        with thread_limit(threads):
            return cases.impute(self._model, cases.read(self._model, data, reading), draws, seed)

    def sample(
        self,
        n: int,
        given: Given = None,
        *,
        seed: int | None = None,
        backend: str | None = None,
        numbers: bool = False,
        threads: int | None = None,
    ) -> Any:
        """`n` exact draws, as a "pandas", "polars" or "pyarrow" frame. With `numbers`, values are drawn inside bins."""
        from cliquewise.api import cases

        with thread_limit(threads):
            return cases.sample(self._model, n, given, seed, backend, numbers)

    # Out

    def save(self, path: PathLike) -> None:
        """Write the model in the format that the extension names. Only ours, .json, keeps everything."""
        from cliquewise.export.formats.registry import write_model

        write_model(self._model, path)

    def draw(
        self,
        path: PathLike,
        *,
        around: OneOrMany | None = None,
        radius: int = 1,
        strongest: int | None = None,
        cliques: bool = False,
        title: str | None = None,
        results: Any = (),
    ) -> None:
        """Write a picture (.svg, .png, .pdf or .dot) or a self-contained report (.html).

        It shows the network, or only what is within `radius` links of `around`, or only the `strongest` links, or with
        `cliques` the junction forest. A report takes the `results` of `sweep`, `check` and `compare`.
        """
        from cliquewise.export.report.draw import draw

        draw(self._model, path, around, radius, strongest, cliques, title, results)

    def _repr_html_(self) -> str:
        from cliquewise.export.report.notebook import model_html

        return model_html(self._model)

    def to_sql(
        self, connection: Any = None, *, name: str = "cliquewise", replace: bool = False, dialect: str | None = None
    ) -> "SQLModel":
        """Store the model in four tables whose names start with `name`, and return a writer of SQL that uses them.

        `connection` is one of sqlite3, duckdb or psycopg, or a URL. With a `dialect` in its place ("sqlite", "duckdb"
        or "postgres"), nothing is stored, and the result's `script()` makes the tables.
        """
        require("sqlglot", "Writing SQL", "cliquewise[sql]")
        from cliquewise.export.sql.stored import exporting

        with exporting(self._model, connection, name, replace, dialect) as stored:
            return stored

    def to_networkx(self) -> Any:
        """The graph, with each link's strength."""
        from cliquewise.export.formats.peers import to_networkx

        return to_networkx(self._model)

    def to_pgmpy(self) -> Any:
        """The same distribution as a pgmpy Bayesian network."""
        from cliquewise.export.formats.peers import to_pgmpy

        return to_pgmpy(self._model)

    def to_pyagrum(self) -> Any:
        """The same distribution as a pyAgrum Bayesian network."""
        from cliquewise.export.formats.peers import to_pyagrum

        return to_pyagrum(self._model)
