"""A table in a database: fetch its rows if they fit and may leave, else tally and count them where they are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from cliquewise.data.remote import changed_rows
from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import spans
from cliquewise.tables.column import Origin, Tally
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
    our_column,
    rising,
    select,
    union,
    whole,
)
from cliquewise.tables.forms import Answers, remembering
from cliquewise.tables.inputs import refuse_file_options, with_unread
from cliquewise.tables.options import TableOptions
from cliquewise.tables.remote.answers import answer_cells, answers_among
from cliquewise.tables.remote.census import Census, RemoteTable, Summary, bad_weights, too_many_values
from cliquewise.tables.remote.codes_from_pairs import codes_from_pairs
from cliquewise.tables.remote.sampling import PRIME, Sampler
from cliquewise.tables.remote.sql_counts import Coding, SQLSource
from cliquewise.tables.remote.table import SQLTable
from cliquewise.tables.schema.decide import Decision, decide_columns
from cliquewise.tables.schema.values import Values
from cliquewise.tables.table import Table, named_table
from cliquewise.tables.training import training_codes

_MOST_RUNS = 200_000
_SLOT_TYPES = ("BIGINT", "DOUBLE", "TEXT")  # the branches of a union must agree in type, so each type has a column


class DatabaseTable(RemoteTable):
    where = "in the database"

    def __init__(self, table: SQLTable, database: Database, options: TableOptions, budget: int) -> None:
        super().__init__(options, budget)
        refuse_file_options(options, "in a database")
        self._fetch = table.fetch
        self._database = database
        self.remedy = "allow fetch" if table.fetch is False else "raise memory_limit"
        self._relation = find_relation(table.table, database)
        self._relation = with_long_decimals(self._relation, self.tallied, database)
        self._keys: dict[str, list[Any]] = {}  # each column's distinct keys, in the database's own order
        self._tallies: dict[str, Tally] = {}

    def _rows(self, query: Node) -> list[tuple]:
        return self._database.rows(self._relation.statement(query))

    @property
    def names(self) -> Sequence[str]:
        return tuple(self._relation.kinds)

    @cached_property
    def row_count(self) -> int:
        return int(self._rows(self._relation.select([exp.Count(this=exp.Star())]))[0][0])

    def prefers_fetching(self) -> bool:
        """One pass to fetch the rows beats the many passes of a search."""
        if self._fetch is not None:
            return self._fetch
        return self.row_count * self.width * self._database.bytes_a_fetched_cell <= self.budget

    def fetch(self, sampler: Sampler | None) -> tuple[Table, np.ndarray]:
        if self._fetch is False:
            raise CliquewiseError(
                "This needs the rows, or a sample of them, and fetch=False keeps them in the database."
            )
        relation = self._relation
        keys = [named(relation.key(name), f"c{at}") for at, name in enumerate(self.needed)]
        if sampler is None:
            self.require_room(self._database.bytes_a_fetched_cell)
            columns = self._database.columns(relation.statement(relation.select(keys)))
            return self._table(columns), np.arange(len(columns[0]))

        numbered = relation.select([*keys, named(exp.Window(this=exp.RowNumber()) - 1, "n")])
        hashed: Node = whole(0)
        for coefficient in sampler.coefficients:
            hashed = (hashed * (our_column("n") % PRIME) + coefficient) % PRIME
        query = select([exp.Star()], numbered, "s").where(hashed < sampler.threshold, copy=False)
        *columns, positions = self._database.columns(relation.statement(query))
        return self._table(columns), positions.cast(pl.Int64).to_numpy()

    def _table(self, keys: Sequence[pl.Series]) -> Table:
        """From the keys of the needed columns."""
        relation = self._relation
        columns = {name: from_keys(series, relation.kinds[name]) for name, series in zip(self.needed, keys)}
        for name in columns.keys() & relation.levels:
            columns[name] = columns[name].cast(pl.Enum(relation.levels[name]))
        return named_table(with_unread(pl.DataFrame(columns), self.names))

    def _weight(self) -> Node | None:
        name = self.options.get("weights")
        return None if name is None else cast(self._relation.key(name), "DOUBLE")

    def _weigh(self) -> Summary:
        """The summary without its tallies. The weights are checked."""
        name = self.options.get("weights")
        if name is None:
            return Summary((), self.row_count, float(self.row_count), self.row_count, False)
        relation = self._relation
        dialect = self._database.dialect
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
        """Which of `_SLOT_TYPES` the column's keys have."""
        kind = self._relation.kinds[name]
        if kind in WHOLE:
            return 0
        return 1 if kind in REAL else 2

    def _tally_query(self, position: int, name: str) -> Node:
        weight = self._weight()
        slot = self._slot(name)
        slots = [cast(exp.Null(), each) for each in _SLOT_TYPES]
        slots[slot] = self._relation.key(name)
        rows = exp.Count(this=exp.Star())
        count = rows.copy() if weight is None else exp.Sum(this=weight)
        columns = [named(each, alias) for each, alias in zip([whole(position), *slots, count, rows], "pabcnr")]
        return self._relation.select(columns).group_by(whole(slot + 2), copy=False)

    def _tally(self, names: Sequence[str], room: int) -> int:
        """Tally some columns in one statement, and return the number of their values."""
        queries = union([self._tally_query(position, name) for position, name in enumerate(names)])
        ordered = select(map(our_column, "pabcnr"), queries, "u").order_by(
            *(rising(our_column(each)) for each in "pabc"), copy=False
        )
        rows = self._rows(ordered.limit(room + 1, copy=False))
        ends = np.searchsorted([row[0] for row in rows], range(len(names) + 1))
        if len(rows) > room:
            raise too_many_values([names[int(np.diff(ends).argmax())]], self.most_values)
        for name, start, stop in zip(names, ends, ends[1:]):
            slot = self._slot(name) + 1
            keys = self._keys[name] = [row[slot] for row in rows[start:stop]]
            values = from_keys(key_series(keys), self._relation.kinds[name])
            counts, sizes = np.array([row[4:] for row in rows[start:stop]], float).reshape(-1, 2).T
            origin = Origin(zone=getattr(values.dtype, "time_zone", None) or "")
            self._tallies[name] = Tally(name, values, counts, origin=origin, rows=sizes)
        return len(rows)

    def _with_levels(self, tally: Tally) -> Tally:
        """An ENUM has all its levels, in their own order."""
        if tally.name not in self._relation.levels:
            return tally
        assert tally.rows is not None
        levels = list(dict.fromkeys([*self._relation.levels[tally.name], *tally.values]))
        places = [levels.index(value) for value in tally.values]
        counts = np.bincount(places, tally.counts, len(levels))
        rows = np.bincount(places, tally.rows, len(levels))
        return Tally(tally.name, pl.Series(levels, dtype=pl.String), counts, declared=True, ordered=True, rows=rows)

    def census(self) -> Census:
        self.require_named_weights()
        if not self._database.steady:
            raise CliquewiseError(
                "This connection has a transaction open in which each statement may see other rows. "
                "Commit or roll it back first, or begin it as REPEATABLE READ."
            )
        summary = self._weigh()
        room = self.most_values // 3  # a row from a driver is several Python objects
        for start, stop in spans(len(self.tallied), SELECTS_A_UNION):
            room -= self._tally(self.tallied[start:stop], room)
        tallies = tuple(map(self._with_levels, self._tallies.values()))
        if not np.allclose([tally.counts.sum() for tally in tallies], summary.mass, rtol=1e-9, atol=0):
            raise changed_rows()
        return self.settle(replace(summary, tallies=tallies))

    def _coding(self, variable: Variable, answers: Answers) -> Coding:
        """Keys that are neighbours in the database's order mostly share a state, so ranges of them are listed."""
        column = variable.spelling.answer[0] if variable.spelling.answer else variable.name
        keys = self._keys[column]
        tally = self._tallies[column]
        cells = answer_cells(tally, variable, answers) if variable.spelling.answer else tally.values
        values = Values(variable.name, cells, variable.spelling.na, variable.name in self._relation.levels)
        codes = training_codes(values, variable, np.uint16)
        codes = np.where(codes < len(variable.states), codes, 0)  # only rows of no weight are left with gaps
        known = np.array([key is not None for key in keys])
        gap = None if known.all() else int(codes[~known][0])
        keys = [key for key in keys if key is not None]
        codes = codes[known]
        starts = np.flatnonzero(np.diff(codes)) + 1
        if len(starts) > _MOST_RUNS:
            raise TooLargeError(
                f"Column {variable.name!r} takes over {_MOST_RUNS:,} ranges of values to encode in SQL. "
                "Learn from a query that casts it to its proper type, or leave it out with exclude."
            )
        return Coding(column, [keys[start] for start in starts], codes[[0, *starts]].tolist(), gap)

    def source(self, census: Census, unit: float) -> SQLSource:
        return self._source(census, unit, self._weight)

    def _source(self, census: Census, unit: float, weight: Callable[[], Node | None]) -> SQLSource:
        answers = answers_among(census.variables)
        codings = [self._coding(variable, answers) for variable in census.variables]
        return SQLSource(census, unit, self.budget, self._database, self._relation, codings, weight)

    def decide(self, tallies: Sequence[Tally], summary: Summary) -> list[Decision]:
        """No row may leave, so codes are told from counts of pairs. Only weights that are repeats count in that."""

        def tallied(variable: Variable) -> tuple[np.ndarray, np.ndarray]:
            tally = self._tallies[variable.name]
            values = Values(variable.name, tally.values, variable.spelling.na)
            numbers = values.numbers(variable.spelling.decimal or ".")
            counts = tally.counts if summary.repeats or tally.rows is None else tally.rows
            known = ~np.isnan(numbers) & (counts > 0)
            distinct, places = np.unique(numbers[known], return_inverse=True)
            return distinct, np.bincount(places, counts[known])

        def counting(variables: Sequence[Variable]) -> SQLSource:
            no_file = Table(None, self.library, ())
            variables = tuple(remembering(each, no_file, self.answers) for each in variables)
            census = Census(variables, (), summary.rows, summary.mass if summary.repeats else summary.rows, False)
            return self._source(census, 1.0, self._weight if summary.repeats else lambda: None)

        finder = partial(codes_from_pairs, tallied=tallied, counting=counting)
        keep = not summary.repeats
        return decide_columns(tallies, self.options, exact=summary.exact, keep_weightless=keep, code_finder=finder)
