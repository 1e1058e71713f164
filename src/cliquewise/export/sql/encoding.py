"""From a database column to its variable's codes, as the library would encode the same cells.

SQL parses plain numbers and dates. For every other spelling the library itself is asked, and the statement lists
its answers: the usual spellings of each label, and any others that the table is found to hold.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sqlglot import exp

from cliquewise.data.points import state_points
from cliquewise.errors import TooLargeError
from cliquewise.export.sql import cells, reading
from cliquewise.export.sql.cells import Outcome
from cliquewise.export.sql.relations import state_column
from cliquewise.export.sql.storage import unseen_code
from cliquewise.inference.unseen import nearest_states
from cliquewise.model.variable import Variable
from cliquewise.tables.cases import is_text
from cliquewise.tables.databases.engines import Database
from cliquewise.tables.databases.relation import Relation
from cliquewise.tables.databases.syntax import (
    MOMENTS,
    NUMERIC,
    Node,
    by_range,
    case,
    cast,
    common,
    is_null,
    literal,
    named,
    our_column,
    real,
    select,
    whole,
)

_MOST_SPELLINGS = 20_000


@dataclass(frozen=True)
class ColumnCoder:
    position: int
    variable: Variable
    relation: Relation
    column: str
    siblings: Sequence[Variable] = ()  # where the column holds several answers, the variables of them all
    found: Mapping[str, Outcome] = field(default_factory=dict)  # other spellings in the table

    @cached_property
    def _kind(self) -> str:
        kind = self.relation.kinds[self.column]
        return "long" if kind == "decimal" and any(map(cells.is_long, cells.labels_of(self.variable))) else kind

    @property
    def _reads_text(self) -> bool:
        return bool(self.siblings) or self._kind not in (*NUMERIC, *(MOMENTS if self.variable.bins else ()))

    @cached_property
    def _reads_numbers(self) -> bool:
        labels = cells.labels_of(self.variable)
        texts_only = self.variable.bins is None and all(isinstance(label, str) for label in labels)
        return not (self.siblings or (self._reads_text and texts_only))

    def _text(self) -> Node:
        return our_column(f"t{self.position}")

    def _number(self) -> Node:
        return our_column(f"x{self.position}")

    def readings(self) -> list[Node]:
        """The cell as text and as a number. Each is worked out once a row, and `columns` refers to it."""
        column = self.relation.column(self.column)
        dialect = self.relation.dialect
        bins = self.variable.bins
        texts = [named(reading.as_text(column.copy(), dialect), self._text().name)] if self._reads_text else []
        if not self._reads_numbers:
            return texts
        if bins is not None and bins.kind != "number":
            number = reading.as_seconds(column, self._kind, dialect, bins.kind)
        else:
            number = reading.as_number(column, self._kind, dialect, self.variable.spelling.decimal == ",")
        return [*texts, named(number, self._number().name)]

    @cached_property
    def _texts(self) -> dict[str, Outcome]:
        if self.siblings:
            return {"": cells.gap_outcome(self.variable), **self.found}
        return cells.usual_texts(self.variable) | dict(self.found) if self._reads_text else {}

    @cached_property
    def _numbers(self) -> dict[int | float, Outcome]:
        return cells.usual_numbers(self.variable, with_long=not self._reads_text) if self._reads_numbers else {}

    @cached_property
    def _unknown_word(self) -> Outcome:
        """Among numbers a word is a gap, as it was in training."""
        is_gap = self._reads_text and not is_text(self.variable) and self.variable.missing_state is not None
        return Outcome(cells.gap_outcome(self.variable).code if is_gap else unseen_code(self.variable), unseen=True)

    def _listed(self, result: Callable[[Outcome], Node]) -> list[tuple[Node, Node]]:
        """A test and a result for the cells that the statement lists."""

        def branches(column: Callable[[], Node], outcomes: Mapping[Any, Outcome]) -> list[tuple[Node, Node]]:
            values = defaultdict(list)
            for value, outcome in outcomes.items():
                values[result(outcome)].append(literal(value, self.relation.dialect))
            return [(exp.In(this=column(), expressions=listed), each) for each, listed in values.items()]

        gaps = [] if self._reads_text else [(is_null(self._number()), result(cells.gap_outcome(self.variable)))]
        return [*branches(self._text, self._texts), *gaps, *branches(self._number, self._numbers)]

    def _code_of_other_numbers(self) -> Node:
        """Their bin, or the nearest count."""
        variable = self.variable
        if variable.bins is not None:
            return by_range(self._number, variable.bins.cuts, range(len(variable.bins)), self.relation.dialect)
        if not variable.counted:
            return whole(unseen_code(variable))
        points = np.sort(state_points(variable))[: len(variable.states) - (None in variable.states)]
        cuts = np.nextafter(points[:-1] / 2 + points[1:] / 2, np.inf)  # a tie goes to the lower
        return by_range(self._number, cuts.tolist(), nearest_states(variable, points).tolist(), self.relation.dialect)

    def _code(self) -> Node:
        branches = self._listed(lambda outcome: whole(outcome.code))
        if self._reads_numbers:
            branches.append((exp.Not(this=is_null(self._number())), self._code_of_other_numbers()))
        return case(branches, whole(self._unknown_word.code))

    def _is_unseen(self) -> Node:
        branches = self._listed(lambda outcome: whole(outcome.unseen))
        if self.variable.bins is not None:
            branches.append((exp.Not(this=is_null(self._number())), whole(0)))
        return case(branches, whole(1))

    @property
    def _code_shows_unseen(self) -> bool:
        return not self.variable.counted and self._unknown_word.code == unseen_code(self.variable)

    def columns(self, with_shares: bool) -> list[Node]:
        """The cell's code, and whatever else `unseen` and, `with_shares`, `log_share` will need."""
        columns = [named(self._code(), state_column(self.position))]
        if not self._code_shows_unseen:
            columns.append(named(self._is_unseen(), f"u{self.position}"))
        if with_shares and self.variable.pooled:
            shares = case(self._listed(lambda outcome: real(outcome.log_pool_share)), real(0.0))
            columns.append(named(shares, f"p{self.position}"))
        return columns

    def unseen(self, table: str) -> Node:
        """1 for a value that training never saw, else 0. `table` has the `columns`."""
        if self._code_shows_unseen:
            return cast(our_column(state_column(self.position), table).eq(unseen_code(self.variable)), "INT")
        return our_column(f"u{self.position}", table)

    def log_share(self, table: str, unseen_logs: np.ndarray) -> Node:
        """The log of the cell's share of its state. `unseen_logs` are those of `unseen_log_shares`."""
        *by_state, unobserved = map(real, unseen_logs.tolist())
        code = our_column(state_column(self.position), table)
        states = () if self._code_shows_unseen else enumerate(by_state)
        unseen = case([(code.eq(state), log) for state, log in states], unobserved)
        seen = our_column(f"p{self.position}", table) if self.variable.pooled else real(0.0)
        return case([(self.unseen(table).eq(1), unseen)], seen)

    def having_seen(self, database: Database) -> "ColumnCoder":
        """The same, and also able to read whatever other spellings the column holds now, such as $1,200."""
        if not self._reads_text:
            return self
        readings = common("cw_read", self.relation.select(self.readings()), materialized=True)
        unread = select([self._text()], "cw_read").distinct(copy=False).where(self._is_unseen().eq(1), copy=False)
        if self.variable.counted:
            unread.where(is_null(self._number()), copy=False)
        rows = database.rows(self.relation.statement(unread.limit(_MOST_SPELLINGS + 1, copy=False), [readings]))
        outcomes = cells.outcomes(self.variable, sorted(text for (text,) in rows), self.siblings)
        found = {text: outcome for text, outcome in outcomes.items() if outcome != self._unknown_word}
        if len(rows) > _MOST_SPELLINGS and not all(outcome.unseen for outcome in found.values()):
            raise TooLargeError(
                f"Column {self.column!r} has over {_MOST_SPELLINGS:,} values in a spelling that SQL cannot parse. "
                "Give a query that casts it to its proper type."
            )
        return replace(self, found=found)
