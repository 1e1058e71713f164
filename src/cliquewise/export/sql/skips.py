"""Skip rules over a row's codes, as the library applies them to a table of cases."""

from collections.abc import Mapping, Sequence

import numpy as np
from sqlglot import exp

from cliquewise.model.skips import Skip, filters_of, rules_of
from cliquewise.model.variable import Variable
from cliquewise.tables.databases.syntax import Node, balanced_sum, case, literal, real, whole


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

    def _shares(self, at: int, target: int | None) -> list[Node] | None:
        """Of each of a filter's states, the share that the row's answers allow. None if they say nothing."""
        passed = self._passed(at, target)
        if not passed:
            return None
        shares = [real(1.0) for _ in self._variables[at].states]
        for skip, test in passed.items():
            skipped = skip.shares(self._variables[at])
            for state in np.flatnonzero(skipped).tolist():
                shares[state] = shares[state] - case([(test.copy(), real(float(skipped[state])))], real(0.0))
        return shares

    def implied(self) -> dict[int, Node]:
        """The code of each filter, with a gap filled where the row's answers leave it one label."""
        found = {}
        for at in sorted(filters_of(self._rules) - {self._target}):
            variable = self._variables[at]
            shares = None if variable.bins else self._shares(at, self._target)
            if shares is None or not self._may_be_sure(at):
                continue
            card = whole(len(variable.states))
            allowed = [case([(exp.Paren(this=share) > whole(0), whole(1))], whole(0)) for share in shares]
            is_sure = exp.Paren(this=balanced_sum([each.copy() for each in allowed])).eq(whole(1))
            state = balanced_sum([each * whole(state) for state, each in enumerate(allowed)])
            code = self._codes.get(at, card)
            found[at] = case([(exp.and_(code.copy() >= card.copy(), is_sure), state)], code.copy())
        return found

    def _may_be_sure(self, at: int) -> bool:
        """Whether the filter's rules together leave at most one label."""
        variable = self._variables[at]
        skips = {skip for rules in self._rules.values() for position, skip in rules if position == at}
        return bool(np.count_nonzero(sum(skip.shares(variable) for skip in skips) == 0) <= 1)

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
        shares = self._shares(self._target, None)
        if shares is None:
            return None
        return exp.Case(this=state, ifs=[exp.If(this=whole(at), true=share) for at, share in enumerate(shares)])
