"""`compare`: two models side by side."""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from cliquewise.api.diagnostics.evaluation import read_rows
from cliquewise.api.model import Model, compiled
from cliquewise.data.encoded import code_type, gap_code
from cliquewise.errors import CliquewiseError
from cliquewise.export.report.findings import Comparison, Profile
from cliquewise.export.report.link_facts import known_strengths
from cliquewise.inference import open_filters
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.model.mixture import Classes
from cliquewise.model.record import Link
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import SurveyOptions


def _only_in(model: CompiledModel, other: CompiledModel) -> dict[Link, float]:
    theirs = {frozenset(other.names.link(edge)) for edge in other.edges}
    known = known_strengths(model) or {}
    strengths = known | {edge: math.nan for edge in model.edges if edge not in known}  # strongest first
    return {
        model.names.link(edge): nats for edge, nats in strengths.items() if set(model.names.link(edge)) not in theirs
    }


def _labels(variable: Variable) -> list[str]:
    """As text, because some file formats lose a label's type."""
    return [variable.describe(state) for state in range(len(variable.states))]


def _same_states(a: Variable, b: Variable) -> bool:
    same_cuts = a.bins is None or b.bins is None or a.bins.cuts == b.bins.cuts
    return same_cuts and sorted(_labels(a)) == sorted(_labels(b))


def _shared_variables(first: CompiledModel, second: CompiledModel) -> list[Variable]:
    """Fewer states make any row likelier, so likelihoods compare only where the states are the same."""
    theirs = {variable.name: variable for variable in second.variables}
    alike = [(each, theirs[each.name]) for each in first.variables if each.name in theirs]
    shared = [b if a.bins is None and b.bins is not None else a for a, b in alike if _same_states(a, b)]
    if not shared:
        raise CliquewiseError("The models have no variable with the same states, so their likelihoods do not compare.")
    return shared


def _log_likelihoods(model: CompiledModel, shared: list[Variable], rows: Rows, binned: bool) -> np.ndarray:
    """Of rows that were read for the shared variables. The model's other variables are summed out."""
    codes = np.empty((len(model.cards), len(rows)), code_type(max(model.cards)))
    codes[:] = gap_code(codes)
    points = {}
    for at, variable in enumerate(shared):
        position = model.names.position(variable.name)
        as_read = np.argsort(_labels(variable), kind="stable")
        in_the_model = np.argsort(_labels(model.variables[position]), kind="stable")
        translation = np.full(gap_code(rows.codes) + 1, gap_code(codes))
        translation[as_read] = in_the_model
        codes[position] = translation[rows.codes[at]]
        if variable.bins:
            points[position] = rows.points[at]
    if binned:
        return model.engine.binned_log_likelihoods(Rows(codes, points))
    return open_filters.log_likelihoods(model, Rows(codes, points))


def _profile(model: CompiledModel) -> Profile:
    if isinstance(classes := model.record.distribution, Classes):
        return Profile(len(model.cards), 0, classes.fit.setting.width, model.cells, None)
    return Profile(len(model.cards), len(model.edges), model.tree.width, model.cells, None)


def compare(
    first: Model,
    second: Model,
    data: Any = None,
    *,
    weights: Any = None,
    threads: int | None = None,
    **reading: Unpack[SurveyOptions],
) -> Comparison:
    """The links that the second model gains and loses and, given `data`, which model predicts it better.

    `data` should be rows that neither model was learned from. `weights` is a column's name, or one number a row.
    """
    a = compiled(first, "first")
    b = compiled(second, "second")
    if a.arrows is None or b.arrows is None:
        a = a.moral
        b = b.moral
    mixtures = sum(isinstance(model.record.distribution, Classes) for model in (a, b))
    gained = {} if mixtures else _only_in(b, a)
    lost = {} if mixtures else _only_in(a, b)
    result = Comparison(_profile(a), _profile(b), gained, lost, None, None, (), graphs=not mixtures)
    if data is None:
        if weights is not None or reading:
            raise CliquewiseError("weights and the options for reading need data: the rows to compare the models on.")
        return result
    shared = _shared_variables(a, b)
    with thread_limit(threads):
        rows = read_rows(data, shared, weights, reading, b.record.columns)[0]
        logs = [_log_likelihoods(model, shared, rows.rows, binned=mixtures == 1) for model in (a, b)]
    difference, error = rows.difference(*logs)
    compared = {variable.name for variable in shared}
    return replace(
        result,
        first=replace(result.first, log_likelihood=rows.mean(logs[0])),
        second=replace(result.second, log_likelihood=rows.mean(logs[1])),
        difference=difference,
        standard_error=error,
        left_out=tuple(name for name in dict.fromkeys(a.names + b.names) if name not in compared),
    )
