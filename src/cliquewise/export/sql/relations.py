"""Messages as relations: a row of the user's table, a state for each variable in the scope, and a log.

A combination of probability zero has no tuple, so joins drop it, and a row's work is only the cells that it allows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from sqlglot import exp

from cliquewise.tables.databases.syntax import (
    Node,
    aliased,
    call,
    case,
    chained,
    is_null,
    named,
    our_column,
    select,
    whole,
)

ROW = "id"
LOG = "lp"
TOP = "top"

LEAST_EXPONENT = -700  # PostgreSQL raises an error where EXP would underflow


def state_column(variable: int) -> str:
    return f"v{variable}"


def relative(log: Node, top: Node) -> Node:
    """EXP(log - top)."""
    gap = exp.Sub(this=log, expression=top)
    return case([(exp.GT(this=gap, expression=whole(LEAST_EXPONENT)), call("EXP", gap.copy()))], whole(0))


def with_top(columns: Sequence[str], groups: Sequence[str], source: Node | str) -> Node:
    """The source's logs, each beside the greatest of its group."""
    top = exp.Window(this=exp.Max(this=our_column(LOG)), partition_by=[our_column(group) for group in groups])
    return select([*map(our_column, columns), our_column(LOG), named(top, TOP)], source, "s")


@dataclass(frozen=True)
class Message:
    source: Node | str  # a query, or the name of one
    scope: tuple[int, ...]
    floor: float  # no log in it is below this
    depth: int = 0
    deferred: "Message | None" = None  # a factor that has yet to be multiplied in


def joined(source: Node, on: Node, dialect: str, side: str | None = None) -> Node:
    """Planners misjudge the size of a message, and then compare every row with every row.

    PostgreSQL runs a full join only by hashing or merging, and SQLite keeps the order of cross joins.
    """
    if on is not None and dialect == "postgres":
        return exp.Join(this=source, on=on, side="FULL")
    return exp.Join(
        this=source, on=on, side=side, kind="CROSS" if on is None or (dialect == "sqlite" and not side) else None
    )


class Join:
    """The natural join of some relations, with the sum of their logs."""

    def __init__(self, dialect: str, by_row: bool, messages: Sequence[Message]) -> None:
        self._query = exp.Select()
        self._dialect = dialect
        self._by_row = by_row
        self._aliases = (f"j{number}" for number in count())
        self.columns: dict[str, Node] = {}
        self.logs = [
            our_column(LOG, self.add_shared(each.source, list(map(state_column, each.scope)))) for each in messages
        ]

    def add(self, source: Node | str, equal: Mapping[str, Node]) -> str:
        """Join a relation whose columns equal these values, and return its alias."""
        alias = next(self._aliases)
        tests = [exp.EQ(this=our_column(column, alias), expression=value.copy()) for column, value in equal.items()]
        if alias == "j0":
            self._query.from_(aliased(source, alias), copy=False)
        else:
            on = chained(exp.And, tests) if tests else None
            self._query.append("joins", joined(aliased(source, alias), on, self._dialect))
        return alias

    def add_shared(self, source: Node | str, columns: Sequence[str]) -> str:
        columns = [ROW, *columns] if self._by_row else columns
        alias = self.add(source, {column: self.columns[column] for column in columns if column in self.columns})
        self.columns = {column: our_column(column, alias) for column in columns} | self.columns
        return alias

    @property
    def log(self) -> Node:
        return chained(exp.Add, (log.copy() for log in self.logs))

    def selecting(self, columns: Sequence[str], value: Node) -> Node:
        if self._dialect == "postgres":  # a plainer test for unmatched tuples would undo the full joins
            needed = self.log + self.columns[ROW].copy() if self._by_row else self.log
            self._query.where(call("COALESCE", exp.Not(this=is_null(needed)), exp.false()), copy=False)
        chosen = [named(self.columns[column].copy(), column) for column in columns]
        return self._query.select(*chosen, named(value, LOG), copy=False)
