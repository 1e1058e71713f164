"""What every kind of model answers. Names and labels become codes here, and the model's engine does the rest."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np

from cliquewise.api import queries
from cliquewise.api.distribution import Distribution
from cliquewise.api.evidence import Given, evidence_from
from cliquewise.api.kinds import model_classes
from cliquewise.errors import CliquewiseError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.information import information_about, mutual_information
from cliquewise.inference.skips import skipped_given
from cliquewise.model.columns import ColumnReport
from cliquewise.model.names import OneOrMany
from cliquewise.model.variable import Label
from cliquewise.runtime.files import PathLike
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.sparse.table import SparseTable


class _OtherKindError(CliquewiseError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


class Model:
    """An immutable model.

    Wherever a method takes `given`, it maps a variable's name to a label, a raw value of a binned column, a range
    from `between`, a set of allowed labels, or a dict of a likelihood for each state.
    """

    # What to say of another kind's method.
    _lacks = "That is for another kind of model: a Mixture, or a SectionedNetwork."

    def __init__(self, model: CompiledModel) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        is_public_and_absent = not name.startswith("_") and not hasattr(type(self), name)
        if is_public_and_absent and any(hasattr(kind, name) for kind in model_classes()):
            raise _OtherKindError(f"A {type(self).__name__} has no {name}. {self._lacks}")
        return object.__getattribute__(self, name)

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
    def columns(self) -> tuple[ColumnReport, ...]:
        """What was done to each column of the table."""
        return self._model.record.columns

    # Questions about one case

    def _some(self, variables: OneOrMany) -> list[int]:
        """The positions of at least one variable."""
        if isinstance(variables, Mapping):
            raise CliquewiseError("Name the variables first, and pass evidence as given={...}.")
        positions = self._model.names.positions(variables)
        if not positions:
            raise CliquewiseError("Name at least one variable.")
        return positions

    def query(self, variables: OneOrMany, given: Given = None) -> Distribution:
        """The exact posterior of one variable, or the joint posterior of several, among those they apply to."""
        return queries.posterior(self._model, self._some(variables), given)

    def marginals(self, given: Given = None) -> dict[str, Distribution]:
        """Every variable's posterior, from one pass."""
        return queries.marginals(self._model, given)

    def conditional(self, target: OneOrMany, given: OneOrMany) -> Any:
        """A frame with a row for each state of `given` and of the target, and last P(target | given)."""
        from cliquewise.tables.frames.results import cell_frame

        if isinstance(given, Mapping):
            raise CliquewiseError("conditional takes names as given. For evidence, use query(...).to_frame().")
        conditions = self._model.names.positions(given)
        targets = self._some(target)
        joint = self.query(self._model.names.of([*conditions, *targets]))
        totals = joint.table.sum(axis=tuple(range(len(conditions), joint.table.ndim)), keepdims=True)
        chances = joint.table / np.where(totals > 0, totals, np.nan)
        return cell_frame(joint._variables, {"probability": chances}, self._model.record.library)

    def log_evidence(self, given: Given) -> float:
        """ln P(given)."""
        with evidence_from(self._model, given) as evidence:
            return self._model.engine.log_evidence(evidence)

    def most_likely(self, variables: OneOrMany | None = None, given: Given = None) -> dict[str, Label]:
        """The most likely joint state of all unobserved variables, or of those named with the rest summed out."""
        return queries.most_likely(self._model, None if variables is None else self._some(variables), given)

    def mutual_information(self, a: OneOrMany, b: OneOrMany, given: OneOrMany | Given = None) -> float:
        """I(a; b | given) in nats. `given` is names, to average over their states, or evidence."""
        is_evidence = isinstance(given, Mapping | SparseTable)
        observed: Any = given if is_evidence else None
        averaged: Any = None if is_evidence else given
        conditions = self._model.names.positions(averaged)
        first = self._some(a)
        second = self._some(b)
        with evidence_from(self._model, observed, [*first, *second, *conditions]) as evidence:
            return mutual_information(self._model.engine, first, second, conditions, evidence)

    def most_informative(self, target: str, given: Given = None) -> dict[str, float]:
        """What to find out next: each unobserved variable with what it would tell about the target, most first."""
        position = self._model.names.position(target)
        with evidence_from(self._model, given, [position]) as evidence:
            nats = information_about(self._model.engine, position, evidence).tolist()
        candidates = queries.open_variables(self._model, evidence)
        left_out = {position, *skipped_given(self._model, evidence, candidates)}
        ranked = sorted(candidates, key=lambda member: -round(nats[member], 12))
        return {self._model.names[member]: nats[member] for member in ranked if member not in left_out}

    # Questions about a table of cases. For a Dask frame, each answer is a lazy Dask frame or series.

    def log_likelihood(self, data: Any, *, threads: int | None = None, **reading: Unpack[ReadOptions]) -> np.ndarray:
        """ln P(row) for each row, with empty cells summed out.

        A value that the model has never seen costs at least as much as the rarest one that it has.
        """
        from cliquewise.api import cases

        return cases.answered(self._model, data, reading, threads, partial(cases.log_likelihood, self._model))

    def predict_proba(
        self, data: Any, target: str, *, threads: int | None = None, **reading: Unpack[ReadOptions]
    ) -> Any:
        """For each row, the probability of each of the target's states given the row's other cells."""
        from cliquewise.api import cases

        position = self._model.names.position(target)

        def ask(table: Any) -> Any:
            chances = cases.probabilities(self._model, table, position)
            return table.probabilities(self._model.variables[position], chances)

        return cases.answered(self._model, data, reading, threads, ask, target)

    def predict(self, data: Any, target: str, *, threads: int | None = None, **reading: Unpack[ReadOptions]) -> Any:
        """For each row, the target's most likely state given the row's other cells."""
        from cliquewise.api import cases

        position = self._model.names.position(target)

        def ask(table: Any) -> Any:
            states, _ = cases.predictions(self._model, table, position)
            return table.series(self._model.variables[position], states)

        return cases.answered(self._model, data, reading, threads, ask, target)

    def estimate(
        self,
        data: Any,
        target: str,
        interval: float | None = None,
        *,
        threads: int | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """For each row, the mean of a number or date given the row's other cells.

        With an `interval` such as 0.9, a frame of that `estimate` and the `low` and `high` of a prediction interval.
        """
        from cliquewise.api import cases

        position = self._model.names.position(target)

        def ask(table: Any) -> Any:
            return table.frame(cases.estimates(self._model, table, position, interval))

        return cases.answered(self._model, data, reading, threads, ask, target)

    def explain(
        self,
        data: Any,
        target: str,
        state: Label = None,
        *,
        samples: int | None = None,
        seed: int | None = 0,
        plot: PathLike | None = None,
        threads: int | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """A frame with a column for each variable but the target: its Shapley part in each row's answer.

        The cells that are left out are summed out by the model. A row's parts add up to its answer less that for an
        empty row: in the target's units for a number, and in log-odds of `state` for a label. A gap's part is 0.

        Parameters
        ----------
        state
            By default the second of two states, or else each row's likeliest.
        samples
            How many subsets of a row's cells to try, which `seed` picks. By default all of them for up to 11 known
            cells, and else as many as bring the standard error within 1.5% of the largest part.
        plot
            Also write a picture, as SVG: a waterfall for one row, and a swarm for a table.
        """
        from cliquewise.api.explaining import explain, make_explainer

        return explain(make_explainer(self._model, target, state, samples, seed), data, plot, threads, reading)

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
        from cliquewise.api.imputing import impute

        return impute(self._model, data, reading, draws, seed, threads)

    def surprise(self, data: Any, *, threads: int | None = None, **reading: Unpack[ReadOptions]) -> Any:
        """A frame shaped as `data`: for each cell, -ln of the chance of a value at least so odd, given its row.

        A cell that is very odd is hidden while the others of its row are judged. A gap has no surprise.
        """
        from cliquewise.api import cases

        return cases.answered(self._model, data, reading, threads, partial(cases.surprise, self._model))

    def recommend(self, baskets: Any, n: int = 10, *, threads: int | None = None) -> Any:
        """For each basket, the `n` other items that are likeliest given its own.

        The frame has `basket`, `rank`, `item` and `probability`.
        """
        from cliquewise.api.baskets import recommendations

        return recommendations(self._model, baskets, n, threads)

    def sample(
        self,
        n: int,
        given: Given = None,
        *,
        seed: int | None = None,
        backend: str | None = None,
        numbers: bool = True,
        threads: int | None = None,
    ) -> Any:
        """`n` draws, as a "pandas", "polars" or "pyarrow" frame. With `numbers=False`, a number is its bin."""
        from cliquewise.api.sampling import sample

        with thread_limit(threads):
            return sample(self._model, n, given, seed, backend, numbers)

    # Out

    def save(self, path: PathLike) -> None:
        """Write the model in the format that the extension names. Only ours, .json, keeps everything."""
        from cliquewise.export.formats.registry import write_model

        write_model(self._model, path)


def compiled(model: Any, role: str) -> CompiledModel:
    """What a user's model holds. `role` names the argument in the error for anything else."""
    if not isinstance(model, Model):
        raise CliquewiseError(f"{role} must be a model, from learn, fit or load, not {type(model).__name__}.")
    return model._model
