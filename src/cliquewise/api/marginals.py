"""`from_marginals`: one model from overlapping tables."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Unpack

import numpy as np

from cliquewise.api.network import MarkovNetwork
from cliquewise.chordal.junction import junction_forest, neighbours_of
from cliquewise.chordal.triangulation import triangulate
from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError, ImpossibleEvidenceError, notify
from cliquewise.fitting.proportional import MOST_SWEEPS, ProportionalFit
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.rows import incomplete
from cliquewise.model.factors import cells_of, margin
from cliquewise.model.record import ModelRecord
from cliquewise.model.variable import Label, Variable
from cliquewise.runtime.memory import MemoryLimit, memory_budget, require_memory
from cliquewise.runtime.options import positive_number
from cliquewise.tables.encode import encode_table
from cliquewise.tables.options import ReadOptions, check_read_options

_TOTAL_LABELS = {"total", "totals", "all", "sum", "overall"}


@dataclass(frozen=True)
class _Marginal:
    title: str
    scope: tuple[int, ...]
    table: np.ndarray


def _read(data: Any, title: str, weights: str | None, reading: ReadOptions) -> EncodedTable:
    """One table of cells as codes, with its counts as their weights. Gaps and rows of totals are refused."""
    from cliquewise.tables.inputs import open_table

    try:
        if weights is None:
            weights = (open_table(data, reading, None).names or [""])[-1]
        table = encode_table(data, {**reading, "weights": weights, "types": "label", "min_count": 0})
    except CliquewiseError as error:
        raise CliquewiseError(f"In {title}, with {weights!r} as its counts: {error}") from error
    if incomplete(table.codes).any():
        raise CliquewiseError(f"Row {incomplete(table.codes).argmax() + 1} of {title} has a gap, so it names no cell.")
    for variable, codes in zip(table.variables, table.codes):
        masses = np.bincount(codes, table.weights)
        for state, mass in enumerate(masses):
            if str(variable.states[state]).casefold() in _TOTAL_LABELS and abs(mass / masses.sum() - 0.5) < 1e-3:
                label = f"{variable.name}={variable.states[state]}"
                raise CliquewiseError(f"In {title}, the rows with {label} are the sums of the others. Remove them.")
    return table


def _shared_variables(tables: Sequence[EncodedTable]) -> tuple[Variable, ...]:
    """A state that one table leaves out has probability zero there. Labels are matched by their spelling."""
    labels: dict[str, dict[str, Label]] = {}
    for table in tables:
        for variable in table.variables:
            known = labels.get(variable.name, {})
            found = {str(state): state for state in variable.states}
            # A table that has all the known states and more gives their order. A label keeps its first type.
            order = found if found.keys() > known.keys() else known
            labels[variable.name] = order | found | known
    return tuple(Variable(name, tuple(states.values())) for name, states in labels.items())


def _marginal(table: EncodedTable, title: str, variables: Sequence[Variable], budget: int) -> _Marginal:
    """The table's proportions, with an axis for each of its variables over the shared states."""
    names = [each.name for each in variables]
    cards = [len(each.states) for each in variables]
    scope = tuple(names.index(variable.name) for variable in table.variables)
    require_memory(8 * cells_of(cards, scope), budget, f"The table {title}")
    cells = np.zeros([cards[member] for member in scope])
    places = []
    for member, column, codes in zip(scope, table.variables, table.codes):
        spellings = [str(state) for state in variables[member].states]
        places.append(np.array([spellings.index(str(state)) for state in column.states])[codes])
    assert table.weights is not None
    np.add.at(cells, tuple(places), table.weights)
    return _Marginal(title, scope, cells / cells.sum())


def _check_agreement(marginals: Sequence[_Marginal], variables: Sequence[Variable], tolerance: float) -> None:
    """Refuse two tables whose common margin differs by more than the tolerance."""
    for first, second in combinations(marginals, 2):
        if shared := [member for member in first.scope if member in second.scope]:
            ours = margin(first.table, first.scope, shared)
            theirs = margin(second.table, second.scope, shared)
            cell = np.unravel_index(np.abs(ours - theirs).argmax(), ours.shape)
            if abs(ours[cell] - theirs[cell]) > tolerance:
                where = ", ".join(f"{variables[v].name}={variables[v].states[s]}" for v, s in zip(shared, cell))
                raise CliquewiseError(
                    f"The tables disagree on the cell {where}: {first.title} gives it {ours[cell]:.6g} and "
                    f"{second.title} {theirs[cell]:.6g}. If that is rounding, raise tolerance from {tolerance:g}."
                )


def _reconcile(fit: ProportionalFit, marginals: Sequence[_Marginal], tolerance: float) -> None:
    """Run proportional fitting, and refuse a result that misses a table."""
    advice = "The tables agree in pairs, but perhaps no distribution has them all."
    try:
        settled = fit.match([each.table for each in marginals])
    except ImpossibleEvidenceError:
        raise CliquewiseError(f"Proportional fitting cannot converge: it rules out every state. {advice}") from None
    miss = f"{marginals[int(fit.errors.argmax())].title} is missed by {fit.errors.max():.2g}"
    if fit.errors.max() > tolerance * len(marginals):
        raise CliquewiseError(f"Proportional fitting did not converge: {miss}. {advice}")
    if not settled:
        notify(f"Proportional fitting had not quite converged after {MOST_SWEEPS:,} sweeps: {miss}.")


def from_marginals(
    tables: Iterable[Any],
    weights: str | Sequence[str] | None = None,
    *,
    tolerance: float = 1e-4,
    memory_limit: MemoryLimit = None,
    **reading: Unpack[ReadOptions],
) -> MarkovNetwork:
    """The distribution of largest entropy that has these marginals.

    Each table is a frame or a path with a row for each cell. `weights` names the column of counts or probabilities,
    for all tables or for each, and is the last column by default. Proportions that differ by at most `tolerance`
    are taken for rounding and reconciled.
    """
    single = isinstance(tables, str | os.PathLike | Mapping) or hasattr(tables, "columns")
    sources = [tables] if single else list(tables)
    columns = [weights] * len(sources) if weights is None or isinstance(weights, str) else list(weights)
    if not sources or len(columns) != len(sources):
        raise CliquewiseError("Give at least one table, and one name for weights or as many as there are tables.")
    tolerance = positive_number("tolerance", tolerance)
    budget = memory_budget(memory_limit)
    titles = [str(each) if isinstance(each, str | os.PathLike) else f"table {n}" for n, each in enumerate(sources, 1)]
    encoded = [_read(*each, check_read_options(reading)) for each in zip(sources, titles, columns)]
    variables = _shared_variables(encoded)
    marginals = [_marginal(table, title, variables, budget) for table, title in zip(encoded, titles)]
    _check_agreement(marginals, variables, tolerance)

    cards = tuple(len(variable.states) for variable in variables)
    scopes = [each.scope for each in marginals]
    tree = junction_forest(triangulate(neighbours_of(len(cards), scopes), cards))
    fit = ProportionalFit(cards, tree, scopes, budget)
    _reconcile(fit, marginals, tolerance)
    record = ModelRecord(variables, fit.factor_set(), library=encoded[0].library)
    return MarkovNetwork(CompiledModel(record, memory_limit))
