"""Skip rules in a question about one case: that a question applies is evidence on its filters."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Evidence
from cliquewise.model.bins import Bins
from cliquewise.model.factors import logarithm
from cliquewise.model.mixture import Classes
from cliquewise.model.skips import Skip
from cliquewise.model.variable import Variable


def _not_skipping(evidence: Evidence, at: int, skip: Skip, variable: Variable) -> Evidence | None:
    """With the filter known to lie outside the rule; None if the evidence has it inside."""
    evidence = replace(evidence, asked=evidence.asked | {(at, skip)})
    bins = variable.bins
    is_a_range = at in evidence.ranges or (at not in evidence.likelihoods and variable.missing_state is None)
    if bins is not None and skip.span is not None and is_a_range:
        return _outside_spans(evidence, at, skip.span, variable, bins)
    logs = evidence.likelihoods.get(at, 0) + logarithm(1 - skip.shares(variable))
    if np.isneginf(logs).all():
        return None
    return replace(evidence, likelihoods={**evidence.likelihoods, at: logs})


def _outside_spans(
    evidence: Evidence, at: int, span: tuple[float, float], variable: Variable, bins: Bins
) -> Evidence | None:
    """The same for a number that is known to lie in a range, or not known at all."""
    low, high = evidence.ranges.get(at, (-math.inf, math.inf))
    if high < span[0] or span[1] < low:
        return evidence
    stretches = replace(evidence, ranges={at: (low, high)}).stretches(at, bins)
    if not stretches:
        return None
    shares = np.zeros(len(variable.states))
    for stretch in stretches:
        shares[: len(bins)] += bins.shares_between(*stretch).clip(0)
    if not shares.any():  # no training value lies there
        shares[np.searchsorted(bins.cuts, np.clip(bins.lows[0], *stretches[0]), "right")] = 1
    ranges = {**evidence.ranges, at: (stretches[0][0], stretches[-1][1])}
    return replace(evidence, likelihoods={**evidence.likelihoods, at: logarithm(shares)}, ranges=ranges)


def outside_rules(model: CompiledModel, evidence: Evidence, rules: Iterable[tuple[int, Skip]]) -> Evidence | None:
    """The evidence, and that none of these rules holds. None if one must."""
    for at, skip in rules:
        if (at, skip) in evidence.asked:
            continue
        narrowed = _not_skipping(evidence, at, skip, model.variables[at])
        if narrowed is None:
            return None
        evidence = narrowed
    return evidence


def among_asked(model: CompiledModel, evidence: Evidence, questions: Iterable[int]) -> Evidence | None:
    """The evidence, and that all these questions apply. None if they cannot."""
    return outside_rules(model, evidence, (rule for question in questions for rule in model.rules.get(question, ())))


def skipped_given(model: CompiledModel, evidence: Evidence, members: Iterable[int]) -> list[int]:
    """Those of the members that the evidence shows not to apply."""
    return [each for each in members if each in model.rules and among_asked(model, evidence, [each]) is None]


def _marginals_of(model: CompiledModel, members: Sequence[int], evidence: Evidence) -> list[np.ndarray]:
    """One pass gives all of a network's, but a mixture takes a pass for each number and covariate."""
    if isinstance(model.record.distribution, Classes):
        return [model.engine.posterior([member], evidence) for member in members]
    every = model.engine.marginals(evidence)
    return [every[member] for member in members]


def asked_marginals(model: CompiledModel, evidence: Evidence) -> list[np.ndarray | None]:
    """Every variable's posterior where it applies, or None if it cannot. Questions with the same rules share a pass."""
    beliefs: list[np.ndarray | None] = list(model.engine.marginals(evidence))
    groups: dict[frozenset[tuple[int, Skip]], list[int]] = {}
    for question, rules in model.rules.items():
        groups.setdefault(frozenset(rules), []).append(question)
    for questions in groups.values():
        asked = among_asked(model, evidence, questions)
        found = [None] * len(questions) if asked is None else _marginals_of(model, questions, asked)
        for question, belief in zip(questions, found):
            beliefs[question] = belief
    return beliefs
