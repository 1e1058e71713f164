"""New rows for a model, without the old ones: those live on as the counts behind its tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.errors import CliquewiseError, listing, no_notices, notify
from cliquewise.fitting.arrows import ArrowFitter, families_of
from cliquewise.fitting.smoothing import FlatPrior
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.families import FamilyJoints
from cliquewise.inference.protocol import NO_EVIDENCE, Rows
from cliquewise.model.columns import ColumnReport
from cliquewise.model.factors import FactorSet
from cliquewise.model.forest import Forest, row_lengths
from cliquewise.model.record import ModelRecord, Smoothing
from cliquewise.model.variable import Variable
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.options import positive_number
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.cases import Cases
from cliquewise.tables.encode import load_cases
from cliquewise.tables.forms import model_names
from cliquewise.tables.options import check_survey_options, reading_of
from cliquewise.tables.sparse.table import as_sparse
from cliquewise.training.assessment import with_new_rows
from cliquewise.training.growing import with_labels, with_values
from cliquewise.training.parameters import FLAT, Fitter, estimator_of

_ROWS_TO_COMPARE = 5000  # of the new ones, with as many that the model draws
_CLEARLY = 4  # standard errors, so that rows of the same population hardly ever get the notice
_NATS_A_PARAMETER = 1.5  # new rows always lose about one, over the whole sample
_IMPOSSIBLE = -1e3  # the log-likelihood that stands for -inf in a mean
_TRACE = 1e-12  # of a row, by which a row of a table that no case reaches stays as it was


def _widened(variables: Sequence[Variable], cases: Cases) -> tuple[Variable, ...]:
    """The variables, with a state for each label that is new in the cases."""
    found = {at: labels for at in range(len(variables)) if (labels := cases.new_labels(at))}
    if shown := [f"{listing(labels, 3)} in {variables[at].name!r}" for at, labels in found.items()]:
        notify(f"New states: {'; '.join(shown[:5])}{' and more' * (len(shown) > 5)}.")
    return tuple(with_labels(each, found[at]) if at in found else each for at, each in enumerate(variables))


def _grown(model: CompiledModel, table: EncodedTable, rows: float) -> tuple[Variable, ...]:
    """The table's variables, whose bins hold its values beside those of the model's so many rows."""
    variables = list(table.variables)
    for member, variable in enumerate(variables):
        if variable.bins is not None:
            old_rows = rows * model.engine.posterior([member], NO_EVIDENCE)
            variables[member] = with_values(variable, old_rows, table.points[member], table.row_weights)
    return tuple(variables)


def _moved(table: np.ndarray, scope: Sequence[int], old: Sequence[Variable], new: Sequence[Variable]) -> np.ndarray:
    """The table over the new states, of which those that are added have no rows."""
    places = []
    for member in scope:
        if new[member] is old[member]:
            places.append(list(range(len(old[member].states))))
        else:
            places.append([new[member].index(state) for state in old[member].states])
    wider = np.zeros([len(new[member].states) for member in scope])
    wider[np.ix_(*places)] = table
    return wider


def _note_worse_fit(model: CompiledModel, codes: np.ndarray, rows: float) -> None:
    """Give a notice if the new rows fit clearly worse than rows that the model itself draws, with the same gaps."""
    if model.network.refusal or model.network.is_wide or codes.shape[1] < 2:
        return
    codes = np.ascontiguousarray(codes[:, :: codes.shape[1] // _ROWS_TO_COMPARE + 1])
    repeated = np.tile(codes, _ROWS_TO_COMPARE // codes.shape[1] + 1)
    drawn = model.engine.draw(repeated.shape[1], NO_EVIDENCE, np.random.default_rng(0)).codes
    drawn = np.where(repeated == gap_code(repeated), repeated, drawn)
    new = np.maximum(model.engine.log_likelihoods(Rows(codes)), _IMPOSSIBLE)
    usual = np.maximum(model.engine.log_likelihoods(Rows(drawn)), _IMPOSSIBLE)
    marginals = model.network.whole.clique_marginals
    parameters = min(np.minimum(marginals * rows, 1).sum(), marginals.size - row_lengths(model.cards, model.tree).size)
    # Rows that fit badly also vary more, which must not excuse them.
    new_variance = np.clip(new.var(), usual.var(), 4 * usual.var())
    error = np.sqrt(new_variance / new.size + usual.var() / usual.size + usual.var() / rows)
    loss = usual.mean() - new.mean()
    if loss > _NATS_A_PARAMETER * parameters / rows + _CLEARLY * error:
        notify(
            f"The new rows fit clearly worse than the old did, by {loss:.3g} nats a row. They may come from another "
            "population or need other links; check shows where."
        )


def _old_counts(model: CompiledModel, smoothing: Smoothing, rows: float) -> np.ndarray:
    """The counts behind the forest's tables, for so many rows: those that were kept, or else those that it implies."""
    if smoothing.counts is not None:
        return np.asarray(smoothing.counts * (rows / (model.record.rows or rows)))
    prior = smoothing.size if smoothing.kind == FLAT else 0.0
    cells = np.diff(model.network.forest.ends)
    counts = model.network.whole.clique_marginals * (rows + prior) - np.repeat(prior / cells, cells)
    return np.where(counts > 1e-12 * rows, counts, 0)


def _forest(model: CompiledModel, new: Dataset, rows: float) -> tuple[Forest, Smoothing]:
    """The same junction forest fitted to the old counts and the new rows, and how its tables were made."""
    forest = model.network.forest
    smoothing = model.record.smoothing or Smoothing(FLAT, float(model.record.rows is not None))
    counts = _old_counts(model, smoothing, rows)
    moved = [
        _moved(forest.part(counts, at), clique, model.variables, new.variables).ravel()
        for at, clique in enumerate(forest.tree.cliques)
    ]
    links = forest.tree.edges()
    if graph := model.record.graph:
        unheld = set(graph.unheld)
        links = [link for link in graph.links if link not in unheld]
    estimator = estimator_of(smoothing, new.variables)
    fitter = Fitter(new, links, estimator, model.budget, Deadline(), seed=0, earlier=np.concatenate(moved))
    fitter.fit(forest.tree)
    return fitter.settled(), fitter.counting.smoothing


def _with_arrows(model: CompiledModel, network: FactorSet, new: Dataset, rows: float) -> FactorSet:
    """The same arrows, with tables of the old counts and the new rows together."""
    joints = FamilyJoints(model)
    earlier = []
    for family in families_of(network.parents).cliques:
        old = rows * joints.of(family[-1]) + _TRACE * joints.tables[family[-1]]
        earlier.append(_moved(old, family, model.variables, new.variables).ravel())
    # Tables that were smoothed rule nothing out, so they must not rule out a new state.
    prior = FlatPrior(float(model.record.rows is not None and new.cards != model.cards))
    return ArrowFitter(new, network.parents, prior, model.budget, np.concatenate(earlier)).fit(Deadline())


def _reports(record: ModelRecord, cases: Cases) -> tuple[ColumnReport, ...]:
    """What was done to each column, with the new states and gaps counted."""
    reports = {column.name: column for column in record.columns}
    for variable, codes in zip(cases.variables, cases.codes):
        if report := reports.get(variable.name):
            gaps = int((codes >= len(variable.states) - (None in variable.states)).sum())
            reports[variable.name] = replace(report, states=len(variable.states), gaps=report.gaps + gaps)
    return tuple(reports.values())


def read_new_rows(model: CompiledModel, data: Any, options: Mapping[str, Any]) -> tuple[Cases, Cases]:
    """The rows over the model's own states, and over those with each new label added."""
    reading = reading_of(check_survey_options({name: value for name, value in options.items() if name != "weights"}))
    source = data if as_sparse(data) is not None else load_cases(data, reading, model_names(model.variables))
    with no_notices():
        before = read_cases(source, model.variables, reading)
    left_out = {column.name for column in model.record.columns if not column.states}
    return before, read_cases(source, _widened(model.variables, before), reading, left_out)


def updated(model: CompiledModel, data: Any, options: Mapping[str, Any], sample_size: float | None) -> ModelRecord:
    """The record of a model with the same links and cuts that has seen these rows too."""
    record = replace(model.record, privacy=None)  # the new rows have no noise
    survey_options = check_survey_options({name: value for name, value in options.items() if name != "weights"})
    options = {**survey_options, "weights": options["weights"]}
    rows = record.rows if sample_size is None else positive_number("sample_size", sample_size)
    if rows is None:
        raise CliquewiseError("This model does not know how many rows it stands for. Give sample_size.")

    before, cases = read_new_rows(model, data, options)
    if not cases.rows:
        return record
    table = cases.weighted(options)
    new = table_dataset(table)
    if new.exact:
        raise CliquewiseError("update takes rows, and weights that sum to 1 are an exact distribution.")
    _note_worse_fit(model, before.codes, rows)

    assess = with_new_rows(record, new, partial(_moved, old=model.variables, new=new.variables))
    if network := model.network.bayesian_network:
        record = replace(record, distribution=_with_arrows(model, network, new, rows), assess=assess)
    else:
        if record.graph is None and len(model.tree.edges()) > len(model.edges):
            notify("The links have cycles without chords, and the updated model has those chords too.")
        forest, smoothing = _forest(model, new, rows)
        record = replace(record, distribution=forest, smoothing=smoothing, assess=assess)
    as_rows = table.row_weights * (new.size / table.row_weights.sum())
    variables = _grown(model, replace(table, weights=as_rows), rows)
    return replace(record, variables=variables, columns=_reports(record, cases), rows=rows + new.size)
