"""Skip rules over a row's codes, as the library applies them to a table of cases."""

from collections.abc import Mapping, Sequence

import numpy as np
from sqlglot import exp

from cliquewise.export.sql.open_filters import OpenFilter, allowed_share
from cliquewise.model.skips import Skip, filters_of, rules_of
from cliquewise.model.variable import Variable
from cliquewise.tables.databases.syntax import Node, balanced_sum, case, literal, whole


class RowRules:
    """`codes` has the expression of each variable that the rows have a column for. A `target` is taken to apply."""

    def __init__(self, variables: Sequence[Variable], codes: Mapping[int, Node], target: int | None) -> None:
        self._variables = variables
        self._codes = codes
        self._target = target
        self._rules = rules_of(variables)

    def _passed(self, at: int, target: int | None) -> dict[Skip, Node]:
        """For each of a filter's rules, whether the row answers a question behind it."""
        answers: dict[Skip, list[Node]] = {}
        for question, rules in self._rules.items():
            if question != target and question not in self._codes:
                continue
            card = whole(len(self._variables[question].states))
            answered = (
                whole(1) if question == target else case([(self._codes[question].copy() < card, whole(1))], whole(0))
            )
            for skip in (skip for position, skip in rules if position == at):
                answers.setdefault(skip, []).append(answered.copy())
        return {skip: exp.Paren(this=balanced_sum(terms)) > whole(0) for skip, terms in answers.items()}

    def _skips(self, at: int) -> list[Skip]:
        return list(dict.fromkeys(skip for rules in self._rules.values() for position, skip in rules if position == at))

    def _only_label(self, at: int) -> int | None:
        """The one label that each of a filter's rules leaves, if they all leave the same."""
        variable = self._variables[at]
        left = np.array([skip.shares(variable) == 0 for skip in self._skips(at)])
        is_sure = variable.bins is None and left[0].sum() == 1 and (left == left[0]).all()
        return int(left[0].argmax()) if is_sure else None

    def _code(self, at: int) -> Node:
        return self._codes[at].copy() if at in self._codes else whole(len(self._variables[at].states))

    def _open(self, at: int) -> dict[Skip, Node]:
        """For each of a filter's rules, whether the row lacks the filter and answers a question behind the rule."""
        card = len(self._variables[at].states)
        passed = self._passed(at, self._target)
        return {skip: exp.and_(self._code(at) >= whole(card), test) for skip, test in passed.items()}

    def implied(self) -> dict[int, Node]:
        """The code of each filter that an answer leaves one label, with its gap so filled."""
        found = {}
        for at in sorted(filters_of(self._rules) - {self._target}):
            if (label := self._only_label(at)) is not None and (tests := self._open(at)):
                found[at] = case([(test, whole(label)) for test in tests.values()], self._code(at))
        return found

    def open_filters(self) -> list[OpenFilter]:
        """The other filters, but the target, of which a row's answers may say something."""
        return [
            OpenFilter(at, self._variables[at], self._code(at), tests)
            for at in sorted(filters_of(self._rules) - {self._target})
            if self._only_label(at) is None and (tests := self._open(at))
        ]

    def target_skipped(self, numbers: Mapping[int, Node], dialect: str) -> Node:
        """1 in a row whose filters skip the target, else 0. `numbers` has the value of each such filter with bins."""
        assert self._target is not None
        tests = []
        for at, skip in self._rules.get(self._target, ()):
            if at not in self._codes:
                continue
            variable = self._variables[at]
            states = np.flatnonzero(skip.shares(variable) > 0.5).tolist()
            by_state = self._codes[at].copy().isin(*map(whole, states)) if states else exp.false()
            if skip.span is not None:
                low, high = (literal(end, dialect) for end in skip.span)
                is_number = exp.and_(
                    self._codes[at].copy() < whole(len(variable.bins or ())), numbers[at].is_(exp.Null()).not_()
                )
                tests.append((exp.and_(is_number, numbers[at].copy() >= low, numbers[at].copy() <= high), whole(1)))
                by_state = exp.and_(numbers[at].is_(exp.Null()), by_state)
            tests.append((by_state, whole(1)))
        return case(tests, whole(0))

    def target_share(self, state: Node) -> Node | None:
        """The share of a state of the target that the row's answers allow. None if they say nothing."""
        assert self._target is not None
        passed = self._passed(self._target, None)
        return allowed_share(self._variables[self._target], state, passed) if passed else None
