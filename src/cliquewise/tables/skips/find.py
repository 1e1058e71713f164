"""Choose each question's filters: screen all pairs roughly, and then take the best of the few that are left in turn."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from cliquewise.errors import listing, notify
from cliquewise.model.columns import ColumnReport
from cliquewise.model.skips import Rules, Skip, clauses
from cliquewise.model.variable import Variable
from cliquewise.tables.options import AUTO, TableOptions
from cliquewise.tables.skips.judging import Crossing, are_strays, judge, promise, skipped_levels

_LEVEL = 0.01  # the most tables in which gaps that fall at random may give any rule
_SCREEN = 0.5  # of the evidence that a rule needs: the screen sees fewer rows, and coarser levels
_MOST_CANDIDATES = 8  # of a question
_MOST_CLAUSES = 6  # in the notice


class Crosser(Protocol):
    """Counts the answers to questions by the levels of filters. Variables go by position."""

    def rough(self, questions: Sequence[int]) -> Iterable[Crossing]:
        """Each variable in turn against all the questions. A sample of the rows, and coarse levels, will do."""

    def exact(self, filter_: int, question: int, earlier: Sequence[tuple[int, Skip]]) -> Crossing:
        """One pair, in the rows that the earlier rules do not skip. A number has no level without rows."""


def _questions(variables: Sequence[Variable], columns: Sequence[ColumnReport], options: TableOptions) -> list[int]:
    """The variables that have gaps, and whose meaning nobody has stated."""
    missing = options.get("missing", AUTO)
    gapped = {column.name for column in columns if column.gaps}
    return [
        position
        for position, variable in enumerate(variables)
        if variable.name in gapped
        and variable.missing_state is None
        and (missing.get(variable.name, AUTO) if isinstance(missing, Mapping) else missing) == AUTO
    ]


def _candidates(
    variables: Sequence[Variable], questions: Sequence[int], crosser: Crosser, needed: float
) -> dict[int, list[int]]:
    """For each question, its most promising filters."""
    promises = np.array([promise(*each) for each in zip(crosser.rough(questions), variables)])
    promises[questions, range(len(questions))] = 0
    best = np.argsort(-promises, axis=0, kind="stable")[:_MOST_CANDIDATES]
    return {
        question: sorted(at for at in best[:, place].tolist() if promises[at, place] > _SCREEN * needed)
        for place, question in enumerate(questions)
    }


def _rules(
    variables: Sequence[Variable], question: int, candidates: Sequence[int], crosser: Crosser, needed: float
) -> list[tuple[int, Skip]]:
    """Each rule must explain gaps that the earlier ones do not: the tall have no pregnancies only as they are men."""
    rules: list[tuple[int, Skip]] = []
    while True:
        findings = {at: judge(crosser.exact(at, question, rules), variables[at]) for at in candidates}
        passed = {at: finding for at, finding in findings.items() if finding and finding.evidence > needed}
        if not passed:
            return rules
        best = max(passed, key=lambda at: round(passed[at].evidence, 6))
        skip = passed[best].skip
        earlier = tuple(label for at, each in rules if at == best for label in each.labels)
        rules = [(at, each) for at, each in rules if at != best or each.span]
        rules.append((best, replace(skip, labels=earlier + skip.labels)))


def _with_inherited(variables: Sequence[Variable], found: Rules, crosser: Crosser) -> Rules:
    """A filter that is itself skipped passes its rules on. It is no filter of a question that is answered there."""
    settled: Rules = {}

    def also_skips(question: int, at: int, skip: Skip) -> bool:
        if at == question:
            return False
        crossing = crosser.exact(at, question, ())
        return are_strays(crossing, skipped_levels(crossing, skip, variables[at]))

    def settle(question: int) -> list[tuple[int, Skip]]:
        if question in settled:
            return settled[question]
        settled[question] = found.get(question, [])  # what a circle of filters meets
        rules = []
        for at, skip in settled[question]:
            inherited = settle(at)
            if all(rule in found[question] or also_skips(question, *rule) for rule in inherited):
                rules += [*inherited, (at, skip)]
        settled[question] = list(dict.fromkeys(rules))
        return settled[question]

    return {question: settle(question) for question in found}


def _give_notice(found: Mapping[str, Sequence[str]]) -> None:
    parts = [f"{listing(names, 4)} where {clause}" for clause, names in found.items()]
    if len(parts) > _MOST_CLAUSES:
        parts[_MOST_CLAUSES:] = [f"and {len(parts) - _MOST_CLAUSES:,} more, which --dry-run lists"]
    notify(
        f"Some gaps mean that a question does not apply, and they stay blank: {'; '.join(parts)}. "
        "If they are only unknown, pass --missing NAME=unknown (missing= in Python)."
    )


def with_skips(
    variables: tuple[Variable, ...], columns: tuple[ColumnReport, ...], options: TableOptions, crosser: Crosser
) -> tuple[tuple[Variable, ...], tuple[ColumnReport, ...]]:
    """The variables with the rules that their rows show, and the columns' reports with a word on each."""
    questions = _questions(variables, columns, options)
    if not questions or len(variables) < 2:
        return variables, columns
    needed = math.log(len(questions) * (len(variables) - 1) / _LEVEL)
    candidates = _candidates(variables, questions, crosser, needed)
    found = {question: _rules(variables, question, candidates[question], crosser, needed) for question in questions}
    rules = _with_inherited(variables, found, crosser)
    if not any(rules.values()):
        return variables, columns

    variables = tuple(
        replace(variable, skips=tuple(skip for _, skip in rules[at])) if rules.get(at) else variable
        for at, variable in enumerate(variables)
    )
    described = clauses(variables)
    _give_notice(described)
    phrases = {name: f"does not apply where {clause}" for clause, names in described.items() for name in names}
    reports = (
        replace(column, treatment="; ".join(filter(None, (column.treatment, phrases.get(column.name)))))
        for column in columns
    )
    return variables, tuple(reports)
