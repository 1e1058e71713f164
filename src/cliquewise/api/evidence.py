"""From evidence as users write it to a log-likelihood for each state."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from cliquewise.api.ranges import Between
from cliquewise.errors import CliquewiseError, ImpossibleEvidenceError, listing, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE, Evidence
from cliquewise.model.factors import logarithm
from cliquewise.model.variable import Variable
from cliquewise.tables.sparse.table import SparseTable

Given = Mapping[str, Any] | SparseTable | None

_MOST_TO_BLAME = 12


def _is_gap(value: Any) -> bool:
    # pandas' NA and NaT refuse to be compared, and pandas is not ours to import.
    return (
        value is None or type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, Real) and value != value)
    )


def _log_likelihood(variable: Variable, value: Any) -> np.ndarray:
    likelihood = np.zeros(len(variable.states))
    if isinstance(value, Between):
        likelihood = value.likelihood(variable)
    elif hasattr(value, "items"):
        for label, weight in value.items():
            if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
                raise CliquewiseError(
                    f"The likelihood of {variable.name}={label!r} must be a finite number, 0 or more, not {weight!r}."
                )
            likelihood[variable.index(label)] = weight
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        likelihood[[variable.index(label) for label in value]] = 1
    else:
        likelihood[variable.index(None if _is_gap(value) else value)] = 1
    return logarithm(likelihood)


def _basket(model: CompiledModel, table: SparseTable) -> dict[str, Any]:
    from cliquewise.tables.sparse.cases import SparseReader

    if len(table) != 1:
        raise CliquewiseError(f"As evidence, give one basket, not {len(table):,}.")
    if table._others:
        model.names.positions([table.items[at] for at in table._matrix.indices])
    codes = SparseReader(table, model.variables).whole().codes[:, 0].tolist()
    return {each.name: each.states[code] for each, code in zip(model.variables, codes) if code < len(each.states)}


def read_evidence(model: CompiledModel, given: Given) -> Evidence:
    """A gap is no evidence, unless the variable has a state for gaps."""
    if given is None:
        return NO_EVIDENCE
    if isinstance(given, SparseTable):
        given = _basket(model, given)
    if not hasattr(given, "items"):
        raise CliquewiseError(f"given must map names to values, such as {{'age': 39}}, not {given!r}.")
    likelihoods, ranges, exact = {}, {}, set()
    for name, value in given.items():
        position = model.names.position(name)
        variable = model.variables[position]
        if not _is_gap(value) or None in variable.states:
            likelihoods[position] = _log_likelihood(variable, value)
        if variable.bins is not None and isinstance(value, Between):
            ranges[position] = value.ends(variable)
        elif variable.bins is not None and (point := variable.point(value)) is not None:
            ranges[position] = (point, point)
            exact.add(position)
            if variable.bins.far_outside(point):
                notify(f"{name}={value} lies far outside the values that the model has seen, {variable.bins.span}.")
    return Evidence(likelihoods, ranges=ranges, exact=frozenset(exact))


def _conflict(model: CompiledModel, evidence: Evidence) -> list[int]:
    """A part of the impossible evidence that is still impossible, and from which nothing can be dropped.

    The shortest impossible prefix ends in a culprit, so each costs one bisection. Past a dozen, the rest are listed.
    """

    def impossible(positions: list[int]) -> bool:
        try:
            model.engine.log_evidence(evidence.only(positions))
        except ImpossibleEvidenceError:
            return True
        return False

    blamed: list[int] = []
    suspects = list(evidence.likelihoods)
    while suspects and len(blamed) < _MOST_TO_BLAME:
        length = bisect_left(range(len(suspects)), True, key=lambda length: impossible(blamed + suspects[:length]))
        blamed += suspects[length - 1 : length]
        del suspects[max(length - 1, 0) :]
    return blamed + suspects


@contextmanager
def evidence_from(model: CompiledModel, given: Given) -> Iterator[Evidence]:
    """Yield the evidence. If it proves impossible inside the block, say which part of it is to blame."""
    evidence = read_evidence(model, given)
    try:
        yield evidence
    except ImpossibleEvidenceError:
        assert given is not None
        blamed = set(model.names.of(_conflict(model, evidence)))
        given = _basket(model, given) if isinstance(given, SparseTable) else given
        parts = [f"{name}={value}" for name, value in given.items() if str(name) in blamed]
        raise ImpossibleEvidenceError(f"The evidence {listing(parts)} has probability zero in this model.") from None
