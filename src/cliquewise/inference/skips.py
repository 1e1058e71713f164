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

Range = tuple[float, float]
_ROUNDING = 1e-7  # of a step, by which a point may miss the grid and still be on it


def _beyond(point: float, direction: int, bins: Bins) -> float:
    """The next value that the column could have, upward for 1 and downward for -1."""
    step = bins.grain or bins.step
    if not step:
        return math.nextafter(point, direction * math.inf)
    steps = math.floor(direction * point / step + _ROUNDING) + 1
    return float(bins.rounded(np.array(direction * steps * step)))


def _range_left(ends: Range, span: Range, bins: Bins) -> Range | None:
    """What a span leaves of a range; None for nothing. A range with the span in its middle stays whole."""
    low, high = ends
    if span[0] <= low and high <= span[1]:
        return None
    if span[0] <= low <= span[1]:
        low = min(_beyond(span[1], 1, bins), high)
    elif span[0] <= high <= span[1]:
        high = max(_beyond(span[0], -1, bins), low)
    return low, high


def _skipped_inside(evidence: Evidence, at: int, ends: Range) -> list[Skip]:
    """The rules on a filter that are known not to hold, and that a range cannot show since they lie in its middle."""
    rules = (skip for filter_, skip in evidence.asked if filter_ == at)
    return [skip for skip in rules if skip.span and skip.span[0] <= ends[1] and ends[0] <= skip.span[1]]


def _not_skipping(evidence: Evidence, at: int, skip: Skip, variable: Variable) -> Evidence | None:
    """With the filter known to lie outside the rule; None if the evidence has it inside."""
    logs = evidence.likelihoods.get(at, np.zeros(len(variable.states)))
    shares = 1 - skip.shares(variable)
    ranges = dict(evidence.ranges)
    bins = variable.bins
    is_a_range = at in ranges or (at not in evidence.likelihoods and variable.missing_state is None)
    if bins is not None and skip.span is not None and is_a_range:
        ends = ranges.get(at, (-math.inf, math.inf))
        left = _range_left(ends, skip.span, bins)
        if left is None:
            return None
        if left != ends:
            ranges[at] = left
            logs = np.zeros(shares.size)
            shares = np.append(bins.shares_between(*left).clip(0), np.zeros(shares.size - len(bins)))
            if not shares.any():  # no training value lies there
                shares[np.searchsorted(bins.cuts, np.clip(bins.lows[0], *left), "right")] = 1
            for middle in _skipped_inside(evidence, at, left):
                shares = shares * (1 - middle.shares(variable))
        elif ends[1] < skip.span[0] or skip.span[1] < ends[0]:
            return evidence
    logs = logs + logarithm(shares)
    if np.isneginf(logs).all():
        return None
    return replace(evidence, likelihoods={**evidence.likelihoods, at: logs}, ranges=ranges)


def among_asked(model: CompiledModel, evidence: Evidence, questions: Iterable[int]) -> Evidence | None:
    """The evidence, and that all these questions apply. None if they cannot."""
    rules = dict.fromkeys(rule for question in questions for rule in model.rules.get(question, ()))
    for at, skip in rules:
        if (at, skip) in evidence.asked:
            continue
        narrowed = _not_skipping(evidence, at, skip, model.variables[at])
        if narrowed is None:
            return None
        evidence = replace(narrowed, asked=narrowed.asked | {(at, skip)})
    return evidence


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
