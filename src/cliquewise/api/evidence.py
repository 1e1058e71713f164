"""From evidence as users write it to a log-likelihood for each state."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from cliquewise.api.ranges import Between
from cliquewise.errors import CliquewiseError, ImpossibleEvidenceError, listing, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE, Evidence, Part
from cliquewise.inference.skips import among_asked
from cliquewise.inference.unseen import nearest_states, pool_state, pooled_labels, unseen_log_shares
from cliquewise.model.bins import to_point
from cliquewise.model.factors import logarithm
from cliquewise.model.variable import Variable, plain_value
from cliquewise.tables.sparse.table import SparseTable

Given = Mapping[str, Any] | SparseTable | None
UnseenShares = Callable[[], np.ndarray]  # asked only if a count is no state: its log share of each

_MOST_TO_BLAME = 12  # pieces of impossible evidence; each costs a bisection


def _is_gap(value: Any) -> bool:
    # pandas' NA and NaT refuse to be compared, and pandas is not ours to import.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, Real) and value != value


def _weighted_labels(variable: Variable, value: Any) -> list[tuple[Any, float]]:
    """Each label that the evidence names, with its likelihood."""
    if hasattr(value, "items"):
        for label, weight in value.items():
            if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
                raise CliquewiseError(
                    f"The likelihood of {variable.name}={label!r} must be a finite number, 0 or more, not {weight!r}."
                )
        return list(value.items())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [(label, 1.0) for label in value]
    return [(None if _is_gap(value) else value, 1.0)]


def _part(variable: Variable, label: Any, unseen_shares: UnseenShares) -> Part:
    """The state that a label falls in, and its share of that state."""
    point = to_point(plain_value(label), "number") if variable.counted else None
    if point is not None and variable.find(label) is None:
        state = int(nearest_states(variable, np.array(point)))
        count = int(point) if point.is_integer() else point
        return Part(count, state, float(np.exp(unseen_shares()[state])))
    state = variable.index(label)
    if state == pool_state(variable):
        [(text, share)] = pooled_labels(variable, [plain_value(label)])
        return Part(text, state, share)
    return Part(variable.states[state], state, 1.0)


def _likelihood(
    variable: Variable, value: Any, rows: float, unseen_shares: UnseenShares
) -> tuple[np.ndarray, tuple[Part, ...]]:
    """The likelihood of each state, and the labels given that are only part of theirs."""
    if isinstance(value, Between):
        shares = value.likelihood(variable, rows)
        if shares.any() or (count := value.unseen_count(variable)) is None:
            return shares, ()
        value = count
    weights = {_part(variable, label, unseen_shares): weight for label, weight in _weighted_labels(variable, value)}
    parts = [part for part in weights if part.label != variable.states[part.state]]
    of_whole_states = np.zeros(len(variable.states))
    for part in weights.keys() - parts:
        of_whole_states[part.state] = weights[part]
    likelihood = of_whole_states.copy()
    for part in parts:
        likelihood[part.state] += part.share * (weights[part] - of_whole_states[part.state])
    given = [
        part._replace(share=part.share * weights[part] / likelihood[part.state])
        for part in parts
        if part.share * weights[part]
    ]
    return likelihood.clip(0), tuple(given)


def log_likelihood(variable: Variable, value: Any) -> np.ndarray:
    """The log-likelihood of each state, with no model: what the variable's rows do not have is impossible."""
    never = np.full(len(variable.states), -np.inf)
    return logarithm(_likelihood(variable, value, np.inf, lambda: never)[0])


def _basket(model: CompiledModel, table: SparseTable) -> dict[str, Any]:
    """One basket as evidence on every item."""
    from cliquewise.tables.sparse.cases import SparseReader

    if len(table) != 1:
        raise CliquewiseError(f"As evidence, give one basket, not {len(table):,}.")
    if table._others:
        model.names.positions([table.items[at] for at in table._matrix.indices])
    codes = SparseReader(table, model.variables).whole().codes[:, 0].tolist()
    return {each.name: each.states[code] for each, code in zip(model.variables, codes) if code < len(each.states)}


def read_evidence(model: CompiledModel, given: Given) -> Evidence:
    """The evidence as an engine takes it. A gap is no evidence, unless the variable has a state for gaps."""
    if given is None:
        return NO_EVIDENCE
    if isinstance(given, SparseTable):
        given = _basket(model, given)
    if not hasattr(given, "items"):
        raise CliquewiseError(f"given must map names to values, such as {{'age': 39}}, not {given!r}.")
    likelihoods = {}
    ranges = {}
    exact = set()
    parts = {}
    for name, value in given.items():
        member = model.names.position(name)
        variable = model.variables[member]
        if (_is_gap(value) or variable.is_non_answer(value)) and None not in variable.states:
            continue
        unseen_shares = partial(unseen_log_shares, model, member)
        likelihood, labels = _likelihood(variable, value, model.record.rows or 0, unseen_shares)
        likelihoods[member] = logarithm(likelihood)
        if labels:
            parts[member] = labels
        if variable.bins is None:
            continue
        if isinstance(value, Between):
            ranges[member] = value.ends(variable)
        elif (point := variable.point(value)) is not None:
            ranges[member] = (point, point)
            exact.add(member)
            if variable.bins.far_outside(point):
                notify(f"{name}={value} lies far outside the values that the model has seen, {variable.bins.span}.")
    return Evidence(likelihoods, ranges=ranges, exact=frozenset(exact), parts=parts)


def variable_given(model: CompiledModel, member: int, evidence: Evidence) -> Variable:
    """The variable, with its pool shared out as the evidence says."""
    variable = model.variables[member]
    if not variable.pooled or member not in evidence.parts:
        return variable
    given = {part.label: part.share for part in evidence.parts[member]}
    rest = max(1 - sum(given.values()), 0)
    return replace(variable, pooled=tuple((label, given.get(label, rest * share)) for label, share in variable.pooled))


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


def _with_implications(model: CompiledModel, stated: Evidence, asking: Sequence[int]) -> Evidence:
    """With what follows for the filters, if every question that is answered or asked applies."""
    evidence = stated
    for question in (*stated.likelihoods, *asking) if model.rules else ():
        narrowed = among_asked(model, evidence, [question])
        if narrowed is None:
            where = " or ".join(skip.describe(model.variables[at]) for at, skip in model.rules[question])
            raise ImpossibleEvidenceError(
                f"{model.names[question]!r} does not apply where {where}, so it cannot go with the rest."
            )
        evidence = narrowed
    return replace(evidence, implied=frozenset(evidence.likelihoods.keys() - stated.likelihoods.keys()))


@contextmanager
def evidence_from(model: CompiledModel, given: Given, asking: Sequence[int] = ()) -> Iterator[Evidence]:
    """Yield the evidence, among those to whom the variables `asking` apply.

    If it proves impossible inside the block, say which part of it is to blame.
    """
    evidence = _with_implications(model, read_evidence(model, given), asking)
    try:
        yield evidence
    except ImpossibleEvidenceError:
        positions = _conflict(model, evidence)
        blamed = set(model.names.of(positions))
        stated = _basket(model, given) if isinstance(given, SparseTable) else given
        parts = [f"{name}={value}" for name, value in ({} if stated is None else stated).items() if str(name) in blamed]
        parts += [f"what that implies of {model.names[at]}" for at in positions if at in evidence.implied]
        raise ImpossibleEvidenceError(f"The evidence {listing(parts)} has probability zero in this model.") from None
