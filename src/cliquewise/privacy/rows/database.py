"""Private rows that stay in their database. Only each column's distinct values, and counts, leave it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from cliquewise.data.source import Source
from cliquewise.errors import CliquewiseError
from cliquewise.model.variable import Variable
from cliquewise.privacy.cells import BOOLEAN, INTEGER, NUMBER, TEXT, Stored, View
from cliquewise.privacy.rows.frames import as_texts
from cliquewise.tables.databases.engines import Database, sql_text
from cliquewise.tables.databases.relation import Relation, find_relation
from cliquewise.tables.databases.syntax import MOMENTS, NUMERIC, REAL, named, rising, whole
from cliquewise.tables.databases.syntax import name as quoted
from cliquewise.tables.remote.census import Census
from cliquewise.tables.remote.sql_counts import Coding, SQLSource

_SQLITE_HASH = "cliquewise_md5"


def _stored(name: str, relation: Relation) -> Stored:
    kind = relation.kinds[name]
    if kind == "instant":
        return Stored(name, "datetime", zone="UTC")
    if kind in (BOOLEAN, INTEGER, *MOMENTS):
        return Stored(name, kind)
    if kind in NUMERIC:
        return Stored(name, NUMBER, pl.Float64())
    levels = tuple(relation.levels.get(name, ()))
    return Stored(name, TEXT, None if kind == "any" else pl.String, levels, ordered=bool(levels))


def _md5(text: bytes) -> bytes:
    return hashlib.md5(text, usedforsecurity=False).digest()


def _capped(relation: Relation, names: Sequence[str], subject: str, most: int) -> Relation:
    """At most so many rows of each subject, chosen by a hash of its own rows alone, and so the same every time."""
    dialect = relation.dialect
    keys = [named(relation.key(name), f"k{at}") for at, name in enumerate([subject, *names])]
    columns = [named(relation.column(name), f"c{at}") for at, name in enumerate(names)]
    rows = sql_text(relation.statement(relation.select([*keys, *columns])), dialect)
    alike = ", ".join(f"k{at}" for at in range(len(keys)))
    # Equal rows are numbered, so that each has its own chance.
    copies = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY {alike}) AS n FROM ({rows}) AS r WHERE k0 IS NOT NULL"
    text = " || ',' || ".join(["CAST(n AS TEXT)", *(f"COALESCE(CAST(k{at} AS TEXT), '')" for at in range(len(keys)))])
    hashed = f"{_SQLITE_HASH}(CAST({text} AS BLOB))" if dialect == "sqlite" else f"md5({text})"
    ranked = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY k0 ORDER BY {hashed}, {alike}) AS place FROM ({copies}) AS s"
    wanted = ", ".join(f"c{at} AS {sql_text(quoted(name), dialect)}" for at, name in enumerate(names))
    return replace(relation, parts=(), query=f"SELECT {wanted} FROM ({ranked}) AS u WHERE place <= {int(most)}")


class DatabaseRows:
    library = "polars"

    def __init__(self, table: Any, database: Database, budget: int) -> None:
        if not database.steady:
            raise CliquewiseError(
                "This connection has a transaction open in which each statement may see other rows. "
                "Commit or roll it back first, or begin it as REPEATABLE READ."
            )
        self._database = database
        self._budget = budget
        self._relation = find_relation(table, database)
        self._keys: dict[str, list[Any]] = {}  # each column's distinct keys, in the database's own order
        self.columns = [_stored(name, self._relation) for name in self._relation.kinds]

    def keep(self, names: Sequence[str], subject: str | None, most: int) -> None:
        if subject is None:
            return
        if self._relation.kinds[subject] in ("other", "decimal", "rounded"):
            raise CliquewiseError(f"Subjects cannot be told apart by the type of {subject!r}. Cast it to text.")
        if self._database.dialect == "sqlite":  # it has no hash of its own
            self._database.connection.create_function(_SQLITE_HASH, 1, _md5, deterministic=True)
        self._relation = _capped(self._relation, names, subject, most)

    def _cells(self, name: str) -> pl.Series:
        kind = self._relation.kinds[name]
        keys = self._keys[name]
        if kind in REAL:
            return pl.Series(keys, dtype=pl.Float64)
        return as_texts([None] * len(keys) if kind == "other" else keys)

    def tally(self, name: str) -> tuple[pl.Series, np.ndarray]:
        relation = self._relation
        query = relation.select([relation.key(name), exp.Count(this=exp.Star())]).group_by(whole(1), copy=False)
        rows = self._database.rows(relation.statement(query.order_by(rising(whole(1)), copy=False)))
        self._keys[name] = [key for key, _ in rows]
        return self._cells(name), np.array([count for _, count in rows], np.int64)

    def _coding(self, view: View) -> Coding:
        """Each key gets the code that it would get in memory. Runs of keys that share one are a range."""
        codes = view.groups[view.coding.codes(self._cells(view.name))]
        known = np.array([key is not None for key in self._keys[view.name]], bool)
        keys = [key for key in self._keys[view.name] if key is not None]
        gap = None if known.all() else int(codes[~known][0])
        codes = codes[known] if keys else np.zeros(1, np.int64)
        starts = np.flatnonzero(np.diff(codes)) + 1
        return Coding(view.name, [keys[start] for start in starts], codes[[0, *starts]].tolist(), gap)

    def source(self, views: Sequence[View], rows: int) -> Source:
        variables = tuple(Variable(view.name, tuple(range(view.size))) for view in views)
        census = Census(variables, (), rows, float(rows), False)
        codings = [self._coding(view) for view in views]
        return SQLSource(census, 1.0, self._budget, self._database, self._relation, codings, lambda: None)
