"""The likelihood of a filter's states in a row that lacks it and answers a question behind it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from cliquewise.export.sql.relations import Join, state_column
from cliquewise.export.sql.storage import Storage
from cliquewise.model.bins import Bins
from cliquewise.model.skips import Skip
from cliquewise.model.variable import Variable
from cliquewise.tables.databases.syntax import (
    Node,
    balanced_sum,
    call,
    case,
    chained,
    is_null,
    named,
    our_column,
    real,
    whole,
)

Term = tuple[float, list[Skip]]  # a share of a state, which is lost if the row passes any of these rules


def _stretches(bins: Bins, skips: Collection[Skip]) -> list[tuple[np.ndarray, list[Skip]]]:
    """The line cut at the ends of the spans: each stretch's share of each bin, and the rules that cover it."""
    spans = [skip.span for skip in skips if skip.span]
    ends = {(-math.inf, -math.inf)}  # each cut, as the last point before it and the first after
    ends |= {(bins.beyond(low, -1), low) for low, _ in spans if math.isfinite(low)}
    ends |= {(high, bins.beyond(high, 1)) for _, high in spans if math.isfinite(high)}
    lasts, firsts = zip(*sorted(ends))
    return [
        (bins.shares_between(first, last).clip(0), [skip for skip in skips if skip.covers(np.array(first))])
        for first, last in zip(firsts, [*lasts[1:], math.inf])
        if first <= last
    ]


def _factors(variable: Variable, skips: Collection[Skip]) -> list[list[list[Term]]]:
    """For each state, its likelihood as a product of sums. Overlapping spans of a range are taken out once."""
    states = range(len(variable.states))
    if variable.bins is not None and variable.missing_state is None:
        stretches = _stretches(variable.bins, skips)
        return [[[(float(shares[state]), covering) for shares, covering in stretches]] for state in states]
    shares = {skip: skip.shares(variable).tolist() for skip in skips}
    return [[[(1 - each[at], []), (each[at], [skip])] for skip, each in shares.items() if each[at]] for at in states]


def allowed_share(variable: Variable, state: Node, passed: Mapping[Skip, Node]) -> Node:
    """The share of a filter's state that lies outside the rules whose tests are true."""

    def total(terms: list[Term]) -> Node:
        kept = [
            case([(passed[skip].copy(), real(0.0)) for skip in skips], real(share)) for share, skips in terms if share
        ]
        return exp.Paren(this=balanced_sum([real(0.0), *kept]))

    products = [chained(exp.Mul, [real(1.0), *map(total, sums)]) for sums in _factors(variable, passed)]
    by_state = exp.Case(this=state, ifs=[exp.If(this=whole(at), true=share) for at, share in enumerate(products)])
    return case([(exp.or_(*passed.values()), by_state)], real(1.0))


@dataclass(frozen=True)
class OpenFilter:
    """`tests` says for each rule whether a row lacks the filter and answers a question behind the rule."""

    position: int
    variable: Variable
    code: Node
    tests: Mapping[Skip, Node]

    def _flags(self) -> dict[Skip, str]:
        return {skip: f"r{self.position}_{number}" for number, skip in enumerate(self.tests)}

    def columns(self) -> list[Node]:
        """What is worked out once a row: the code, and a flag for each test."""
        flags = [
            named(case([(self.tests[skip].copy(), whole(1))], whole(0)), flag) for skip, flag in self._flags().items()
        ]
        return [named(self.code.copy(), state_column(self.position)), *flags]

    def _passed(self, table: str) -> dict[Skip, Node]:
        return {skip: our_column(flag, table).eq(whole(1)) for skip, flag in self._flags().items()}

    def is_open(self, table: str) -> Node:
        """Whether any test is true. `table` has the `columns`."""
        return exp.or_(*self._passed(table).values())

    @property
    def floor(self) -> float:
        """No possible state has a lower log-likelihood."""
        return min(
            sum(math.log(min((share for share, _ in terms if share), default=1)) for terms in sums)
            for sums in _factors(self.variable, self.tests)
        )

    def likelihood(self, storage: Storage, table: str, dialect: str) -> Node:
        """For each row of a table with the `columns`, the states that its code and answers allow, and their logs."""
        column = state_column(self.position)
        join = Join(dialect, True, [])
        rows = join.add_shared(table, [])
        states = join.add(storage.states_of(self.position, unobserved=False), {"code": our_column(column, rows)})
        join.columns[column] = our_column("state", states)
        share = allowed_share(self.variable, our_column("state", states), self._passed(rows))
        join.logs.append(call("LN", call("NULLIF", share, real(0.0))))
        is_possible = call("COALESCE", exp.Not(this=is_null(join.log)), exp.false())
        return join.selecting(list(join.columns), join.log).where(is_possible, copy=False)
