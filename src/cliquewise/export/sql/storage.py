"""A model as four tables. docs/databases.md describes them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from sqlglot import exp

from cliquewise.errors import CliquewiseError, listing
from cliquewise.model.forest import Forest
from cliquewise.model.variable import Variable
from cliquewise.tables.databases import syntax
from cliquewise.tables.databases.engines import Database
from cliquewise.tables.databases.relation import find_relation, table_node
from cliquewise.tables.databases.syntax import Node

_ROWS_AN_INSERT = 500
_LONGEST_PREFIX = 50  # PostgreSQL cuts names at 63 bytes, and the four would become one
_TYPES = {pl.Int64: "BIGINT", pl.Float64: "DOUBLE", pl.String: "TEXT"}
_KINDS = {pl.Int64: "integer", pl.Float64: "number", pl.String: "text"}
_KEYS = {"model": (), "states": ("variable", "code", "state"), "cliques": (), "cells": ("cell",)}


def unobserved_code(variable: Variable) -> int:
    return len(variable.states)


def unseen_code(variable: Variable) -> int:
    """It allows every state too, and is kept apart so that such cells can be counted."""
    return len(variable.states) + 1


@dataclass(frozen=True)
class Storage:
    prefix: str
    variables: tuple[Variable, ...]
    forest: Forest

    def __post_init__(self) -> None:
        if not isinstance(self.prefix, str) or not 0 < len(self.prefix.encode()) <= _LONGEST_PREFIX:
            raise CliquewiseError(f"name must be text of 1 to {_LONGEST_PREFIX} bytes, not {self.prefix!r:.80}.")

    def table(self, part: str) -> Node:
        return table_node([f"{self.prefix}_{part}"])

    @cached_property
    def fingerprint(self) -> str:
        shape = repr(([(each.name, each.states) for each in self.variables], self.forest.tree))
        return hashlib.sha256(shape.encode() + self.forest.log_table.tobytes()).hexdigest()[:32]

    def is_current(self) -> Node:
        """A statement holds the cells' numbers, so on another model's tables it must give no rows, not wrong ones."""
        same = syntax.our_column("fingerprint").eq(exp.Literal.string(self.fingerprint))
        return exp.Exists(this=syntax.select([syntax.whole(1)], self.table("model")).where(same, copy=False))

    def states_of(self, variable: int, unobserved: bool) -> Node:
        """Each code with the states that it allows, or only the code that allows all."""
        tests = {"variable": variable} | ({"code": unobserved_code(self.variables[variable])} if unobserved else {})
        query = syntax.select(map(syntax.our_column, ("code", "state")), self.table("states"))
        return query.where(
            *(syntax.our_column(name).eq(syntax.whole(value)) for name, value in tests.items()), copy=False
        )

    def cells_of(self, clique: int) -> Node:
        first = syntax.whole(self.forest.ends[clique])
        last = syntax.whole(self.forest.ends[clique + 1] - 1)
        query = syntax.select([exp.Star()], self.table("cells"))
        return query.where(syntax.our_column("cell").between(first, last), copy=False)

    def _state_rows(self) -> Iterator[tuple]:
        """For each code that a row's cell can have, the states that it allows."""
        for position, variable in enumerate(self.variables):
            for state in range(len(variable.states)):
                for code in (state, unobserved_code(variable), unseen_code(variable)):
                    yield position, code, state, variable.name, variable.describe(state)

    def _clique_rows(self) -> Iterator[tuple]:
        forest = self.forest
        for clique, members in enumerate(forest.tree.cliques):
            start = int(forest.ends[clique])
            stride = int(forest.ends[clique + 1] - forest.ends[clique])
            for member in members:
                stride //= forest.cards[member]
                yield clique, forest.tree.parents[clique], start, member, stride

    def _frames(self) -> dict[str, pl.DataFrame]:
        possible = np.flatnonzero(self.forest.log_table > -np.inf)
        return {
            "model": pl.DataFrame({"fingerprint": [self.fingerprint]}),
            "states": pl.DataFrame(self._state_rows(), ["variable", "code", "state", "name", "label"], orient="row"),
            "cliques": pl.DataFrame(
                self._clique_rows(), ["clique", "parent", "first_cell", "variable", "stride"], orient="row"
            ),
            "cells": pl.DataFrame({"cell": possible, "log_probability": self.forest.log_table[possible]}),
        }

    def _create(self, part: str, frame: pl.DataFrame, if_absent: bool = False) -> Node:
        columns: list[Node] = [
            exp.ColumnDef(this=exp.to_identifier(column), kind=exp.DataType.build(_TYPES[kind.base_type()]))
            for column, kind in frame.schema.items()
        ]
        key = [exp.PrimaryKey(expressions=list(map(exp.to_identifier, _KEYS[part])))] if _KEYS[part] else []
        schema = exp.Schema(this=self.table(part), expressions=[*columns, *key])
        return exp.Create(this=schema, kind="TABLE", exists=if_absent)

    def _renewal(self, part: str, frame: pl.DataFrame, keep: bool) -> Iterator[Node]:
        """Statements that leave an empty table. With `keep` it is the old one, on which views and rights may rest.

        A name that the schema being written to lacks would find another schema's table, so it is first made there.
        """
        yield self._create(part, frame, if_absent=True)
        if keep:
            yield exp.TruncateTable(expressions=[self.table(part)])
        else:
            yield from (exp.Drop(tables=[self.table(part)], kind="TABLE"), self._create(part, frame))

    def _has_our_columns(self, part: str, frame: pl.DataFrame, database: Database) -> bool:
        kinds = find_relation((f"{self.prefix}_{part}",), database).kinds
        return list(kinds.items()) == [(column, _KINDS[kind.base_type()]) for column, kind in frame.schema.items()]

    def _analyse(self, part: str) -> Node:
        """Without statistics a planner may try every cell for every row."""
        return exp.Analyze(tables=[self.table(part)])

    def _is_stored(self, database: Database) -> bool:
        stored = database.execute(syntax.select([exp.Star()], self.table("model")).limit(2, copy=False)).fetchall()
        return stored == [(self.fingerprint,)]

    def store(self, database: Database, replace: bool) -> None:
        names = {part: f"{self.prefix}_{part}" for part in _KEYS}
        if temporary := list(filter(database.has_temporary_table, names.values())):
            raise CliquewiseError(f"The temporary {listing(temporary)} would hide the model. Choose another name.")
        taken = list(filter(database.has_own_table, names.values()))
        if taken and not replace:
            if len(taken) == len(_KEYS) and self._is_stored(database):
                return
            raise CliquewiseError(
                f"The database already has {listing(taken)}, from something other than this model. "
                "Choose another name, or pass replace=True (--replace)."
            )
        for part, frame in self._frames().items():
            old = names[part] in taken
            keep = old and database.dialect == "postgres" and self._has_our_columns(part, frame, database)
            for statement in self._renewal(part, frame, keep) if old else [self._create(part, frame)]:
                database.execute(statement)
            database.insert(self.table(part), frame)
            if database.dialect == "postgres":
                database.execute(self._analyse(part))

    def statements(self, dialect: str, replace: bool) -> Iterator[Node]:
        """What `store` does, for a client to run."""
        yield exp.Transaction()
        for part, frame in self._frames().items():
            yield from self._renewal(part, frame, dialect == "postgres") if replace else [self._create(part, frame)]
            for rows in frame.iter_slices(_ROWS_AN_INSERT):
                values = [tuple(_constant(cell, dialect) for cell in row) for row in rows.iter_rows()]
                yield exp.insert(exp.values(values), self.table(part), frame.columns, copy=False)
            if dialect == "postgres":
                yield self._analyse(part)
        yield exp.Commit()


def _constant(cell: int | float | str, dialect: str) -> Node:
    return syntax.real(cell) if isinstance(cell, float) else syntax.literal(cell, dialect)
