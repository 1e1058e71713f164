"""A table in a database: fetch its rows if they fit and may leave, else tally and count them where they are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from cliquewise.data.remote import changed_rows
from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.model.variable import Variable
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.threads import spans
from cliquewise.tables.column import Tally
from cliquewise.tables.databases.engines import Database, key_series
from cliquewise.tables.databases.relation import find_relation, from_keys, with_long_decimals
from cliquewise.tables.databases.syntax import (
    NUMERIC,
    REAL,
    SELECTS_A_UNION,
    WHOLE,
    Node,
    call,
    case,
    cast,
    literal,
    named,
    own,
    rising,
    select,
    union,
    whole,
)
from cliquewise.tables.inputs import open_table, refuse_file_options
from cliquewise.tables.options import TableOptions, role_columns
from cliquewise.tables.remote.census import Census, RemoteTable, Summary, bad_weights, too_many_values
from cliquewise.tables.remote.sql_counts import Coding, SQLSource
from cliquewise.tables.remote.table import SQLTable
from cliquewise.tables.schema.values import Values
from cliquewise.tables.table import Table
from cliquewise.tables.training import training_codes

_MOST_RUNS = 200_000
_PRIME = 2**31 - 1
_SLOT_TYPES = ("BIGINT", "DOUBLE", "TEXT")  # the branches of a union must agree in type, so each type has a column


class DatabaseTable(RemoteTable):
    where = "in the database"

    def __init__(self, table: SQLTable, database: Database, options: TableOptions, budget: int) -> None:
        super().__init__(options, budget)
        refuse_file_options(options, "in a database")
        self._fetch, self._database = table.fetch, database
        self.remedy = "allow fetch" if table.fetch is False else "raise memory_limit"
        relation = find_relation(table.table, database)
        self._names = tuple(relation.kinds)
        self._chosen = self.chosen(self._names)
        self._needed = [*self._chosen, *(name for name in role_columns(options) if name in self._names)]
        self._relation = with_long_decimals(relation, self._chosen, database)
        self._keys: dict[str, list[Any]] = {}  # each column's distinct keys, in the database's own order
        self._tallies: dict[str, Tally] = {}

    def _rows(self, query: Node) -> list[tuple]:
        return self._database.rows(self._relation.statement(query))

    @cached_property
    def _row_count(self) -> int:
        return int(self._rows(self._relation.select([exp.Count(this=exp.Star())]))[0][0])

    def fetched(self) -> pl.DataFrame | None:
        """The rows, if they may leave and fit. One pass to fetch them beats the many passes of a search."""
        if self._fetch is False:
            return None
        size = self._row_count * len(self._needed) * self._database.bytes_a_fetched_cell
        if self._fetch is None and size > self.budget:
            return None
        require_memory(size, self.budget, "Fetching this table", "Without fetch=True it is counted in the database.")
        return self._frame(self._relation.select([self._relation.key(name) for name in self._needed]))

    def sample(self, cells: int, rng: np.random.Generator) -> tuple[Table, int]:
        """The rows' numbers are scrambled, since no seed rules the random numbers of all three databases."""
        if self._fetch is False:
            raise CliquewiseError(
                "This needs the rows, or a sample of them, and fetch=False keeps them in the database."
            )
        share, slots = (
            min(cells / (max(self._row_count, 1) * len(self._needed)), 1),
            [f"c{at}" for at in range(len(self._needed))],
        )
        keys = [named(self._relation.key(name), slot) for name, slot in zip(self._needed, slots)]
        numbered = self._relation.select([*keys, named(exp.Window(this=exp.RowNumber()), "n")])
        scrambled = (
            exp.paren(
                exp.paren(exp.column("n") % _PRIME) * int(rng.integers(_PRIME // 4, _PRIME)) + int(rng.integers(_PRIME))
            )
            % _PRIME
        )
        query = exp.select(*map(exp.column, slots)).from_(numbered.subquery("s")).where(scrambled < int(share * _PRIME))
        return open_table(self._frame(query), {}, None), self._row_count

    def _frame(self, query: Node) -> pl.DataFrame:
        relation, needed = self._relation, self._needed
        keys = self._database.columns(relation.statement(query))
        columns = {name: from_keys(series, relation.kinds[name]) for name, series in zip(needed, keys)}
        columns |= {
            name: columns[name].cast(pl.Enum(relation.levels[name])) for name in columns.keys() & relation.levels
        }
        unread = pl.repeat(None, len(keys[0]), eager=True)
        return pl.DataFrame({name: columns.get(name, unread) for name in self._names})

    def _weight(self) -> Node | None:
        name = self.options.get("weights")
        return None if name is None else cast(self._relation.key(name), "DOUBLE")

    def _weigh(self) -> Summary:
        name = self.options.get("weights")
        if name is None:
            return Summary((), self._row_count, float(self._row_count), self._row_count, False)
        relation, dialect = self._relation, self._database.dialect
        if relation.kinds[name] not in (*NUMERIC, "any"):
            raise bad_weights(name)
        weight = relation.key(name)  # text in SQLite, like NaN elsewhere, is greater than any number
        valid = exp.and_(weight >= whole(0), weight < literal(np.inf, dialect))
        whole_part = cast(weight.copy(), "BIGINT") if dialect == "sqlite" else call("FLOOR", weight.copy())
        tests = (valid, weight > whole(0), weight.neq(whole_part))
        counted = [exp.Count(this=case([(test, whole(1))])) for test in tests]
        [(rows, mass, good, weighty, fractional)] = self._rows(
            relation.select([exp.Count(this=exp.Star()), exp.Sum(this=self._weight()), *counted])
        )
        if good < rows:
            raise bad_weights(name)
        return Summary((), rows, mass or 0.0, weighty, bool(fractional))

    def _slot(self, name: str) -> int:
        kind = self._relation.kinds[name]
        return 0 if kind in WHOLE else 1 if kind in REAL else 2

    def _tally_query(self, position: int, name: str) -> Node:
        weight, slot = self._weight(), self._slot(name)
        slots = [cast(exp.Null(), each) for each in _SLOT_TYPES]
        slots[slot] = self._relation.key(name)
        count = exp.Count(this=exp.Star()) if weight is None else exp.Sum(this=weight)
        columns = [named(each, alias) for each, alias in zip([whole(position), *slots, count], "pabcn")]
        return self._relation.select(columns).group_by(whole(slot + 2), copy=False)

    def _tally(self, names: Sequence[str], room: int) -> int:
        """Tally some columns in one statement, and return the number of their values."""
        queries = union([self._tally_query(position, name) for position, name in enumerate(names)])
        ordered = select(map(own, "pabcn"), queries, "u").order_by(*(rising(own(each)) for each in "pabc"), copy=False)
        rows = self._rows(ordered.limit(room + 1, copy=False))
        ends = np.searchsorted([row[0] for row in rows], range(len(names) + 1))
        if len(rows) > room:
            raise too_many_values([names[int(np.diff(ends).argmax())]], self.most_values)
        for name, start, stop in zip(names, ends, ends[1:]):
            slot = self._slot(name) + 1
            keys = self._keys[name] = [row[slot] for row in rows[start:stop]]
            values = from_keys(key_series(keys), self._relation.kinds[name])
            self._tallies[name] = Tally(name, values, np.array([row[4] for row in rows[start:stop]], float))
        return len(rows)

    def _with_levels(self, tally: Tally) -> Tally:
        """An ENUM has all its levels, in their own order."""
        if tally.name not in self._relation.levels:
            return tally
        counts = dict.fromkeys(self._relation.levels[tally.name], 0.0) | dict(zip(tally.values, tally.counts))
        levels = pl.Series(list(counts), dtype=pl.String)
        return Tally(tally.name, levels, np.array([*counts.values()]), declared=True, ordered=True)

    def census(self) -> Census:
        self.require_named_weights()
        if not self._database.steady:
            raise CliquewiseError(
                "This connection has a transaction open in which each statement may see other rows. "
                "Commit or roll it back first, or begin it as REPEATABLE READ."
            )
        summary, room = self._weigh(), self.most_values // 3  # a row from a driver is several Python objects
        for start, stop in spans(len(self._chosen), SELECTS_A_UNION):
            room -= self._tally(self._chosen[start:stop], room)
        tallies = tuple(map(self._with_levels, self._tallies.values()))
        if not np.allclose([tally.counts.sum() for tally in tallies], summary.mass, rtol=1e-9, atol=0):
            raise changed_rows()
        return self.settle(self._names, replace(summary, tallies=tallies))

    def _coding(self, variable: Variable) -> Coding:
        """Keys that are neighbours in the database's order mostly share a state, so ranges of them are listed."""
        keys, tally = self._keys[variable.name], self._tallies[variable.name]
        values = Values(variable.name, tally.values, variable.spelling.na, variable.name in self._relation.levels)
        codes = training_codes(values, variable, np.uint16)
        codes = np.where(codes < len(variable.states), codes, 0)  # only rows of no weight are left with gaps
        known = np.array([key is not None for key in keys])
        gap = None if known.all() else int(codes[~known][0])
        keys, codes = [key for key in keys if key is not None], codes[known]
        starts = np.flatnonzero(np.diff(codes)) + 1
        if len(starts) > _MOST_RUNS:
            raise TooLargeError(
                f"Column {variable.name!r} takes over {_MOST_RUNS:,} ranges of values to encode in SQL. "
                "Learn from a query that casts it to its proper type, or leave it out with exclude."
            )
        return Coding(variable.name, [keys[start] for start in starts], codes[[0, *starts]].tolist(), gap)

    def source(self, census: Census, unit: float) -> SQLSource:
        codings = [self._coding(variable) for variable in census.variables]
        return SQLSource(census, unit, self.budget, self._database, self._relation, codings, self._weight)
