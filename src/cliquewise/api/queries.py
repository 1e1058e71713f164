"""Posteriors as users get them: each variable's shares are among those to whom it applies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cliquewise.api.distribution import Distribution
from cliquewise.api.evidence import Given, evidence_from, variable_given
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Evidence
from cliquewise.inference.skips import asked_marginals, skipped_given
from cliquewise.model.variable import Label, Variable


def _surely_blank(variable: Variable) -> tuple[Variable, np.ndarray]:
    """A question that does not apply: with a last state of gaps, and its probabilities."""
    return replace(variable, states=(*variable.states, None)), np.append(np.zeros(len(variable.states)), 1)


def applying(model: CompiledModel, members: Sequence[int], given: Given) -> list[int]:
    """Those of the members that the evidence does not skip."""
    if model.rules.keys().isdisjoint(members):
        return list(members)
    with evidence_from(model, given) as evidence:
        skipped = skipped_given(model, evidence, members)
    return [member for member in members if member not in skipped]


def posterior(model: CompiledModel, members: Sequence[int], given: Given, level: float | None = None) -> Distribution:
    """The members' joint posterior, with intervals if they have a `level`."""
    asked = applying(model, members, given)
    with evidence_from(model, given, asked) as evidence:
        if not asked:
            model.engine.log_evidence(evidence)  # impossible evidence is named now
        tables = [model.engine.posterior(asked, evidence) if asked else np.ones(())]
    if level is not None:
        from cliquewise.inference.uncertainty import answer_interval

        tables += answer_interval(model, asked, evidence, tables[0], level) if asked else (tables[0], tables[0])
    variables = [variable_given(model, member, evidence) for member in members]
    for axis, member in enumerate(members):
        if member not in asked:
            variables[axis], chances = _surely_blank(variables[axis])
            tables = [np.moveaxis(np.multiply.outer(table, chances), -1, axis) for table in tables]
    return Distribution(variables, tables[0], model.record.library, tables[1:])


def marginals(model: CompiledModel, given: Given) -> dict[str, Distribution]:
    """Every variable's posterior, by name."""
    with evidence_from(model, given) as evidence:
        beliefs = asked_marginals(model, evidence)
    answers = {}
    for member, belief in enumerate(beliefs):
        variable = variable_given(model, member, evidence)
        if belief is None:
            variable, belief = _surely_blank(variable)
        answers[variable.name] = Distribution((variable,), belief, model.record.library)
    return answers


def open_variables(model: CompiledModel, evidence: Evidence) -> list[int]:
    """Those whose state was not given. A filter that an answer only implies is one of them."""
    return sorted({*evidence.unobserved(len(model.cards)), *evidence.implied})


def most_likely(model: CompiledModel, members: Sequence[int] | None, given: Given) -> dict[str, Label]:
    """The likeliest joint state of the members, or of all open variables. One that does not apply is None."""
    asked = [] if members is None else applying(model, members, given)
    with evidence_from(model, given, asked) as evidence:
        if members is not None:
            states = dict(zip(asked, model.engine.most_likely(asked, evidence))) if asked else {}
        else:
            members = open_variables(model, evidence)
            states = dict(enumerate(model.engine.most_likely(None, evidence)))
            for question in _skipped_in(model, states, evidence):
                del states[question]
    variables = model.variables
    return {variables[at].name: variables[at].states[states[at]] if at in states else None for at in members}


def _skipped_in(model: CompiledModel, states: dict[int, int], evidence: Evidence) -> set[int]:
    """The questions that the evidence skips, or most of the rows with this joint state."""
    skipped = set(skipped_given(model, evidence, states))
    for question, rules in model.rules.items():
        undecided = [rule for rule in rules if rule not in evidence.asked and rule[0] not in evidence.exact]
        if any(skip.shares(model.variables[at])[states[at]] > 0.5 for at, skip in undecided):
            skipped.add(question)
    return skipped
